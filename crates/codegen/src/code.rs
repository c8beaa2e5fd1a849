//! Machine instructions in SSA form, on as many virtual registers as they need.
//!
//! A constant is a register too, but no instruction defines it. The allocator loads it where that
//! pays, and otherwise lets an instruction read it from memory.

use downhaul_ir::{IdMap, IdVec, id_type};
use smallvec::SmallVec;

use crate::flow::{Flow, Label};

id_type!(pub Reg);
id_type!(pub Symbol);

pub struct Function<O> {
    pub flow: Flow,
    pub blocks: IdMap<Label, Block<O>>,
    pub registers: IdVec<Reg, Register>,
    /// The memory on the stack that the function addresses itself.
    pub locals: Area,
}

pub struct Block<O> {
    pub parameters: SmallVec<[Reg; 4]>,
    pub instructions: Vec<Instruction<O>>,
    /// What it passes to its only successor.
    pub arguments: SmallVec<[Reg; 4]>,
    /// What chooses between its two successors.
    pub test: Option<Test>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Instruction<O> {
    pub opcode: O,
    pub output: Option<Reg>,
    /// Up to three operands, and then [`CONDITION`], [`BASE`] and [`INDEX`]. An operand that is in
    /// `memory` leaves its slot empty. A call has its arguments in all six.
    pub inputs: [Option<Reg>; SLOTS],
    pub memory: Option<Displacement>,
    pub effect: Effect,
}

pub const SLOTS: usize = 6;
/// The slot of a mask, or of flags.
pub const CONDITION: usize = 3;
pub const BASE: usize = 4;
pub const INDEX: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Effect {
    /// It may be hoisted, and shared with its equals.
    None,
    /// It sets or reads flags, or may trap, so it stays in its place.
    Pinned,
    Reads,
    /// It is needed even if its output is not.
    Writes,
}

/// `anchor + base + index * scale + offset`
#[derive(Clone, Copy)]
pub struct Address {
    pub base: Option<Reg>,
    pub index: Option<Reg>,
    pub displacement: Displacement,
}

/// The part of an address that is in no register.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Displacement {
    pub anchor: Anchor,
    pub scale: u8,
    pub offset: i32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Anchor {
    Base,
    Locals,
    Symbol(Symbol),
}

/// A condition on the flags that the last instruction has set.
#[derive(Clone, Copy)]
pub struct Test {
    pub flags: Reg,
    /// In the machine's numbering.
    pub condition: u8,
}

pub struct Register {
    pub kind: Kind,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Kind {
    pub class: Class,
    /// How much of the register is in use.
    pub bytes: u8,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Class {
    Integer,
    Vector,
    Mask,
    /// These are not allocated: each is read right after it is set.
    Flags,
}

pub enum Origin {
    Block(Label),
    Constant(Constant),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Constant {
    /// Eight bytes, as often as the register has room for them.
    Repeated(u64),
    Bytes(Box<[u8]>),
    Local(i32),
    Function(Symbol),
}

/// A part of the stack frame.
#[derive(Clone, Copy, Default)]
pub struct Area {
    pub bytes: u32,
    pub alignment: u32,
}

impl<O> Function<O> {
    pub fn kind(&self, reg: Reg) -> Kind {
        self.registers[reg].kind
    }

    pub fn constant(&self, reg: Reg) -> Option<&Constant> {
        match &self.registers[reg].origin {
            Origin::Constant(constant) => Some(constant),
            Origin::Block(_) => None,
        }
    }

    /// The block that defines it. For a constant that is the entry.
    pub fn block_of(&self, reg: Reg) -> Label {
        match self.registers[reg].origin {
            Origin::Block(label) => label,
            Origin::Constant(_) => Flow::entry(),
        }
    }
}

impl<O> Default for Block<O> {
    fn default() -> Self {
        let (parameters, instructions, arguments, test) = Default::default();
        Self { parameters, instructions, arguments, test }
    }
}

impl<O> Instruction<O> {
    pub fn new(opcode: O, operands: &[Reg], effect: Effect) -> Self {
        let inputs = std::array::from_fn(|slot| operands.get(slot).copied());
        Self { opcode, output: None, inputs, memory: None, effect }
    }

    pub fn at(mut self, address: Address) -> Self {
        (self.inputs[BASE], self.inputs[INDEX]) = (address.base, address.index);
        Self { memory: Some(address.displacement), ..self }
    }

    pub fn under(mut self, condition: Reg) -> Self {
        self.inputs[CONDITION] = Some(condition);
        self
    }

    pub fn address(&self) -> Option<Address> {
        let (base, index) = (self.inputs[BASE], self.inputs[INDEX]);
        self.memory.map(|displacement| Address { base, index, displacement })
    }

    pub fn used(&self) -> impl Iterator<Item = Reg> + use<O> {
        self.inputs.into_iter().flatten()
    }
}

impl Address {
    pub fn anchored(anchor: Anchor, offset: i32) -> Self {
        Self { base: None, index: None, displacement: Displacement { anchor, scale: 1, offset } }
    }

    pub fn of(base: Reg) -> Self {
        Self { base: Some(base), ..Self::anchored(Anchor::Base, 0) }
    }

    pub fn indexed(self, index: Reg, scale: u8) -> Self {
        let displacement = Displacement { scale, ..self.displacement };
        Self { index: Some(index), displacement, ..self }
    }

    pub fn plus(mut self, bytes: i32) -> Self {
        self.displacement.offset += bytes;
        self
    }
}

impl Class {
    pub const ALLOCATED: [Self; 3] = [Self::Integer, Self::Vector, Self::Mask];
}

impl Kind {
    pub const INTEGER: Self = Self { class: Class::Integer, bytes: 8 };
    pub const FLAGS: Self = Self { class: Class::Flags, bytes: 0 };
}

impl Area {
    /// Returns the offset of the new bytes.
    pub fn reserve(&mut self, bytes: u32, alignment: u32) -> u32 {
        let offset = self.bytes.next_multiple_of(alignment);
        *self = Self { bytes: offset + bytes, alignment: self.alignment.max(alignment) };
        offset
    }
}
