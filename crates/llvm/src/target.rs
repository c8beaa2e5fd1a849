//! How LLVM names a target.

use downhaul_target::{Architecture, Isa, Target};

/// LLVM's code generator for an architecture.
pub(crate) struct Backend {
    pub triple: &'static str,
    /// As in `LLVMInitializeX86Target`.
    pub name: &'static str,
    /// The processor that has no extensions.
    pub baseline: &'static str,
    /// The attributes of every function.
    pub attributes: &'static str,
}

// A frame larger than the stack's guard page must not step over it, hence the probes.
pub(crate) const BACKENDS: [Backend; 2] = [
    Backend {
        triple: "x86_64-unknown-linux-gnu",
        name: "X86",
        baseline: "x86-64",
        attributes: r#""probe-stack"="inline-asm" "prefer-vector-width"="512""#,
    },
    Backend {
        triple: "aarch64-unknown-linux-gnu",
        name: "AArch64",
        baseline: "generic",
        attributes: r#""probe-stack"="inline-asm""#,
    },
];

impl Backend {
    pub fn of(target: &Target) -> &'static Self {
        match target.architecture() {
            Architecture::X86_64 => &BACKENDS[0],
            Architecture::Aarch64 => &BACKENDS[1],
        }
    }
}

/// A processor, in LLVM's words.
#[derive(Clone)]
pub(crate) struct Processor {
    pub cpu: String,
    /// What it has beyond `cpu`, or lacks.
    pub features: String,
    /// The processor to tune for, if that is not `cpu`.
    pub tuning: Option<String>,
}

impl Processor {
    /// Any that has the target's instruction set.
    pub fn any(target: &Target) -> Self {
        let cpu = Backend::of(target).baseline.into();
        Self { cpu, features: features(target.isa).into(), tuning: None }
    }

    /// The one that LLVM has detected.
    pub fn detected(target: &Target, cpu: String, features: String) -> Self {
        match target.architecture() {
            Architecture::Aarch64 => Self { cpu, features, tuning: None },
            // All features are listed, so the baseline with those present is the same processor.
            // LLVM is slow to take the absent ones away, and does so three times for each generator.
            Architecture::X86_64 => {
                let present =
                    Vec::from_iter(features.split(',').filter(|name| name.starts_with('+')));
                Self { features: present.join(","), tuning: Some(cpu), ..Self::any(target) }
            }
        }
    }
}

/// What an instruction set adds to the baseline.
fn features(isa: Isa) -> &'static str {
    match isa {
        Isa::Portable => "",
        Isa::Avx2 => "+avx2,+fma,+f16c",
        Isa::Avx512 => "+avx2,+fma,+f16c,+avx512f,+avx512bw,+avx512dq,+avx512vl",
        Isa::Neon => "+neon",
    }
}
