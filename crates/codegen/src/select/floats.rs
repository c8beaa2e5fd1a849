//! Operations on floats, composed of simpler ones.

use downhaul_dialects::llvm::{FCmpPredicate, FNeg};
use downhaul_ir as ir;

use super::conditions::Condition;
use super::value::Value;
use super::{Reason, Selector};
use crate::machine::Machine;
use crate::shape::{Element, Extreme, Op, Rounding};

impl<'m, M: Machine> Selector<'m, M> {
    /// Takes in a negation of one of its operands.
    pub(super) fn multiply_add(&mut self, op: ir::Op<'m>) -> Result<Value, Reason> {
        let mut operands = self.floats(op)?;
        let negated = (0..3).find_map(|slot| Some((slot, op.operand(slot).producer::<FNeg>()?)));
        let operation = negated.map_or(Op::MultiplyAdd, |(slot, negation)| {
            operands[slot] = self.value(negation.operand());
            if slot == 2 { Op::MultiplySubtract } else { Op::SubtractProduct }
        });
        Ok(self.apply(operation, &operands))
    }

    /// `minnum` and `maxnum`, which pass over a NaN.
    pub(super) fn extreme_number(
        &mut self,
        which: Extreme,
        op: ir::Op<'m>,
    ) -> Result<Value, Reason> {
        let operands = self.floats(op)?;
        let (a, b) = (operands[0], operands[1]);
        let picked = self.apply(Op::Pick(which), &operands);
        Ok(match known(b) {
            Some(number) if !number.is_nan() => picked,
            _ => self.select(Condition::floats(FCmpPredicate::Uno, b, b), a, picked),
        })
    }

    pub(super) fn compose_on_floats(&mut self, op: Op, operands: &[Value]) -> Option<Value> {
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        let sign = a.shape.element.sign_bit();
        Some(match op {
            Op::Abs => self.with(Op::And, a, !sign),
            Op::Negate => self.with(Op::Xor, a, sign),
            Op::CopySign => {
                let size = match a.uniform {
                    Some(bits) => self.uniform(a.shape, bits & !sign),
                    None => self.apply(Op::Abs, &[a]),
                };
                let sign = self.with(Op::And, b, sign);
                self.apply(Op::Or, &[size, sign])
            }
            Op::Round(Rounding::TiesAway) => {
                // A whole half would carry the number just below it up to one.
                let half = self.float(a.shape, 0.5);
                let nearly_half = self.uniform(a.shape, half.uniform? - 1);
                let nudge = self.apply(Op::CopySign, &[nearly_half, a]);
                let nudged = self.apply(Op::Add, &[a, nudge]);
                self.apply(Op::Round(Rounding::TowardZero), &[nudged])
            }
            // The two orders differ only in the sign of a zero.
            Op::OfNumbers(which) => {
                let both = [[a, b], [b, a]].map(|pair| self.apply(Op::Pick(which), &pair));
                self.apply(if which == Extreme::Least { Op::Or } else { Op::And }, &both)
            }
            Op::Extremum(which) if a.uniform.is_some() => self.extremum(which, b, a),
            Op::Extremum(which) => self.extremum(which, a, b),
            _ => return None,
        })
    }

    fn extremum(&mut self, which: Extreme, x: Value, bound: Value) -> Value {
        let is_greatest = which == Extreme::Greatest;
        match known(bound).filter(|number| !number.is_nan()) {
            // Of two zeros this keeps `x`, which is right unless the bound is the one that wins.
            Some(number) if number != 0.0 || number.is_sign_negative() == is_greatest => {
                self.apply(Op::Pick(which), &[bound, x])
            }
            Some(_) => {
                let beyond = if is_greatest { FCmpPredicate::Ugt } else { FCmpPredicate::Ult };
                self.select(Condition::floats(beyond, x, bound), x, bound)
            }
            None => {
                let [nan, number] =
                    [Op::Add, Op::OfNumbers(which)].map(|op| self.apply(op, &[x, bound]));
                self.select(Condition::floats(FCmpPredicate::Uno, x, bound), nan, number)
            }
        }
    }
}

fn known(float: Value) -> Option<f64> {
    float.uniform.map(|bits| match float.shape.element {
        Element::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    })
}
