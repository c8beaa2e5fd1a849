//! Transposes constants while compiling, such as a convolution's weights.

use downhaul_dialects::downhaul::open_extents;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Builder, Dense, Extents, OpId, Type, Value, ValueId};
use downhaul_tensor::Strided;

use crate::analysis::constants::dense_of;
use crate::analysis::holder;
use crate::build;

/// The rewrite of the transpose that makes `kernel` of a constant, if there is one.
pub fn fold(kernel: Value<'_>) -> Option<(OpId, Rewrite)> {
    let transpose = holder(kernel).producer::<hlo::Transpose>()?;
    let (data, view) = view_of_constant(transpose.result())?;
    let (folded, ty) = (copied(data, &view)?, transpose.result().ty());
    Some((transpose.id, Rewrite::with(move |b| constant(b, folded, ty))?))
}

/// A constant with the elements of `value`, or else `value` itself.
pub fn evaluated(b: &mut Builder<'_>, value: ValueId) -> ValueId {
    let folded = view_of_constant(b.value(value)).and_then(|(data, view)| copied(data, &view));
    let ty = b.ty(value);
    folded.map_or(value, |folded| constant(b, folded, ty))
}

/// Narrow weights stay narrow, and are converted afterwards as they were before.
fn constant(b: &mut Builder<'_>, data: Dense, ty: Type) -> ValueId {
    let stored = build::constant(b, data);
    build::convert(b, stored, ty.element())
}

/// Where the elements of `value` lie in a constant, before at most one conversion.
fn view_of_constant(mut value: Value<'_>) -> Option<(&Dense, Strided)> {
    let (mut views, mut conversions) = (Vec::new(), 0);
    let data = loop {
        if let Some(data) = dense_of(holder(value)).filter(|_| value.ty().is_static()) {
            break data;
        }
        let op = value.op().filter(|&op| open_extents(op).next().is_none())?;
        match op.is::<hlo::Convert>() {
            true if conversions == 0 => conversions += 1,
            _ if op.is::<hlo::Transpose>() || op.is::<hlo::Reverse>() || op.is::<hlo::Slice>() => {
                views.push(op)
            }
            _ => return None,
        }
        value = op.operand(0);
    };
    let view = views.into_iter().rfold(Strided::whole(value.shape()), |view, op| {
        if let Some(op) = op.get::<hlo::Slice>() {
            view.sliced(&Extents::estimates(&op.start_indices()), op.strides(), op.result().shape())
        } else if let Some(op) = op.get::<hlo::Reverse>() {
            view.reversed(op.dimensions())
        } else {
            view.transposed(op.get().map_or(&[], hlo::Transpose::permutation))
        }
    });
    Some((data, view))
}

/// `None` if there is no memory for it.
fn copied(data: &Dense, view: &Strided) -> Option<Dense> {
    let ty = Type::tensor(&view.shape(), data.ty().element());
    if data.is_splat() {
        return Dense::new(ty, data.data().clone());
    }
    Dense::new(ty, view.copy(data.data(), Dense::element_size(ty.element())?).ok()?.into())
}
