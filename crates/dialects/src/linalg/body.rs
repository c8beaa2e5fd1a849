//! The bodies that named ops imply.

use downhaul_ir::attr::{AttrKind, lookup};
use downhaul_ir::{NamedAttr, Op, OpDef, Type};

use super::{Widening, Yield};
use crate::arith::*;

/// Interface: what a named op does with its elements. Of two ops, the first is for floats.
#[derive(Clone, Copy)]
pub(super) enum Implied {
    /// Yields the input as it is.
    Move,
    /// Yields the input as the output's type.
    Convert,
    /// Adds the product of the inputs to the output.
    Product,
    /// Combines the output with the first input. The second only gives the window's shape.
    Pool([&'static OpDef; 2]),
    /// Applies an op to the inputs.
    Apply([&'static OpDef; 2]),
}

/// An op of a body. Its operands count the arguments and then the steps before it.
#[derive(PartialEq)]
pub(super) struct Step {
    pub def: &'static OpDef,
    pub operands: Vec<usize>,
    pub result: Option<Type>,
}

impl Implied {
    /// The body for these elements, of which the last is the output's.
    pub fn steps(self, elements: &[Type], attrs: &[NamedAttr]) -> Result<Vec<Step>, String> {
        let (&to, inputs) = elements.split_last().ok_or("there is no output")?;
        let is_signed = lookup(attrs, "cast").and_then(Widening::read) != Some(Widening::Unsigned);
        let (mut steps, output) = (Vec::new(), inputs.len());
        let mut push = |def, operands: &[usize]| {
            steps.push(Step { def, operands: operands.into(), result: Some(to) });
            output + steps.len()
        };
        let mut converted = |input: usize| {
            let from = *inputs.get(input).ok_or("an input is missing")?;
            Ok::<_, String>(cast(from, to, is_signed)?.map_or(input, |def| push(def, &[input])))
        };
        let pick =
            |[float, integer]: [&'static OpDef; 2]| if to.is_float() { float } else { integer };
        let [add, multiply] = if to == Type::I1 {
            [OrI::DEF, AndI::DEF]
        } else {
            [pick([AddF::DEF, AddI::DEF]), pick([MulF::DEF, MulI::DEF])]
        };
        let result = match self {
            Self::Move => 0,
            Self::Convert => converted(0)?,
            Self::Product => {
                let factors = [converted(0)?, converted(1)?];
                let product = push(multiply, &factors);
                push(add, &[output, product])
            }
            Self::Pool(ops) => {
                let element = converted(0)?;
                push(pick(ops), &[output, element])
            }
            Self::Apply(ops) => push(pick(ops), &Vec::from_iter(0..output)),
        };
        steps.push(Step { def: Yield::DEF, operands: vec![result], result: None });
        Ok(steps)
    }
}

fn cast(from: Type, to: Type, is_signed: bool) -> Result<Option<&'static OpDef>, String> {
    let by_sign = |signed, unsigned| if is_signed { signed } else { unsigned };
    let widens = from.bits() < to.bits();
    Ok(Some(match (from, to) {
        _ if from == to => return Ok(None),
        _ if from.is_float() && to.is_float() && from.bits() != to.bits() => {
            if widens {
                ExtF::DEF
            } else {
                TruncF::DEF
            }
        }
        _ if from.is_float() && to.is_integer() => by_sign(FPToSI::DEF, FPToUI::DEF),
        _ if from.is_integer() && to.is_float() => by_sign(SIToFP::DEF, UIToFP::DEF),
        _ if from.is_integer() && to.is_integer() => {
            if widens {
                by_sign(ExtSI::DEF, ExtUI::DEF)
            } else {
                TruncI::DEF
            }
        }
        _ if from == Type::INDEX && to.is_integer() => IndexCast::DEF,
        _ => return Err(format!("{from} cannot become {to}")),
    }))
}

/// Whether a named op has just the body that it implies, so that the text can leave it out.
pub(super) fn is_implied(op: Op<'_>) -> bool {
    let body = op.region(0).entry();
    let values = Vec::from_iter(body.arguments().iter().chain(body.ops().flat_map(Op::results)));
    let step = |inner: Op<'_>| {
        let operands =
            inner.operands().iter().map(|operand| values.iter().position(|&it| it == operand));
        let is_plain = inner.attrs().iter().all(|attr| attr.value.to_string().ends_with("<none>"));
        let result = inner.results().first().map(|it| it.ty());
        Some(Step { def: inner.def(), operands: operands.collect::<Option<_>>()?, result })
            .filter(|_| is_plain)
    };
    let implied = op
        .interface::<Implied>()
        .and_then(|it| it.steps(&body.arguments().types(), op.attrs()).ok());
    implied.is_some_and(|steps| body.ops().map(step).eq(steps.into_iter().map(Some)))
}
