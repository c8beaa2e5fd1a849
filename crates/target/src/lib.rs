//! What the compiler and the runtime know of a processor: its instructions, registers and caches.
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
}

impl Target {
    /// This very processor.
    pub fn host() -> Self {
        Self { isa: Isa::host(), pairs_bf16: Isa::host().pairs_bf16(), caches: Caches::host() }
    }

    /// Any processor that has an instruction set. Nothing of this one enters it.
    pub fn any(isa: Isa) -> Self {
        Self { isa, pairs_bf16: false, caches: Caches::typical(isa) }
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
