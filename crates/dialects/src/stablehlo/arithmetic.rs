//! Elementwise ops whose operands and result all have one type.

use downhaul_ir::attr::I32;
use downhaul_ir::decl::Directive;
use downhaul_ir::text::{Draft, Parsed, Parser};
use downhaul_ir::{Attr, Check, Op, OpDef, Type, op, require};

use super::ResultAccuracy;
use super::rules::*;
use super::syntax::ONE_TYPE;
use super::types::*;
use crate::quant::Quantized;

pub(super) const OPS: &[&OpDef] = &[Add::DEF, ReducePrecision::DEF];

/// Declares a family of ops with one signature and syntax, and the list of their definitions.
macro_rules! uniform {
    ($list:ident: $operands:tt $attrs:tt $syntax:literal;
        $($(#[$doc:meta])+ $name:literal $view:ident $rule:ident $($extra:ident)?;)*
    ) => {
        pub(super) const $list: &[&OpDef] = &[$($view::DEF),*];
        $(uniform!(@one $(#[$doc])+ $name $view $rule $operands $attrs $syntax $($extra)?);)*
    };
    (@one $(#[$doc:meta])+ $name:literal $view:ident $rule:ident ($($operand:ident),+) $attrs:tt
        $syntax:literal $($extra:ident)?
    ) => {
        op! {
            $(#[$doc])+
            concat!("stablehlo.", $name) $view($($operand: $rule),+) $attrs -> (result: $rule)
            traits(PURE, ELEMENTWISE $(, $extra)?)
            syntax $syntax
            infer(|op| like_operands(*op))
            ensures {
                C1 "Operands and result have one type, apart from quantization parameters."
                    => |op| one_type(*op),
            }
        }
    };
}

uniform! { UNARY: (operand) {} "$operand $attrs : $ONE_TYPE";
    /// Rounds up to an integer.
    "ceil" Ceil REALS;
    /// Counts the zero bits above the highest set bit.
    "count_leading_zeros" CountLeadingZeros INTEGERS;
    /// Rounds down to an integer.
    "floor" Floor REALS;
    /// Changes the sign.
    "negate" Negate NUMBERS;
    /// Flips every bit.
    "not" Not BITS;
    /// Counts the set bits.
    "popcnt" Popcnt INTEGERS;
    /// Rounds to the nearest integer, and halves away from zero.
    "round_nearest_afz" RoundNearestAfz REALS;
    /// Rounds to the nearest integer, and halves to the even one.
    "round_nearest_even" RoundNearestEven REALS;
    /// Gives `x / |x|`, and keeps zeros and NaN.
    "sign" Sign SIGNED_NUMBERS;
}

uniform! { TRANSCENDENTAL: (operand) { result_accuracy: ResultAccuracy = &ResultAccuracy::DEFAULT }
    "$operand $attrs : $ONE_TYPE";
    /// The cube root.
    "cbrt" Cbrt INEXACT;
    /// The cosine of an angle in radians.
    "cosine" Cosine INEXACT;
    /// `2^x`, exact where `x` is an integer.
    "exp2" Exp2 INEXACT;
    /// `e^x`.
    "exponential" Exponential INEXACT;
    /// `e^x - 1`, accurate near zero.
    "exponential_minus_one" ExponentialMinusOne INEXACT;
    /// The natural logarithm.
    "log" Log INEXACT;
    /// The logarithm to base 2, exact for a power of two.
    "log2" Log2 INEXACT;
    /// `log(1 + x)`, accurate near zero.
    "log_plus_one" LogPlusOne INEXACT;
    /// `1 / (1 + e^-x)`.
    "logistic" Logistic INEXACT;
    /// `1 / sqrt(x)`.
    "rsqrt" Rsqrt INEXACT;
    /// The sine of an angle in radians.
    "sine" Sine INEXACT;
    /// The square root.
    "sqrt" Sqrt INEXACT;
    /// The tangent of an angle in radians.
    "tan" Tan INEXACT;
    /// The hyperbolic tangent.
    "tanh" Tanh INEXACT;
}

uniform! { BINARY: (lhs, rhs) {} "$lhs, $rhs $attrs : $ONE_TYPE";
    /// The bits set in both.
    "and" And BITS COMMUTATIVE;
    /// The angle of the point whose x is `rhs` and whose y is `lhs`.
    "atan2" Atan2 INEXACT;
    /// The quotient, which for integers is rounded toward zero.
    "divide" Divide NUMBERS;
    /// The larger of the two, or NaN if either is.
    "maximum" Maximum TENSOR COMMUTATIVE;
    /// The smaller of the two, or NaN if either is.
    "minimum" Minimum TENSOR COMMUTATIVE;
    /// The product, which for booleans is their conjunction.
    "multiply" Multiply TENSOR COMMUTATIVE;
    /// The bits set in either.
    "or" Or BITS COMMUTATIVE;
    /// `lhs` raised to `rhs`.
    "power" Power NUMBERS;
    /// What a division leaves, with the sign of `lhs`.
    "remainder" Remainder NUMBERS;
    /// Moves the bits of `lhs` up by `rhs` places.
    "shift_left" ShiftLeft INTEGERS;
    /// Moves the bits of `lhs` down by `rhs` places, repeating the highest.
    "shift_right_arithmetic" ShiftRightArithmetic INTEGERS;
    /// Moves the bits of `lhs` down by `rhs` places, filling with zeros.
    "shift_right_logical" ShiftRightLogical INTEGERS;
    /// The difference.
    "subtract" Subtract NUMBERS;
    /// The bits set in exactly one.
    "xor" Xor BITS COMMUTATIVE;
}

uniform! { TERNARY: (a, b, c) {} "$a, $b, $c $attrs : $ONE_TYPE";
    /// `a * b + c`, rounded once.
    "fma" Fma FLOATS;
}

op! {
    /// The sum, which for booleans is their disjunction.
    "stablehlo.add" Add(lhs: ANY_TENSOR, rhs: ANY_TENSOR) -> (result: ANY_TENSOR)
    traits(PURE, ELEMENTWISE, COMMUTATIVE)
    syntax "$lhs, $rhs $attrs : $ONE_TYPE"
    infer(|op| like_operands(*op))
    ensures {
        C1 "Operands and result have one shape and, unless quantized, one element type." => |op| {
            match all_types(*op).any(|ty| Quantized::of(ty).is_some()) {
                true => same_shapes(all_types(*op)),
                false => one_type(*op),
            }
        },
        C2 "If one of the operands and the result is quantized, all are." => |op| {
            quantized_alike(*op, "being quantized", |ty| Quantized::of(ty).is_some())
        },
        C3 "Quantized operands and results have one storage type." => |op| {
            quantized_alike(*op, "storage type", |ty| Quantized::of(ty).map(|quantized| quantized.storage))
        },
        C4 "Quantized operands and results have one expressed type." => |op| {
            quantized_alike(*op, "expressed type", |ty| Quantized::of(ty).map(|quantized| quantized.expressed))
        },
        C5 "The result is quantized per axis exactly when an operand is." => |op| {
            let per_axis = |ty| Quantized::axis_of(ty).is_some();
            let (lhs, rhs, result) = (op.lhs().ty(), op.rhs().ty(), op.result().ty());
            let agrees = (per_axis(lhs) || per_axis(rhs)) == per_axis(result);
            require!(agrees, "the operands are {lhs} and {rhs}, but the result is {result}")
        },
        C6 "If `lhs` is quantized per axis, the result is along the same axis."
            => |op| keeps_axis(op.lhs().ty(), op.result().ty()),
        C7 "If `rhs` is quantized per axis, the result is along the same axis."
            => |op| keeps_axis(op.rhs().ty(), op.result().ty()),
    }

    /// Rounds to a float format with fewer bits, and widens the value again.
    "stablehlo.reduce_precision" ReducePrecision(operand: REALS) {
        exponent_bits: I32,
        mantissa_bits: I32,
    } -> (output: REALS)
    traits(PURE, ELEMENTWISE)
    syntax "$operand, format = $FORMAT $attrs : $ONE_TYPE"
    infer(|op| like_operands(*op))
    requires {
        C2 "There is at least one exponent bit."
            => |op| positive("exponent_bits", &[op.exponent_bits()]),
        C3 "The number of mantissa bits is not negative."
            => |op| at_least("mantissa_bits", &[op.mantissa_bits()], 0),
    }
    ensures {
        C1 "The result has the operand's type, apart from quantization parameters."
            => |op| one_type(*op),
    }
}

#[inline]
fn quantized_alike<T: PartialEq>(op: Op<'_>, what: &str, property: impl Fn(Type) -> T) -> Check {
    let result = op.result(0).ty();
    types_of(op.operands()).try_for_each(|ty| {
        require!(
            ty == result || property(ty) == property(result),
            "{ty} and {result} differ in {what}"
        )
    })
}

fn keeps_axis(operand: Type, result: Type) -> Check {
    let axis = Quantized::axis_of(operand);
    let is_kept = axis.is_none() || axis == Quantized::axis_of(result);
    require!(is_kept, "{operand} and {result} are quantized along different axes")
}

/// `e8m23`
const FORMAT: Directive = Directive::new(parse_format, |op, p| {
    if let Some(op) = op.get::<ReducePrecision>() {
        write!(p, "e{}m{}", op.exponent_bits(), op.mantissa_bits());
    }
})
.spelling(&["exponent_bits", "mantissa_bits"]);

fn parse_format<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let start = p.offset();
    let digits = p.word()?.strip_prefix('e').and_then(|rest| rest.split_once('m'));
    let bits = digits.and_then(|(e, m)| e.parse::<i32>().ok().zip(m.parse::<i32>().ok()));
    let (exponent, mantissa) =
        bits.ok_or_else(|| p.error_at(start, "expected a format such as e8m23"))?;
    draft.set_attr("exponent_bits", Attr::int(exponent.into(), Type::I32));
    draft.set_attr("mantissa_bits", Attr::int(mantissa.into(), Type::I32));
    Ok(())
}
