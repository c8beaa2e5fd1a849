//! Programs on real floats, which show what rounding does.
//!
//! Each step works out, in higher precision, an [`Interval`] for every element of its result. Those
//! allow just what `docs/semantics.md` does. Some steps test an exact property of a value that is
//! itself inexact, such as that one of its elements equals its maximum.

mod data;
mod interval;
mod pointwise;
mod products;
mod properties;
mod sums;
mod views;

use std::rc::Rc;

use downhaul::FloatFormat;
use downhaul_dialects::stablehlo::Constant;
use downhaul_ir::{Dense, OpState, Type};

pub use self::interval::Interval;
use super::generator::{Generator, Need, Steps};
use super::value::{Facts, Value, bf16, count, f16};

pub const FAMILIES: &[Steps] = &[
    pointwise::STEPS,
    sums::STEPS,
    properties::STEPS,
    pointwise::STEPS,
    views::STEPS,
    products::STEPS,
];

/// One for each element, in row-major order.
pub type Intervals = Rc<[Interval]>;

pub fn argument(g: &mut Generator, ty: Type) -> Value {
    let format = ty.element().float_format().expect("arguments are floats");
    let bits = Vec::from_iter(data::numbers(g, count(ty)).map(|number| format.encode(number)));
    let intervals = bits.iter().map(|&bits| Interval::exactly(format.decode(bits))).collect();
    let x = g.argument_of(Dense::from_bits(ty, bits), 0.0);
    g.intervals.insert(x.id, intervals);
    x
}

/// A value that has an axis: a recent one, or an argument, often with one long axis.
fn any(g: &mut Generator) -> Value {
    let found = if g.one_in(4) { None } else { g.find(Need::Nothing, |x| x.ty.rank() > 0) };
    found.unwrap_or_else(|| {
        let rank = g.choose(&[1, 2, 2, 2, 3]);
        let mut shape = g.shape(rank, g.budget);
        shape.iter_mut().for_each(|size| *size = (*size).max(1));
        if g.one_in(2) {
            shape.iter_mut().for_each(|size| *size = g.choose(&[1, 2, 4, 7, 17]).min(g.budget / 8));
            let (long, most) = (g.below(rank), g.budget / shape.iter().product::<i64>());
            shape[long] = (shape[long] * most - g.up_to(3)).max(1);
        }
        let element = element(g);
        argument(g, Type::tensor(&shape, element))
    })
}

fn element(g: &mut Generator) -> Type {
    g.choose(&[Type::F32, Type::F32, Type::F32, Type::F32, Type::F64, bf16(), f16()])
}

/// A value of this type, which is in scope or new.
fn like(g: &mut Generator, ty: Type) -> Value {
    let found = if g.one_in(2) { g.find(Need::Nothing, |x| x.ty == ty) } else { None };
    found.unwrap_or_else(|| argument(g, ty))
}

fn constant(g: &mut Generator, ty: Type, number: f64) -> Value {
    let exact = Interval::exactly(number).rounded(ty.element().float_format().unwrap());
    emit(g, Constant::state(&Dense::splat(ty, number).into()), (0..count(ty)).map(|_| exact))
}

fn emit(g: &mut Generator, state: OpState, intervals: impl IntoIterator<Item = Interval>) -> Value {
    let (x, intervals) = (g.emit(state, Facts::default()), Intervals::from_iter(intervals));
    assert_eq!(intervals.len() as i64, count(x.ty));
    g.intervals.insert(x.id, intervals);
    x
}

fn known(g: &Generator, x: Value) -> Intervals {
    g.intervals[&x.id].clone()
}

fn format(x: Value) -> FloatFormat {
    x.element().float_format().unwrap()
}

/// For each point of `shape` in row-major order, the sum of its coordinates times `strides`.
fn offsets(shape: &[i64], strides: &[i64]) -> Vec<usize> {
    let all = shape.iter().zip(strides).fold(vec![0], |outer, (&size, stride)| {
        outer.iter().flat_map(|base| (0..size).map(move |at| base + at * stride)).collect()
    });
    all.into_iter().map(|index: i64| index as usize).collect()
}

fn strides(shape: &[i64]) -> Vec<i64> {
    (0..shape.len()).map(|axis| shape[axis + 1..].iter().product()).collect()
}

/// The positions in `x` of the points that lie along `axes` from the origin.
fn along(x: Value, axes: &[i64]) -> Vec<usize> {
    let pick = |list: &[i64]| Vec::from_iter(axes.iter().map(|&axis| list[axis as usize]));
    offsets(&pick(x.shape()), &pick(&strides(x.shape())))
}

fn other_axes(x: Value, axes: &[i64]) -> Vec<i64> {
    (0..x.ty.rank() as i64).filter(|axis| !axes.contains(axis)).collect()
}
