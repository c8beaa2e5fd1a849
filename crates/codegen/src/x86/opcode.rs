//! A row of the table at one width.

use iced_x86::Code;

use super::form::{Form, Immediate, Memory, Swap};
use super::table::Name;
use super::vector;
use crate::code::CONDITION;
use crate::machine;
use crate::shape::Shape;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Opcode {
    pub name: Name,
    pub width: u8,
    /// Whether its memory operand is one element for all lanes.
    pub is_broadcast: bool,
    pub immediate: i32,
}

impl Name {
    pub const fn at(self, width: u8) -> Opcode {
        Opcode { name: self, width, is_broadcast: false, immediate: 0 }
    }

    /// On vectors of so many bytes.
    pub const fn spanning(self, bytes: u32) -> Opcode {
        self.at(vector(bytes).bytes.ilog2() as u8 - 4)
    }

    pub fn of(self, shape: Shape) -> Opcode {
        match shape.is_general() {
            true => self.at((shape.bytes() == 8).into()),
            false => self.spanning(shape.bytes()),
        }
    }
}

impl Opcode {
    pub const fn with(self, immediate: i32) -> Self {
        Self { immediate, ..self }
    }

    pub fn form(self) -> &'static Form {
        &self.name.row().form
    }

    /// The second code of the row if it `is_long`, and there is one.
    pub fn code(self, is_long: bool) -> Code {
        let row = self.name.row();
        let first = row.codes[if is_long { row.codes.len() - 1 } else { 0 }];
        let mut number =
            first as usize + usize::from((self.width - row.form.least_width) * row.form.spacing);
        if let Immediate::Condition(spacing) = row.form.immediate {
            number += usize::from(spacing) * self.immediate as usize;
        }
        Code::try_from(number).expect("the row has this width")
    }

    /// Without its operands.
    pub fn instruction(self, is_long: bool) -> iced_x86::Instruction {
        let mut instruction = iced_x86::Instruction::new();
        instruction.set_code(self.code(is_long));
        instruction
    }

    /// How much it reads, if an operand is in memory. It is 0 for a broadcast that it lacks.
    pub fn memory_bytes(self) -> usize {
        let mut instruction = self.instruction(self.width == 2 || self.is_broadcast);
        instruction.set_is_broadcast(self.is_broadcast);
        instruction.memory_size().size()
    }

    pub fn broadcast(self) -> Self {
        Self { is_broadcast: true, ..self }
    }
}

impl machine::Opcode for Opcode {
    fn latency(self) -> u32 {
        self.form().latency.into()
    }

    fn is_tied(self) -> bool {
        self.form().is_tied
    }

    fn memory_slot(self) -> Option<usize> {
        if let Memory::Input(slot) = self.form().memory { Some(slot.into()) } else { None }
    }

    fn destroyed_slot(self) -> Option<usize> {
        self.form().index.map(|_| CONDITION)
    }

    fn swapped(self, first: usize, second: usize) -> Option<Self> {
        let other = |slot| {
            if slot == first {
                second
            } else if slot == second {
                first
            } else {
                slot
            }
        };
        match self.form().swap {
            Swap::Never => None,
            Swap::Freely => Some(self),
            Swap::Condition => Some(self.with(self.immediate ^ 1)),
            Swap::Addend => {
                let addend = (self.name as usize - Name::Fmaddps as usize) % 3;
                Some(Self { name: Name::ALL[self.name as usize - addend + other(addend)], ..self })
            }
            Swap::Table => {
                Some(self.with(look_up(self.immediate, [0, 1, 2].map(|slot| COLUMNS[other(slot)]))))
            }
        }
    }
}

/// The truth table of each input of `vpternlog`.
pub const COLUMNS: [i32; 3] = [0xf0, 0xcc, 0xaa];

/// The truth table of a function, given those of its inputs.
fn look_up(table: i32, inputs: [i32; 3]) -> i32 {
    let entry = |bit: i32| inputs.iter().fold(0, |entry, input| entry << 1 | input >> bit & 1);
    (0..8).map(|bit| (table >> entry(bit) & 1) << bit).sum()
}
