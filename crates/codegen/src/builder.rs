//! Appends instructions to a function. One without effects goes in front of the outermost loop in
//! which its inputs do not change, unless an equal one stands there already.

use std::hash::Hash;

use downhaul_ir::Id;
use foldhash::HashMap;

use crate::code::{Block, Constant, Effect, Function, Instruction, Kind, Origin, Reg, Register};
use crate::flow::{Flow, Label};

pub struct Builder<O> {
    pub function: Function<O>,
    pub current: Label,
    computed: HashMap<(Label, Instruction<O>), Reg>,
    constants: HashMap<(Kind, Constant), Reg>,
}

impl<O: Copy + Eq + Hash> Builder<O> {
    pub fn new(flow: Flow) -> Self {
        let (blocks, registers, locals, computed, constants) = Default::default();
        let function = Function { flow, blocks, registers, locals };
        Self { function, current: Flow::entry(), computed, constants }
    }

    pub fn reserve(&mut self, instructions: usize) {
        self.computed.reserve(instructions);
    }

    pub fn block(&mut self) -> &mut Block<O> {
        &mut self.function.blocks[self.current]
    }

    pub fn parameter(&mut self, kind: Kind) -> Reg {
        let origin = Origin::Block(self.current);
        let reg = self.function.registers.push(Register { kind, origin });
        self.block().parameters.push(reg);
        reg
    }

    pub fn constant(&mut self, kind: Kind, constant: Constant) -> Reg {
        *self.constants.entry((kind, constant)).or_insert_with_key(|(_, constant)| {
            let origin = Origin::Constant(constant.clone());
            self.function.registers.push(Register { kind, origin })
        })
    }

    /// The eight bytes that a constant repeats.
    pub fn repeated(&self, reg: Reg) -> Option<u64> {
        match self.function.constant(reg)? {
            &Constant::Repeated(bits) => Some(bits),
            _ => None,
        }
    }

    /// Appends an instruction that has an output.
    pub fn compute(&mut self, instruction: Instruction<O>, kind: Kind) -> Reg {
        let is_free = instruction.effect == Effect::None;
        let label = if is_free { self.placement(instruction.used()) } else { self.current };
        let next = Reg::new(self.function.registers.len());
        let reg =
            if is_free { *self.computed.entry((label, instruction)).or_insert(next) } else { next };
        if reg == next {
            self.function.registers.push(Register { kind, origin: Origin::Block(label) });
            let defining = Instruction { output: Some(reg), ..instruction };
            self.function.blocks[label].instructions.push(defining);
        }
        reg
    }

    /// Appends an instruction that has none.
    pub fn perform(&mut self, instruction: Instruction<O>) {
        self.block().instructions.push(instruction);
    }

    /// Where an instruction with these inputs and no effect would go.
    pub fn placement(&self, inputs: impl IntoIterator<Item = Reg>) -> Label {
        let flow = &self.function.flow;
        if flow.places[self.current].is_cold {
            return self.current;
        }
        let latest = inputs.into_iter().map(|reg| self.function.block_of(reg)).max();
        let invariant = flow.loops_around(self.current).take_while(|&header| Some(header) > latest);
        invariant.last().map_or(self.current, |header| flow.preheader(header))
    }
}
