//! Buffers that travel with their shapes, into a run and out of it.

use downhaul::{Bytes, Executable, Parameter, Tensor, TensorType};

use crate::Outcome;
use crate::arguments::array;

/// A `downhaul_tensor`.
#[repr(C)]
pub struct Shaped {
    data: *const u8,
    bytes: usize,
    rank: usize,
    shape: *const usize,
}

/// A `downhaul_results`.
pub struct Results {
    pub(crate) listed: Vec<Shaped>,
    /// What the list points into.
    _tensors: Vec<Tensor>,
}

impl Results {
    /// # Safety
    /// Each input's pointers must be NULL or hold what it says, until this returns.
    pub(crate) unsafe fn of_run(executable: &Executable, inputs: &[Shaped]) -> Outcome<Self> {
        let parameters = executable.signature().inputs();
        if inputs.len() != parameters.len() {
            let (expected, found) = (parameters.len(), inputs.len());
            return Err(format!("the number of inputs: expected {expected}, found {found}").into());
        }
        let inputs = inputs.iter().zip(parameters).map(|(input, parameter)| {
            // SAFETY: guaranteed by the caller. Compiled code keeps no input, and returns none.
            let tensor = unsafe { input.borrow(parameter) };
            tensor.map_err(|problem| format!("input `{}`: {problem}", parameter.name()))
        });
        let tensors = executable.run(&inputs.collect::<Result<Vec<_>, _>>()?)?;
        Ok(Self { listed: tensors.iter().map(Shaped::of).collect(), _tensors: tensors })
    }
}

impl Shaped {
    fn of(tensor: &Tensor) -> Self {
        let (data, shape) = (tensor.bytes(), tensor.shape());
        Self { data: data.as_ptr(), bytes: data.len(), rank: shape.len(), shape: shape.as_ptr() }
    }

    /// # Safety
    /// The pointers must be NULL or hold what this says, for as long as the result is used.
    unsafe fn borrow(&self, parameter: &Parameter) -> Outcome<Tensor> {
        // SAFETY: guaranteed by the caller.
        let (shape, data): (_, &'static [u8]) = unsafe {
            (array("shape", self.shape, self.rank)?, array("data", self.data, self.bytes)?)
        };
        let ty = TensorType::new(parameter.ty().element, shape);
        Ok(Tensor::new(ty, Bytes::from_owner(data))?)
    }
}
