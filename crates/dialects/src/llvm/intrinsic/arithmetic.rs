//! Intrinsics that compute on scalars, and on vectors lane by lane.

use downhaul_ir::attr::Bool;
use downhaul_ir::decl::{Slot, one};
use downhaul_ir::{OpDef, Type, TypeRule, op, require};

use super::Intrinsic;
use crate::llvm::rules::*;
use crate::llvm::{FastMath, structure};

/// Declares intrinsics whose operands and result all have one type, in groups of one signature.
macro_rules! uniform {
    ($family:ident: $rule:ident; $(
        $operands:tt $attrs:tt $syntax:literal { $($(#[$doc:meta])* $name:literal $view:ident,)* }
    )*) => {
        pub(in crate::llvm) const $family: &[&OpDef] = &[$($($view::DEF,)*)*];
        op! {$($(
            $(#[$doc])*
            $name $view $operands $attrs -> (res: $rule)
            traits(PURE)
            implements(Intrinsic::on_first($name))
            syntax $syntax
            infer(|op| like_first(*op))
            requires { operands "The operands have one type." => |op| same_operands(*op), }
            ensures { result_type "The result has the operands' type." => |op| inferred_exactly(*op), }
        )*)*}
    };
}

uniform! {
    FLOAT_INTRINSICS: FLOATS;
    (a: FLOATS) { fastmathFlags: FastMath = FastMath::NONE } "($a) $attrs : $signature" {
        /// Clears the sign.
        "llvm.intr.fabs" FAbs,
        /// The square root.
        "llvm.intr.sqrt" Sqrt,
        /// Rounds up to a whole number.
        "llvm.intr.ceil" FCeil,
        /// Rounds down to a whole number.
        "llvm.intr.floor" FFloor,
        /// Rounds towards zero to a whole number.
        "llvm.intr.trunc" FTrunc,
        /// Rounds to the nearest whole number, with ties away from zero.
        "llvm.intr.round" Round,
        /// Rounds to the nearest whole number, with ties to even.
        "llvm.intr.roundeven" RoundEven,
        /// Rounds to a whole number in the current rounding mode.
        "llvm.intr.rint" Rint,
        /// Like `rint`, but never signals that the result is inexact.
        "llvm.intr.nearbyint" NearbyInt,
        /// 10 to the power of the operand.
        "llvm.intr.exp10" Exp10,
        /// e to the power of the operand.
        "llvm.intr.exp" Exp,
        /// 2 to the power of the operand.
        "llvm.intr.exp2" Exp2,
        /// The natural logarithm.
        "llvm.intr.log" Log,
        /// The logarithm to base 2.
        "llvm.intr.log2" Log2,
        /// The logarithm to base 10.
        "llvm.intr.log10" Log10,
        /// The sine.
        "llvm.intr.sin" Sin,
        /// The cosine.
        "llvm.intr.cos" Cos,
        /// The tangent.
        "llvm.intr.tan" Tan,
        /// The inverse sine.
        "llvm.intr.asin" ASin,
        /// The inverse cosine.
        "llvm.intr.acos" ACos,
        /// The inverse tangent.
        "llvm.intr.atan" ATan,
        /// The hyperbolic sine.
        "llvm.intr.sinh" Sinh,
        /// The hyperbolic cosine.
        "llvm.intr.cosh" Cosh,
        /// The hyperbolic tangent.
        "llvm.intr.tanh" Tanh,
    }
    (a: FLOATS, b: FLOATS) { fastmathFlags: FastMath = FastMath::NONE }
    "($a, $b) $attrs : $signature" {
        /// `a` with the sign of `b`.
        "llvm.intr.copysign" CopySign,
        /// `a` to the power of `b`.
        "llvm.intr.pow" Pow,
        /// The angle of the point (`b`, `a`).
        "llvm.intr.atan2" ATan2,
        /// The larger operand, ignoring a NaN.
        "llvm.intr.maxnum" MaxNum,
        /// The smaller operand, ignoring a NaN.
        "llvm.intr.minnum" MinNum,
        /// The larger operand, or NaN if either is.
        "llvm.intr.maximum" Maximum,
        /// The smaller operand, or NaN if either is.
        "llvm.intr.minimum" Minimum,
    }
    (a: FLOATS, b: FLOATS, c: FLOATS) { fastmathFlags: FastMath = FastMath::NONE }
    "($a, $b, $c) $attrs : $signature" {
        /// `a * b + c`, rounded once.
        "llvm.intr.fma" FMA,
        /// `a * b + c`, rounded once if the processor can do that quickly.
        "llvm.intr.fmuladd" FMulAdd,
    }
}

uniform! {
    INTEGER_INTRINSICS: INTEGERS;
    (a: INTEGERS) {} "($a) $attrs : $signature" {
        /// Counts the set bits.
        "llvm.intr.ctpop" CtPop,
        /// Reverses the bits.
        "llvm.intr.bitreverse" BitReverse,
    }
    (a: WORDS) {} "($a) $attrs : $signature" {
        /// Reverses the bytes.
        "llvm.intr.bswap" ByteSwap,
    }
    (a: INTEGERS, b: INTEGERS) {} "($a, $b) $attrs : $signature" {
        /// The larger signed integer.
        "llvm.intr.smax" SMax,
        /// The smaller signed integer.
        "llvm.intr.smin" SMin,
        /// The larger unsigned integer.
        "llvm.intr.umax" UMax,
        /// The smaller unsigned integer.
        "llvm.intr.umin" UMin,
        /// The nearest signed integer to the sum.
        "llvm.intr.sadd.sat" SAddSat,
        /// The nearest unsigned integer to the sum.
        "llvm.intr.uadd.sat" UAddSat,
        /// The nearest signed integer to the difference.
        "llvm.intr.ssub.sat" SSubSat,
        /// The nearest unsigned integer to the difference.
        "llvm.intr.usub.sat" USubSat,
        /// The nearest signed integer to `a` shifted left.
        "llvm.intr.sshl.sat" SShlSat,
        /// The nearest unsigned integer to `a` shifted left.
        "llvm.intr.ushl.sat" UShlSat,
    }
    (a: INTEGERS, b: INTEGERS, c: INTEGERS) {} "($a, $b, $c) $attrs : $signature" {
        /// The high half of `a:b` shifted left by `c` modulo the width.
        "llvm.intr.fshl" Fshl,
        /// The low half of `a:b` shifted right by `c` modulo the width.
        "llvm.intr.fshr" Fshr,
    }
}

const WORDS: TypeRule = TypeRule::new("integers of an even number of bytes", |ty| {
    (INTEGERS.accepts)(ty) && ty.element().bits().is_some_and(|bits| bits % 16 == 0)
});

macro_rules! with_overflow {
    ($($(#[$doc:meta])* $name:literal $view:ident,)*) => {
        pub(in crate::llvm) const OVERFLOW_INTRINSICS: &[&OpDef] = &[$($view::DEF),*];
        op! {$(
            $(#[$doc])*
            $name $view(a: INTEGERS, b: INTEGERS) -> (res: SIZED)
            traits(PURE)
            implements(Intrinsic::on_first($name))
            infer(|op| one(structure(&[op.a().ty(), op.a().ty().with_element(Type::I1)])))
            requires { operands "The operands have one type." => |op| same_operands(*op), }
            ensures {
                result_type "The result is a struct of the operands' type and an i1 for each lane."
                    => |op| inferred_exactly(*op),
            }
        )*}
    };
}

with_overflow! {
    /// The sum, and whether it overflowed as a signed integer.
    "llvm.intr.sadd.with.overflow" SAddWithOverflow,
    /// The sum, and whether it overflowed as an unsigned integer.
    "llvm.intr.uadd.with.overflow" UAddWithOverflow,
    /// The difference, and whether it overflowed as a signed integer.
    "llvm.intr.ssub.with.overflow" SSubWithOverflow,
    /// The difference, and whether it overflowed as an unsigned integer.
    "llvm.intr.usub.with.overflow" USubWithOverflow,
    /// The product, and whether it overflowed as a signed integer.
    "llvm.intr.smul.with.overflow" SMulWithOverflow,
    /// The product, and whether it overflowed as an unsigned integer.
    "llvm.intr.umul.with.overflow" UMulWithOverflow,
}

macro_rules! with_poison_flag {
    ($($(#[$doc:meta])* $name:literal $view:ident $flag:ident,)*) => {
        pub(in crate::llvm) const SCALAR_INTRINSICS: &[&OpDef] = &[$($view::DEF,)* PowI::DEF];
        op! {$(
            $(#[$doc])*
            $name $view(a: INTEGERS) { $flag: Bool } -> (res: INTEGERS)
            traits(PURE)
            implements(Intrinsic::on_first($name).passing(&[(1, stringify!($flag))]))
            infer(|op| like_first(*op))
            ensures { result_type "The result has the operand's type." => |op| inferred_exactly(*op), }
        )*}
    };
}

with_poison_flag! {
    /// The magnitude of a signed integer.
    "llvm.intr.abs" Abs is_int_min_poison,
    /// Counts the zeros above the highest set bit.
    "llvm.intr.ctlz" CountLeadingZeros is_zero_poison,
    /// Counts the zeros below the lowest set bit.
    "llvm.intr.cttz" CountTrailingZeros is_zero_poison,
}

op! {
    /// `val` to a whole power.
    "llvm.intr.powi" PowI(val: FLOATS, power: INTEGER) { fastmathFlags: FastMath = FastMath::NONE }
        -> (res: FLOATS)
    traits(PURE)
    implements(Intrinsic::new("llvm.powi", &[Slot::Operand(0), Slot::Operand(1)]))
    syntax "($val, $power) $attrs : $signature"
    infer(|op| like_first(*op))
    requires {
        power "The power is an i32, as the C library takes it." => |op| {
            require!(op.power().ty() == Type::I32, "the power is {}", op.power().ty())
        },
    }
    ensures { result_type "The result has the type of `val`." => |op| inferred_exactly(*op), }
}
