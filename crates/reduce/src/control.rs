//! Unwraps loops, branches and calls, and narrows what they pass on.

use downhaul_dialects::stablehlo::{Case, If, While};
use downhaul_ir::{
    Attr, Block, BlockId, Op, OpId, OpState, Region, Uses, Value, ValueList, Values,
};

use crate::Candidate;
use crate::draft::{Draft, kept, moved};
use crate::signatures::named_symbols;

/// Each op with a block that could run once in its place: one of its own, or that of its callee.
pub fn bodies(candidate: &Candidate) -> Vec<(OpId, BlockId)> {
    let mut found = Vec::new();
    for op in candidate.ops() {
        let named = op.attrs().iter().filter_map(|attr| match &attr.value {
            Attr::Symbol(name) => op.symbol(name),
            _ => None,
        });
        // Functions that call none come first, so a recursion is never unrolled.
        let calls = |callee: &Op<'_>| {
            named_symbols(*callee)
                .iter()
                .any(|name| op.symbol(name).is_some_and(|it| it.regions().len() > 0))
        };
        let regions = op.regions().rev().chain(named.filter(|it| !calls(it)).flat_map(Op::regions));
        let single = regions.filter(|region| region.blocks().len() == 1).map(Region::entry);
        found.extend(single.map(|block| (op.id, block.id)));
    }
    found
}

pub fn unwrap(draft: &mut Draft<'_>, &(op, block): &(OpId, BlockId)) -> Option<()> {
    let module = &draft.original.module;
    let (op, block, uses) = (module.op(op), module.block(block), Uses::of(module.root()));
    let mut arguments = Values::new();
    for (argument, given) in paired(block.arguments(), op.operands()) {
        arguments.push(given.map(|at| op.operand(at).id).or_else(|| draft.stand_in(argument, op))?);
    }
    let mut yielded = Values::new();
    draft.replace(&[op.id], |b| yielded = b.inline(block.id, &arguments));
    for (result, given) in paired(op.results(), block.yielded()) {
        if uses.count(result) > 0 {
            let other = given.map(|at| yielded[at]).or_else(|| draft.stand_in(result, op))?;
            draft.forwarded.insert(result.id, other);
        }
    }
    draft.orphans.extend(yielded);
    Some(())
}

/// Each of `wanted` with the position of its like in `given`, counting both from their ends.
fn paired<'m>(
    wanted: ValueList<'m>,
    given: ValueList<'m>,
) -> impl Iterator<Item = (Value<'m>, Option<usize>)> {
    wanted.iter().enumerate().map(move |(at, value)| {
        let at = (at + given.len()).checked_sub(wanted.len());
        (value, at.filter(|&at| given.at(at).ty() == value.ty()))
    })
}

/// Each result of a loop or a branch.
pub fn passed_values(candidate: &Candidate) -> Vec<(OpId, usize)> {
    let is_sound_loop = |op: Op<'_>| op.is::<While>() && op.operands().len() == op.results().len();
    let passes = |&op: &Op<'_>| {
        (is_sound_loop(op) || op.is::<If>() || op.is::<Case>()) && op.is_well_formed()
    };
    let each = |op: Op<'_>| std::iter::repeat(op.id).zip(0..op.results().len());
    candidate.ops().into_iter().filter(passes).flat_map(each).collect()
}

/// What a loop no longer carries keeps its first value.
pub fn stop_passing(draft: &mut Draft<'_>, &(op, position): &(OpId, usize)) -> Option<()> {
    let op = draft.original.module.op(op);
    let (is_loop, blocks) = (op.is::<While>(), Vec::from_iter(op.regions().map(Region::entry)));
    let other =
        if is_loop { op.operand(position).id } else { draft.stand_in(op.result(position), op)? };
    let arguments =
        blocks.iter().filter_map(|block: &Block<'_>| block.arguments().ids.get(position));
    draft.forwarded.extend(arguments.chain([&op.result(position).id]).map(|&value| (value, other)));

    let keeps = Vec::from_iter((0..op.results().len()).map(|at| at != position));
    let operands = kept(op.operands().ids, if is_loop { &keeps } else { &[] });
    let state = OpState::like(op, &operands).with_results(&kept(&op.results().types(), &keeps));
    let mut results = Values::new();
    draft.replace(&[op.id], |b| {
        let mut state = state.clone();
        for (number, block) in blocks.iter().enumerate() {
            let is_test = is_loop && number == 0;
            state.regions.push(moved(b, block.id, &keeps, if is_test { &[] } else { &keeps }, &[]));
        }
        let narrower = b.create(state);
        results = b.results(narrower);
    });
    draft.forwarded.extend(kept(op.results().ids, &keeps).into_iter().zip(results));
    Some(())
}
