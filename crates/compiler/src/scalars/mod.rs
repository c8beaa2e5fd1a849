//! Builds `arith` on scalars and on vectors alike.

pub mod narrow;

use downhaul_dialects::arith::{self, CmpIPredicate};
use downhaul_ir::{Builder, OpDef, OpState, Type, ValueId};

/// An op whose result has the type of its operands.
pub fn direct(b: &mut Builder<'_>, def: &'static OpDef, operands: &[ValueId]) -> ValueId {
    let state = OpState { operands: operands.into(), ..OpState::new(def) };
    b.create_value(state.with_results(&[b.ty(operands[0])]))
}

/// An integer of the type of `like`.
pub fn int(b: &mut Builder<'_>, value: i64, like: ValueId) -> ValueId {
    let ty = b.ty(like);
    arith::Constant::int(b, value, ty)
}

/// A float of the type of `like`.
pub fn float(b: &mut Builder<'_>, value: f64, like: ValueId) -> ValueId {
    let ty = b.ty(like);
    arith::Constant::float(b, value, ty)
}

/// Casts each lane to `element`, unless it has that type already.
pub fn cast(b: &mut Builder<'_>, def: &'static OpDef, value: ValueId, element: Type) -> ValueId {
    let ty = b.ty(value).with_element(element);
    if ty == b.ty(value) {
        return value;
    }
    b.create_value(
        OpState { operands: smallvec::smallvec![value], ..OpState::new(def) }.with_results(&[ty]),
    )
}

pub fn test(b: &mut Builder<'_>, x: ValueId, predicate: CmpIPredicate, constant: i64) -> ValueId {
    let constant = int(b, constant, x);
    arith::CmpI::build(b, x, constant, predicate)
}
