//! Broadcasts of open sizes, which may or may not be 1 when the program runs.

use downhaul_dialects::chlo::{self, broadcast_axes};
use downhaul_dialects::downhaul::Relation;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::attr::AttrKind;
use downhaul_ir::{Extent, Extents, Op, OpDef, OpState, Type};

use super::output::{Array, Refined};

const PREFIX: &str = "chlo.broadcast_";

/// Whether `op` is one of CHLO's that hide a broadcast, and that has open sizes.
pub fn is_open(op: Op<'_>) -> bool {
    op.operands().iter().any(|operand| operand.ty().is_open())
        && (op.name().starts_with(PREFIX) || op.is::<chlo::ConstantLike>())
}

/// The result of `op`, if it broadcasts and a size is open or not stated.
pub fn refine<'e>(
    op: Op<'_>,
    operands: &[Array<'e>],
    state: &OpState,
) -> Refined<Option<Array<'e>>> {
    let (Some(&first), Some(&[stated])) = (operands.first(), state.results.as_deref()) else {
        return Ok(None);
    };
    let (e, is_open) = (first.e, operands.iter().any(|operand| operand.ty.is_open()));
    if let Some(axes) = op.get().map(hlo::BroadcastInDim::broadcast_dimensions)
        && (is_open || !stated.is_static())
    {
        let mut shape = Extents::of(stated.extents());
        for (&axis, &size) in axes.iter().zip(first.extents()) {
            if shape[axis as usize] == Extent::UNKNOWN {
                shape[axis as usize] = size;
            }
        }
        let is_sized = !shape.contains(&Extent::UNKNOWN);
        return is_sized.then(|| spread(first, axes, &shape, stated.element())).transpose();
    }
    if is_open && op.is::<chlo::ConstantLike>() {
        let operands = [e.scalar(0.0, Type::I1)?.id][..].into();
        return e
            .one(OpState { operands, results: None, ..state.clone() })?
            .broadcast(first.extents())
            .map(Some);
    }
    let is_ranked = op.operands().iter().all(|operand| operand.ty().is_tensor());
    let Some(plain) = plain_form(op.def()).filter(|_| is_open && is_ranked) else {
        return Ok(None);
    };
    let mut shape =
        Extents::filled(1, operands.iter().map(|operand| operand.rank()).max().unwrap_or(0));
    for (number, operand) in operands.iter().enumerate() {
        for (axis, &size) in broadcast_axes(op, number).into_iter().zip(operand.extents()) {
            shape[axis as usize] = e.broadcast_sizes(shape[axis as usize], size)?;
        }
    }
    let mut state = OpState::new(plain);
    for (number, &operand) in operands.iter().enumerate() {
        state
            .operands
            .push(spread(operand, &broadcast_axes(op, number), &shape, operand.element())?.id);
    }
    if let Some(compare) = op.get::<chlo::BroadcastCompare>() {
        let direction = compare.comparison_direction().keyword();
        let kind = compare.compare_type().map(chlo::ComparisonType::keyword);
        for &own in hlo::ComparisonDirection::ALL.iter().filter(|own| own.keyword() == direction) {
            state = state.with_attr("comparison_direction", hlo::ComparisonDirection::write(own));
        }
        for &own in hlo::ComparisonType::ALL.iter().filter(|own| Some(own.keyword()) == kind) {
            state = state.with_attr("compare_type", hlo::ComparisonType::write(own));
        }
    }
    e.one(state.with_results(&[Type::sized(&shape, stated.element())])).map(Some)
}

/// Makes each axis of `x` one of `axes` of `shape`. It has that size, or 1.
pub fn spread<'e>(
    x: Array<'e>,
    axes: &[i64],
    shape: &[Extent],
    element: Type,
) -> Refined<Array<'e>> {
    let target = |(&axis, &own): (&i64, &Extent)| if own == 1 { own } else { shape[axis as usize] };
    let stretched = Extents::from_iter(axes.iter().zip(x.extents()).map(target));
    for (axis, (&own, &size)) in x.extents().iter().zip(stretched.iter()).enumerate() {
        let problem = || format!("along axis {axis}, the size {{0}} does not broadcast to {{1}}");
        x.e.expect(own, Relation::Stretches, size, problem)?;
    }
    let x = x.expand(&stretched)?;
    let ty = x.e.tensor_type(shape, element)?;
    if ty == x.ty && axes.is_sorted() {
        Ok(x)
    } else {
        x.e.one(hlo::BroadcastInDim::state(x.id, axes, ty))
    }
}

/// The elementwise op that one of CHLO's applies after it has broadcast.
fn plain_form(def: &OpDef) -> Option<&'static OpDef> {
    let name = def.name.strip_prefix(PREFIX)?;
    ["stablehlo", "chlo"]
        .iter()
        .find_map(|dialect| downhaul_dialects::registry().op(&format!("{dialect}.{name}")))
}
