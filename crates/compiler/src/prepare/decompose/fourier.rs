//! Fourier transforms as matrix products, which fuse and share threads like any others.
//!
//! A short transform is a product with its matrix. Cooley and Tukey's split reduces a longer one to
//! those, and Bluestein's convolution reduces a length without small factors to one that has them.

use std::f64::consts::TAU;

use downhaul_dialects::stablehlo::{self as hlo, FftType};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Dense, Op, Type};

use super::Rules;
use crate::prepare::arrays::resized;
use crate::prepare::term::{Term, formula, part_type};

pub const RULES: Rules = &[(hlo::Fft::DEF, fft)];

/// The longest transform that is one product.
const MOST_DIRECT: i64 = 64;
/// The tables of roots are computed while compiling, and grow with the length.
const LONGEST: i64 = 1 << 26;

fn fft(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Fft>().filter(|op| op.fft_length().iter().all(|&it| it <= LONGEST))?;
    let (kind, shape) = (op.fft_type(), op.result().shape());
    let (first, last) = (shape.len() - op.fft_length().len(), shape.len() - 1);
    formula(*op, move |x| {
        let mut z = x[0].widened(Type::F32);
        match kind {
            FftType::Fft => (first..=last).fold(z, along),
            FftType::Rfft => {
                z = along(z.complex(0.0), last).slice(last, 0..shape[last]);
                (first..last).fold(z, along)
            }
            // The inverse is the transform between two conjugations, scaled.
            FftType::Ifft | FftType::Irfft => {
                z = (first..last).fold(z.conj(), along);
                // The spectrum of a real signal is its own mirror image, conjugated.
                let missing = shape[last] - z.shape()[last];
                if missing > 0 {
                    let mirror = z.slice(last, 1..missing + 1).reverse(&[last as i64]).conj();
                    z = Term::concatenate(&[z, mirror], last);
                }
                z = along(z, last);
                let count = shape[first..].iter().product::<i64>() as f64;
                (z.re() / count).complex(z.im() / -count)
            }
        }
    })
}

fn along(z: Term<'_>, axis: usize) -> Term<'_> {
    let moved = z.swap_axes(axis, z.rank() - 1);
    let length = z.shape()[axis];
    let rows = moved.reshape(&[moved.flatten().shape()[0] / length, length]);
    transform(rows).reshape(moved.shape()).swap_axes(axis, z.rank() - 1)
}

/// The forward transform of each row of a matrix.
fn transform(z: Term<'_>) -> Term<'_> {
    let (rows, n) = (z.shape()[0], z.shape()[1]);
    let table = |height, width, of| roots(z, &[height, width], of, |at| at / width * (at % width));
    if n <= MOST_DIRECT {
        return z.contract(1, table(n, n, n), 0, 0);
    }
    // Steps of equal size do the least work.
    let ideal = (n as f64).powf(1.0 / (n as f64).log(MOST_DIRECT as f64).ceil()).round() as i64;
    let radixes = (2..=MOST_DIRECT).filter(|radix| n % radix == 0);
    let Some(radix) = radixes.min_by_key(|radix| (radix - ideal).abs()) else {
        return bluestein(z);
    };
    let rest = n / radix;
    let parts = z.reshape(&[rows, rest, radix]).swap_axes(1, 2).reshape(&[rows * radix, rest]);
    let parts = transform(parts).reshape(&[rows, radix, rest]);
    let turned = times(parts, table(radix, rest, n).broadcast(parts.shape(), &[1, 2]));
    turned.contract(1, table(radix, radix, radix), 0, 0).swap_axes(1, 2).reshape(z.shape())
}

/// `j * k` is `(j^2 + k^2 - (k - j)^2) / 2`, so the transform is a convolution with a chirp.
fn bluestein<'t>(z: Term<'t>) -> Term<'t> {
    let n = z.shape()[1];
    let size = (2 * n as u64).next_power_of_two() as i64;
    let chirp = roots(z, &[1, n], 2 * n, |k| k * k);
    let zeros = |like: Term<'t>, count| z.full(&resized(like.shape(), 1, count), z.element(), 0.0);
    let signal = Term::concatenate(&[times(z, chirp.spread(z.shape())), zeros(z, size - n)], 1);
    let around = [chirp, zeros(chirp, size - 2 * n + 1), chirp.slice(1, 1..n).reverse(&[1])];
    let filter = transform(Term::concatenate(&around, 1).conj()).spread(signal.shape());
    let sums = transform(times(transform(signal), filter).conj()).slice(1, 0..n);
    let scaled = (sums.re() / size as f64).complex(sums.im() / -size as f64);
    times(scaled, chirp.spread(z.shape()))
}

/// In the precision of the operands: `multiply` would go through f64.
fn times<'t>(z: Term<'t>, w: Term<'t>) -> Term<'t> {
    let [(a, b), (c, d)] = [z, w].map(|it| (it.re(), it.im()));
    (a * c - b * d).complex(a * d + b * c)
}

/// The constant `exp(-2 pi i k / n)`, where `k` is a function of the row-major position.
fn roots<'t>(like: Term<'t>, shape: &[i64], n: i64, k: impl Fn(i64) -> i64) -> Term<'t> {
    let root = |at| {
        // Quarter turns are taken out, so that they are exact.
        let quarters = 4 * (k(at) % n);
        let (sin, cos) = (TAU * (quarters % n) as f64 / (4 * n) as f64).sin_cos();
        [[cos, -sin], [-sin, -cos], [-cos, sin], [sin, cos]][(quarters / n) as usize]
    };
    let is_double = part_type(like.element()) == Type::F64;
    let bits = |part: f64| if is_double { part.to_bits() } else { (part as f32).to_bits().into() };
    let parts = (0..shape.iter().product()).flat_map(root).map(bits);
    like.constant(Dense::from_bits(Type::tensor(shape, like.element()), parts))
}
