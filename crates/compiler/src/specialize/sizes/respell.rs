//! Gives ops and values other spellings of their sizes.

use downhaul_dialects::downhaul::{Pin, SizeValues, Stretch};
use downhaul_dialects::stablehlo::*;
use downhaul_dialects::tensor::Cast;
use downhaul_ir::attr::{AttrKind, Sizes};
use downhaul_ir::{
    Block, Builder, Dense, Extent, Extents, Op, OpState, Region, Traits, Type, ValueId,
};

use super::facts::Facts;
use crate::build;

/// Edits the copy of `original`, whose operands are already spelled by `facts`.
pub fn op(b: &mut Builder<'_>, original: Op<'_>, facts: &mut Facts) {
    let (id, spell) = (original.id, &mut |extent| facts.spell(extent));
    for attr in original.attrs() {
        if let Some(spelled) = attr.value.map_extents(spell).filter(|new| *new != attr.value) {
            b.set_attr(id, attr.name, Some(spelled));
        }
    }
    let arguments = original.regions().flat_map(Region::blocks).flat_map(Block::arguments);
    for value in original.results().iter().chain(arguments) {
        b.set_type(value.id, value.ty().map_extents(spell));
    }
    let op = b.op(id);
    if let Some(pin) = op.get::<Pin>() {
        let sizes = pin.operand().extents().iter().zip(pin.result().extents());
        let sizes = sizes.map(|(&own, &symbol)| if own == Extent::UNKNOWN { symbol } else { own });
        let (result, element) = (pin.result().id, pin.result().ty().element());
        return b.set_type(result, Type::sized(&Extents::from_iter(sizes), element));
    }
    if let Some(gather) = op.get::<Gather>() {
        let sizes = within(gather.slice_sizes(), gather.dimension_numbers(), gather.operand().ty());
        b.set_attr(id, "slice_sizes", Some(Sizes::write(sizes)));
    }
    let op = b.op(id);
    let is_changed = op.attrs() != original.attrs()
        || op.operands().types() != original.operands().types()
        || op.results().types() != original.results().types();
    let has_branches = op.is::<If>() || op.is::<Case>();
    let Some(infer) = op.def().infer.filter(|_| is_changed && !has_branches) else { return };
    // The op's own rule may spell a size otherwise. Its users then conform the result.
    for (result, inferred) in b.results(id).into_iter().zip(infer(op).unwrap_or_default()) {
        let element = b.ty(result).element();
        if inferred.is_sized() {
            b.set_type(
                result,
                if inferred.is_tensor() { inferred.with_element(element) } else { inferred },
            );
        }
    }
}

/// The type of an operand whose sizes the op computes from those of an earlier one.
pub fn derived_type(op: Op<'_>, position: usize) -> Option<Type> {
    let op = op.get::<SelectAndScatter>().filter(|_| position == 1)?;
    let axes = op.window().into_iter().zip(op.operand().extents());
    let sizes = axes.map(|(axis, &size)| Some(axis.positions(size.into()).ok()?.extent()));
    Some(Type::sized(&sizes.collect::<Option<Extents>>()?, op.source().ty().element()))
}

/// The slice sizes of a gather, without the element along a dropped axis that is empty.
pub fn within(mut sizes: Extents, numbers: &GatherDimensionNumbers, operand: Type) -> Extents {
    for &axis in numbers.collapsed_slice_dims.iter().chain(&numbers.operand_batching_dims) {
        if operand.extents()[axis as usize] == 0 {
            sizes[axis as usize] = Extent::ZERO;
        }
    }
    sizes
}

/// Whether an op gives its operand back as it is.
pub fn is_identity(op: Op<'_>, facts: &mut Facts) -> bool {
    let keeps_order = match op.get::<Slice>() {
        Some(slice) => {
            slice.strides().iter().all(|&stride| stride == 1)
                && slice.start_indices().iter().all(|&start| facts.spell(start) == 0)
        }
        None => op.is::<Stretch>() || op.is::<Reshape>(),
    };
    let mut spelled = |ty: Type| ty.map_extents(&mut |extent| facts.spell(extent));
    keeps_order && spelled(op.operand(0).ty()) == spelled(op.result(0).ty())
}

/// The plain StableHLO for an op whose sizes leave nothing to decide at run time.
pub fn plainer(op: Op<'_>) -> Option<OpState> {
    if !op.has(Traits::PURE) {
        return None;
    }
    if let Some(sizes) = op.get::<SizeValues>() {
        let dense = Dense::from_ints(sizes.result().ty(), Extents::known(&sizes.extents())?);
        return Some(Constant::state(&dense.into()));
    }
    let stretch = op.get::<Stretch>()?;
    let (from, to) = (stretch.operand(), stretch.result());
    let is_plain =
        from.extents().iter().zip(to.extents()).all(|(from, to)| *from == 1 || from == to);
    is_plain.then(|| BroadcastInDim::state(from.id, &Vec::from_iter(0..to.rank() as i64), to.ty()))
}

/// `value` under a type that is known to describe it, and that may have a `?`.
pub fn value(b: &mut Builder<'_>, mut value: ValueId, ty: Type) -> ValueId {
    let sizes = b.ty(value).extents().iter().zip(ty.extents());
    let limits: Extents =
        sizes.map(|(&own, &size)| if size == Extent::UNKNOWN { own } else { size }).collect();
    if limits[..] != *b.ty(value).extents() {
        let (starts, strides) = (Extents::filled(0, ty.rank()), vec![1; ty.rank()]);
        let sized = Type::sized(&limits, b.ty(value).element());
        value =
            b.create_value(Slice::state(value, starts, limits, &strides).with_results(&[sized]));
    }
    if ty.is_sized() { value } else { Cast::build(b, value, ty) }
}

/// [`build::zeros`], with each `?` still in its type.
pub fn zeros(b: &mut Builder<'_>, ty: Type) -> ValueId {
    let zeros = build::zeros(b, ty);
    value(b, zeros, ty)
}
