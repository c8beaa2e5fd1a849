//! Every dialect that downhaul reads or generates, a folder for each. Internal to downhaul: there
//! is no stable API. Nothing here knows about passes or targets.

pub mod affine;
pub mod arith;
pub mod cf;
pub mod check;
pub mod chlo;
pub mod complex;
pub mod dlti;
pub mod downhaul;
mod fields;
mod flags;
mod flow;
pub mod func;
pub mod interpreter;
pub mod kernel;
pub mod linalg;
pub mod llvm;
pub mod math;
pub mod memref;
pub mod quant;
mod regions;
pub mod routine;
mod rules;
pub mod scf;
pub mod sdy;
pub mod shape;
pub mod stablehlo;
mod synonyms;
pub mod tensor;
pub mod ub;
pub mod util;
pub mod vector;
pub mod vhlo;

use std::sync::LazyLock;

use downhaul_ir::Registry;

pub use self::flow::Flow;

/// All the dialects of this crate.
pub fn registry() -> &'static Registry {
    static ALL: LazyLock<Registry> = LazyLock::new(|| {
        Registry::new(&[
            &affine::DIALECT,
            &arith::DIALECT,
            &cf::DIALECT,
            &check::DIALECT,
            &chlo::DIALECT,
            &complex::DIALECT,
            &dlti::DIALECT,
            &downhaul::DIALECT,
            &func::DIALECT,
            &interpreter::DIALECT,
            &kernel::DIALECT,
            &linalg::DIALECT,
            &llvm::DIALECT,
            &math::DIALECT,
            &memref::DIALECT,
            &quant::DIALECT,
            &routine::DIALECT,
            &scf::DIALECT,
            &sdy::DIALECT,
            &shape::DIALECT,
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
