//! A compiled model, and its runs on NumPy's arrays.

use downhaul::{Executable, Parameter, Tensor};
use numpy::PyArrayDescr;
use pyo3::prelude::*;

use crate::model::{self, Refusal, Settings, Source};
use crate::stop::{Stop, Watch};
use crate::{arrays, exception, raised};

/// The part of `InferenceSession` that knows inputs and outputs only by their positions.
#[pyclass(frozen, module = "downhaul._native")]
pub struct Session {
    executable: Executable,
    input_dtypes: Vec<Py<PyArrayDescr>>,
    output_dtypes: Vec<Py<PyArrayDescr>>,
}

#[derive(IntoPyObject)]
enum Dimension {
    Fixed(usize),
    Open(String),
}

/// A name, an element type as StableHLO spells it, and a shape.
type Description = (String, String, Vec<Dimension>);

#[pymethods]
impl Session {
    /// `dtype_of` gives the dtype for the name of an element type.
    #[new]
    fn new(source: Source, settings: Settings, dtype_of: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = dtype_of.py();
        let executable =
            py.detach(|| model::open(source, &settings)).map_err(|refusal| match refusal {
                Refusal::Library(error) => raised(py, &error),
                Refusal::Argument(message) => exception(py, "argument", &message),
                Refusal::File(cause) => cause.into(),
            })?;
        let dtype = |parameter: &Parameter| -> PyResult<_> {
            let dtype = dtype_of.call1((parameter.ty().element.to_string(),))?;
            Ok(dtype.cast_into::<PyArrayDescr>()?.unbind())
        };
        let dtypes =
            |parameters: &[Parameter]| parameters.iter().map(dtype).collect::<PyResult<_>>();
        Ok(Self {
            input_dtypes: dtypes(executable.signature().inputs())?,
            output_dtypes: dtypes(executable.signature().outputs())?,
            executable,
        })
    }

    fn inputs(&self) -> Vec<Description> {
        self.executable.signature().inputs().iter().map(describe).collect()
    }

    fn outputs(&self) -> Vec<Description> {
        self.executable.signature().outputs().iter().map(describe).collect()
    }

    /// Returns every output. A value that cannot be read where it lies goes through `convert`,
    /// with the name of its input and the dtype that it needs.
    fn run<'py>(
        &self,
        values: Vec<Bound<'py, PyAny>>,
        convert: &Bound<'py, PyAny>,
        stop: Option<&Stop>,
        is_main_thread: bool,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let (py, parameters) = (convert.py(), self.executable.signature().inputs());
        // Declared first, so that the arrays outlive the tensors that borrow them.
        let mut held = Vec::with_capacity(values.len());
        let mut inputs = Vec::with_capacity(values.len());
        for ((value, parameter), dtype) in values.iter().zip(parameters).zip(&self.input_dtypes) {
            let (name, dtype) = (parameter.name(), dtype.bind(py));
            let refused = |why: &str| exception(py, "input", &format!("input `{name}`: {why}"));
            let array = match arrays::usable(value, dtype) {
                Some(array) => array,
                None => arrays::usable(&convert.call1((name, value, dtype))?, dtype)
                    .ok_or_else(|| refused("it cannot be made a contiguous array"))?,
            };
            // SAFETY: the array is held, and compiled code keeps no input and returns none.
            let tensor = unsafe { arrays::borrow(&array, parameter.ty().element) };
            inputs.push(tensor.map_err(|problem| refused(&problem.to_string()))?);
            held.push(array);
        }
        let outputs = self.run_tensors(py, &inputs, stop, is_main_thread)?;
        let typed = outputs.into_iter().zip(&self.output_dtypes);
        typed.map(|(output, dtype)| arrays::adopt(output, dtype.bind(py))).collect()
    }
}

impl Session {
    fn run_tensors(
        &self,
        py: Python<'_>,
        inputs: &[Tensor],
        stop: Option<&Stop>,
        is_main_thread: bool,
    ) -> PyResult<Vec<Tensor>> {
        let blank = |output: &Parameter| Tensor::recycled(output.ty().clone());
        let outputs = self.executable.signature().outputs().iter().map(blank);
        let outputs = outputs.collect::<Result<Vec<_>, _>>();
        let mut outputs =
            outputs.map_err(|problem| exception(py, "memory", &problem.to_string()))?;
        loop {
            let watch = Watch::new(stop, is_main_thread);
            let flag = &*watch.flag;
            let outcome = py.detach(|| self.executable.run_until(inputs, &mut outputs, flag));
            let was_signalled = watch.was_signalled();
            drop(watch);
            match outcome {
                Ok(()) => return Ok(outputs),
                // If Python's handler raises nothing, the caller still wants the results.
                Err(_) if was_signalled => py.check_signals()?,
                Err(error) => return Err(raised(py, &error)),
            }
        }
    }
}

fn describe(parameter: &Parameter) -> Description {
    let dimension = |(axis, &size)| match parameter.open_dimension(axis) {
        Some(name) => Dimension::Open(name.into()),
        None => Dimension::Fixed(size),
    };
    let ty = parameter.ty();
    let shape = ty.shape.iter().enumerate().map(dimension).collect();
    (parameter.name().into(), ty.element.to_string(), shape)
}
