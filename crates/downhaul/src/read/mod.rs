//! A program that has been read and verified.

pub mod graph;

use std::fmt;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use downhaul_compiler::internal;
use downhaul_dialects::cf;
use downhaul_dialects::downhaul::Checkpoint;
use downhaul_dialects::func::Func;
use downhaul_dialects::registry;
use downhaul_import::jax_export;
use downhaul_ir::attr::{AttrKind, Dict};
use downhaul_ir::bytecode::{self, MAGIC};
use downhaul_ir::text::{self, Form};
use downhaul_ir::{Op, Source, Verified};

use self::graph::{Format, Importer};
use crate::{Bytes, CompiledProgram, Diagnostic, Error, Result};

/// A valid program: every op in it meets its constraints. Clones are cheap.
///
/// It prints as MLIR text.
#[derive(Clone)]
pub struct Module {
    pub(crate) ir: Arc<Verified>,
}

impl Module {
    /// The newest version of StableHLO that is known in full. Portable artifacts of every version
    /// from 0.9.0 to this one can be read, and newer ones unless they use something new.
    pub const STABLEHLO_VERSION: [u32; 3] = downhaul_dialects::vhlo::VERSION;

    /// Reads and verifies a file: anything that [`from_bytes`](Self::from_bytes) takes. An `.onnx`
    /// model or a `.json` operator graph is imported.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        if Format::of(path.as_ref()).is_some() {
            return Ok(Importer::new().load(path)?);
        }
        let name = path.as_ref().display().to_string();
        let file = std::fs::File::open(path).map_err(|error| unreadable(&name, error))?;
        let mut bytes = Vec::new();
        // A file that is too large is refused when it is read.
        _ = bytes.try_reserve_exact(file.metadata().map_or(0, |found| found.len() as usize));
        downhaul_tensor::prefer_huge_pages(bytes.spare_capacity_mut());
        Self::read_into(bytes, &name, file)
    }

    /// Reads `reader` to its end and verifies the program, which diagnostics call `name`.
    pub fn read(name: &str, reader: impl Read) -> Result<Self> {
        Self::read_into(Vec::new(), name, reader)
    }

    fn read_into(mut bytes: Vec<u8>, name: &str, mut reader: impl Read) -> Result<Self> {
        reader.read_to_end(&mut bytes).map_err(|error| unreadable(name, error))?;
        match is_text(&bytes) {
            true => Self::from_source(&Source::new(name, decode(name, bytes)?)),
            false => Self::from_bytes(name, bytes),
        }
    }

    /// Reads and verifies MLIR text, MLIR bytecode, a StableHLO portable artifact or a serialised
    /// `jax.export` function, which diagnostics call `name`. Binary constants are not copied.
    pub fn from_bytes(name: &str, bytes: impl Into<Bytes>) -> Result<Self> {
        let bytes = bytes.into();
        if is_text(&bytes) {
            return Self::read(name, &bytes[..]);
        }
        let program =
            if bytes.starts_with(MAGIC) { Some(bytes) } else { jax_export::program(&bytes) };
        let cause = "it is neither text, nor MLIR bytecode, nor a whole `jax.export` file";
        let program = program.ok_or_else(|| badly_encoded(name, cause))?;
        Self::verify_given(bytecode::read(name, &program, registry()).map_err(|error| *error)?)
    }

    /// Parses and verifies MLIR text.
    ///
    /// ```
    /// let error = downhaul::Module::parse("func.func @main() { func.retrun }").unwrap_err();
    /// assert_eq!(error.diagnostics()[0].code(), "unknown-op");
    /// ```
    pub fn parse(text: impl Into<String>) -> Result<Self> {
        Self::from_source(&Source::new("<text>", text.into()))
    }

    /// What is wrong with the program, but not so wrong that it cannot be used.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        self.ir.warnings().0.iter().cloned().map(Diagnostic).collect()
    }

    /// Fails if this is not a program on tensors, but low-level code or the output of one of the
    /// compiler's stages. Ask this of a module from a stranger.
    pub fn require_high_level(&self) -> Result<()> {
        const LOW_LEVEL: [&str; 7] = ["cf", "kernel", "llvm", "memref", "routine", "ub", "vector"];
        let mut first = None;
        self.ir.root().walk(&mut |op| {
            let is_low_level = LOW_LEVEL.contains(&op.def().dialect()) && !op.is::<cf::Assert>();
            if first.is_none() && (op.is::<Checkpoint>() || is_low_level) {
                let message =
                    format!("{} is low-level code, which a model may not hold", op.name());
                let advice = "if you trust it, `downhaul compile` makes a .dhl file of it";
                first = Some(op.error("low-level", message).note(advice));
            }
        });
        first.map_or(Ok(()), |error| Err(error.into()))
    }

    /// A BLAKE3 digest of the program, for use as the key of a cache.
    ///
    /// Source locations, the names of values and the module's own name do not affect it. It is the
    /// same in every process, but may change from one version of this crate to the next.
    pub fn fingerprint(&self) -> [u8; 32] {
        self.ir.fingerprint()
    }

    fn from_source(source: &Arc<Source>) -> Result<Self> {
        Self::verify_given(text::parse(source, registry())?)
    }

    fn verify_given(ir: downhaul_ir::Module) -> Result<Self> {
        let module = Self::verify(ir)?;
        internal::verify(&module.ir)?;
        Ok(module)
    }

    /// JAX marks the module for XLA, and each function's results with their place in a pytree.
    pub(crate) fn is_from_jax(&self) -> bool {
        let functions = self.ir.body().ops().filter_map(Op::get::<Func>);
        let results = functions.flat_map(Func::res_attrs).filter_map(Dict::read).flatten();
        let mut names = self.ir.root().attrs().iter().chain(results).map(|attr| attr.name);
        names.any(|name| name.starts_with("jax.") || name == "mhlo.num_partitions")
    }

    pub(crate) fn verify(ir: downhaul_ir::Module) -> Result<Self> {
        Ok(Self { ir: Arc::new(downhaul_ir::verify(ir)?) })
    }

    /// The IR, for editing.
    #[cfg(feature = "cli")]
    pub(crate) fn into_ir(self) -> downhaul_ir::Module {
        Arc::unwrap_or_clone(self.ir).into_module()
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::print(&self.ir, Form::Custom))
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("source", &self.ir.source().name()).finish_non_exhaustive()
    }
}

fn unreadable(name: &str, cause: impl fmt::Display) -> Error {
    Error::new("file", format!("cannot read {name}: {cause}"))
}

fn badly_encoded(name: &str, cause: &str) -> Error {
    Error::new("syntax.encoding", format!("cannot read {name}: {cause}"))
}

/// Whether `bytes` are meant as text, in any encoding. An export starts with a small, aligned offset.
fn is_text(bytes: &[u8]) -> bool {
    !bytes.starts_with(MAGIC) && !matches!(bytes, [low, _, 0, 0, ..] if *low > 0 && low % 4 == 0)
}

/// The text in `bytes`, or an error that says what they hold instead.
fn decode(name: &str, bytes: Vec<u8>) -> Result<String> {
    if bytes.starts_with(CompiledProgram::MAGIC) {
        let cause = "it is a compiled program, which is native code; the command runs that only \
                     from a file whose name ends in .dhl, and the library as a `CompiledProgram`";
        return Err(badly_encoded(name, cause));
    }
    if let Some(encoding) = downhaul_import::wide_encoding(&bytes) {
        return Err(badly_encoded(name, &format!("it is encoded as {encoding}; save it as UTF-8")));
    }
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = 1 + valid.iter().filter(|&&byte| byte == b'\n').count();
        badly_encoded(name, &format!("line {line} is not UTF-8 text"))
    })
}
