//! The one description of a processor: its instructions, registers and caches. The compiler, the
//! code generator and the runtime all read it.
//!
//! Internal to downhaul: there is no stable API.

mod caches;
mod isa;

pub use caches::Caches;
pub use isa::{Isa, UnknownIsa};

/// The processor that a program is compiled for, or runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub isa: Isa,
    /// Whether it multiplies `bf16` faster in pairs than as `f32`.
    pub pairs_bf16: bool,
    pub caches: Caches,
    /// Whether code may use every extension of this very processor, beyond those of `isa`.
    pub is_host: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Architecture {
    X86_64,
    Aarch64,
}

impl Target {
    /// This very processor.
    pub fn host() -> Self {
        let isa = Isa::host();
        Self { isa, pairs_bf16: isa.pairs_bf16(), caches: Caches::host(), is_host: true }
    }

    /// Any processor that has an instruction set. Nothing of this one enters it.
    pub fn any(isa: Isa) -> Self {
        Self { isa, pairs_bf16: false, caches: Caches::typical(isa), is_host: false }
    }

    /// Every AArch64 processor has NEON, so code is generated for [`Isa::Portable`] only on x86-64.
    pub fn architecture(&self) -> Architecture {
        match self.isa {
            Isa::Portable | Isa::Avx2 | Isa::Avx512 => Architecture::X86_64,
            Isa::Neon => Architecture::Aarch64,
        }
    }

    /// Whether it can run code that was generated for any processor like `other`.
    pub fn runs(&self, other: &Self) -> bool {
        self.architecture() == other.architecture() && other.isa <= self.isa
    }

    /// The width of a vector register.
    pub fn vector_bytes(&self) -> i64 {
        self.isa.vector_bytes() as i64
    }

    /// How many 32-bit elements fill a register.
    pub fn lanes(&self) -> i64 {
        self.vector_bytes() / 4
    }

    /// How many vector registers there are.
    pub fn registers(&self) -> i64 {
        match self.isa {
            Isa::Portable | Isa::Avx2 => 16,
            Isa::Neon | Isa::Avx512 => 32,
        }
    }

    pub fn has_multiply_add(&self) -> bool {
        self.isa != Isa::Portable
    }
}
