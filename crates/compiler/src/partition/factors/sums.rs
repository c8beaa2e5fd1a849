//! The factors of products, convolutions and reductions.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::Op;

use super::{Halo, Linear, Role, Rule, is_summable};
use crate::analysis::other_axes;
use crate::analysis::reductions::{combiners, is_repeatable};

pub fn describe(op: Op<'_>, rule: &mut Rule<'_>) -> Option<()> {
    if let Some(op) = op.get() {
        reduce(op, rule);
        return Some(());
    }
    let general = op.get::<hlo::DotGeneral>().filter(|op| op.ext_operands().is_empty());
    (general.map(|general| dot(op, general.dot_dimension_numbers(), rule)))
        .or_else(|| {
            op.get().map(|plain: hlo::Dot<'_>| dot(op, &plain.dot_dimension_numbers(), rule))
        })
        .or_else(|| op.get().map(|op| convolution(op, rule)))
        .or_else(|| op.get().map(|op| reduce_window(op, rule)))
        .or_else(|| op.get().map(|op| select_and_scatter(op, rule)))?;
    rule.is_heavy = true;
    Some(())
}

/// The role of what a product adds up along. Rounding each term to an integer would show.
fn depth(op: Op<'_>, rule: &mut Rule<'_>) -> Role {
    let [lhs, rhs, result] = [op.operand(0), op.operand(1), op.result(0)].map(|x| x.ty().element());
    let is_linear = lhs.is_integer() == result.is_integer() && is_summable(result);
    if is_linear && lhs == result && rhs == result {
        rule.linear = Linear::Singly(vec![0, 1]);
    }
    if is_linear { Role::Reduced(hlo::Add::DEF) } else { Role::Whole }
}

fn dot(op: Op<'_>, numbers: &hlo::DotDimensionNumbers, rule: &mut Rule<'_>) {
    let summed = depth(op, rule);
    let batch = [&numbers.lhs_batching_dimensions, &numbers.rhs_batching_dimensions];
    let contracted = [&numbers.lhs_contracting_dimensions, &numbers.rhs_contracting_dimensions];
    let pairs = |[lhs, rhs]: [&Vec<i64>; 2]| {
        Vec::from_iter(lhs.iter().zip(rhs).map(|(&a, &b)| vec![(0, a as usize), (1, b as usize)]))
    };
    let own = (0..2).flat_map(|side| {
        let free = other_axes(op.operand(side).rank(), &[batch[side], contracted[side]]);
        free.into_iter().map(move |dimension| vec![(side, dimension as usize)])
    });
    for (at, places) in pairs(batch).into_iter().chain(own).enumerate() {
        rule.add(op.result(0).shape()[at], Role::Free, places.into_iter().chain([(2, at)]));
    }
    for places in pairs(contracted) {
        rule.add(op.operand(0).shape()[places[0].1], summed, places);
    }
}

fn convolution(op: hlo::Convolution<'_>, rule: &mut Rule<'_>) {
    let (numbers, summed) = (op.dimension_numbers(), depth(*op, rule));
    let shapes = [op.lhs(), op.rhs(), op.result()].map(|tensor| tensor.shape());
    let size = |(tensor, dimension): (usize, usize)| shapes[tensor][dimension];
    let at = |tensor, dimension: i64| (tensor, dimension as usize);
    let batch = [at(0, numbers.input_batch_dimension), at(2, numbers.output_batch_dimension)];
    let inputs =
        [at(0, numbers.input_feature_dimension), at(1, numbers.kernel_input_feature_dimension)];
    let outputs =
        [at(1, numbers.kernel_output_feature_dimension), at(2, numbers.output_feature_dimension)];
    // Groups are the outer factor of what they divide.
    for (groups, divided) in
        [(op.feature_group_count(), inputs[0]), (op.batch_group_count(), batch[0])]
    {
        if groups > 1 {
            rule.add(groups, Role::Free, [divided, outputs[0], outputs[1]]);
        }
    }
    rule.add(size(batch[1]), Role::Free, batch);
    rule.add(size(inputs[1]), summed, inputs);
    rule.add(
        size(outputs[0]) / op.feature_group_count() / op.batch_group_count(),
        Role::Free,
        outputs,
    );

    for (number, &dimension) in numbers.input_spatial_dimensions.iter().enumerate() {
        let nth = |list: Option<&[i64]>| list.map_or(1, |list| list[number]);
        let (stride, dilation) = (nth(op.window_strides()), nth(op.rhs_dilation()));
        let low = op.padding().map_or(0, |padding| padding[number][0]);
        let (input, kernel) = (at(0, dimension), at(1, numbers.kernel_spatial_dimensions[number]));
        let output = at(2, numbers.output_spatial_dimensions[number]);
        let is_reversed = op.window_reversal().is_some_and(|flags| flags.get(number) == Some(&1));
        let is_dense = nth(op.lhs_dilation()) == 1;
        let slides =
            halo(input.1, size(input), low, [size(output), stride], [size(kernel), dilation]);
        // In the gradient of a kernel, it is the window that is as long as the input.
        let spans =
            halo(input.1, size(input), low, [size(kernel), dilation], [size(output), stride]);
        match (slides, spans.filter(|_| !is_reversed && summed != Role::Whole)) {
            (Some(halo), _) if is_dense => {
                rule.add_with(halo, size(output), Role::Free, [input, output])
            }
            (_, Some(halo)) if is_dense => {
                rule.add_with(halo, size(kernel), summed, [input, kernel])
            }
            _ => rule.add(size(output), Role::Whole, [input, output]),
        }
    }
}

/// For an input of `length` with `low` padding, which is read at the sums of a position of each of
/// two loops, each a count and a step. The first is to be divided, so it must cover the input.
fn halo(
    dimension: usize,
    length: i64,
    low: i64,
    divided: [i64; 2],
    other: [i64; 2],
) -> Option<Halo> {
    let span = (other[0] - 1).checked_mul(other[1])? + 1;
    let covers = divided[0].checked_mul(divided[1]) == Some(length) && length > 0 && other[0] > 0;
    (covers && (0..=length).contains(&low)).then(|| Halo {
        dimension,
        length,
        sides: [low, span - divided[1] - low],
    })
}

impl Rule<'_> {
    fn add_with(
        &mut self,
        halo: Halo,
        size: i64,
        role: Role,
        places: impl IntoIterator<Item = (usize, usize)>,
    ) {
        self.add(size, role, places);
        self.factors.iter_mut().rev().take(1).for_each(|factor| factor.halo = Some(halo));
    }
}

fn reduce(op: hlo::Reduce<'_>, rule: &mut Rule<'_>) {
    let (count, input) = (op.inputs().len(), op.inputs().at(0));
    let (init, element) = (op.init_values().at(0), op.outputs().at(0).ty().element());
    let associative = [
        hlo::Multiply::DEF,
        hlo::Maximum::DEF,
        hlo::Minimum::DEF,
        hlo::And::DEF,
        hlo::Or::DEF,
        hlo::Xor::DEF,
    ];
    let role = match combiners(op.body().entry()).as_deref() {
        Some(&[add]) if add.is::<hlo::Add>() && is_summable(element) => {
            if input.ty().element() == element {
                rule.linear = Linear::Jointly(vec![0, 1]);
            }
            rule.addend = (!is_repeatable(add, init)).then_some(1);
            Role::Reduced(add.def())
        }
        Some(&[one]) if associative.contains(&one.def()) && is_repeatable(one, init) => {
            Role::Reduced(one.def())
        }
        // Of several that depend on each other, as in `argmax`.
        None if count > 1 => Role::Merged,
        _ => Role::Whole,
    };
    let mut kept = 0..;
    for (dimension, &size) in input.shape().iter().enumerate() {
        let inputs = (0..count).map(|input| (input, dimension));
        match op.dimensions().contains(&(dimension as i64)) {
            true => rule.add(size, role, inputs),
            false => {
                let at = kept.next().unwrap_or_default();
                rule.add(
                    size,
                    Role::Free,
                    inputs.chain((2 * count..3 * count).map(|out| (out, at))),
                );
            }
        }
    }
}

fn reduce_window(op: hlo::ReduceWindow<'_>, rule: &mut Rule<'_>) {
    let (count, output) = (op.inputs().len(), op.outputs().at(0).shape());
    for (at, &length) in op.inputs().at(0).shape().iter().enumerate() {
        let nth = |list: Option<&[i64]>| list.map_or(1, |list| list[at]);
        let low = op.padding().map_or(0, |padding| padding[at][0]);
        let window = [op.window_dimensions()[at], nth(op.window_dilations())];
        let halo = halo(at, length, low, [output[at], nth(op.window_strides())], window);
        let places = (0..count).chain(2 * count..3 * count).map(|tensor| (tensor, at));
        match halo.filter(|_| nth(op.base_dilations()) == 1) {
            Some(halo) => rule.add_with(halo, output[at], Role::Free, places),
            None => rule.add(output[at], Role::Whole, places),
        }
    }
}

fn select_and_scatter(op: hlo::SelectAndScatter<'_>, rule: &mut Rule<'_>) {
    for (at, (&length, &windows)) in
        op.operand().shape().iter().zip(op.source().shape()).enumerate()
    {
        let nth = |list: Option<&[i64]>| list.map_or(1, |list| list[at]);
        let stride = nth(op.window_strides());
        let are_apart = nth(op.window_dimensions()) <= stride
            && windows.checked_mul(stride) == Some(length)
            && op.padding().is_none_or(|padding| padding[at] == [0, 0]);
        rule.add(
            windows,
            if are_apart { Role::Free } else { Role::Whole },
            [(0, at), (1, at), (3, at)],
        );
    }
}
