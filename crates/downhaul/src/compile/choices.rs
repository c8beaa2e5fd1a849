//! What the library's options tell the compiler and the reference engine.

use downhaul_calls::Keys;
use downhaul_compiler as compiler;
use downhaul_compiler::specialize::{Deferred, Handled, Known};
use downhaul_reference::Settings;
use downhaul_target::Target;

use super::disabled;
use crate::{Module, Options, Result};

impl Options {
    pub(crate) fn known(&self) -> Known<'_> {
        Known {
            entry: self.entry.as_deref(),
            tokens_as_tensors: self.tokens_as_tensors,
            input_types: self.input_types.as_deref(),
            weights: &self.weights,
            deferred: self.is_only_explained.then_some(Deferred::All),
            handled: Some(self),
            caches_have_room: false,
            takes_parts: self.takes_parts,
        }
    }

    /// Without weights here, a saved program leaves those that it names to be bound by loading.
    pub(crate) fn known_for_saving(&self) -> Known<'_> {
        Known { deferred: self.weights.is_empty().then_some(Deferred::Named), ..self.known() }
    }

    pub(crate) fn for_compiler(
        &self,
        module: &Module,
        target: Target,
    ) -> Result<compiler::Options> {
        let handled = Vec::from_iter(self.all_handlers().targets().map(String::from));
        let is_built_in = |target: &&String| self.handlers.targets().all(|own| own != *target);
        Ok(compiler::Options {
            target,
            disabled: disabled::optimizations(self)?,
            lists_sources: false,
            threads: self.thread_count(),
            whole_windows: self.drops_whole_windows(module),
            built_in: handled.iter().filter(is_built_in).cloned().collect(),
            handled,
        })
    }

    pub(crate) fn for_reference(&self, module: &Module) -> Settings {
        Settings {
            find_nan: self.find_nan,
            trace: self.trace.clone(),
            whole_windows: self.drops_whole_windows(module),
            flush_subnormals: self.flush_subnormals,
            handlers: self.all_handlers(),
            keys: Keys::new(self.seed),
        }
    }

    pub(crate) fn drops_whole_windows(&self, module: &Module) -> bool {
        self.whole_windows.unwrap_or_else(|| module.is_from_jax())
    }
}

impl Handled for Options {
    fn has(&self, target: &str) -> bool {
        self.all_handlers().get(target).is_some()
    }
}
