//! Runs a program whose shapes follow its inputs, and compiles it when it is first needed.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use crate::{Executable, Module, Options, Result, Tensor, TensorType};

/// A function with dynamic dimensions, which is compiled on its first run, once for all shapes. It
/// may run on several threads at once.
///
/// ```
/// use downhaul::{Module, Options, Polymorphic, Tensor};
///
/// let module = Module::parse(
///     "func.func @main(%x: tensor<?xi32>) -> tensor<?xi32> {
///        %y = stablehlo.add %x, %x : tensor<?xi32>
///        return %y : tensor<?xi32>
///      }",
/// )?;
/// let double = Polymorphic::new(module, Options::new());
/// let outputs = double.run(&[Tensor::from_slice([2], &[1, 2])?])?;
/// assert_eq!(outputs[0].as_slice::<i32>().unwrap(), [2, 4]);
/// # Ok::<(), downhaul::Error>(())
/// ```
pub struct Polymorphic {
    module: Module,
    options: Options,
    /// The code for all shapes, unless some op needs to know a size.
    open: OnceLock<Option<Executable>>,
    capacity: usize,
    /// The most recently used comes first.
    recent: Mutex<VecDeque<Arc<Specialization>>>,
}

struct Specialization {
    inputs: Vec<TensorType>,
    code: OnceLock<Result<Arc<Executable>>>,
}

impl Polymorphic {
    /// Compiles nothing yet. Any [`input_types`](Options::input_types) of `options` are ignored.
    pub fn new(module: Module, options: Options) -> Self {
        let options = Options { input_types: None, ..options };
        Self { module, options, open: OnceLock::new(), capacity: 32, recent: Mutex::default() }
    }

    /// How many [specializations](Self::specialize) are kept; the least recently used goes first.
    /// The default is 32.
    #[must_use]
    pub fn capacity(self, capacity: usize) -> Self {
        Self { capacity, ..self }
    }

    /// Runs the program. One that cannot be compiled with open dimensions is
    /// [specialized](Self::specialize) instead.
    pub fn run(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        // A failure that has nothing to do with sizes comes up again, and is reported there.
        match self.open.get_or_init(|| self.module.compile(&self.options).ok()) {
            Some(open) => open.run(inputs),
            None => self.specialize(inputs.iter().map(Tensor::ty))?.run(inputs),
        }
    }

    /// Code for exactly these types. Threads that want the same types wait for one compilation, and
    /// the others do not wait. A failure is not kept.
    pub fn specialize<'a>(
        &self,
        inputs: impl IntoIterator<Item = &'a TensorType, IntoIter: Clone>,
    ) -> Result<Arc<Executable>> {
        let (inputs, mut recent) = (inputs.into_iter(), self.recent());
        let known = recent.iter().position(|entry| entry.inputs.iter().eq(inputs.clone()));
        let wanted = known.and_then(|at| recent.remove(at)).unwrap_or_else(|| {
            Arc::new(Specialization { inputs: inputs.cloned().collect(), code: OnceLock::new() })
        });
        recent.push_front(Arc::clone(&wanted));
        drop(recent);

        let code = wanted.code.get_or_init(|| {
            let options = self.options.clone().input_types(wanted.inputs.clone());
            self.module.compile(&options).map(Arc::new)
        });
        // Only compiled code counts, so that a shape which fails displaces nothing.
        let mut kept = 0;
        self.recent().retain(|entry| match entry.code.get() {
            None => true,
            Some(Err(_)) => false,
            Some(Ok(_)) => {
                kept += 1;
                kept <= self.capacity
            }
        });
        code.clone()
    }

    fn recent(&self) -> MutexGuard<'_, VecDeque<Arc<Specialization>>> {
        self.recent.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Polymorphic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Polymorphic").field("module", &self.module).finish_non_exhaustive()
    }
}
