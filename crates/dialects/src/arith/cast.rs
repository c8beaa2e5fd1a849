//! Conversions between element types. None changes the shape.

use downhaul_ir::{Check, Op, OpDef, Type, TypeRule, enum_attr, op, require};

use super::rules::{FIXED_INTEGERS, FLOATS, INTEGERS, same_shape};
use super::{FastMath, Overflow};

macro_rules! casts {
    ($(#[doc = $doc:literal] $name:literal $view:ident($from:ident -> $to:ident) $attrs:tt
        $syntax:literal $($label:ident $text:literal => $check:expr),*;
    )*) => {
        pub(super) const CASTS: &[&OpDef] = &[$($view::DEF),*];
        op! {$(
            #[doc = $doc]
            $name $view(input: $from) $attrs -> (result: $to)
            traits(PURE, ELEMENTWISE)
            syntax $syntax
            ensures {
                shape "The result has the operand's shape." => |op| {
                    same_shape(op.input().ty(), op.result().ty())
                },
                $($label $text => |op| $check(*op),)*
            }
        )*}
    };
}

casts! {
    /// Widens an integer, copying its sign bit.
    "arith.extsi" ExtSI(FIXED_INTEGERS -> FIXED_INTEGERS) {}
    "$input $attrs : $type(input) to $type(result)"
    width "The result is wider than the operand." => widens;

    /// Widens an integer with zeros.
    "arith.extui" ExtUI(FIXED_INTEGERS -> FIXED_INTEGERS) {}
    "$input $attrs : $type(input) to $type(result)"
    width "The result is wider than the operand." => widens;

    /// Keeps the low bits of an integer.
    "arith.trunci" TruncI(FIXED_INTEGERS -> FIXED_INTEGERS)
    { overflowFlags: Overflow = Overflow::NONE }
    "$input $(overflow$overflowFlags)? $attrs : $type(input) to $type(result)"
    width "The result is narrower than the operand." => narrows;

    /// Widens a float.
    "arith.extf" ExtF(FLOATS -> FLOATS) { fastmath: FastMath = FastMath::NONE }
    "$input $(fastmath$fastmath)? $attrs : $type(input) to $type(result)"
    width "The result is wider than the operand." => widens;

    /// Rounds a float to a narrower type.
    "arith.truncf" TruncF(FLOATS -> FLOATS) {
        roundingmode: Rounding = Rounding::NearestEven,
        fastmath: FastMath = FastMath::NONE,
    }
    "$input $($roundingmode)? $(fastmath$fastmath)? $attrs : $type(input) to $type(result)"
    width "The result is narrower than the operand." => narrows;

    /// The float nearest to a signed integer.
    "arith.sitofp" SIToFP(FIXED_INTEGERS -> FLOATS) {}
    "$input $attrs : $type(input) to $type(result)";

    /// The float nearest to an unsigned integer.
    "arith.uitofp" UIToFP(FIXED_INTEGERS -> FLOATS) {}
    "$input $attrs : $type(input) to $type(result)";

    /// Rounds towards zero to a signed integer. The result is poison if it does not fit.
    "arith.fptosi" FPToSI(FLOATS -> FIXED_INTEGERS) {}
    "$input $attrs : $type(input) to $type(result)";

    /// Rounds towards zero to an unsigned integer. The result is poison if it does not fit.
    "arith.fptoui" FPToUI(FLOATS -> FIXED_INTEGERS) {}
    "$input $attrs : $type(input) to $type(result)";

    /// Converts to or from `index`, truncating or copying the sign bit.
    "arith.index_cast" IndexCast(INTEGERS -> INTEGERS) {}
    "$input $attrs : $type(input) to $type(result)"
    index "Exactly one of the operand and the result holds `index`." => crosses_index;

    /// Converts to or from `index`, truncating or filling with zeros.
    "arith.index_castui" IndexCastUI(INTEGERS -> INTEGERS) {}
    "$input $attrs : $type(input) to $type(result)"
    index "Exactly one of the operand and the result holds `index`." => crosses_index;

    /// Reads the same bits as another type.
    "arith.bitcast" Bitcast(NUMBERS -> NUMBERS) {}
    "$input $attrs : $type(input) to $type(result)"
    width "The result is as wide as the operand." => keeps_width;
}

enum_attr! {
    pub enum Rounding(i32) {
        NearestEven = "to_nearest_even", Downward = "downward", Upward = "upward",
        TowardZero = "toward_zero", NearestAway = "to_nearest_away",
    }
}

pub(super) const SCALING: &[&OpDef] = &[ScalingExtF::DEF, ScalingTruncF::DEF];

const SCALED: &str = "The scale and the result have the operand's shape.";

op! {
    /// Widens a float, and multiplies it by the power of two in `scale`.
    "arith.scaling_extf" ScalingExtF(input: FLOATS, scale: FLOATS) { fastmath: FastMath = FastMath::NONE }
        -> (result: FLOATS)
    traits(PURE, ELEMENTWISE)
    syntax "$input, $scale $(fastmath$fastmath)? $attrs : $type(input), $type(scale) to $type(result)"
    ensures {
        shape SCALED => |op| is_scaled(*op),
        width "The result is wider than the operand." => |op| widens(*op),
    }

    /// Divides a float by the power of two in `scale`, and rounds it to a narrower type.
    "arith.scaling_truncf" ScalingTruncF(input: FLOATS, scale: FLOATS) {
        roundingmode: Rounding = Rounding::NearestEven,
        fastmath: FastMath = FastMath::NONE,
    } -> (result: FLOATS)
    traits(PURE, ELEMENTWISE)
    syntax "$input, $scale $($roundingmode)? $(fastmath$fastmath)? $attrs \
        : $type(input), $type(scale) to $type(result)"
    ensures {
        shape SCALED => |op| is_scaled(*op),
        width "The result is narrower than the operand." => |op| narrows(*op),
    }
}

fn is_scaled(op: Op<'_>) -> Check {
    same_shape(op.operand(0).ty(), op.operand(1).ty())?;
    same_shape(op.operand(0).ty(), op.result(0).ty())
}

const NUMBERS: TypeRule =
    TypeRule::new("a signless integer or a float, or a vector or tensor of them", |ty| {
        (FIXED_INTEGERS.accepts)(ty) || (FLOATS.accepts)(ty)
    });

fn widens(op: Op<'_>) -> Check {
    widths(op, u32::lt)
}

fn narrows(op: Op<'_>) -> Check {
    widths(op, u32::gt)
}

fn keeps_width(op: Op<'_>) -> Check {
    widths(op, u32::eq)
}

fn widths(op: Op<'_>, holds: fn(&u32, &u32) -> bool) -> Check {
    let (from, to) = elements(op);
    require!(holds(&from.bits().unwrap_or(0), &to.bits().unwrap_or(0)), "it casts {from} to {to}")
}

fn crosses_index(op: Op<'_>) -> Check {
    let (from, to) = elements(op);
    require!((from == Type::INDEX) != (to == Type::INDEX), "it casts {from} to {to}")
}

fn elements(op: Op<'_>) -> (Type, Type) {
    (op.operand(0).ty().element(), op.result(0).ty().element())
}
