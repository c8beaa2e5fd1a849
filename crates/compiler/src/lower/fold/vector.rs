//! Folds vector ops on uniform constants, on poison and at positions that do not exist.

use downhaul_dialects::arith::{self, splat};
use downhaul_dialects::memref::mixed::{self, Entry};
use downhaul_dialects::ub;
use downhaul_dialects::vector::{self, *};
use downhaul_ir::lower::{Folds, Ops, Sweep};
use downhaul_ir::{Op, Traits, Type, Value, ValueId, ValueList};

use super::{Integer, is_poison, poison, propagate_poison, splat_bits};

pub static FOLDS: Folds = Folds {
    dialect: &vector::DIALECT,
    produces: &[Ops::Op(arith::Constant::DEF), Ops::Dialect(&ub::DIALECT)],
    fold,
};

fn fold(op: Op<'_>, operands: &[ValueId], cx: &mut Sweep<'_>) -> Option<ValueId> {
    let is_outside = if let Some(op) = op.get::<Extract>() {
        is_outside(cx, op.source(), op.static_position(), op.dynamic_position())
    } else if let Some(op) = op.get::<Insert>() {
        is_outside(cx, op.dest(), op.static_position(), op.dynamic_position())
    } else {
        false
    };
    let all_poison = !operands.is_empty() && operands.iter().all(|&operand| is_poison(cx, operand));
    if is_outside || all_poison && op.has(Traits::PURE) {
        return Some(poison(op, cx));
    }
    if !(op.is::<Extract>() || op.is::<Broadcast>() || op.is::<ShapeCast>()) {
        return propagate_poison(op, operands, cx);
    }
    // Each lane of the result is a lane of the source.
    if is_poison(cx, operands[0]) {
        return Some(poison(op, cx));
    }
    let (bits, ty) = (splat_bits(cx.value(operands[0]))?, op.result(0).ty());
    // A scalar constant must be signless.
    let is_signless = ty.bits().is_none_or(|width| !ty.is_integer() || ty == Type::int(width));
    is_signless.then(|| arith::Constant::build(cx, &splat(bits, ty)))
}

fn is_outside(cx: &Sweep<'_>, vector: Value<'_>, numbers: &[i64], values: ValueList<'_>) -> bool {
    mixed::entries(numbers, values).zip(vector.shape()).any(|(entry, &size)| match entry {
        Entry::Number(number) => number == POISON_INDEX,
        Entry::Value(value) => {
            let known = Integer::of(cx.value(cx.get(value)));
            known.is_some_and(|known| known.unsigned >= size.into()) || is_poison(cx, cx.get(value))
        }
    })
}
