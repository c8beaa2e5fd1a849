//! Builds a product in one of the forms that the matrix library takes.

use downhaul_builder::expr::{Expr, ids, resized, with_exprs};
use downhaul_dialects::downhaul::{ByteDot, PackedDot};
use downhaul_dialects::routine::{Element, GROUP};
use downhaul_dialects::stablehlo::{self as hlo, DotDimensionNumbers};
use downhaul_ir::{Attr, Builder, Dense, Extent, Extents, OpState, Type, ValueId};

use super::operands::{Detached, Parts};
use super::packing::Packed;
use crate::formula::{is_pointwise, is_view};
use crate::tune::pairs::at_source;
use crate::tune::products::AS_WRITTEN;

pub struct Recipe {
    pub form: Form,
    /// Of the rows, and of the weights.
    pub axes: [Axes; 2],
    /// Whether the program has the weights on the left.
    pub is_exchanged: bool,
    pub as_written: bool,
}

pub enum Form {
    /// Rows of `f32`, by packed weights.
    Floats(ValueId),
    /// Bytes by bytes, into exact sums. `is_unsigned` says which bytes the processor takes as rows.
    Bytes { rows: Parts, weights: Weights, is_unsigned: bool },
    /// Bytes with a scale for each group, by packed blocks.
    Groups(Parts),
}

pub struct Weights {
    pub parts: Parts,
    /// What packing has added to each, if they are packed.
    pub shift: Option<i64>,
}

/// What each axis of an operand is to its product.
pub struct Axes {
    pub batch: Vec<i64>,
    pub free: Vec<i64>,
    pub depth: Vec<i64>,
    pub shape: &'static [Extent],
}

impl Axes {
    fn sizes(&self, axes: &[i64]) -> Extents {
        axes.iter().map(|&axis| self.shape[axis as usize]).collect()
    }

    /// Of axes whose sizes are constants.
    pub fn size_of(&self, axes: &[i64]) -> i64 {
        self.sizes(axes).iter().product::<Extent>().estimate()
    }

    pub fn has_one_batch(&self) -> bool {
        self.sizes(&self.batch).iter().filter(|&&size| size != 1).count() <= 1
    }

    fn ordered<'t>(&self, operand: Expr<'t>) -> Expr<'t> {
        operand.transpose(&[&self.batch[..], &self.free, &self.depth].concat())
    }

    fn depth_positions(&self) -> Vec<i64> {
        ((self.batch.len() + self.free.len()) as i64..self.shape.len() as i64).collect()
    }
}

impl Recipe {
    /// The sums, in the order of a `dot_general`'s.
    pub fn build(self, b: &mut Builder<'_>, packed: Option<&Packed>) -> ValueId {
        let first = match &self.form {
            Form::Floats(rows) => *rows,
            Form::Bytes { rows, .. } | Form::Groups(rows) => rows.stored.base,
        };
        with_exprs(b, &[first], |x| {
            let (x, [rows, weights]) = (x[0], &self.axes);
            let sums = match (&self.form, packed) {
                (Form::Bytes { rows, weights, is_unsigned }, _) => {
                    self.of_bytes(x, rows, weights, *is_unsigned, packed)
                }
                (Form::Floats(_), Some(packed)) => self.packed(rows.ordered(x), &[], packed),
                (Form::Groups(parts), Some(packed)) => self.of_groups(x, parts, packed),
                (_, None) => unreachable!("only bytes are packed while the program runs"),
            };
            let [batch, own, theirs] =
                [rows.batch.len(), rows.free.len(), weights.free.len()].map(|count| count as i64);
            let exchanged =
                (0..batch).chain(batch + own..batch + own + theirs).chain(batch..batch + own);
            vec![if self.is_exchanged { sums.transpose(&Vec::from_iter(exchanged)) } else { sums }]
        })[0]
    }

    /// The batch, the rows and the columns.
    fn shape(&self) -> Vec<Extent> {
        let [rows, weights] = &self.axes;
        [&rows.sizes(&rows.batch)[..], &rows.sizes(&rows.free), &weights.sizes(&weights.free)]
            .concat()
    }

    fn packed<'t>(&self, rows: Expr<'t>, groups: &[ValueId], packed: &Packed) -> Expr<'t> {
        let [axes, weights] = &self.axes;
        let batch = Vec::from_iter(
            (0..axes.batch.len() as i64).filter(|&axis| rows.extents()[axis as usize] != 1),
        );
        let is_exact = rows.element().is_integer() && groups.is_empty();
        let panels =
            rows.constant(packed.dense(if is_exact { Element::I8 } else { Element::F32 })).id;
        let (depth, columns) = (axes.depth.len() as i64, weights.size_of(&weights.free));
        let mut state =
            PackedDot::state(rows.id, panels, groups, &batch, depth, columns, &packed.panels);
        if self.as_written {
            state = state.with_attr(AS_WRITTEN, Attr::Bool(true));
        }
        let sums = rows.build(|b| b.create_value(state));
        sums.reshape(&self.shape())
    }

    fn of_groups<'t>(&self, x: Expr<'t>, parts: &Parts, packed: &Packed) -> Expr<'t> {
        let axes = &self.axes[0];
        let rows = axes.ordered(viewed(x, &parts.stored, None));
        let last = rows.rank() - 1;
        let groups = resized(rows.extents(), last, rows.extents()[last].div_floor(GROUP));
        let sums = rows
            .reshape(&[&groups[..], &[GROUP.into()]].concat())
            .to(Type::I32)
            .sum(&[last as i64 + 1]);
        let scale = parts.scale.as_ref().expect("groups have scales");
        let scales = match scale.views {
            Some(_) => axes.ordered(viewed(x.sibling(scale.base), scale, None)).slice(last, 0..1),
            None => first_element(x.sibling(scale.base)),
        };
        self.packed(rows, &[scales.spread(&groups).id, sums.to(Type::F32).id], packed)
    }

    /// With zero points `z` and `y`, the sum of `(a - z)(w - y)` is that of `aw`, less `z` times that
    /// of `w - y`, less `y` times that of `a`.
    fn of_bytes<'t>(
        &self,
        x: Expr<'t>,
        left: &Parts,
        right: &Weights,
        is_unsigned: bool,
        packed: Option<&Packed>,
    ) -> Expr<'t> {
        let ([axes, weight_axes], shape) = (&self.axes, self.shape());
        let (rows, shift) = self.bytes(x, left, 0, is_unsigned);
        let column_shape =
            [&weight_axes.sizes(&weight_axes.batch)[..], &weight_axes.sizes(&weight_axes.free)]
                .concat();
        let (mut sums, column_sums, weight_shift) = match packed.zip(right.shift) {
            Some((packed, shift)) => {
                let sums = packed.sums.iter().map(|&sum| sum.into());
                (
                    self.packed(rows, &[], packed),
                    x.constant(Dense::from_ints(Type::sized(&column_shape, Type::I32), sums)),
                    shift,
                )
            }
            None => {
                let (weights, shift) =
                    self.bytes(x.sibling(right.parts.stored.base), &right.parts, 1, false);
                let batch = Vec::from_iter(0..axes.batch.len() as i64);
                let numbers = DotDimensionNumbers {
                    lhs_batching_dimensions: batch.clone(),
                    rhs_batching_dimensions: batch,
                    lhs_contracting_dimensions: axes.depth_positions(),
                    rhs_contracting_dimensions: weight_axes.depth_positions(),
                };
                let sums = x.build(|b| ByteDot::build(b, rows.id, weights.id, &numbers));
                (sums, weights.to(Type::I32).sum(&weight_axes.depth_positions()), shift)
            }
        };
        let depth: Extent = rows.extents()[axes.batch.len() + axes.free.len()..].iter().product();
        let mut column_sums = self.placed(column_sums, 1, &shape);
        if let Some(zero) = self.zero(x, &right.parts, 1, weight_shift, &shape) {
            sums = sums
                - zero * self.placed(rows.to(Type::I32).sum(&axes.depth_positions()), 0, &shape);
            column_sums = column_sums - zero * depth;
        }
        if let Some(zero) = self.zero(x, left, 0, shift, &shape) {
            sums = sums - zero * column_sums;
        }
        let scales = [(&left.scale, 0), (&right.parts.scale, 1)].into_iter();
        let scale = scales
            .filter_map(|(scale, side)| Some(self.spread(x, scale.as_ref()?, side, &shape)))
            .reduce(|a, b| a * b);
        scale.map_or(sums, |scale| sums.to(Type::F32) * scale)
    }

    /// An operand as bytes of one sign, with the depth last and in whole words, and what has been
    /// added to each.
    fn bytes<'t>(
        &self,
        stored: Expr<'t>,
        parts: &Parts,
        side: usize,
        is_unsigned: bool,
    ) -> (Expr<'t>, i64) {
        let (own, wanted) =
            (stored.element(), if is_unsigned { Type::unsigned(8) } else { Type::I8 });
        let shift = match (own.is_unsigned(), is_unsigned) {
            (false, true) => 128,
            (true, false) if own.bits() == Some(8) => -128,
            _ => 0,
        };
        let converted = |x: Expr<'t>| {
            if shift == 0 { x.to(wanted) } else { (x.to(Type::I32) + shift).to(wanted) }
        };
        let zero = || match &parts.zero {
            Some(zero) => converted(first_element(stored.sibling(zero.base))).id,
            None => stored.full(&[], wanted, shift as f64).id,
        };
        let bytes = self.axes[side].ordered(viewed(converted(stored), &parts.stored, Some(&zero)));
        let (last, length) = (bytes.rank() - 1, bytes.extents()[bytes.rank() - 1].estimate());
        let missing = (-length).rem_euclid(4);
        if missing == 0 {
            return (bytes, shift);
        }
        // The rows stand for zero there, so the weights may be anything.
        let filler = if side == 0 { zero() } else { stored.full(&[], wanted, 0.0).id };
        let filled = bytes.build(|b| {
            at_source(b, bytes.id, last, (length + missing, wanted), |b, source, axis| {
                let none = vec![0; b.ty(source).rank()];
                hlo::Pad::build(
                    b,
                    source,
                    filler,
                    Extents::of(&none),
                    resized(&Extents::of(&none), axis, missing),
                    &none,
                )
            })
        });
        (filled, shift)
    }

    /// The zero point of bytes to which `shift` has been added, for each sum.
    fn zero<'t>(
        &self,
        x: Expr<'t>,
        parts: &Parts,
        side: usize,
        shift: i64,
        shape: &[Extent],
    ) -> Option<Expr<'t>> {
        match &parts.zero {
            Some(zero) => {
                let base = if zero.views.is_none() {
                    first_element(x.sibling(zero.base))
                } else {
                    x.sibling(zero.base)
                };
                let base = base.to(Type::I32) + shift;
                Some(self.spread(
                    x,
                    &Detached { base: base.id, views: zero.views.clone() },
                    side,
                    shape,
                ))
            }
            None => (shift != 0).then(|| x.full(shape, Type::I32, shift as f64)),
        }
    }

    /// A scale or a zero point, which is the same along the depth, for each sum.
    fn spread<'t>(&self, x: Expr<'t>, part: &Detached, side: usize, shape: &[Extent]) -> Expr<'t> {
        let (axes, base) = (&self.axes[side], x.sibling(part.base));
        if part.views.is_none() {
            return first_element(base).spread(shape);
        }
        let whole = axes.ordered(viewed(base, part, None));
        let kept = axes.batch.len() + axes.free.len();
        let first = (kept..whole.rank()).fold(whole, |x, axis| x.slice(axis, 0..1));
        self.placed(first.reshape(&whole.extents()[..kept]), side, shape)
    }

    /// Broadcasts a number for each row, or each column, of each batch.
    fn placed<'t>(&self, numbers: Expr<'t>, side: usize, shape: &[Extent]) -> Expr<'t> {
        let batch = self.axes[0].batch.len();
        let first = batch + side * self.axes[0].free.len();
        let axes = (0..batch).chain(first..first + self.axes[side].free.len());
        numbers.broadcast(shape, &Vec::from_iter(axes.map(|axis| axis as i64)))
    }
}

/// `base` under the views of `part`.
fn viewed<'t>(base: Expr<'t>, part: &Detached, padding: Option<&dyn Fn() -> ValueId>) -> Expr<'t> {
    part.views.iter().flatten().fold(base, |x, view| {
        let mut state = OpState { operands: [x.id][..].into(), ..view.clone() };
        state.operands.extend(padding.filter(|_| view.def == hlo::Pad::DEF).map(|zero| zero()));
        state.results.iter_mut().flatten().for_each(|ty| *ty = ty.with_element(x.element()));
        x.build(|b| b.create_value(state))
    })
}

/// Of a value that is the same everywhere. What it is made of has an element even if an open size is 0.
fn first_element(value: Expr<'_>) -> Expr<'_> {
    let made = value.with_builder(|b| {
        let op = b
            .value(value.id)
            .op()
            .filter(|&op| op.result(0).rank() > 0 && (is_view(op) || is_pointwise(op)))?;
        Some((is_view(op), OpState::like(op, op.operands().ids)))
    });
    let Some((is_view, state)) = made.filter(|_| value.ty().count() != 1) else {
        return (0..value.rank()).fold(value, |x, axis| x.slice(axis, 0..1)).reshape(&[]);
    };
    let operands = Vec::from_iter(value.siblings(&state.operands).into_iter().map(first_element));
    let state = OpState { operands: ids(&operands), ..state }
        .with_results(&[Type::tensor(&[], value.element())]);
    if is_view { operands[0] } else { value.build(|b| b.create_value(state)) }
}
