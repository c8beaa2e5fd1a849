//! Where unwinding lands, and how it goes on. `llvm.invoke` is among the calls.

use downhaul_ir::attr::{AttrKind, SymbolRef};
use downhaul_ir::decl::Directive;
use downhaul_ir::text::{Draft, Parsed, Parser, Printer};
use downhaul_ir::{Block, Check, Op, OpDef, Type, op, require};

use super::rules::*;
use super::{Flag, Func, Invoke, LlvmType, is_constant, is_pointer};

pub(super) const EXCEPTIONS: &[&OpDef] = &[Landingpad::DEF, Resume::DEF];

const PERSONALITY: &str = "It stands in an `llvm.func` that has a personality.";

op! {
    /// Begins a block that unwinding leads to. A clause is a pointer to a type that is caught, or
    /// an array of the types that may pass.
    "llvm.landingpad" Landingpad(clauses: [SIZED]) { cleanup: Flag = false } -> (res: SIZED)
    syntax "$(cleanup$cleanup)? $CLAUSES $attrs : $type(res)"
    requires {
        personality PERSONALITY => |op| has_personality(*op),
        first "It is the first op of its block." => |op| {
            require!(op.block().and_then(pad).is_some_and(|pad| *pad == *op), "another op comes first")
        },
        clauses "It is a cleanup or has a clause, and each clause is a constant pointer or array." => |op| {
            require!(op.cleanup() || !op.clauses().is_empty(), "it has neither")?;
            op.clauses().iter().enumerate().try_for_each(|(index, clause)| {
                let fits = is_filter(clause.ty()) || is_pointer(clause.ty());
                require!(fits && clause.op().is_some_and(is_constant), "clause {index} is not")
            })
        },
    }

    /// Goes on unwinding.
    "llvm.resume" Resume(value: SIZED) -> ()
    traits(TERMINATOR)
    syntax "$value $attrs : $type(value)"
    requires { personality PERSONALITY => |op| has_personality(*op), }
}

/// Whether a clause of this type lists what may pass, rather than naming what is caught.
pub fn is_filter(clause: Type) -> bool {
    matches!(clause.get(), Some(LlvmType::Array { .. }))
}

pub(super) fn pad(block: Block<'_>) -> Option<Landingpad<'_>> {
    block.ops().find(|&op| !is_constant(op))?.get()
}

fn has_personality(op: Op<'_>) -> Check {
    let function = op.parent().filter(|parent| parent.is::<Func>());
    require!(function.is_some_and(|it| it.attr("personality").is_some()), "there is no personality")
}

pub(super) fn check_function(op: Func<'_>) -> Check {
    let Some(name) = op.attr("personality").and_then(SymbolRef::read) else { return Ok(()) };
    require!(op.symbol(name).is_some_and(Op::is::<Func>), "there is no llvm.func @{name}")?;
    require!(!op.body().is_empty(), "a declaration has no personality")?;
    require!(pad(op.body().entry()).is_none(), "the first block is a landing pad")?;
    let mut thrown = None;
    op.body().blocks().try_for_each(|block| {
        let last = block.terminator().expect("the function is well formed");
        let mut ordinary = last.successors().take(if last.is::<Invoke>() { 1 } else { usize::MAX });
        require!(
            ordinary.all(|to| pad(to).is_none()),
            "{} branches to a landing pad",
            last.name()
        )?;
        let mut values =
            pad(block).map(Landingpad::res).into_iter().chain(last.get().map(Resume::value));
        values.try_for_each(|it| {
            same_types("an exception is", &[it.ty()], &[*thrown.get_or_insert(it.ty())])
        })
    })
}

/// `(catch %a : !llvm.ptr) (filter %b : !llvm.array<0 x ptr>)`
const CLAUSES: Directive = Directive::new(parse_clauses, print_clauses);

fn parse_clauses<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    while p.eat("(") {
        if !p.eat("filter") {
            p.expect("catch")?;
        }
        p.operand(draft, 0)?;
        let ty = p.expect(":").and_then(|()| p.ty())?;
        p.type_operands(draft, None, &[ty])?;
        p.expect(")")?;
    }
    Ok(())
}

fn print_clauses(op: Op<'_>, p: &mut Printer) {
    for clause in op.operands() {
        p.text(if is_filter(clause.ty()) { "(filter " } else { "(catch " });
        p.value(clause);
        write!(p, " : {}) ", clause.ty());
    }
}
