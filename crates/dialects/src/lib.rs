//! Every dialect that downhaul reads or generates, a folder for each. Internal to downhaul: there
//! is no stable API. Nothing here knows about passes or targets.

pub mod func;

use std::sync::LazyLock;

use downhaul_ir::Registry;

/// All the dialects of this crate.
pub fn registry() -> &'static Registry {
    static ALL: LazyLock<Registry> = LazyLock::new(|| Registry::new(&[&func::DIALECT]));
    &ALL
}
