//! The op reference in `docs/` is what `downhaul spec` prints. `UPDATE_EXPECT=1` rewrites it.

use std::path::Path;

use expect_test::expect_file;

use crate::command::{downhaul, finish};

#[test]
fn the_op_reference_matches_the_declarations() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    for (dialect, title) in [("stablehlo", "StableHLO"), ("chlo", "CHLO")] {
        let printed = finish(&mut downhaul(&docs, &["spec", dialect]), &[]).stdout;
        let page = format!(
            "# {title} ops\n\nThis page is the output of `downhaul spec {dialect}`. A constraint's \
             code is the op's name, a dot and the label in bold.\n\n{}",
            String::from_utf8(printed).unwrap()
        );
        expect_file![docs.join(format!("ops/{dialect}.md"))].assert_eq(&page);
    }
}
