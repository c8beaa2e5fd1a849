//! All that the generator knows of a processor.
//!
//! The selector cuts vectors into registers, so every [`Shape`] here fits one. Its elements are
//! whole, and a scalar that is computed with has 32 or 64 bits. Lanes of a register beyond the
//! shape hold anything, and so must never reach memory.

use std::hash::Hash;

use downhaul_ir::IdVec;
use downhaul_target::Isa;

use crate::allocate::{Allocated, Physical, Set};
use crate::builder::Builder;
use crate::code::{Address, Class, Function, Instruction, Kind, Reg, SLOTS, Symbol, Test};
use crate::flow::Flow;
use crate::layout::Stretch;
use crate::shape::{Conversion, Op, Predicate, Shape};

pub trait Machine: Arithmetic + Lanes + Memory + Control {
    const ARCHITECTURE: object::Architecture;
    /// How many integers a function can take. It can take [`SLOTS`] floats as well.
    const MOST_PARAMETERS: usize;

    fn new(isa: Isa, flow: Flow) -> Self;
    fn into_function(self) -> Function<Self::Opcode>;

    /// One instruction that does the work of both, where `user` alone reads the output of
    /// `producer`, in `slot`.
    fn fuse(
        isa: Isa,
        user: &Instruction<Self::Opcode>,
        slot: usize,
        producer: &Instruction<Self::Opcode>,
    ) -> Option<Instruction<Self::Opcode>>;

    /// Those that may be allocated. The lowest are preferred.
    fn registers(isa: Isa, class: Class) -> Set;
    /// The whole of such a register.
    fn widest(isa: Isa, class: Class) -> Kind;
    /// Where a function finds parameters of these classes.
    fn parameters(classes: impl Iterator<Item = Class>) -> impl Iterator<Item = Physical>;
    /// The registers that an instruction insists on, if it does.
    fn convention(
        function: &Function<Self::Opcode>,
        instruction: &Instruction<Self::Opcode>,
    ) -> Option<Convention>;

    fn encode<'m>(
        function: &Function<Self::Opcode>,
        allocated: &Allocated<Self::Opcode>,
        order: &[Stretch],
        symbols: &IdVec<Symbol, &'m str>,
    ) -> Encoded<'m>;
    fn disassemble(code: &Encoded<'_>) -> String;
}

/// A machine while it selects the instructions of one function.
pub trait Selecting {
    type Opcode: Opcode;

    fn builder(&mut self) -> &mut Builder<Self::Opcode>;
    fn vector_bytes(&self) -> u32;
    fn kind(&self, shape: Shape) -> Kind;
    /// Takes the bits of each lane, or of all in one. A mask is false beyond its lanes.
    fn constant(&mut self, shape: Shape, lanes: &[u64]) -> Reg;
}

/// Where these return `None`, the selector composes the result from other operations.
pub trait Arithmetic: Selecting {
    fn lanewise(&mut self, op: Op, shape: Shape, operands: &[Reg]) -> Option<Reg>;
    fn convert(&mut self, conversion: Conversion, from: Shape, to: Shape, x: Reg) -> Option<Reg>;
    /// Of vectors or floats. Gives a mask, and whether that says the opposite.
    fn compare(&mut self, predicate: Predicate, shape: Shape, operands: [Reg; 2]) -> (Reg, bool);
    fn blend(&mut self, shape: Shape, mask: Reg, yes: Reg, no: Reg) -> Reg;
    /// An `i32` with a bit for each lane of a mask for 4 or 8 bytes.
    fn mask_bits(&mut self, shape: Shape, mask: Reg) -> Reg;
}

pub trait Lanes: Selecting {
    /// A mask comes from an `i32` that is 0 or -1.
    fn splat(&mut self, shape: Shape, scalar: Reg) -> Reg;
    fn assemble(&mut self, shape: Shape, scalars: &[Option<Reg>]) -> Reg;
    fn extract(&mut self, shape: Shape, vector: Reg, lane: u32) -> Reg;
    /// Each pick is the number of a source and a lane in it. Not for masks.
    fn shuffle(&mut self, shape: Shape, sources: [Reg; 2], picks: &[Option<(u8, u32)>]) -> Reg;
    /// The lanes of a register from `first` on, which are of the `shape`.
    fn upper(&mut self, shape: Shape, vector: Reg, first: u32) -> Reg;
    /// The lanes of `low` up to `first`, and then those of `high`.
    fn join(&mut self, shape: Shape, low: Reg, high: Reg, first: u32) -> Reg;
}

/// An access touches just the bytes of its shape, and assumes no alignment.
pub trait Memory: Selecting {
    fn load(&mut self, shape: Shape, address: Address) -> Reg;
    fn store(&mut self, shape: Shape, address: Address, value: Reg);
    /// Whether [`Self::gather`] and [`Self::scatter`] take these elements, and pay.
    fn scatters(&self, shape: Shape) -> bool;
    fn gather(&mut self, access: Scattered, others: Reg) -> Reg;
    fn scatter(&mut self, access: Scattered, value: Reg);
    fn prefetch(&mut self, address: Address);
    /// The address as a value.
    fn locate(&mut self, address: Address) -> Reg;
}

pub trait Control: Selecting {
    /// Compares scalars. The next instruction must be the one that reads the result.
    fn test(&mut self, predicate: Predicate, shape: Shape, operands: [Reg; 2]) -> Test;
    /// An `i1` that says whether the test holds.
    fn flag(&mut self, test: Test) -> Reg;
    /// Between scalar integers.
    fn choose(&mut self, shape: Shape, test: Test, yes: Reg, no: Reg) -> Reg;
    /// With up to [`SLOTS`] scalars.
    fn call(&mut self, callee: Symbol, arguments: &[Reg], result: Option<Shape>) -> Option<Reg>;
    fn leave(&mut self, result: Option<Reg>);
    fn trap(&mut self);
}

/// What the allocator asks of an instruction.
pub trait Opcode: Copy + Eq + Hash {
    /// Roughly how many cycles pass until its output can be used.
    fn latency(self) -> u32;
    /// Whether the output overwrites the first input.
    fn is_tied(self) -> bool;
    /// The input that may be read from memory.
    fn memory_slot(self) -> Option<usize>;
    /// An input that it overwrites. Its output then shares a register with no other input.
    fn destroyed_slot(self) -> Option<usize>;
    /// The opcode that gives the same result with these inputs exchanged.
    fn swapped(self, first: usize, second: usize) -> Option<Self>;
}

/// An access with an address for each lane, whose index is a vector of `indices`.
#[derive(Clone, Copy)]
pub struct Scattered {
    pub shape: Shape,
    pub indices: Shape,
    pub address: Address,
    /// False beyond the lanes of the shape.
    pub mask: Reg,
}

pub struct Convention {
    pub inputs: [Physical; SLOTS],
    pub output: Physical,
    /// Those that it overwrites, and those of its inputs.
    pub clobbered: Set,
}

/// The code of a function, followed by its constants.
pub struct Encoded<'m> {
    pub bytes: Vec<u8>,
    pub instruction_bytes: usize,
    pub references: Vec<Reference<'m>>,
}

/// An ELF relocation.
pub struct Reference<'m> {
    pub offset: usize,
    pub symbol: &'m str,
    pub kind: u32,
    pub addend: i64,
}

impl Encoded<'_> {
    pub const ALIGNMENT: usize = 64;
}
