//! Finds the registers for one instruction.

use super::moves::Move;
use super::{Allocator, Location, Physical, Set, Step};
use crate::code::{CONDITION, Class, Constant, Instruction, Reg, SLOTS};
use crate::machine::{Convention, Machine, Opcode};

impl<M: Machine> Allocator<'_, M> {
    pub(super) fn instruction(&mut self, mut instruction: Instruction<M::Opcode>) {
        for operand in [&mut instruction.inputs[CONDITION], &mut instruction.output] {
            operand.take_if(|reg| self.class_of(*reg) == Class::Flags);
        }
        if let Some(convention) = M::convention(self.function, &instruction) {
            return self.by_convention(instruction, convention);
        }
        self.order_operands(&mut instruction);
        let Instruction { opcode, output, inputs, memory, .. } = instruction;
        let is_overwritten =
            |slot| (slot == 0 && opcode.is_tied()) || Some(slot) == opcode.destroyed_slot();
        let held = instruction.used().filter_map(|reg| self.register_of(reg));
        let mut locked = held.fold(Set::NONE, |all, physical| all | Set::of(physical));
        let mut places = [None; SLOTS];
        for slot in (0..SLOTS).rev() {
            let Some(reg) = inputs[slot] else { continue };
            let physical = if is_overwritten(slot) {
                let is_shared = opcode.destroyed_slot().is_some()
                    && instruction.used().filter(|&other| other == reg).count() > 1;
                self.overwritable(reg, output.filter(|_| slot == 0), is_shared, locked)
            } else if let Some(physical) = self.register_of(reg) {
                physical
            } else if Some(slot) == opcode.memory_slot() && self.stays_in_memory(reg) {
                places[slot] = Some(self.memory_of(reg));
                continue;
            } else {
                let (physical, from) = (self.find_room(reg, locked), self.memory_of(reg));
                self.copy(Location::Register(physical), from, reg);
                self.bind(physical, reg, false);
                physical
            };
            places[slot] = Some(Location::Register(physical));
            locked |= Set::of(physical);
        }
        self.release_dead(instruction.used());
        let output = output.map(|reg| {
            let physical = match places[0] {
                Some(Location::Register(physical)) if opcode.is_tied() => physical,
                // An input that gives way is stored first, and then still read from its register.
                _ => self.find_room(reg, Set::NONE),
            };
            self.define(physical, reg)
        });
        self.allocated.steps[self.label].push(Step::Run { opcode, output, inputs: places, memory });
    }

    /// Exchanges operands, so that a dying one is overwritten and an absent one stays in memory.
    fn order_operands(&self, instruction: &mut Instruction<M::Opcode>) {
        let swap = |instruction: &mut Instruction<M::Opcode>, first, second| {
            let swapped = instruction.opcode.swapped(first, second);
            swapped.inspect(|&opcode| {
                instruction.opcode = opcode;
                instruction.inputs.swap(first, second);
            });
        };
        let is_absent =
            |input: Option<Reg>| input.is_some_and(|reg| self.register_of(reg).is_none());
        let is_tied = instruction.opcode.is_tied();
        if is_tied {
            let home = instruction.output.and_then(|output| self.values[output].home);
            // One that is absent has to be loaded anyway, and can be into the output.
            let merit = |input: Option<Reg>| match input.map(|reg| (reg, self.register_of(reg))) {
                Some((reg, Some(physical))) if self.dies(reg) => {
                    3 + u8::from(Some(physical) == home)
                }
                Some((_, None)) => 2,
                Some(_) => 1,
                None => 0,
            };
            for slot in 1..CONDITION {
                if merit(instruction.inputs[slot]) > merit(instruction.inputs[0]) {
                    swap(instruction, 0, slot);
                }
            }
        }
        if let Some(memory) = instruction.opcode.memory_slot() {
            for slot in usize::from(is_tied)..CONDITION {
                let other = instruction.inputs[memory];
                if is_absent(instruction.inputs[slot]) && other.is_some() && !is_absent(other) {
                    swap(instruction, slot, memory);
                }
            }
        }
    }

    /// A register with a value in it that may be overwritten: its own, or else a copy.
    fn overwritable(
        &mut self,
        reg: Reg,
        output: Option<Reg>,
        is_shared: bool,
        locked: Set,
    ) -> Physical {
        if let Some(physical) = self.register_of(reg).filter(|_| self.dies(reg) && !is_shared) {
            return physical;
        }
        let physical = self.find_room(output.unwrap_or(reg), locked);
        let from = self.location_of(reg);
        self.copy(Location::Register(physical), from, reg);
        self.allocated.written |= Set::of(physical);
        physical
    }

    /// Loading it pays only if a register is idle, and it is soon needed again.
    fn stays_in_memory(&self, reg: Reg) -> bool {
        const SOON: u64 = 16;
        let expected = self.header().map_or(Set::NONE, |header| header.occupied);
        let is_address =
            matches!(self.function.constant(reg), Some(Constant::Local(_) | Constant::Function(_)));
        !is_address
            && (self.suitable(reg) - self.state.occupied - expected == Set::NONE
                || self.lives.distance(reg, self.now, self.label, &self.function.flow) > SOON)
    }

    fn by_convention(&mut self, instruction: Instruction<M::Opcode>, convention: Convention) {
        let Instruction { opcode, output, inputs, memory, .. } = instruction;
        let (mut moves, mut places) = (Vec::new(), [None; SLOTS]);
        for (slot, reg) in (0..SLOTS).filter_map(|slot| Some((slot, inputs[slot]?))) {
            let (to, from) = (Location::Register(convention.inputs[slot]), self.location_of(reg));
            moves.push(Move { to, from, kind: self.function.kind(reg) });
            places[slot] = Some(to);
        }
        let busy = self.state.occupied;
        for (physical, reg) in self.state.clone().among(convention.clobbered) {
            let refuge = self.suitable(reg) - convention.clobbered - self.state.occupied;
            if self.dies(reg) || self.function.constant(reg).is_some() {
                self.state.release(physical);
            } else if let Some(refuge) = self.choose(reg, refuge) {
                self.copy(Location::Register(refuge), Location::Register(physical), reg);
                self.bind(refuge, reg, self.state.unsaved.contains(physical));
                self.state.release(physical);
            } else {
                self.evict(physical);
            }
        }
        let targets = convention.inputs.into_iter().fold(Set::NONE, |all, to| all | Set::of(to));
        self.move_at_once(self.label, moves, busy | targets | self.state.occupied);
        self.release_dead(instruction.used());
        let output = output.map(|reg| self.define(convention.output, reg));
        self.allocated.steps[self.label].push(Step::Run { opcode, output, inputs: places, memory });
    }

    fn define(&mut self, physical: Physical, reg: Reg) -> Physical {
        self.bind(physical, reg, true);
        self.release_dead([reg]);
        physical
    }

    fn dies(&self, reg: Reg) -> bool {
        self.lives.end_of(reg, self.now) <= self.now
    }

    pub(super) fn release_dead(&mut self, regs: impl IntoIterator<Item = Reg>) {
        for reg in regs {
            if let Some(physical) = self.register_of(reg).filter(|_| self.dies(reg)) {
                self.state.release(physical);
            }
        }
    }
}
