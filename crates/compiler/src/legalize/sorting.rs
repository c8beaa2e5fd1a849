//! Decomposes sorts into finding the order and gathering by it. A comparator that compares one key
//! of each element becomes an unsigned integer key, which the library sorts without calling back.

use downhaul_dialects::chlo;
use downhaul_dialects::downhaul::{Argsort, SortBy};
use downhaul_dialects::stablehlo::{
    self as hlo, ComparisonDirection, ComparisonType, GatherDimensionNumbers,
};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Block, Builder, Extent, Extents, Op, Type, Value, ValueId, Values};
use foldhash::HashSet;

use crate::build;

/// The order of a key.
#[derive(Clone, Copy)]
struct Order {
    descending: bool,
    /// Whether -0 comes before +0.
    is_total: bool,
}

pub fn sort(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Sort>()?;
    let (shape, comparator) = (op.inputs().at(0).extents(), op.comparator());
    let axis = op.dimension().unwrap_or(-1).rem_euclid(shape.len() as i64);
    let length = Some(shape[axis as usize]).filter(|&length| may_be_counted(length))?;
    let counts = |input: Value<'_>| {
        input.producer::<hlo::Iota>().is_some_and(|iota| iota.iota_dimension() == axis)
    };
    let are_positions: Vec<bool> = op.inputs().iter().map(counts).collect();
    let (inputs, key, block, comparator) =
        (op.inputs().to_ids(), key_of(comparator.entry()), comparator.entry().id, comparator.id);
    Rewrite::with_all(move |b| {
        let order = build::axis_last(shape.len(), axis);
        let inputs: Values =
            inputs.iter().map(|&input| hlo::Transpose::build(b, input, &order)).collect();
        let positions = if let Some((key, order)) = key {
            let twice: Values = inputs.iter().flat_map(|&input| [input; 2]).collect();
            let keys = build::lift(b, block, &twice, &[key])[0];
            let keys = unsigned_keys(b, keys, order);
            Argsort::build(b, keys, length)
        } else {
            let comparator = build::copy_region(b, comparator);
            SortBy::build(b, &inputs, comparator)
        };
        let sorted = inputs.iter().zip(are_positions).map(|(&input, is_position)| {
            let element = b.ty(input).element();
            let sorted = if is_position {
                build::convert(b, positions, element)
            } else {
                take(b, input, positions)
            };
            hlo::Transpose::build(b, sorted, &build::inverse(&order))
        });
        sorted.collect()
    })
}

pub fn top_k(op: Op<'_>) -> Option<Rewrite> {
    let op = op
        .get::<chlo::TopK>()
        .filter(|op| op.operand().extents().iter().all(|&size| may_be_counted(size)))?;
    let (input, keep) = (op.operand().id, op.k());
    Rewrite::with_all(move |b| {
        let keys = unsigned_keys(b, input, Order { descending: true, is_total: true });
        let positions = Argsort::build(b, keys, keep.into());
        smallvec::smallvec![take(b, input, positions), positions]
    })
}

/// Positions are `i32`. A run checks an open length.
fn may_be_counted(length: Extent) -> bool {
    length.bounds()[0] <= i32::MAX.into()
}

/// The key of the first element, if a comparator compares it with the same key of the second.
fn key_of(comparator: Block<'_>) -> Option<(ValueId, Order)> {
    let verdict = comparator
        .yielded()
        .at(0)
        .producer::<hlo::Compare>()
        .filter(|_| build::is_scalar_block(comparator))?;
    let is_greater = match verdict.comparison_direction() {
        ComparisonDirection::Gt => true,
        ComparisonDirection::Lt => false,
        _ => return None,
    };
    let is_total = verdict.compare_type() == Some(ComparisonType::TotalOrder);
    let readings =
        [(verdict.lhs(), verdict.rhs(), is_greater), (verdict.rhs(), verdict.lhs(), !is_greater)];
    let (key, _, descending) =
        readings.into_iter().find(|&(first, second, _)| mirrors(comparator, first, second))?;
    Some((key.id, Order { descending, is_total }))
}

/// Whether `second` is computed from the second element exactly as `first` is from the first.
fn mirrors<'m>(comparator: Block<'m>, first: Value<'m>, second: Value<'m>) -> bool {
    let (mut pending, mut seen) = (vec![(first, second)], HashSet::default());
    while let Some((a, b)) = pending.pop() {
        let agree = match (a.op(), b.op()) {
            _ if a.block() != Some(comparator) || b.block() != Some(comparator) => a == b,
            (None, None) => a.position() % 2 == 0 && b.position() == a.position() + 1,
            (Some(x), Some(y)) => {
                pending.extend(
                    x.operands()
                        .iter()
                        .zip(y.operands())
                        .filter(|(a, b)| seen.insert((a.id, b.id))),
                );
                x.def() == y.def() && x.attrs() == y.attrs() && a.ty() == b.ty()
            }
            _ => false,
        };
        if !agree {
            return false;
        }
    }
    true
}

/// Unsigned integers of 32 or 64 bits that ascend in the given order of `keys`.
fn unsigned_keys(b: &mut Builder<'_>, mut keys: ValueId, order: Order) -> ValueId {
    if b.ty(keys).element().float_format().is_some_and(|format| format.bits() <= 8) {
        keys = build::convert(b, keys, Type::F32);
    }
    let element = b.ty(keys).element();
    let width = element.bits().unwrap_or(64);
    if element.is_float() && !order.is_total {
        let zero = build::splat(b, 0.0, keys);
        let is_zero = build::compare(b, keys, ComparisonDirection::Eq, zero);
        keys = hlo::Select::build(b, is_zero, zero, keys);
    }
    if width > 1 && !element.is_unsigned() {
        let unsigned = b.ty(keys).with_element(Type::unsigned(width));
        let bits = hlo::BitcastConvert::build(b, keys, unsigned);
        let mut flipped = build::splat_bits(b, 1 << (width - 1), bits);
        if element.is_float() {
            // A negative float has every bit flipped, not only its sign.
            let last = build::splat_bits(b, (width - 1).into(), bits);
            let sign = hlo::ShiftRightArithmetic::build(b, bits, last);
            flipped = hlo::Or::build(b, flipped, sign);
        }
        keys = hlo::Xor::build(b, bits, flipped);
    }
    if order.descending {
        keys = hlo::Not::build(b, keys);
    }
    build::convert(b, keys, Type::unsigned(width.max(32)))
}

/// The elements at `positions` along the last axis.
fn take(b: &mut Builder<'_>, x: ValueId, positions: ValueId) -> ValueId {
    let last = b.ty(x).rank() as i64 - 1;
    let numbers = GatherDimensionNumbers {
        collapsed_slice_dims: vec![last],
        operand_batching_dims: (0..last).collect(),
        start_indices_batching_dims: (0..last).collect(),
        start_index_map: vec![last],
        index_vector_dim: last + 1,
        ..Default::default()
    };
    hlo::Gather::build(b, x, positions, &numbers, Extents::filled(1, last as usize + 1))
}
