//! Describes each dot of the cube core as strided loops for the matrix library. The cube movement
//! between it and its transfers, and a transpose after it, become strides and cost nothing.

use downhaul_dialects::routine::{Axis, Contraction, Element, Panels, trips};
use std::cmp::Reverse;

use downhaul_dialects::downhaul::{ByteDot, Core, PackedDot, PairedBf16Dot, PairedDot, Transfer};
use downhaul_dialects::func::Func;
use downhaul_dialects::stablehlo::{DotDimensionNumbers, DotGeneral, DynamicSlice, Transpose};
use downhaul_ir::{Extent, Extents, Op, OpId, Type, Uses, Value};

use foldhash::HashMap;

use super::derive::viewed;
use crate::analysis::constants::{dense_of, int_of};
use crate::analysis::holder;
use crate::analysis::{asks_for_highest_precision, core_of};
use crate::cost::tiles::Matrices;
use crate::cost::{element_bytes, elements, guess, least};
use crate::formula::{Formulas, Index, can_inline, is_view, strides};

#[derive(Clone)]
pub struct Product<'m> {
    pub dot: Op<'m>,
    pub lhs: Value<'m>,
    pub rhs: Value<'m>,
    /// `lhs` and `rhs` as the cube core has them: after their transfers, if they had to cross.
    pub arrivals: [Value<'m>; 2],
    /// The dot's result, or that of the transpose which is its only user.
    pub result: Value<'m>,
    pub contraction: Contraction,
    /// What moves `lhs`, and `rhs`, when the program runs.
    pub slice_starts: [Vec<SliceStart<'m>>; 2],
    /// What `rhs` is, if it is packed already, and the scales and sums of groups of `lhs`.
    pub panels: Option<&'m Panels>,
    pub groups: Vec<Value<'m>>,
}

/// A start index of a dynamic slice that is read where it lies.
#[derive(Clone)]
pub struct SliceStart<'m> {
    pub start: Value<'m>,
    /// The greatest start that fits, and the elements from one start to the next.
    pub last: Extent,
    pub stride: Extent,
}

/// The product of each dot, under the dot and under the op that defines its result.
pub struct Products<'m>(HashMap<OpId, Product<'m>>);

impl<'m> Products<'m> {
    pub fn find(function: Func<'m>) -> Self {
        let (uses, mut products) = (Uses::of(*function), Self(HashMap::default()));
        let mut formulas = Formulas::new(function.module);
        function.walk(&mut |op| {
            let packed = op.get().map(as_plain_dot);
            let numbers = (op.get().map(DotGeneral::dot_dimension_numbers))
                .or_else(|| op.get().map(ByteDot::dot_dimension_numbers))
                .or(packed.as_ref().map(|(numbers, _)| numbers))
                .or_else(|| op.get().map(PairedDot::dot_dimension_numbers))
                .or_else(|| op.get().map(PairedBf16Dot::dot_dimension_numbers));
            let Some(numbers) = numbers else { return };
            let only_user = |value| uses.only_user(value).filter(|user| user.block() == op.block());
            let user = only_user(op.result(0)).and_then(|user| match user.get::<Transfer>() {
                Some(transfer) => only_user(transfer.result()),
                None => Some(user),
            });
            // Panels fix which operand gives the columns, so those have to stay innermost.
            let has_panels = packed.is_some() || op.is::<ByteDot>();
            let keeps_last = |transpose: &Transpose<'_>| {
                op.operands().len() == 2
                    && transpose.permutation().last()
                        == Some(&(transpose.result().rank() as i64 - 1))
            };
            let transpose = user
                .and_then(Op::get::<Transpose>)
                .filter(|transpose| !has_panels || keeps_last(transpose));
            let folds = |source: Op<'_>| match source.get::<DynamicSlice>() {
                _ if source.is::<Transfer>() || core_of(source.result(0)) == Core::Vector => false,
                Some(slice) => source.block() == op.block() && is_readable_in_place(slice),
                None => is_view(source) && products.of(source).is_none(),
            };
            let lhs = View::of(op.operand(0), &mut formulas, folds, |strides| {
                can_read(op, numbers, strides)
            });
            let rhs = match &packed {
                Some((_, shape)) => View::whole(op.operand(1), shape),
                // What packs bytes cannot follow a start that is known only when the program runs.
                None => {
                    let folds = |source: Op<'_>| {
                        folds(source) && !(has_panels && source.is::<DynamicSlice>())
                    };
                    View::of(op.operand(1), &mut formulas, folds, |_| true)
                }
            };
            let mut product = describe(op, numbers, [lhs, rhs], transpose);
            if !has_panels
                && product
                    .contraction
                    .batch
                    .iter()
                    .any(|axis| [axis.lhs, axis.out] == [1; 2] && guess(axis.rhs) > 1)
                && elements(op.operand(1).ty()) <= elements(product.rhs.ty())
            {
                // A depthwise convolution is ten times as fast if its kernel, too, has the channels
                // innermost, so a transpose that puts them there is carried out.
                let lhs = View::of(op.operand(0), &mut formulas, folds, |_| true);
                let rhs = View::whole(op.operand(1), op.operand(1).extents());
                let stored = describe(op, numbers, [lhs, rhs], transpose);
                if stored
                    .contraction
                    .batch
                    .iter()
                    .any(|axis| [axis.lhs, axis.rhs, axis.out] == [1; 3])
                {
                    product = stored;
                }
            }
            products.0.extend(transpose.map(|transpose| (transpose.id, product.clone())));
            products.0.insert(op.id, product);
        });
        products
    }

    pub fn of(&self, op: Op<'_>) -> Option<&Product<'m>> {
        self.0.get(&op.id)
    }
}

/// The axes of the dot that a product with packed weights stands for, and the weights' shape.
fn as_plain_dot(op: PackedDot<'_>) -> (DotDimensionNumbers, Extents) {
    let (summed, batches) = (op.summed(), op.batch().len() as i64);
    let sizes = op.batch().iter().chain(&summed).map(|&axis| op.lhs().extents()[axis as usize]);
    let shape = sizes.chain([op.columns().into()]).collect();
    let numbers = DotDimensionNumbers {
        lhs_batching_dimensions: op.batch().into(),
        rhs_batching_dimensions: (0..batches).collect(),
        lhs_contracting_dimensions: summed,
        rhs_contracting_dimensions: (batches..batches + op.depth()).collect(),
    };
    (numbers, shape)
}

/// Whether the library can read a left operand by these strides. It takes four bytes at once, and
/// a whole row of scaled ones.
fn can_read(dot: Op<'_>, numbers: &DotDimensionNumbers, given: &[Extent]) -> bool {
    let shape = dot.operand(0).extents();
    let contiguous = match element_of(dot) {
        Element::U8 | Element::I8 => 1,
        Element::ScaledI8 => numbers.depths()[0].len(),
        _ => 0,
    };
    let mut axes = shape.iter().zip(given.iter().zip(strides(shape))).rev().take(contiguous);
    axes.all(|(&size, (&given, needed))| size == 1 || given == needed)
}

fn element_of(dot: Op<'_>) -> Element {
    match dot.operand(0).ty().element() {
        _ if let Some(dot) = dot.get::<PackedDot>() => dot.element(),
        _ if dot.is::<PairedDot>() => Element::I16Pairs,
        _ if dot.is::<PairedBf16Dot>() => Element::Bf16Pairs,
        element => Element::of_rows(element),
    }
}

/// A tensor as strides into another.
struct View<'m> {
    base: Value<'m>,
    shape: Extents,
    strides: Extents,
    offset: Extent,
    slice_starts: Vec<SliceStart<'m>>,
}

impl<'m> View<'m> {
    fn whole(base: Value<'m>, shape: &[Extent]) -> Self {
        Self {
            base,
            shape: Extents::of(shape),
            strides: strides(shape),
            offset: Extent::ZERO,
            slice_starts: Vec::new(),
        }
    }

    /// Looks through as many of the ops that `folds` accepts as strides that `suit` can express.
    fn of(
        value: Value<'m>,
        formulas: &mut Formulas<'m>,
        folds: impl Fn(Op<'_>) -> bool,
        suit: impl Fn(&[Extent]) -> bool,
    ) -> Self {
        let (mut deepest, mut slice_starts) = (Self::whole(value, value.extents()), Vec::new());
        let mut numbers = 0..;
        let counter = |&size| match size {
            Extent::ONE => Index::default(),
            _ => formulas.variable(numbers.next().unwrap_or_default(), size),
        };
        let counters: Vec<Index> = value.extents().iter().map(counter).collect();
        let (mut base, mut point) = (value, counters.clone());
        while let Some(op) = base.op().filter(|&op| slice_starts.is_empty() && folds(op)) {
            base = op.operand(0);
            match op.get() {
                Some(slice) => slice_starts = enter_slice(slice, &mut point),
                None => point = viewed(formulas, op, &point),
            }
            let address = formulas.linearize(&point, base.extents());
            let stride = |counter: &Index| {
                counter.terms().map(|term| address.coefficient(term.0)).sum::<Extent>()
            };
            let strides: Extents = counters.iter().map(stride).collect();
            if strides.iter().filter(|&&stride| stride != 0).count() == address.terms().count()
                && suit(&strides)
            {
                deepest = Self {
                    base,
                    strides,
                    offset: address.constant,
                    slice_starts: slice_starts.clone(),
                    ..deepest
                };
            }
        }
        deepest
    }
}

/// Whether a slice, such as one layer's weights, can be read where it lies. What a block defines
/// or carries it may also update, which would have to wait for the product or make a copy.
fn is_readable_in_place(op: DynamicSlice<'_>) -> bool {
    let is_plain = |start: Value<'_>| [Type::I32, Type::I64].contains(&start.ty().element());
    let stack = holder(op.operand());
    let is_outside = match stack.op() {
        Some(source) => {
            let has_data = dense_of(stack).is_some_and(|data| !data.is_splat());
            source.block() != op.block() && (has_data || !can_inline(source))
        }
        None => op.block().is_some_and(|block| !block.arguments().ids.contains(&stack.id)),
    };
    is_outside && op.start_indices().iter().all(is_plain)
}

/// Adds the known starts to `point`, and returns the others.
fn enter_slice<'m>(op: DynamicSlice<'m>, point: &mut [Index]) -> Vec<SliceStart<'m>> {
    let (shape, mut slice_starts) = (op.operand().extents(), Vec::new());
    for (axis, (start, stride)) in op.start_indices().iter().zip(strides(shape)).enumerate() {
        let last = shape[axis] - op.slice_sizes()[axis];
        match int_of(start) {
            Some(start) => point[axis] = point[axis].clone() + Extent::from(start).clamp(0, last),
            None if last == 0 => {}
            None => slice_starts.push(SliceStart { start: holder(start), last, stride }),
        }
    }
    slice_starts
}

fn describe<'m>(
    dot: Op<'m>,
    numbers: &DotDimensionNumbers,
    [lhs, rhs]: [View<'m>; 2],
    transpose: Option<Transpose<'m>>,
) -> Product<'m> {
    let result = transpose.map_or(dot.result(0), Transpose::result);
    let mut out = strides(result.extents());
    if let Some(transpose) = transpose {
        for (stride, &axis) in out.clone().into_iter().zip(transpose.permutation()) {
            out[axis as usize] = stride;
        }
    }
    let ([lhs_batch, rhs_batch], [lhs_depth, rhs_depth]) = (numbers.batches(), numbers.depths());
    let (lhs_shape, rhs_shape) = (&lhs.shape, &rhs.shape);
    // The result's axes are the batch, the rows and the columns, in that order.
    let mut out = out.into_iter();
    let mut axes = |left: &[i64], right: &[i64]| {
        let axis = |n: usize| {
            let (left, right) =
                (left.get(n).map(|&a| a as usize), right.get(n).map(|&a| a as usize));
            Axis {
                size: left
                    .map(|a| lhs_shape[a])
                    .or(right.map(|a| rhs_shape[a]))
                    .unwrap_or(Extent::ONE),
                lhs: left.map_or(Extent::ZERO, |a| lhs.strides[a]),
                rhs: right.map_or(Extent::ZERO, |a| rhs.strides[a]),
                out: out.next().unwrap_or_default(),
            }
        };
        let mut axes: Vec<Axis> =
            (0..left.len().max(right.len())).map(axis).filter(|axis| axis.size != 1).collect();
        axes.sort_by_key(|axis| Reverse(axis.out.magnitude()));
        axes
    };
    let contraction = Contraction {
        element: element_of(dot),
        batch: axes(lhs_batch, rhs_batch),
        rows: axes(&crate::analysis::other_axes(lhs_shape.len(), &[lhs_batch, lhs_depth]), &[]),
        columns: axes(&[], &crate::analysis::other_axes(rhs_shape.len(), &[rhs_batch, rhs_depth])),
        depth: axes(lhs_depth, rhs_depth),
        lhs_offset: lhs.offset,
        rhs_offset: rhs.offset,
        epilogue: None,
        as_written: dot.get().is_some_and(asks_for_highest_precision)
            || dot.get().is_some_and(PackedDot::as_written),
    };
    let product = Product {
        dot,
        lhs: holder(lhs.base),
        rhs: holder(rhs.base),
        arrivals: [lhs.base, rhs.base],
        result,
        contraction,
        slice_starts: [lhs.slice_starts, rhs.slice_starts],
        panels: dot.get().map(PackedDot::panels),
        groups: dot.operands().iter().skip(2).map(holder).collect(),
    };
    let rows_are_contiguous = product.contraction.rows.last().is_some_and(|axis| axis.out == 1);
    if rows_are_contiguous && !product.needs_panels() { product.exchanged() } else { product }
}

impl<'m> Product<'m> {
    /// The values that it reads from memory.
    pub fn inputs(&self) -> impl Iterator<Item = Value<'m>> {
        [self.lhs, self.rhs]
            .into_iter()
            .chain(self.groups.clone())
            .chain(self.slice_starts.iter().flatten().map(|slice| slice.start))
    }

    /// Whether the library takes its right operand only as panels.
    pub fn needs_panels(&self) -> bool {
        self.panels.is_some() || self.dot.is::<ByteDot>()
    }

    /// The same product with the roles of its operands exchanged.
    pub fn exchanged(mut self) -> Self {
        let contraction = &mut self.contraction;
        std::mem::swap(&mut self.lhs, &mut self.rhs);
        self.slice_starts.reverse();
        self.arrivals.reverse();
        std::mem::swap(&mut contraction.rows, &mut contraction.columns);
        std::mem::swap(&mut contraction.lhs_offset, &mut contraction.rhs_offset);
        for axes in [
            &mut contraction.batch,
            &mut contraction.rows,
            &mut contraction.columns,
            &mut contraction.depth,
        ] {
            axes.iter_mut().for_each(|axis| std::mem::swap(&mut axis.lhs, &mut axis.rhs));
        }
        self
    }

    pub fn matrices(&self) -> Matrices {
        let contraction = &self.contraction;
        let [batches, rows, depth, columns] =
            [&contraction.batch, &contraction.rows, &contraction.depth, &contraction.columns]
                .map(|axes| guess(trips(axes)));
        let is_quadratic =
            [&contraction.rows, &contraction.columns].iter().all(|&axes| trips(axes).is_open());
        let (element_bytes, fewest_rows) = (element_bytes(self.result.ty()), least(self.rows()));
        Matrices { batches, rows, depth, columns, element_bytes, fewest_rows, is_quadratic }
    }

    /// The rows of all batches.
    pub fn rows(&self) -> Extent {
        trips(&self.contraction.batch) * trips(&self.contraction.rows)
    }
}

/// Whether these lists of axes, one after the other, step through memory in row-major order.
pub fn is_row_major(lists: [&[Axis]; 3], stride: impl Fn(&Axis) -> Extent) -> bool {
    let mut inside_out = lists.into_iter().flatten().rev();
    inside_out
        .try_fold(Extent::ONE, |next, axis| (stride(axis) == next).then_some(next * axis.size))
        .is_some()
}
