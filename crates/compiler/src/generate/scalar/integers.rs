//! Pointwise ops on integers and booleans. None of them traps or gives poison.

use downhaul_dialects::arith::{self, CmpIPredicate};
use downhaul_dialects::stablehlo::{self as hlo, ComparisonDirection};
use downhaul_dialects::{math, scf};
use downhaul_ir::{Attr, Builder, OpDef, Type, ValueId, Values};

use super::{Operand, direct, extremum, int};
use crate::scalars::test;

const TWINS: &[(&OpDef, &OpDef)] = &[
    (hlo::Add::DEF, arith::AddI::DEF),
    (hlo::Subtract::DEF, arith::SubI::DEF),
    (hlo::Multiply::DEF, arith::MulI::DEF),
    (hlo::And::DEF, arith::AndI::DEF),
    (hlo::Or::DEF, arith::OrI::DEF),
    (hlo::Xor::DEF, arith::XOrI::DEF),
    (hlo::Abs::DEF, math::AbsI::DEF),
    (hlo::Popcnt::DEF, math::CtPop::DEF),
    (hlo::CountLeadingZeros::DEF, math::CountLeadingZeros::DEF),
];

/// Takes the element type and the operands.
type Composition = fn(&mut Builder<'_>, Type, &[Operand]) -> ValueId;

const COMPOSED: &[(&OpDef, Composition)] = &[
    (hlo::Maximum::DEF, |b, ty, xs| {
        direct(b, extremum(hlo::Maximum::DEF, ty), &[xs[0].value, xs[1].value])
    }),
    (hlo::Minimum::DEF, |b, ty, xs| {
        direct(b, extremum(hlo::Minimum::DEF, ty), &[xs[0].value, xs[1].value])
    }),
    (hlo::Negate::DEF, |b, _, xs| constant_then(b, arith::SubI::DEF, 0, xs[0].value)),
    (hlo::Not::DEF, |b, _, xs| constant_then(b, arith::XOrI::DEF, -1, xs[0].value)),
    (hlo::Sign::DEF, |b, _, xs| {
        let raised = constant_then(b, arith::MaxSI::DEF, -1, xs[0].value);
        constant_then(b, arith::MinSI::DEF, 1, raised)
    }),
    (hlo::Divide::DEF, |b, ty, xs| divide(b, ty, xs, false)),
    (hlo::Remainder::DEF, |b, ty, xs| divide(b, ty, xs, true)),
    (hlo::ShiftLeft::DEF, |b, ty, xs| shift(b, arith::ShLI::DEF, ty, xs)),
    (hlo::ShiftRightLogical::DEF, |b, ty, xs| shift(b, arith::ShRUI::DEF, ty, xs)),
    (hlo::ShiftRightArithmetic::DEF, |b, ty, xs| shift(b, arith::ShRSI::DEF, ty, xs)),
    (hlo::Power::DEF, |b, ty, xs| power(b, ty, xs[0].value, xs[1].value)),
];

pub fn is_signed(element: Type) -> bool {
    element.is_integer() && !element.is_unsigned() && element != Type::I1
}

pub fn apply(b: &mut Builder<'_>, def: &OpDef, element: Type, operands: &[Operand]) -> ValueId {
    // Booleans add as `or` does.
    let def = if element == Type::I1 && def == hlo::Add::DEF { hlo::Or::DEF } else { def };
    if let Some((_, twin)) = TWINS.iter().find(|twin| twin.0 == def) {
        return direct(b, twin, &operands.iter().map(|operand| operand.value).collect::<Values>());
    }
    let composed = COMPOSED.iter().find(|composed| composed.0 == def);
    composed.expect("`legalize` refuses any other op").1(b, element, operands)
}

pub fn compare(
    b: &mut Builder<'_>,
    direction: ComparisonDirection,
    element: Type,
    lhs: ValueId,
    rhs: ValueId,
) -> ValueId {
    let [signed, unsigned] = match direction {
        ComparisonDirection::Eq => [CmpIPredicate::Eq; 2],
        ComparisonDirection::Ne => [CmpIPredicate::Ne; 2],
        ComparisonDirection::Ge => [CmpIPredicate::Sge, CmpIPredicate::Uge],
        ComparisonDirection::Gt => [CmpIPredicate::Sgt, CmpIPredicate::Ugt],
        ComparisonDirection::Le => [CmpIPredicate::Sle, CmpIPredicate::Ule],
        ComparisonDirection::Lt => [CmpIPredicate::Slt, CmpIPredicate::Ult],
    };
    arith::CmpI::build(b, lhs, rhs, if is_signed(element) { signed } else { unsigned })
}

/// `constant op x`
pub(super) fn constant_then(
    b: &mut Builder<'_>,
    def: &'static OpDef,
    constant: i64,
    x: ValueId,
) -> ValueId {
    let constant = int(b, constant, x);
    direct(b, def, &[constant, x])
}

/// `x / 0` has all bits set and `x % 0` is `x`. Dividing the least integer by 1 instead of -1 gives
/// the wrapped quotient, and the remainder 0.
fn divide(
    b: &mut Builder<'_>,
    element: Type,
    operands: &[Operand],
    wants_remainder: bool,
) -> ValueId {
    let (x, y) = (operands[0].value, operands[1].value);
    let defs = if is_signed(element) {
        [arith::DivSI::DEF, arith::RemSI::DEF]
    } else {
        [arith::DivUI::DEF, arith::RemUI::DEF]
    };
    let def = defs[usize::from(wants_remainder)];
    if operands[1]
        .constant
        .as_ref()
        .and_then(Attr::as_int)
        .is_some_and(|divisor| divisor != 0 && divisor != -1)
    {
        return direct(b, def, &[x, y]);
    }
    let by_zero = test(b, y, CmpIPredicate::Eq, 0);
    // The least integer over -1 would trap too. Testing only the divisor lets a loop hoist the tests.
    let by_minus_one = is_signed(element).then(|| test(b, y, CmpIPredicate::Eq, -1));
    let would_trap = by_minus_one.map_or(by_zero, |other| arith::OrI::build(b, by_zero, other));
    let one = int(b, 1, y);
    let safe = arith::Select::build(b, would_trap, one, y);
    let mut result = direct(b, def, &[x, safe]);
    if let Some(by_minus_one) = by_minus_one.filter(|_| !wants_remainder) {
        let zero = int(b, 0, x);
        let negated = arith::SubI::build(b, zero, x);
        result = arith::Select::build(b, by_minus_one, negated, result);
    }
    let fallback = if wants_remainder { x } else { int(b, -1, x) };
    arith::Select::build(b, by_zero, fallback, result)
}

/// A shift by the width or more shifts every bit out.
fn shift(b: &mut Builder<'_>, def: &'static OpDef, element: Type, operands: &[Operand]) -> ValueId {
    let (x, amount, width) =
        (operands[0].value, operands[1].value, i64::from(element.bits().unwrap_or(64)));
    if operands[1]
        .constant
        .as_ref()
        .and_then(Attr::as_int)
        .is_some_and(|amount| (0..width).contains(&amount))
    {
        return direct(b, def, &[x, amount]);
    }
    let limited = constant_then(b, arith::MinUI::DEF, width - 1, amount);
    let shifted = direct(b, def, &[x, limited]);
    if def == arith::ShRSI::DEF {
        return shifted;
    }
    let (is_within, zero) = (test(b, amount, CmpIPredicate::Ult, width), int(b, 0, x));
    arith::Select::build(b, is_within, shifted, zero)
}

/// By squaring, one bit of the exponent at a time. A negative power is 0, unless the base is 1 or
/// -1, for which the wrapped product is already right.
fn power(b: &mut Builder<'_>, element: Type, base: ValueId, exponent: ValueId) -> ValueId {
    let (ty, one) = (b.ty(base), int(b, 1, base));
    let body = b.build_region(&[Type::INDEX, ty, ty, ty], |b, state| {
        let (product, square, bits) = (state[1], state[2], state[3]);
        let (lowest, larger) =
            (arith::AndI::build(b, bits, one), arith::MulI::build(b, product, square));
        let is_set = test(b, lowest, CmpIPredicate::Ne, 0);
        let product = arith::Select::build(b, is_set, larger, product);
        let next =
            [product, arith::MulI::build(b, square, square), arith::ShRUI::build(b, bits, one)];
        scf::Yield::build(b, &next);
    });
    let [start, end, step] = [0, element.bits().unwrap_or(64).into(), 1]
        .map(|bound| arith::Constant::int(b, bound, Type::INDEX));
    let squaring = scf::For::build(b, start, end, step, &[one, base, exponent], body);
    let product = b.results(squaring)[0];
    if !is_signed(element) {
        return product;
    }
    let (magnitude, zero) = (math::AbsI::build(b, base), int(b, 0, base));
    let (is_negative, is_not_unit) =
        (test(b, exponent, CmpIPredicate::Slt, 0), test(b, magnitude, CmpIPredicate::Ne, 1));
    let vanishes = arith::AndI::build(b, is_negative, is_not_unit);
    arith::Select::build(b, vanishes, zero, product)
}

#[test]
fn there_is_code_for_just_the_ops_that_are_legal() {
    let coded = TWINS.iter().map(|twin| twin.0).chain(COMPOSED.iter().map(|composed| composed.0));
    let legal = crate::analysis::pointwise::ON_INTEGERS.iter().copied();
    assert!(foldhash::HashSet::from_iter(coded) == legal.collect());
}
