//! Fourier transforms become `downhaul.fourier`s, each along one axis, on separate parts.
//!
//! That takes lengths that fit the cache and have only small factors. Cooley and Tukey's split
//! reduces a longer transform to those, and Bluestein's convolution one with a large factor.

use downhaul_builder::expr::{Expr, formula, ids, resized};
use downhaul_builder::shorthands::part_type;
use downhaul_dialects::downhaul;
use downhaul_dialects::stablehlo::{self as hlo, FftType};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Dense, Extent, Extents, Op, Type};
use downhaul_runtime::Fourier;

use super::Rules;
use crate::cost::guess;

pub const RULES: Rules = &[(hlo::Fft::DEF, fft)];

/// The tables of roots are computed while compiling, and grow with the length.
const LONGEST: i64 = 1 << 26;

fn fft(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Fft>()?;
    let (kind, shape) = (op.fft_type(), op.result().extents());
    let (first, last) = (shape.len() - op.fft_length().len(), shape.len() - 1);
    // Of a complex transform, `fft_length` says only how many axes it has.
    let mut lengths = op.operand().extents()[first..].iter().chain(&shape[first..]);
    if !lengths.all(|length| length.known().is_some_and(|length| length <= LONGEST)) {
        return None;
    }
    formula(*op, move |x| {
        let z = x[0].widened(Type::F32);
        let count = shape[first..].iter().map(|length| length.estimate() as f64).product::<f64>();
        match kind {
            FftType::Fft => (first..=last).fold(z, along),
            FftType::Rfft => (first..last).fold(from_real(z, last), along),
            FftType::Ifft => scaled((first..=last).fold(z, back_along), count),
            FftType::Irfft => {
                to_real((first..last).fold(z, back_along), last, shape[last].estimate()) / count
            }
        }
    })
}

/// Along an axis that is transformed, which is never open.
fn length(z: Expr<'_>, axis: usize) -> i64 {
    z.ty().shape()[axis]
}

/// Whether one routine should transform signals of length `n` along `axis`. It gives each a lane
/// of a vector, so a few long ones are better split.
fn is_direct(z: Expr<'_>, axis: usize, n: i64) -> bool {
    let signals = guess(resized(z.extents(), axis, 1).iter().product());
    Fourier::suits(n as usize) && (signals >= 4 || n < 256)
}

/// The `count` parts of the result of a `downhaul.fourier`, which are `length` long.
fn routine<'t>(parts: &[Expr<'t>], axis: usize, count: usize, length: i64) -> Vec<Expr<'t>> {
    let ty = Type::sized(&resized(parts[0].extents(), axis, length), parts[0].element());
    parts[0].siblings(&parts[0].with_builder(|b| {
        let op = downhaul::Fourier::build(b, &ids(parts), axis as i64, &vec![ty; count]);
        b.results(op)
    }))
}

/// The first half of the spectrum of a real signal.
fn from_real(x: Expr<'_>, axis: usize) -> Expr<'_> {
    let n = length(x, axis);
    if is_direct(x, axis, n) {
        let parts = routine(&[x], axis, 2, n / 2 + 1);
        return parts[0].complex(parts[1]);
    }
    along(x.complex(0.0), axis).slice(axis, 0..n / 2 + 1)
}

/// `n` times the real signal of that length whose spectrum starts with `z`.
fn to_real(mut z: Expr<'_>, axis: usize, n: i64) -> Expr<'_> {
    if is_direct(z, axis, n) {
        return routine(&[z.re(), z.im()], axis, 1, n)[0];
    }
    // The spectrum of a real signal is its own mirror image, conjugated.
    let mirror = z.slice(axis, 1..n - length(z, axis) + 1).reverse(&[axis as i64]).conj();
    z = Expr::concatenate(&[z, mirror], axis);
    back_along(z, axis).re()
}

/// The inverse transform, unscaled: the forward one, with the parts exchanged before and after.
fn back_along(z: Expr<'_>, axis: usize) -> Expr<'_> {
    let exchanged = along(z.im().complex(z.re()), axis);
    exchanged.im().complex(exchanged.re())
}

fn along(z: Expr<'_>, axis: usize) -> Expr<'_> {
    let (shape, n) = (z.extents(), length(z, axis));
    if is_direct(z, axis, n) {
        let parts = routine(&[z.re(), z.im()], axis, 2, n);
        return parts[0].complex(parts[1]);
    }
    let z =
        z.reshape(&[shape[..axis].iter().product(), n.into(), shape[axis + 1..].iter().product()]);
    let suits = |points: i64| Fourier::suits(points as usize);
    let transformed = match nearest_factor(n, suits) {
        1 => bluestein(z),
        factor => split(z, factor),
    };
    transformed.reshape(shape)
}

/// The largest factor of `n` that is no more than its square root and is `wanted`, or 1.
fn nearest_factor(n: i64, wanted: impl Fn(i64) -> bool) -> i64 {
    (2..=n.isqrt()).rev().find(|&factor| n % factor == 0 && wanted(factor)).unwrap_or(1)
}

/// Transforms the middle axis as a matrix: down its `rows`, and then along each of them.
fn split(z: Expr<'_>, rows: i64) -> Expr<'_> {
    let &[outer, Extent::Known(n), inner] = z.extents() else {
        unreachable!("`along` leaves three axes")
    };
    let columns = n / rows;
    let halfway = along(z.reshape(&[outer, rows.into(), columns.into(), inner]), 1).swap_axes(1, 2);
    // Each element turns by its row times its column. Two small tables stand for a large one.
    let group = if n > 1 << 14 { nearest_factor(columns, |_| true) } else { 1 };
    let middle = Extents::of(&[columns / group, group, rows]);
    let mut turned = halfway.reshape(&[&[outer], &middle[..], &[inner]].concat());
    for (axis, step) in [(1, group), (2, 1)] {
        let size = length(turned, axis as usize);
        if size > 1 {
            let table = roots(z, &[size, rows], n, |at| at / rows * step * (at % rows));
            turned = times(turned, table.broadcast(turned.extents(), &[axis, 3]));
        }
    }
    along(turned.reshape(halfway.extents()), 1)
}

/// `j * k` is `(j^2 + k^2 - (k - j)^2) / 2`, so the transform of the middle axis is a convolution
/// with a chirp.
fn bluestein<'t>(z: Expr<'t>) -> Expr<'t> {
    let n = length(z, 1);
    let size = (2 * n as u64).next_power_of_two() as i64;
    let chirp = roots(z, &[1, n, 1], 2 * n, |k| k * k);
    let zeros =
        |like: Expr<'t>, count: i64| z.full(&resized(like.extents(), 1, count), z.element(), 0.0);
    let signal = Expr::concatenate(&[times(z, chirp.spread(z.extents())), zeros(z, size - n)], 1);
    let around = [chirp, zeros(chirp, size - 2 * n + 1), chirp.slice(1, 1..n).reverse(&[1])];
    let filter = along(Expr::concatenate(&around, 1).conj(), 1).spread(signal.extents());
    let sums = back_along(times(along(signal, 1), filter), 1).slice(1, 0..n);
    times(scaled(sums, size as f64), chirp.spread(z.extents()))
}

fn scaled(z: Expr<'_>, divisor: f64) -> Expr<'_> {
    (z.re() / divisor).complex(z.im() / divisor)
}

/// In the precision of the operands: `multiply` would go through f64.
fn times<'t>(z: Expr<'t>, w: Expr<'t>) -> Expr<'t> {
    let [(a, b), (c, d)] = [z, w].map(|factor| (factor.re(), factor.im()));
    (a * c - b * d).complex(a * d + b * c)
}

/// The constant `exp(-2 pi i k / n)`, where `k` is a function of the row-major position.
fn roots<'t>(like: Expr<'t>, shape: &[i64], n: i64, k: impl Fn(i64) -> i64) -> Expr<'t> {
    let is_double = part_type(like.element()) == Type::F64;
    let bits = |part: f64| if is_double { part.to_bits() } else { (part as f32).to_bits().into() };
    let root = |at| Fourier::root(k(at) as usize, n as usize);
    let parts = (0..shape.iter().product()).flat_map(root).map(bits);
    like.constant(Dense::from_bits(Type::tensor(shape, like.element()), parts))
}
