//! The assertions of test programs: the ops of the `check` dialect, and custom calls to `@check.*`.

use std::fmt;

use downhaul_calls::{CallError, CallResult, Config};
use downhaul_dialects::check::{
    ExpectAlmostEq, ExpectAlmostEqConst, ExpectClose, ExpectEq, ExpectEqConst,
};
use downhaul_dialects::stablehlo::CustomCall;
use downhaul_ir::{Attr, Diagnostic, Op, Value};
use downhaul_tensor::{ElementType, FloatFormat, Tensor};

use crate::elements::Elements;
use crate::index::index_at;
use crate::scalar::{Scalar, ordinal};

/// The target by which generated code has a [`Criterion`], its configuration, applied to two tensors.
pub const EXPECT: &str = "downhaul.expect";

/// A claim that the first operand of an op is like something else.
pub struct Assertion<'m> {
    pub actual: Value<'m>,
    pub expected: Expected<'m>,
    pub criterion: Criterion,
}

pub enum Expected<'m> {
    Value(Value<'m>),
    Constant(&'m Attr),
}

/// When two elements are alike. Complex numbers are if both parts are, and integers if equal.
#[derive(Clone, Copy)]
pub enum Criterion {
    Equal,
    /// Equal, both NaN, or finite and at most this far apart.
    Within(f64),
    /// Finite and this many floats apart, or else the same or both NaN.
    Ulps {
        min: u64,
        max: u64,
    },
}

impl<'m> Assertion<'m> {
    pub fn of(op: Op<'m>) -> Option<Self> {
        let second = || Expected::Value(op.operand(1));
        let (expected, criterion) = if op.is::<ExpectEq>() {
            (second(), Criterion::Equal)
        } else if let Some(op) = op.get::<ExpectEqConst>() {
            (Expected::Constant(op.value()), Criterion::Equal)
        } else if let Some(op) = op.get::<ExpectAlmostEq>() {
            (second(), Criterion::Within(op.tolerance()))
        } else if let Some(op) = op.get::<ExpectAlmostEqConst>() {
            (Expected::Constant(op.value()), Criterion::Within(op.tolerance()))
        } else if let Some(op) = op.get::<ExpectClose>() {
            let (min, max) = (op.min_ulp_difference(), op.max_ulp_difference());
            (second(), Criterion::Ulps { min, max })
        } else {
            let criterion = Criterion::of_call(op.get()?)?;
            (second(), criterion)
        };
        Some(Self { actual: op.operand(0), expected, criterion })
    }
}

impl Criterion {
    /// A call takes two tensors, and returns nothing or, since a failure ends the run, true.
    fn of_call(call: CustomCall<'_>) -> Option<Self> {
        let criterion = match call.call_target_name() {
            "check.expect_eq" => Self::Equal,
            "check.expect_almost_eq" => Self::Within(1e-3),
            "check.expect_close" => Self::Ulps { min: 0, max: 3 },
            "check.eq" => Self::Within(1e-4),
            _ => return None,
        };
        let truth = downhaul_ir::Type::tensor(&[], downhaul_ir::Type::I1);
        let is_well_formed = call.inputs().len() == 2
            && call.inputs().iter().all(|input| input.ty().is_tensor())
            && call.outputs().iter().all(|output| output.ty() == truth);
        is_well_formed.then_some(criterion)
    }

    /// Fails at `op`, with the first elements that are not alike and how many are not.
    pub fn judge(self, op: Op<'_>, actual: &Tensor, expected: &Tensor) -> Result<(), Diagnostic> {
        let verdict = self.verdict(actual, expected);
        verdict.map_err(|error| Diagnostic {
            notes: error.notes,
            ..op.error(&error.code, error.message)
        })
    }

    fn verdict(self, actual: &Tensor, expected: &Tensor) -> Result<(), CallError> {
        let fail = |message, notes| CallError { code: "assertion".into(), message, notes };
        if actual.ty() != expected.ty() {
            return Err(fail(
                format!("expected {}, found {}", expected.ty(), actual.ty()),
                Vec::new(),
            ));
        }
        let element = actual.element_type();
        let differs = |&at: &usize| !self.holds(element, actual.get(at), expected.get(at));
        let mut differing = (0..actual.count()).filter(differs);
        let Some(first) = differing.next() else { return Ok(()) };
        let [found, wanted] = [actual, expected].map(|x| x.get(first).display(element));
        let index = index_at(actual.shape(), first);
        let place = if index.is_empty() { String::new() } else { format!(" at {index:?}") };
        let tally =
            format!("{} of {} elements are not {self}", 1 + differing.count(), actual.count());
        Err(fail(format!("expected {wanted}{place}, found {found}"), vec![tally]))
    }

    fn holds(self, element: ElementType, actual: Scalar, expected: Scalar) -> bool {
        let (ElementType::Float(format) | ElementType::Complex(format)) = element else {
            return actual == expected;
        };
        let (actual, expected) = (actual.complex(), expected.complex());
        self.holds_for_part(format, actual.re, expected.re)
            && (element == ElementType::Float(format)
                || self.holds_for_part(format, actual.im, expected.im))
    }

    fn holds_for_part(self, format: FloatFormat, a: f64, b: f64) -> bool {
        match self {
            Self::Equal => a == b,
            _ if !(a.is_finite() && b.is_finite()) => a == b || (a.is_nan() && b.is_nan()),
            Self::Within(tolerance) => (a - b).abs() <= tolerance,
            Self::Ulps { min, max } => {
                (min.into()..=max.into()).contains(&ordinal(format, a).abs_diff(ordinal(format, b)))
            }
        }
    }
}

/// The handler of [`EXPECT`].
pub fn expect(call: downhaul_calls::CustomCall<'_, '_>) -> CallResult {
    let [actual, expected] = call.operands else { return Err("it takes two tensors".into()) };
    let criterion = match call.config {
        Config::List(ends) if let [Config::Int(min), Config::Int(max)] = ends[..] => {
            Criterion::Ulps { min: min as u64, max: max as u64 }
        }
        other => other.as_float().map_or(Criterion::Equal, Criterion::Within),
    };
    Ok(criterion.verdict(&actual.to_tensor()?, &expected.to_tensor()?)?)
}

impl From<Criterion> for Config {
    fn from(criterion: Criterion) -> Self {
        match criterion {
            Criterion::Equal => Self::None,
            Criterion::Within(tolerance) => tolerance.into(),
            Criterion::Ulps { min, max } => {
                Self::List([min, max].map(|bound| Self::Int(bound as i64)).into())
            }
        }
    }
}

impl fmt::Display for Criterion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Equal => f.write_str("equal"),
            Self::Within(tolerance) => write!(f, "within {tolerance:?}"),
            Self::Ulps { min, max } => write!(f, "{min} to {max} ULPs apart"),
        }
    }
}
