//! Conversions between tensors and the arrays of `ndarray`.

use ndarray::{ArrayBase, ArrayView, Data, Dimension, IxDyn};

use crate::{Element, Tensor, TensorError};

/// Copies an array of any layout.
///
/// ```
/// # use downhaul_tensor::Tensor;
/// let matrix = ndarray::array![[1.0f32, 2.0], [3.0, 4.0]];
/// let tensor = Tensor::try_from(&matrix.t())?;
/// assert_eq!(tensor.as_slice::<f32>().unwrap(), [1.0, 3.0, 2.0, 4.0]);
/// assert_eq!(ndarray::ArrayView2::<f32>::try_from(&tensor)?, matrix.t());
/// assert!(ndarray::ArrayView2::<f64>::try_from(&tensor).is_err());
/// assert!(ndarray::ArrayView1::<f32>::try_from(&tensor).is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
impl<S: Data<Elem: Element>, D: Dimension> TryFrom<&ArrayBase<S, D>> for Tensor {
    type Error = TensorError;

    fn try_from(array: &ArrayBase<S, D>) -> Result<Self, TensorError> {
        let row_major = array.as_standard_layout();
        Self::from_slice(array.shape(), row_major.as_slice().expect("it is in standard layout"))
    }
}

/// Borrows a tensor's elements. Fails if it has another element type or rank.
impl<'a, T: Element, D: Dimension> TryFrom<&'a Tensor> for ArrayView<'a, T, D> {
    type Error = TensorError;

    fn try_from(tensor: &'a Tensor) -> Result<Self, TensorError> {
        let found = || tensor.ty().clone();
        let elements = tensor.as_slice::<T>();
        let elements =
            elements.ok_or_else(|| TensorError::Mismatch { expected: T::TYPE, found: found() })?;
        let view = ArrayView::from_shape(IxDyn(tensor.shape()), elements);
        let view = view.map_err(|_| TensorError::TooLarge(found()))?.into_dimensionality();
        view.map_err(|_| TensorError::Rank { expected: D::NDIM.unwrap_or(0), found: found() })
    }
}
