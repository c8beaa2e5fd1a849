//! When each value is needed. A position counts through the blocks: each has one for its
//! parameters, one for each instruction, and one for its arguments.
//!
//! A value lives in one span, from its definition to its last use, or to the end of the outermost
//! loop that uses it and does not define it. One that is used after the loop that defines it has a
//! gap: in a trip that has passed the loop's last exit, only the loop's own uses count.

use downhaul_ir::{Id, IdMap};

use super::Set;
use crate::code::{Class, Function, Reg};
use crate::flow::{Flow, Label};
use crate::machine::Machine;

pub struct Lives {
    /// The first position of each block, and then the end of the last.
    blocks: Vec<u32>,
    spans: IdMap<Reg, [u32; 2]>,
    /// The last position of each value in the loop that defines it, and the last of that loop.
    gaps: IdMap<Reg, [u32; 2]>,
    /// The uses of every value in turn, and where those of each begin. Cold blocks have none.
    uses: Vec<u32>,
    first_uses: Vec<u32>,
    /// The instructions outside cold blocks that overwrite certain registers.
    clobbers: Vec<(u32, Set)>,
}

impl Lives {
    pub fn of<M: Machine>(function: &Function<M::Opcode>) -> Self {
        let flow = &function.flow;
        let mut blocks = vec![1];
        for label in flow.places.ids() {
            blocks
                .push(blocks[label.index()] + function.blocks[label].instructions.len() as u32 + 2);
        }
        let (spans, gaps, uses, clobbers) = Default::default();
        let first_uses = vec![0; function.registers.len() + 2];
        let mut lives = Self { blocks, spans, gaps, uses, first_uses, clobbers };
        let (mut hot_uses, last_exits) = (Vec::new(), lives.last_exits(flow));
        for label in flow.places.ids() {
            let (block, is_hot) = (&function.blocks[label], !flow.places[label].is_cold);
            let mut used = |lives: &mut Self, reg: Reg, position: u32| {
                let defined = function.block_of(reg);
                let outermost =
                    flow.loops_around(label).take_while(|&header| header > defined).last();
                let end = outermost.map_or(position, |header| lives.loop_span(header, flow)[1]);
                let so_far = lives.spans[reg][1];
                if let Some(own) = flow.places[defined].header
                    && let [_, bottom] = lives.loop_span(own, flow)
                    && (so_far..end).contains(&bottom)
                {
                    lives.gaps[reg] = [so_far.max(last_exits[own]), bottom];
                }
                lives.spans[reg][1] = so_far.max(end);
                hot_uses.extend(is_hot.then_some((reg, position)));
            };
            let mut position = lives.start_of(label);
            block.parameters.iter().for_each(|&reg| lives.spans[reg] = [position; 2]);
            for instruction in &block.instructions {
                position += 1;
                instruction.used().for_each(|reg| used(&mut lives, reg, position));
                instruction.output.into_iter().for_each(|reg| lives.spans[reg] = [position; 2]);
                let convention = M::convention(function, instruction).filter(|_| is_hot);
                lives
                    .clobbers
                    .extend(convention.map(|convention| (position, convention.clobbered)));
            }
            block.arguments.iter().for_each(|&reg| used(&mut lives, reg, position + 1));
        }
        lives.sort_uses(&hot_uses);
        lives
    }

    /// For each loop, the end of the last block that leads out of it.
    fn last_exits(&self, flow: &Flow) -> IdMap<Label, u32> {
        let mut exits = IdMap::default();
        for label in flow.places.ids() {
            for &to in &flow.places[label].successors {
                let left = flow
                    .loops_around(label)
                    .take_while(|&header| !(header..=flow.last_of(header)).contains(&to));
                left.for_each(|header| exits[header] = self.blocks[label.index() + 1] - 1);
            }
        }
        exits
    }

    /// A counting sort, by value.
    fn sort_uses(&mut self, uses: &[(Reg, u32)]) {
        uses.iter().for_each(|(reg, _)| self.first_uses[reg.index() + 2] += 1);
        (1..self.first_uses.len()).for_each(|at| self.first_uses[at] += self.first_uses[at - 1]);
        self.uses = vec![0; uses.len()];
        for &(reg, position) in uses {
            let next = &mut self.first_uses[reg.index() + 1];
            self.uses[*next as usize] = position;
            *next += 1;
        }
    }

    pub fn start_of(&self, label: Label) -> u32 {
        self.blocks[label.index()]
    }

    pub fn loop_span(&self, header: Label, flow: &Flow) -> [u32; 2] {
        [self.start_of(header), self.blocks[flow.last_of(header).index() + 1] - 1]
    }

    pub fn birth_of(&self, reg: Reg) -> u32 {
        self.spans[reg][0]
    }

    /// The last position that needs a value, as seen from another.
    pub fn end_of(&self, reg: Reg, now: u32) -> u32 {
        let [end_in_loop, bottom] = self.gaps[reg];
        if now <= bottom { end_in_loop } else { self.spans[reg][1] }
    }

    /// Whether a value from before a block is needed in it, or after it.
    pub fn reaches(&self, reg: Reg, label: Label) -> bool {
        let position = self.start_of(label);
        self.birth_of(reg) < position && position <= self.end_of(reg, position)
    }

    /// How far off the next use is. Those outside the innermost loop are farther than any within.
    pub fn distance(&self, reg: Reg, now: u32, label: Label, flow: &Flow) -> u64 {
        const FAR: u64 = 1 << 32;
        let [first, end] = [0, 1].map(|side| self.first_uses[reg.index() + side] as usize);
        let uses = &self.uses[first..end];
        let after = |position| uses.get(uses.partition_point(|&used| used <= position)).copied();
        let [top, bottom] =
            flow.places[label].header.map_or([0, u32::MAX], |header| self.loop_span(header, flow));
        match after(now) {
            Some(next) if next <= bottom => (next - now).into(),
            _ if self.spans[reg][0] < top
                && let Some(again) = after(top).filter(|&again| again <= now) =>
            {
                (bottom - now + again - top).into()
            }
            next => FAR + next.map_or(FAR, |next| (next - now).into()),
        }
    }

    /// What the first instruction between two positions that overwrites any registers does.
    pub fn clobbered_within(&self, start: u32, end: u32) -> Set {
        self.clobbers_within(start, end).next().unwrap_or_default()
    }

    pub fn clobbers_within(&self, start: u32, end: u32) -> impl Iterator<Item = Set> {
        let later = &self.clobbers[self.clobbers.partition_point(|clobber| clobber.0 <= start)..];
        later.iter().take_while(move |clobber| clobber.0 < end).map(|clobber| clobber.1)
    }

    /// The most values of each class that a loop defines and has live at once.
    pub fn pressure<O>(&self, function: &Function<O>, header: Label) -> [usize; 3] {
        let flow = &function.flow;
        let [top, bottom] = self.loop_span(header, flow);
        let mut changes = vec![[0i32; 3]; (bottom - top + 1) as usize];
        for label in flow.blocks_of(header).filter(|&label| !flow.places[label].is_cold) {
            let block = &function.blocks[label];
            let outputs = block.instructions.iter().filter_map(|instruction| instruction.output);
            for reg in block.parameters.iter().copied().chain(outputs) {
                let (class, start) = (function.kind(reg).class, self.birth_of(reg));
                let end = self.end_of(reg, bottom);
                if class != Class::Flags {
                    changes[(start - top) as usize][class as usize] += 1;
                    changes[(end.min(bottom) - top) as usize][class as usize] -= 1;
                }
            }
        }
        [0, 1, 2].map(|class| {
            let live = changes.iter().scan(0, |live, change| {
                *live += change[class];
                Some(*live)
            });
            live.max().unwrap_or(0) as usize
        })
    }
}
