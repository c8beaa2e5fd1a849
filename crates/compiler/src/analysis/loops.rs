//! What is known of loops.

use downhaul_dialects::scf;
use downhaul_dialects::stablehlo::{self as hlo, ComparisonDirection, While};
use downhaul_ir::{Op, Value};

use super::constants::int_of;

/// For a loop that counts up from a constant to a constant.
pub fn trip_count(op: While<'_>) -> Option<i64> {
    let (cond, body) = (op.cond().entry(), op.body().entry());
    let test = cond.yielded().at(0).producer::<hlo::Compare>()?;
    let carry = cond.arguments().iter().position(|argument| argument == test.lhs())?;
    let next = body.yielded().at(carry).producer::<hlo::Add>()?;
    if test.comparison_direction() != ComparisonDirection::Lt
        || next.lhs() != body.arguments().at(carry)
    {
        return None;
    }
    let [start, limit, step] = [op.operand().at(carry), test.rhs(), next.rhs()].map(int_of);
    // Within this range no integer type of 32 bits or more wraps, signed or not.
    let is_modest = |number: &i64| {
        (0..1 << 30).contains(number) && next.lhs().ty().element().bits() >= Some(32)
    };
    let (start, limit, step) =
        (start.filter(is_modest)?, limit.filter(is_modest)?, step.filter(is_modest)?);
    (step > 0).then(|| ((limit - start).max(0) + step - 1) / step)
}

/// The loops around `user` that do not change `value`, innermost first.
pub fn invariant_loops<'m>(value: Value<'m>, user: Op<'m>) -> impl Iterator<Item = Op<'m>> {
    let (home, loops) = (
        value.block().and_then(|block| block.parent()),
        [While::DEF, scf::While::DEF, scf::For::DEF],
    );
    user.ancestors()
        .take_while(move |&op| Some(op) != home)
        .filter(move |op| loops.contains(&op.def()))
}
