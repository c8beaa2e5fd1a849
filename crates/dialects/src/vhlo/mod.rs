//! VHLO, the versioned form in which portable artifacts hold StableHLO.
//!
//! No VHLO exists in the IR: each op, attribute and type is upgraded to today's as it is read.
//! A versioned op never changes, so a newer artifact is read as long as it uses nothing new.

mod encoding;
mod ops;
mod upgrade;

use downhaul_ir::Dialect;
use downhaul_ir::bytecode::Encoding;

/// The newest version of StableHLO of which everything is known.
pub const VERSION: [u32; 3] = [1, 27, 0];

pub static DIALECT: Dialect = Dialect {
    bytecode: Encoding {
        attr: encoding::attr,
        ty: encoding::ty,
        stored: ops::stored,
        upgrade: upgrade::upgrade,
        explain_producer,
    },
    ..Dialect::new("vhlo", &[])
};

fn explain_producer(producer: &str) -> Option<String> {
    let written = producer.strip_prefix("StableHLO_v")?;
    let numbers: Vec<u32> =
        written.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let [major, minor, patch] = VERSION;
    // A patch release adds nothing to the format.
    (numbers.get(..2)? > &VERSION[..2]).then(|| {
        format!(
            "the file is StableHLO {written}, and the newest version known is \
             {major}.{minor}.{patch}: serialise it for that version"
        )
    })
}
