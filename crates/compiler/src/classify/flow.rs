//! Carries cores through control flow and calls, result by result.
//!
//! A value that control flow merely passes on is cube if every value that can reach it is. A loop's
//! carry has the core of what the body yields for it; only a carry that the body never computes
//! takes the core of its initial value.

use downhaul_dialects::{func, scf, stablehlo as hlo};
use downhaul_ir::{IdMap, Module, Op, ValueId};

use super::{Core, Cores};

pub fn propagate(module: &Module, cores: &mut Cores) {
    let mut flow = Flow::default();
    module.root().walk(&mut |op| flow.add(op));
    let mut decided: IdMap<ValueId, Option<Core>> = IdMap::default();
    let producers = flow.sources.iter().filter(|&&source| !flow.is_passed_on[source]);
    let mut pending: Vec<(ValueId, Core)> =
        producers.map(|&source| (source, cores.0[source])).collect();
    // Initial values count last and in program order, so an outer loop settles before an inner one.
    let mut entries = flow.entries.iter();
    loop {
        while let Some((value, core)) = pending.pop() {
            if decided[value] != Some(core) && decided[value] != Some(Core::Vector) {
                (decided[value], cores.0[value]) = (Some(core), core);
                pending.extend(flow.targets[value].iter().map(|&target| (target, core)));
            }
        }
        let Some(pairs) = entries.next() else { return };
        let open = pairs.iter().filter(|&&(_, carry)| decided[carry].is_none());
        pending.extend(open.map(|&(initial, carry)| (carry, cores.0[initial])));
    }
}

#[derive(Default)]
struct Flow {
    sources: Vec<ValueId>,
    targets: IdMap<ValueId, Vec<ValueId>>,
    is_passed_on: IdMap<ValueId, bool>,
    /// For each loop, its initial values paired with its carries.
    entries: Vec<Vec<(ValueId, ValueId)>>,
}

impl Flow {
    fn add(&mut self, op: Op<'_>) {
        let arguments = |region| op.region(region).entry().arguments().ids;
        let yielded = |region| op.region(region).entry().yielded().ids;
        let branching = [hlo::If::DEF, hlo::Case::DEF, scf::If::DEF, scf::IndexSwitch::DEF];
        let results = op.results().ids;
        if op.is::<hlo::While>() {
            [results, arguments(0), arguments(1)].iter().for_each(|to| self.pass(yielded(1), to));
            self.enter(op.operands().ids, arguments(1));
        } else if let Some(op) = op.get::<scf::For>() {
            [results, &arguments(0)[1..]].iter().for_each(|to| self.pass(yielded(0), to));
            self.enter(op.inits().ids, &arguments(0)[1..]);
        } else if op.is::<scf::While>() {
            [results, arguments(1)].iter().for_each(|to| self.pass(&yielded(0)[1..], to));
            self.pass(yielded(1), arguments(0));
            self.enter(op.operands().ids, arguments(0));
        } else if branching.contains(&op.def()) {
            for branch in op.regions().flat_map(|region| region.blocks()) {
                self.pass(branch.yielded().ids, results);
            }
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
            self.sources.push(source);
            self.targets[source].push(target);
            self.is_passed_on[target] = true;
        }
    }

    fn enter(&mut self, initial: &[ValueId], carries: &[ValueId]) {
        self.entries.push(initial.iter().copied().zip(carries.iter().copied()).collect());
    }
}
