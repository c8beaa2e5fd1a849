//! Comparisons, and the choices and branches that depend on them.

use downhaul_dialects::llvm::{FCmp, FCmpPredicate, ICmpPredicate, Select};
use downhaul_ir as ir;

use super::arithmetic::computable;
use super::value::Value;
use super::{Reason, Selector};
use crate::code::Test;
use crate::machine::Machine;
use crate::shape::{Element, Extreme, Op, Predicate, Shape, Sign};

#[derive(Clone, Copy)]
pub enum Condition {
    /// A comparison that has yet to be made.
    Holds(Predicate, [Value; 2]),
    /// An `i1`, or a mask.
    Is(Value),
}

impl Condition {
    pub fn ints(predicate: ICmpPredicate, a: Value, b: Value) -> Self {
        Self::Holds(Predicate::Int(predicate), [a, b])
    }

    pub fn floats(predicate: FCmpPredicate, a: Value, b: Value) -> Self {
        Self::Holds(Predicate::Float(predicate), [a, b])
    }
}

impl<'m, M: Machine> Selector<'m, M> {
    pub(super) fn comparison(
        &mut self,
        predicate: Predicate,
        op: ir::Op<'m>,
    ) -> Result<Value, Reason> {
        let pair: [Value; 2] = self.operands(op);
        if let Predicate::Float(_) = predicate {
            computable(pair[0])?;
        }
        Ok(self.ask(predicate, pair))
    }

    pub(super) fn ask(&mut self, predicate: Predicate, pair: [Value; 2]) -> Value {
        self.already_known(predicate, pair)
            .unwrap_or_else(|| self.decide(Condition::Holds(predicate, pair)))
    }

    pub(super) fn any(&mut self, op: ir::Op<'m>) -> Result<Value, Reason> {
        let [mask] = self.operands(op);
        let bits = mask.shape.element.is_mask().then(|| self.all_mask_bits(mask));
        let (bits, zero) = (bits.ok_or("it reduces only `i1`")?, self.uniform(Shape::I32, 0));
        Ok(self.decide(Condition::ints(ICmpPredicate::Ne, bits, zero)))
    }

    /// The bits of all its parts, laid over each other.
    fn all_mask_bits(&mut self, mask: Value) -> Value {
        let firsts = (0..mask.shape.lanes).step_by(self.part_lanes(mask.shape) as usize);
        firsts.fold(self.uniform(Shape::I32, 0), |all, first| {
            let bits = self.mask_bits(mask, first);
            self.apply(Op::Or, &[bits, all])
        })
    }

    /// An `i32` with a bit for each lane of the part that starts at `first`.
    pub(super) fn mask_bits(&mut self, mask: Value, first: u32) -> Value {
        let mask = self.regrained(mask, mask.shape.element.bytes().max(4));
        let (shape, part) = (self.part_shape(mask.shape, first), self.part(mask, first));
        let (bits, all) = (self.machine.mask_bits(shape, part), (1 << shape.lanes) - 1);
        let bits = self.single(Shape::I32, bits);
        let bits = self.with(Op::Xor, bits, if mask.is_inverted { all } else { 0 });
        self.with(Op::And, bits, all)
    }

    /// As an `i1`, or a mask.
    pub(super) fn decide(&mut self, condition: Condition) -> Value {
        match condition {
            Condition::Is(value) => value,
            Condition::Holds(predicate, pair) if pair[0].shape.is_vector => {
                self.compare(predicate, pair)
            }
            Condition::Holds(predicate, pair) => {
                let test = self.test(condition);
                let flag = self.machine.flag(test);
                let flag = self.single(Shape::I1, flag);
                self.compared(flag, predicate, pair)
            }
        }
    }

    pub(super) fn test(&mut self, condition: Condition) -> Test {
        let (predicate, pair) = match condition {
            Condition::Holds(predicate, pair) => (predicate, pair),
            Condition::Is(flag) => {
                (Predicate::Int(ICmpPredicate::Ne), [flag, self.uniform(Shape::I1, 0)])
            }
        };
        let pair = self.comparable(predicate, pair);
        let registers = pair.map(|scalar| self.part(scalar, 0));
        self.machine.test(predicate, pair[0].shape, registers)
    }

    fn compare(&mut self, predicate: Predicate, pair: [Value; 2]) -> Value {
        let (pair, mut is_inverted) = (self.comparable(predicate, pair), false);
        let shape = pair[0].shape;
        let mask = self.build(shape.mask(), |s, part, first| {
            let parts = pair.map(|operand| s.part(operand, first));
            let found = s.machine.compare(predicate, shape.with_lanes(part.lanes), parts);
            is_inverted = found.1;
            found.0
        });
        mask.inverted_if(is_inverted)
    }

    fn comparable(&mut self, predicate: Predicate, pair: [Value; 2]) -> [Value; 2] {
        use ICmpPredicate::{Sge, Sgt, Sle, Slt};
        let Predicate::Int(predicate) = predicate else { return pair };
        let sign =
            if matches!(predicate, Slt | Sle | Sgt | Sge) { Sign::Signed } else { Sign::Unsigned };
        let shape = pair[0].shape;
        let bits = shape.element.container().bits().max(if shape.is_vector { 8 } else { 32 });
        pair.map(|operand| self.resize(operand, Element::Int(bits), sign))
    }

    pub(super) fn selection(&mut self, op: Select<'m>) -> Value {
        let [yes, no] = [op.trueValue(), op.falseValue()].map(|choice| self.value(choice));
        if let Some(which) = extreme(op) {
            return self.apply(Op::Pick(which), &[yes, no]);
        }
        let flag = self.value(op.condition());
        self.select_by(flag, yes, no)
    }

    pub(super) fn select(&mut self, condition: Condition, yes: Value, no: Value) -> Value {
        let shape = yes.shape;
        if let Condition::Is(Value { uniform: Some(bit), .. }) = condition {
            return if bit == 1 { yes } else { no };
        }
        if shape.is_general() {
            let ([yes, no], test) = ([yes, no].map(|x| self.part(x, 0)), self.test(condition));
            let chosen = self.machine.choose(shape.whole(), test, yes, no);
            return self.single(shape, chosen);
        }
        let mask = match condition {
            Condition::Holds(predicate, pair) if pair[0].shape == shape => {
                self.compare(predicate, pair)
            }
            _ => match self.decide(condition) {
                mask if mask.shape.is_vector => mask,
                flag => self.splat(shape.mask(), flag),
            },
        };
        if shape.element.is_mask() {
            let sides = [[mask, yes], [mask.inverted_if(true), no]];
            let sides = sides.map(|side| self.apply(Op::And, &side));
            return self.apply(Op::Or, &sides);
        }
        let mask = self.regrained(mask, shape.element.bytes());
        let choices = if mask.is_inverted { [mask, no, yes] } else { [mask, yes, no] };
        self.build(shape, |s, part, first| {
            let [mask, yes, no] = choices.map(|operand| s.part(operand, first));
            s.machine.blend(part, mask, yes, no)
        })
    }
}

/// Whether it is `a < b ? a : b`, or the like.
fn extreme(op: Select<'_>) -> Option<Extreme> {
    let comparison = op.condition().producer::<FCmp>()?;
    let (compared, chosen) =
        ([comparison.lhs(), comparison.rhs()], [op.trueValue(), op.falseValue()]);
    let is_less = match comparison.predicate() {
        FCmpPredicate::Olt => true,
        FCmpPredicate::Ogt => false,
        _ => return None,
    };
    let is_straight = compared == chosen;
    let which = if is_less == is_straight { Extreme::Least } else { Extreme::Greatest };
    (is_straight || compared == [chosen[1], chosen[0]]).then_some(which)
}
