//! The instructions that set flags and read them, and calls.

use downhaul_dialects::llvm::{FCmpPredicate, ICmpPredicate};

use super::table::Name::*;
use super::{Instruction, Opcode, X86};
use crate::code::{Address, Anchor, Effect, Kind, Reg, Symbol, Test};
use crate::machine::{Arithmetic, Control, Selecting};
use crate::shape::{Element, Predicate, Shape};

/// In the machine's numbering, in which each is followed by its opposite.
#[derive(Clone, Copy)]
enum Flags {
    Below = 2,
    AboveOrEqual,
    Equal,
    NotEqual,
    BelowOrEqual,
    Above,
    Unordered = 10,
    Ordered,
    Less,
    GreaterOrEqual,
    LessOrEqual,
    Greater,
}

impl Control for X86 {
    fn test(&mut self, predicate: Predicate, shape: Shape, [a, b]: [Reg; 2]) -> Test {
        match predicate {
            Predicate::Int(predicate) => match self.immediate(shape, b) {
                Some(number) => {
                    self.set_flags(CmpBy.of(shape).with(number), &[a], of_integers(predicate))
                }
                None => self.set_flags(Cmp.of(shape), &[a, b], of_integers(predicate)),
            },
            Predicate::Float(float) if let Some((flags, is_swapped)) = of_floats(float) => {
                let name = if shape.element == Element::F32 { Ucomiss } else { Ucomisd };
                self.set_flags(name.at(0), &if is_swapped { [b, a] } else { [a, b] }, flags)
            }
            Predicate::Float(_) => {
                let (mask, _) = self.compare(predicate, shape, [a, b]);
                let bits = self.mask_bits(shape.mask(), mask);
                self.set_flags(TestBy.at(0).with(1), &[bits], Flags::NotEqual)
            }
        }
    }

    fn flag(&mut self, test: Test) -> Reg {
        self.read_flags(Set.at(0), &[], test)
    }

    fn choose(&mut self, shape: Shape, test: Test, yes: Reg, no: Reg) -> Reg {
        self.read_flags(Cmov.of(shape), &[no, yes], test)
    }

    fn call(&mut self, callee: Symbol, arguments: &[Reg], result: Option<Shape>) -> Option<Reg> {
        let memory = Some(Address::anchored(Anchor::Symbol(callee), 0).displacement);
        let call =
            Instruction { memory, ..Instruction::new(Call.at(0), arguments, Effect::Writes) };
        if result.is_none() {
            self.builder.perform(call);
        }
        result.map(|shape| self.builder.compute(call, self.kind(shape)))
    }

    fn leave(&mut self, result: Option<Reg>) {
        self.builder.perform(Instruction::new(Return.at(0), result.as_slice(), Effect::Writes));
    }

    fn trap(&mut self) {
        self.builder.perform(Instruction::new(Trap.at(0), &[], Effect::Writes));
    }
}

impl X86 {
    fn set_flags(&mut self, opcode: Opcode, operands: &[Reg], holds: Flags) -> Test {
        let flags =
            self.builder.compute(Instruction::new(opcode, operands, Effect::Pinned), Kind::FLAGS);
        Test { flags, condition: holds as u8 }
    }

    fn read_flags(&mut self, opcode: Opcode, operands: &[Reg], test: Test) -> Reg {
        let reader = Instruction::new(opcode.with(test.condition.into()), operands, Effect::Pinned);
        self.builder.compute(reader.under(test.flags), Kind::INTEGER)
    }
}

fn of_integers(predicate: ICmpPredicate) -> Flags {
    match predicate {
        ICmpPredicate::Eq => Flags::Equal,
        ICmpPredicate::Ne => Flags::NotEqual,
        ICmpPredicate::Slt => Flags::Less,
        ICmpPredicate::Sle => Flags::LessOrEqual,
        ICmpPredicate::Sgt => Flags::Greater,
        ICmpPredicate::Sge => Flags::GreaterOrEqual,
        ICmpPredicate::Ult => Flags::Below,
        ICmpPredicate::Ule => Flags::BelowOrEqual,
        ICmpPredicate::Ugt => Flags::Above,
        ICmpPredicate::Uge => Flags::AboveOrEqual,
    }
}

/// With whether the operands are exchanged. A NaN counts as both below and equal.
fn of_floats(predicate: FCmpPredicate) -> Option<(Flags, bool)> {
    use FCmpPredicate::*;
    let flags = match predicate {
        Ogt | Olt => Flags::Above,
        Oge | Ole => Flags::AboveOrEqual,
        Ult | Ugt => Flags::Below,
        Ule | Uge => Flags::BelowOrEqual,
        Ueq => Flags::Equal,
        One => Flags::NotEqual,
        Uno => Flags::Unordered,
        Ord => Flags::Ordered,
        Oeq | Une | False | True => return None,
    };
    Some((flags, matches!(predicate, Olt | Ole | Ugt | Uge)))
}
