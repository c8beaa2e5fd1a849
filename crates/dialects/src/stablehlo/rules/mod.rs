//! The rules that several ops have in common.
//!
//! Wherever the specification says that shapes are equal, they need only agree: a dynamic size
//! agrees with every size that its bound allows.

mod axes;
mod processes;
mod quantized;
mod region;
pub mod shape;

pub use axes::*;
use downhaul_ir::decl::{Inferred, one};
use downhaul_ir::text::separated;
use downhaul_ir::{
    Attr, Check, Op, Shape, Traits, Type, TypeKind, Types, Value, ValueList, require,
};
pub use processes::*;
pub use quantized::*;
pub use region::*;
pub use shape::*;

use crate::quant::Quantized;

/// Whether the element types are equal, but for quantization parameters.
#[inline]
pub fn baselines_agree(a: Type, b: Type) -> bool {
    a.element() == b.element()
        || Quantized::of(a).zip(Quantized::of(b)).is_some_and(|(a, b)| a.has_baseline_of(b))
}

/// Whether the types could describe the same value, but for quantization parameters.
#[inline]
pub fn types_agree(a: Type, b: Type) -> bool {
    let is_tensor = |ty: Type| ty.is_tensor() || matches!(ty.kind(), TypeKind::UnrankedTensor(_));
    a == b || (is_tensor(a) == is_tensor(b) && baselines_agree(a, b) && shapes_agree(a, b))
}

pub fn lists_agree(a: &[Type], b: &[Type]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| types_agree(a, b))
}

pub fn types_of<'m>(values: ValueList<'m>) -> impl Iterator<Item = Type> + Clone + 'm {
    values.iter().map(Value::ty)
}

/// The types of the operands, and then of the results.
pub fn all_types<'m>(op: Op<'m>) -> impl Iterator<Item = Type> + Clone + 'm {
    types_of(op.operands()).chain(types_of(op.results()))
}

/// Everything that the types together say about one shape, under the elements of the first.
pub fn common_shape(types: impl IntoIterator<Item = Type>) -> Result<Type, String> {
    let mut types = types.into_iter();
    let first = types.next().ok_or("there is no operand")?;
    types.try_fold(first, |known, ty| {
        meet(known, ty).ok_or_else(|| format!("the shapes of {known} and {ty} differ"))
    })
}

pub fn same_shapes(types: impl IntoIterator<Item = Type>) -> Check {
    common_shape(types).map(drop)
}

fn all_like(types: impl IntoIterator<Item = Type>, agree: impl Fn(Type, Type) -> bool) -> Check {
    let mut types = types.into_iter();
    let Some(first) = types.next() else { return Ok(()) };
    types.try_for_each(|ty| {
        require!(agree(first, ty), "the element types of {first} and {ty} differ")
    })
}

pub fn same_elements(types: impl IntoIterator<Item = Type>) -> Check {
    all_like(types, |a, b| a.element() == b.element())
}

pub fn same_baselines(types: impl IntoIterator<Item = Type>) -> Check {
    all_like(types, baselines_agree)
}

/// All operands and results have one type, but for quantization parameters.
#[inline]
pub fn one_type(op: Op<'_>) -> Check {
    let result = op.result(0).ty();
    if types_of(op.operands()).all(|ty| ty == result) {
        return Ok(());
    }
    same_baselines(types_of(op.operands()))?;
    same_shapes(types_of(op.operands()))?;
    inferred_types(op)
}

/// Infers the type that all operands have.
pub fn like_operands(op: Op<'_>) -> Inferred {
    one(common_shape(types_of(op.operands()))?)
}

/// Infers the shape that all operands have, with other elements.
pub fn shaped_like_operands(op: Op<'_>, element: Type) -> Inferred {
    one(common_shape(types_of(op.operands()))?.with_element(element))
}

/// The type of each part of a complex element; any other element type itself.
pub fn real_part(ty: Type) -> Type {
    if let TypeKind::Complex(part) = *ty.element().kind() { part } else { ty.element() }
}

pub fn scalar(element: Type) -> Type {
    Type::tensor(&[], element)
}

/// Compares the declared result types with the inferred ones.
fn compare_results(op: Op<'_>, mismatch: impl Fn(Type, Type) -> Option<Type>) -> Check {
    let inferred = op.def().infer.map_or(Ok(Types::new()), |infer| infer(op))?;
    let count = op.results().len();
    let shown = separated(&inferred);
    require!(count == inferred.len(), "there are {count} results, but they should be ({shown})")?;
    for (index, (declared, &inferred)) in types_of(op.results()).zip(&inferred).enumerate() {
        if let Some(expected) = mismatch(declared, inferred) {
            let which = if count == 1 { "the result".into() } else { format!("result {index}") };
            return Err(format!("{which} is declared as {declared}, but inferred as {expected}"));
        }
    }
    Ok(())
}

pub fn inferred_types(op: Op<'_>) -> Check {
    compare_results(op, |declared, inferred| (!types_agree(declared, inferred)).then_some(inferred))
}

pub fn inferred_exactly(op: Op<'_>) -> Check {
    compare_results(op, |declared, inferred| (declared != inferred).then_some(inferred))
}

pub fn inferred_shapes(op: Op<'_>) -> Check {
    compare_results(op, |declared, inferred| {
        (!shapes_agree(declared, inferred)).then(|| inferred.with_element(declared.element()))
    })
}

pub fn inferred_elements(op: Op<'_>) -> Check {
    compare_results(op, |declared, inferred| {
        (declared.element() != inferred.element()).then_some(inferred)
    })
}

pub fn inferred_baselines(op: Op<'_>) -> Check {
    compare_results(op, |declared, inferred| {
        (!baselines_agree(declared, inferred)).then_some(inferred)
    })
}

pub fn has_some(name: &str, values: ValueList<'_>) -> Check {
    require!(!values.is_empty(), "`{name}` is empty")
}

/// The elements of a small integer tensor, if a constant defines it.
pub fn constant_ints(value: Value<'_>) -> Option<Shape> {
    // Two for each axis of the largest rank, with room to spare.
    const LONGEST: usize = 1 << 10;
    let constant = value.op().filter(|op| op.has(Traits::CONSTANT))?;
    let Attr::Dense(dense) = constant.attr("value")? else { return None };
    let element = dense.ty().element();
    let is_integer = element.is_integer() || element == Type::INDEX;
    (is_integer && dense.ty() == value.ty() && dense.len() <= LONGEST)
        .then(|| dense.ints().collect())
}

/// A tensor of sizes has one for each axis of `ty` and, if it is a constant, agrees with them.
pub fn gives_shape(sizes: Value<'_>, ty: Type) -> Check {
    one_for_each_axis_of(sizes, ty)?;
    let Some(sizes) = constant_ints(sizes) else { return Ok(()) };
    let fits =
        sizes.iter().all(|&size| size >= 0) && shapes_agree(Type::tensor(&sizes, Type::I1), ty);
    require!(fits, "the sizes {sizes:?} are given for {ty}")
}

pub fn same_rank(a: Type, b: Type) -> Check {
    require!(a.rank() == b.rank(), "the ranks of {a} and {b} differ")
}

/// A tensor of rank 1 has an element for each axis of `ty`.
pub fn one_for_each_axis_of(list: Value<'_>, ty: Type) -> Check {
    let fits = list.shape() == [ty.rank() as i64];
    require!(fits, "{} does not have one element for each axis of {ty}", list.ty())
}
