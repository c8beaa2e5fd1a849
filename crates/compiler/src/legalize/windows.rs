//! Decomposes ops on sliding windows into padding, a view of the windows, and a reduction.

use downhaul_dialects::downhaul::{MOST_REPEATS, Scan, Windows};
use downhaul_dialects::stablehlo::{
    self as hlo, ComparisonDirection, ScatterDimensionNumbers, WindowAxis,
};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Attr, Builder, Extent, Extents, Op, RegionId, Type, ValueId, Values};

use crate::analysis::reductions::is_repeatable;
use crate::build;

use crate::formula::commutative_op;

/// JAX writes `cumsum` as windows that span the whole axis, which would take quadratic time.
pub fn running_reduction(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::ReduceWindow>().filter(|op| op.inputs().len() == 1)?;
    let (input, init, window) = (op.inputs().at(0), op.init_values().at(0), op.window());
    let axis = window.iter().position(|along| along.size > 1)?;
    let (length, reverse) = (input.extents()[axis].known()?, window[axis].padding_low == 0);
    let is_running = window.iter().enumerate().all(|(position, along)| {
        let size = if position == axis { length } else { 1 };
        let padding = if reverse { (0, size - 1) } else { (size - 1, 0) };
        (along.size, (along.padding_low, along.padding_high)) == (size, padding)
            && [along.stride, along.base_dilation, along.window_dilation] == [1; 3]
    });
    // The padding repeats the initial value, so that must not matter.
    let is_neutral =
        commutative_op(op.body().entry()).is_none_or(|combiner| is_repeatable(combiner, init));
    let is_formula = build::is_scalar_block(op.body().entry());
    if !is_running || !is_neutral || !is_formula || input.ty() != op.result(0).ty() {
        return None;
    }
    let (input, init, body) = (input.id, init.id, op.body().id);
    Rewrite::with(move |b| {
        let body = build::copy_region(b, body);
        Scan::build(b, input, init, axis as i64, reverse, body)
    })
}

pub fn reduce_window(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::ReduceWindow>()?;
    let (inputs, inits, window, body) =
        (op.inputs().to_ids(), op.init_values().to_ids(), op.window(), op.body().id);
    Rewrite::with_all(move |b| {
        let body = build::copy_region(b, body);
        reduce_windows(b, &inputs, &inits, &window, body)
    })
}

/// Finds the position that each window selects, and sends the source there.
pub fn select_and_scatter(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::SelectAndScatter>()?;
    let (window, result, selected) = (op.window(), op.result().ty(), op.select().entry().id);
    let [operand, source, init] =
        [op.operand(), op.source(), op.init_value()].map(|value| value.id);
    let (scatter, combine) = (op.scatter().id, op.scatter().entry());
    let tiles = |(axis, length): (&WindowAxis, &Extent)| {
        axis.stride == axis.size
            && (axis.padding_low, axis.padding_high) == (0, 0)
            && length.div_exact(axis.size).is_some()
    };
    let is_tiled =
        window.iter().zip(result.extents()).all(tiles) && build::is_scalar_block(combine);
    let combine = combine.id;
    Rewrite::with(move |b| {
        let count = result.count();
        let index = if count.is_at_most(i64::from(i32::MAX)) { Type::I32 } else { Type::I64 };
        let positions = hlo::Iota::build(b, 0, Type::sized(&[count], index));
        let positions = build::reshape(b, positions, result.extents());
        let nowhere = build::scalar(b, -1.0, index);
        let chooser = chooser(b, selected, [b.ty(init), b.ty(nowhere)]);
        let winners =
            reduce_windows(b, &[operand, positions], &[init, nowhere], &window, chooser)[1];
        let [source, init] = [source, init].map(|value| build::convert(b, value, result.element()));
        let background = build::broadcast(b, init, result.extents(), &[]);
        if is_tiled {
            // Each element is in exactly one window, and can ask whether it has won.
            let tiled: Vec<Extent> = b
                .ty(source)
                .extents()
                .iter()
                .zip(&window)
                .flat_map(|(&n, along)| [n, along.size.into()])
                .collect();
            let axes: Vec<i64> = (0..window.len() as i64).map(|axis| 2 * axis).collect();
            let [winners, source] = [winners, source].map(|value| {
                let spread = build::broadcast(b, value, &tiled, &axes);
                build::reshape(b, spread, result.extents())
            });
            let has_won = build::compare(b, winners, ComparisonDirection::Eq, positions);
            let received = build::lift_results(b, combine, &[background, source])[0];
            return hlo::Select::build(b, has_won, received, background);
        }
        let numbers = ScatterDimensionNumbers {
            inserted_window_dims: vec![0],
            scatter_dims_to_operand_dims: vec![0],
            index_vector_dim: window.len() as i64,
            ..Default::default()
        };
        let (flat, scatter) =
            (build::reshape(b, background, &[count]), build::copy_region(b, scatter));
        let state = hlo::Scatter::state(&[flat], winners, &[source], &numbers, scatter);
        let covering = window.iter().fold(1, |count, along| along.size.saturating_mul(count));
        let scattered = b.create(state.with_attr(MOST_REPEATS, Attr::int(covering, Type::I64)));
        let flat = b.results(scattered)[0];
        build::reshape(b, flat, result.extents())
    })
}

/// Reduces pairs of an element and its position, which is negative for padding, by `select`.
fn chooser(b: &mut Builder<'_>, select: downhaul_ir::BlockId, pair: [Type; 2]) -> RegionId {
    b.build_region(&[pair, pair].concat(), |b, arguments| {
        let (held, offered) = arguments.split_at(2);
        let (zero, prefers_held) =
            (build::splat(b, 0.0, held[1]), b.inline(select, &[held[0], offered[0]])[0]);
        let holds_one = build::compare(b, held[1], ComparisonDirection::Ge, zero);
        let offers_none = build::compare(b, offered[1], ComparisonDirection::Lt, zero);
        let stands = hlo::And::build(b, holds_one, prefers_held);
        let keeps = hlo::Or::build(b, stands, offers_none);
        let chosen = [0, 1].map(|part| hlo::Select::build(b, keeps, held[part], offered[part]));
        hlo::Return::build(b, &chosen);
    })
}

fn reduce_windows(
    b: &mut Builder<'_>,
    inputs: &[ValueId],
    inits: &[ValueId],
    window: &[WindowAxis],
    body: RegionId,
) -> Values {
    let field = |field: fn(&WindowAxis) -> i64| window.iter().map(field).collect::<Vec<_>>();
    let views = inputs.iter().zip(inits).map(|(&input, &init)| {
        let padded = pad(
            b,
            input,
            init,
            (0..).zip(window).map(|(axis, along)| (axis, along, along.padding_high.into())),
        );
        Windows::build(
            b,
            padded,
            &field(|along| along.size),
            &field(|along| along.stride),
            &field(|along| along.window_dilation),
        )
    });
    let (views, rank): (Values, _) = (views.collect(), window.len() as i64);
    let reduced = hlo::Reduce::build(b, &views, inits, &Vec::from_iter(rank..2 * rank), body);
    b.results(reduced)
}

/// Applies the low padding and the base dilation of a window's axes, and a high padding.
pub fn pad<'a>(
    b: &mut Builder<'_>,
    x: ValueId,
    filler: ValueId,
    axes: impl Iterator<Item = (i64, &'a WindowAxis, Extent)>,
) -> ValueId {
    let mut interior = vec![0; b.ty(x).rank()];
    let [mut low, mut high] = [(); 2].map(|()| Extents::of(&interior));
    for (axis, window, after) in axes {
        let axis = axis as usize;
        // Negative padding can take no more than there is.
        let length = hlo::with_gaps(b.ty(x).extents()[axis], window.base_dilation - 1);
        let after = after.max(-(length + window.padding_low));
        (low[axis], high[axis], interior[axis]) =
            (window.padding_low.into(), after, window.base_dilation - 1);
    }
    hlo::Pad::build(b, x, filler, low, high, &interior)
}
