//! Ops that slide a window over a padded, dilated tensor.

use downhaul_dialects::stablehlo::*;
use downhaul_tensor::Tensor;

use super::layout::broadcast_trailing;
use super::reduction::inputs_and_initial_values;
use super::slicing::unpadded;
use super::{Rules, Step};
use crate::accumulate::{Updated, count, fold};
use crate::elements::{Elements, extract_each, from_scalars};
use crate::fault::Outcome;
use crate::index::{Index, index_space, position};
use crate::quantization::promote;

pub const RULES: Rules = rules! {
    Stored ReduceWindow => reduce_window,
    Stored SelectAndScatter => select_and_scatter,
};

/// For each element of the window at `place`, in row-major order, its index in an input with the
/// dimensions `input`, or `None` if it is padding.
pub fn covered(
    window: &[WindowAxis],
    input: &[i64],
    place: &[i64],
) -> impl Iterator<Item = Option<Index>> {
    let sizes: Index = window.iter().map(|axis| axis.size).collect();
    index_space(&sizes).map(move |within| {
        let along = |(d, axis): (usize, &WindowAxis)| {
            let within = if axis.reversed { axis.size - 1 - within[d] } else { within[d] };
            let at = i128::from(place[d]) * i128::from(axis.stride)
                + i128::from(within) * i128::from(axis.window_dilation);
            unpadded(at, axis.padding_low, axis.base_dilation.into(), input[d])
        };
        window.iter().enumerate().map(along).collect()
    })
}

fn terms(window: &[WindowAxis]) -> i64 {
    count(window.iter().map(|axis| axis.size))
}

fn reduce_window(op: ReduceWindow, step: &mut Step) -> Outcome<Vec<Tensor>> {
    let (inputs, initial) = inputs_and_initial_values(step, op.body())?;
    let (window, sizes) = (op.window(), inputs[0].dims());
    from_scalars(step.results, |place| {
        let elements = covered(&window, &sizes, place).map(|source| match source {
            Some(source) => extract_each(&inputs, position(inputs[0].shape(), &source)),
            None => Ok(initial.clone()),
        });
        fold(step.interpreter, op.body(), terms(&window), initial.clone(), elements)
    })
}

/// Padding is never selected, so a window that holds nothing else scatters nothing.
fn select_and_scatter(op: SelectAndScatter, step: &mut Step) -> Outcome<Tensor> {
    let (operand, window, sizes) = (step.operand(0), op.window(), step.operand(0).dims());
    let promoted =
        |number| promote(step.operand(number), step.op.operand(number).ty(), op.result().ty());
    let (source, initial) = (promoted(1)?, promoted(2)?);
    let mut result =
        Updated::new(&[broadcast_trailing(&initial, &sizes)?], op.scatter(), terms(&window))?;
    for (from, place) in index_space(&source.dims()).enumerate() {
        let mut candidates = covered(&window, &sizes, &place)
            .flatten()
            .map(|index| position(operand.shape(), &index));
        let Some(mut selected) = candidates.next() else { continue };
        for candidate in candidates {
            let pair = [operand.extract(selected)?, operand.extract(candidate)?];
            if !step.interpreter.apply(op.select(), &pair)?[0].get(0).is_true() {
                selected = candidate;
            }
        }
        result.update(step.interpreter, selected, vec![source.extract(from)?])?;
    }
    Ok(result.finish()?.remove(0))
}
