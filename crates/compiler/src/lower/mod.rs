//! The conversions and folds of the scalar and vector dialects. Their order is the planner's
//! business: see [`downhaul_ir::lower`].

mod affine_to_arith;
mod arith_expand;
mod fold;
mod math;
mod scf_to_cf;
pub mod to_llvm;

use downhaul_ir::lower::{Catalog, Lowered, LoweringPlan, Watch};
use downhaul_ir::{Diagnostics, Module};

/// Lowers a valid module until it holds only ops of the `target` dialects.
pub fn to(module: &Module, target: &[&str]) -> Result<Module, Diagnostics> {
    LoweringPlan::new(&conversions(), module, target)?.run(module, Watch::default())
}

/// Every conversion and all folds, in alphabetical order.
pub fn conversions() -> Catalog {
    Catalog {
        conversions: vec![
            &affine_to_arith::CONVERSION,
            &arith_expand::CONVERSION,
            &to_llvm::arith::CONVERSION,
            &to_llvm::cf::CONVERSION,
            &to_llvm::downhaul::CONVERSION,
            &to_llvm::func::CONVERSION,
            &math::EXPAND,
            &math::to_llvm::CONVERSION,
            &to_llvm::memref::CONVERSION,
            &scf_to_cf::CONVERSION,
            &to_llvm::ub::CONVERSION,
            &to_llvm::vector::CONVERSION,
        ],
        folds: vec![&fold::arith::FOLDS, &fold::MATH, &fold::vector::FOLDS],
    }
}

/// The op that a terminator belongs to replaces it too.
fn with_parent() -> Lowered<()> {
    Err("it cannot be converted without the op around it".into())
}
