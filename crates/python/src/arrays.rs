//! NumPy's arrays as tensors and tensors as arrays, in the same memory.

use std::ptr;

use downhaul::{Bytes, ElementType, Tensor, TensorError, TensorType};
use numpy::npyffi::{self, NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

/// The base of an array that a run has returned, which keeps its memory alive.
#[pyclass(frozen, module = "downhaul._native")]
struct Memory(#[expect(dead_code, reason = "it is only held")] Tensor);

/// `value`, if it is an array of `dtype` that a run can read where it lies.
pub fn usable<'py>(
    value: &Bound<'py, PyAny>,
    dtype: &Bound<'py, PyArrayDescr>,
) -> Option<Bound<'py, PyUntypedArray>> {
    let array = value.cast::<PyUntypedArray>().ok()?;
    let is_usable =
        array.is_c_contiguous() && array.is_aligned() && array.dtype().is_equiv_to(dtype);
    is_usable.then(|| array.clone())
}

/// # Safety
/// `array` must be [`usable`] for the dtype of `element`, and outlive the tensor and its clones.
pub unsafe fn borrow(
    array: &Bound<'_, PyUntypedArray>,
    element: ElementType,
) -> Result<Tensor, TensorError> {
    // SAFETY: guaranteed by the caller.
    let data: &'static [u8] = unsafe { &*memory_of(array) };
    Tensor::new(TensorType::new(element, array.shape()), Bytes::from_owner(data))
}

/// A tensor that a run may overwrite.
///
/// # Safety
/// As for [`borrow`]. The array must be writable, and nothing else may use it meanwhile.
pub unsafe fn lend(
    array: &Bound<'_, PyUntypedArray>,
    element: ElementType,
) -> Result<Tensor, TensorError> {
    // SAFETY: guaranteed by the caller.
    let data = unsafe { &mut *memory_of(array) };
    Tensor::new(TensorType::new(element, array.shape()), Bytes::lent(data))
}

pub fn memory_of(array: &Bound<'_, PyUntypedArray>) -> *mut [u8] {
    match array.len() * array.dtype().itemsize() {
        0 => &mut [],
        // SAFETY: the array is alive. A contiguous one holds that many bytes.
        bytes => ptr::slice_from_raw_parts_mut(
            unsafe { (*array.as_array_ptr()).fields.data.cast() },
            bytes,
        ),
    }
}

/// A writable array that owns `tensor`. Its elements must be as large as those of `dtype`.
pub fn adopt<'py>(
    mut tensor: Tensor,
    dtype: &Bound<'py, PyArrayDescr>,
) -> PyResult<Bound<'py, PyAny>> {
    assert_eq!(tensor.element_type().size(), dtype.itemsize());
    let (py, data) = (dtype.py(), tensor.bytes_mut().as_mut_ptr());
    let (rank, shape) = (tensor.shape().len(), tensor.shape().as_ptr());
    let base = Bound::new(py, Memory(tensor))?;
    // SAFETY: the shape and the data are on the heap, where the base keeps them and nothing else
    // uses them. NumPy copies the shape, and takes over the references to the dtype and the base.
    unsafe {
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            npyffi::get_type_object(py, NpyTypes::PyArray_Type),
            dtype.clone().into_dtype_ptr(),
            rank as _,
            shape.cast_mut().cast(),
            ptr::null_mut(),
            data.cast(),
            NPY_ARRAY_WRITEABLE,
            ptr::null_mut(),
        );
        let array = Bound::from_owned_ptr_or_err(py, array)?;
        match PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_ptr().cast(), base.into_ptr()) {
            0 => Ok(array),
            _ => Err(PyErr::fetch(py)),
        }
    }
}
