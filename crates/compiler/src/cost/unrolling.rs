//! Whether to unroll a loop.

use downhaul_ir::{Block, Op, Traits};

use super::elements;
use crate::formula::is_pointwise;

/// Limits on the size of the code, which compile time follows.
const MOST_TRIPS: i64 = 8;
const MOST_OPS: i64 = 640;
/// An op on so few elements, such as one that picks the constants of a round, works in registers.
const FEW_ELEMENTS: i64 = 16;

/// If all trips then fuse into one kernel, each spares a launch and a pass over what it carries,
/// and costs nothing but code. Otherwise there is nothing to gain.
pub fn pays(body: Block<'_>, trips: i64) -> bool {
    let fuses = |op: Op<'_>| {
        let is_small =
            || op.operands().iter().all(|operand| elements(operand.ty()) <= FEW_ELEMENTS);
        op.has(Traits::PURE) && op.regions().len() == 0 && (is_pointwise(op) || is_small())
    };
    trips <= MOST_TRIPS && trips * body.ops().len() as i64 <= MOST_OPS && body.body().all(fuses)
}
