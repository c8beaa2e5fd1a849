//! The conversions and folds of the scalar and vector dialects. Their order is the planner's
//! business: see [`downhaul_ir::lower`].

mod fold;
mod math;
mod scf_to_cf;
pub mod to_llvm;

use downhaul_ir::lower::{Catalog, LoweringPlan, Watch};
use downhaul_ir::{Diagnostics, Module};

/// Lowers a valid module until it holds only ops of the `target` dialects.
pub fn to(module: &Module, target: &[&str]) -> Result<Module, Diagnostics> {
    LoweringPlan::new(&conversions(), module, target)?.run(module, Watch::default())
}

/// Every conversion and all folds, in alphabetical order.
pub fn conversions() -> Catalog {
    Catalog {
        conversions: vec![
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
