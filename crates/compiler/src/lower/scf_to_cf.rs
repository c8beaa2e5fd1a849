//! Flattens structured control flow into blocks and branches.
//!
//! A counted loop tests its condition at the bottom, because no later pass would rotate it.

use downhaul_dialects::arith::{self, CmpIPredicate, Overflow};
use downhaul_dialects::memref::mixed::{self, Entry};
use downhaul_dialects::{cf, scf};
use downhaul_ir::attr::AttrKind;
use downhaul_ir::lower::{Conversion, Lowered, Ops, Sweep};
use downhaul_ir::text::MAX_RANK;
use downhaul_ir::{Attr, BlockId, Dense, Op, Region, Type, ValueId, Values, patterns};

use super::fold::Integer;
use super::with_parent;

pub static CONVERSION: Conversion = Conversion {
    name: "scf-to-cf",
    patterns: &[patterns![
        scf::For => counted_loop,
        scf::While => while_loop,
        scf::If => conditional,
        scf::IndexSwitch => switch,
        scf::ExecuteRegion => execute,
        scf::Parallel => |op, _, cx| parallel(op, cx),
        scf::Forall => |op, _, cx| forall(op, cx),
        scf::Reduce => |_, _, _| with_parent(),
        scf::ReduceReturn => |_, _, _| with_parent(),
        scf::InParallel => |_, _, _| with_parent(),
        scf::Yield => |_, _, _| with_parent(),
        scf::Condition => |_, _, _| with_parent(),
    ]],
    produces: &[
        Ops::Dialect(&cf::DIALECT),
        Ops::Op(arith::Constant::DEF),
        Ops::Op(arith::AddI::DEF),
        Ops::Op(arith::SubI::DEF),
        Ops::Op(arith::CmpI::DEF),
        Ops::Op(arith::IndexCast::DEF),
    ],
    types: None,
};

fn counted_loop(op: scf::For<'_>, operands: &[ValueId], cx: &mut Sweep<'_>) -> Lowered<Values> {
    let below = if op.unsignedCmp() { CmpIPredicate::Ult } else { CmpIPredicate::Slt };
    let bounds = [operands[0], operands[1], operands[2]];
    count(cx, bounds, below, &operands[3..], &|cx, arguments| {
        cx.inline_block(op.body().entry(), arguments)
    })
}

/// The rounds run one after another, in row-major order.
fn parallel(op: scf::Parallel<'_>, cx: &mut Sweep<'_>) -> Lowered<Values> {
    let bounds = [op.lower(), op.upper(), op.steps()].map(|list| cx.get_all(list));
    let body = op.body().entry();
    grid(cx, &bounds, &[], &cx.get_all(op.inits()), &|cx, counters, totals| {
        let values = cx.inline_block(body, counters)?;
        let reductions =
            body.terminator().into_iter().flat_map(Op::regions).zip(totals).zip(values);
        reductions
            .map(|((region, &total), value)| {
                Ok(cx.inline_block(region.entry(), &[total, value])?[0])
            })
            .collect()
    })
}

fn forall(op: scf::Forall<'_>, cx: &mut Sweep<'_>) -> Lowered<Values> {
    if !op.shared().is_empty() {
        return Err("its rounds share tensors, which only the compiler's stages take".into());
    }
    let bounds = op.lists().map(|(numbers, values)| {
        let bound = |entry| match entry {
            Entry::Number(number) => arith::Constant::int(cx, number, Type::INDEX),
            Entry::Value(value) => cx.get(value),
        };
        mixed::entries(numbers, values).map(bound).collect()
    });
    grid(cx, &bounds, &[], &[], &|cx, counters, _| cx.inline_block(op.body().entry(), counters))
}

/// Given all counters and the carried values, builds one round and returns what the next carries.
type Round<'a> = &'a dyn Fn(&mut Sweep<'_>, &[ValueId], &[ValueId]) -> Lowered<Values>;

/// The loops inside those whose counters are `outer`.
fn grid(
    cx: &mut Sweep<'_>,
    bounds: &[Values; 3],
    outer: &[ValueId],
    inits: &[ValueId],
    round: Round<'_>,
) -> Lowered<Values> {
    if bounds[0].len() > MAX_RANK {
        return Err(format!("it has more than {MAX_RANK} counters").into());
    } else if outer.len() == bounds[0].len() {
        return round(cx, outer, inits);
    }
    let own = bounds.each_ref().map(|list| list[outer.len()]);
    count(cx, own, CmpIPredicate::Slt, inits, &|cx, arguments| {
        grid(cx, bounds, &[outer, &arguments[..1]].concat(), &arguments[1..], round)
    })
}

/// One loop. `round` is given the counter and then the carried values.
fn count(
    cx: &mut Sweep<'_>,
    [lower, upper, step]: [ValueId; 3],
    below: CmpIPredicate,
    inits: &[ValueId],
    round: &dyn Fn(&mut Sweep<'_>, &[ValueId]) -> Lowered<Values>,
) -> Lowered<Values> {
    let bounds = Integer::of(cx.value(lower)).zip(Integer::of(cx.value(upper)));
    let always_runs = bounds.is_some_and(|(lower, upper)| lower.compare(below, upper));
    let mut arguments = Values::from_slice(inits);
    arguments.insert(0, lower);
    let types = cx.types(&arguments);
    let (body, exit) = (cx.new_block(&types), cx.new_block(&[]));
    if always_runs {
        cf::Branch::build(cx, &arguments, body);
    } else {
        types[1..].iter().for_each(|&ty| _ = cx.add_argument(exit, ty));
        let runs = arith::CmpI::build(cx, lower, upper, below);
        cf::CondBranch::build(cx, runs, &arguments, inits, body, exit);
    }

    cx.enter(body);
    let arguments = cx.arguments(body);
    let mut carried = round(cx, &arguments)?;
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
