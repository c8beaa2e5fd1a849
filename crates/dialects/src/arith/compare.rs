//! Comparisons, and the choice between two values.

use downhaul_ir::decl::{Directive, one};
use downhaul_ir::text::{Draft, Parsed, Parser, Printer};
use downhaul_ir::{Check, Op, OpDef, Type, TypeRule, enum_attr, op};

use super::FastMath;
use super::rules::{BOOLS, FLOATS, INTEGERS, has_type, same_shape};

pub(super) const COMPARISONS: &[&OpDef] = &[CmpI::DEF, CmpF::DEF, Select::DEF];

enum_attr! {
    /// `s` compares as signed integers and `u` as unsigned ones.
    pub enum CmpIPredicate(i64) {
        Eq = "eq", Ne = "ne", Slt = "slt", Sle = "sle", Sgt = "sgt", Sge = "sge",
        Ult = "ult", Ule = "ule", Ugt = "ugt", Uge = "uge",
    }
}

enum_attr! {
    /// With a NaN operand, an ordered comparison (`o`) is false and an unordered one (`u`) true.
    pub enum CmpFPredicate(i64) {
        False = "false", Oeq = "oeq", Ogt = "ogt", Oge = "oge", Olt = "olt", Ole = "ole",
        One = "one", Ord = "ord", Ueq = "ueq", Ugt = "ugt", Uge = "uge", Ult = "ult", Ule = "ule",
        Une = "une", Uno = "uno", True = "true",
    }
}

op! {
    /// Compares integers.
    "arith.cmpi" CmpI(lhs: INTEGERS, rhs: INTEGERS) { predicate: CmpIPredicate } -> (result: BOOLS)
    traits(PURE, ELEMENTWISE)
    syntax "$predicate, $lhs, $rhs $attrs : $type(lhs, rhs)"
    infer(|op| one(op.lhs().ty().with_element(Type::I1)))
    ensures { types "The operands have one type, and the result has their shape." => |op| compares(*op), }

    /// Compares floats.
    "arith.cmpf" CmpF(lhs: FLOATS, rhs: FLOATS) {
        predicate: CmpFPredicate,
        fastmath: FastMath = FastMath::NONE,
    } -> (result: BOOLS)
    traits(PURE, ELEMENTWISE)
    syntax "$predicate, $lhs, $rhs $(fastmath$fastmath)? $attrs : $type(lhs, rhs)"
    infer(|op| one(op.lhs().ty().with_element(Type::I1)))
    ensures { types "The operands have one type, and the result has their shape." => |op| compares(*op), }

    /// `true_value` where the condition holds, and `false_value` elsewhere.
    "arith.select" Select(condition: BOOLS, true_value: TypeRule::ANY, false_value: TypeRule::ANY)
        -> (result: TypeRule::ANY)
    traits(PURE, ELEMENTWISE)
    syntax "$condition, $true_value, $false_value $attrs : $SELECT_TYPES"
    infer(|op| one(op.true_value().ty()))
    ensures {
        types "Both values and the result have one type." => |op| {
            has_type(op.true_value(), op.result().ty())?;
            has_type(op.false_value(), op.result().ty())
        },
        condition "The condition is i1, or has the result's shape." => |op| match op.condition().ty() {
            ty if ty == Type::I1 => Ok(()),
            ty => same_shape(ty, op.result().ty()),
        },
    }
}

fn compares(op: Op<'_>) -> Check {
    has_type(op.operand(1), op.operand(0).ty())?;
    has_type(op.result(0), op.operand(0).ty().with_element(Type::I1))
}

/// The result's type, after the condition's unless that is `i1`.
const SELECT_TYPES: Directive = Directive::new(parse_select_types, print_select_types);

fn parse_select_types<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let first = p.ty()?;
    let (condition, value) = if p.eat(",") { (first, p.ty()?) } else { (Type::I1, first) };
    draft.set_results(&[value]);
    p.type_operands(draft, None, &[condition, value, value])
}

fn print_select_types(op: Op<'_>, p: &mut Printer) {
    if op.operand(0).ty() != Type::I1 {
        write!(p, "{}, ", op.operand(0).ty());
    }
    write!(p, "{}", op.result(0).ty());
}
