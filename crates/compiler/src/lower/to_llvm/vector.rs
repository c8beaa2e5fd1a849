//! `vector-to-llvm`. A vector of several dimensions is held flat, so its ops become shuffles.

use downhaul_dialects::llvm;
use downhaul_dialects::memref::Layout;
use downhaul_dialects::vector::{self, CombiningKind, POISON_INDEX};
use downhaul_ir::lower::{Conversion, Lowered, Pattern, Sweep};
use downhaul_ir::{Attr, Dense, Value, ValueId, ValueList, patterns};

use super::number::{Number, Numbers};
use super::{bitcast, lanes, twin, twins, vector_memory};

pub static CONVERSION: Conversion = super::conversion(
    "vector-to-llvm",
    &[twins![vector::Fma => llvm::FMulAdd], LANES, vector_memory::PATTERNS],
);

const LANES: &[Pattern] = patterns![
    vector::Step => |op, _, cx| cx.convert(op.result().ty()).map(|ty| {
        llvm::Constant::build(cx, &Dense::from_ints(ty, 0..ty.shape()[0]).into(), ty)
    }),
    vector::Broadcast => broadcast,
    vector::Extract => extract,
    vector::Insert => insert,
    vector::FromElements => |op, scalars, cx| {
        cx.convert(op.result().ty()).map(|ty| lanes::assemble(cx, scalars, ty))
    },
    vector::Shuffle => shuffle,
    vector::ShapeCast => |_, operands, _| operands[0],
    vector::BitCast => |op, operands, cx| bitcast(*op, operands[0], cx),
    vector::Reduction => reduction,
];

fn broadcast(op: vector::Broadcast<'_>, operands: &[ValueId], cx: &mut Sweep<'_>) -> Lowered {
    let (from, to) = (op.source().shape(), op.result().shape());
    let ty = cx.convert(op.result().ty())?;
    if !op.source().ty().is_vector() {
        return Ok(lanes::repeat(cx, operands[0], ty));
    }
    let source_lane = |mut lane: i64| {
        let (mut found, mut stride) = (0, 1);
        for (had, size) in from.iter().rev().zip(to.iter().rev()) {
            found += lane % size % had * stride;
            (lane, stride) = (lane / size, stride * had);
        }
        found
    };
    Ok(lanes::pick(cx, operands[0], (0..ty.shape()[0]).map(source_lane)))
}

fn extract(op: vector::Extract<'_>, operands: &[ValueId], cx: &mut Sweep<'_>) -> Lowered {
    let (source, ty) = (operands[0], cx.convert(op.result().ty())?);
    let first = first_lane(op.source(), op.static_position(), op.dynamic_position(), cx);
    Ok(match (first, ty.shape()) {
        (None, _) => llvm::Poison::build(cx, ty),
        (Some(lane), []) => lanes::get(cx, source, lane),
        (Some(Number::Known(first)), _) => lanes::pick(cx, source, first..first + ty.shape()[0]),
        (Some(first), _) => {
            let read = |lane| {
                let lane = first.plus(Number::Known(lane), cx);
                lanes::get(cx, source, lane)
            };
            let scalars: Vec<ValueId> = (0..ty.shape()[0]).map(read).collect();
            lanes::assemble(cx, &scalars, ty)
        }
    })
}

fn insert(op: vector::Insert<'_>, operands: &[ValueId], cx: &mut Sweep<'_>) -> ValueId {
    let (value, dest, ty) = (operands[0], operands[1], cx.ty(operands[1]));
    let first = first_lane(op.dest(), op.static_position(), op.dynamic_position(), cx);
    match (first, cx.ty(value).shape().first()) {
        (None, _) => llvm::Poison::build(cx, ty),
        (Some(lane), None) => lanes::set(cx, dest, lane, value),
        (Some(Number::Known(first)), Some(count)) => {
            let (total, replaced) = (ty.shape()[0], first..first + count);
            let origin = |lane| if replaced.contains(&lane) { total + lane - first } else { lane };
            lanes::shuffle(cx, [dest, value], (0..total).map(origin))
        }
        (Some(first), Some(&count)) => (0..count).map(Number::Known).fold(dest, |dest, lane| {
            let (scalar, lane) = (lanes::get(cx, value, lane), first.plus(lane, cx));
            lanes::set(cx, dest, lane, scalar)
        }),
    }
}

/// Where a position starts in the flat vector. `None` if it is known to be outside.
fn first_lane(
    vector: Value<'_>,
    numbers: &[i64],
    values: ValueList<'_>,
    cx: &mut Sweep<'_>,
) -> Option<Number> {
    let position = Number::mixed(cx, numbers, values);
    let is_outside = |(index, &size): (&Number, &i64)| match index {
        Number::Known(index) => !(0..size).contains(index),
        Number::Value(_) => false,
    };
    let strides = Layout::row_major(vector.shape()).strides;
    let strides: Numbers = strides.into_iter().map(Number::Known).collect();
    (!position.iter().zip(vector.shape()).any(is_outside))
        .then(|| Number::dot(&position, &strides, cx))
}

fn shuffle(op: vector::Shuffle<'_>, operands: &[ValueId], cx: &mut Sweep<'_>) -> Lowered {
    let row = cx.convert(op.result().ty())?.shape()[0] / op.mask().len() as i64;
    let mask = op.mask().iter().flat_map(|&index| {
        (0..row).map(move |lane| if index == POISON_INDEX { index } else { index * row + lane })
    });
    Ok(lanes::shuffle(cx, [operands[0], operands[1]], mask))
}

fn reduction(op: vector::Reduction<'_>, operands: &[ValueId], cx: &mut Sweep<'_>) -> Lowered {
    use llvm::*;
    let (vector, acc, element) = (operands[0], operands.get(1).copied(), op.result().ty());
    let mut in_order = |def, identity| {
        let identity = Attr::float(identity, element);
        let start = acc.unwrap_or_else(|| Constant::build(cx, &identity, element));
        twin(*op, &[start, vector], def, cx)
    };
    let (reduce, combine) = match op.kind() {
        CombiningKind::Add if element.is_float() => return in_order(VectorReduceFAdd::DEF, -0.0),
        CombiningKind::Mul if element.is_float() => return in_order(VectorReduceFMul::DEF, 1.0),
        CombiningKind::Add => (VectorReduceAdd::DEF, Add::DEF),
        CombiningKind::Mul => (VectorReduceMul::DEF, Mul::DEF),
        CombiningKind::And => (VectorReduceAnd::DEF, And::DEF),
        CombiningKind::Or => (VectorReduceOr::DEF, Or::DEF),
        CombiningKind::Xor => (VectorReduceXor::DEF, XOr::DEF),
        CombiningKind::MinSI => (VectorReduceSMin::DEF, SMin::DEF),
        CombiningKind::MinUI => (VectorReduceUMin::DEF, UMin::DEF),
        CombiningKind::MaxSI => (VectorReduceSMax::DEF, SMax::DEF),
        CombiningKind::MaxUI => (VectorReduceUMax::DEF, UMax::DEF),
        CombiningKind::MinNumF => (VectorReduceFMin::DEF, MinNum::DEF),
        CombiningKind::MaxNumF => (VectorReduceFMax::DEF, MaxNum::DEF),
        CombiningKind::MinimumF => (VectorReduceFMinimum::DEF, Minimum::DEF),
        CombiningKind::MaximumF => (VectorReduceFMaximum::DEF, Maximum::DEF),
    };
    let reduced = twin(*op, &[vector], reduce, cx)?;
    acc.map_or(Ok(reduced), |acc| twin(*op, &[acc, reduced], combine, cx))
}
