//! The ops that are calls of LLVM's intrinsic functions.

mod arithmetic;
mod converting;
mod hints;
mod memory;
mod named;
mod reduction;

use downhaul_ir::decl::Slot;

pub use self::arithmetic::*;
pub use self::converting::*;
pub use self::hints::*;
pub use self::memory::*;
pub use self::named::Named;
pub use self::reduction::*;

/// Interface: the op calls this intrinsic with its operands. An optional operand that is absent
/// is poison of the result's type. Signatures are LLVM 19's, which later versions still read.
pub struct Intrinsic {
    /// LLVM's name, or the op's own where that only adds `intr.` to it.
    name: &'static str,
    /// The operands and results, by position, whose types complete the name. A struct stands for
    /// its members.
    pub overloads: &'static [Slot],
    /// An attribute whose type comes last in the name.
    pub overloaded_attr: Option<&'static str>,
    /// The attributes that are passed too, each with its position among the arguments.
    pub immediates: &'static [(usize, &'static str)],
}

/// Interface: the op only informs an optimiser or a debugger, and has no result.
pub struct Hint;

impl Intrinsic {
    /// What follows `llvm.` in the name of the function, before the overloaded types.
    pub fn stem(&self) -> &'static str {
        self.name.trim_start_matches("llvm.").trim_start_matches("intr.")
    }

    const fn new(name: &'static str, overloads: &'static [Slot]) -> Self {
        Self { name, overloads, overloaded_attr: None, immediates: &[] }
    }

    /// One that is overloaded on its first operand alone.
    const fn on_first(name: &'static str) -> Self {
        Self::new(name, &[Slot::Operand(0)])
    }

    const fn passing(self, immediates: &'static [(usize, &'static str)]) -> Self {
        Self { immediates, ..self }
    }
}
