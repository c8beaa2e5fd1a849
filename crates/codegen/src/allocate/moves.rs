//! Turns moves that are to happen at once into moves that happen in turn.

use super::{Allocator, Location, Set, Step};
use crate::code::Kind;
use crate::flow::Label;
use crate::machine::Machine;

/// The size of the largest register of any machine.
const LARGEST: u8 = 64;

#[derive(Clone, Copy)]
pub struct Move {
    pub to: Location,
    pub from: Location,
    pub kind: Kind,
}

impl<M: Machine> Allocator<'_, M> {
    /// Appends them to a block. The registers that are not `busy` may be overwritten.
    pub(super) fn move_at_once(&mut self, label: Label, mut moves: Vec<Move>, mut busy: Set) {
        moves.retain(|each| each.to != each.from);
        while !moves.is_empty() {
            let is_ready = |each: &Move| moves.iter().all(|other| other.from != each.to);
            // Stores come first, while the registers that are yet to be loaded can carry them.
            let is_store = |each: &Move| !matches!(each.to, Location::Register(_));
            let store = moves.iter().position(|each| is_store(each) && is_ready(each));
            if let Some(ready) = store.or_else(|| moves.iter().position(is_ready)) {
                let idle = moves.iter().fold(Set::NONE, |idle, each| match each.to {
                    Location::Register(physical) if store.is_some() && is_ready(each) => {
                        idle | Set::of(physical)
                    }
                    _ => idle,
                });
                self.move_anywhere(label, moves.remove(ready), busy - idle);
                continue;
            }
            // Only cycles are left, and one is opened by putting a value aside.
            let Move { from, kind, .. } = moves[0];
            let empty = (M::registers(self.isa, kind.class) - busy).lowest();
            let aside = empty.map_or_else(|| self.spare_slot(0), Location::Register);
            self.move_anywhere(label, Move { to: aside, from, kind }, busy);
            moves[0].from = aside;
            busy |= empty.map_or(Set::NONE, Set::of);
        }
    }

    /// From memory to memory, it goes through a register, which it may have to borrow.
    fn move_anywhere(&mut self, label: Label, Move { to, from, kind }: Move, busy: Set) {
        let push = |this: &mut Self, to, from, kind| {
            if let Location::Register(physical) = to {
                this.allocated.written |= Set::of(physical);
            }
            this.allocated.steps[label].push(Step::Move { to, from, kind });
        };
        if matches!(to, Location::Register(_)) || matches!(from, Location::Register(_)) {
            return push(self, to, from, kind);
        }
        let all = M::registers(self.isa, kind.class);
        let empty = (all - busy).lowest();
        let through = Location::Register(empty.or(all.lowest()).expect("the class has registers"));
        let borrowed =
            empty.is_none().then(|| (self.spare_slot(1), M::widest(self.isa, kind.class)));
        borrowed.inspect(|&(slot, whole)| push(self, slot, through, whole));
        push(self, through, from, kind);
        push(self, to, through, kind);
        borrowed.inspect(|&(slot, whole)| push(self, through, slot, whole));
    }

    fn spare_slot(&mut self, number: usize) -> Location {
        let (slots, bytes) = (&mut self.allocated.slots, LARGEST.into());
        Location::Slot(*self.spare_slots[number].get_or_insert_with(|| slots.reserve(bytes, bytes)))
    }
}
