//! Windows and Fourier transforms. Complex numbers are pairs along the last axis.

use std::f64::consts::TAU;

use downhaul_dialects::downhaul::Relation;
use downhaul_ir::{Extent, Type};

use super::axes::with_axes;
use super::element;
use crate::Call;
use crate::emit::Array;
use crate::error::{Outcome, ensure, refuse};
use crate::nn::fourier;
use crate::nn::resize::tabulated;
use crate::registry::Builtin::One;
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("HannWindow", One(|c| cosine_window(c, [0.5, 0.5, 0.0]))),
    ("BlackmanWindow", One(|c| cosine_window(c, [0.42, 0.5, 0.08]))),
    ("HammingWindow", One(hamming)),
    ("MelWeightMatrix", One(mel_weights)),
    ("DFT", One(dft)),
    ("STFT", One(short_time)),
];

fn cosine_window(c: Site<'_>, [level, first, second]: [f64; 3]) -> Outcome<Array<'_>> {
    let (size, e) = (c.given(0, Call::size)?, c.emitter());
    let step = e.scalar(TAU, Type::F64)?.over(size - i64::from(!c.flag("periodic", true)?))?;
    let angles = e.iota(&[size], 0, Type::F64)?.times(step)?;
    let heights =
        angles.cos()?.times(-first)?.plus(level)?.plus(angles.times(2.0)?.cos()?.times(second)?)?;
    tabulated(heights.cast(element(c, "output_datatype")?.unwrap_or(Type::F32))?)
}

fn hamming(c: Site<'_>) -> Outcome<Array<'_>> {
    let level = if c.version() < 29 { 25.0 / 46.0 } else { 0.54 };
    cosine_window(c, [c.float_or("alpha", level)?, c.float_or("beta", 1.0 - level)?, 0.0])
}

/// Triangles over the frequencies, whose corners are evenly spaced on the mel scale.
fn mel_weights<'a>(c: Site<'a>) -> Outcome<Array<'a>> {
    let (bands, length, e) = (c.given(0, Call::size)?, c.given(1, Call::size)?, c.emitter());
    let number = |port| c.operand(port)?.only()?.cast(Type::F64);
    let (low, high) = (number(3)?.over(700.0)?.log1p()?, number(4)?.over(700.0)?.log1p()?);
    let mels =
        e.iota(&[bands + 2], 0, Type::F64)?.times(high.minus(low)?.over(bands + 2)?)?.plus(low)?;
    let corners = mels.expm1()?.times(700.0)?.times(length + 1)?.over(number(2)?)?.floor()?;
    let [left, top, right] = [0, 1, 2].map(|first| corners.narrow(0, first, bands));
    let (left, top, right) = (left?, top?, right?);
    let bins = e.iota(&[length.div_floor(2) + 1, Extent::ONE], 0, Type::F64)?;
    let slope = |foot: Array<'a>| bins.minus(foot)?.over(top.minus(foot)?);
    let is_near = bins.above(left)?.and(bins.below(right)?)?;
    let weights = slope(left)?.when(bins.below(top)?, slope(right)?)?.when(is_near, 0.0)?;
    let weights = weights.when(bins.differs(top)?, 1.0)?;
    tabulated(weights.cast(element(c, "output_datatype")?.unwrap_or(Type::F32))?)
}

fn dft(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, is_inverse, is_half) = (c.x()?, c.flag("inverse", false)?, c.flag("onesided", false)?);
    let length = c.size(1)?;
    let along = |axes: &[i64]| {
        let &[axis] = axes else { refuse!("expected one axis, found {axes:?}") };
        ensure!(x.axis(axis)? + 1 < x.rank(), "the last axis holds the parts of each number");
        let size = x.extent(axis)?;
        let cut = |to: Extent| {
            x.pad(axis, [Extent::ZERO, to - size], x.number(0.0)?)?.move_axis(axis, -2)
        };
        let transformed = if is_inverse && is_half {
            let length = length.unwrap_or((size - 1) * 2);
            fourier::real_inverse(cut(length.div_floor(2) + 1)?, length)?
        } else {
            fourier::transform(cut(length.unwrap_or(size))?, is_inverse, is_half)?
        };
        transformed.move_axis(-2, axis)
    };
    match c.version() {
        ..20 => along(&[c.int_or("axis", 1)?]),
        _ if c.optional(2).is_none() => along(&[-2]),
        _ => with_axes(c, 2, [x.rank().saturating_sub(1), x.rank()], &along),
    }
}

fn short_time(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, step, window) = (c.x()?, c.given(1, Call::size)?, c.optional(2));
    // Exporters leave out the last axis of a real signal.
    let x = if x.rank() == 2 { x.unsqueeze(&[2])? } else { x };
    let ([_, samples, _], Some(length)) = (x.sizes()?, c.size(3)?.or(window.map(Array::count)))
    else {
        refuse!("it needs a window or a frame length")
    };
    x.e.expect(1, Relation::AtMost, step, || "its step is 0".into())?;
    let problem = || "a frame of {0} samples does not fit in a signal of {1}".into();
    x.e.expect(length, Relation::AtMost, samples, problem)?;
    let shape = [(samples - length).div_floor(step) + 1, length];
    let starts = x.e.iota(&shape, 0, Type::I64)?.times(step)?;
    let frames = x.take_within(1, starts.plus(x.e.iota(&shape, 1, Type::I64)?)?)?;
    let frames =
        frames.maybe(|frames, window| frames.times(window.lined_up(frames, 2)?), window)?;
    fourier::transform(frames, false, c.flag("onesided", true)?)
}
