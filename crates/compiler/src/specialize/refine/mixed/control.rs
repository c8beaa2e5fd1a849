//! The `scf` dialect. The rounds of a parallel loop run in order.

use downhaul_builder::{Trip, ids};
use downhaul_dialects::scf::*;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Block, Op, OpState, Region, Type};

use super::super::Refiner;
use super::super::dynamic::held;
use super::super::output::{Array, Refined};
use super::super::symbols::{Frame, as_declared};
use super::scalars::{signed, unsigned, wrapped};
use super::unsupported;

type Arrays<'e> = Vec<Array<'e>>;

/// The values that the counter of a loop takes.
pub struct Counter<'e> {
    lower: Array<'e>,
    step: Array<'e>,
    trips: Array<'e>,
}

impl<'e> Counter<'e> {
    /// The three are integers of 64 bits.
    pub fn new(lower: Array<'e>, upper: Array<'e>, step: Array<'e>) -> Refined<Self> {
        let is = |x, number: i64| held(x).is_some_and(|held| held[0] == number);
        if is(lower, 0) && is(step, 1) {
            return Ok(Self { lower, step, trips: upper.max(0.0)?.cast(Type::I64)? });
        }
        step.above(0.0)?.require("its step is not positive")?;
        let trips = upper.minus(lower)?.minus(1.0)?.over(step)?.plus(1.0)?;
        Ok(Self { lower, step, trips: trips.when(upper.above(lower)?, 0.0)?.cast(Type::I64)? })
    }

    /// Runs `body` at each point of a grid in row-major order, with the counters and the state.
    pub fn sweep(
        all: &[Self],
        one: Array<'e>,
        state: &[Array<'e>],
        mut body: impl FnMut(Arrays<'e>, &[Array<'e>]) -> Refined<Arrays<'e>>,
    ) -> Refined<Arrays<'e>> {
        let trips = all
            .iter()
            .map(|it| Ok(it.trips))
            .reduce(|a: Refined<_>, b| a?.times(b?))
            .unwrap_or(Ok(one))?;
        let done = one.e.iterate(
            None,
            state,
            |trip, _| trip.below(trips),
            |mut trip, state| {
                let mut counters = Vec::new();
                for (at, Self { lower, step, trips }) in all.iter().enumerate().rev() {
                    let own = if at == 0 { trip } else { trip.modulo(*trips)? };
                    counters.insert(0, own.cast(step.element())?.times(*step)?.plus(*lower)?);
                    trip = trip.over(*trips)?;
                }
                Ok(Trip { state: body(counters, state)?, rows: Vec::new() })
            },
        );
        Ok(done?.state)
    }
}

impl<'m, 'e> Refiner<'m, 'e> {
    pub(super) fn structure(
        &mut self,
        op: Op<'m>,
        operands: &[Array<'e>],
        frame: &mut Frame,
    ) -> Refined<Arrays<'e>> {
        let (e, first) = (self.e, op.region(0));
        let one = e.scalar(1.0, Type::I64)?;
        if let Some(counted) = op.get::<For>() {
            let [lower, upper, step] = [0, 1, 2].map(|at| match counted.unsignedCmp() {
                true => unsigned(operands[at])?.cast(Type::unsigned(64)),
                false => signed(operands[at])?.cast(Type::I64),
            });
            Counter::sweep(
                &[Counter::new(lower?, upper?, step?)?],
                one,
                &operands[3..],
                |counter, state| {
                    let counter = wrapped(counter[0], operands[0].element())?;
                    self.enter(first.entry(), &[&[counter], state].concat(), frame)
                },
            )
        } else if let Some(parallel) = op.get::<Parallel>() {
            let lists = [parallel.lower(), parallel.upper(), parallel.steps()]
                .map(|list| self.arrays(list.ids, frame));
            let reductions =
                Vec::from_iter(first.entry().terminator().into_iter().flat_map(Op::regions));
            Counter::sweep(
                &counters(&lists)?,
                one,
                &operands[3 * lists[0].len()..],
                |counters, totals| {
                    let terms = self.enter(first.entry(), &counters, frame)?;
                    let combine = |at: usize| {
                        Ok(self.enter(reductions[at].entry(), &[totals[at], terms[at]], frame)?[0])
                    };
                    (0..totals.len()).map(combine).collect()
                },
            )
        } else if let Some(forall) = op.get::<Forall>() {
            let [lower, upper, steps] = forall.lists().map(|list| self.listed(list, frame));
            let shared = self.arrays(forall.shared().ids, frame);
            Counter::sweep(
                &counters(&[lower?, upper?, steps?])?,
                one,
                &shared,
                |counters, shared| {
                    self.enter(first.entry(), &[&counters, shared].concat(), frame)?;
                    let mut shared = shared.to_vec();
                    for insertion in forall.insertions() {
                        let at = forall
                            .carried()
                            .iter()
                            .position(|it| it == insertion.operand(1))
                            .unwrap_or_default();
                        shared[at] = self.inserted(insertion, shared[at], frame)?;
                    }
                    Ok(shared)
                },
            )
        } else if op.is::<While>() {
            // What `before` passes starts with the condition.
            let passed = self.enter(first.entry(), operands, frame)?;
            let done = e.iterate(
                None,
                &passed,
                |_, passed| Ok(passed[0]),
                |_, passed| {
                    let next = self.enter(op.region(1).entry(), &passed[1..], frame)?;
                    Ok(Trip { state: self.enter(first.entry(), &next, frame)?, rows: Vec::new() })
                },
            );
            Ok(done?.state.split_off(1))
        } else if let Some(switch) = op.get::<IndexSwitch>() {
            let mut choice = e.scalar(-1.0, Type::I32)?;
            for (&case, number) in switch.cases().iter().zip(0..) {
                choice = e
                    .size(number, Type::I32)?
                    .when(operands[0].equals(e.size(case, Type::I64)?)?, choice)?;
            }
            let regions = Vec::from_iter(switch.branches().chain([first]));
            self.branches(op, OpState::new(hlo::Case::DEF), &regions, choice, frame)
        } else if op.is::<If>() && op.region(1).is_empty() {
            match operands[0].truth()? {
                Some(false) => Ok(Vec::new()),
                _ => e.branch(operands[0], || self.block(first.entry(), frame), || Ok(Vec::new())),
            }
        } else if op.is::<If>() {
            let regions: Vec<Region> = op.regions().collect();
            self.branches(op, OpState::new(hlo::If::DEF), &regions, operands[0], frame)
        } else if first.blocks().len() == 1 {
            self.block(first.entry(), frame)
        } else {
            Err(unsupported(op, "in a program on tensors, it may have only one block"))
        }
    }

    /// Appends what `block` does with `arguments`, and returns what it yields.
    fn enter(
        &mut self,
        block: Block<'m>,
        arguments: &[Array<'e>],
        frame: &mut Frame,
    ) -> Refined<Arrays<'e>> {
        let declared = block
            .arguments()
            .iter()
            .zip(arguments)
            .map(|(old, &new)| as_declared(new, frame.ty(old.ty())?));
        let arguments = declared.collect::<Refined<Vec<_>>>()?;
        frame.values.insert_all(block.arguments().ids, &ids(&arguments));
        self.block(block, frame)
    }
}

fn counters<'e>([lower, upper, steps]: &[Arrays<'e>; 3]) -> Refined<Vec<Counter<'e>>> {
    (0..lower.len()).map(|at| Counter::new(lower[at], upper[at], steps[at])).collect()
}
