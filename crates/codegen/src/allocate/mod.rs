//! Gives each value a register or a place on the stack, in one pass over the blocks.
//!
//! A value is in at most one register. When they run out, the one that is needed last gives way,
//! as Belady showed best, and is stored unless memory has it already. What a loop keeps in
//! registers is chosen before it starts, by `entries`, so that nothing is spilled in it that could
//! be spilled outside.

mod entries;
mod instructions;
mod lives;
mod moves;
mod registers;

use std::marker::PhantomData;

use downhaul_ir::IdMap;
use downhaul_target::Isa;

use self::lives::Lives;
use self::registers::State;
pub use self::registers::{Physical, Set};
use crate::code::{Area, Class, Displacement, Function, Kind, Reg, SLOTS};
use crate::flow::{Flow, Label};
use crate::machine::Machine;

pub struct Allocated<O> {
    pub steps: IdMap<Label, Vec<Step<O>>>,
    pub slots: Area,
    /// The registers that some step writes.
    pub written: Set,
}

pub enum Step<O> {
    /// Into a register, or from one. It leaves the flags as they are.
    Move { to: Location, from: Location, kind: Kind },
    Run {
        opcode: O,
        output: Option<Physical>,
        inputs: [Option<Location>; SLOTS],
        memory: Option<Displacement>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Location {
    Register(Physical),
    /// An offset into [`Allocated::slots`].
    Slot(u32),
    Constant(Reg),
}

struct Allocator<'f, M: Machine> {
    isa: Isa,
    function: &'f Function<M::Opcode>,
    lives: Lives,
    allocated: Allocated<M::Opcode>,
    values: IdMap<Reg, Whereabouts>,
    /// The registers at the start of each loop, and at the end of each block.
    headers: IdMap<Label, Option<Box<State>>>,
    exits: IdMap<Label, State>,
    /// Slots in which `moves` may park a register for a moment.
    spare_slots: [Option<u32>; 2],
    label: Label,
    state: State,
    /// The position of the current instruction.
    now: u32,
    machine: PhantomData<M>,
}

#[derive(Clone, Copy, Default)]
struct Whereabouts {
    /// The last register that it was given, and may have lost since.
    last: Physical,
    /// Where the next trip of its loop expects it.
    home: Option<Physical>,
    slot: Option<u32>,
    /// A parameter of its loop that it replaces, and whose slot it can take.
    replaces: Option<Reg>,
}

pub fn allocate<M: Machine>(function: &Function<M::Opcode>, isa: Isa) -> Allocated<M::Opcode> {
    let mut allocator = Allocator::<M> {
        isa,
        function,
        lives: Lives::of::<M>(function),
        allocated: Allocated {
            steps: IdMap::default(),
            slots: Area::default(),
            written: Set::NONE,
        },
        values: IdMap::default(),
        headers: IdMap::default(),
        exits: IdMap::default(),
        spare_slots: [None; 2],
        label: Flow::entry(),
        state: State::default(),
        now: 0,
        machine: PhantomData,
    };
    function.flow.places.ids().for_each(|label| allocator.block(label));
    allocator.allocated
}

impl<M: Machine> Allocator<'_, M> {
    fn block(&mut self, label: Label) {
        (self.label, self.now) = (label, self.lives.start_of(label));
        self.enter();
        let instructions = &self.function.blocks[label].instructions;
        self.allocated.steps[label].reserve(instructions.len());
        for &instruction in instructions {
            self.now += 1;
            self.instruction(instruction);
        }
        self.leave();
    }

    fn class_of(&self, reg: Reg) -> Class {
        self.function.kind(reg).class
    }

    /// The registers that could hold a value.
    fn suitable(&self, reg: Reg) -> Set {
        M::registers(self.isa, self.class_of(reg))
    }

    fn register_of(&self, reg: Reg) -> Option<Physical> {
        Some(self.values[reg].last).filter(|&last| self.state.holder(last) == Some(reg))
    }

    fn location_of(&mut self, reg: Reg) -> Location {
        self.register_of(reg).map_or_else(|| self.memory_of(reg), Location::Register)
    }

    /// Where a value is while it is in no register.
    fn memory_of(&mut self, reg: Reg) -> Location {
        if self.function.constant(reg).is_some() {
            return Location::Constant(reg);
        }
        if let Some(parameter) = self.values[reg].replaces {
            return self.memory_of(parameter);
        }
        let bytes = self.function.kind(reg).bytes.into();
        let slots = &mut self.allocated.slots;
        Location::Slot(*self.values[reg].slot.get_or_insert_with(|| slots.reserve(bytes, bytes)))
    }

    fn bind(&mut self, physical: Physical, reg: Reg, is_unsaved: bool) {
        self.state.bind(physical, reg, is_unsaved);
        self.values[reg].last = physical;
        self.allocated.written |= Set::of(physical);
    }

    /// Empties a register, and keeps its value in memory.
    fn evict(&mut self, physical: Physical) {
        let reg = self.state.holder(physical).expect("the register is occupied");
        if self.state.unsaved.contains(physical) {
            let to = self.memory_of(reg);
            self.copy(to, Location::Register(physical), reg);
        }
        self.state.release(physical);
    }

    fn copy(&mut self, to: Location, from: Location, reg: Reg) {
        let kind = self.function.kind(reg);
        self.allocated.steps[self.label].push(Step::Move { to, from, kind });
    }

    /// The registers at the start of the innermost loop, which its next trip expects again.
    fn header(&self) -> Option<&State> {
        self.headers[self.function.flow.places[self.label].header?].as_deref()
    }

    /// The best of some empty registers for a value.
    fn choose(&self, reg: Reg, empty: Set) -> Option<Physical> {
        if let Some(home) = self.values[reg].home.filter(|&home| empty.contains(home)) {
            return Some(home);
        }
        let safe = empty - self.lives.clobbered_within(self.now, self.lives.end_of(reg, self.now));
        let expected = self.header().map_or(Set::NONE, |header| header.occupied);
        [safe - expected, safe, empty - expected, empty].into_iter().find_map(Set::lowest)
    }

    /// An empty register for a value, which is none of those that are `locked`.
    fn find_room(&mut self, reg: Reg, locked: Set) -> Physical {
        /// Loading a value again costs this much less than storing it as well.
        const SAVED_BONUS: u64 = 4;
        let candidates = self.suitable(reg) - locked;
        self.choose(reg, candidates - self.state.occupied).unwrap_or_else(|| {
            let dispensability = |&(physical, held): &(Physical, Reg)| {
                let distance = self.lives.distance(held, self.now, self.label, &self.function.flow);
                let is_kept = self.is_kept(physical, held);
                let bonus = if self.state.unsaved.contains(physical) { 1 } else { SAVED_BONUS };
                (!is_kept, distance * bonus)
            };
            let held = self.state.among(candidates);
            let (victim, _) = held.max_by_key(dispensability).expect("a register is not locked");
            self.evict(victim);
            victim
        })
    }

    /// Whether the value was given this register for the whole of the innermost loop.
    fn is_kept(&self, physical: Physical, reg: Reg) -> bool {
        self.header().is_some_and(|header| header.holder(physical) == Some(reg))
            && Some(self.function.block_of(reg)) < self.function.flow.places[self.label].header
    }
}
