//! Shrinks sizes. Axes of one size most often belong together, so they shrink together, and
//! inference mends the sizes that follow from them.

use std::collections::{BTreeMap, BTreeSet};

use downhaul_dialects::func::Func;
use downhaul_dialects::stablehlo::{Reshape, Slice};
use downhaul_ir::attr::{AttrKind, I64s};
use downhaul_ir::{Attr, Dense, Module, Op, OpId, Region, Traits, Type, TypeKind, Types, Value};
use downhaul_tensor::{Strided, Tensor, TensorType};

use crate::Candidate;
use crate::draft::Draft;

/// The attributes that repeat sizes of their op's operands or results.
const SIZE_LISTS: [&str; 5] =
    ["broadcast_sizes", "fft_length", "limit_indices", "slice_sizes", "window_dimensions"];

#[derive(Clone, Copy)]
pub struct Shrinking {
    from: i64,
    to: i64,
    /// The only axis to shrink, counting from the last.
    axis: Option<usize>,
    /// Whether data loses its first elements, and not its last.
    keeps_end: bool,
}

/// The boldest come first.
pub fn shrinkings(candidate: &Candidate) -> Vec<Shrinking> {
    let mut axes_by_size: BTreeMap<i64, BTreeSet<usize>> = BTreeMap::new();
    candidate.module.root().walk(&mut |op| {
        for value in defined_by(op).filter(|value| value.ty().is_tensor()) {
            for (axis, &size) in
                value.shape().iter().rev().enumerate().filter(|(_, size)| **size > 1)
            {
                axes_by_size.entry(size).or_default().insert(axis);
            }
        }
    });
    let mut found = Vec::new();
    for (&from, axes) in axes_by_size.iter().rev() {
        let single = axes.iter().filter(|_| axes.len() > 1).copied().map(Some);
        for axis in [None].into_iter().chain(single) {
            let targets = BTreeSet::from([1, 2, from / 2, from - from / 8 - 1]);
            for to in targets.into_iter().filter(|to| (1..from).contains(to)) {
                let ends = if candidate.inputs.is_some() && to >= from / 2 { 2 } else { 1 };
                found.extend((0..ends).map(|end| Shrinking {
                    from,
                    to,
                    axis,
                    keeps_end: end == 1,
                }));
            }
        }
    }
    found
}

pub fn shrink(draft: &mut Draft<'_>, how: &Shrinking) -> Option<()> {
    let (original, mut ops) = (&draft.original.module, Vec::new());
    original.root().walk(&mut |op| ops.push(op));
    for &op in &ops {
        defined_by(op).for_each(|value| draft.module.set_type(value.id, how.ty(value.ty())));
        for attr in op.attrs() {
            let smaller = match &attr.value {
                Attr::Type(ty) => Attr::Type(how.ty(*ty)),
                Attr::Dense(dense)
                    if op.def().attr(attr.name).is_some() && op.operands().is_empty() =>
                {
                    how.dense(dense)?.into()
                }
                Attr::Ints(ty, sizes) if SIZE_LISTS.contains(&attr.name) => {
                    Attr::Ints(*ty, how.sizes(sizes).into())
                }
                _ => continue,
            };
            draft.module.set_attr(op.id, attr.name, Some(smaller));
        }
    }
    // Mending an op that was broken before might mend the fault.
    let is_sound = |op: &&Op<'_>| op.is_well_formed() && (op.regions().len() > 0 || op.is_valid());
    ops.iter().filter(is_sound).for_each(|op| _ = mend(&mut draft.module, op.id));
    for function in
        original.body().ops().filter(|op| op.is_well_formed()).filter_map(Op::get::<Func>)
    {
        let body = function.body().blocks().next();
        let Some(body) = body.filter(|body| body.yielded().types()[..] == *function.outputs())
        else {
            continue;
        };
        let body = draft.module.block(body.id);
        let signature = Type::function(&body.arguments().types(), &body.yielded().types());
        draft.module.set_attr(function.id, "function_type", Some(Attr::Type(signature)));
    }
    for (&argument, tensors) in &mut draft.inputs {
        let declared = original.value(argument).ty();
        let declared = if declared.is_tensor() { declared.shape() } else { &[] };
        tensors.iter_mut().try_for_each(|it| how.tensor(it, declared).map(|cut| *it = cut))?;
    }
    Some(())
}

fn defined_by(op: Op<'_>) -> impl Iterator<Item = Value<'_>> {
    let arguments = op.regions().flat_map(Region::blocks).flat_map(|block| block.arguments());
    op.results().iter().chain(arguments)
}

/// Gives an op's results the shapes that its operands call for.
fn mend(module: &mut Module, id: OpId) -> Option<()> {
    if module.op(id).is::<Slice>() {
        let op = module.op(id);
        let sizes = op.operand(0).ty().is_static().then(|| op.operand(0).shape())?;
        for (name, room) in [("start_indices", 1), ("limit_indices", 0)] {
            let bounds = I64s::read(module.op(id).attr(name)?)?.iter().zip(sizes);
            let inside = Vec::from_iter(bounds.map(|(&bound, size)| bound.min(size - room).max(0)));
            module.set_attr(id, name, Some(I64s::write(&inside)));
        }
    }
    let op = module.op(id);
    let shapes = match op.inferred_types() {
        Some(types) => types,
        None if op.is::<Reshape>() => {
            Types::from_iter(reshaped(op.operand(0).ty(), op.result(0).ty()))
        }
        None if op.has(Traits::ELEMENTWISE) => op.operands().types().into_iter().take(1).collect(),
        None => return None,
    };
    for (result, like) in op.results().to_ids().into_iter().zip(shapes) {
        let own = module.value(result).ty();
        if own.is_tensor() && like.is_tensor() && like.is_static() && own.shape() != like.shape() {
            module.set_type(result, like.with_element(own.element()));
        }
    }
    Some(())
}

/// `result`, with one axis changed so that it holds the elements of `operand`.
fn reshaped(operand: Type, result: Type) -> Option<Type> {
    let (wanted, found) = (operand.element_count()?, result.element_count()?);
    let mut shape = result.shape().to_vec();
    let fitting = |size: i64| {
        let rest = found.checked_div(size)?;
        (wanted.checked_rem(rest)? == 0).then(|| wanted / rest)
    };
    let size = shape.iter_mut().filter(|size| fitting(**size).is_some()).max()?;
    *size = fitting(*size)?;
    Some(Type::tensor(&shape, result.element()))
}

impl Shrinking {
    fn size(self, size: i64, axes_after: usize) -> i64 {
        if size == self.from && self.axis.is_none_or(|axis| axis == axes_after) {
            self.to
        } else {
            size
        }
    }

    fn sizes(self, sizes: &[i64]) -> Vec<i64> {
        sizes
            .iter()
            .zip((0..sizes.len()).rev())
            .map(|(&size, after)| self.size(size, after))
            .collect()
    }

    fn ty(self, ty: Type) -> Type {
        let all = |types: &Types| types.iter().map(|&ty| self.ty(ty)).collect();
        match ty.kind() {
            TypeKind::Tuple(members) => Type::new(TypeKind::Tuple(all(members))),
            TypeKind::Function { inputs, results } => {
                Type::new(TypeKind::Function { inputs: all(inputs), results: all(results) })
            }
            _ if !ty.is_tensor() || !ty.shape().contains(&self.from) => ty,
            _ if ty.is_sized() => {
                let axes = ty.extents().iter().zip(self.sizes(ty.shape()));
                let extents = axes.map(|(&old, new)| if old.is_open() { old } else { new.into() });
                Type::sized(&Vec::from_iter(extents), ty.element())
            }
            _ => Type::tensor(&self.sizes(ty.shape()), ty.element()),
        }
    }

    fn dense(self, dense: &Dense) -> Option<Dense> {
        let ty = self.ty(dense.ty());
        match ty == dense.ty() || dense.is_splat() {
            true => dense.reshaped(ty),
            false => Dense::new(ty, self.tensor(&dense.to_tensor().ok()?, &[])?.data().clone()),
        }
    }

    /// An axis that is open in `declared` keeps its size.
    fn tensor(self, tensor: &Tensor, declared: &[i64]) -> Option<Tensor> {
        let whole = Vec::from_iter(tensor.shape().iter().map(|&size| size as i64));
        let (mut sizes, element) = (self.sizes(&whole), tensor.element_type());
        for ((size, &all), _) in sizes.iter_mut().zip(&whole).zip(declared).filter(|it| *it.1 < 0) {
            *size = all;
        }
        let starts =
            whole.iter().zip(&sizes).map(|(all, kept)| i64::from(self.keeps_end) * (all - kept));
        let part =
            Strided::whole(&whole).sliced(&Vec::from_iter(starts), &vec![1; whole.len()], &sizes);
        let ty = TensorType::new(element, Vec::from_iter(sizes.iter().map(|&size| size as usize)));
        Tensor::new(ty, part.copy(tensor.bytes(), element.size()).ok()?.into()).ok()
    }
}
