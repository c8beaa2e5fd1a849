//! The processors that code can be generated for.

/// A processor. Any of them can be compiled for on any other, if the loaded LLVM knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// This very processor, with every extension that it has.
    Host,
    /// Any x86-64 processor.
    X86_64,
    /// x86-64 with AVX2, FMA and F16C.
    Avx2,
    /// x86-64 with AVX-512 F, BW, DQ and VL.
    Avx512,
    /// Any AArch64 processor.
    Neon,
}

/// How LLVM names an architecture.
pub(crate) struct Architecture {
    pub triple: &'static str,
    /// As in `LLVMInitializeX86Target`.
    pub backend: &'static str,
    /// The processor that has no extensions.
    pub baseline: &'static str,
    /// The attributes of every function.
    pub attributes: &'static str,
}

// A frame larger than the stack's guard page must not step over it, hence the probes.
pub(crate) const ARCHITECTURES: [Architecture; 2] = [
    Architecture {
        triple: "x86_64-unknown-linux-gnu",
        backend: "X86",
        baseline: "x86-64",
        attributes: r#""probe-stack"="inline-asm" "prefer-vector-width"="512""#,
    },
    Architecture {
        triple: "aarch64-unknown-linux-gnu",
        backend: "AArch64",
        baseline: "generic",
        attributes: r#""probe-stack"="inline-asm""#,
    },
];

impl Target {
    pub fn host() -> Self {
        Self::Host
    }

    /// Any processor of the host's architecture.
    pub fn baseline() -> Self {
        if cfg!(target_arch = "aarch64") { Self::Neon } else { Self::X86_64 }
    }

    pub(crate) fn architecture(self) -> &'static Architecture {
        match self {
            Self::Host => Self::baseline().architecture(),
            Self::X86_64 | Self::Avx2 | Self::Avx512 => &ARCHITECTURES[0],
            Self::Neon => &ARCHITECTURES[1],
        }
    }

    /// What the target adds to the baseline, unless the processor itself must be asked.
    pub(crate) fn features(self) -> Option<&'static str> {
        match self {
            Self::Host => None,
            Self::X86_64 => Some(""),
            Self::Avx2 => Some("+avx2,+fma,+f16c"),
            Self::Avx512 => Some("+avx2,+fma,+f16c,+avx512f,+avx512bw,+avx512dq,+avx512vl"),
            Self::Neon => Some("+neon"),
        }
    }
}
