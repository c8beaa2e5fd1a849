//! Sends products of integers to the matrix library, in a type in which it computes them exactly.

use std::ops::RangeInclusive;

use downhaul_builder::expr::with_exprs;
use downhaul_dialects::downhaul::PairedDot;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Builder, Op, OpState, Type, Value, ValueId};
use downhaul_target::Target;

use super::products::{Product, highest_precision};
use super::{pairs, streaming};
use crate::analysis::beneath;
use crate::analysis::constants::int_of;
use crate::build;
use crate::formula::is_view;

/// How many ops [`range`] looks back through.
const MOST_STEPS: u32 = 8;

pub fn in_pairs(op: Op<'_>, target: &Target) -> Option<Rewrite> {
    let product = for_the_library(op, target)?;
    let fits = |operand| {
        let (least, greatest) = range(operand, MOST_STEPS).into_inner();
        i16::try_from(least).is_ok() && i16::try_from(greatest).is_ok()
    };
    // Sums wrap at 32 bits, which a narrower result cannot tell.
    let is_exact =
        op.result(0).ty().element().bits() <= Some(32) || greatest_sum(&product) <= i32::MAX.into();
    if !is_exact || !product.operands.into_iter().all(fits) {
        return None;
    }
    let axes = pairs::axes(product.operands, &product.numbers)?;
    product.rewrite(move |b, operands, numbers| {
        let [lhs, rhs] = [0, 1].map(|side| pairs::paired(b, operands[side], axes[side]));
        PairedDot::build(b, lhs, rhs, numbers)
    })
}

/// Sums that wrap at 32 bits need three of the four products of the operands' signed halves.
pub fn in_halves(op: Op<'_>, target: &Target) -> Option<Rewrite> {
    let product = for_the_library(op, target)?;
    if op.result(0).ty().element().bits() > Some(32) || !product.sizes().is_quicker_in_halves() {
        return None;
    }
    let axes = pairs::axes(product.operands, &product.numbers)?;
    product.rewrite(move |b, operands, numbers| {
        let [lhs, rhs] = [0, 1].map(|side| pairs::paired(b, operands[side], axes[side]));
        let lows = PairedDot::build(b, lhs, rhs, numbers);
        let [lhs, rhs] = [0, 1].map(|side| {
            let length = b.ty(operands[side]).shape()[axes[side]];
            pairs::at_source(b, operands[side], axes[side], (length, Type::I32), |b, source, _| {
                with_exprs(b, &[source], |x| {
                    // A low half that counts as negative borrows from the high one.
                    let x = x[0].to(Type::I32);
                    let (low, high) = (x & 0xffff, (x + 0x8000) >> 16 & 0xffff);
                    vec![if side == 0 { low | high << 16 } else { high | low << 16 }]
                })[0]
            })
        });
        let mixed = PairedDot::build(b, lhs, rhs, numbers);
        with_exprs(b, &[lows, mixed], |x| vec![x[0] + (x[1] << 16)])[0]
    })
}

/// Where a float holds every partial sum.
pub fn as_floats(op: Op<'_>, target: &Target) -> Option<Rewrite> {
    let product = for_the_library(op, target)?;
    let formats = [(Type::F32, f32::MANTISSA_DIGITS), (Type::F64, f64::MANTISSA_DIGITS)];
    let greatest = greatest_sum(&product);
    let (float, _) =
        formats.into_iter().find(|&(_, digits)| greatest <= 2f64.powi(digits as i32))?;
    product.rewrite(move |b, operands, numbers| {
        let [lhs, rhs] = operands.map(|operand| converted_at_source(b, operand, float));
        let (name, precision) = highest_precision();
        let sums =
            b.create_value(hlo::DotGeneral::plain(lhs, rhs, numbers).with_attr(name, precision));
        // A narrower result wraps, where a conversion from a float would saturate.
        build::convert(b, sums, Type::I64)
    })
}

fn for_the_library<'m>(op: Op<'m>, target: &Target) -> Option<Product<'m>> {
    Product::of_integers(op).filter(|product| {
        !product.sizes().is_quicker_inline(target) && streaming::side(product, target).is_none()
    })
}

/// A bound on the magnitude of every partial sum.
fn greatest_sum(product: &Product<'_>) -> f64 {
    let magnitude = |operand| {
        let (least, greatest) = range(operand, MOST_STEPS).into_inner();
        least.abs().max(greatest.abs()) as f64
    };
    product.operands.into_iter().map(magnitude).product::<f64>()
        * product.depth().bounds()[1] as f64
}

/// Converts beneath the views, which the library reads as strides.
fn converted_at_source(b: &mut Builder<'_>, mut value: ValueId, element: Type) -> ValueId {
    let mut views = Vec::new();
    while let Some(view) = b.value(value).op().filter(|&op| is_view(op) && !op.is::<hlo::Slice>()) {
        views.push(OpState::like(view, &[]).with_results(&[b.ty(value).with_element(element)]));
        value = view.operand(0).id;
    }
    let source = build::convert(b, value, element);
    views.into_iter().rfold(source, |viewed, view| {
        b.create_value(OpState { operands: [viewed][..].into(), ..view })
    })
}

/// The values that an integer can take, looking back through at most `steps` ops that compute.
/// Exporters widen quantized operands and subtract their zero points before they multiply.
fn range(value: Value<'_>, steps: u32) -> RangeInclusive<i128> {
    let value = beneath(value, is_view);
    let element = value.ty().element();
    let count = 1i128 << element.bits().unwrap_or(64);
    let least = if element.is_unsigned() || element == Type::I1 { 0 } else { -count / 2 };
    let all = least..=least + count - 1;
    let of = |operand: Value<'_>| range(operand, steps - 1).into_inner();
    let known = match value.op().filter(|_| steps > 0) {
        _ if element == Type::I1 => None,
        _ if let Some(number) = int_of(value) => Some((number.into(), number.into())),
        Some(op) if op.is::<hlo::Subtract>() => {
            let (left, right) = (of(op.operand(0)), of(op.operand(1)));
            Some((left.0 - right.1, left.1 - right.0))
        }
        Some(op) if op.is::<hlo::Convert>() && op.operand(0).ty().element().is_integer() => {
            Some(of(op.operand(0)))
        }
        Some(op) if op.is::<hlo::Pad>() => {
            let (inside, filler) = (of(op.operand(0)), of(op.operand(1)));
            Some((inside.0.min(filler.0), inside.1.max(filler.1)))
        }
        _ => None,
    };
    let known = known.filter(|ends| all.contains(&ends.0) && all.contains(&ends.1));
    known.map_or(all, |ends| ends.0..=ends.1)
}
