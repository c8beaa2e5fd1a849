//! Applies an operation to each lane, in the best way that the machine leaves: directly, composed
//! of other operations, on wider elements, or one lane at a time.

use downhaul_ir as ir;
use smallvec::SmallVec;

use super::value::Value;
use super::{Reason, Selector};
use crate::code::Reg;
use crate::machine::Machine;
use crate::shape::{Element, Op, Sign};

pub type Operands = SmallVec<[Value; 3]>;

impl<'m, M: Machine> Selector<'m, M> {
    pub(super) fn on_integers(&mut self, operation: Op, op: ir::Op<'m>) -> Value {
        let operands = Operands::from_iter(op.operands().iter().map(|operand| self.value(operand)));
        self.apply(operation, &operands)
    }

    pub(super) fn on_bits(&mut self, operation: Op, op: ir::Op<'m>) -> Value {
        let operands = self.operands(op);
        self.logical(operation, operands)
    }

    pub(super) fn on_floats(&mut self, operation: Op, op: ir::Op<'m>) -> Result<Value, Reason> {
        self.floats(op).map(|operands| self.apply(operation, &operands))
    }

    pub(super) fn floats(&mut self, op: ir::Op<'m>) -> Result<Operands, Reason> {
        op.operands().iter().map(|operand| computable(self.value(operand))).collect()
    }

    pub(super) fn apply(&mut self, op: Op, operands: &[Value]) -> Value {
        let shape = operands[0].shape;
        let (element, narrowest) = (shape.element, if shape.is_vector { 8 } else { 32 });
        if element.is_mask() {
            return self.logic(op, operands).unwrap_or_else(|| self.widened(op, operands, 32));
        }
        if !element.is_whole() || element.bits() < narrowest {
            return self.widened(op, operands, element.container().bits().max(narrowest));
        }
        let composed = |s: &mut Self| match element.is_float() {
            true => s.compose_on_floats(op, operands),
            false => s.compose_on_integers(op, operands),
        };
        let found = self.by_constant(op, operands).or_else(|| self.directly(op, operands));
        found.or_else(|| composed(self)).unwrap_or_else(|| match element.bits() {
            8 if op == Op::Multiply || operands[1..].iter().any(|x| x.uniform.is_some()) => {
                self.widened(op, operands, 16)
            }
            ..32 => self.widened(op, operands, 32),
            _ => {
                assert!(shape.is_vector, "scalars have every operation");
                self.lane_by_lane(element, operands, &mut |s, scalars| s.apply(op, scalars))
            }
        })
    }

    /// With a constant for the second operand.
    pub(super) fn with(&mut self, op: Op, x: Value, bits: u64) -> Value {
        let constant = self.uniform(x.shape, bits);
        self.apply(op, &[x, constant])
    }

    pub(super) fn directly(&mut self, op: Op, operands: &[Value]) -> Option<Value> {
        self.try_build(operands[0].shape, u32::MAX, &mut |s, part, first| {
            let parts = operands.iter().map(|&operand| s.part(operand, first));
            let parts = SmallVec::<[Reg; 3]>::from_iter(parts);
            s.machine.lanewise(op, part, &parts)
        })
    }

    fn widened(&mut self, op: Op, operands: &[Value], bits: u32) -> Value {
        let (narrow, wide) = (operands[0].shape.element, Element::Int(bits));
        let widen = |&operand: &Value| match op.extension() {
            None if !operand.shape.is_vector || operand.shape.whole().element == wide => {
                // A small negative number makes the shorter immediate.
                let known = operand.uniform.map(|bits| narrow.extend(bits, Sign::Signed));
                known.map_or(operand.read_as(wide), |bits| {
                    self.uniform(operand.shape.of(wide), bits)
                })
            }
            sign => self.resize(operand, wide, sign.unwrap_or(Sign::Unsigned)),
        };
        let operands = Operands::from_iter(operands.iter().map(widen));
        let mut result = self.apply(op, &operands);
        if op == Op::LeadingZeros {
            result = self.with(Op::Subtract, result, (bits - narrow.bits()).into());
        }
        self.resize(result, narrow, Sign::Unsigned)
    }

    pub(super) fn lane_by_lane(
        &mut self,
        element: Element,
        operands: &[Value],
        compute: &mut dyn FnMut(&mut Self, &[Value]) -> Value,
    ) -> Value {
        let shape = operands[0].shape.of(element);
        if !shape.is_vector {
            return compute(self, operands);
        }
        self.assemble(shape, &mut |s, lane| {
            let scalars =
                Operands::from_iter(operands.iter().map(|&operand| s.lane(operand, lane)));
            Some(compute(s, &scalars))
        })
    }

    /// On masks. No instruction is spent on a negation until something needs the mask as it is.
    fn logic(&mut self, op: Op, operands: &[Value]) -> Option<Value> {
        let op = match op {
            Op::Add | Op::Subtract => Op::Xor,
            Op::Multiply | Op::Min(Sign::Unsigned) | Op::Max(Sign::Signed) => Op::And,
            Op::Max(Sign::Unsigned) | Op::Min(Sign::Signed) => Op::Or,
            _ => op,
        };
        let (&[mut a, mut b], Op::And | Op::Or | Op::Xor) = (operands, op) else { return None };
        if a.uniform.is_some() {
            (a, b) = (b, a);
        }
        match (op, b.uniform) {
            (Op::Xor, Some(bit)) => return Some(a.inverted_if(bit == 1)),
            (Op::And, Some(1)) | (Op::Or, Some(0)) => return Some(a),
            (_, Some(_)) => return Some(b),
            _ => {}
        }
        let sizes = [a, b].map(|mask| mask.shape.element.bytes());
        let bytes = if sizes == [8; 2] { 8 } else { sizes[0].max(sizes[1]).min(4) };
        // `a | b` is `!(!a & !b)`.
        let is_or = op == Op::Or;
        let [a, b] = [a, b].map(|mask| self.regrained(mask, bytes).inverted_if(is_or));
        let (op, [first, second], inverts) = match (op, a.is_inverted, b.is_inverted) {
            (Op::Xor, ..) => (Op::Xor, [a, b], a.is_inverted != b.is_inverted),
            (_, false, false) => (Op::And, [a, b], false),
            (_, true, false) => (Op::AndNot, [a, b], false),
            (_, false, true) => (Op::AndNot, [b, a], false),
            (_, true, true) => (Op::Or, [a, b], true),
        };
        Some(self.directly(op, &[first, second])?.inverted_if(inverts != is_or))
    }
}

/// Refuses a float that is only stored and converted.
pub fn computable(float: Value) -> Result<Value, Reason> {
    float.shape.element.is_float().then_some(float).ok_or("it does not compute in `f16`")
}
