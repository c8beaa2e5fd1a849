//! Runs a program whose shapes follow its inputs, with the code for recent shapes kept.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use crate::{Executable, Module, Options, Result, Tensor, TensorType};

/// A function with dynamic dimensions, which is compiled once for each shape that it meets. It may
/// run on several threads at once.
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
        Self { module, options, capacity: 32, recent: Mutex::default() }
    }

    /// How many shapes keep their code; the least recently used loses it. The default is 32.
    #[must_use]
    pub fn capacity(self, capacity: usize) -> Self {
        Self { capacity, ..self }
    }

    /// Runs the program, after compiling it if these shapes are new.
    pub fn run(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        self.specialize(inputs.iter().map(Tensor::ty))?.run(inputs)
    }

    /// The code for inputs of these types. Threads that want the same types wait for one
    /// compilation, and the others do not wait. A failure is not kept.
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
