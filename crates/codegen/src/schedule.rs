//! Reorders the instructions of a loop that would run out of vector registers.
//!
//! A long vector is computed op by op, so its parts are interleaved, and the processor always has
//! independent work. That order is kept while registers last. Then one part is taken further, until
//! it frees some.

use std::cmp::Reverse;

use downhaul_ir::IdMap;
use smallvec::SmallVec;

use crate::code::{Class, Effect, Function, Instruction, Reg};
use crate::flow::{Flow, Label};

/// The registers that it takes to finish one part, and for constants.
const SLACK: usize = 3;
/// How many of the instructions that could come next are considered.
const WINDOW: usize = 48;

struct Scheduler<'f, O> {
    function: &'f Function<O>,
    label: Label,
    /// How many uses of each value are still to come.
    uses: IdMap<Reg, u32>,
    /// The position of each value in the stretch that defines it, and later in the new order.
    positions: IdMap<Reg, usize>,
    live: usize,
}

pub fn schedule<O: Copy>(function: &mut Function<O>, uses: IdMap<Reg, u32>, registers: usize) {
    let mut scheduler =
        Scheduler { function, label: Flow::entry(), uses, positions: IdMap::default(), live: 0 };
    let mut reordered = Vec::new();
    for label in function.flow.places.ids() {
        scheduler.label = label;
        let (place, block) = (&function.flow.places[label], &function.blocks[label]);
        let mut inherited = Vec::from_iter(
            block
                .instructions
                .iter()
                .flat_map(Instruction::used)
                .chain(block.arguments.iter().copied()),
        );
        inherited.retain(|&reg| scheduler.counts(reg) && function.block_of(reg) != label);
        inherited.extend(block.parameters.iter().filter(|&&reg| scheduler.counts(reg)));
        inherited.sort_unstable();
        inherited.dedup();
        if place.header.is_some() && !place.is_cold && scheduler.peak(inherited.len()) > registers {
            scheduler.live = inherited.len();
            let mut order = Vec::with_capacity(block.instructions.len());
            // Flags must be read right after they are set.
            for stretch in
                block.instructions.chunk_by(|a, b| ![a.effect, b.effect].contains(&Effect::Pinned))
            {
                scheduler.arrange(stretch, registers - SLACK, &mut order);
            }
            reordered.push((label, order));
        } else {
            block
                .instructions
                .iter()
                .flat_map(Instruction::used)
                .for_each(|reg| scheduler.uses[reg] -= 1);
        }
        block.arguments.iter().for_each(|&reg| scheduler.uses[reg] -= 1);
    }
    reordered.into_iter().for_each(|(label, order)| function.blocks[label].instructions = order);
}

impl<O: Copy> Scheduler<'_, O> {
    /// Whether it is a vector that changes in the loop. The others can be read from memory.
    fn counts(&self, reg: Reg) -> bool {
        let (function, header) = (self.function, self.function.flow.places[self.label].header);
        function.kind(reg).class == Class::Vector && Some(function.block_of(reg)) >= header
    }

    /// Counts off the uses of an instruction, and returns by how much it raises the live values.
    fn take(&mut self, instruction: &Instruction<O>) -> isize {
        let mut growth = isize::from(instruction.output.is_some_and(|reg| self.counts(reg)));
        for reg in instruction.used() {
            self.uses[reg] -= 1;
            growth -= isize::from(self.uses[reg] == 0 && self.counts(reg));
        }
        growth
    }

    fn put_back(&mut self, instruction: &Instruction<O>) {
        instruction.used().for_each(|reg| self.uses[reg] += 1);
    }

    /// The most values that are live at once, in the order that the block has.
    fn peak(&mut self, mut live: usize) -> usize {
        let (instructions, mut peak) = (&self.function.blocks[self.label].instructions, live);
        for instruction in instructions {
            live = live.saturating_add_signed(self.take(instruction));
            peak = peak.max(live);
        }
        instructions.iter().for_each(|instruction| self.put_back(instruction));
        peak
    }

    fn arrange(
        &mut self,
        stretch: &[Instruction<O>],
        limit: usize,
        order: &mut Vec<Instruction<O>>,
    ) {
        let (mut waits, followers) = self.dependences(stretch);
        let mut ready = Vec::from_iter((0..stretch.len()).filter(|&at| waits[at] == 0));
        while !ready.is_empty() {
            let candidates = if self.live < limit { 1 } else { ready.len().min(WINDOW) };
            let best = (0..candidates).min_by_key(|&candidate| {
                let instruction = &stretch[ready[candidate]];
                let growth = self.take(instruction);
                self.put_back(instruction);
                let own = instruction.used().filter(|&reg| self.counts(reg));
                let own = own.filter(|&reg| self.function.block_of(reg) == self.label);
                (growth, Reverse(own.map(|reg| self.positions[reg]).max()))
            });
            let next = ready.remove(best.unwrap_or(0));
            self.live = self.live.saturating_add_signed(self.take(&stretch[next]));
            order.push(stretch[next]);
            stretch[next].output.inspect(|&reg| self.positions[reg] = order.len());
            for &follower in &followers[next] {
                waits[follower] -= 1;
                if waits[follower] == 0 {
                    ready.insert(ready.partition_point(|&at| at < follower), follower);
                }
            }
        }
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
