//! Decides what the registers hold when a block starts, and makes each edge into it agree.
//!
//! A block takes over the registers of its hottest predecessor. A loop's header also chooses the
//! invariants that stay in registers throughout: the most used, as far as the loop's own values
//! leave room.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::moves::Move;
use super::{Allocator, Location, Set, State};
use crate::code::{BASE, Class, Reg};
use crate::flow::Label;
use crate::machine::Machine;

/// For each class, the registers that an instruction may need for invariants that have none.
const SCRATCH: [usize; 3] = [2, 1, 1];

impl<M: Machine> Allocator<'_, M> {
    pub(super) fn enter(&mut self) {
        let (label, function) = (self.label, self.function);
        let (place, parameters) =
            (&function.flow.places[label], &function.blocks[label].parameters);
        let earlier = place.predecessors.iter().copied().filter(|&from| from < label);
        let hottest = earlier.clone().max_by_key(|&from| !function.flow.places[from].is_cold);
        let Some(hottest) = hottest else {
            let places = M::parameters(parameters.iter().map(|&reg| function.kind(reg).class));
            parameters.iter().zip(places).for_each(|(&reg, place)| self.bind(place, reg, true));
            return self.release_dead(parameters.iter().copied());
        };
        let before = self.exits[hottest].clone();
        self.state = State::default();
        for (physical, reg) in before.all() {
            if self.lives.reaches(reg, label) {
                self.bind(physical, reg, before.unsaved.contains(physical));
            }
        }
        if place.last.is_some() {
            self.keep_invariants();
        }
        self.place_parameters(&function.blocks[hottest].arguments, &before);
        if place.last.is_some() {
            self.announce_homes();
            self.headers[label] = Some(Box::new(self.state.clone()));
        }
        if place.predecessors.len() > 1 || !parameters.is_empty() {
            let entry = self.state.clone();
            earlier.for_each(|from| self.connect(from, label, &entry));
        }
    }

    pub(super) fn leave(&mut self) {
        let label = self.label;
        self.exits[label] = self.state.clone();
        if let [header] = self.function.flow.places[label].successors[..]
            && let Some(entry) = self.headers[header].clone()
        {
            self.connect(label, header, &entry);
        }
    }

    fn keep_invariants(&mut self) {
        let (header, flow) = (self.label, &self.function.flow);
        let [top, bottom] = self.lives.loop_span(header, flow);
        let clobbered =
            self.lives.clobbers_within(top, bottom).fold(Set::NONE, |all, set| all | set);
        let is_innermost =
            flow.blocks_of(header).all(|label| flow.places[label].header == Some(header));
        let (used, before) = (self.invariants(), std::mem::take(&mut self.state));
        let pressure = self.lives.pressure(self.function, header);
        for class in Class::ALLOCATED {
            let all = M::registers(self.isa, class);
            let used =
                Vec::from_iter(used.iter().copied().filter(|&reg| self.class_of(reg) == class));
            let mut room = all.count().saturating_sub(pressure[class as usize]);
            room = room.min((all - clobbered).count());
            let is_crowded = used.len() > room;
            if is_crowded && (all & clobbered).count() < SCRATCH[class as usize] {
                room = room.saturating_sub(SCRATCH[class as usize]);
            }
            let idle = before.among(all - clobbered).map(|(_, reg)| reg);
            let kept =
                used.iter().copied().chain(idle.filter(|reg| !used.contains(reg))).take(room);
            let staying = |reg: Reg| before.find(reg).filter(|&place| !clobbered.contains(place));
            let mut kept = Vec::from_iter(kept.map(|reg| (staying(reg), reg)));
            kept.sort_by_key(|(place, _)| place.is_none());
            for (place, reg) in kept {
                let empty = all - clobbered - self.state.occupied;
                let place = place.or((empty - before.occupied).lowest()).or(empty.lowest());
                let place = place.expect("there is room");
                // If an inner loop will evict it, it is stored now, and not on every trip.
                let is_unsaved = before.find(reg).is_some_and(|old| before.unsaved.contains(old))
                    && (is_innermost || !is_crowded);
                self.bind(place, reg, is_unsaved);
                self.values[reg].home = Some(place);
            }
        }
    }

    /// The values from before the current loop that it uses, most used first.
    fn invariants(&self) -> Vec<Reg> {
        /// A loop is taken to make two to this power of trips.
        const TRIPS: u32 = 3;
        let (header, function, flow) = (self.label, self.function, &self.function.flow);
        let mut weights: HashMap<Reg, u64> = HashMap::default();
        for label in flow.blocks_of(header).filter(|&label| !flow.places[label].is_cold) {
            let depth = flow.places[label].depth - flow.places[header].depth;
            for instruction in &function.blocks[label].instructions {
                for (slot, input) in instruction.inputs.into_iter().enumerate() {
                    // No part of an address can be read from memory.
                    let doublings = (TRIPS * depth).min(32) + u32::from(slot >= BASE);
                    if let Some(reg) = input.filter(|&reg| function.block_of(reg) < header) {
                        *weights.entry(reg).or_default() += 1 << doublings;
                    }
                }
            }
        }
        let mut weights = Vec::from_iter(weights);
        weights.sort_unstable_by_key(|&(reg, weight)| (Reverse(weight), reg));
        weights.into_iter().map(|(reg, _)| reg).collect()
    }

    /// Each takes the register of its argument if it can. One that finds none is in memory.
    fn place_parameters(&mut self, arguments: &[Reg], before: &State) {
        let parameters = &self.function.blocks[self.label].parameters;
        let mut homeless = Vec::new();
        for (&parameter, &argument) in parameters.iter().zip(arguments) {
            let end = self.lives.end_of(parameter, self.now);
            let taken = self.state.occupied | self.lives.clobbered_within(self.now, end);
            match before.find(argument).filter(|&place| !taken.contains(place)) {
                _ if end == self.now => {}
                Some(place) => self.bind(place, parameter, true),
                None => homeless.push(parameter),
            }
        }
        for parameter in homeless {
            let suitable = self.suitable(parameter);
            let saved = (suitable - self.state.unsaved).lowest();
            if let Some(place) = self.choose(parameter, suitable - self.state.occupied).or(saved) {
                self.bind(place, parameter, true);
            }
        }
    }

    /// Tells the values that the loop carries where the next trip wants them.
    fn announce_homes(&mut self) {
        let (header, function) = (self.label, self.function);
        let arguments = &function.blocks[function.flow.last_of(header)].arguments;
        for (&parameter, &argument) in function.blocks[header].parameters.iter().zip(arguments) {
            let home = self.register_of(parameter);
            self.values[parameter].home = home;
            if self.lives.birth_of(argument)
                >= self.lives.end_of(parameter, self.now).max(self.now + 1)
            {
                self.values[argument].home = home;
                if function.kind(argument) == function.kind(parameter) {
                    self.values[argument].replaces = Some(parameter);
                }
            }
        }
    }

    /// Ends a block with the moves that its only successor needs.
    fn connect(&mut self, from: Label, to: Label, entry: &State) {
        let (exit, function) = (self.exits[from].clone(), self.function);
        let locate = |this: &mut Self, state: &State, reg| {
            state.find(reg).map_or_else(|| this.memory_of(reg), Location::Register)
        };
        let mut moves = Vec::new();
        for (physical, reg) in entry.all().filter(|&(_, reg)| function.block_of(reg) != to) {
            if exit.holder(physical) != Some(reg) {
                let (to, from) = (Location::Register(physical), locate(self, &exit, reg));
                moves.push(Move { to, from, kind: function.kind(reg) });
            }
        }
        for (physical, reg) in exit.among(exit.unsaved) {
            let stays_unsaved = || entry.find(reg).is_some_and(|new| entry.unsaved.contains(new));
            if self.lives.reaches(reg, to) && !stays_unsaved() {
                let (to, from) = (self.memory_of(reg), Location::Register(physical));
                moves.push(Move { to, from, kind: function.kind(reg) });
            }
        }
        let passed = function.blocks[to].parameters.iter().zip(&function.blocks[from].arguments);
        for (&parameter, &argument) in passed {
            let start = self.lives.start_of(to);
            if self.lives.end_of(parameter, start) > start {
                let mut kind = function.kind(parameter);
                kind.bytes = kind.bytes.min(function.kind(argument).bytes);
                let (to, from) = (locate(self, entry, parameter), locate(self, &exit, argument));
                moves.push(Move { to, from, kind });
            }
        }
        self.move_at_once(from, moves, exit.occupied | entry.occupied);
    }
}
