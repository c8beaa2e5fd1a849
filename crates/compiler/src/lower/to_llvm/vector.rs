//! `vector-to-llvm`. A vector of several dimensions is held flat, so its ops become shuffles.

use downhaul_dialects::llvm;
use downhaul_dialects::memref::Layout;
use downhaul_dialects::vector::{self, POISON_INDEX, at_least_a_row};
use downhaul_ir::lower::{Conversion, Lowered, Pattern, Sweep};
use downhaul_ir::{Attr, Dense, Shape, Value, ValueId, ValueList, Values, patterns};
use smallvec::smallvec;

use super::number::{Number, Numbers};
use super::{bitcast, lanes, twins, vector_memory, vector_print, vector_sums, vector_transfer};
use crate::lower::with_parent;

pub static CONVERSION: Conversion = super::conversion(
    "vector-to-llvm",
    &[
        twins![vector::Fma => llvm::FMulAdd],
        LANES,
        MASKS,
        vector_memory::PATTERNS,
        vector_transfer::PATTERNS,
        vector_sums::PATTERNS,
    ],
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
    vector::ToElements => |op, x, cx| {
        Values::from_iter((0..op.elements().len() as i64).map(|lane| lanes::get(cx, x[0], Number::Known(lane))))
    },
    vector::Transpose => |op, x, cx| {
        let (order, strides) = (op.permutation(), Layout::row_major(op.source().shape()).strides);
        let lane = |at: Shape| at.iter().zip(order).map(|(index, &axis)| index * strides[axis as usize]).sum();
        lanes::pick(cx, x[0], lanes::positions(op.result().shape()).map(lane))
    },
    vector::ExtractStridedSlice => |op, x, cx| {
        lanes::pick(cx, x[0], window(op.source().shape(), op.offsets(), op.result().shape()))
    },
    vector::InsertStridedSlice => |op, x, cx| {
        let total = lanes::count(cx, x[1]);
        let mut origins = Vec::from_iter(0..total);
        for (lane, origin) in window(op.dest().shape(), op.offsets(), &op.sizes()).zip(total..) {
            origins[lane as usize] = origin;
        }
        lanes::shuffle(cx, [x[1], x[0]], origins.into_iter())
    },
    vector::Interleave => |op, x, cx| cx.convert(op.result().ty()).map(|ty| {
        let total = ty.shape()[0];
        lanes::shuffle(cx, [x[0], x[1]], (0..total).map(|lane| lane / 2 + lane % 2 * (total / 2)))
    }),
    vector::Deinterleave => |_, x, cx| {
        let total = lanes::count(cx, x[0]);
        Values::from_iter([0, 1].map(|first| lanes::pick(cx, x[0], (first..total).step_by(2))))
    },
    vector::Print => |op, x, cx| vector_print::print(op, x.first().copied(), cx),
];

const MASKS: &[Pattern] = patterns![
    vector::ConstantMask => |op, _, cx| cx.convert(op.result().ty()).map(|ty| {
        let is_set = |at: Shape| at.iter().zip(op.mask_dim_sizes()).all(|(index, size)| index < size);
        let lanes = lanes::positions(at_least_a_row(op.result().shape())).map(|at| is_set(at).into());
        llvm::Constant::build(cx, &Dense::from_ints(ty, lanes).into(), ty)
    }),
    vector::CreateMask => |op, x, cx| cx.convert(op.result().ty()).map(|_| {
        let bounds = Vec::from_iter(Number::all(cx, x).into_iter().enumerate());
        lanes::below(cx, at_least_a_row(op.result().shape()), &bounds).expect("there is a bound")
    }),
    vector::Mask => masked,
    vector::Yield => |_, _, _| with_parent(),
];

fn masked(op: vector::Mask<'_>, operands: &[ValueId], cx: &mut Sweep<'_>) -> Lowered<Values> {
    let mask = Some(operands[0]);
    let mut results = match op.masked() {
        None => cx.get_all(op.body().entry().yielded()),
        Some(inner) if inner.is::<vector::TransferWrite>() => {
            vector_transfer::write(inner, mask, cx).map(|()| Values::new())?
        }
        Some(inner) if inner.is::<vector::TransferRead>() => {
            smallvec![vector_transfer::read(inner, mask, cx)?]
        }
        Some(inner) => smallvec![match inner.get() {
            Some(gather) => vector_memory::gather(gather, mask, cx)?,
            None => vector_sums::sum(inner, mask, cx)?,
        }],
    };
    if let Some(&passthru) = operands.get(1) {
        results[0] = llvm::Select::build(cx, operands[0], results[0], passthru);
    }
    Ok(results)
}

/// The lanes of `whole` in a window. Offsets that are not given are 0.
fn window<'a>(
    whole: &'a [i64],
    offsets: &[Attr],
    sizes: &'a [i64],
) -> impl Iterator<Item = i64> + use<'a> {
    let first =
        lanes::lane(whole, vector::numbers(offsets).into_iter().chain(std::iter::repeat(0)));
    lanes::positions(sizes).map(move |at| first + lanes::lane(whole, at))
}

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
