//! Dots as work for generated loops.

use downhaul_dialects::stablehlo::{self as hlo, DotDimensionNumbers};
use downhaul_ir::{Builder, Extent, ValueId};

use crate::analysis::other_axes;
use crate::build;

/// What a `dot_general` gives for two operands of one element type, as `multiply` and `reduce`.
pub fn sum_of_products(
    b: &mut Builder<'_>,
    operands: [ValueId; 2],
    numbers: &DotDimensionNumbers,
) -> ValueId {
    let (batches, depths) = (numbers.batches(), numbers.depths());
    let ty = b.ty(operands[0]);
    let kept = result_shape(operands.map(|operand| b.ty(operand).extents()), numbers);
    let shape: Vec<Extent> = kept
        .iter()
        .copied()
        .chain(depths[0].iter().map(|&axis| ty.extents()[axis as usize]))
        .collect();
    let mut free_positions = batches[0].len() as i64..;
    let [lhs, rhs] = [0, 1].map(|side| {
        let mut positions = vec![0; b.ty(operands[side]).rank()];
        let free = other_axes(positions.len(), &[batches[side], depths[side]]);
        let placed =
            batches[side].iter().zip(0..).chain(depths[side].iter().zip(kept.len() as i64..));
        for (&axis, position) in placed.chain(free.iter().zip(&mut free_positions)) {
            positions[axis as usize] = position;
        }
        build::broadcast(b, operands[side], &shape, &positions)
    });
    let (products, zero) = (hlo::Multiply::build(b, lhs, rhs), build::scalar(b, 0.0, ty.element()));
    build::reduce(
        b,
        hlo::Add::DEF,
        products,
        zero,
        &Vec::from_iter(kept.len() as i64..shape.len() as i64),
    )
}

/// The sizes of the batch axes, and then of each operand's free axes.
pub fn result_shape(shapes: [&[Extent]; 2], numbers: &DotDimensionNumbers) -> Vec<Extent> {
    let (batches, depths) = (numbers.batches(), numbers.depths());
    let free = [0, 1].into_iter().flat_map(|side| {
        let axes = other_axes(shapes[side].len(), &[batches[side], depths[side]]);
        axes.into_iter().map(move |axis| shapes[side][axis as usize])
    });
    batches[0].iter().map(|&axis| shapes[0][axis as usize]).chain(free).collect()
}
