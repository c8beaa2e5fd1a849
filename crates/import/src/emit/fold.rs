//! Computes values that depend on no argument, such as shape arithmetic.
//!
//! Nothing is computed until a converter asks, so weights are never touched without need. The ops
//! that were only asked about are dead afterwards, and are removed at the end.

use downhaul_dialects::downhaul::open_extents;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Attr, Dense, Extents, Op, Traits, Value, ValueId};
use downhaul_tensor::{Strided, Tensor};
use foldhash::HashMap;

use super::MAX_TABLE;
use crate::Fault;
use crate::error::Outcome;

/// Records the results of a new op as fixed, if they can be computed from what is fixed.
pub fn note(op: Op<'_>, fixed: &mut HashMap<ValueId, Option<Dense>>) {
    if let Some(Attr::Dense(value)) = op.get().map(hlo::Constant::value) {
        fixed.insert(op.result(0).id, Some((**value).clone()));
        return;
    }
    let is_closed = op.has(Traits::PURE)
        && open_extents(op).next().is_none()
        && !op.is::<hlo::While>()
        && !op.is::<hlo::If>();
    let is_small = op
        .results()
        .iter()
        .all(|result| result.ty().element_count().is_some_and(|count| count <= MAX_TABLE));
    if is_closed && is_small && op.operands().iter().all(|operand| fixed.contains_key(&operand.id))
    {
        fixed.extend(op.results().iter().map(|result| (result.id, None)));
    }
}

/// The contents of `wanted`, unless they depend on an argument.
pub fn contents(
    wanted: Value<'_>,
    fixed: &mut HashMap<ValueId, Option<Dense>>,
) -> Outcome<Option<Dense>> {
    let (module, mut pending) = (wanted.module, vec![wanted.id]);
    while let Some(&value) = pending.last() {
        let (Some(None), Some(op)) = (fixed.get(&value), module.value(value).op()) else {
            pending.pop();
            continue;
        };
        let operands = || op.operands().iter().map(|operand| operand.id);
        let Some(given) =
            operands().map(|operand| fixed[&operand].as_ref()).collect::<Option<Vec<_>>>()
        else {
            pending.extend(operands());
            continue;
        };
        let given: Result<Vec<Tensor>, _> = given.into_iter().map(Dense::to_tensor).collect();
        for (result, contents) in
            op.results().iter().zip(evaluate(op, &given.map_err(Fault::Invalid)?)?)
        {
            fixed.insert(result.id, Some(Dense::from_tensor(&contents)));
        }
    }
    Ok(fixed.get(&wanted.id).cloned().flatten())
}

fn evaluate(op: Op<'_>, operands: &[Tensor]) -> Outcome<Vec<Tensor>> {
    let Some((view, ty)) = view(op).zip(op.result(0).ty().host_tensor()) else {
        return downhaul_reference::evaluate(op, operands)
            .map_err(|error| Fault::Invalid(error.message));
    };
    let data = view.copy(operands[0].bytes(), ty.element.size()).map_err(Fault::invalid)?;
    Ok(vec![Tensor::new(ty, data.into()).map_err(Fault::invalid)?])
}

/// What an op sees of its operand, if it only rearranges that. Doing so to a model's weights is
/// too much work for the interpreter.
fn view(op: Op<'_>) -> Option<Strided> {
    let whole = || Strided::whole(op.operand(0).shape());
    if let Some(slice) = op.get::<hlo::Slice>() {
        let starts = Extents::known(&slice.start_indices())?;
        return Some(whole().sliced(&starts, slice.strides(), slice.result().shape()));
    }
    let reversed = op.get::<hlo::Reverse>().map(|reverse| whole().reversed(reverse.dimensions()));
    reversed.or_else(|| op.get::<hlo::Transpose>().map(|op| whole().transposed(op.permutation())))
}
