//! x86-64 with AVX2 or AVX-512, and the System V calling convention.
//!
//! With AVX2 a mask is a vector whose lanes are 0 or -1. With AVX-512 it is in a mask register.

mod arithmetic;
mod assembler;
mod control;
mod conversions;
mod encode;
mod form;
mod fuse;
mod lanes;
mod link;
mod listing;
mod memory;
mod opcode;
mod registers;
mod shuffle;
mod table;
#[cfg(test)]
mod tests;

use downhaul_ir::IdVec;
use downhaul_target::Isa;

use self::opcode::Opcode;
use self::table::Name;
use crate::allocate::{Allocated, Physical, Set};
use crate::builder::Builder;
use crate::code::{Class, Constant, Effect, Function, Kind, Reg, Symbol};
use crate::flow::Flow;
use crate::layout::Stretch;
use crate::machine::{Convention, Encoded, Machine, Selecting};
use crate::shape::Shape;

type Instruction = crate::code::Instruction<Opcode>;

const MASK: Kind = Kind { class: Class::Mask, bytes: 2 };
const XMM: Kind = vector(16);

pub struct X86 {
    builder: Builder<Opcode>,
    isa: Isa,
}

/// The narrowest vector register with room for so many bytes.
const fn vector(bytes: u32) -> Kind {
    Kind {
        class: Class::Vector,
        bytes: if bytes < 16 { 16 } else { bytes.next_power_of_two() as u8 },
    }
}

impl X86 {
    pub fn supports(isa: Isa) -> bool {
        matches!(isa, Isa::Avx2 | Isa::Avx512)
    }

    fn has_avx512(&self) -> bool {
        self.isa == Isa::Avx512
    }

    /// An instruction without effects.
    fn emit(&mut self, opcode: Opcode, kind: Kind, operands: &[Reg]) -> Reg {
        self.builder.compute(Instruction::new(opcode, operands, Effect::None), kind)
    }

    /// One whose operands and result have this shape.
    fn on(&mut self, name: Name, shape: Shape, operands: &[Reg]) -> Reg {
        self.emit(name.of(shape), self.kind(shape), operands)
    }

    /// The bits of every lane, if it is such a constant.
    fn uniform(&self, shape: Shape, reg: Reg) -> Option<u64> {
        let (bits, element) = (self.builder.repeated(reg)?, shape.element.container());
        let lane = bits & element.ones();
        (shape.is_general() || bits == lane * (u64::MAX / element.ones())).then_some(lane)
    }
}

impl Selecting for X86 {
    type Opcode = Opcode;

    fn builder(&mut self) -> &mut Builder<Opcode> {
        &mut self.builder
    }

    fn vector_bytes(&self) -> u32 {
        self.isa.vector_bytes() as u32
    }

    fn kind(&self, shape: Shape) -> Kind {
        match shape.is_general() {
            true => Kind::INTEGER,
            false if shape.element.is_mask() && self.has_avx512() => MASK,
            false => vector(shape.bytes()),
        }
    }

    fn constant(&mut self, shape: Shape, lanes: &[u64]) -> Reg {
        let (kind, element) = (self.kind(shape), shape.element.container());
        let lane = |lane: usize| match shape.element.is_mask() {
            true if lane >= shape.lanes as usize => 0,
            true => lanes[lane % lanes.len()] * element.ones(),
            false => lanes[lane % lanes.len()],
        };
        let constant = match kind.class {
            Class::Mask => Constant::Repeated((0..16).map(|at| (lane(at) & 1) << at).sum()),
            Class::Vector if lanes.len() > 1 || shape.element.is_mask() => {
                let size = element.bytes() as usize;
                let bytes =
                    (0..kind.bytes.into()).map(|at| lane(at / size).to_le_bytes()[at % size]);
                let bytes = Box::<[u8]>::from_iter(bytes);
                match bytes.as_chunks().0 {
                    [first, rest @ ..] if rest.iter().all(|chunk| chunk == first) => {
                        Constant::Repeated(u64::from_le_bytes(*first))
                    }
                    _ => Constant::Bytes(bytes),
                }
            }
            Class::Vector => Constant::Repeated(lanes[0] * (u64::MAX / element.ones())),
            _ => Constant::Repeated(lanes[0]),
        };
        self.builder.constant(kind, constant)
    }
}

impl Machine for X86 {
    const ARCHITECTURE: object::Architecture = object::Architecture::X86_64;
    const MOST_PARAMETERS: usize = registers::PARAMETERS.len();

    fn new(isa: Isa, flow: Flow) -> Self {
        Self { builder: Builder::new(flow), isa }
    }

    fn into_function(self) -> Function<Opcode> {
        self.builder.function
    }

    fn fuse(
        isa: Isa,
        user: &Instruction,
        slot: usize,
        producer: &Instruction,
    ) -> Option<Instruction> {
        fuse::fuse(isa, user, slot, producer)
    }

    fn registers(isa: Isa, class: Class) -> Set {
        registers::of_class(isa, class)
    }

    fn widest(isa: Isa, class: Class) -> Kind {
        match class {
            Class::Vector => vector(isa.vector_bytes() as u32),
            Class::Mask => MASK,
            _ => Kind::INTEGER,
        }
    }

    fn parameters(classes: impl Iterator<Item = Class>) -> impl Iterator<Item = Physical> {
        registers::parameters(classes)
    }

    fn convention(function: &Function<Opcode>, instruction: &Instruction) -> Option<Convention> {
        registers::convention(function, instruction)
    }

    fn encode<'m>(
        function: &Function<Opcode>,
        allocated: &Allocated<Opcode>,
        order: &[Stretch],
        symbols: &IdVec<Symbol, &'m str>,
    ) -> Encoded<'m> {
        encode::function(function, allocated, order, symbols)
    }

    fn disassemble(code: &Encoded<'_>) -> String {
        listing::of(code)
    }
}
