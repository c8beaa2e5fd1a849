//! Makes each crossing between the cores an explicit transfer, and groups ops into blocks.
//!
//! A block is a run of consecutive ops of one core, so blocks depend on each other in no cycle.
//! Transfers and control flow stand between blocks, and control flow has blocks inside it.

use downhaul_dialects::downhaul::{BLOCK, Transfer};
use downhaul_ir::attr::{AttrKind, I64};
use downhaul_ir::{Block, BlockId, Builder, IdMap, Module, Op, OpId, Region, Traits, ValueId};
use foldhash::HashMap;

use super::flow::is_control_flow;
use super::{Core, Cores};
use crate::analysis::loops::invariant_loops;

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// Each op as early as it can be, which makes few blocks.
    Grouped,
    /// Each op where it is, near its users, which keeps values short-lived and in the cache.
    AsWritten,
}

/// Separates the cores of a classified module. [`verify`](super::verify) accepts the result.
pub fn into_blocks(module: &mut Module, mut cores: Cores, order: Order) -> Cores {
    insert_transfers(module, &mut cores);
    let mut orders = Vec::new();
    module.root().walk(&mut |op| {
        if is_control_flow(op) || (op.has(Traits::ISOLATED) && !op.has(Traits::SYMBOL_TABLE)) {
            let blocks = op.regions().flat_map(Region::blocks);
            orders.extend(blocks.map(|block| (block.id, in_phases(block, &cores, order))));
        }
    });
    let mut count = 0;
    for (block, order) in orders {
        module.take_ops(block);
        for phase in order.chunk_by(|a, b| a.0 == b.0) {
            let is_block = matches!(ROUND[phase[0].0 % ROUND.len()], Phase::Compute(_));
            for &(_, op) in phase {
                module.append(block, op);
                module.set_attr(op, BLOCK, is_block.then(|| I64::write(count)));
            }
            count += i64::from(is_block);
        }
    }
    cores
}

/// A transfer stands before its first user, or before the outermost loop around that which does not
/// change the value. Later users in its scope share it.
fn insert_transfers(module: &mut Module, cores: &mut Cores) {
    let mut crossings = Vec::new();
    module
        .root()
        .walk(&mut |op| crossings.extend(cores.crossings(op).map(|crossing| (op.id, crossing))));
    let mut made: HashMap<(ValueId, BlockId), ValueId> = HashMap::default();
    let (mut before, mut changed) = (IdMap::<OpId, Vec<OpId>>::default(), Vec::new());
    let scratch = module.new_block(&[]);
    for (user, (position, core)) in crossings {
        let op = module.op(user);
        let value = op.operand(position);
        // A region that belongs to one op, such as the body of a nest, is no place for a transfer.
        let home = value.block().and_then(Block::parent);
        let captures = |&outer: &Op<'_>| !is_control_flow(outer) && Some(outer) != home;
        let op = op.ancestors().take_while(captures).last().unwrap_or(op);
        let anchor = invariant_loops(value, op).last().unwrap_or(op);
        let scopes: Vec<BlockId> = [anchor]
            .into_iter()
            .chain(anchor.ancestors())
            .filter_map(|scope| Some(scope.block()?.id))
            .collect();
        let (value, anchor, location) = (value.id, anchor.id, op.location());
        let known = scopes.iter().find_map(|&scope| made.get(&(value, scope)).copied());
        let transferred = known.unwrap_or_else(|| {
            let mut b = Builder::new(module, scratch);
            b.location = location;
            let transferred = Transfer::build(&mut b, value, core);
            before[anchor].extend(module.take_ops(scratch));
            made.insert((value, scopes[0]), transferred);
            changed.push(scopes[0]);
            transferred
        });
        (module.operands_mut(user)[position], cores.0[transferred]) = (transferred, core);
    }
    changed.sort();
    changed.dedup();
    for block in changed {
        for op in module.take_ops(block) {
            before[op].iter().chain([&op]).for_each(|&op| module.append(block, op));
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Compute(Core),
    Transfer(Core),
    Control,
}

/// Phase number `n` is of the kind `ROUND[n % 5]`.
const ROUND: [Phase; 5] = [
    Phase::Compute(Core::Vector),
    Phase::Transfer(Core::Cube),
    Phase::Compute(Core::Cube),
    Phase::Transfer(Core::Vector),
    Phase::Control,
];

/// The ops in a new order, each in the first phase of its kind that its operands allow. Effects
/// keep their order.
fn in_phases(block: Block<'_>, cores: &Cores, order: Order) -> Vec<(usize, OpId)> {
    let mut ready: HashMap<ValueId, usize> = HashMap::default();
    let (mut phases, mut last_effect, mut last) = (Vec::new(), 0, 0);
    for op in block.ops() {
        let mut phase = last;
        if order == Order::Grouped && !op.has(Traits::TERMINATOR) {
            let needed = op.operands().iter().chain(op.captures());
            let ready = needed.filter_map(|value| ready.get(&value.id).copied());
            phase = ready.chain((!op.is_pure()).then_some(last_effect)).max().unwrap_or(0);
        }
        let kind = phase_of(op, cores);
        while ROUND[phase % ROUND.len()] != kind {
            phase += 1;
        }
        (last, last_effect) = (last.max(phase), if op.is_pure() { last_effect } else { phase });
        ready.extend(op.results().ids.iter().map(|&result| (result, phase)));
        phases.push((phase, op.id));
    }
    phases.sort_by_key(|&(phase, _)| phase);
    phases
}

fn phase_of(op: Op<'_>, cores: &Cores) -> Phase {
    match op.get::<Transfer>() {
        Some(transfer) => Phase::Transfer(transfer.destination()),
        None => cores.running(op).map_or(Phase::Control, Phase::Compute),
    }
}
