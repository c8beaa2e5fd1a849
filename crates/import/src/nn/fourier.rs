//! Discrete Fourier transforms. A signal is `[..., length, 1 or 2]`: reals, or pairs of parts.
//!
//! A short transform is a product with a constant matrix, which is the fast way for the frames of
//! speech. A longer one is `stablehlo.fft`, and one of open length is spelled out.

use std::f64::consts::{PI, TAU};

use downhaul_builder::Trip;
use downhaul_dialects::downhaul::Relation;
use downhaul_dialects::stablehlo::{self as hlo, FftType};
use downhaul_ir::{Extent, Type};

use super::product::matmul;
use crate::emit::Array;
use crate::error::{Outcome, ensure};

/// The matrix grows with the square of this.
const LONGEST_BY_MATRIX: i64 = 2048;

/// The real and the imaginary parts.
type Parts<'e> = [Array<'e>; 2];

/// To `[..., frequencies, 2]`, of which there are half and one more if `is_half`.
pub fn transform(x: Array<'_>, is_inverse: bool, is_half: bool) -> Outcome<Array<'_>> {
    let length = x.extent(-2)?;
    x.e.expect(1, Relation::AtMost, length, || "a transform needs at least one point".into())?;
    let bins = if is_half { length.div_floor(2) + 1 } else { length };
    x.precisely(|x| {
        let spectrum = match (length.known(), bins.known(), x.extent(-1)?.known()) {
            (Some(length @ ..=LONGEST_BY_MATRIX), Some(bins), Some(parts @ (1 | 2))) => {
                return by_matrix(x, [length, parts, bins], is_inverse);
            }
            (Some(_), _, Some(1)) if is_half => {
                parts_of(fft(x.pick(-1, 0)?, FftType::Rfft, length)?)?
            }
            (Some(_), ..) => {
                let [real, imaginary] = parts(x)?;
                let kind = if is_inverse { FftType::Ifft } else { FftType::Fft };
                parts_of(fft(real.binary(hlo::Complex::DEF, imaginary)?, kind, length)?)?
            }
            _ if is_inverse => {
                each(exchanged(bluestein(exchanged(parts(x)?))?), |part| part.over(length))?
            }
            _ => bluestein(parts(x)?)?,
        };
        Array::concat(&each(spectrum, |part| part.narrow(-1, 0, bins)?.unsqueeze(&[-1]))?, -1)
    })
}

/// The real signal `[..., length, 1]` whose spectrum starts with `x`, which has `length / 2 + 1`
/// frequencies.
pub fn real_inverse(x: Array<'_>, length: Extent) -> Outcome<Array<'_>> {
    let (bins, problem) = (x.extent(-2)?, || "a transform needs at least one point".into());
    x.e.expect(1, Relation::AtMost, length, problem)?;
    // The spectrum of a real signal is its own mirror image, conjugated.
    let [real, imaginary] = parts(x)?;
    let whole = each([real, imaginary], |part| part.narrow(-1, 1, length - bins)?.reverse(&[-1]))?;
    let whole = [
        Array::concat(&[real, whole[0]], -1)?,
        Array::concat(&[imaginary, whole[1].negated()?], -1)?,
    ];
    let whole = Array::concat(&each(whole, |part| part.unsqueeze(&[-1]))?, -1)?;
    transform(whole, true, false)?.narrow(-1, 0, 1)
}

fn by_matrix(
    x: Array<'_>,
    [length, parts, bins]: [i64; 3],
    is_inverse: bool,
) -> Outcome<Array<'_>> {
    let (turn, scale) = if is_inverse { (TAU, 1.0 / length as f64) } else { (-TAU, 1.0) };
    let entry = |row: i64, bin: i64| {
        let (sin, cos) = (turn * (row / parts * bin % length) as f64 / length as f64).sin_cos();
        (if row % parts == 0 { [cos, sin] } else { [-sin, cos] }).map(|factor| factor * scale)
    };
    let rows = (0..length * parts).flat_map(|row| (0..bins).flat_map(move |bin| entry(row, bin)));
    let matrix = x.e.vector(&Vec::from_iter(rows), x.element())?.reshape(&[-1, 2 * bins])?;
    let rank = x.rank();
    matmul(x.regroup(rank - 2..rank, &[-1])?, matrix.precomputed()?)?
        .regroup(rank - 2..rank - 1, &[bins, 2])
}

fn fft(x: Array<'_>, kind: FftType, length: Extent) -> Outcome<Array<'_>> {
    x.e.one(hlo::Fft::state(x.id, kind, &[length.estimate()]))
}

/// `j * k` is `(j^2 + k^2 - (k - j)^2) / 2`, so a transform along the last axis is a convolution
/// with a chirp, which transforms of a power of two can do.
fn bluestein(signal: Parts<'_>) -> Outcome<Parts<'_>> {
    let (first, e) = (signal[0], signal[0].e);
    let length = first.extent(-1)?;
    let bits = e.size(length * 2 - 1, Type::I64)?.unary(hlo::CountLeadingZeros::DEF)?;
    let bits = bits.negated()?.plus(64.0)?;
    let size = bits.number(1.0)?.binary(hlo::ShiftLeft::DEF, bits)?.measure("its padded length")?;
    let stages = bits.measure("the number of its stages")?;

    let at = e.iota(&[size], 0, Type::I64)?;
    let distance = at.min(at.negated()?.plus(size)?)?;
    let turns = distance.squared()?.modulo(length * 2)?.cast(Type::F64)?.over(length)?;
    let around = half_turns(turns, first.element())?;
    let chirp = each(around, |part| part.narrow(0, 0, length))?;
    let zero = first.number(0.0)?;
    let padded =
        each(times(signal, chirp)?, |part| part.pad(-1, [Extent::ZERO, size - length], zero))?;
    let filter = stockham([around[0], around[1].negated()?], stages)?;
    let sums = exchanged(stockham(exchanged(times(stockham(padded, stages)?, filter)?), stages)?);
    times(each(sums, |part| part.narrow(-1, 0, length)?.over(size))?, chirp)
}

/// The transform along a last axis of `2^stages`. Each stage doubles the length of the transforms
/// that lie side by side.
fn stockham(signal: Parts<'_>, stages: Extent) -> Outcome<Parts<'_>> {
    let (size, e) = (signal[0].extent(-1)?, signal[0].e);
    let done = e.repeat(stages, &signal, |stage, parts| {
        let half = stage.number(1.0)?.binary(hlo::ShiftLeft::DEF, stage)?;
        let (at, parts) = (e.iota(&[size], 0, Type::I64)?, [parts[0], parts[1]]);
        let (within, below) = (at.and(half.plus(half)?.minus(1.0)?)?, half.minus(1.0)?);
        let source = at.minus(within)?.over(2.0)?.plus(at.and(below)?)?;
        let partner = source.plus(size.div_floor(2))?;
        let turns = within.cast(Type::F64)?.over(half.cast(Type::F64)?)?;
        let turned = each(parts, |part| part.take_within(-1, partner))?;
        let turned = times(turned, half_turns(turns, parts[0].element())?)?;
        let next = |part: usize| parts[part].take_within(-1, source)?.plus(turned[part]);
        Ok(Trip { state: vec![next(0)?, next(1)?], rows: Vec::new() })
    })?;
    Ok([done.state[0], done.state[1]])
}

/// `exp(-pi i turns)`
fn half_turns(turns: Array<'_>, element: Type) -> Outcome<Parts<'_>> {
    let angle = turns.times(-PI)?;
    each([angle.cos()?, angle.sin()?], |part| part.cast(element))
}

fn parts(x: Array<'_>) -> Outcome<Parts<'_>> {
    ensure!(x.element().is_float(), "expected floating-point numbers, found {}", x.ty);
    let count = x.extent(-1)?;
    let problem = || format!("the last axis of {} holds neither reals nor pairs", x.ty);
    x.e.expect(count, Relation::Stretches, 2, problem)?;
    let pairs = x.pad(-1, [Extent::ZERO, Extent::from(2) - count], x.number(0.0)?)?;
    Ok([pairs.pick(-1, 0)?, pairs.pick(-1, 1)?])
}

fn parts_of(complex: Array<'_>) -> Outcome<Parts<'_>> {
    Ok([complex.unary(hlo::Real::DEF)?, complex.unary(hlo::Imag::DEF)?])
}

/// Before and after a transform, this makes it the inverse one, but for its scale.
fn exchanged([real, imaginary]: Parts<'_>) -> Parts<'_> {
    [imaginary, real]
}

fn times<'e>([a, b]: Parts<'e>, [c, d]: Parts<'e>) -> Outcome<Parts<'e>> {
    Ok([a.times(c)?.minus(b.times(d)?)?, a.times(d)?.plus(b.times(c)?)?])
}

fn each<'e>(
    [real, imaginary]: Parts<'e>,
    map: impl Fn(Array<'e>) -> Outcome<Array<'e>>,
) -> Outcome<Parts<'e>> {
    Ok([map(real)?, map(imaginary)?])
}
