//! Lets attention read its keys and values once, where they lie.

use std::ops::RangeInclusive;

use downhaul_builder::expr::resized;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Builder, Dense, Extent, Op, OpState, Type, Value, ValueId};

use super::pairs::operand_axis;
use crate::analysis::constants::{number_of, splat_of};
use crate::analysis::{beneath, other_axes};
use crate::build;
use crate::cost::elements;
use crate::formula::{is_pointwise, is_view};

/// Moves a factor off a right operand that is in memory without it, to a left one that is being
/// computed anyway.
pub fn scale_rows(op: Op<'_>) -> Option<Rewrite> {
    /// Such a factor makes nothing overflow, and hardly anything vanish.
    const MILD: RangeInclusive<f64> = 1.0 / 1024.0..=1.0;
    let dot = op.get::<hlo::DotGeneral>()?;
    let (views, scaled) = through_views(dot.rhs());
    let scaled = scaled.producer::<hlo::Multiply>()?;
    let factor = number_of(scaled.rhs()).filter(|factor| MILD.contains(&factor.abs()))?;
    let (own_views, rows) = through_views(dot.lhs());
    let is_computed = |value: Value<'_>| value.op().is_some_and(is_pointwise);
    let matrix = beneath(scaled.lhs(), is_view);
    let pays = is_computed(rows)
        && !is_computed(matrix)
        && (matrix.ty().is_open() || elements(matrix.ty()) >= elements(rows.ty()));
    if !pays || [rows, matrix].iter().any(|side| side.ty().element() != Type::F32) {
        return None;
    }
    let [own_views, views] = [own_views, views]
        .map(|all| Vec::from_iter(all.into_iter().map(|view| OpState::like(view, &[]))));
    let (rows, rhs, product) = (rows.id, scaled.lhs().id, OpState::like(op, &[]));
    Rewrite::with(move |b| {
        let factor = build::splat(b, factor, rows);
        let rows = hlo::Multiply::build(b, rows, factor);
        let operands = [viewed(b, rows, own_views), viewed(b, rhs, views)];
        b.create_value(OpState { operands: operands[..].into(), ..product })
    })
}

/// The views that make `value`, the last first, and what they look at.
fn through_views(mut value: Value<'_>) -> (Vec<Op<'_>>, Value<'_>) {
    let mut views = Vec::new();
    while let Some(view) = value.op().filter(|&op| is_view(op)) {
        views.push(view);
        value = view.operand(0);
    }
    (views, value)
}

fn viewed(b: &mut Builder<'_>, x: ValueId, views: Vec<OpState>) -> ValueId {
    views
        .into_iter()
        .rfold(x, |x, view| b.create_value(OpState { operands: [x][..].into(), ..view }))
}

/// For an operand that repeats each matrix of its batch, as when queries share heads of keys and
/// values. The repeats become more rows of the other operand.
pub fn share(op: Op<'_>) -> Option<Rewrite> {
    let dot = op.get::<hlo::DotGeneral>()?;
    let mut numbers = dot.dot_dimension_numbers().clone();
    let [own, theirs] = numbers.batches().map(|axes| axes.last().copied());
    let (own, repeated) = (own?, Repeated::find(dot.rhs(), theirs? as usize)?);
    // The result keeps its order only if the repeats come before the other rows.
    let rows = other_axes(dot.lhs().rank(), &[numbers.batches()[0], numbers.depths()[0]]);
    if rows.iter().any(|&axis| axis < own) {
        return None;
    }
    let mut shape = resized(dot.lhs().extents(), own as usize, repeated.count);
    shape.insert(own as usize + 1, repeated.times.into());
    let axes =
        numbers.lhs_batching_dimensions.iter_mut().chain(&mut numbers.lhs_contracting_dimensions);
    axes.for_each(|axis| *axis += i64::from(*axis > own));
    let (lhs, result) = (dot.lhs().id, dot.result().extents());
    let precision = op.attr("precision_config").cloned();
    Rewrite::with(move |b| {
        let mut state =
            hlo::DotGeneral::plain(build::reshape(b, lhs, &shape), repeated.build(b), &numbers);
        state = precision
            .into_iter()
            .fold(state, |state, given| state.with_attr("precision_config", given));
        let sums = b.create_value(state);
        build::reshape(b, sums, result)
    })
}

/// A value that has each of `count` slices of `source` so many `times` in a row.
struct Repeated {
    source: ValueId,
    shape: Vec<Extent>,
    count: i64,
    times: i64,
    /// What is done to it afterwards, the last first: views, and products with one number.
    views: Vec<OpState>,
    factors: Vec<Dense>,
}

impl Repeated {
    fn find(mut value: Value<'_>, mut axis: usize) -> Option<Self> {
        let (mut views, mut factors) = (Vec::new(), Vec::new());
        loop {
            let op = value.op()?;
            if let Some(factor) = op.get().and_then(|op: hlo::Multiply<'_>| splat_of(op.rhs())) {
                factors.push(factor.clone());
            } else if let Some(own) = operand_axis(op, axis).filter(|_| is_view(op)) {
                views.push((op, axis));
                axis = own;
            } else {
                break;
            }
            value = op.operand(0);
        }
        let copies =
            value.producer::<hlo::Reshape>()?.operand().producer::<hlo::BroadcastInDim>()?;
        let (wide, source) = (copies.result().extents(), copies.operand());
        let [count, times] = [wide.get(axis)?.known()?, wide.get(axis + 1)?.known()?];
        let shape = [&wide[..=axis], &wide[axis + 2..]].concat();
        let mut placed = copies.broadcast_dimensions().iter().zip(source.extents());
        let is_repeat = times > 1
            && resized(&shape, axis, count * times)[..] == *value.extents()
            && copies.broadcast_dimensions().is_sorted()
            && placed.all(|(&place, &size)| {
                size == if place as usize == axis + 1 { Extent::ONE } else { wide[place as usize] }
            })
            && source.ty().count() == shape.iter().product::<Extent>();
        let view = |(op, axis): (Op<'_>, usize)| {
            let ty = op.result(0).ty();
            OpState::like(op, &[])
                .with_results(&[Type::sized(&resized(ty.extents(), axis, count), ty.element())])
        };
        is_repeat.then(|| Self {
            source: source.id,
            shape,
            count,
            times,
            views: views.into_iter().map(view).collect(),
            factors,
        })
    }

    /// Without the repeats. The products come first, so that the library can read through the views.
    fn build(self, b: &mut Builder<'_>) -> ValueId {
        let source = build::reshape(b, self.source, &self.shape);
        let scaled = self.factors.into_iter().rfold(source, |x, factor| {
            let factor = build::full(b, factor, b.ty(x));
            hlo::Multiply::build(b, x, factor)
        });
        viewed(b, scaled, self.views)
    }
}
