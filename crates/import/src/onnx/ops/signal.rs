//! Windows and Fourier transforms. A transform is a product with a constant matrix, which is the
//! fast way for the frame lengths of speech; complex numbers are pairs along the last axis.

use std::f64::consts::TAU;

use downhaul_ir::Type;

use super::element;
use crate::Call;
use crate::emit::{Array, MAX_TABLE};
use crate::error::{Outcome, ensure, refuse};
use crate::nn::product::matmul;
use crate::registry::Builtin::One;
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("HannWindow", One(|c| cosine_window(c, [0.5, 0.5, 0.0]))),
    ("BlackmanWindow", One(|c| cosine_window(c, [0.42, 0.5, 0.08]))),
    ("HammingWindow", One(hamming)),
    ("DFT", One(dft)),
    ("STFT", One(short_time)),
];

/// The matrix grows with the square of this.
const MAX_LENGTH: i64 = 2048;

fn cosine_window(c: Site<'_>, [level, first, second]: [f64; 3]) -> Outcome<Array<'_>> {
    let size = c.given(0, Call::known_int)?;
    ensure!((0..=MAX_TABLE).contains(&size), "{size} is not the size of a window");
    let step = TAU / (size - i64::from(!c.flag("periodic", true)?)) as f64;
    let height = |angle: f64| level - first * angle.cos() + second * (2.0 * angle).cos();
    let heights = Vec::from_iter((0..size).map(|at| height(at as f64 * step)));
    c.emitter().vector(&heights, element(c, "output_datatype")?.unwrap_or(Type::F32))
}

fn hamming(c: Site<'_>) -> Outcome<Array<'_>> {
    let level = if c.version() < 29 { 25.0 / 46.0 } else { 0.54 };
    cosine_window(c, [c.float_or("alpha", level)?, c.float_or("beta", 1.0 - level)?, 0.0])
}

fn dft(c: Site<'_>) -> Outcome<Array<'_>> {
    let axis = if c.version() < 20 { c.int_or("axis", 1)? } else { c.known_int(2)?.unwrap_or(-2) };
    let (x, is_inverse, is_half) = (c.x()?, c.flag("inverse", false)?, c.flag("onesided", false)?);
    ensure!(!(is_inverse && is_half), "the inverse of a one-sided transform is not supported");
    ensure!(x.axis(axis)? + 1 < x.rank(), "the last axis holds the parts of each number");
    let length = c.known_int(1)?.unwrap_or(x.size(axis)?);
    let frames = x.pad(axis, [0, length - x.size(axis)?], x.number(0.0)?)?.move_axis(axis, -2)?;
    transform(frames, is_inverse, is_half)?.move_axis(-2, axis)
}

fn short_time(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, step, window) = (c.x()?, c.given(1, Call::known_int)?, c.optional(2));
    let ([_, samples, _], length) =
        (x.sizes()?, c.known_int(3)?.or(window.and_then(|window| window.count().known())));
    let Some(length) = length.filter(|length| (1..=samples).contains(length) && step > 0) else {
        refuse!("it needs a positive step, and a window or frame length that fits the signal")
    };
    let shape = [(samples - length) / step + 1, length];
    let starts = x.e.iota(&shape, 0, Type::I64)?.times(step as f64)?;
    let frames = x.take_within(1, starts.plus(x.e.iota(&shape, 1, Type::I64)?)?)?;
    let frames =
        frames.maybe(|frames, window| frames.times(window.lined_up(frames, 2)?), window)?;
    transform(frames, false, c.flag("onesided", true)?)
}

/// From `[..., length, 1 or 2]` to `[..., frequencies, 2]`.
fn transform(x: Array<'_>, is_inverse: bool, is_half: bool) -> Outcome<Array<'_>> {
    let (length, parts, rank) = (x.size(-2)?, x.size(-1)?, x.rank());
    ensure!(
        (1..=MAX_LENGTH).contains(&length),
        "only transforms of 1 to {MAX_LENGTH} points are supported"
    );
    ensure!(parts == 1 || parts == 2, "the last axis of {} holds neither reals nor pairs", x.ty);
    let bins = if is_half { length / 2 + 1 } else { length };
    let (turn, scale) = if is_inverse { (TAU, 1.0 / length as f64) } else { (-TAU, 1.0) };
    let entry = |row: i64, bin: i64| {
        let (sin, cos) = (turn * (row / parts * bin % length) as f64 / length as f64).sin_cos();
        (if row % parts == 0 { [cos, sin] } else { [-sin, cos] }).map(|factor| factor * scale)
    };
    let rows = (0..length * parts).flat_map(|row| (0..bins).flat_map(move |bin| entry(row, bin)));
    x.precisely(|x| {
        let matrix = x.e.vector(&Vec::from_iter(rows), x.element())?.reshape(&[-1, 2 * bins])?;
        matmul(x.regroup(rank - 2..rank, &[-1])?, matrix.precomputed()?)?
            .regroup(rank - 2..rank - 1, &[bins, 2])
    })
}
