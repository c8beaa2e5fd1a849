//! Removes dead instructions, and joins each value that has one use to its user where the machine
//! has an instruction for both. This is how loads become operands. A load that cannot is at least
//! moved next to its user, so that it occupies no register until then.

use downhaul_ir::IdMap;
use downhaul_target::Isa;

use crate::code::{CONDITION, Class, Effect, Function, Instruction, Reg};
use crate::machine::Machine;

/// Returns the number of uses of each value.
pub fn fuse<M: Machine>(function: &mut Function<M::Opcode>, isa: Isa) -> IdMap<Reg, u32> {
    let uses = remove_dead(function);
    // Where each value of the current block stands in `kept`.
    let mut positions: IdMap<Reg, usize> = IdMap::default();
    let mut kept: Vec<Option<Instruction<M::Opcode>>> = Vec::new();
    for label in function.flow.places.ids() {
        let mut instructions = std::mem::take(&mut function.blocks[label].instructions);
        let mut after_last_write = 0;
        for mut user in instructions.drain(..) {
            let movable = |kept: &[Option<Instruction<M::Opcode>>], input: Option<Reg>| {
                let position = positions[input.filter(|&reg| uses[reg] == 1)?];
                let producer = (*kept.get(position)?).filter(|found| found.output == input)?;
                match producer.effect {
                    Effect::None => Some((position, producer)),
                    Effect::Reads if position >= after_last_write => Some((position, producer)),
                    _ => None,
                }
            };
            for slot in (0..CONDITION).rev() {
                if let Some((position, producer)) = movable(&kept, user.inputs[slot])
                    && let Some(both) = M::fuse(isa, &user, slot, &producer)
                {
                    (user, kept[position]) = (Instruction { output: user.output, ..both }, None);
                }
            }
            // Nothing may come between flags and their reader.
            if !user.used().any(|reg| function.kind(reg).class == Class::Flags) {
                for input in user.inputs {
                    if let Some((position, load)) = movable(&kept, input)
                        && load.effect == Effect::Reads
                        && load.inputs[..=CONDITION].iter().all(Option::is_none)
                    {
                        kept[position] = None;
                        kept.push(Some(load));
                    }
                }
            }
            if let Some(output) = user.output {
                positions[output] = kept.len();
            }
            kept.push(Some(user));
            if user.effect == Effect::Writes {
                after_last_write = kept.len();
            }
        }
        instructions.extend(kept.drain(..).flatten());
        function.blocks[label].instructions = instructions;
    }
    uses
}

fn remove_dead<O>(function: &mut Function<O>) -> IdMap<Reg, u32> {
    let mut uses: IdMap<Reg, u32> = IdMap::default();
    for label in function.flow.places.ids().rev() {
        let block = &mut function.blocks[label];
        let flags = block.test.map(|test| test.flags);
        block.arguments.iter().chain(&flags).for_each(|&reg| uses[reg] += 1);
        block.instructions.reverse();
        block.instructions.retain(|instruction| {
            let is_live = instruction.effect == Effect::Writes
                || instruction.output.is_some_and(|reg| uses[reg] > 0);
            if is_live {
                instruction.used().for_each(|reg| uses[reg] += 1);
            }
            is_live
        });
        block.instructions.reverse();
    }
    uses
}
