//! Factorisation, triangular solves and Fourier transforms, all computed in `complex<f64>`.

use std::f64::consts::TAU;

use downhaul_dialects::stablehlo::*;
use downhaul_tensor::{ElementType, FloatFormat, Tensor, TensorType};
use num_complex::Complex64 as C;

use super::slicing::slice_along;
use super::sorting::lines;
use super::{Rules, Step};
use crate::elements::{Elements, Output, collect, from_indices};
use crate::fault::Outcome;
use crate::index::with;
use crate::math::complex::divide;
use crate::scalar::Scalar;

pub const RULES: Rules = rules! {
    Numeric Cholesky => cholesky,
    Numeric TriangularSolve => triangular_solve,
    Numeric Fft => fft,
};

/// The other triangle is zero. A matrix that is not positive definite gives NaN in this one.
fn cholesky(op: Cholesky, step: &Step) -> Outcome<Tensor> {
    let (a, n) = (step.operand(0), last_size(step.operand(0)));
    let mut result = Output::new(step.result())?;
    for base in (0..a.count()).step_by(n * n) {
        // The upper factor of a matrix is the transposed lower factor of its transpose.
        let at = |i: usize, j: usize| base + if op.lower() { i * n + j } else { j * n + i };
        let triangle = || (0..n).flat_map(|i| (0..=i).map(move |j| (i, j)));
        let mut l = collect(std::iter::repeat_n(C::ZERO, n * n))?;
        for (i, j) in triangle() {
            let known: C = (0..j).map(|k| l[i * n + k] * l[j * n + k].conj()).sum();
            let rest = a.get(at(i, j)).complex() - known;
            l[i * n + j] = if i == j { rest.re.sqrt().into() } else { rest / l[j * n + j].re };
        }
        let is_definite = (0..n).all(|i| l[i * n + i].re > 0.0);
        for (i, j) in triangle() {
            result.set(at(i, j), if is_definite { l[i * n + j].into() } else { f64::NAN.into() });
        }
    }
    result.finish()
}

/// Substitution, one vector of `b` at a time. `x * m = b` is solved as `transpose(m) * x = b`.
fn triangular_solve(op: TriangularSolve, step: &Step) -> Outcome<Tensor> {
    let (a, b, n) = (step.operand(0), step.operand(1), last_size(step.operand(0)));
    let is_transposed = (op.transpose_a() != Transposition::NoTranspose) == op.left_side();
    let is_lower = op.lower() != is_transposed;
    let rank = b.shape().len();
    let mut result = Output::new(step.result())?;
    for line in lines(b, if op.left_side() { rank - 2 } else { rank - 1 }) {
        let line = line?;
        let base = line[0] / (b.shape()[rank - 2] * b.shape()[rank - 1]) * n * n;
        let coefficient = |i: usize, j: usize| {
            let value = a.get(base + if is_transposed { j * n + i } else { i * n + j }).complex();
            if op.transpose_a() == Transposition::Adjoint { value.conj() } else { value }
        };
        let mut x = collect(line.iter().map(|&at| b.get(at).complex()))?;
        let is_real = matches!(b.element_type(), ElementType::Float(_));
        for i in (0..n).map(|i| if is_lower { i } else { n - 1 - i }) {
            let solved = if is_lower { 0..i } else { i + 1..n };
            let rest = x[i] - solved.map(|j| coefficient(i, j) * x[j]).sum::<C>();
            let pivot = if op.unit_diagonal() { C::ONE } else { coefficient(i, i) };
            // An infinity would otherwise leak a NaN into the imaginary part of a real number.
            x[i] = if is_real { (rest.re / pivot.re).into() } else { divide(rest, pivot) };
            result.set(line[i], x[i].into());
        }
    }
    result.finish()
}

fn last_size(tensor: &Tensor) -> usize {
    tensor.shape()[tensor.shape().len() - 1]
}

const WIDE: ElementType = ElementType::Complex(FloatFormat::F64);

fn fft(op: Fft, step: &Step) -> Outcome<Tensor> {
    let (kind, ty) = (op.fft_type(), step.result());
    let (last, is_inverse) = (ty.shape.len() - 1, matches!(kind, FftType::Ifft | FftType::Irfft));
    let mut x = step.operand(0).convert(WIDE)?;
    for axis in ty.shape.len() - op.fft_length().len()..last {
        x = transform_along(&x, axis, is_inverse)?;
    }
    if kind == FftType::Irfft {
        // The spectrum of a real signal is its own mirror image, conjugated.
        let (stored, full) = (x.dims()[last], ty.shape[last] as i64);
        x = from_indices(&TensorType::new(WIDE, ty.shape.clone()), |index| match index[last] {
            k if k < stored => x.at(index),
            k => x.at(&with(index, last, full - k)).complex().conj().into(),
        })?;
    }
    x = transform_along(&x, last, is_inverse)?;
    slice_along(&x, last, 0, ty.shape[last] as i64)?.convert(ty.element)
}

fn transform_along(x: &Tensor, axis: usize, is_inverse: bool) -> Outcome<Tensor> {
    let (n, mut result) = (x.shape()[axis], Output::new(x.ty())?);
    let (sign, scale) = if is_inverse { (1.0, n as f64) } else { (-1.0, 1.0) };
    let roots = collect((0..n).map(|k| root_of_unity(k, n)).map(|w| C::new(w.re, sign * w.im)))?;
    for line in lines(x, axis) {
        let line = line?;
        let signal = collect(line.iter().map(|&at| x.get(at).complex()))?;
        for (&at, value) in line.iter().zip(transform(&signal, &roots)?) {
            result.set(at, Scalar::Complex(value / scale));
        }
    }
    result.finish()
}

/// `exp(2 pi i k / n)`, exact at the quarter turns.
fn root_of_unity(k: usize, n: usize) -> C {
    let (quarters, rest) = (4 * k / n, 4 * k % n);
    C::cis(TAU * rest as f64 / (4 * n) as f64) * C::I.powu(quarters as u32)
}

/// The discrete Fourier transform by its definition, with Cooley and Tukey's split at the least
/// factor of the length. `roots` are the roots of unity of a multiple of that length.
fn transform(signal: &[C], roots: &[C]) -> Outcome<Vec<C>> {
    let n = signal.len();
    let Some(radix) = (2..=n).find(|&factor| n.is_multiple_of(factor)) else {
        return Ok(signal.to_vec());
    };
    let part = |first| transform(&collect(signal[first..].iter().copied().step_by(radix))?, roots);
    let parts = (0..radix).map(part).collect::<Outcome<Vec<_>>>()?;
    let term =
        |k: usize, r: usize| parts[r][k % (n / radix)] * roots[k * r % n * (roots.len() / n)];
    collect((0..n).map(|k| (0..radix).map(|r| term(k, r)).sum()))
}
