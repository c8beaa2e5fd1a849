//! The type rules and checks that the dialects of scalar and vector code share.

use downhaul_ir::{Check, Op, Signedness, Type, TypeKind, TypeRule, Value, require};

pub const INTEGERS: TypeRule =
    TypeRule::new("a signless integer or index, or a vector or tensor of them", |ty| {
        !is_buffer(ty) && is_integer_or_index(ty.element())
    });
pub const FIXED_INTEGERS: TypeRule =
    TypeRule::new("a signless integer, or a vector or tensor of them", |ty| {
        !is_buffer(ty) && is_signless(ty.element())
    });
pub const FLOATS: TypeRule = TypeRule::new("a float, or a vector or tensor of them", |ty| {
    !is_buffer(ty) && ty.element().is_float()
});
pub const BOOLS: TypeRule = TypeRule::new("i1, or a vector or tensor of it", |ty| {
    !is_buffer(ty) && ty.element() == Type::I1
});
pub const BOOL: TypeRule = TypeRule::new("i1", |ty| ty == Type::I1);
pub const INDEX: TypeRule = TypeRule::new("index", |ty| ty == Type::INDEX);

pub fn is_signless(ty: Type) -> bool {
    matches!(ty.kind(), TypeKind::Integer { width: 1.., sign: Signedness::Signless })
}

pub fn is_integer_or_index(ty: Type) -> bool {
    ty == Type::INDEX || is_signless(ty)
}

pub fn is_buffer(ty: Type) -> bool {
    matches!(ty.kind(), TypeKind::MemRef { .. } | TypeKind::UnrankedMemRef { .. })
}

/// Checks that all operands and results have one type.
pub fn one_type(op: Op<'_>) -> Check {
    let mut values = op.operands().iter().chain(op.results());
    let Some(first) = values.next() else { return Ok(()) };
    values.try_for_each(|value| has_type(value, first.ty()))
}

pub fn has_type(value: Value<'_>, expected: Type) -> Check {
    require!(value.ty() == expected, "expected {expected}, but found {}", value.ty())
}

/// Checks that two types differ in nothing but their elements.
pub fn same_shape(a: Type, b: Type) -> Check {
    require!(a.with_element(b.element()) == b, "{a} and {b} have different shapes")
}
