//! Turns the steps of a function into instructions, around which it sets up a frame.
//!
//! From the stack pointer up, the frame has the allocator's slots and then the locals. If they need
//! more alignment than a call gives, the old stack pointer is kept above them.

use downhaul_ir::IdVec;
use iced_x86::{Code, Instruction};

use super::Opcode;
use super::assembler::{Assembler, Operands, Place};
use super::form::Size;
use super::link::{Piece, Target, Use, link};
use super::registers::{self, PARAMETERS, PRESERVED, RAX, RDX, RSP, named};
use super::table::Name::*;
use crate::allocate::{Allocated, Location, Physical, Step};
use crate::code::{
    Anchor, BASE, CONDITION, Class, Constant, Displacement, Function, INDEX, Kind, Reg, SLOTS,
    Symbol,
};
use crate::flow::Flow;
use crate::layout::Stretch;
use crate::machine::Encoded;

const PAGE: i32 = 4096;

struct Writer<'f, 'm> {
    function: &'f Function<Opcode>,
    symbols: &'f IdVec<Symbol, &'m str>,
    assembler: Assembler,
    uses: Vec<Use<'m>>,
    frame: Frame,
    /// Whether it fills registers beyond 16 bytes, which slows the old SSE code of others.
    is_wide: bool,
}

struct Frame {
    saved: Vec<Physical>,
    bytes: i32,
    locals: i32,
    /// If the stack pointer must be rounded down, to what.
    alignment: Option<i32>,
}

pub fn function<'m>(
    function: &Function<Opcode>,
    allocated: &Allocated<Opcode>,
    order: &[Stretch],
    symbols: &IdVec<Symbol, &'m str>,
) -> Encoded<'m> {
    let is_wide = function.registers.values().any(|register| register.kind.bytes > 16);
    let (assembler, frame) = (Assembler::new(), Frame::of(function, allocated));
    let mut writer = Writer { function, symbols, assembler, uses: Vec::new(), frame, is_wide };
    writer.enter();
    let mut pieces = Vec::with_capacity(order.len());
    for stretch in order {
        allocated.steps[stretch.label].iter().for_each(|step| writer.step(step));
        pieces.push(Piece { stretch, end: writer.assembler.position });
    }
    link(&writer.assembler.finish(), &pieces, writer.uses)
}

impl Frame {
    fn of(function: &Function<Opcode>, allocated: &Allocated<Opcode>) -> Self {
        let saved = Vec::from_iter((allocated.written & PRESERVED).iter());
        let mut area = allocated.slots;
        let locals = area.reserve(function.locals.bytes, function.locals.alignment.max(1)) as i32;
        let alignment = (area.alignment > 16).then_some(area.alignment as i32);
        // The return address and the saved registers count towards the 16 bytes that a call needs.
        let padding = if alignment.is_some() || saved.len() % 2 == 0 { 8 } else { 0 };
        Self { saved, bytes: area.bytes.next_multiple_of(16) as i32 + padding, locals, alignment }
    }
}

fn on_stack(offset: i32) -> Option<Place> {
    Some(Place { base: Some(RSP), index: None, offset })
}

fn loading(to: Physical, memory: Option<Place>) -> Operands {
    Operands { output: Some(to), memory, ..Operands::default() }
}

fn storing(memory: Option<Place>, from: Physical) -> Operands {
    Operands { inputs: [Some(from), None, None], memory, ..Operands::default() }
}

/// With `from` for every input.
fn setting(to: Physical, from: Physical) -> Operands {
    Operands { output: Some(to), inputs: [Some(from); 3], ..Operands::default() }
}

impl<'m> Writer<'_, 'm> {
    fn enter(&mut self) {
        let parameters = &self.function.blocks[Flow::entry()].parameters;
        let classes = parameters.iter().map(|&reg| self.function.kind(reg).class);
        let integers = classes.filter(|&class| class == Class::Integer).count();
        for (&parameter, slot) in PARAMETERS[..integers].iter().skip(SLOTS).zip(1..) {
            self.assembler.run(Mov.at(1), loading(parameter, on_stack(8 * slot)));
        }
        for position in 0..self.frame.saved.len() {
            self.on_register(Code::Push_r64, self.frame.saved[position]);
        }
        let Frame { bytes, alignment, .. } = self.frame;
        if alignment.is_some() {
            self.assembler.run(Mov.at(1), setting(RAX, RSP));
        }
        // Each page is touched in turn, so that none is past the stack's guard unnoticed.
        for _ in 0..bytes / PAGE {
            self.move_stack(-PAGE);
            self.assembler.run(Store.at(1), storing(on_stack(0), RAX));
        }
        self.move_stack(-(bytes % PAGE));
        if let Some(alignment) = alignment {
            self.assembler.run(AndBy.at(1).with(-alignment), setting(RSP, RSP));
            self.assembler.run(Store.at(1), storing(on_stack(bytes - 8), RAX));
        }
    }

    fn leave(&mut self) {
        match self.frame.alignment {
            Some(_) => self.assembler.run(Mov.at(1), loading(RSP, on_stack(self.frame.bytes - 8))),
            None => self.move_stack(self.frame.bytes),
        }
        for position in (0..self.frame.saved.len()).rev() {
            self.on_register(Code::Pop_r64, self.frame.saved[position]);
        }
    }

    fn move_stack(&mut self, bytes: i32) {
        if bytes != 0 {
            self.assembler.run(Lea.at(1), loading(RSP, on_stack(bytes)));
        }
    }

    fn on_register(&mut self, code: Code, physical: Physical) {
        let instruction = Instruction::with1(code, named(physical, Size::R64, 0));
        self.assembler.put(&instruction.expect("it takes a register"));
    }

    fn step(&mut self, step: &Step<Opcode>) {
        match *step {
            Step::Move { to, from, kind } => self.copy(to, from, kind),
            Step::Run { opcode, output, inputs, memory } => {
                self.run(opcode, output, inputs, memory)
            }
        }
    }

    fn run(
        &mut self,
        opcode: Opcode,
        output: Option<Physical>,
        inputs: [Option<Location>; SLOTS],
        memory: Option<Displacement>,
    ) {
        if self.is_wide && matches!(opcode.name, Call | Return) {
            self.assembler.bare(Code::VEX_Vzeroupper);
        }
        let register = |slot: usize| match inputs[slot] {
            Some(Location::Register(physical)) => Some(physical),
            _ => None,
        };
        let mut operands = Operands {
            output,
            inputs: [0, 1, 2].map(register),
            mask: register(CONDITION),
            memory: None,
        };
        if let Some(Displacement { anchor, scale, offset }) = memory {
            let (base, offset) = match anchor {
                Anchor::Base => (register(BASE), offset),
                Anchor::Locals => (Some(RSP), self.frame.locals + offset),
                Anchor::Symbol(callee) => return self.call(callee),
            };
            operands.memory =
                Some(Place { base, index: register(INDEX).map(|index| (index, scale)), offset });
        }
        match opcode.name {
            Return => {
                self.leave();
                return self.assembler.run(opcode, Operands::default());
            }
            Quotient | Remainder => self.assembler.run(Xor.at(0), setting(RDX, RDX)),
            SignedQuotient | SignedRemainder => {
                self.assembler.bare([Code::Cdq, Code::Cqo][usize::from(opcode.width)])
            }
            _ => {}
        }
        for &input in inputs.iter().flatten() {
            match input {
                Location::Slot(offset) => operands.memory = on_stack(offset as i32),
                Location::Constant(reg) => return self.with_constant(opcode, operands, reg),
                Location::Register(_) => {}
            }
        }
        self.assembler.run(opcode, operands);
    }

    fn call(&mut self, callee: Symbol) {
        let call = Instruction::with_branch(Call.at(0).code(false), 0);
        self.assembler.put(&call.expect("it is a branch"));
        let end = self.assembler.position;
        self.uses.push(Use { field: end - 4, end, target: Target::Function(self.symbols[callee]) });
    }

    fn with_constant(&mut self, mut opcode: Opcode, operands: Operands, reg: Reg) {
        let constant = self.function.constant(reg).expect("it is a constant");
        if let (&Constant::Repeated(bits), 2) = (constant, opcode.width) {
            let element = opcode.broadcast().memory_bytes() as u32;
            opcode.is_broadcast = element > 0 && bits.rotate_left(8 * element) == bits;
        }
        let bytes = match constant {
            Constant::Repeated(bits) => &bits.to_le_bytes()[..],
            Constant::Bytes(bytes) => bytes,
            _ => unreachable!("an address is never read from memory"),
        };
        let data = bytes.iter().copied().cycle().take(opcode.memory_bytes()).collect();
        self.relative(opcode, operands, Target::Data(data));
    }

    fn relative(&mut self, opcode: Opcode, operands: Operands, target: Target<'m>) {
        let start = self.assembler.position;
        self.assembler.run(opcode, Operands { memory: Some(Place::default()), ..operands });
        let (field, end) = (self.assembler.displacement_in(start), self.assembler.position);
        self.uses.push(Use { field, end, target });
    }

    fn copy(&mut self, to: Location, from: Location, kind: Kind) {
        let (load, store) = match kind.class {
            Class::Vector => {
                (Movups.spanning(kind.bytes.into()), StoreVector.spanning(kind.bytes.into()))
            }
            Class::Mask => (Kmov.at(0), Kstore.at(0)),
            _ => (Mov.at(1), Store.at(1)),
        };
        match (to, from) {
            (Location::Register(to), Location::Register(from)) => {
                self.assembler.run(load, setting(to, from))
            }
            (Location::Register(to), Location::Slot(from)) => {
                self.assembler.run(load, loading(to, on_stack(from as i32)))
            }
            (Location::Register(to), Location::Constant(reg)) => {
                self.materialise(to, reg, kind, load)
            }
            (Location::Slot(to), Location::Register(from)) => {
                self.assembler.run(store, storing(on_stack(to as i32), from))
            }
            _ => unreachable!("a move has a register at one end"),
        }
    }

    fn materialise(&mut self, to: Physical, reg: Reg, kind: Kind, load: Opcode) {
        match (self.function.constant(reg).expect("it is a constant"), kind.class) {
            (&Constant::Local(offset), _) => {
                self.assembler.run(Lea.at(1), loading(to, on_stack(self.frame.locals + offset)));
            }
            (&Constant::Function(symbol), _) => {
                self.relative(Lea.at(1), loading(to, None), Target::Function(self.symbols[symbol]));
            }
            (&Constant::Repeated(bits), Class::Integer) => {
                let [narrow, wide] = [Size::R32, Size::R64].map(|size| named(to, size, 0));
                let instruction = match (u32::try_from(bits), i32::try_from(bits as i64)) {
                    (Ok(number), _) => Instruction::with2(Code::Mov_r32_imm32, narrow, number),
                    (_, Ok(number)) => Instruction::with2(Code::Mov_rm64_imm32, wide, number),
                    _ => Instruction::with2(Code::Mov_r64_imm64, wide, bits),
                };
                self.assembler.put(&instruction.expect("the number fits"));
            }
            (Constant::Repeated(0), Class::Vector) => {
                self.assembler.run(Xorps.at(0), setting(to, to))
            }
            (Constant::Repeated(0xffff), Class::Mask) => {
                self.assembler.run(Kxnor.at(0), setting(to, registers::K0));
            }
            (Constant::Repeated(_), Class::Vector) => {
                self.with_constant(Pbroadcastq.at(load.width), loading(to, None), reg);
            }
            _ => self.with_constant(load, loading(to, None), reg),
        }
    }
}
