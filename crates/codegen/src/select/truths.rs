//! Remembers which flag or mask a value stands for, through the extensions, negations and tests
//! against zero that programs put it through. A scalar's user can then repeat the comparison that
//! made it, and read the machine's flags.

use downhaul_dialects::llvm::ICmpPredicate;
use downhaul_ir::{self as ir, id_type};

use super::Selector;
use super::conditions::Condition;
use super::value::Value;
use crate::machine::Machine;
use crate::shape::{Op, Predicate, Shape};

id_type!(pub TruthId);

/// A value that has one is zero where `flag` is false, and odd where it is true.
#[derive(Clone, Copy)]
pub struct Truth<'m> {
    flag: Value,
    source: Source,
    block: Option<ir::Block<'m>>,
}

#[derive(Clone, Copy)]
enum Source {
    Unknown,
    Comparison(Predicate, [Value; 2]),
    /// The `and` or the `or` of two flags.
    Joint(Op, [Value; 2]),
}

impl<'m, M: Machine> Selector<'m, M> {
    fn remember(&mut self, flag: Value, source: Source) -> Value {
        Value { truth: Some(self.truths.push(Truth { flag, source, block: self.block })), ..flag }
    }

    pub(super) fn compared(
        &mut self,
        flag: Value,
        predicate: Predicate,
        pair: [Value; 2],
    ) -> Value {
        self.remember(flag, Source::Comparison(predicate, pair))
    }

    /// Gives `resized` the truth of what it was made from.
    pub(super) fn keep_truth(&mut self, original: Value, resized: Value) -> Value {
        match self.flag_of(original) {
            Some(flag) if is_flag(resized) => flag,
            Some(flag) if flag.truth.is_some() => Value { truth: flag.truth, ..resized },
            Some(flag) => Value { truth: self.remember(flag, Source::Unknown).truth, ..resized },
            None => resized,
        }
    }

    fn flag_of(&self, value: Value) -> Option<Value> {
        let remembered =
            value.truth.map(|truth| Value { truth: value.truth, ..self.truths[truth].flag });
        is_flag(value).then_some(value).or(remembered)
    }

    /// To compare again in another block would keep the operands alive, and might be in a loop.
    fn source_of(&self, flag: Value) -> Source {
        let near =
            flag.truth.map(|truth| self.truths[truth]).filter(|truth| truth.block == self.block);
        near.map_or(Source::Unknown, |truth| truth.source)
    }

    /// That an `i1`, or each lane of a mask, is true.
    pub(super) fn condition(&self, flag: Value) -> Condition {
        match self.source_of(flag) {
            Source::Comparison(predicate, pair) => Condition::Holds(predicate, pair),
            _ => Condition::Is(flag),
        }
    }

    /// The result of a comparison that needs none.
    pub(super) fn already_known(
        &mut self,
        predicate: Predicate,
        [a, b]: [Value; 2],
    ) -> Option<Value> {
        let predicate = match (predicate, b.uniform) {
            (Predicate::Int(predicate @ (ICmpPredicate::Ult | ICmpPredicate::Uge)), Some(0)) => {
                let shape = if a.shape.is_vector { a.shape.mask() } else { Shape::I1 };
                return Some(self.uniform(shape, (predicate == ICmpPredicate::Uge).into()));
            }
            (Predicate::Int(predicate @ (ICmpPredicate::Eq | ICmpPredicate::Ne)), _) => predicate,
            _ => return None,
        };
        let differs = match b.uniform {
            Some(0) => self.flag_of(a)?,
            _ => is_flag(a).then(|| self.logical(Op::Xor, [a, b]))?,
        };
        Some(if predicate == ICmpPredicate::Ne { differs } else { self.negated(differs) })
    }

    fn negated(&mut self, flag: Value) -> Value {
        match self.source_of(flag) {
            _ if flag.shape.is_vector => flag.inverted_if(true),
            Source::Comparison(predicate, pair) => {
                self.decide(Condition::Holds(predicate.opposite(), pair))
            }
            _ => {
                let (opposite, zero) = (self.with(Op::Xor, flag, 1), self.uniform(Shape::I1, 0));
                self.compared(opposite, Predicate::Int(ICmpPredicate::Eq), [flag, zero])
            }
        }
    }

    /// `and`, `or` or `xor`.
    pub(super) fn logical(&mut self, op: Op, [a, b]: [Value; 2]) -> Value {
        match (op, self.flag_of(a).zip(self.flag_of(b))) {
            (Op::Xor, _) if a.shape == Shape::I1 && b.uniform == Some(1) => self.negated(a),
            (Op::And | Op::Or, Some(flags)) if !a.shape.element.is_mask() => {
                let flag = self.apply(op, &<[Value; 2]>::from(flags));
                let truth = self.remember(flag, Source::Joint(op, flags.into())).truth;
                Value { truth, ..self.apply(op, &[a, b]) }
            }
            _ => self.apply(op, &[a, b]),
        }
    }

    /// Between integers, two comparisons are cheaper as two choices than as one joint flag.
    pub(super) fn select_by(&mut self, flag: Value, yes: Value, no: Value) -> Value {
        if let Source::Joint(op, flags) = self.source_of(flag)
            && let [first @ Condition::Holds(..), second @ Condition::Holds(..)] =
                flags.map(|flag| self.condition(flag))
            && yes.shape.is_general()
        {
            let inner = self.select(first, yes, no);
            let (yes, no) = if op == Op::And { (inner, no) } else { (yes, inner) };
            return self.select(second, yes, no);
        }
        self.select(self.condition(flag), yes, no)
    }
}

/// An `i1`, or a mask.
fn is_flag(value: Value) -> bool {
    value.shape.element.bits() == 1
}
