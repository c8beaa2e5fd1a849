//! Flattens structured control flow into blocks and branches.
//!
//! A counted loop tests its condition at the bottom, because no later pass would rotate it.

use downhaul_dialects::arith::{self, CmpIPredicate, Overflow};
use downhaul_dialects::{cf, scf};
use downhaul_ir::attr::AttrKind;
use downhaul_ir::lower::{Conversion, Lowered, Ops, Sweep};
use downhaul_ir::{Attr, BlockId, Dense, Op, Region, Type, ValueId, Values, patterns};

use super::fold::Integer;

pub static CONVERSION: Conversion = Conversion {
    name: "scf-to-cf",
    patterns: &[patterns![
        scf::For => counted_loop,
        scf::While => while_loop,
        scf::If => conditional,
        scf::IndexSwitch => switch,
        scf::ExecuteRegion => execute,
        scf::Yield => |_, _, _| with_parent(),
        scf::Condition => |_, _, _| with_parent(),
    ]],
    produces: &[
        Ops::Dialect(&cf::DIALECT),
        Ops::Op(arith::AddI::DEF),
        Ops::Op(arith::SubI::DEF),
        Ops::Op(arith::CmpI::DEF),
        Ops::Op(arith::IndexCast::DEF),
    ],
    types: None,
};

fn counted_loop(op: scf::For<'_>, operands: &[ValueId], cx: &mut Sweep<'_>) -> Lowered<Values> {
    let (lower, upper, step, inits) = (operands[0], operands[1], operands[2], &operands[3..]);
    let below = if op.unsignedCmp() { CmpIPredicate::Ult } else { CmpIPredicate::Slt };
    let bounds = Integer::of(cx.value(lower)).zip(Integer::of(cx.value(upper)));
    let always_runs = bounds.is_some_and(|(lower, upper)| lower.compare(below, upper));
    let (body, exit) = (cx.new_block(&op.body().entry().arguments().types()), cx.new_block(&[]));
    let mut arguments = Values::from_slice(inits);
    arguments.insert(0, lower);
    if always_runs {
        cf::Branch::build(cx, &arguments, body);
    } else {
        op.outputs().iter().for_each(|output| _ = cx.add_argument(exit, output.ty()));
        let runs = arith::CmpI::build(cx, lower, upper, below);
        cf::CondBranch::build(cx, runs, &arguments, inits, body, exit);
    }

    cx.enter(body);
    let arguments = cx.arguments(body);
    let mut carried = cx.inline_block(op.body().entry(), &arguments)?;
    let (next, goes_on) = advance(cx, [arguments[0], upper, step], below);
    carried.insert(0, next);
    let passed = if always_runs { &[] } else { &carried[1..] };
    cf::CondBranch::build(cx, goes_on, &carried, passed, body, exit);
    cx.enter(exit);
    Ok(if always_runs { carried[1..].into() } else { cx.arguments(exit) })
}

/// The next counter, and whether it is still below `upper`.
fn advance(
    cx: &mut Sweep<'_>,
    [counter, upper, step]: [ValueId; 3],
    below: CmpIPredicate,
) -> (ValueId, ValueId) {
    let sum = arith::AddI::state(counter, step);
    if cx.ty(counter) == Type::INDEX && below == CmpIPredicate::Slt {
        let next = cx.create_value(sum.with_attr("overflowFlags", Overflow::write(Overflow::NSW)));
        return (next, arith::CmpI::build(cx, next, upper, below));
    }
    // A narrow counter may wrap on its last step, but the distance that is left cannot.
    let left = arith::SubI::build(cx, upper, counter);
    (cx.create_value(sum), arith::CmpI::build(cx, step, left, CmpIPredicate::Ult))
}

fn while_loop(op: scf::While<'_>, inits: &[ValueId], cx: &mut Sweep<'_>) -> Lowered<Values> {
    let head = cx.new_block(&op.inits().types());
    let (body, exit) = (cx.new_block(&[]), cx.new_block(&[]));
    cf::Branch::build(cx, inits, head);
    cx.enter(head);
    let arguments = cx.arguments(head);
    let mut passed = cx.inline_block(op.before().entry(), &arguments)?;
    cf::CondBranch::build(cx, passed.remove(0), &[], &[], body, exit);
    cx.enter(body);
    let carried = cx.inline_block(op.after().entry(), &passed)?;
    cf::Branch::build(cx, &carried, head);
    cx.enter(exit);
    Ok(passed)
}

fn conditional(op: scf::If<'_>, operands: &[ValueId], cx: &mut Sweep<'_>) -> Lowered<Values> {
    alternatives(*op, cx, |cx, blocks| {
        cf::CondBranch::build(cx, operands[0], &[], &[], blocks[0], blocks[1]);
    })
}

fn switch(op: scf::IndexSwitch<'_>, operands: &[ValueId], cx: &mut Sweep<'_>) -> Lowered<Values> {
    alternatives(*op, cx, |cx, blocks| {
        let (flag, count) = (arith::IndexCast::build(cx, operands[0], Type::I64), op.cases().len());
        let values = (count > 0).then(|| {
            let ty = Type::vector(&[count as i64], Type::I64);
            Attr::from(Dense::from_ints(ty, op.cases().iter().copied()))
        });
        let segments = vec![0; count];
        cf::Switch::build(cx, flag, &[], &[], values.as_ref(), &segments, blocks[0], &blocks[1..]);
    })
}

/// Gives each region a block, among which `choose` branches, and joins them again.
fn alternatives(
    op: Op<'_>,
    cx: &mut Sweep<'_>,
    choose: impl FnOnce(&mut Sweep<'_>, &[BlockId]),
) -> Lowered<Values> {
    let exit = cx.new_block(&op.results().types());
    let start = |region: Region<'_>| if region.is_empty() { exit } else { cx.new_block(&[]) };
    let blocks: Vec<BlockId> = op.regions().map(start).collect();
    choose(cx, &blocks);
    for (region, block) in op.regions().zip(blocks).filter(|&(_, block)| block != exit) {
        cx.enter(block);
        let results = cx.inline_block(region.entry(), &[])?;
        cf::Branch::build(cx, &results, exit);
    }
    cx.enter(exit);
    Ok(cx.arguments(exit))
}

fn execute(op: scf::ExecuteRegion<'_>, _: &[ValueId], cx: &mut Sweep<'_>) -> Lowered<Values> {
    let exit = cx.new_block(&op.outputs().types());
    cx.inline_region(op.body(), |last, results, cx| {
        last.is::<scf::Yield>().then(|| cf::Branch::build(cx, results, exit)).is_some()
    })?;
    cx.enter(exit);
    Ok(cx.arguments(exit))
}

/// The op that a terminator belongs to replaces it too.
fn with_parent() -> Lowered<()> {
    Err("it cannot be converted without the op around it".into())
}
