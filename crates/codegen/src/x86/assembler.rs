//! Encodes single instructions, whose operands have their places.

use iced_x86::{Code, Encoder, Instruction, OpKind, Register};

use super::Opcode;
use super::form::{Immediate, Memory, Size};
use super::registers::{is_high, named};
use crate::allocate::Physical;

/// The operands of an instruction. An input that is in memory is `None`.
#[derive(Clone, Copy, Default)]
pub struct Operands {
    pub output: Option<Physical>,
    pub inputs: [Option<Physical>; 3],
    pub mask: Option<Physical>,
    pub memory: Option<Place>,
}

/// Without a base, it is relative to the next instruction.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub base: Option<Physical>,
    pub index: Option<(Physical, u8)>,
    pub offset: i32,
}

pub struct Assembler {
    encoder: Encoder,
    pub position: usize,
}

impl Assembler {
    pub fn new() -> Self {
        Self { encoder: Encoder::new(64), position: 0 }
    }

    pub fn run(&mut self, opcode: Opcode, operands: Operands) {
        self.put(&describe(opcode, operands));
    }

    pub fn bare(&mut self, code: Code) {
        self.put(&Instruction::with(code));
    }

    pub fn put(&mut self, instruction: &Instruction) {
        match self.encoder.encode(instruction, 0) {
            Ok(length) => self.position += length,
            Err(error) => panic!("{:?} cannot be encoded: {error}", instruction.code()),
        }
    }

    /// Where the displacement of the last instruction is, given where that started.
    pub fn displacement_in(&self, start: usize) -> usize {
        start + self.encoder.get_constant_offsets().displacement_offset()
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.encoder.take_buffer()
    }
}

pub fn describe(opcode: Opcode, operands: Operands) -> Instruction {
    let (form, width) = (opcode.form(), opcode.width);
    let index = operands.memory.and_then(|place| place.index).map(|(index, _)| index);
    let registers = operands.inputs.into_iter().chain([operands.output, index]).flatten();
    let is_long = match form.immediate {
        Immediate::Word => {
            opcode.name.row().codes.len() == 1 || i8::try_from(opcode.immediate).is_err()
        }
        _ => {
            width == 2
                || opcode.is_broadcast
                || operands.mask.is_some()
                || registers.into_iter().any(is_high)
        }
    };
    let mut instruction = opcode.instruction(is_long);
    let register =
        |physical: Option<Physical>, size| physical.map(|physical| named(physical, size, width));
    let skipped = usize::from(form.is_tied || form.is_implicit);
    let inputs = form.inputs.iter().zip(operands.inputs).skip(skipped);
    let listed = (form.memory == Memory::Output).then_some(None).into_iter();
    let listed = listed.chain(form.output.map(|size| register(operands.output, size)));
    let listed = listed.chain(inputs.map(|(&size, input)| register(input, size)));
    let mut count = 0;
    for operand in listed.chain((form.memory == Memory::Last).then_some(None)) {
        match operand {
            Some(register) => instruction.set_op_register(count, register),
            None => instruction.set_op_kind(count, OpKind::Memory),
        }
        count += 1;
    }
    let immediate = match (form.immediate, is_long, width) {
        (Immediate::Byte, ..) => Some(OpKind::Immediate8),
        (Immediate::Word, false, 0) => Some(OpKind::Immediate8to32),
        (Immediate::Word, false, _) => Some(OpKind::Immediate8to64),
        (Immediate::Word, true, 0) => Some(OpKind::Immediate32),
        (Immediate::Word, true, _) => Some(OpKind::Immediate32to64),
        _ => None,
    };
    if let Some(kind) = immediate {
        instruction.set_op_kind(count, kind);
        instruction.set_immediate_i32(count, opcode.immediate);
    }
    if let Some(Place { base, index, offset }) = operands.memory {
        instruction.set_memory_base(register(base, Size::R64).unwrap_or(Register::RIP));
        instruction.set_memory_displacement64(i64::from(offset) as u64);
        // The encoder makes one byte longer if it must.
        instruction.set_memory_displ_size(if base.is_none() { 8 } else { (offset != 0).into() });
        instruction.set_is_broadcast(opcode.is_broadcast);
        if let Some((index, scale)) = index {
            instruction.set_memory_index(named(index, form.index.unwrap_or(Size::R64), width));
            instruction.set_memory_index_scale(scale.into());
        }
    }
    if let Some(mask) = register(operands.mask, Size::Mask) {
        instruction.set_op_mask(mask);
        instruction.set_zeroing_masking(form.zeroes);
    }
    instruction
}
