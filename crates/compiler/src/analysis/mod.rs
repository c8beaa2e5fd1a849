//! Small facts about a program that several stages need.

pub mod compounds;
pub mod constants;
pub mod loops;
pub mod pointwise;
pub mod reductions;

use downhaul_dialects::func::Func;
use downhaul_dialects::stablehlo::Reshape;
use downhaul_ir::{Module, Value};

/// The range `start..end` along each axis.
pub type Bounds = Vec<(i64, i64)>;

/// The one function of a module between `legalize` and `generate`.
pub fn entry_of(module: &Module) -> Func<'_> {
    module.body().ops().rev().find_map(|op| op.get()).expect("`legalize` leaves one function")
}

/// The value whose memory holds `value`: reshaping moves nothing.
pub fn holder(mut value: Value<'_>) -> Value<'_> {
    while let Some(reshape) = value.producer::<Reshape>() {
        value = reshape.operand();
    }
    value
}

/// The axes below `rank` that none of `lists` names, in order.
pub fn other_axes(rank: usize, lists: &[&[i64]]) -> Vec<i64> {
    (0..rank as i64).filter(|axis| !lists.iter().any(|list| list.contains(axis))).collect()
}
