//! Windows whose padding or size is an operand.

use downhaul_dialects::downhaul::Scan;
use downhaul_dialects::func::Func;
use downhaul_dialects::quant::Quantized;
use downhaul_dialects::stablehlo::*;
use downhaul_ir::attr::{AttrKind, I64s};
use downhaul_ir::{Extent, Extents, Mapping, OpState, RegionId, Type};

use super::dynamic::{amounts, fixed, held};
use super::output::{Array, Emitter, Output, Refined};
use crate::specialize::sizes::zeros;

/// Completes `plain`, the convolution that `op` becomes. Padding that is open is applied before it.
pub fn convolution(
    op: DynamicConv<'_>,
    operands: &[Array<'_>],
    mut plain: OpState,
) -> Refined<OpState> {
    let (input, axes) = (operands[0], &op.dimension_numbers().input_spatial_dimensions);
    // Only the dynamic op tolerates strides beyond the spatial axes.
    if let Some(strides) = op.window_strides().and_then(|strides| strides.get(..axes.len())) {
        plain = plain.with_attr("window_strides", I64s::write(strides));
    }
    let padding = amounts(operands[2], "its padding")?;
    if let Some(known) = Extents::known(&padding) {
        return Ok(plain.with_attr("padding", Padding::write(known.as_chunks().0.to_vec())));
    }
    if Quantized::of(input.ty).is_some() {
        return Err(op.error("unsupported", "a quantized convolution needs fixed padding").into());
    }
    let zero = input.e.array(input.e.edit(|b| zeros(b, Type::tensor(&[], input.element()))));
    plain.operands[0] =
        padded(input, zero, axes, &padding, op.lhs_dilation().unwrap_or_default())?.id;
    plain.attrs.retain(|attr| attr.name != "lhs_dilation");
    Ok(plain)
}

/// The operands are inputs, initial values, four lists and the padding. `None` if they are not.
pub fn reduce_window(
    out: &Output,
    call: CustomCall<'_>,
    operands: &[Array<'_>],
) -> Refined<Option<OpState>> {
    let count = call.outputs().len();
    let Some((tensors @ [first, ..], &[sizes, strides, base, window, padding])) =
        operands.split_at_checked(2 * count)
    else {
        return Ok(None);
    };
    let is_list =
        |list: &Array<'_>, each| list.ty.element_count() == Some(each * first.rank() as i64);
    let fits = [sizes, strides, base, window].iter().all(|list| is_list(list, 1))
        && is_list(&padding, 2)
        && tensors[..count].iter().all(|input| input.rank() == first.rank());
    let Some((sizes, body)) = held(sizes).filter(|_| fits).zip(called(first.e, call)) else {
        return Ok(None);
    };
    let strides = fixed(*call, strides, "strides")?;
    let (mut base, window) = (fixed(*call, base, "dilations")?, fixed(*call, window, "dilations")?);
    let mut padding = amounts(padding, "its padding")?;
    let (mut inputs, initial) = (tensors[..count].to_vec(), &tensors[count..]);
    let Some(sizes) = Extents::known(&sizes) else {
        let is_dense =
            count == 1 && [&strides, &base, &window].into_iter().flatten().all(|&step| step == 1);
        let Some((axis, reverse)) =
            running_axis(out, first.extents(), &sizes, &padding).filter(|_| is_dense)
        else {
            let message =
                "a window needs fixed sizes, unless it is a running reduction of one tensor";
            return Err(call.error("unsupported", message).into());
        };
        return Ok(Some(Scan::state(first.id, initial[0].id, axis as i64, reverse, body)));
    };
    if Extents::known(&padding).is_none() {
        for (input, &fill) in inputs.iter_mut().zip(initial) {
            *input = padded(*input, fill, &first.axes_from(0), &padding, &base)?;
        }
        padding.fill(Extent::ZERO);
        base.fill(1);
    }
    let padding = Extents::known(&padding).map(|known| known.as_chunks().0.to_vec());
    let (inputs, initial) = (downhaul_builder::ids(&inputs), downhaul_builder::ids(initial));
    Ok(Some(ReduceWindow::state(
        &inputs,
        &initial,
        &sizes,
        Some(&strides),
        Some(&base),
        Some(&window),
        padding,
        body,
    )))
}

/// The axis along which each window holds all the elements up to its own, or else from its own on.
fn running_axis(
    out: &Output,
    shape: &[Extent],
    sizes: &[Extent],
    padding: &[Extent],
) -> Option<(usize, bool)> {
    let axis = sizes.iter().position(|size| size.is_open())?;
    let is_plain =
        |other: usize| other == axis || (sizes[other] == 1 && padding[2 * other..][..2] == [0, 0]);
    let reverse = padding[2 * axis] == 0;
    let (reach, none) =
        (padding[2 * axis + usize::from(reverse)], padding[2 * axis + usize::from(!reverse)]);
    let is_running = none == 0
        && out.are_equal(sizes[axis], shape[axis])
        && out.are_equal(reach + 1, shape[axis]);
    (is_running && (0..shape.len()).all(is_plain)).then_some((axis, reverse))
}

/// `padding` has a pair for each of `axes`, and `dilations` an entry for each or none.
fn padded<'e>(
    x: Array<'e>,
    fill: Array<'e>,
    axes: &[i64],
    padding: &[Extent],
    dilations: &[i64],
) -> Refined<Array<'e>> {
    let ([mut low, mut high], mut interior) =
        ([(); 2].map(|()| Extents::filled(0, x.rank())), vec![0; x.rank()]);
    for (number, axis) in axes.iter().map(|&axis| axis as usize).enumerate() {
        (low[axis], high[axis]) = (padding[2 * number], padding[2 * number + 1]);
        interior[axis] = dilations.get(number).map_or(0, |dilation| dilation.saturating_sub(1));
    }
    x.e.one(Pad::state(x.id, fill.id, low, high, &interior))
}

/// A region that does what the function does which `call` names.
pub fn called(e: Emitter<'_>, call: CustomCall<'_>) -> Option<RegionId> {
    let function: Func<'_> = call.symbol(call.called_computations().first()?)?.get()?;
    let block = function.only_block().ok()?;
    Some(e.edit(|builder| {
        builder.build_region(function.inputs(), |builder, arguments| {
            let mut mapping = Mapping::default();
            mapping.insert_all(block.arguments().ids, arguments);
            for op in block.body() {
                builder.import(op, &mut mapping);
            }
            Return::build(builder, &mapping.get_all(block.yielded().ids));
        })
    }))
}
