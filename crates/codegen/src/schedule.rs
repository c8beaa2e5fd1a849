//! Orders the instructions of each block in a loop.
//!
//! The one at the head of the longest chain goes first. That interleaves independent chains, which
//! a processor could not find in long code. Once the registers of a class run short, the order
//! follows one chain instead, until it frees some.

use std::cmp::Reverse;

use downhaul_ir::IdMap;
use downhaul_target::Isa;
use smallvec::SmallVec;

use crate::code::{Class, Effect, Function, Instruction, Reg};
use crate::flow::{Flow, Label};
use crate::machine::{Machine, Opcode};

/// How many of the instructions that could come next are considered, when registers are short.
const WINDOW: usize = 32;

/// A number of values of each class that is allocated.
type Counts = [isize; 3];

struct Scheduler<'f, O> {
    function: &'f Function<O>,
    label: Label,
    /// How many uses of each value are still to come.
    uses: IdMap<Reg, u32>,
    /// The position of each value in the stretch that defines it, and later in the new order.
    positions: IdMap<Reg, usize>,
    live: Counts,
    limits: Counts,
}

pub fn schedule<M: Machine>(function: &mut Function<M::Opcode>, uses: IdMap<Reg, u32>, isa: Isa) {
    let [integers, vectors, masks] =
        Class::ALLOCATED.map(|class| M::registers(isa, class).count() as isize);
    // The rest is for finishing a chain, and for the loop's addresses and constants.
    let limits = [integers / 2, vectors - 2, masks.max(3) - 2];
    let (label, positions) = (Flow::entry(), IdMap::default());
    let mut scheduler = Scheduler { function, label, uses, positions, live: [0; 3], limits };
    let labels = function.flow.places.ids();
    for (label, order) in
        Vec::from_iter(labels.filter_map(|label| Some((label, scheduler.block(label)?))))
    {
        function.blocks[label].instructions = order;
    }
}

impl<O: Opcode> Scheduler<'_, O> {
    fn block(&mut self, label: Label) -> Option<Vec<Instruction<O>>> {
        let (place, block) = (&self.function.flow.places[label], &self.function.blocks[label]);
        place.header.filter(|_| !place.is_cold)?;
        (self.label, self.live) = (label, [0; 3]);
        let used = block
            .instructions
            .iter()
            .flat_map(Instruction::used)
            .chain(block.arguments.iter().copied());
        let earlier = used
            .filter(|&reg| self.function.block_of(reg) != label && self.class_of(reg).is_some());
        let mut inherited = Vec::from_iter(earlier.chain(block.parameters.iter().copied()));
        inherited.sort_unstable();
        inherited.dedup();
        inherited
            .into_iter()
            .for_each(|reg| self.live[self.function.kind(reg).class as usize] += 1);
        let mut order = Vec::with_capacity(block.instructions.len());
        // Flags must be read right after they are set.
        for stretch in
            block.instructions.chunk_by(|a, b| ![a.effect, b.effect].contains(&Effect::Pinned))
        {
            self.arrange(stretch, &mut order);
        }
        Some(order)
    }

    /// Of a value that changes in the loop. The others can be read from memory.
    fn class_of(&self, reg: Reg) -> Option<usize> {
        let (class, header) =
            (self.function.kind(reg).class, self.function.flow.places[self.label].header);
        (class != Class::Flags && Some(self.function.block_of(reg)) >= header)
            .then_some(class as usize)
    }

    /// Counts off the uses of an instruction, and returns by how much it raises the live values.
    fn take(&mut self, instruction: &Instruction<O>) -> Counts {
        let mut growth = [0; 3];
        instruction.output.and_then(|reg| self.class_of(reg)).inspect(|&class| growth[class] += 1);
        for reg in instruction.used() {
            self.uses[reg] -= 1;
            (self.uses[reg] == 0)
                .then(|| self.class_of(reg))
                .flatten()
                .inspect(|&class| growth[class] -= 1);
        }
        growth
    }

    fn arrange(&mut self, stretch: &[Instruction<O>], order: &mut Vec<Instruction<O>>) {
        let (mut waits, followers) = self.dependences(stretch);
        let mut heights = vec![0; stretch.len()];
        for at in (0..stretch.len()).rev() {
            let after = followers[at].iter().map(|&follower| heights[follower]).max();
            heights[at] = stretch[at].opcode.latency() + after.unwrap_or(0);
        }
        // The most urgent is last.
        let urgency = |&at: &usize| (heights[at], Reverse(at));
        let mut ready = Vec::from_iter((0..stretch.len()).filter(|&at| waits[at] == 0));
        ready.sort_unstable_by_key(urgency);
        while !ready.is_empty() {
            let next = ready.remove(self.choose(stretch, &ready));
            let growth = self.take(&stretch[next]);
            (0..3).for_each(|class| self.live[class] += growth[class]);
            order.push(stretch[next]);
            stretch[next].output.inspect(|&reg| self.positions[reg] = order.len());
            for follower in &followers[next] {
                waits[*follower] -= 1;
                if waits[*follower] == 0 {
                    ready.insert(
                        ready.partition_point(|at| urgency(at) < urgency(follower)),
                        *follower,
                    );
                }
            }
        }
    }

    /// A position in `ready`.
    fn choose(&mut self, stretch: &[Instruction<O>], ready: &[usize]) -> usize {
        let Some(short) = (0..3).rfind(|&class| self.live[class] >= self.limits[class]) else {
            return ready.len() - 1;
        };
        let best = (0..ready.len()).rev().take(WINDOW).min_by_key(|&candidate| {
            let instruction = &stretch[ready[candidate]];
            let growth = self.take(instruction)[short];
            instruction.used().for_each(|reg| self.uses[reg] += 1);
            let own = instruction.used().filter(|&reg| self.function.block_of(reg) == self.label);
            (growth, Reverse(own.map(|reg| self.positions[reg]).max()))
        });
        best.expect("some instruction is ready")
    }

    /// For each instruction, how many must come before it, and those that must come after it.
    fn dependences(
        &mut self,
        stretch: &[Instruction<O>],
    ) -> (Vec<usize>, Vec<SmallVec<[usize; 2]>>) {
        let (mut waits, mut followers) =
            (vec![0; stretch.len()], vec![SmallVec::new(); stretch.len()]);
        let (mut last_write, mut reads) = (None, Vec::new());
        for (at, instruction) in stretch.iter().enumerate() {
            let defines = |reg: Reg| {
                stretch.get(self.positions[reg]).is_some_and(|own| own.output == Some(reg))
            };
            let producers =
                instruction.used().filter(|&reg| defines(reg)).map(|reg| self.positions[reg]);
            let mut leaders = SmallVec::<[usize; 8]>::from_iter(producers);
            match instruction.effect {
                Effect::Reads => {
                    leaders.extend(last_write);
                    reads.push(at);
                }
                Effect::Writes => leaders.extend(reads.drain(..).chain(last_write.replace(at))),
                _ => {}
            }
            waits[at] = leaders.len();
            leaders.into_iter().for_each(|leader| followers[leader].push(at));
            instruction.output.inspect(|&reg| self.positions[reg] = at);
        }
        (waits, followers)
    }
}
