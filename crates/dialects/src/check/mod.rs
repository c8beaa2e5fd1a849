//! The `check` dialect: the assertions of StableHLO's test programs.

mod numbers;

use downhaul_ir::attr::{Elements, Str};
use downhaul_ir::{Attr, Check, Dialect, Type, op, require};

use self::numbers::{Count, Tolerance};
use crate::stablehlo::types::{FLOATS_OR_COMPLEXES, TENSOR};

pub static DIALECT: Dialect = Dialect::new(
    "check",
    &[&[
        ExpectEq::DEF,
        ExpectEqConst::DEF,
        ExpectAlmostEq::DEF,
        ExpectAlmostEqConst::DEF,
        ExpectClose::DEF,
        ExpectSerializedEq::DEF,
    ]],
);

op! {
    /// Asserts that two tensors are equal.
    "check.expect_eq" ExpectEq(lhs: TENSOR, rhs: TENSOR) -> ()
    syntax "$lhs, $rhs $attrs : $type(lhs, rhs)"
    requires {
        types "The operands have one type." => |op| same_type(op.lhs().ty(), op.rhs().ty()),
    }

    /// Asserts that a tensor equals a constant.
    "check.expect_eq_const" ExpectEqConst(lhs: TENSOR) { value: Elements } -> ()
    syntax "$lhs, $value $attrs"
    requires {
        types "The constant has the operand's type." => |op| has_type(op.value(), op.lhs().ty()),
    }

    /// Asserts that two tensors are equal, both NaN, or at most `tolerance` apart in each element.
    "check.expect_almost_eq"
    ExpectAlmostEq(lhs: FLOATS_OR_COMPLEXES, rhs: FLOATS_OR_COMPLEXES) {
        tolerance: Tolerance = 1e-4,
    } -> ()
    syntax "$lhs, $rhs$(, tolerance = $tolerance)? $attrs : $type(lhs, rhs)"
    requires {
        types "The operands have one type." => |op| same_type(op.lhs().ty(), op.rhs().ty()),
    }

    /// Like `expect_almost_eq`, against a constant.
    "check.expect_almost_eq_const"
    ExpectAlmostEqConst(lhs: FLOATS_OR_COMPLEXES) { value: Elements, tolerance: Tolerance = 1e-4 } -> ()
    syntax "$lhs, $value$(, tolerance = $tolerance)? $attrs"
    requires {
        types "The constant has the operand's type." => |op| has_type(op.value(), op.lhs().ty()),
    }

    /// Asserts that finite elements are between two numbers of floats apart, and that the others
    /// are the same or both NaN.
    "check.expect_close"
    ExpectClose(actual: FLOATS_OR_COMPLEXES, expected: FLOATS_OR_COMPLEXES) {
        max_ulp_difference: Count<64> = 1,
        min_ulp_difference: Count<64> = 0,
    } -> ()
    syntax "$actual, $expected$(, max_ulp_difference = $max_ulp_difference)?$(, min_ulp_difference = $min_ulp_difference)? : $attrs $type(actual), $type(expected)"
    requires {
        types "The operands have one type." => |op| same_type(op.actual().ty(), op.expected().ty()),
    }

    /// Asserts that a tensor equals what an `interpreter.probe` saw when it ran for the
    /// `iteration`th time, counted from 0.
    "check.expect_serialized_eq"
    ExpectSerializedEq(expected: TENSOR) { probe_id: Str, iteration: Count<32> = 0 } -> ()
    syntax "$expected, probe_id = $probe_id$(, iter = $iteration)? $attrs : $type(expected)"
    requires {
        probe at_run_time "The probe has run that often.",
    }
}

fn same_type(first: Type, second: Type) -> Check {
    require!(first == second, "the types are {first} and {second}")
}

fn has_type(constant: &Attr, ty: Type) -> Check {
    same_type(ty, constant.ty().unwrap_or(Type::NONE))
}
