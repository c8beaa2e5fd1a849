//! Where the memory of a placed function lies, and what may be done with it.
//!
//! A loop that carries memory borrows it: inside, only the carried values may name those bytes. So
//! a carried value overlaps nothing but itself, wherever it points on a trip.

use std::ops::Range;

use downhaul_dialects::downhaul::{Buffer, Table};
use downhaul_dialects::routine::Operand;
use downhaul_ir::{Check, Type, ValueId, require};

use crate::cost::CACHE_LINE;

/// What a value of a memref type refers to.
#[derive(Clone)]
pub struct Memory {
    pub place: Place,
    pub alignment: i64,
    pub is_writable: bool,
}

#[derive(Clone, PartialEq)]
pub enum Place {
    Fixed {
        slot: i64,
        bytes: Range<i64>,
    },
    /// One of a pair that trade places after each trip of a loop.
    Carried(ValueId),
}

/// The memory behind each pointer of the table.
pub fn slots(table: Table<'_>) -> Vec<Memory> {
    let whole = |ty: Type| Operand::whole(ty).expect("a table holds static tensors");
    let inputs = table.inputs().iter().map(|&ty| (whole(ty), false));
    let results = table.outputs().iter().map(|&ty| (whole(ty), true));
    let constants = table.constants().into_iter().filter_map(|constant| constant.ty());
    let tensors = inputs.chain(results).chain(constants.map(|ty| (whole(ty), false)));
    let tensors = tensors.map(|(all, is_writable)| {
        (all.bytes().known().unwrap_or(0), all.element_bytes(), is_writable)
    });
    let all = [(table.arena(), CACHE_LINE, true)].into_iter().chain(tensors).zip(0..);
    Vec::from_iter(all.map(|((size, alignment, is_writable), slot)| Memory {
        place: Place::Fixed { slot, bytes: 0..size },
        alignment,
        is_writable,
    }))
}

impl Memory {
    pub fn of(buffer: Buffer<'_>, slots: &[Memory]) -> Result<Self, String> {
        let (slot, start, ty) = (buffer.slot(), buffer.offset().unwrap_or(0), buffer.memory().ty());
        let Some(whole @ Memory { place: Place::Fixed { bytes: room, .. }, .. }) =
            slots.get(slot as usize)
        else {
            return Err(format!("the table has no slot {slot}"));
        };
        let is_plain = [Type::I8, Type::I32].contains(&ty.element());
        let size = Operand::whole(Type::tensor(ty.shape(), ty.element())).filter(|_| is_plain);
        let end =
            start.saturating_add(size.ok_or("its elements are not i8 or i32")?.bytes().estimate());
        require!(end <= room.end, "it ends at byte {end} of slot {slot}, which has {}", room.end)?;
        Ok(Self {
            place: Place::Fixed { slot, bytes: start..end },
            alignment: 1 << (start | whole.alignment).trailing_zeros(),
            is_writable: whole.is_writable,
        })
    }

    pub fn check_alignment(&self, needed: i64) -> Check {
        require!(self.alignment >= needed, "its memory is not aligned to {needed} bytes")
    }

    pub fn check_writable(&self) -> Check {
        require!(self.is_writable, "it writes to an input or a constant")
    }
}

impl Place {
    pub fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Fixed { slot, bytes }, Self::Fixed { slot: other_slot, bytes: other }) => {
                slot == other_slot && bytes.start.max(other.start) < bytes.end.min(other.end)
            }
            _ => self == other,
        }
    }

    pub fn slot(&self) -> Option<i64> {
        if let Self::Fixed { slot, .. } = *self { Some(slot) } else { None }
    }
}
