//! Random numbers. The specification leaves the bits open; `rng_bit_generator` lays them out as
//! XLA does on a CPU, so that a JAX program draws the same numbers here.

use std::f64::consts::TAU;

use downhaul_dialects::stablehlo::*;
use downhaul_tensor::{Tensor, TensorType};

use super::dynamic::gives;
use super::{Rules, Step};
use crate::elements::{Elements, Output, dims, from_bits, from_positions};
use crate::fault::Outcome;
use crate::index::{position, with};
use crate::math::counter::{philox, threefry};
use crate::scalar::{Scalar, ones};

pub const RULES: Rules = rules! {
    Stored RngBitGenerator => rng_bit_generator,
    Stored Rng => rng,
};

/// The state is a key of 64 bits and then a counter, which advances by the blocks that were used.
fn rng_bit_generator(op: RngBitGenerator, step: &Step) -> Outcome<Vec<Tensor>> {
    let (state, ty) = (step.operand(0), &step.results[1]);
    if state.element_type().bits() != 64 || !matches!(state.shape(), [2 | 3]) {
        return Err(
            format!("the state must be two or three words of 64 bits, not {}", state.ty()).into()
        );
    }
    let key = state.bits(0) as u64;
    let counter = state.bits(1) | state.bits(2 % state.count()) << 64;
    let (output, blocks) = match op.rng_algorithm() {
        RngAlgorithm::ThreeFry => threefry_bits(key, counter as u64, ty)?,
        RngAlgorithm::Philox | RngAlgorithm::Default => philox_bits(key, counter, ty)?,
    };
    let counter = counter.wrapping_add(blocks as u128);
    let next =
        from_bits(state.ty(), |index| [key.into(), counter, counter >> 64][index[0] as usize])?;
    Ok(vec![next, output])
}

/// An element narrower than 32 bits takes the low bits of a whole word.
fn philox_bits(key: u64, counter: u128, ty: &TensorType) -> Outcome<(Tensor, usize)> {
    let (mut output, width) = (Output::new(ty)?, ty.element.bits().max(32) as usize);
    let per_block = 128 / width;
    for position in 0..output.count() {
        let block = philox(key, counter.wrapping_add((position / per_block) as u128));
        output.set_bits(
            position,
            block >> (position % per_block * width) & ones(ty.element.bits()) as u128,
        );
    }
    let blocks = output.count().div_ceil(per_block);
    Ok((output.finish()?, blocks))
}

/// A block makes one element of 64 bits, or two narrower ones that are neighbours along the first
/// axis of even size, or else along the longest.
fn threefry_bits(key: u64, counter: u64, ty: &TensorType) -> Outcome<(Tensor, usize)> {
    let block = |number: usize| u128::from(threefry(key, counter.wrapping_add(number as u64)));
    let (mask, sizes) = (ones(ty.element.bits()) as u128, dims(ty));
    let longest = (0..sizes.len()).rev().max_by_key(|&axis| sizes[axis]);
    let split = sizes.iter().position(|size| size % 2 == 0).or(longest);
    let Some(axis) = split.filter(|_| ty.element.bits() < 64) else {
        let output = from_bits(ty, |index| block(position(&ty.shape, index)) & mask)?;
        return Ok((output, ty.element_count().unwrap_or(0)));
    };
    let mut half = ty.clone();
    half.shape[axis] = half.shape[axis].div_ceil(2);
    let output = from_bits(ty, |index| {
        block(position(&half.shape, &with(index, axis, index[axis] / 2))) >> (index[axis] % 2 * 32)
            & mask
    })?;
    Ok((output, half.element_count().unwrap_or(0)))
}

/// Each process draws from its own stream under the run's key.
fn rng(op: Rng, step: &mut Step) -> Outcome<Tensor> {
    gives(step, step.operand(2).coordinates())?;
    let (a, b, ty) = (step.operand(0).get(0), step.operand(1).get(0), step.result());
    let is_normal = op.rng_distribution() == RngDistribution::Normal;
    let has_values =
        if is_normal { b.real() >= 0.0 } else { a.real() < b.real() || a.int() < b.int() };
    if !has_values {
        let [a, b] = [a, b].map(|x| x.display(ty.element));
        return Err(format!("there is no such distribution for a = {a} and b = {b}").into());
    }
    from_positions(ty, |_| {
        step.interpreter.draws += 1;
        let stream = (step.interpreter.process.id as u128) << 64;
        let bits = philox(step.interpreter.key, stream | step.interpreter.draws);
        let [u, v] =
            [bits as u64, (bits >> 64) as u64].map(|word| (word >> 11) as f64 / 2f64.powi(53));
        match (a, b) {
            (Scalar::Int(a), Scalar::Int(b)) => Scalar::Int(a + (bits % b.abs_diff(a)) as i128),
            _ if is_normal => {
                (a.real() + b.real() * (-2.0 * (1.0 - u).ln()).sqrt() * (TAU * v).cos()).into()
            }
            _ => {
                // Rounding may reach the end that the interval excludes.
                let sample = Scalar::Float(a.real() * (1.0 - u) + b.real() * u).convert(ty.element);
                if sample == b { a } else { sample }
            }
        }
    })
}
