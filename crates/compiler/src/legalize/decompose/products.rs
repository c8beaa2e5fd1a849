//! Einsums and ragged products, as one `dot_general` each.

use downhaul_builder::expr::{Expr, common_float, formula};
use downhaul_dialects::chlo;
use downhaul_dialects::stablehlo::{self as hlo, DotDimensionNumbers};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Op, Type};
use foldhash::HashMap;

use super::Rules;
use crate::analysis::other_axes;

pub const RULES: Rules = &[
    (hlo::Einsum::DEF, |op| einsum(op, op.get::<hlo::Einsum>()?.einsum_config())),
    (hlo::UnaryEinsum::DEF, |op| einsum(op, op.get::<hlo::UnaryEinsum>()?.einsum_config())),
    (chlo::RaggedDot::DEF, ragged_dot),
];

/// The type in which to multiply and add the operands of `op`.
fn working_type(op: Op<'_>) -> Type {
    let elements =
        op.operands().iter().take(2).chain(op.results()).map(|value| value.ty().element());
    common_float(&Vec::from_iter(elements)).unwrap_or(op.result(0).ty().element())
}

/// A tensor with a letter for each axis.
type Labelled<'t> = (Expr<'t>, Vec<u8>);

fn einsum(op: Op<'_>, config: &str) -> Option<Rewrite> {
    let (inputs, output) = config.split_once("->")?;
    let words = inputs.split(',').chain([output]).map(|word| word.trim().as_bytes().to_vec());
    let (mut words, mut sizes) = (Vec::from_iter(words), HashMap::default());
    let shapes =
        Vec::from_iter(op.operands().iter().chain(op.results()).map(|value| value.extents()));
    let fits = words.len() == shapes.len()
        && words.iter().zip(&shapes).all(|(word, shape)| word.len() == shape.len())
        && (words.concat().into_iter().zip(shapes.concat())).all(|(letter, size)| {
            letter.is_ascii_alphabetic() && *sizes.entry(letter).or_insert(size) == size
        });
    let (output, shape) = (words.pop().filter(|_| fits)?, op.result(0).extents());
    let element = working_type(op);
    formula(op, move |x| {
        let factor = |side: usize| {
            let needed = [&output[..], words.get(1 - side).map_or(&[][..], |other| other)].concat();
            sum_all_but(x[side].to(element), &words[side], &needed)
        };
        let (product, letters) =
            if x.len() == 1 { factor(0) } else { multiply(factor(0), factor(1), &output) };
        product.broadcast(shape, &axes_of(&letters, &output))
    })
}

/// Takes the diagonal where a letter repeats, and sums over the letters that are not `needed`.
fn sum_all_but<'t>(mut x: Expr<'t>, word: &[u8], needed: &[u8]) -> Labelled<'t> {
    let (mut summed, mut kept) = (Vec::new(), Vec::new());
    for (axis, last) in axes_of(word, word).into_iter().map(|axis| axis as usize).enumerate() {
        if axis != last {
            x = x.except(x.positions(axis).ne(x.positions(last)), 0.0);
        }
        match axis == last && needed.contains(&word[axis]) {
            true => kept.push(word[axis]),
            false => summed.push(axis as i64),
        }
    }
    (if summed.is_empty() { x } else { x.sum(&summed) }, kept)
}

fn multiply<'t>((x, left): Labelled<'t>, (y, right): Labelled<'t>, output: &[u8]) -> Labelled<'t> {
    let (shared, rows): (Vec<u8>, Vec<u8>) = left.iter().partition(|letter| right.contains(letter));
    let (batch, summed): (Vec<u8>, Vec<u8>) =
        shared.iter().partition(|letter| output.contains(letter));
    let numbers = DotDimensionNumbers {
        lhs_batching_dimensions: axes_of(&batch, &left),
        rhs_batching_dimensions: axes_of(&batch, &right),
        lhs_contracting_dimensions: axes_of(&summed, &left),
        rhs_contracting_dimensions: axes_of(&summed, &right),
    };
    let columns = right.into_iter().filter(|letter| !shared.contains(letter)).collect();
    (x.dot(y, &numbers), [batch, rows, columns].concat())
}

/// Where each of `letters` last appears in `word`.
fn axes_of(letters: &[u8], word: &[u8]) -> Vec<i64> {
    letters
        .iter()
        .filter_map(|letter| Some(word.iter().rposition(|other| other == letter)? as i64))
        .collect()
}

/// Multiplies for every group, and masks what does not belong to it.
fn ragged_dot(op: Op<'_>) -> Option<Rewrite> {
    /// Finding where each group starts compares it with every other.
    const MOST_GROUPS: i64 = 1 << 16;
    let op = op.get::<chlo::RaggedDot>().filter(|op| {
        op.operand(2).extents().last().is_none_or(|groups| groups.is_at_most(MOST_GROUPS))
    })?;
    let (mut numbers, ragged) = (op.dot_dimension_numbers(), op.ragged_axis());
    let group_axis = op.ragged_dot_dimension_numbers().rhs_group_dimensions.first().copied();
    let element = working_type(*op);
    formula(*op, move |x| {
        let (lhs, rhs, sizes) = (x[0].to(element), x[1].to(element), x[2].to(Type::I64));
        let [batch, summed] =
            [&numbers.lhs_batching_dimensions, &numbers.lhs_contracting_dimensions].map(Vec::clone);
        if batch.contains(&ragged) {
            return lhs.dot(rhs, &numbers);
        }
        let Some(group_axis) = group_axis else {
            // A new last axis of `lhs` counts the groups, and moves to the front of the product.
            let (last, groups) = (lhs.rank() as i64, sizes.extents()[sizes.rank() - 1]);
            let copies =
                lhs.broadcast(&[lhs.extents(), &[groups]].concat(), &Vec::from_iter(0..last));
            let masked = mask(copies, sizes, &[&batch[..], &summed].concat(), ragged, last);
            let (product, group) = (masked.dot(rhs, &numbers), last - summed.len() as i64);
            return product
                .transpose(&[vec![group], other_axes(product.rank(), &[&[group]])].concat());
        };
        let rows = other_axes(lhs.rank(), &[&batch, &summed]);
        let ragged = batch.len() + rows.iter().take_while(|&&axis| axis != ragged).count();
        let product = lhs.dot(rhs, &numbers);
        numbers.rhs_batching_dimensions.extend(numbers.rhs_contracting_dimensions);
        let columns = other_axes(group_axis as usize, &[&numbers.rhs_batching_dimensions]);
        let group = (batch.len() + rows.len() + columns.len()) as i64;
        mask(product, sizes, &Vec::from_iter(0..group), ragged as i64, group).sum(&[group])
    })
}

/// Zeroes `x` where the position along `ragged` is outside the group that axis `group` names.
/// The leading axes of `sizes` are the first of `outer`.
fn mask<'t>(x: Expr<'t>, sizes: Expr<'t>, outer: &[i64], ragged: i64, group: i64) -> Expr<'t> {
    let last = sizes.rank() - 1;
    let pairs = [sizes.extents(), &sizes.extents()[last..]].concat();
    let pairs = sizes.broadcast(&pairs, &Vec::from_iter(0..=last as i64));
    let earlier = pairs.except(pairs.positions(last).ge(pairs.positions(last + 1)), 0);
    let axes = [&outer[..last], &[group]].concat();
    let [start, size] =
        [earlier.sum(&[last as i64]), sizes].map(|part| part.broadcast(x.extents(), &axes));
    let offset = x.positions(ragged as usize) - start;
    x.except(offset.lt(0) | offset.ge(size), 0.0)
}
