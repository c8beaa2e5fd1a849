//! Carries cores through control flow and calls, result by result.
//!
//! A value that control flow merely passes on is cube if every value that can reach it is. A loop's
//! carry has the core of what the body yields for it. Its initial value counts too only if the
//! body can hand the carry back unchanged, since that value may then last to the end.

use downhaul_dialects::{func, scf, stablehlo as hlo};
use downhaul_ir::{IdMap, Module, Op, Region, ValueId};

use super::{Core, Cores};

pub fn propagate(module: &Module, cores: &mut Cores) {
    let mut flow = Flow::default();
    flow.add(module.root());
    let mut decided: IdMap<ValueId, Option<Core>> = IdMap::default();
    let producers = flow.passed.iter().filter(|&&value| flow.sources[value].is_empty());
    let mut pending: Vec<(ValueId, Core)> =
        producers.map(|&source| (source, cores.0[source])).collect();
    // A value changes at most twice: to cube, and from there to vector.
    while let Some((value, core)) = pending.pop() {
        if decided[value] != Some(core) && decided[value] != Some(Core::Vector) {
            (decided[value], cores.0[value]) = (Some(core), core);
            pending.extend(flow.targets[value].iter().map(|&target| (target, core)));
        }
    }
}

/// The value that an operand becomes, if control flow merely passes it on.
pub fn destination(op: Op<'_>, operand: usize) -> Option<ValueId> {
    if let Some(lists) = Loop::of(op) {
        let skipped = op.operands().len() - lists.initial.len();
        return Some(lists.carries[0][operand.checked_sub(skipped)?]);
    }
    let block = op.block().filter(|block| block.terminator() == Some(op))?;
    let parent = block.parent()?;
    let is_first = block.region()?.id == parent.region(0).id;
    match Loop::of(parent) {
        Some(_) if is_first && parent.is::<hlo::While>() => None,
        Some(_) if is_first && parent.is::<scf::While>() => {
            Some(parent.result(operand.checked_sub(1)?).id)
        }
        Some(lists) => Some(lists.carries[0][operand]),
        None => is_branch(parent).then(|| parent.result(operand).id),
    }
}

pub fn is_control_flow(op: Op<'_>) -> bool {
    // The results of the parallel loops are put together from parts, which is vector work.
    is_branch(op) || Loop::of(op).is_some() || op.is::<scf::Forall>() || op.is::<scf::Parallel>()
}

fn is_branch(op: Op<'_>) -> bool {
    [hlo::If::DEF, hlo::Case::DEF, scf::If::DEF, scf::IndexSwitch::DEF].contains(&op.def())
        || (op.is::<scf::ExecuteRegion>() && op.region(0).blocks().len() == 1)
}

/// The values of a loop, each list in the order of its carries.
struct Loop<'m> {
    initial: &'m [ValueId],
    next: &'m [ValueId],
    /// All that receive `initial` and `next`.
    carries: Vec<&'m [ValueId]>,
}

impl<'m> Loop<'m> {
    fn of(op: Op<'m>) -> Option<Self> {
        let arguments = |region| op.region(region).entry().arguments().ids;
        let yielded = |region| op.region(region).entry().yielded().ids;
        let (operands, results) = (op.operands().ids, op.results().ids);
        let (initial, next, carries) = if op.is::<hlo::While>() {
            (operands, yielded(1), vec![arguments(1), arguments(0), results])
        } else if op.is::<scf::While>() {
            (operands, yielded(1), vec![arguments(0)])
        } else {
            (op.get::<scf::For>()?.inits().ids, yielded(0), vec![&arguments(0)[1..], results])
        };
        Some(Self { initial, next, carries })
    }
}

#[derive(Default)]
struct Flow {
    /// Every value that is passed on.
    passed: Vec<ValueId>,
    sources: IdMap<ValueId, Vec<ValueId>>,
    targets: IdMap<ValueId, Vec<ValueId>>,
    /// The carry whose search last came by.
    visitor: IdMap<ValueId, Option<ValueId>>,
}

impl Flow {
    /// Innermost first, so that a search for a carry cannot go round an outer loop.
    fn add(&mut self, op: Op<'_>) {
        let blocks = op.regions().flat_map(Region::blocks);
        blocks.clone().flat_map(|block| block.ops()).for_each(|inner| self.add(inner));
        let results = op.results().ids;
        if let Some(Loop { initial, next, carries }) = Loop::of(op) {
            if op.is::<scf::While>() {
                let forwarded = &op.region(0).entry().yielded().ids[1..];
                self.pass(forwarded, results);
                self.pass(forwarded, op.region(1).entry().arguments().ids);
            }
            carries.iter().for_each(|to| self.pass(next, to));
            let lasting: Vec<usize> = (0..initial.len())
                .filter(|&carry| self.reaches_itself(carries[0][carry]))
                .collect();
            for carry in lasting {
                carries.iter().for_each(|to| self.pass(&[initial[carry]], &[to[carry]]));
            }
        } else if is_branch(op) {
            blocks.for_each(|branch| self.pass(branch.yielded().ids, results));
        } else if let Some(callee) = op.get::<func::Call>().and_then(func::Call::function) {
            let exits = callee
                .body()
                .blocks()
                .filter_map(|block| block.terminator()?.get::<func::Return>());
            exits.for_each(|exit| self.pass(exit.values().ids, results));
        }
    }

    fn pass(&mut self, sources: &[ValueId], targets: &[ValueId]) {
        for (&source, &target) in sources.iter().zip(targets) {
            self.passed.push(source);
            self.targets[source].push(target);
            self.sources[target].push(source);
        }
    }

    /// Searches forwards, since nothing after the loop is known yet and so the search stays in it.
    fn reaches_itself(&mut self, carry: ValueId) -> bool {
        let mut pending = self.targets[carry].clone();
        while let Some(value) = pending.pop() {
            if value == carry {
                return true;
            } else if self.visitor[value].replace(carry) != Some(carry) {
                pending.extend(&self.targets[value]);
            }
        }
        false
    }
}
