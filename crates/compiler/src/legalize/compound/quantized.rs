//! Arithmetic on quantized tensors, as the specification defines it: dequantize the operands,
//! compute with floats, and quantize the results.

use downhaul_builder::expr::{Expr, with_exprs};
use downhaul_dialects::quant::{Parameters, Quantized};
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Builder, Dense, Op, OpState, Traits, Type, Types, Value, ValueId};

use crate::analysis::compounds::storage;

pub fn is_quantized(value: Value<'_>) -> bool {
    Quantized::of(value.ty()).is_some()
}

pub fn compute(op: Op<'_>) -> Option<Rewrite> {
    let others = [
        hlo::Iota::DEF,
        hlo::BatchNormInference::DEF,
        hlo::BatchNormTraining::DEF,
        hlo::BatchNormGrad::DEF,
        hlo::Cholesky::DEF,
        hlo::UnaryEinsum::DEF,
    ];
    if !(op.has(Traits::ELEMENTWISE) || op.has(Traits::CONTRACTION) || others.contains(&op.def())) {
        return None;
    }
    let (mut state, types) = (OpState::like(op, op.operands().ids), op.results().types());
    if op.is::<hlo::UniformQuantize>() || op.is::<hlo::UniformDequantize>() {
        state.def = hlo::Convert::DEF;
    }
    let expressed =
        |&ty: &Type| Quantized::of(ty).map_or(ty, |quantized| ty.with_element(quantized.expressed));
    let expressed: Types = types.iter().map(expressed).collect();
    Rewrite::with_all(move |b| {
        state.operands.iter_mut().for_each(|operand| *operand = dequantize(b, *operand));
        let on_floats = b.create(state.with_results(&expressed));
        b.results(on_floats)
            .into_iter()
            .zip(types)
            .map(|(result, ty)| quantize(b, result, ty))
            .collect()
    })
}

fn dequantize(b: &mut Builder<'_>, value: ValueId) -> ValueId {
    let Some(quantized) = Quantized::of(b.ty(value)) else { return value };
    with_exprs(b, &[value], |x| {
        let wide = if quantized.storage.bits() < Some(32) { Type::I32 } else { Type::I64 };
        let stored = x[0].bitcast(storage(quantized)).to(wide);
        let centred =
            stored - parameter(stored, quantized, |parameter| parameter.zero_point as f64);
        let centred = centred.to(quantized.expressed);
        vec![centred * parameter(centred, quantized, Parameters::scale)]
    })[0]
}

fn quantize(b: &mut Builder<'_>, value: ValueId, ty: Type) -> ValueId {
    let Some(quantized) = Quantized::of(ty) else { return value };
    with_exprs(b, &[value], |x| {
        let scaled = x[0] / parameter(x[0], quantized, Parameters::scale);
        let shifted =
            scaled + parameter(scaled, quantized, |parameter| parameter.zero_point as f64);
        let exact = shifted.widened(if quantized.storage.bits() < Some(32) {
            Type::F32
        } else {
            Type::F64
        });
        let clamped = exact.max(quantized.storage_min as f64).min(quantized.storage_max as f64);
        vec![clamped.round().to(storage(quantized)).bitcast(ty.element())]
    })[0]
}

/// For each element of `like`, and in its type, one of the parameters that apply there.
fn parameter<'t>(like: Expr<'t>, quantized: &Quantized, field: fn(Parameters) -> f64) -> Expr<'t> {
    let format = like.element().float_format();
    let bits = (quantized.parameters.iter()).map(|&parameter| {
        format.map_or(field(parameter) as i64 as u64, |format| format.encode(field(parameter)))
    });
    let shape = Vec::from_iter(quantized.axis.map(|_| bits.len() as i64));
    let listed = like.constant(Dense::from_bits(Type::tensor(&shape, like.element()), bits));
    listed.broadcast(like.extents(), quantized.axis.as_slice())
}
