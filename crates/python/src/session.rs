//! A compiled model, and its runs on NumPy's arrays.

use std::ptr;

use downhaul::{Cache, Executable, Growth, Parameter, Tensor};
use numpy::{PyArrayDescr, PyUntypedArray};
use pyo3::prelude::*;

use crate::model::{self, Refusal, Settings, Source};
use crate::stop::{Stop, Watch};
use crate::{arrays, exception, raised};

/// The part of `InferenceSession` that knows inputs and outputs only by their positions.
#[pyclass(frozen, module = "downhaul._native")]
pub struct Session {
    executable: Executable,
    caches: Vec<Cache>,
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

/// `downhaul._caches.Cache`.
type Appended = ([usize; 2], [usize; 2], usize, Option<[usize; 2]>, usize);

#[pymethods]
impl Session {
    /// `dtype_of` gives the dtype for the name of an element type.
    #[new]
    fn new(source: Source, settings: Settings, dtype_of: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = dtype_of.py();
        let (executable, caches) =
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
            caches,
        })
    }

    fn inputs(&self) -> Vec<Description> {
        self.executable.signature().inputs().iter().map(describe).collect()
    }

    fn outputs(&self) -> Vec<Description> {
        self.executable.signature().outputs().iter().map(describe).collect()
    }

    fn caches(&self) -> Vec<Appended> {
        let describe = |&Cache { data, length, axis, growth }| match growth {
            Growth::Fixed(count) => (data, length, axis, None, count),
            Growth::SizeOf { input, axis: along } => (data, length, axis, Some([input, along]), 0),
        };
        self.caches.iter().map(describe).collect()
    }

    /// Returns every output. A value that cannot be read where it lies goes through `convert`,
    /// with the name of its input and the dtype that it needs. The array of a cache must be
    /// writable and the run's alone, and comes back as its output.
    fn run<'py>(
        &self,
        values: Vec<Bound<'py, PyAny>>,
        convert: &Bound<'py, PyAny>,
        stop: Option<&Stop>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let (py, parameters) = (convert.py(), self.executable.signature().inputs());
        let mut held = Vec::with_capacity(values.len());
        for ((value, parameter), dtype) in values.iter().zip(parameters).zip(&self.input_dtypes) {
            let dtype = dtype.bind(py);
            held.push(match arrays::usable(value, dtype) {
                Some(array) => array,
                None => arrays::usable(&convert.call1((parameter.name(), value, dtype))?, dtype)
                    .ok_or_else(|| {
                        refusal(py, parameter, "it cannot be made a contiguous array")
                    })?,
            });
        }
        let outputs = loop {
            let (mut inputs, mut outputs) = (self.inputs_in(py, &held)?, self.blank_outputs(py)?);
            let watch = Watch::new(stop);
            let flag = &*watch.flag;
            let outcome =
                py.detach(|| self.executable.run_reusing_until(&mut inputs, &mut outputs, flag));
            let was_signalled = watch.was_signalled();
            drop(watch);
            match outcome {
                Ok(()) => break outputs,
                // If Python's handler raises nothing, the caller still wants the results.
                Err(_) if was_signalled => py.check_signals()?,
                Err(error) => return Err(raised(py, &error)),
            }
        };
        let mut rooms = vec![None; outputs.len()];
        self.caches.iter().for_each(|cache| rooms[cache.data[1]] = Some(&held[cache.data[0]]));
        let result =
            |((output, room), dtype): ((Tensor, Option<&Bound<'py, _>>), &Py<_>)| match room {
                Some(room) if ptr::eq(arrays::memory_of(room), output.bytes()) => {
                    Ok(room.clone().into_any())
                }
                _ => arrays::adopt(output, dtype.bind(py)),
            };
        outputs.into_iter().zip(rooms).zip(&self.output_dtypes).map(result).collect()
    }
}

impl Session {
    /// The arrays must outlive the tensors, and the outputs that take their places.
    fn inputs_in(
        &self,
        py: Python<'_>,
        held: &[Bound<'_, PyUntypedArray>],
    ) -> PyResult<Vec<Tensor>> {
        let mut is_cache = vec![false; held.len()];
        self.caches.iter().for_each(|cache| is_cache[cache.data[0]] = true);
        let tensor = |((array, parameter), is_cache): ((_, &Parameter), bool)| {
            let make = if is_cache { arrays::lend } else { arrays::borrow };
            // SAFETY: the array is held, compiled code keeps no input, and only a cache is returned.
            let tensor = unsafe { make(array, parameter.ty().element) };
            tensor.map_err(|problem| refusal(py, parameter, &problem.to_string()))
        };
        held.iter().zip(self.executable.signature().inputs()).zip(is_cache).map(tensor).collect()
    }

    fn blank_outputs(&self, py: Python<'_>) -> PyResult<Vec<Tensor>> {
        let blank = |output: &Parameter| Tensor::recycled(output.ty().clone());
        let outputs = self.executable.signature().outputs().iter().map(blank);
        outputs
            .collect::<Result<_, _>>()
            .map_err(|problem| exception(py, "memory", &problem.to_string()))
    }
}

fn refusal(py: Python<'_>, input: &Parameter, why: &str) -> PyErr {
    exception(py, "input", &format!("input `{}`: {why}", input.name()))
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
