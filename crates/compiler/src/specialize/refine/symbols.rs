//! What the values and the symbols of one call have become, and the ops that deal in symbols.

use std::collections::BTreeSet;

use downhaul_dialects::downhaul::{
    Expect, Measure, Pin, Relation, SizeValues, Stretch, Transfer, input_origin, with_origins,
};
use downhaul_dialects::func::Func;
use downhaul_dialects::stablehlo::shape::{Dim, dims};
use downhaul_dialects::tensor::Cast;
use downhaul_ir::extent::Factor;
use downhaul_ir::{Dense, Extent, Extents, Mapping, Op, Type, Types, Value};
use downhaul_tensor::TensorType;
use foldhash::{HashMap, HashSet};

use super::Refiner;
use super::broadcasting::spread;
use super::mixed::as_tensor;
use super::output::{Array, Emitter, Fault, Refined, check_weight};
use crate::specialize::input_names;
use crate::specialize::sizes::each_extent;

#[derive(Default)]
pub struct Frame {
    pub values: Mapping,
    symbols: HashMap<&'static str, Extent>,
    /// Which dimension of which input each symbol is that has become a constant.
    origins: HashMap<&'static str, String>,
}

impl Frame {
    /// Gives each symbol of `declared` the size that `actual` has there, unless it has one.
    pub fn bind_arguments(&mut self, declared: Type, actual: Type) {
        for (extent, &size) in declared.extents().iter().zip(actual.extents()) {
            extent.as_symbol().map(|symbol| self.symbols.entry(symbol).or_insert(size));
        }
    }

    pub fn extent(&self, extent: Extent) -> Extent {
        let Extent::Open(polynomial) = extent else { return extent };
        // `Extent::substitute` would look at a replacement again, whose symbols are not this call's.
        let factor = |&factor: &Factor| match factor {
            Factor::Symbol(name) => self.symbols.get(name).copied().unwrap_or(factor.into()),
            Factor::Apply(operator, a, b) => operator.apply(self.extent(a), self.extent(b)),
        };
        polynomial
            .terms()
            .map(|(factors, scale)| factors.iter().map(factor).product::<Extent>() * scale)
            .sum()
    }

    pub fn ty(&self, ty: Type) -> Refined<Type> {
        let mut sizes = Extents::default();
        let bound = as_tensor(ty).map_extents(&mut |extent| {
            sizes.push(self.extent(extent));
            sizes[sizes.len() - 1]
        });
        if let Some(size) = sizes.iter().find(|size| size.is_below(0)) {
            return Err(Fault::Unfit(format!("{ty} would have the size {size}")));
        }
        check_weight(&sizes).map(|()| bound)
    }

    pub fn types(&self, types: &[Type]) -> Refined<Types> {
        types.iter().map(|&ty| self.ty(ty)).collect()
    }

    /// `problem`, and the inputs that have given the symbols of `op` their values.
    pub fn explain(&self, problem: &str, op: Op<'_>) -> String {
        let mut names = BTreeSet::<&str>::new();
        each_extent(op, &mut |extent| names.extend(extent.symbols()));
        let fact = |name| Some((&self.origins.get(name)?[..], self.symbols.get(name)?.known()?));
        with_origins(problem, names.into_iter().filter_map(fact))
    }
}

/// What is known of an entry's arguments.
#[derive(Clone, Copy)]
pub enum Given<'a> {
    /// Of all of them, or of none.
    Types(&'a [TensorType]),
    /// Of some symbols.
    Sizes(&'a HashMap<&'static str, i64>),
}

/// The types that an entry is translated for: its own with a symbol for each `?`, as far as nothing
/// else is `given`.
pub fn entry_types(function: Func<'_>, given: Given<'_>, frame: &mut Frame) -> Types {
    let declared = function.inputs().iter().flat_map(|ty| ty.extents());
    let mut taken: HashSet<Extent> = declared.copied().collect();
    let mut types = Types::from_iter(function.inputs().iter().copied().map(as_tensor));
    for (number, (name, ty)) in input_names(function).into_iter().zip(&mut types).enumerate() {
        if let Given::Types(given) = given
            && let Some(given) = given.get(number)
        {
            for (axis, symbol) in ty.extents().iter().enumerate() {
                let Some(symbol) = symbol.as_symbol() else { continue };
                frame.origins.entry(symbol).or_insert_with(|| input_origin(symbol, &name, axis));
            }
            *ty = Type::from(given).with_element(ty.element());
        } else if ty.is_tensor() && !ty.is_sized() {
            let mut sizes = Extents::of(ty.extents());
            for (axis, size) in sizes.iter_mut().enumerate().filter(|it| *it.1 == Extent::UNKNOWN) {
                let mut symbol = format!("{name}.{axis}");
                while !taken.insert(Extent::symbol(&symbol)) {
                    symbol.push('_');
                }
                *size = Extent::symbol(&symbol);
            }
            *ty = Type::sized(&sizes, ty.element());
        }
    }
    if let Given::Sizes(sizes) = given {
        frame.symbols.extend(sizes.iter().map(|(&symbol, &size)| (symbol, Extent::Known(size))));
        types.iter_mut().for_each(|ty| *ty = ty.map_extents(&mut |size| frame.extent(size)));
    }
    types
}

/// Has a run check the bounds of an entry's arguments, which have become `arguments`.
pub fn check_bounds(e: Emitter<'_>, function: Func<'_>, arguments: &[Type]) -> Refined<()> {
    for (&declared, ty) in function.inputs().iter().zip(arguments) {
        for (dim, &size) in dims(declared).into_iter().zip(ty.extents()) {
            let Dim::AtMost(bound) = dim else { continue };
            let problem = || "a size of {0} is above its bound of {1}".into();
            e.expect(size, Relation::AtMost, bound, problem)?;
        }
    }
    Ok(())
}

/// `value` with the sizes that `declared` states, which a run checks, and within its bounds.
pub fn as_declared(mut value: Array<'_>, declared: Type) -> Refined<Array<'_>> {
    if value.ty == declared || !(value.ty.is_tensor() && declared.is_tensor()) {
        return Ok(value);
    }
    if value.rank() != declared.rank() {
        return Err(Fault::Unfit(format!("a {} is declared as {declared}", value.ty)));
    }
    for (axis, dim) in dims(declared).into_iter().enumerate() {
        let problem =
            |how: &str| format!("axis {axis} has the size {{0}}, but {how} {{1}} in {declared}");
        match dim {
            Dim::Unknown => {}
            Dim::AtMost(bound) => {
                value.e.expect(value.extents()[axis], Relation::AtMost, bound, || {
                    problem("at most")
                })?;
            }
            _ => value = value.of_size(axis as i64, dim.extent(), || problem("is declared as"))?,
        }
    }
    Ok(value)
}

/// A tensor of type `ty` that holds these sizes.
pub fn sizes_as<'e>(e: Emitter<'e>, sizes: Extents, ty: Type) -> Refined<Array<'e>> {
    match Extents::known(&sizes) {
        Some(known) => e.dense(Dense::from_ints(ty, known)),
        None => e.one(SizeValues::state(sizes, ty)),
    }
}

impl<'e> Refiner<'_, 'e> {
    /// `None` if `op` is not one of those that bind, check or cast sizes.
    pub(super) fn on_symbols(
        &self,
        op: Op<'_>,
        frame: &mut Frame,
    ) -> Refined<Option<Vec<Array<'e>>>> {
        let (e, operand) = (self.e, |value: Value<'_>| self.e.array(frame.values.get(value.id)));
        Ok(Some(match () {
            () if let Some(check) = op.get::<Expect>() => {
                let [left, right] = [check.left(), check.right()].map(|size| frame.extent(size));
                e.expect(left, check.relation(), right, || check.message().into())?;
                Vec::new()
            }
            () if let Some(sizes) = op.get::<SizeValues>() => {
                let extents: Extents =
                    sizes.extents().iter().map(|&size| frame.extent(size)).collect();
                check_weight(&extents)?;
                vec![sizes_as(e, extents, sizes.result().ty())?]
            }
            () if let Some(measure) = op.get::<Measure>() => {
                let size = operand(measure.size()).measure(measure.what())?;
                let problem = |which| format!("{} is {which}", measure.what());
                e.expect(0, Relation::AtMost, size, || problem("{1}, a size that is negative"))?;
                e.expect(size, Relation::AtMost, Extent::MOST_SYMBOL, || {
                    problem("{0}, a size that would not fit in memory")
                })?;
                frame.symbols.extend(measure.extent().as_symbol().map(|symbol| (symbol, size)));
                Vec::new()
            }
            () if let Some(pin) = op.get::<Pin>() => {
                let value = operand(pin.operand());
                let pairs = pin.operand().extents().iter().zip(pin.result().extents());
                for ((&own, symbol), &size) in pairs.zip(value.extents()) {
                    frame.symbols.extend(
                        symbol
                            .as_symbol()
                            .filter(|_| own == Extent::UNKNOWN)
                            .map(|symbol| (symbol, size)),
                    );
                }
                vec![value]
            }
            () if let Some(stretch) = op.get::<Stretch>() => {
                let (value, ty) = (operand(stretch.operand()), frame.ty(stretch.result().ty())?);
                vec![spread(value, &value.axes_from(0), ty.extents(), ty.element())?]
            }
            () if op.is::<Cast>() => vec![operand(op.operand(0))],
            () if op.is::<Transfer>() && as_tensor(op.result(0).ty()) != op.result(0).ty() => {
                vec![operand(op.operand(0))]
            }
            () => return Ok(None),
        }))
    }
}
