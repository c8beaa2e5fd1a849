//! Pairs of instructions that one can replace.

use downhaul_target::Isa;

use super::Instruction;
use super::form::Size;
use super::opcode::COLUMNS;
use super::table::Name::{self, *};
use crate::code::{CONDITION, Effect};
use crate::machine::Opcode;

type Fusion = fn(&Instruction, usize, &Instruction) -> Option<Instruction>;

const EVERYWHERE: &[Fusion] = &[load, test_of_bits];
const WITH_AVX512: &[Fusion] = &[broadcast_load, masked_comparison, three_way_logic];

pub fn fuse(
    isa: Isa,
    user: &Instruction,
    slot: usize,
    producer: &Instruction,
) -> Option<Instruction> {
    let mut fusions = EVERYWHERE.iter().chain(if isa == Isa::Avx512 { WITH_AVX512 } else { &[] });
    fusions.find_map(|fusion| fusion(user, slot, producer))
}

fn load(user: &Instruction, slot: usize, load: &Instruction) -> Option<Instruction> {
    let is_load = load.effect == Effect::Reads && load.opcode.form().is_copy;
    let both = is_load.then(|| reading(user, slot, load))??;
    (both.opcode.memory_bytes() <= load.opcode.memory_bytes()).then_some(both)
}

fn broadcast_load(user: &Instruction, slot: usize, load: &Instruction) -> Option<Instruction> {
    let is_broadcast =
        load.effect == Effect::Reads && matches!(load.opcode.name, Pbroadcastd | Pbroadcastq);
    let mut both = is_broadcast.then(|| reading(user, slot, load))??;
    both.opcode = both.opcode.broadcast();
    (both.opcode.memory_bytes() == load.opcode.memory_bytes()).then_some(both)
}

/// `user` with one of its operands where `load` reads.
fn reading(user: &Instruction, slot: usize, load: &Instruction) -> Option<Instruction> {
    let (mut both, memory) = (*user, user.opcode.memory_slot().filter(|_| user.memory.is_none())?);
    if slot != memory {
        both.opcode = both.opcode.swapped(slot, memory)?;
        both.inputs.swap(slot, memory);
    }
    both.inputs[memory] = None;
    if both.effect == Effect::None {
        both.effect = Effect::Reads;
    }
    Some(both.at(load.address()?))
}

/// `x & bits` compared with 0.
fn test_of_bits(user: &Instruction, _: usize, and: &Instruction) -> Option<Instruction> {
    let fits = user.opcode == CmpBy.at(and.opcode.width) && and.opcode.name == AndBy;
    let opcode = TestBy.at(and.opcode.width).with(and.opcode.immediate);
    fits.then_some(Instruction { opcode, inputs: and.inputs, ..*user })
}

/// `mask & (a < b)`
fn masked_comparison(
    user: &Instruction,
    slot: usize,
    comparison: &Instruction,
) -> Option<Instruction> {
    let form = comparison.opcode.form();
    let compares = form.output == Some(Size::Mask) && form.inputs == [Size::Full; 2];
    let fits = user.opcode.name == Kand && compares && comparison.inputs[CONDITION].is_none();
    fits.then(|| Some(comparison.under(user.inputs[1 - slot]?)))?
}

fn three_way_logic(user: &Instruction, slot: usize, inner: &Instruction) -> Option<Instruction> {
    let mut operands = [COLUMNS[2]; 2];
    *operands.get_mut(slot)? = logic(inner.opcode.name, [COLUMNS[0], COLUMNS[1]])?;
    let opcode = Pternlogd.at(user.opcode.width).with(logic(user.opcode.name, operands)?);
    let inputs = [inner.inputs[0]?, inner.inputs[1]?, user.inputs[1 - slot]?];
    Some(Instruction::new(opcode, &inputs, Effect::None))
}

fn logic(name: Name, [a, b]: [i32; 2]) -> Option<i32> {
    match name {
        Pand | Andps => Some(a & b),
        Por | Orps => Some(a | b),
        Pxor | Xorps => Some(a ^ b),
        Andnps => Some(!a & b),
        _ => None,
    }
}
