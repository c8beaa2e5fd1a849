//! The `cf` dialect: branches between the blocks of a region.

pub(crate) mod syntax;

use std::collections::HashSet;

use downhaul_ir::attr::{AnyAttr, I32s, Str};
use downhaul_ir::{Attr, Block, Check, Dialect, Type, TypeRule, ValueList, op, require};

use self::syntax::{CASES, ONE_TARGET, TWO_TARGETS};
use crate::arith::rules::BOOL;
use crate::rules::same_types;

pub static DIALECT: Dialect =
    Dialect::new("cf", &[&[Branch::DEF, CondBranch::DEF, Switch::DEF, Assert::DEF]]);

op! {
    /// Continues at a block.
    "cf.br" Branch(values: [TypeRule::ANY]) -> ()
    successors(target)
    traits(TERMINATOR)
    syntax "$ONE_TARGET $attrs"
    requires {
        arguments "The target takes the values that are passed." => |op| passes(op.values(), op.target()),
    }

    /// Continues at one of two blocks.
    "cf.cond_br" CondBranch(
        condition: BOOL,
        true_values: [TypeRule::ANY],
        false_values: [TypeRule::ANY],
    ) { operandSegmentSizes: I32s, branch_weights: I32s = &[] } -> ()
    successors(if_true, if_false)
    traits(TERMINATOR)
    syntax "$condition $(weights($branch_weights))?, $TWO_TARGETS $attrs"
    requires {
        arguments "Each target takes the values that are passed to it." => |op| {
            passes(op.true_values(), op.if_true())?;
            passes(op.false_values(), op.if_false())
        },
    }

    /// Continues at the block whose entry in `case_values` equals `flag`, or else at `default`.
    "cf.switch" Switch(
        flag: TypeRule::new("an integer", Type::is_integer),
        default_values: [TypeRule::ANY],
        case_operands: [TypeRule::ANY],
    ) { case_values: AnyAttr?, case_operand_segments: I32s, operandSegmentSizes: I32s } -> ()
    successors(default, [targets])
    traits(TERMINATOR)
    syntax "$flag : $CASES $attrs"
    requires {
        cases "Each target has its own case value, of the type of `flag`." => |op| {
            let (count, flag) = (op.targets().len() as i64, op.flag().ty());
            let fits = match op.case_values() {
                Some(values @ (Attr::Dense(_) | Attr::Wide(_))) => {
                    values.ty().is_some_and(|ty| ty.shape() == [count] && ty.element() == flag)
                }
                other => other.is_none() && count == 0,
            };
            require!(fits, "`case_values` is not a dense vector<{count}x{flag}>")?;
            distinct_cases(op.values())
        },
        segments "`case_operand_segments` divides the case operands among the targets." => |op| {
            divides(op.case_operand_segments(), op.case_operands(), op.targets().len())
        },
        arguments "Each target takes the values that are passed to it." => |op| {
            passes(op.default_values(), op.default())?;
            op.cases().try_for_each(|(target, values)| passes(values, target))
        },
    }

    /// Prints `msg` and aborts unless the condition holds.
    "cf.assert" Assert(condition: BOOL) { msg: Str } -> ()
    syntax "$condition, $msg $attrs"
}

impl<'m> Switch<'m> {
    /// The value that selects each target.
    pub fn values(self) -> Vec<i128> {
        match self.case_values() {
            Some(Attr::Dense(values)) => values.ints().map(i128::from).collect(),
            Some(Attr::Wide(values)) => (0..self.targets().len()).map(|at| values.at(at)).collect(),
            _ => Vec::new(),
        }
    }

    /// Each target but the default, with the values that are passed to it.
    pub fn cases(self) -> impl Iterator<Item = (Block<'m>, ValueList<'m>)> {
        self.targets().zip(segments(self.case_operands(), self.case_operand_segments()))
    }
}

/// The runs of these sizes, which [`divides`] has checked.
pub(crate) fn segments<'m>(
    values: ValueList<'m>,
    sizes: &[i64],
) -> impl Iterator<Item = ValueList<'m>> {
    let mut end = 0;
    sizes.iter().map(move |&size| {
        end += size as usize;
        values.slice(end - size as usize..end)
    })
}

pub(crate) fn divides(sizes: &[i64], values: ValueList<'_>, runs: usize) -> Check {
    let count = values.len();
    let fits = sizes.len() == runs
        && sizes.iter().all(|&size| size >= 0)
        && sizes.iter().sum::<i64>() == count as i64;
    require!(fits, "{sizes:?} does not divide {count} operands into {runs} lists")
}

pub(crate) fn distinct_cases(cases: impl IntoIterator<Item = i128>) -> Check {
    let mut seen = HashSet::new();
    cases.into_iter().try_for_each(|case| require!(seen.insert(case), "case {case} occurs twice"))
}

pub(crate) fn passes(values: ValueList<'_>, target: Block<'_>) -> Check {
    same_types("it passes", &values.types(), &target.arguments().types())
}
