//! The choices that go into compiling a module.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::OnceLock;

use downhaul_calls::{CallResult, CustomCall, Handlers};
use downhaul_files::read_each_tensor;
use downhaul_runtime::Pool;
use downhaul_tensor::{Offered, Tensor, TensorType, Weights};

use crate::{Cpu, Result};

/// What runs a program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// Vectorised, multi-threaded machine code.
    #[default]
    Native,
    /// A slow, plain interpreter that follows the specification step by step.
    Reference,
}

/// What turns a program into machine code, for the native engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum CodeGenerator {
    /// The one inside downhaul, for x86-64 with AVX2 or AVX-512.
    Builtin,
    /// LLVM 19 or newer, which must be installed.
    Llvm,
}

/// How to compile or load a program. The defaults suit a program with its weights inside.
#[derive(Clone, Debug, Default)]
#[must_use]
#[cfg_attr(not(feature = "compiler"), expect(dead_code, reason = "only compiling reads the rest"))]
pub struct Options {
    pub(crate) entry: Option<String>,
    pub(crate) engine: Engine,
    pub(crate) code_generator: Option<CodeGenerator>,
    pub(crate) cpu: Option<Cpu>,
    pub(crate) threads: Option<NonZeroUsize>,
    /// Finding it out takes a dozen system calls.
    pub(crate) default_threads: OnceLock<usize>,
    pub(crate) input_types: Option<Vec<TensorType>>,
    pub(crate) weights: Weights,
    pub(crate) find_nan: bool,
    #[cfg(feature = "compiler")]
    pub(crate) trace: Option<std::sync::Arc<downhaul_reference::Trace>>,
    pub(crate) whole_windows: Option<bool>,
    pub(crate) flush_subnormals: bool,
    pub(crate) tokens_as_tensors: bool,
    /// Whether the caller deals in each device's own part of a tensor.
    pub(crate) takes_parts: bool,
    /// Whether the program will not be run, and so needs no values for its weights.
    pub(crate) is_only_explained: bool,
    pub(crate) disabled: Vec<String>,
    /// Whether the output of `generate`, which is arbitrary code, may be compiled.
    pub(crate) trusts_code: bool,
    pub(crate) seed: Option<u64>,
    pub(crate) handlers: Handlers,
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The function to run, without its `@`. The default is `main`, or the only public function.
    pub fn entry(self, name: impl Into<String>) -> Self {
        Self { entry: Some(name.into()), ..self }
    }

    /// The default is [`Engine::Native`].
    pub fn engine(self, engine: Engine) -> Self {
        Self { engine, ..self }
    }

    /// The default is what the variable `DOWNHAUL_CODEGEN` names, `builtin` or `llvm`. Without it,
    /// that is [`CodeGenerator::Builtin`] for the processors that it knows, and LLVM for the rest.
    pub fn code_generator(self, generator: CodeGenerator) -> Self {
        Self { code_generator: Some(generator), ..self }
    }

    /// The kind of processor to compile for. The default is this one.
    pub fn cpu(self, cpu: Cpu) -> Self {
        Self { cpu: Some(cpu), ..self }
    }

    /// The most threads that a run may use. Results do not depend on it. The default is one for
    /// each core. Executables with the same limit share their threads.
    pub fn threads(self, threads: NonZeroUsize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// The type of each input. They fix the sizes of dynamic dimensions, which otherwise stay open.
    pub fn input_types(self, types: impl IntoIterator<Item = TensorType>) -> Self {
        Self { input_types: Some(types.into_iter().collect()), ..self }
    }

    /// Adds values for the program's named parameters and for its resources that were left out
    /// of the text. They become constants, and their data is shared, not copied.
    pub fn weights(mut self, weights: impl IntoIterator<Item = (String, Tensor)>) -> Self {
        self.weights.0.extend(weights.into_iter().map(|(name, tensor)| (name, Ok(tensor))));
        self
    }

    /// Adds the [`weights`](Self::weights) in a `.safetensors` or `.npz` file. One of a type that
    /// is not supported, such as strings, is an error only if the program names it.
    pub fn weights_from(mut self, path: impl AsRef<Path>) -> Result<Self> {
        self.weights.0.extend(read_offered(path.as_ref())?);
        Ok(self)
    }

    /// Makes `handler` the code behind each `stablehlo.custom_call` of `target`.
    ///
    /// It is called each time that a run reaches such an op, in the program's order, whether or not
    /// the results are used. An error or a panic in it ends the run with an error.
    ///
    /// ```
    /// # #[cfg(feature = "compiler")] {
    /// use downhaul::{Module, Options, Tensor};
    ///
    /// let module = Module::parse(
    ///     "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
    ///        %y = stablehlo.custom_call @scale(%x) {api_version = 4 : i32, backend_config = {by = 3.0}}
    ///          : (tensor<2xf32>) -> tensor<2xf32>
    ///        return %y : tensor<2xf32>
    ///      }",
    /// )?;
    /// let options = Options::new().custom_call("scale", |call| {
    ///     let by = call.config.get("by").and_then(|by| by.as_float()).ok_or("`by` is missing")?;
    ///     let x = call.operands[0].as_slice::<f32>()?;
    ///     for (y, x) in call.results[0].as_mut_slice::<f32>()?.iter_mut().zip(x) {
    ///         *y = by as f32 * x;
    ///     }
    ///     Ok(())
    /// });
    /// let outputs = module.compile(&options)?.run(&[Tensor::from_slice([2], &[1.0f32, 2.0])?])?;
    /// assert_eq!(outputs[0].as_slice::<f32>().unwrap(), [3.0, 6.0]);
    /// # }
    /// # Ok::<(), downhaul::Error>(())
    /// ```
    pub fn custom_call(
        mut self,
        target: impl Into<String>,
        handler: impl Fn(CustomCall<'_, '_>) -> CallResult + Send + Sync + 'static,
    ) -> Self {
        self.handlers.insert(target, handler);
        self
    }

    /// Whether a `scatter` drops all of a window that is partly out of bounds, as JAX documents,
    /// or only the elements outside, as the specification says. The default is the first for a
    /// module that JAX lowered or exported, and the second for any other.
    pub fn scatter_whole_windows(self, whole_windows: bool) -> Self {
        Self { whole_windows: Some(whole_windows), ..self }
    }

    /// Whether arithmetic takes subnormal floats for zero, as XLA does on a CPU. By default they
    /// are kept. The calling thread's own arithmetic is the same after a run as before.
    pub fn flush_subnormals(self, flush_subnormals: bool) -> Self {
        Self { flush_subnormals, ..self }
    }

    /// Whether each token that the entry takes or returns has a place in the signature, as a
    /// `tensor<0xi1>`. By default it has none.
    pub fn tokens_as_tensors(self, tokens_as_tensors: bool) -> Self {
        Self { tokens_as_tensors, ..self }
    }

    /// Makes `stablehlo.rng` repeatable. Each run still draws new numbers, but the first, second and
    /// later runs of any executable with this seed draw the same as those of any other, on either
    /// engine. By default the system seeds each run.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Switches optimisations off, to find the one that changes a result. A name is that of an
    /// optimisation, of a stage such as `tune`, or `all`; `downhaul compile --help` lists them.
    /// Compiling fails on any other. The variable `DOWNHAUL_DISABLE` adds to these.
    pub fn disable(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.disabled.extend(names.into_iter().map(Into::into));
        self
    }

    pub(crate) fn thread_count(&self) -> usize {
        self.threads
            .map_or_else(|| *self.default_threads.get_or_init(Pool::default_threads), usize::from)
    }
}

/// Every tensor in a file, or why it cannot be read.
pub(crate) fn read_offered(path: &Path) -> Result<Vec<(String, Offered)>> {
    let entries = read_each_tensor(path)?.into_iter();
    Ok(entries.map(|(name, tensor)| (name, tensor.map_err(|why| why.to_string()))).collect())
}
