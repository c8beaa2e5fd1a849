//! Every dialect that downhaul reads or generates, a folder for each. Internal to downhaul: there
//! is no stable API. Nothing here knows about passes or targets.

pub mod arith;
pub mod cf;
pub mod check;
pub mod chlo;
pub mod complex;
pub mod downhaul;
mod flags;
pub mod func;
pub mod interpreter;
pub mod kernel;
pub mod llvm;
pub mod math;
pub mod memref;
pub mod quant;
pub mod routine;
mod rules;
pub mod scf;
pub mod sdy;
pub mod stablehlo;
pub mod tensor;
pub mod ub;
pub mod util;
pub mod vector;
pub mod vhlo;

use std::sync::LazyLock;

use downhaul_ir::Registry;

/// All the dialects of this crate.
pub fn registry() -> &'static Registry {
    static ALL: LazyLock<Registry> = LazyLock::new(|| {
        Registry::new(&[
            &arith::DIALECT,
            &cf::DIALECT,
            &check::DIALECT,
            &chlo::DIALECT,
            &complex::DIALECT,
            &downhaul::DIALECT,
            &func::DIALECT,
            &interpreter::DIALECT,
            &kernel::DIALECT,
            &llvm::DIALECT,
            &math::DIALECT,
            &memref::DIALECT,
            &quant::DIALECT,
            &routine::DIALECT,
            &scf::DIALECT,
            &sdy::DIALECT,
            &stablehlo::DIALECT,
            &tensor::DIALECT,
            &ub::DIALECT,
            &util::DIALECT,
            &vector::DIALECT,
            &vhlo::DIALECT,
        ])
    });
    &ALL
}
