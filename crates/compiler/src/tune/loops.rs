//! Unrolls short loops.

use downhaul_dialects::stablehlo::While;
use downhaul_ir::Op;
use downhaul_ir::rewrite::Rewrite;

use crate::analysis::loops::trip_count;
use crate::cost::unrolling;
use crate::rules::unrolled;

/// A few rounds of elementwise work, such as a random generator's, become one pass over the data.
pub fn unroll(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<While>()?;
    unrolled(op, trip_count(op).filter(|&trips| unrolling::pays(op.body().entry(), trips))?)
}
