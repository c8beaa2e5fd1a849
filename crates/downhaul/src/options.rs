//! The choices that go into compiling a module.

use std::collections::HashMap;
use std::num::NonZeroUsize;

use downhaul_tensor::{Tensor, TensorType};

/// What runs a program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// Vectorised, multi-threaded machine code.
    #[default]
    Native,
    /// A slow, plain interpreter that follows the specification step by step and needs no LLVM.
    Reference,
}

/// How to compile a module. The defaults suit a program with static shapes and its weights inside.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    pub(crate) entry: Option<String>,
    pub(crate) engine: Engine,
    pub(crate) threads: Option<NonZeroUsize>,
    pub(crate) input_types: Option<Vec<TensorType>>,
    pub(crate) weights: HashMap<String, Tensor>,
    pub(crate) find_nan: bool,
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

    /// The most threads that a run may use. Results do not depend on it. The default is one for
    /// each core.
    pub fn threads(self, threads: NonZeroUsize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// The type of each input. They give dynamic dimensions their sizes, so a program that has
    /// any needs them.
    pub fn input_types(self, types: impl IntoIterator<Item = TensorType>) -> Self {
        Self { input_types: Some(types.into_iter().collect()), ..self }
    }

    /// Adds values for the program's named parameters and for its resources that were left out
    /// of the text. They become constants, and their data is shared, not copied.
    pub fn weights(mut self, weights: impl IntoIterator<Item = (String, Tensor)>) -> Self {
        self.weights.extend(weights);
        self
    }
}
