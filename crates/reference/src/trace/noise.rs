//! Disturbs a run somewhat more than another order of evaluation or another maths library would.
//!
//! An op on single elements has its results disturbed. Any other has its operands disturbed as
//! well, which stands for the roundings inside it: where terms cancel, so does their noise not.

use downhaul_dialects::chlo::RaggedDot;
use downhaul_dialects::downhaul::Fourier;
use downhaul_dialects::stablehlo::*;
use downhaul_ir::{Op, Traits};
use downhaul_tensor::{ElementType, FloatFormat, Tensor};
use num_complex::Complex64;

use crate::elements::{Elements, from_positions};
use crate::fault::Outcome;
use crate::interpreter::Interpreter;
use crate::scalar::Scalar;

/// The most by which one rounding of `f32` or `f64` is disturbed, in steps of its type. Narrower
/// floats are computed in `f32` everywhere, so one step covers all that can happen to them.
const STEPS: f64 = 8.0;
/// A sum of `n` terms in any order is off by about `sqrt(n) / 4` roundings, up to this many.
const MOST_ROUNDINGS: f64 = 64.0;

/// A sequence of disturbances.
#[derive(Clone, Copy)]
pub struct Noise {
    state: u64,
    sign: f64,
}

impl Noise {
    /// Two that push each number opposite ways, so that one of them crosses a threshold nearby.
    pub fn pair(seed: u64) -> [Self; 2] {
        [1.0, -1.0].map(|sign| Self { state: seed, sign })
    }

    /// From 0.5 to 1, of either sign.
    fn draw(&mut self) -> f64 {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        let uniform = (self.state >> 40) as f64 / f64::from(1 << 24) - 0.5;
        self.sign * (uniform + 0.5f64.copysign(uniform))
    }

    /// `least` is the magnitude below which errors do not shrink with the numbers.
    fn disturb(&mut self, tensor: &Tensor, roundings: f64, least: f64) -> Outcome<Tensor> {
        let ElementType::Float(format) = tensor.element_type().part() else {
            return Ok(tensor.clone());
        };
        let share = match format.bits() {
            32.. => STEPS * roundings * step(format),
            16.. => step(format),
            _ => return Ok(tensor.clone()),
        };
        let mut disturbed = |x: f64, magnitude: f64| {
            let moved = x + self.draw() * share * magnitude.max(least);
            if is_short(x, format) || moved.abs() > format.max_finite() { x } else { moved }
        };
        from_positions(tensor.ty(), |position| match tensor.get(position) {
            Scalar::Complex(z) => {
                Complex64::new(disturbed(z.re, z.norm()), disturbed(z.im, z.norm())).into()
            }
            other => disturbed(other.real(), other.real().abs()).into(),
        })
    }
}

/// The distance from 1 to the next float.
pub fn step(format: FloatFormat) -> f64 {
    0.5f64.powi(format.mantissa_bits() as i32)
}

/// A count, a size or a number with few digits is most likely exact, and may be relied on.
fn is_short(x: f64, format: FloatFormat) -> bool {
    let unused_bits = (x.to_bits() | 1 << 52).trailing_zeros();
    let is_count = x.fract() == 0.0 && x.abs() * step(format) < 1.0;
    !x.is_finite() || is_count || 52 - unused_bits <= format.mantissa_bits() / 3
}

/// What `run` makes of `operands`, with this run's noise if it has any.
pub fn shaken(
    op: Op<'_>,
    operands: &[Tensor],
    interpreter: &mut Interpreter<'_>,
    run: impl FnOnce(&[Tensor], &mut Interpreter<'_>) -> Outcome<Vec<Tensor>>,
) -> Outcome<Vec<Tensor>> {
    let noise = interpreter.tracing.noise.filter(|_| interpreter.tracing.inside_ops == 0);
    let run = |operands: &[Tensor], interpreter: &mut Interpreter<'_>| {
        interpreter.tracing.inside_ops += 1;
        let results = run(operands, interpreter);
        interpreter.tracing.inside_ops -= 1;
        results
    };
    let Some(mut noise) = noise.filter(|_| rounds(op)) else { return run(operands, interpreter) };
    let roundings = (terms(op, operands).sqrt() / 4.0).clamp(1.0, MOST_ROUNDINGS);
    let mut all = |tensors: &[Tensor], least| -> Outcome<Vec<Tensor>> {
        tensors.iter().map(|tensor| noise.disturb(tensor, roundings, least)).collect()
    };
    let results = match op.has(Traits::ELEMENTWISE) {
        true => run(operands, interpreter)?,
        false => run(&all(operands, 0.0)?, interpreter)?,
    };
    // Libraries bound the absolute error of these, and not the relative one.
    let is_absolute = [Logistic::DEF, Sine::DEF, Cosine::DEF, Log::DEF].contains(&op.def());
    let results = all(&results, f64::from(is_absolute))?;
    interpreter.tracing.noise = Some(noise);
    Ok(results)
}

fn rounds(op: Op<'_>) -> bool {
    let exact = [
        Abs::DEF,
        Clamp::DEF,
        Complex::DEF,
        Imag::DEF,
        Maximum::DEF,
        Minimum::DEF,
        Negate::DEF,
        Real::DEF,
        Select::DEF,
    ];
    let compound = [
        Cholesky::DEF,
        CrossReplicaSum::DEF,
        CustomCall::DEF,
        Fft::DEF,
        Fourier::DEF,
        RaggedDot::DEF,
        TriangularSolve::DEF,
        UnaryEinsum::DEF,
    ];
    let normalizes = op.name().starts_with("stablehlo.batch_norm");
    let mut inner = op.regions().flat_map(|region| region.entry().body());
    match op.get::<Convert>() {
        // XLA may keep the digits that a conversion drops.
        Some(convert) => convert.result().ty().element().bits() == Some(16),
        None if op.has(Traits::ELEMENTWISE) => {
            let makes_floats =
                op.results().iter().any(|result| !result.ty().element().is_integer());
            makes_floats && !op.has(Traits::MOVEMENT) && !exact.contains(&op.def())
        }
        None if op.has(Traits::CONTRACTION) || compound.contains(&op.def()) || normalizes => {
            !op.results().is_empty()
        }
        None => op.name().starts_with("chlo.broadcast_") || (!op.is::<Sort>() && inner.any(rounds)),
    }
}

/// About how many terms an element of the result is the sum of.
fn terms(op: Op<'_>, operands: &[Tensor]) -> f64 {
    let along = |side: usize, axes: &[i64]| {
        axes.iter().map(|&axis| operands[side].shape()[axis as usize] as f64).product::<f64>()
    };
    if let Some(dot) = op.get::<DotGeneral>() {
        along(0, dot.dot_dimension_numbers().depths()[0])
    } else if let Some(reduce) = op.get::<Reduce>() {
        along(0, reduce.dimensions())
    } else if let Some(convolution) = op.get::<Convolution>() {
        let features = convolution.dimension_numbers().kernel_output_feature_dimension;
        operands[1].count() as f64 / along(1, &[features]).max(1.0)
    } else if op.has(Traits::ELEMENTWISE) {
        1.0
    } else {
        operands.iter().flat_map(Tensor::shape).max().map_or(1.0, |&longest| longest as f64)
    }
}
