//! Folds integer arithmetic on constants and identities. Float arithmetic is left to LLVM, which
//! knows how the target rounds.

use downhaul_dialects::arith::{self, *};
use downhaul_dialects::ub;
use downhaul_ir::lower::{Folds, Ops, Sweep};
use downhaul_ir::{Op, OpDef, Traits, ValueId};

use super::{Integer, is_poison, poison, propagate_poison};

pub static FOLDS: Folds = Folds {
    dialect: &arith::DIALECT,
    produces: &[Ops::Op(Constant::DEF), Ops::Dialect(&ub::DIALECT)],
    fold,
};

enum Folded {
    /// Wraps to the result's width.
    Number(i128),
    Value(ValueId),
    Poison,
}

/// What is known about a binary op.
struct Law {
    def: &'static OpDef,
    /// The right operand that leaves the left one as it is.
    identity: Option<i128>,
    /// Whether this right operand makes the result poison, whatever the left one is.
    spoils: fn(Integer) -> bool,
    evaluate: fn(Integer, Integer) -> i128,
}

const fn total(
    def: &'static OpDef,
    identity: Option<i128>,
    evaluate: fn(Integer, Integer) -> i128,
) -> Law {
    Law { def, identity, spoils: |_| false, evaluate }
}

const fn division(
    def: &'static OpDef,
    identity: Option<i128>,
    evaluate: fn(Integer, Integer) -> i128,
) -> Law {
    Law { def, identity, spoils: |divisor| divisor.unsigned == 0, evaluate }
}

const fn shift(def: &'static OpDef, evaluate: fn(Integer, Integer) -> i128) -> Law {
    Law { def, identity: Some(0), spoils: |by| by.unsigned >= by.width.into(), evaluate }
}

static LAWS: &[Law] = &[
    total(AddI::DEF, Some(0), |a, b| a.signed + b.signed),
    total(SubI::DEF, Some(0), |a, b| a.signed - b.signed),
    total(MulI::DEF, Some(1), |a, b| a.signed * b.signed),
    total(AndI::DEF, Some(-1), |a, b| a.signed & b.signed),
    total(OrI::DEF, Some(0), |a, b| a.signed | b.signed),
    total(XOrI::DEF, Some(0), |a, b| a.signed ^ b.signed),
    total(MaxSI::DEF, None, |a, b| a.signed.max(b.signed)),
    total(MinSI::DEF, None, |a, b| a.signed.min(b.signed)),
    total(MaxUI::DEF, Some(0), |a, b| a.unsigned.max(b.unsigned)),
    total(MinUI::DEF, Some(-1), |a, b| a.unsigned.min(b.unsigned)),
    division(DivSI::DEF, Some(1), |a, b| a.signed / b.signed),
    division(DivUI::DEF, Some(1), |a, b| a.unsigned / b.unsigned),
    division(RemSI::DEF, None, |a, b| a.signed % b.signed),
    division(RemUI::DEF, None, |a, b| a.unsigned % b.unsigned),
    division(FloorDivSI::DEF, Some(1), |a, b| floor_div(a.signed, b.signed)),
    division(CeilDivSI::DEF, Some(1), |a, b| -floor_div(-a.signed, b.signed)),
    division(CeilDivUI::DEF, Some(1), |a, b| -floor_div(-a.unsigned, b.unsigned)),
    shift(ShLI::DEF, |a, b| a.signed << b.unsigned),
    shift(ShRSI::DEF, |a, b| a.signed >> b.unsigned),
    shift(ShRUI::DEF, |a, b| a.unsigned >> b.unsigned),
];

fn fold(op: Op<'_>, operands: &[ValueId], cx: &mut Sweep<'_>) -> Option<ValueId> {
    let folded = match *operands {
        [condition, yes, no] => select(cx, condition, yes, no),
        _ if let Some(spoilt) = propagate_poison(op, operands, cx) => return Some(spoilt),
        [lhs, rhs] => binary(op, cx, lhs, rhs),
        [input] => cast(op, Integer::of(cx.value(input))?),
        _ => None,
    };
    Some(match folded? {
        Folded::Number(number) => Constant::int(cx, number as i64, op.result(0).ty()),
        Folded::Value(value) => value,
        Folded::Poison => poison(op, cx),
    })
}

fn select(cx: &Sweep<'_>, condition: ValueId, yes: ValueId, no: ValueId) -> Option<Folded> {
    Some(match Integer::of(cx.value(condition)) {
        Some(known) => Folded::Value(if known.unsigned == 1 { yes } else { no }),
        None if is_poison(cx, condition) => Folded::Poison,
        None if is_poison(cx, yes) => Folded::Value(no),
        None if is_poison(cx, no) || yes == no => Folded::Value(yes),
        None => return None,
    })
}

fn binary(op: Op<'_>, cx: &Sweep<'_>, lhs: ValueId, rhs: ValueId) -> Option<Folded> {
    let (other, known) = match Integer::of(cx.value(rhs)) {
        Some(known) => (lhs, known),
        None if op.has(Traits::COMMUTATIVE) => (rhs, Integer::of(cx.value(lhs))?),
        None => return None,
    };
    let both = Integer::of(cx.value(other));
    if let Some(comparison) = op.get::<CmpI>() {
        return Some(Folded::Number(both?.compare(comparison.predicate(), known).into()));
    }
    let law = LAWS.iter().find(|law| law.def == op.def())?;
    match both {
        _ if (law.spoils)(known) => Some(Folded::Poison),
        Some(left) if overflows(op, left, known) => Some(Folded::Poison),
        Some(left) => Some(Folded::Number((law.evaluate)(left, known))),
        None if law.identity == Some(known.signed) => Some(Folded::Value(other)),
        None => (op.is::<MulI>() && known.signed == 0).then_some(Folded::Number(0)),
    }
}

/// Whether this divides the least integer by -1.
fn overflows(op: Op<'_>, lhs: Integer, rhs: Integer) -> bool {
    let divides = op.is::<DivSI>() || op.is::<FloorDivSI>() || op.is::<CeilDivSI>();
    divides && rhs.signed == -1 && lhs.signed == -1 << (lhs.width - 1)
}

fn cast(op: Op<'_>, input: Integer) -> Option<Folded> {
    let keeps_sign = op.is::<ExtSI>() || op.is::<TruncI>() || op.is::<IndexCast>();
    let is_integer_cast = keeps_sign || op.is::<ExtUI>() || op.is::<IndexCastUI>();
    let fits = op.result(0).ty().element().bits() <= Some(64);
    (is_integer_cast && fits).then_some(Folded::Number(if keeps_sign {
        input.signed
    } else {
        input.unsigned
    }))
}

fn floor_div(a: i128, b: i128) -> i128 {
    (a * b.signum()).div_euclid(b.abs())
}
