//! Folds: replacing an op by a constant, by poison or by one of its operands.
//!
//! A fold only refines: it yields poison where the op itself is poison or undefined in every
//! lane, and never where any lane has a value.

pub mod arith;
pub mod vector;

use downhaul_dialects::arith::{CmpIPredicate, Constant};
use downhaul_dialects::{math, ub};
use downhaul_ir::lower::{Folds, Ops, Sweep};
use downhaul_ir::{Attr, Op, Traits, Value, ValueId};

pub static MATH: Folds = Folds {
    dialect: &math::DIALECT,
    produces: &[Ops::Dialect(&ub::DIALECT)],
    fold: propagate_poison,
};

fn propagate_poison(op: Op<'_>, operands: &[ValueId], cx: &mut Sweep<'_>) -> Option<ValueId> {
    let is_spoilt =
        op.has(Traits::ELEMENTWISE) && operands.iter().any(|&operand| is_poison(cx, operand));
    is_spoilt.then(|| poison(op, cx))
}

fn poison(op: Op<'_>, cx: &mut Sweep<'_>) -> ValueId {
    ub::Poison::build(cx, op.result(0).ty())
}

fn is_poison(cx: &Sweep<'_>, value: ValueId) -> bool {
    cx.value(value).producer::<ub::Poison>().is_some()
}

/// The bits of a constant number of up to 64 bits, or of every element of a constant.
fn splat_bits(value: Value<'_>) -> Option<u64> {
    match value.producer::<Constant>()?.value() {
        Attr::Dense(dense) => dense.is_splat().then(|| dense.bits(0)),
        &Attr::Float(bits, _) => Some(bits),
        other => Some(other.as_int().filter(|_| value.ty().bits() <= Some(64))? as u64),
    }
}

/// A constant integer of up to 64 bits, read both ways.
#[derive(Clone, Copy)]
pub struct Integer {
    signed: i128,
    unsigned: i128,
    width: u32,
}

impl Integer {
    /// The value of a constant integer or index, or of every element of one.
    pub fn of(value: Value<'_>) -> Option<Self> {
        let (bits, element) = (splat_bits(value)?, value.ty().element());
        let width = element.bits().filter(|&width| width > 0 && !element.is_float())?;
        let high = bits << (64 - width);
        let (signed, unsigned) = (high as i64 >> (64 - width), high >> (64 - width));
        Some(Self { signed: signed.into(), unsigned: unsigned.into(), width })
    }

    pub fn compare(self, predicate: CmpIPredicate, other: Self) -> bool {
        let (signed, unsigned) =
            (self.signed.cmp(&other.signed), self.unsigned.cmp(&other.unsigned));
        match predicate {
            CmpIPredicate::Eq => signed.is_eq(),
            CmpIPredicate::Ne => signed.is_ne(),
            CmpIPredicate::Slt => signed.is_lt(),
            CmpIPredicate::Sle => signed.is_le(),
            CmpIPredicate::Sgt => signed.is_gt(),
            CmpIPredicate::Sge => signed.is_ge(),
            CmpIPredicate::Ult => unsigned.is_lt(),
            CmpIPredicate::Ule => unsigned.is_le(),
            CmpIPredicate::Ugt => unsigned.is_gt(),
            CmpIPredicate::Uge => unsigned.is_ge(),
        }
    }
}
