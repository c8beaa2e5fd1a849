//! Arithmetic, comparison and selection, on scalars and on vectors lane by lane.

use downhaul_ir::decl::one;
use downhaul_ir::{OpDef, Type, TypeRule, op};

use super::rules::*;
use super::{FCmpPredicate, FastMath, Flag, ICmpPredicate, Instruction, Overflow};
use super::{is_integer, is_pointer, lane_type, lanes};

/// Declares a family of binary ops, in groups that share their flags.
macro_rules! binary {
    ($family:ident: $rule:ident; $(
        $attrs:tt $syntax:literal { $($(#[$doc:meta])* $name:literal $view:ident,)* }
    )*) => {
        pub(super) const $family: &[&OpDef] = &[$($($view::DEF,)*)*];
        op! {$($(
            $(#[$doc])*
            $name $view(lhs: $rule, rhs: $rule) $attrs -> (res: $rule)
            traits(PURE)
            implements(Instruction::Uniform)
            syntax $syntax
            infer(|op| like_first(*op))
            requires { operands "The operands have one type." => |op| same_operands(*op), }
            ensures { result_type "The result has the operands' type." => |op| inferred_exactly(*op), }
        )*)*}
    };
}

binary! {
    INTEGER_ARITHMETIC: INTEGERS;
    { overflowFlags: Overflow = Overflow::NONE }
    "$lhs, $rhs $(overflow<$overflowFlags>)? $attrs : $type(lhs, rhs, res)" {
        /// Adds integers.
        "llvm.add" Add,
        /// Subtracts integers.
        "llvm.sub" Sub,
        /// Multiplies integers.
        "llvm.mul" Mul,
        /// Shifts left. A shift by the width or more is poison.
        "llvm.shl" Shl,
    }
    { isExact: Flag = false } "$(exact$isExact)? $lhs, $rhs $attrs : $type(lhs, rhs, res)" {
        /// Divides unsigned integers. The divisor must not be zero.
        "llvm.udiv" UDiv,
        /// Divides signed integers, towards zero. The quotient must exist and fit.
        "llvm.sdiv" SDiv,
        /// Shifts right, filling with zeros.
        "llvm.lshr" LShr,
        /// Shifts right, filling with the sign.
        "llvm.ashr" AShr,
    }
    { isDisjoint: Flag = false }
    "$(disjoint$isDisjoint)? $lhs, $rhs $attrs : $type(lhs, rhs, res)" {
        /// Bitwise or.
        "llvm.or" Or,
    }
    {} "$lhs, $rhs $attrs : $type(lhs, rhs, res)" {
        /// The remainder of `llvm.udiv`.
        "llvm.urem" URem,
        /// The remainder of `llvm.sdiv`.
        "llvm.srem" SRem,
        /// Bitwise and.
        "llvm.and" And,
        /// Bitwise exclusive or.
        "llvm.xor" XOr,
    }
}

binary! {
    FLOAT_ARITHMETIC: FLOATS;
    { fastmathFlags: FastMath = FastMath::NONE } "$lhs, $rhs $attrs : $type(lhs, rhs, res)" {
        /// Adds floats.
        "llvm.fadd" FAdd,
        /// Subtracts floats.
        "llvm.fsub" FSub,
        /// Multiplies floats.
        "llvm.fmul" FMul,
        /// Divides floats.
        "llvm.fdiv" FDiv,
        /// The remainder of a division towards zero, like C's `fmod`.
        "llvm.frem" FRem,
    }
}

pub(super) const SELECTION: &[&OpDef] =
    &[FNeg::DEF, ICmp::DEF, FCmp::DEF, Select::DEF, Freeze::DEF];

const COMPARABLE: TypeRule = TypeRule::new("an integer, a pointer or a 1-D vector of them", |ty| {
    is_integer(lane_type(ty)) || is_pointer(lane_type(ty))
});

op! {
    /// Flips the sign of a float.
    "llvm.fneg" FNeg(operand: FLOATS) { fastmathFlags: FastMath = FastMath::NONE } -> (res: FLOATS)
    traits(PURE)
    implements(Instruction::Uniform)
    syntax "$operand $attrs : $type(operand, res)"
    infer(|op| like_first(*op))
    ensures { result_type "The result has the operand's type." => |op| inferred_exactly(*op), }

    /// Compares integers or pointers.
    "llvm.icmp" ICmp(lhs: COMPARABLE, rhs: COMPARABLE) { predicate: ICmpPredicate } -> (res: BOOLS)
    traits(PURE)
    implements(Instruction::Uniform)
    syntax "\"$predicate\" $lhs, $rhs $attrs : $type(lhs, rhs)"
    infer(|op| one(op.lhs().ty().with_element(Type::I1)))
    requires { operands "The operands have one type." => |op| same_operands(*op), }
    ensures { result_type "The result has an i1 for each lane." => |op| inferred_exactly(*op), }

    /// Compares floats.
    "llvm.fcmp" FCmp(lhs: FLOATS, rhs: FLOATS) {
        predicate: FCmpPredicate,
        fastmathFlags: FastMath = FastMath::NONE,
    } -> (res: BOOLS)
    traits(PURE)
    implements(Instruction::Uniform)
    syntax "\"$predicate\" $lhs, $rhs $attrs : $type(lhs, rhs)"
    infer(|op| one(op.lhs().ty().with_element(Type::I1)))
    requires { operands "The operands have one type." => |op| same_operands(*op), }
    ensures { result_type "The result has an i1 for each lane." => |op| inferred_exactly(*op), }

    /// Chooses one of two values, as a whole or lane by lane.
    "llvm.select" Select(condition: BOOLS, trueValue: SIZED, falseValue: SIZED) {
        fastmathFlags: FastMath = FastMath::NONE,
    } -> (res: SIZED)
    traits(PURE)
    implements(Instruction::Mixed)
    syntax "$condition, $trueValue, $falseValue $attrs : $type(condition), \
        $type(trueValue, falseValue, res)"
    infer(|op| one(op.trueValue().ty()))
    requires {
        operands "Both choices have one type." => |op| {
            same_types("`falseValue` is", &[op.falseValue().ty()], &[op.trueValue().ty()])
        },
        lanes "A vector condition has as many lanes as the choices." => |op| {
            let condition = op.condition().ty();
            lanes(condition).map_or(Ok(()), |_| same_lanes(condition, op.trueValue().ty()))
        },
    }
    ensures { result_type "The result has the choices' type." => |op| inferred_exactly(*op), }

    /// Replaces poison with some fixed value.
    "llvm.freeze" Freeze(val: SIZED) -> (res: SIZED)
    traits(PURE)
    implements(Instruction::Uniform)
    syntax "$val $attrs : $type(val, res)"
    infer(|op| like_first(*op))
    ensures { result_type "The result has the operand's type." => |op| inferred_exactly(*op), }
}
