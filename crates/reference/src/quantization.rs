//! Between the stored integers of a quantized tensor and the floats that they stand for.

use downhaul_dialects::quant::{Parameters, Quantized};
use downhaul_ir::Type;
use downhaul_tensor::{Tensor, TensorType};

use crate::elements::{Elements, from_indices};
use crate::fault::Outcome;
use crate::scalar::Scalar;
use crate::value::held_as;

/// The type of the numbers that a value of type `ty` stands for.
pub fn expressed_type(ty: Type) -> Type {
    Quantized::of(ty).map_or(ty, |quantized| ty.with_element(quantized.expressed))
}

/// The numbers that `stored`, of type `ty`, stands for. Unless `ty` is quantized, that is itself.
pub fn dequantize(stored: Tensor, ty: Type) -> Outcome<Tensor> {
    let Some(quantized) = Quantized::of(ty) else { return Ok(stored) };
    let result = held_as(expressed_type(ty))?;
    let rounded = |x: Scalar| x.convert(result.element).real();
    from_indices(&result, |index| {
        let parameters = parameters_at(quantized, index);
        let centred = Scalar::Int(stored.at(index).int() - i128::from(parameters.zero_point));
        (rounded(centred) * rounded(parameters.scale().into())).into()
    })
}

/// The inverse of [`dequantize`], to the nearest value in the storage range.
pub fn quantize(numbers: Tensor, ty: Type) -> Outcome<Tensor> {
    let Some(quantized) = Quantized::of(ty) else { return Ok(numbers) };
    let storage =
        TensorType::new(held_as(Type::tensor(&[], ty.element()))?.element, numbers.shape());
    let rounded = |x: f64| Scalar::Float(x).convert(numbers.element_type()).real();
    from_indices(&storage, |index| {
        let parameters = parameters_at(quantized, index);
        let scaled = rounded(numbers.at(index).real() / rounded(parameters.scale()));
        let shifted = rounded(scaled + rounded(parameters.zero_point as f64));
        let clamped = shifted.clamp(quantized.storage_min as f64, quantized.storage_max as f64);
        clamped.round_ties_even().into()
    })
}

/// The specification's `to_destination_type`: `tensor`, of type `from`, with the elements of `to`.
pub fn promote(tensor: &Tensor, from: Type, to: Type) -> Outcome<Tensor> {
    if from.element() == to.element() {
        return Ok(tensor.clone());
    }
    let numbers = dequantize(tensor.clone(), from)?;
    quantize(numbers.convert(held_as(expressed_type(to))?.element)?, to)
}

fn parameters_at(quantized: &Quantized, index: &[i64]) -> Parameters {
    quantized.parameters[quantized.axis.map_or(0, |axis| index[axis as usize] as usize)]
}
