//! The names of the kinds of processor that a program can be compiled for, and the [`Target`] that
//! each stands for.

use std::str::FromStr;
use std::{env, fmt};

use downhaul_target::{Isa, Target};

use crate::{Error, Result};

/// Caps the instruction set, of generated code and of the library alike.
const ISA_VARIABLE: &str = "DOWNHAUL_ISA";

/// An architecture, and the extensions that compiled code may use.
///
/// It prints as its name, and parses from that or from the name of a processor.
///
/// ```
/// use downhaul::Cpu;
///
/// assert_eq!("znver3".parse::<Cpu>()?, Cpu::X86_64V3);
/// assert_eq!(Cpu::X86_64V3.to_string(), "x86-64-v3");
/// # Ok::<(), downhaul::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cpu {
    /// `x86-64`: any such processor.
    X86_64,
    /// `x86-64-v3`: AVX2, FMA and F16C.
    X86_64V3,
    /// `x86-64-v4`: also AVX-512 F, BW, DQ and VL.
    X86_64V4,
    /// `aarch64`: any such processor.
    Aarch64,
}

/// Each kind's name, and then the other names that stand for it.
const NAMES: [(Cpu, &str); 4] = [
    (Cpu::X86_64, "x86-64 x86_64 x86-64-v2 core2 nehalem westmere sandybridge ivybridge goldmont"),
    (
        Cpu::X86_64V3,
        "x86-64-v3 avx2 haswell broadwell skylake alderlake raptorlake meteorlake arrowlake \
         znver1 znver2 znver3",
    ),
    (
        Cpu::X86_64V4,
        "x86-64-v4 avx512 skylake-avx512 cascadelake icelake-client icelake-server tigerlake \
         sapphirerapids emeraldrapids graniterapids znver4 znver5",
    ),
    (Cpu::Aarch64, "aarch64 arm64 neon cortex-a72 cortex-a76 neoverse-n1 neoverse-v1 neoverse-v2"),
];

impl Cpu {
    /// The best that this processor can run, unless `DOWNHAUL_ISA` names another instruction set.
    pub fn host() -> Result<Self> {
        Ok(Self::with(capped_isa()?.unwrap_or_else(Isa::host)))
    }

    /// The kind of this architecture that has `isa`.
    fn with(isa: Isa) -> Self {
        match isa {
            Isa::Portable if cfg!(target_arch = "x86_64") => Self::X86_64,
            Isa::Portable | Isa::Neon => Self::Aarch64,
            Isa::Avx2 => Self::X86_64V3,
            Isa::Avx512 => Self::X86_64V4,
        }
    }

    /// Any processor of this kind, so that its code does not depend on where it was compiled.
    pub(crate) fn target(self) -> Target {
        Target::any(match self {
            Self::X86_64 => Isa::Portable,
            Self::X86_64V3 => Isa::Avx2,
            Self::X86_64V4 => Isa::Avx512,
            Self::Aarch64 => Isa::Neon,
        })
    }

    /// What it has, for a message.
    pub(crate) fn features(self) -> &'static str {
        match self {
            Self::X86_64 => "SSE2",
            Self::X86_64V3 => "AVX2, FMA, F16C",
            Self::X86_64V4 => "AVX-512 F, BW, DQ, VL",
            Self::Aarch64 => "NEON",
        }
    }

    /// The target for the kernel library, if code for `self` can run here at all.
    pub(crate) fn require(self) -> Result<Target> {
        let cap = capped_isa()?.filter(|isa| isa.is_supported());
        let here = cap.map_or_else(Target::host, Target::any);
        let host = Self::with(here.isa);
        if host.target().runs(&self.target()) {
            return Ok(here);
        }
        let limit = if cap.is_some() { &format!("{ISA_VARIABLE} allows") } else { "this one is" };
        let (needs, has) = (self.features(), host.features());
        let message =
            format!("the program needs a CPU of kind {self} ({needs}), but {limit} {host} ({has})");
        Err(Error::noted("cpu", message, format!("compile it again with `--cpu {host}`")))
    }
}

/// This very processor, or any of the kind that the environment caps it at.
#[cfg(feature = "compiler")]
pub(crate) fn default_target() -> Result<Target> {
    Ok(capped_isa()?.map_or_else(Target::host, |isa| Cpu::with(isa).target()))
}

/// What the environment caps the instruction set at.
fn capped_isa() -> Result<Option<Isa>> {
    let name = env::var_os(ISA_VARIABLE).filter(|name| !name.is_empty());
    let parsed = name.map(|name| name.to_string_lossy().parse::<Isa>());
    parsed.transpose().map_err(|problem| Error::new("isa", format!("{ISA_VARIABLE}: {problem}")))
}

impl fmt::Display for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = NAMES.iter().find(|(cpu, _)| cpu == self).map(|(_, names)| names);
        f.write_str(names.and_then(|names| names.split(' ').next()).expect("each kind has a name"))
    }
}

/// Also takes `host`, and `portable` for any processor of this architecture.
impl FromStr for Cpu {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = NAMES.iter().find(|(_, names)| names.split(' ').any(|known| known == name));
        match (known, name) {
            (Some(&(cpu, _)), _) => Ok(cpu),
            (None, "host" | "native") => Self::host(),
            (None, "portable" | "generic") => Ok(Self::with(Isa::Portable)),
            _ => {
                let kinds = NAMES.map(|(cpu, _)| cpu.to_string()).join(", ");
                Err(Error::new("cpu", format!("unknown CPU `{name}`; expected host, {kinds}")))
            }
        }
    }
}
