//! The `math` dialect: elementary functions and bit counts, on scalars and elementwise.

use downhaul_ir::decl::one;
use downhaul_ir::{Dialect, OpDef, Type, op};

use crate::arith::FastMath;
use crate::arith::rules::{BOOLS, FLOATS, INTEGERS, has_type, one_type, same_shape};

pub static DIALECT: Dialect =
    Dialect::new("math", &[UNARY, BINARY, TERNARY, INTEGER, TESTS, &[FPowI::DEF]]);

/// Declares a family of functions that differ only in name and prose.
macro_rules! functions {
    ($family:ident: $operands:tt $attrs:tt -> $rule:ident $syntax:literal
        $(#[doc = $doc:literal] $name:literal $view:ident;)*
    ) => {
        const $family: &[&OpDef] = &[$($view::DEF),*];
        op! {$(
            #[doc = $doc]
            $name $view $operands $attrs -> (result: $rule)
            traits(PURE, ELEMENTWISE)
            syntax $syntax
            infer(|op| one(op.operands().at(0).ty()))
            ensures { types "The operands and the result have one type." => |op| one_type(*op), }
        )*}
    };
}

functions! {
    UNARY: (operand: FLOATS) { fastmath: FastMath = FastMath::NONE } -> FLOATS
    "$operand $(fastmath$fastmath)? $attrs : $type(operand, result)"
    /// The absolute value.
    "math.absf" AbsF;
    /// The square root.
    "math.sqrt" Sqrt;
    /// The reciprocal of the square root.
    "math.rsqrt" Rsqrt;
    /// The cube root.
    "math.cbrt" Cbrt;
    /// Rounds down to a whole number.
    "math.floor" Floor;
    /// Rounds up to a whole number.
    "math.ceil" Ceil;
    /// Rounds towards zero to a whole number.
    "math.trunc" Trunc;
    /// Rounds to the nearest whole number, ties away from zero.
    "math.round" Round;
    /// Rounds to the nearest whole number, ties to even.
    "math.roundeven" RoundEven;
    /// e to the power of the operand.
    "math.exp" Exp;
    /// 2 to the power of the operand.
    "math.exp2" Exp2;
    /// `exp(x) - 1`, accurate near zero.
    "math.expm1" ExpM1;
    /// The natural logarithm.
    "math.log" Log;
    /// The logarithm to base 2.
    "math.log2" Log2;
    /// `log(1 + x)`, accurate near zero.
    "math.log1p" Log1p;
    /// The hyperbolic tangent.
    "math.tanh" Tanh;
    /// The sine.
    "math.sin" Sin;
    /// The cosine.
    "math.cos" Cos;
    /// The tangent.
    "math.tan" Tan;
    /// The logarithm to base 10.
    "math.log10" Log10;
    /// The inverse sine.
    "math.asin" Asin;
    /// The inverse cosine.
    "math.acos" Acos;
    /// The inverse tangent.
    "math.atan" Atan;
    /// The hyperbolic sine.
    "math.sinh" Sinh;
    /// The hyperbolic cosine.
    "math.cosh" Cosh;
    /// The inverse hyperbolic sine.
    "math.asinh" Asinh;
    /// The inverse hyperbolic cosine.
    "math.acosh" Acosh;
    /// The inverse hyperbolic tangent.
    "math.atanh" Atanh;
    /// The error function.
    "math.erf" Erf;
    /// `1 - erf(x)`, accurate for large operands.
    "math.erfc" Erfc;
}

functions! {
    BINARY: (lhs: FLOATS, rhs: FLOATS) { fastmath: FastMath = FastMath::NONE } -> FLOATS
    "$lhs, $rhs $(fastmath$fastmath)? $attrs : $type(lhs, rhs, result)"
    /// The magnitude of `lhs` with the sign of `rhs`.
    "math.copysign" CopySign;
    /// `lhs` to the power of `rhs`.
    "math.powf" PowF;
    /// The angle of the point whose y is `lhs` and whose x is `rhs`.
    "math.atan2" Atan2;
}

functions! {
    TERNARY: (a: FLOATS, b: FLOATS, c: FLOATS) { fastmath: FastMath = FastMath::NONE } -> FLOATS
    "$a, $b, $c $(fastmath$fastmath)? $attrs : $type(a, b, c, result)"
    /// `a * b + c`, rounded once.
    "math.fma" Fma;
}

functions! {
    INTEGER: (operand: INTEGERS) {} -> INTEGERS "$operand $attrs : $type(operand, result)"
    /// The absolute value. That of the least integer is itself.
    "math.absi" AbsI;
    /// The number of leading zero bits.
    "math.ctlz" CountLeadingZeros;
    /// The number of trailing zero bits.
    "math.cttz" CountTrailingZeros;
    /// The number of set bits.
    "math.ctpop" CtPop;
}

macro_rules! tests {
    ($(#[doc = $doc:literal] $name:literal $view:ident;)*) => {
        const TESTS: &[&OpDef] = &[$($view::DEF),*];
        op! {$(
            #[doc = $doc]
            $name $view(operand: FLOATS) { fastmath: FastMath = FastMath::NONE } -> (result: BOOLS)
            traits(PURE, ELEMENTWISE)
            syntax "$operand $(fastmath$fastmath)? $attrs : $type(operand)"
            infer(|op| one(op.operand().ty().with_element(Type::I1)))
            ensures {
                types "The result has the operand's shape." => |op| same_shape(op.operand().ty(), op.result().ty()),
            }
        )*}
    };
}

tests! {
    /// Whether the operand is a NaN.
    "math.isnan" IsNaN;
    /// Whether the operand is an infinity of either sign.
    "math.isinf" IsInf;
    /// Whether the operand is neither of those.
    "math.isfinite" IsFinite;
}

op! {
    /// `lhs` to the power of a signed integer.
    "math.fpowi" FPowI(lhs: FLOATS, rhs: INTEGERS) { fastmath: FastMath = FastMath::NONE } -> (result: FLOATS)
    traits(PURE, ELEMENTWISE)
    syntax "$lhs, $rhs $(fastmath$fastmath)? $attrs : $type(lhs, result), $type(rhs)"
    infer(|op| one(op.lhs().ty()))
    ensures {
        types "The power has the shape of `lhs`, and the result its type." => |op| {
            same_shape(op.lhs().ty(), op.rhs().ty()).and(has_type(op.result(), op.lhs().ty()))
        },
    }
}
