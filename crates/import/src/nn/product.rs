//! Matrix products.

use downhaul_dialects::stablehlo::{self as hlo, DotDimensionNumbers};
use downhaul_ir::Traits;

use crate::emit::Array;
use crate::error::{Outcome, ensure};

/// The weights of a product, computed now if they can be. Those that only rearrange or widen a
/// constant stay a formula: the compiler packs them from where they lie, and keeps them narrow.
pub fn as_weights(x: Array<'_>) -> Outcome<Array<'_>> {
    let is_stored = x.e.edit(|b| {
        let (mut value, mut is_computed) = (b.value(x.id), false);
        while let Some(op) =
            value.op().filter(|op| op.has(Traits::MOVEMENT) || op.has(Traits::ELEMENTWISE))
        {
            let Some(source) = op.operands().first() else { break };
            if op.is::<hlo::Convert>() && source.ty().element().bits() <= Some(8) {
                return true;
            }
            is_computed |=
                op.operands().len() > 1 || !(op.has(Traits::MOVEMENT) || op.is::<hlo::Convert>());
            value = source;
        }
        !is_computed && value.producer::<hlo::Constant>().is_some()
    });
    if is_stored { Ok(x) } else { x.precomputed() }
}

/// NumPy's `matmul`.
pub fn matmul<'e>(lhs: Array<'e>, rhs: Array<'e>) -> Outcome<Array<'e>> {
    contract_batched(lhs, rhs, if rhs.rank() == 1 { -1 } else { -2 })
}

/// `matmul` with the last two axes of `rhs` exchanged.
pub fn matmul_transposed<'e>(lhs: Array<'e>, rhs: Array<'e>) -> Outcome<Array<'e>> {
    contract_batched(lhs, rhs, -1)
}

fn contract_batched<'e>(lhs: Array<'e>, rhs: Array<'e>, inner: i64) -> Outcome<Array<'e>> {
    let fits =
        !lhs.extent(-1)?.always_differs(rhs.extent(inner)?) && lhs.element() == rhs.element();
    ensure!(fits, "cannot multiply {} by {}", lhs.ty, rhs.ty);
    if rhs.rank() <= 2 || lhs.rank() == 1 {
        return contract(
            lhs,
            rhs,
            [&[], &[]],
            [&[lhs.rank() as i64 - 1], &[rhs.axis(inner)? as i64]],
        );
    }
    let [left, right] = [lhs, rhs].map(|operand| operand.extents().split_at(operand.rank() - 2));
    let batch = lhs.e.broadcast_shapes(&[left.0, right.0])?;
    let lhs = lhs.broadcast(&[&batch, left.1].concat())?;
    let rhs = rhs.broadcast(&[&batch, right.1].concat())?;
    let (rank, axes) = (lhs.rank() as i64, Vec::from_iter(0..batch.len() as i64));
    contract(lhs, rhs, [&axes, &axes], [&[rank - 1], &[rank + inner]])
}

/// The result has the batch axes, then the other axes of `lhs`, then those of `rhs`.
pub fn contract<'e>(
    mut lhs: Array<'e>,
    mut rhs: Array<'e>,
    batch: [&[i64]; 2],
    summed: [&[i64]; 2],
) -> Outcome<Array<'e>> {
    let (left, right) = (lhs.ty, rhs.ty);
    let problem = || format!("cannot multiply {left} by {right}: the sizes {{0}} and {{1}} differ");
    for (&own, &other) in batch[0].iter().zip(batch[1]).chain(summed[0].iter().zip(summed[1])) {
        let size = lhs.e.agree(lhs.extent(own)?, rhs.extent(other)?, problem)?;
        let respelled = |x: Array<'e>, axis| {
            let mut shape = x.extents().to_vec();
            shape[x.axis(axis)?] = size;
            x.conform(&shape)
        };
        (lhs, rhs) = (respelled(lhs, own)?, respelled(rhs, other)?);
    }
    let numbers = DotDimensionNumbers {
        lhs_batching_dimensions: batch[0].into(),
        rhs_batching_dimensions: batch[1].into(),
        lhs_contracting_dimensions: summed[0].into(),
        rhs_contracting_dimensions: summed[1].into(),
    };
    lhs.e.one(hlo::DotGeneral::plain(lhs.id, rhs.id, &numbers))
}
