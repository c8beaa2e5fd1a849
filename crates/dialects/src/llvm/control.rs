//! Terminators. The branches have the layout and the rules of those in `cf`.

use downhaul_ir::attr::{AnyAttr, AttrKind, I32s, TypeAttr};
use downhaul_ir::decl::{Directive, Enforcement};
use downhaul_ir::text::{Draft, Parsed, Parser, Printer};
use downhaul_ir::{Block, Check, Op, OpDef, OpView, Types, ValueList, op};

use super::metadata::LOOPING;
use super::rules::*;
use super::{Alias, Func, Global};
use crate::cf::syntax::{self, ONE_TARGET, TWO_TARGETS};
use crate::{cf, func};

pub(super) const CONTROL: &[&OpDef] =
    &[Br::DEF, CondBr::DEF, Switch::DEF, Return::DEF, Unreachable::DEF];

pub(super) const PASSES: &str = "Each target takes the values that are passed to it.";

op! {
    /// Continues at a block.
    "llvm.br" Br(destOperands: [SIZED]) { ..LOOPING } -> ()
    successors(dest)
    traits(TERMINATOR)
    syntax "$ONE_TARGET $attrs"
    requires { arguments PASSES => |op| cf::passes(op.destOperands(), op.dest()), }

    /// Continues at one of two blocks. `branch_weights` say how often each is taken.
    "llvm.cond_br" CondBr(condition: BOOL, trueDestOperands: [SIZED], falseDestOperands: [SIZED]) {
        operandSegmentSizes: I32s,
        branch_weights: I32s = &[],
        ..LOOPING
    } -> ()
    successors(trueDest, falseDest)
    traits(TERMINATOR)
    syntax "$condition $(weights($branch_weights))?, $TWO_TARGETS $attrs"
    requires {
        arguments PASSES => |op| {
            cf::passes(op.trueDestOperands(), op.trueDest())?;
            cf::passes(op.falseDestOperands(), op.falseDest())
        },
        weights WEIGHTS => |op| weights(*op),
    }

    /// Continues at the block whose entry in `case_values` equals `value`, or else at the default.
    "llvm.switch" Switch(value: INTEGER, defaultOperands: [SIZED], caseOperands: [SIZED]) {
        case_values: AnyAttr?,
        case_operand_segments: I32s,
        operandSegmentSizes: I32s,
        branch_weights: I32s = &[],
    } -> ()
    successors(defaultDestination, [caseDestinations])
    traits(TERMINATOR)
    syntax "$value : $CASES $attrs"
    requires {
        cases "Each target has its own case value, of the type of `value`, and takes the values \
            that are passed to it." => check_cases,
        weights WEIGHTS => |op| weights(*op),
    }

    /// Returns from a function of any dialect, or gives a global its content.
    "llvm.return" Return(arg: SIZED?) -> ()
    traits(TERMINATOR)
    syntax "$attrs $($arg : $type(arg))?"
    requires {
        types "It stands directly inside a function or a global, and returns that one's type." => |op| {
            let declared = op.parent().map_or(Ok(op.operands().types()), result_types)?;
            same_types("the returned value is", &op.operands().types(), &declared)
        },
    }

    /// Promises that the program never gets here.
    "llvm.unreachable" Unreachable() -> ()
    traits(TERMINATOR)
    syntax "$attrs"
    requires { parent IN_CODE => |op| in_code(*op), }
}

impl<'m> Switch<'m> {
    /// The value and the target of each case, with the values that are passed there.
    pub fn cases(self) -> impl Iterator<Item = (i128, (Block<'m>, ValueList<'m>))> {
        let same = cf::Switch::wrap(*self);
        same.values().into_iter().zip(same.cases())
    }
}

fn check_cases(op: Switch<'_>) -> Check {
    cf::Switch::DEF.constraints().try_for_each(|rule| match rule.enforcement {
        Enforcement::Error(check) => check(*op),
        Enforcement::Warning(_) | Enforcement::AtRunTime => Ok(()),
    })
}

fn result_types(parent: Op<'_>) -> Result<Types, String> {
    if let Some(function) = parent.get::<Func>() {
        Ok(function.signature().result.into_iter().collect())
    } else if let Some(function) = parent.get::<func::Func>() {
        Ok(function.outputs().into())
    } else if parent.is::<Global>() {
        Ok(parent.attr("global_type").and_then(TypeAttr::read).into_iter().collect())
    } else if parent.is::<Alias>() {
        // The alias asks for a pointer, in any address space.
        Ok(parent.region(0).entry().yielded().types())
    } else {
        Err(format!("it stands inside {}", parent.name()))
    }
}

/// `i32, ^default [3: ^a, 4: ^b]`
const CASES: Directive =
    Directive::new(parse_cases, print_cases).spelling(&["case_values", "case_operand_segments"]);

fn parse_cases<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let ty = syntax::parse_flag_type(p, draft)?;
    p.expect(",")?;
    syntax::parse_target(p, draft, 1)?;
    p.expect("[")?;
    syntax::parse_case_list(p, draft, ty, true)
}

fn print_cases(op: Op<'_>, p: &mut Printer) {
    let op = Switch::wrap(op);
    write!(p, "{}, ", op.value().ty());
    syntax::print_target(op.defaultDestination(), op.defaultOperands(), p);
    p.text(" [");
    p.each(op.cases(), |p, (value, (target, values))| {
        p.newline();
        write!(p, "  {value}: ");
        syntax::print_target(target, values, p);
    });
    p.newline();
    p.text("]");
}
