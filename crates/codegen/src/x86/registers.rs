//! The registers, and those that calls and divisions insist on.

use downhaul_target::Isa;
use iced_x86::Register;

use super::form::Size;
use super::{Instruction, Name, Opcode};
use crate::allocate::{Physical, Set};
use crate::code::{Class, Function, SLOTS};
use crate::machine::Convention;

/// The machine's numbers of the general registers. Those that a function may overwrite come first.
const GENERAL: [u8; 16] = [0, 1, 2, 6, 7, 8, 9, 10, 11, 3, 5, 12, 13, 14, 15, 4];
pub const RAX: Physical = Physical(0);
const RCX: Physical = Physical(1);
pub const RDX: Physical = Physical(2);
pub const RSP: Physical = Physical(15);
const XMM0: Physical = Physical(16);
pub const K0: Physical = Physical(48);

pub const PRESERVED: Set = Set::range(Physical(9), 6);
/// The last two come on the stack, and are loaded when a function starts.
pub const PARAMETERS: [Physical; 8] =
    [Physical(4), Physical(3), RDX, RCX, Physical(5), Physical(6), Physical(7), Physical(8)];

pub fn of_class(isa: Isa, class: Class) -> Set {
    match (class, isa) {
        (Class::Integer, _) => Set::range(RAX, 15),
        (Class::Vector, Isa::Avx512) => Set::range(XMM0, 32),
        (Class::Vector, _) => Set::range(XMM0, 16),
        // `k0` cannot mask an instruction.
        (Class::Mask, Isa::Avx512) => Set::range(Physical(K0.0 + 1), 7),
        _ => Set::NONE,
    }
}

pub fn parameters(classes: impl Iterator<Item = Class>) -> impl Iterator<Item = Physical> {
    let (mut integers, mut floats) = (PARAMETERS.into_iter(), (XMM0.0..).map(Physical));
    classes.map_while(
        move |class| if class == Class::Integer { integers.next() } else { floats.next() },
    )
}

pub fn convention(function: &Function<Opcode>, instruction: &Instruction) -> Option<Convention> {
    let returned = |reg| if function.kind(reg).class == Class::Integer { RAX } else { XMM0 };
    let mut inputs = [RAX; SLOTS];
    let (output, clobbered) = match instruction.opcode.name {
        Name::Call => {
            let places = parameters(instruction.used().map(|reg| function.kind(reg).class));
            inputs.iter_mut().zip(places).for_each(|(input, place)| *input = place);
            (instruction.output.map_or(RAX, returned), Set::range(RAX, 56) - PRESERVED)
        }
        Name::Return => {
            inputs[0] = instruction.inputs[0].map_or(RAX, returned);
            (RAX, Set::NONE)
        }
        name if instruction.opcode.form().is_implicit => {
            inputs[1] = RCX;
            let is_quotient = matches!(name, Name::Quotient | Name::SignedQuotient);
            (if is_quotient { RAX } else { RDX }, Set::range(RAX, 3))
        }
        _ => return None,
    };
    Some(Convention { inputs, output, clobbered })
}

/// Whether only EVEX can name it.
pub fn is_high(physical: Physical) -> bool {
    Set::range(Physical(XMM0.0 + 16), 16).contains(physical)
}

pub fn named(physical: Physical, size: Size, width: u8) -> Register {
    let general = |first: Register| first + u32::from(GENERAL[usize::from(physical.0)]);
    let vector = |halvings: u8| {
        let first = [Register::XMM0, Register::YMM0, Register::ZMM0]
            [usize::from(width.saturating_sub(halvings))];
        first + u32::from(physical.0 - XMM0.0)
    };
    match size {
        Size::Full => vector(0),
        Size::Half => vector(1),
        Size::Quarter | Size::Xmm => vector(2),
        // `ah` to `bh` lie among them.
        Size::R8 if general(Register::AL) >= Register::AH => general(Register::AH),
        Size::R8 => general(Register::AL),
        Size::R16 => general(Register::AX),
        Size::Word if width == 0 => general(Register::EAX),
        Size::R32 => general(Register::EAX),
        Size::Word | Size::R64 => general(Register::RAX),
        Size::Mask => Register::K0 + u32::from(physical.0 - K0.0),
    }
}
