//! The repository is as its documentation says.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use downhaul_compiler::Stage;

use crate::command::{downhaul, finish, transcript};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(root().join(&path)).unwrap_or_else(|_| panic!("{:?}", path.as_ref()))
}

/// The Rust files under `directory`, each without its comments.
fn sources(directory: &Path) -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    Vec::from_iter(paths.flat_map(|path| match path.extension() {
        None => sources(&path),
        Some(extension) if extension == "rs" => {
            let text = read(&path);
            let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
            vec![(path, Vec::from_iter(code).join("\n"))]
        }
        Some(_) => Vec::new(),
    }))
}

/// The cells of each row of the architecture's table whose heading starts so.
fn table_rows(heading: &str) -> Vec<Vec<String>> {
    let page = read("docs/architecture.md");
    let rows = page.lines().skip_while(|line| !line.starts_with(heading)).skip(2);
    let cells = |row: &str| Vec::from_iter(row.split('|').map(String::from));
    Vec::from_iter(rows.take_while(|row| row.starts_with('|')).map(cells))
}

fn quoted(cell: &str) -> Vec<String> {
    Vec::from_iter(cell.split('`').skip(1).step_by(2).map(String::from))
}

fn squeezed(text: &str) -> String {
    String::from_iter(text.split_whitespace())
}

/// Each crate in the architecture's table, and the crates that it may use.
fn documented_crates() -> BTreeMap<String, Vec<String>> {
    let rows = table_rows("| Crate |");
    BTreeMap::from_iter(rows.iter().map(|cells| (quoted(&cells[1]).remove(0), quoted(&cells[3]))))
}

#[test]
fn each_crate_uses_only_the_crates_that_the_architecture_allows() {
    let used = fs::read_dir(root().join("crates")).unwrap().map(|entry| {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let manifest = read(format!("crates/{name}/Cargo.toml"));
        let tables = manifest.split("\n[").filter(|table| {
            let title = table.lines().next().unwrap();
            title.contains("dependencies") && !title.contains("dev-dependencies")
        });
        let keys = tables.flat_map(str::lines).filter_map(|line| line.split([' ', '.']).next());
        let ours = keys.filter(|key| key.starts_with("downhaul"));
        let mut used =
            Vec::from_iter(ours.map(|key| key.trim_start_matches("downhaul-").to_owned()));
        used.sort();
        (name, used)
    });
    assert_eq!(BTreeMap::from_iter(used), documented_crates());
}

/// What the dependencies alone cannot rule out.
#[test]
fn no_crate_names_what_it_must_not_know() {
    let forbidden = [
        ("macros", &["stablehlo", "llvm"][..]),
        ("ir", &["stablehlo", "chlo", "llvm."]),
        ("dialects", &["rewrite::", "ir::lower", "avx"]),
        ("import", &["llvm", "Isa"]),
        ("compiler", &["std::fs", "libloading"]),
        ("codegen", &["stablehlo", "chlo"]),
        ("llvm", &["stablehlo", "chlo"]),
        ("runtime", &["stablehlo", "libloading"]),
    ];
    for (name, words) in forbidden {
        for (path, code) in sources(&root().join("crates").join(name).join("src")) {
            let named = words.iter().find(|word| code.contains(*word));
            assert_eq!(named, None, "in {}", path.display());
        }
    }
}

/// The compiler's modules as the architecture's table has them, a list for each layer, lowest first.
fn documented_layers() -> Vec<Vec<String>> {
    let rows = table_rows("| Layer |");
    Vec::from_iter(rows.iter().rev().map(|cells| quoted(&cells[2])))
}

/// The names that follow `crate::`, and those in a `use crate::{...}`.
fn imports(code: &str) -> impl Iterator<Item = &str> {
    let is_separator = |c: char| !c.is_alphanumeric() && c != '_';
    code.split("crate::").skip(1).flat_map(move |rest| match rest.strip_prefix('{') {
        Some(list) => Vec::from_iter(list[..list.find(';').unwrap()].split(is_separator)),
        None => Vec::from_iter(rest.split(is_separator).take(1)),
    })
}

#[test]
fn no_stage_imports_another_and_nothing_below_them_imports_one() {
    let [below, stages, above] = &documented_layers()[..] else { panic!("there are three layers") };
    assert!(Stage::ALL.iter().all(|stage| stages.iter().any(|name| name == stage.name())));
    let source = root().join("crates/compiler/src");
    for (path, code) in sources(&source) {
        let relative = path.strip_prefix(&source).unwrap().with_extension("");
        let own = relative.iter().next().unwrap().to_str().unwrap().to_owned();
        if own == "lib" || above.contains(&own) {
            continue;
        }
        assert!(below.contains(&own) || stages.contains(&own), "`{own}` is in no layer");
        let is_upward = |name: &&str| {
            let is_reexport = ["Stage", "compile"].contains(name);
            *name != own && (is_reexport || stages.iter().chain(above).any(|higher| higher == name))
        };
        assert_eq!(imports(&code).find(is_upward), None, "in {}", path.display());
        // The other way out of a module.
        let depth = relative.iter().filter(|part| *part != "mod").count();
        assert!(!code.contains(&"super::".repeat(depth)), "in {}", path.display());
    }
}

/// Each block of IR follows a heading that names its stage. `...` stands for what
/// is left out.
#[test]
fn the_architecture_shows_what_each_stage_really_prints() {
    let page = read("docs/architecture.md");
    let blocks = page.split("\n### ").filter_map(|section| {
        Some((section.lines().next()?, section.split("```mlir\n").nth(1)?.split("```").next()?))
    });
    let blocks = Vec::from_iter(blocks);
    let ((_, program), shown) = blocks.split_first().unwrap();
    assert!(
        shown.iter().map(|block| block.0).take(Stage::ALL.len()).eq(Stage::ALL.map(Stage::name))
    );
    for &(stage, excerpts) in shown {
        let arguments = if stage == "lower" { ["--to", "llvm"] } else { ["--stop-after", stage] };
        let mut command = downhaul(&root(), &[&["opt", "-"][..], &arguments].concat());
        let printed = transcript(&finish(command.env("DOWNHAUL_ISA", "avx2"), program.as_bytes()));
        excerpts.split("...").map(squeezed).fold(squeezed(&printed), |rest, excerpt| {
            let found = rest.split_once(&excerpt);
            found
                .unwrap_or_else(|| panic!("{stage} does not print\n{excerpt}\nbut\n{printed}"))
                .1
                .into()
        });
    }
}

#[test]
fn unsafe_code_stays_where_the_architecture_says() {
    let allowed = [
        "runtime",
        "llvm",
        "capi",
        "linalg",
        "pjrt",
        "python",
        "target/src/caches.rs",
        "tensor/src/bytes.rs",
        "files/src/lib.rs",
        "downhaul/src/run/native.rs",
    ];
    let crates = root().join("crates");
    for name in documented_crates().keys() {
        assert!(read(format!("crates/{name}/Cargo.toml")).contains("[lints]\nworkspace = true"));
        for (path, code) in sources(&crates.join(name).join("src")) {
            let is_allowed = allowed.iter().any(|place| path.starts_with(crates.join(place)));
            assert!(is_allowed || !code.contains("unsafe_code"), "in {}", path.display());
        }
    }
}

#[test]
fn the_recipes_quote_the_source() {
    let page = read("docs/extending.md");
    let parts = Vec::from_iter(page.split(")\n```rust\n"));
    assert!(parts.len() > 1 && parts.len() - 1 == page.matches("```rust").count());
    for pair in parts.windows(2) {
        let (path, excerpt) = (pair[0].rsplit("(../").next().unwrap(), pair[1].split("```").next());
        assert!(squeezed(&read(path)).contains(&squeezed(excerpt.unwrap())), "in {path}");
    }
}
