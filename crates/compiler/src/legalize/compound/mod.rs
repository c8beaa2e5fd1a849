//! Takes compound values apart into plain tensors: a complex tensor into two real ones, a quantized
//! one into its stored integers, a tuple or a future into its members and a token into nothing.
//!
//! Each op on compound values becomes ops on parts, between glue that splits its operands and joins
//! its results. Splitting what was just joined gives the parts back, so in the end no glue is used.

mod boundary;
mod complex;
mod complex_functions;
mod quantized;
mod regions;

use downhaul_builder::shorthands::part_type;
use downhaul_dialects::downhaul::{Put, Take};
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Builder, Dense, Op, OpState, Traits, Type, TypeKind, Value, ValueId, Values};

pub use self::boundary::{
    from_plain, made_of, tensor_types, tensors_in, to_plain, with_plain_signature,
};
pub use self::regions::separate;
use super::{calls, constants, decompose, reductions, windows};
use crate::analysis::compounds::{is_compound, parts, plain_type};
use crate::build;
use crate::formula::is_view;

pub fn touches(op: Op<'_>) -> bool {
    op.operands().iter().chain(op.results()).any(|value| is_compound(value.ty()))
}

/// The only rules for an op that [`touches`] a compound value.
pub fn rules(op: Op<'_>) -> Option<Rewrite> {
    if is_glue(op) {
        return Rewrite::to(joined_part(op)?.id);
    }
    if op.is::<hlo::AfterAll>() {
        return Rewrite::with(hlo::CreateToken::build);
    }
    if let Some(op) = op.get::<hlo::AsyncStart>() {
        let (body, operands, ty) = (op.body().entry().id, op.operands().to_ids(), op.result().ty());
        return Rewrite::with(move |b| {
            let results = b.inline(body, &operands);
            join(b, &results, ty)
        });
    }
    if op.is::<hlo::AsyncDone>() {
        let future = op.operand(0).id;
        return Rewrite::with_all(move |b| split(b, future));
    }
    if op.is::<Put>() || op.is::<Take>() {
        return in_plain_cell(op);
    }
    let is_quantized = op.operands().iter().chain(op.results()).any(quantized::is_quantized);
    let rules: &[fn(Op<'_>) -> Option<Rewrite>] = match is_quantized {
        true => &[quantized::compute, reductions::promote, windows::reduce_window],
        false => &[constants::empty_result, complex::compute],
    };
    let structural =
        [calls::inline, constant, movement, windows::select_and_scatter, regions::flatten];
    // The decompositions of elementwise ops are for real numbers.
    let general = || (!op.has(Traits::ELEMENTWISE)).then(|| decompose::rule(op)).flatten();
    rules.iter().chain(&structural).find_map(|rule| rule(op)).or_else(general)
}

pub fn is_glue(op: Op<'_>) -> bool {
    let tuples = [hlo::Tuple::DEF, hlo::GetTupleElement::DEF, hlo::CreateToken::DEF];
    let complexes = [hlo::Complex::DEF, hlo::Real::DEF, hlo::Imag::DEF];
    let stores = |whole: Value<'_>, part: Value<'_>| {
        quantized::is_quantized(whole) && parts(whole.ty())[..] == [part.ty()]
    };
    tuples.contains(&op.def())
        || complexes.contains(&op.def())
        || op.is::<hlo::BitcastConvert>()
            && (stores(op.operand(0), op.result(0)) || stores(op.result(0), op.operand(0)))
}

/// If glue takes a part out of what other glue has joined, that part.
fn joined_part(op: Op<'_>) -> Option<Value<'_>> {
    let whole = op.operands().first()?;
    let (join, position) = match op.get::<hlo::GetTupleElement>() {
        Some(get) => (hlo::Tuple::DEF, get.index() as usize),
        None if op.is::<hlo::Real>() => (hlo::Complex::DEF, 0),
        None if op.is::<hlo::Imag>() => (hlo::Complex::DEF, 1),
        None if op.is::<hlo::BitcastConvert>() && is_compound(whole.ty()) => (op.def(), 0),
        None => return None,
    };
    Some(
        whole
            .op()
            .filter(|producer| producer.def() == join && is_glue(*producer))?
            .operand(position),
    )
}

/// A future borrows the glue of tuples.
fn has_members(ty: Type) -> bool {
    matches!(ty.kind(), TypeKind::Tuple(_)) || ty.get::<hlo::Future>().is_some()
}

fn split(b: &mut Builder<'_>, whole: ValueId) -> Values {
    let ty = b.ty(whole);
    let part = |(position, part): (usize, Type)| match ty.element().kind() {
        TypeKind::Complex(_) if position == 0 => hlo::Real::build(b, whole),
        TypeKind::Complex(_) => hlo::Imag::build(b, whole),
        _ if has_members(ty) => {
            b.create_value(hlo::GetTupleElement::state(whole, position as _).with_results(&[part]))
        }
        _ if part != ty => hlo::BitcastConvert::build(b, whole, part),
        _ => whole,
    };
    parts(ty).into_iter().enumerate().map(part).collect()
}

fn join(b: &mut Builder<'_>, parts: &[ValueId], ty: Type) -> ValueId {
    match (ty.element().kind(), parts) {
        (TypeKind::Complex(_), &[re, im]) => hlo::Complex::build(b, re, im),
        _ if has_members(ty) => b.create_value(hlo::Tuple::state(parts).with_results(&[ty])),
        (_, []) => hlo::CreateToken::build(b),
        _ if b.ty(parts[0]) != ty => hlo::BitcastConvert::build(b, parts[0], ty),
        _ => parts[0],
    }
}

fn constant(op: Op<'_>) -> Option<Rewrite> {
    let dense = constants::data_of(op).filter(|_| op.has(Traits::CONSTANT))?;
    let (ty, count) = (op.result(0).ty(), if dense.is_splat() { 1 } else { dense.len() });
    let halves = ty.with_element(part_type(ty.element()));
    let half = |first| Dense::from_bits(halves, (0..count).map(|at| dense.bits(2 * at + first)));
    let data = match ty.element().is_complex() {
        true => vec![half(0), half(1)],
        false => vec![dense.reshaped(parts(ty)[0])?],
    };
    Rewrite::with(move |b| {
        let parts: Values = data.into_iter().map(|dense| build::constant(b, dense)).collect();
        join(b, &parts, ty)
    })
}

fn in_plain_cell(op: Op<'_>) -> Option<Rewrite> {
    if let Some(put) = op.get::<Put>() {
        let (operand, cell) = (put.operand().id, put.cell());
        let parts = plain_type(Type::tensor(&[], put.operand().ty().element())).count();
        let after = put.after().map(|count| count * parts);
        return Rewrite::with_all(move |b| {
            let plain = to_plain(b, operand);
            Put::build(b, plain, cell, after);
            Values::new()
        });
    }
    let (cell, ty) = (op.get::<Take>()?.cell(), op.result(0).ty());
    Rewrite::with(move |b| {
        let plain = Take::build(b, cell, plain_type(ty));
        from_plain(b, plain, ty)
    })
}

fn movement(op: Op<'_>) -> Option<Rewrite> {
    let movers = [
        hlo::Concatenate::DEF,
        hlo::Pad::DEF,
        hlo::Gather::DEF,
        hlo::DynamicSlice::DEF,
        hlo::DynamicUpdateSlice::DEF,
    ];
    if op.is::<hlo::BitcastConvert>() {
        return boundary::bitcast(op);
    }
    (is_view(op) || movers.contains(&op.def())).then(|| part_by_part(op))?
}

/// The same op on each part of its compound operands, for each part of its result.
fn part_by_part(op: Op<'_>) -> Option<Rewrite> {
    let (state, ty) = (OpState::like(op, op.operands().ids), op.result(0).ty());
    Rewrite::with(move |b| {
        let operands: Vec<Values> =
            state.operands.iter().map(|&operand| split(b, operand)).collect();
        let results = parts(ty).into_iter().enumerate().map(|(position, part)| {
            let operands = operands.iter().map(|parts| parts[position % parts.len()]).collect();
            b.create_value(OpState { operands, ..state.clone() }.with_results(&[part]))
        });
        let results: Values = results.collect();
        join(b, &results, ty)
    })
}
