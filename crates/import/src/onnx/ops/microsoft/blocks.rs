//! Weights of 2, 4 or 8 bits, with a scale and a zero point for each block.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Extent, Type};

use super::super::quantization::to_reals;
use crate::Call;
use crate::emit::Array;
use crate::error::{Outcome, ensure};
use crate::nn::product::contract;
use crate::registry::Builtin::One;
use crate::registry::{Site, Table};

pub const OPS: Table = &[("MatMulNBits", One(multiply)), ("GatherBlockQuantized", One(gather))];

/// The `accuracy_level` that lets the activations be quantized to 8 bits.
const INT8: i64 = 4;

fn bits(c: Site<'_>) -> Outcome<i64> {
    let bits = c.int_or("bits", 4)?;
    ensure!([2, 4, 8].contains(&bits), "`bits` must be 2, 4 or 8");
    Ok(bits)
}

/// The integers that share each byte, the lowest first, side by side along the last axis.
fn unpacked(bytes: Array<'_>, bits: i64) -> Outcome<Array<'_>> {
    ensure!(bytes.element() == Type::unsigned(8), "expected bytes, found {}", bytes.ty);
    if bits == 8 {
        return Ok(bytes);
    }
    let (last, shape) = (bytes.axis(-1)?, [bytes.extents(), &[(8 / bits).into()]].concat());
    let ty = bytes.e.tensor_type(&shape, Type::unsigned(bits as u32))?;
    bytes.e.one(hlo::BitcastConvert::state(bytes.id, ty))?.regroup(last..last + 2, &[-1])
}

fn multiply<'a>(c: Site<'a>) -> Outcome<Array<'a>> {
    let [depth, columns, block] = ["K", "N", "block_size"].map(|name| c.required(name, Call::int));
    let (depth, columns, block, bits) = (depth?, columns?, block?, bits(c)?);
    ensure!(
        block >= 16 && block.count_ones() == 1,
        "`block_size` must be a power of 2, and at least 16"
    );
    ensure!(depth > 0 && columns > 0, "`K` and `N` must be positive");
    ensure!(c.int_or("weight_prepacked", 0)? == 0, "its weights are packed for another runtime");
    let blocks = (depth + block - 1) / block;
    let stored = unpacked(c.operand(1)?.reshape(&[columns, blocks, block * bits / 8])?, bits)?;
    let zero = match c.optional(3) {
        Some(packed) if packed.element().is_integer() => {
            unpacked(packed.reshape(&[columns, -1])?, bits)?.narrow(1, 0, blocks)?
        }
        Some(zero) => zero.reshape(&[columns, blocks])?,
        None => c.emitter().full(&[columns, blocks], f64::from(1 << (bits - 1)), Type::F32)?,
    };
    let for_each_step = |numbers: Array<'a>| match c.optional(4) {
        None => numbers.unsqueeze(&[2]),
        Some(groups) => {
            let groups = groups.pad(
                0,
                [0.into(), Extent::from(blocks * block) - groups.count()],
                groups.number(0.0)?,
            )?;
            numbers.take(1, groups)?.reshape(&[columns, blocks, block])
        }
    };
    let weights = to_reals(
        stored,
        for_each_step(c.operand(2)?.reshape(&[columns, blocks])?)?,
        Some(for_each_step(zero)?),
    )?;

    let x = c
        .x()?
        .of_size(-1, depth.into(), || "its rows are {0} long, but `K` is {1}".into())?
        .cast(Type::F32)?;
    let last = x.axis(-1)?;
    let mut rows = x
        .pad(-1, [0, blocks * block - depth], x.number(0.0)?)?
        .regroup(last..last + 1, &[blocks, block])?;
    // The level is the least accuracy that will do, and shorter blocks gain nothing by it.
    if c.int_or("accuracy_level", 0)? == INT8 && block >= 32 && c.optional(4).is_none() {
        rows = as_scaled_bytes(rows)?;
    }
    let sums = contract(rows, weights, [&[], &[]], [&[last as i64, last as i64 + 1], &[1, 2]])?;
    sums.maybe(Array::plus, c.optional(5).map(Array::widened).transpose()?)?.cast(c.x()?.element())
}

/// Rounds each run along the last axis to multiples of a 127th of its greatest magnitude.
fn as_scaled_bytes(x: Array<'_>) -> Outcome<Array<'_>> {
    let greatest = x.abs()?.largest(&[-1])?;
    let factor = x.number(127.0)?.over(greatest)?.when(greatest.differs(0.0)?, 0.0)?;
    to_reals(x.times(factor)?.round()?.cast(Type::I8)?, greatest.over(127.0)?, None)
}

/// Only the rows that are taken are widened. An index out of range gives zeros.
fn gather<'a>(c: Site<'a>) -> Outcome<Array<'a>> {
    let (data, scales, bits) = (c.x()?, c.operand(2)?, bits(c)?);
    let (axis, blocked) =
        (data.axis(c.int_or("gather_axis", 0)?)?, data.axis(c.int_or("quantize_axis", 1)?)?);
    let (block, is_packed) = (c.int_or("block_size", 128)?, data.element() == Type::unsigned(8));
    ensure!(
        data.element().is_integer() && block > 0,
        "expected blocks of integers, found {}",
        data.ty
    );
    let last = data.rank() - 1;
    ensure!(
        !is_packed || bits == 8 || (blocked == last && axis != last),
        "packed integers must be quantized along the last axis, and gathered along another"
    );
    let (length, given) = (data.extent(axis as i64)?, c.operand(1)?.cast(Type::I64)?);
    let wrapped = given.plus(length)?.when(given.below(0.0)?, given)?;
    let is_inside = wrapped.at_least(0.0)?.and(wrapped.below(length)?)?;
    let indices = wrapped.when(is_inside, 0.0)?;

    let widened = |x: Array<'a>| if is_packed { unpacked(x, bits) } else { Ok(x) };
    let stored = widened(data.take_within(axis as i64, indices)?)?;
    let for_each = |numbers: Array<'a>, is_stored: bool| {
        let blocks = if axis == blocked { indices.over(block as f64)? } else { indices };
        let mut taken = numbers.take_within(axis as i64, blocks)?;
        if is_stored {
            taken = widened(taken)?;
        }
        if axis == blocked {
            return Ok(taken);
        }
        let along = if blocked > axis { blocked + indices.rank() - 1 } else { blocked };
        taken.stretch(along, block)?.narrow(along as i64, 0, stored.extent(along as i64)?)
    };
    let zero = match c.optional(3) {
        Some(zero) => Some(for_each(zero, true)?),
        None => is_packed
            .then(|| c.emitter().scalar(f64::from(1 << (bits - 1)), Type::F32))
            .transpose()?,
    };
    let is_inside =
        is_inside.reshape(&[indices.extents(), &vec![Extent::ONE; last - axis]].concat())?;
    to_reals(stored, for_each(scales, false)?, zero)?.when(is_inside, 0.0)?.cast(scales.element())
}
