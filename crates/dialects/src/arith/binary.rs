//! Arithmetic and bitwise ops, whose operands all have one type.

use downhaul_ir::decl::one;
use downhaul_ir::{OpDef, Type, op};
use smallvec::smallvec;

use super::rules::{BOOLS, FLOATS, INTEGERS, has_type, one_type};
use super::{FastMath, Overflow};
use crate::flags::Flag;

/// Declares a family of ops that differ only in name, prose and traits.
macro_rules! binary {
    ($family:ident: $rule:ident $attrs:tt $syntax:literal
        $(#[doc = $doc:literal] $name:literal $view:ident $($trait:ident)?;)*
    ) => {
        pub(super) const $family: &[&OpDef] = &[$($view::DEF),*];
        op! {$(
            #[doc = $doc]
            $name $view(lhs: $rule, rhs: $rule) $attrs -> (result: $rule)
            traits(PURE, ELEMENTWISE $(, $trait)?)
            syntax $syntax
            infer(|op| one(op.lhs().ty()))
            ensures { types "The operands and the result have one type." => |op| one_type(*op), }
        )*}
    };
}

binary! {
    WRAPPING: INTEGERS { overflowFlags: Overflow = Overflow::NONE }
    "$lhs, $rhs $(overflow$overflowFlags)? $attrs : $type(lhs, rhs, result)"
    /// The wrapping sum.
    "arith.addi" AddI COMMUTATIVE;
    /// The wrapping difference.
    "arith.subi" SubI;
    /// The wrapping product.
    "arith.muli" MulI COMMUTATIVE;
    /// Shifts left. A shift by the width or more is poison.
    "arith.shli" ShLI;
}

binary! {
    EXACT: INTEGERS { isExact: Flag = false }
    "$lhs, $rhs $(exact$isExact)? $attrs : $type(lhs, rhs, result)"
    /// The signed quotient, rounded towards zero. Division by zero and overflow are undefined.
    "arith.divsi" DivSI;
    /// The unsigned quotient, rounded down. Division by zero is undefined.
    "arith.divui" DivUI;
    /// Shifts right, copying the sign bit. A shift by the width or more is poison.
    "arith.shrsi" ShRSI;
    /// Shifts right, filling with zeros. A shift by the width or more is poison.
    "arith.shrui" ShRUI;
}

binary! {
    INTEGER: INTEGERS {} "$lhs, $rhs $attrs : $type(lhs, rhs, result)"
    /// The signed quotient, rounded up.
    "arith.ceildivsi" CeilDivSI;
    /// The unsigned quotient, rounded up.
    "arith.ceildivui" CeilDivUI;
    /// The signed quotient, rounded down.
    "arith.floordivsi" FloorDivSI;
    /// The signed remainder, which has the sign of `lhs`. Division by zero is undefined.
    "arith.remsi" RemSI;
    /// The unsigned remainder. Division by zero is undefined.
    "arith.remui" RemUI;
    /// Bitwise and.
    "arith.andi" AndI COMMUTATIVE;
    /// Bitwise or.
    "arith.ori" OrI COMMUTATIVE;
    /// Bitwise exclusive or.
    "arith.xori" XOrI COMMUTATIVE;
    /// The greater operand, as signed integers.
    "arith.maxsi" MaxSI COMMUTATIVE;
    /// The greater operand, as unsigned integers.
    "arith.maxui" MaxUI COMMUTATIVE;
    /// The lesser operand, as signed integers.
    "arith.minsi" MinSI COMMUTATIVE;
    /// The lesser operand, as unsigned integers.
    "arith.minui" MinUI COMMUTATIVE;
}

binary! {
    FLOAT: FLOATS { fastmath: FastMath = FastMath::NONE }
    "$lhs, $rhs $(fastmath$fastmath)? $attrs : $type(lhs, rhs, result)"
    /// The sum.
    "arith.addf" AddF COMMUTATIVE;
    /// The difference.
    "arith.subf" SubF;
    /// The product.
    "arith.mulf" MulF COMMUTATIVE;
    /// The quotient.
    "arith.divf" DivF;
    /// The remainder of a division rounded towards zero.
    "arith.remf" RemF;
    /// The greater operand, or NaN if either is. -0 is less than +0.
    "arith.maximumf" MaximumF COMMUTATIVE;
    /// The lesser operand, or NaN if either is. -0 is less than +0.
    "arith.minimumf" MinimumF COMMUTATIVE;
    /// The greater operand, ignoring one that is NaN.
    "arith.maxnumf" MaxNumF COMMUTATIVE;
    /// The lesser operand, ignoring one that is NaN.
    "arith.minnumf" MinNumF COMMUTATIVE;
}

pub(super) const OTHER: &[&OpDef] =
    &[NegF::DEF, AddUIExtended::DEF, MulSIExtended::DEF, MulUIExtended::DEF];

op! {
    /// Flips the sign.
    "arith.negf" NegF(operand: FLOATS) { fastmath: FastMath = FastMath::NONE } -> (result: FLOATS)
    traits(PURE, ELEMENTWISE)
    syntax "$operand $(fastmath$fastmath)? $attrs : $type(operand, result)"
    infer(|op| one(op.operand().ty()))
    ensures { types "The operand and the result have one type." => |op| one_type(*op), }

    /// The wrapping sum, and whether it carried.
    "arith.addui_extended" AddUIExtended(lhs: INTEGERS, rhs: INTEGERS)
        -> (sum: INTEGERS, overflow: BOOLS)
    traits(PURE, ELEMENTWISE, COMMUTATIVE)
    syntax "$lhs, $rhs $attrs : $type(lhs, rhs, sum), $type(overflow)"
    infer(|op| Ok(smallvec![op.lhs().ty(), op.lhs().ty().with_element(Type::I1)]))
    ensures {
        types "The operands and `sum` have one type, and `overflow` has their shape." => |op| {
            let ty = op.lhs().ty();
            has_type(op.rhs(), ty)?;
            has_type(op.sum(), ty)?;
            has_type(op.overflow(), ty.with_element(Type::I1))
        },
    }
}

macro_rules! extended_products {
    ($(#[doc = $doc:literal] $name:literal $view:ident;)*) => {
        op! {$(
            #[doc = $doc]
            $name $view(lhs: INTEGERS, rhs: INTEGERS) -> (low: INTEGERS, high: INTEGERS)
            traits(PURE, ELEMENTWISE, COMMUTATIVE)
            syntax "$lhs, $rhs $attrs : $type(lhs, rhs, low, high)"
            infer(|op| Ok(smallvec![op.lhs().ty(); 2]))
            ensures { types "The operands and the results have one type." => |op| one_type(*op), }
        )*}
    };
}

extended_products! {
    /// Both halves of the full signed product.
    "arith.mulsi_extended" MulSIExtended;
    /// Both halves of the full unsigned product.
    "arith.mului_extended" MulUIExtended;
}
