//! A program as machine code and data, which can be saved, and loaded where there is no compiler.

mod checksum;
mod container;
mod description;
mod weights;

use std::fmt;
use std::io::{self, Write};
use std::path::Path;

use downhaul_files::{map_file_lazily, write_atomically};
use downhaul_tensor::Bytes;

use self::container::{Data, Refusal};
use self::description::Description;
pub(crate) use self::weights::WeightsAt;
use crate::run::{Code, Native};
use crate::{Cpu, Engine, Error, Executable, Options, Parameter, Result, Signature};

/// The code, signature and constants of one function: what a `.dhl` file holds.
///
/// Such a file is native code. Its checksums catch damage, not malice, so trust it as you would a
/// shared library.
///
/// ```
/// # #[cfg(feature = "compiler")] {
/// use downhaul::{CompiledProgram, Module, Options, Tensor};
///
/// let module = Module::parse(
///     "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
///        %y = stablehlo.negate %x : tensor<2xf32>
///        return %y : tensor<2xf32>
///      }",
/// )?;
/// let bytes = module.precompile(&Options::new())?.to_bytes()?;
///
/// // The rest needs neither the `compiler` feature nor LLVM.
/// let negate = CompiledProgram::from_bytes(bytes)?.load(&Options::new())?;
/// let outputs = negate.run(&[Tensor::from_slice([2], &[1.0f32, -2.0])?])?;
/// assert_eq!(outputs[0].as_slice::<f32>().unwrap(), [-1.0, 2.0]);
/// # }
/// # Ok::<(), downhaul::Error>(())
/// ```
#[derive(Clone)]
pub struct CompiledProgram {
    pub(crate) cpu: Cpu,
    pub(crate) signature: Signature,
    pub(crate) weights: WeightsAt,
    pub(crate) code: Code,
    pub(crate) origin: Option<Origin>,
}

/// The file that a program was read from.
#[derive(Clone)]
pub(crate) struct Origin {
    name: String,
    data: Data,
}

impl CompiledProgram {
    /// The bytes that every compiled program starts with.
    pub const MAGIC: &[u8] = container::MAGIC;

    /// Maps a file, which must not be rewritten in place while anything made from it is alive.
    ///
    /// Fails if it is damaged or too new; large weights are checked on all cores. None of its code
    /// runs, and it may be for any processor.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(&path.as_ref().display().to_string(), &map_file_lazily(path.as_ref())?)
    }

    /// Like [`open`](Self::open), for a file that is in memory. Its constants are not copied.
    pub fn from_bytes(bytes: impl Into<Bytes>) -> Result<Self> {
        Self::read("<bytes>", &bytes.into())
    }

    fn read(name: &str, file: &Bytes) -> Result<Self> {
        let sections = container::read(file).map_err(|refusal| refused(name, refusal))?;
        let program = Description::parse(&sections.description)
            .and_then(|description| description.into_program(&sections))
            .map_err(|refusal| refused(name, refusal))?;
        Ok(Self { origin: Some(Origin { name: name.into(), data: sections.data }), ..program })
    }

    /// Compares the constants with their checksum again, as opening did. That finds a mapped file
    /// that has changed since.
    pub fn verify_weights(&self) -> Result<()> {
        let Some(Origin { name, data }) = &self.origin else { return Ok(()) };
        data.verify().map_err(|refusal| refused(name, refusal))
    }

    /// Writes a file, which appears whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.verify_weights()?;
        Ok(write_atomically(path, |out| self.write(out))?)
    }

    /// What [`save`](Self::save) would write.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.verify_weights()?;
        let mut bytes = Vec::new();
        self.write(&mut bytes).expect("memory takes any bytes");
        Ok(bytes)
    }

    pub(crate) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let description = serde_json::to_vec(&Description::of(self))?;
        container::write(out, &description, &self.code.program.objects, &self.code.constants)
    }

    /// Links the program into this process. Of the options, it takes the threads, the weights, the
    /// seed and the custom calls; the rest were fixed by compiling.
    ///
    /// Fails, before any code runs, if this processor lacks a feature that the program needs, or a
    /// weight or a custom call's handler is missing.
    pub fn load(&self, options: &Options) -> Result<Executable> {
        if options.engine != Engine::Native {
            return Err(Error::new("engine", "a compiled program runs only on the native engine"));
        }
        let target = self.cpu.require()?;
        let weights = self.weights.bind(&options.weights)?;
        let native = Native::link(&self.code, weights, target, options)?;
        Executable::native(self.signature.clone(), native)
    }

    /// The inputs that a run takes and the outputs that it returns.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// The weights that the program does not hold, and that loading must be given.
    pub fn weights(&self) -> &[Parameter] {
        match &self.weights {
            WeightsAt::Late(weights) => weights,
            WeightsAt::Inside(_) => &[],
        }
    }

    /// The kind of processor that it needs.
    pub fn cpu(&self) -> Cpu {
        self.cpu
    }
}

impl fmt::Debug for CompiledProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("CompiledProgram");
        fields.field("cpu", &self.cpu).field("signature", &self.signature).finish_non_exhaustive()
    }
}

fn refused(name: &str, refusal: Refusal) -> Error {
    let ours = crate::VERSION;
    match refusal {
        Refusal::Foreign => Error::new("format", format!("{name} is not a compiled program")),
        Refusal::Memory(cause) => Error::new("memory", format!("cannot read {name}: {cause}")),
        Refusal::Damaged(how) => Error::new("format.damaged", format!("{name} is damaged: {how}")),
        Refusal::Newer(what) => Error::noted(
            "format.version",
            format!("{name} is too new for downhaul {ours}: {what}"),
            "upgrade downhaul, or compile the program again with this version",
        ),
    }
}
