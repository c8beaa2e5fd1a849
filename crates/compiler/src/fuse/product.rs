//! Describes each dot as strided loops for the matrix library. Cube movement before it, and a
//! transpose after it, become strides and cost nothing.

use downhaul_dialects::func::Func;
use downhaul_dialects::stablehlo::{DotGeneral, Transpose};
use downhaul_ir::{Op, OpId, Type, Uses, Value};
use downhaul_runtime::{Axis, Contraction, Element, Epilogue};
use foldhash::HashMap;

use crate::classify::{Core, Cores};
use crate::formula::{Formulas, Index, is_view, strides};
use crate::holder;

#[derive(Clone)]
pub struct Product<'m> {
    pub dot: Op<'m>,
    pub lhs: Value<'m>,
    pub rhs: Value<'m>,
    /// The dot's result, or that of the transpose which is its only user.
    pub result: Value<'m>,
    pub plan: Contraction,
}

/// The product of each dot, under the dot and under the op that defines its result.
pub struct Products<'m>(HashMap<OpId, Product<'m>>);

impl<'m> Products<'m> {
    pub fn find(function: Func<'m>, cores: &Cores) -> Self {
        let (uses, mut products) = (Uses::of(*function), Self(HashMap::default()));
        let mut formulas = Formulas::new(function.module, &|_| true);
        function.walk(&mut |op| {
            let Some(dot) = op.get::<DotGeneral>() else { return };
            let user = uses.only_user(dot.result()).filter(|user| user.block() == op.block());
            let transpose = user.and_then(Op::get::<Transpose>);
            let folds =
                |op: Op<'_>| cores.of(op.result(0)) == Core::Cube && products.of(op).is_none();
            let operands =
                [dot.lhs(), dot.rhs()].map(|operand| View::of(operand, &mut formulas, folds));
            let product = describe(dot, operands, transpose);
            products.0.extend(transpose.map(|transpose| (transpose.id, product.clone())));
            products.0.insert(op.id, product);
        });
        products
    }

    pub fn of(&self, op: Op<'_>) -> Option<&Product<'m>> {
        self.0.get(&op.id)
    }
}

/// A tensor as strides into another.
struct View<'m> {
    base: Value<'m>,
    strides: Vec<i64>,
    offset: i64,
}

impl<'m> View<'m> {
    /// Looks through as many of the ops that `folds` accepts as strides can express.
    fn of(value: Value<'m>, formulas: &mut Formulas<'m>, folds: impl Fn(Op<'_>) -> bool) -> Self {
        let mut deepest = Self { base: value, strides: strides(value.shape()).to_vec(), offset: 0 };
        let mut numbers = 0..;
        let counter = |&size| match size {
            1 => Index::default(),
            _ => formulas.variable(numbers.next().unwrap_or_default(), size),
        };
        let counters: Vec<Index> = value.shape().iter().map(counter).collect();
        let (mut base, mut point) = (value, counters.clone());
        while let Some(op) = base.op().filter(|&op| is_view(op) && folds(op)) {
            (base, point) = (op.operand(0), formulas.viewed(op, &point));
            let address = formulas.linearize(&point, base.shape());
            let stride =
                |counter: &Index| counter.terms().map(|term| address.coefficient(term.0)).sum();
            let strides: Vec<i64> = counters.iter().map(stride).collect();
            if strides.iter().filter(|&&stride| stride != 0).count() == address.terms().count() {
                deepest = Self { base, strides, offset: address.constant };
            }
        }
        deepest
    }
}

fn describe<'m>(
    dot: DotGeneral<'m>,
    [lhs, rhs]: [View<'m>; 2],
    transpose: Option<Transpose<'m>>,
) -> Product<'m> {
    let result = transpose.map_or(dot.result(), Transpose::result);
    let mut out = strides(result.shape());
    if let Some(transpose) = transpose {
        for (stride, &axis) in out.clone().into_iter().zip(transpose.permutation()) {
            out[axis as usize] = stride;
        }
    }
    let numbers = dot.dot_dimension_numbers();
    let (lhs_batch, lhs_depth) =
        (&numbers.lhs_batching_dimensions, &numbers.lhs_contracting_dimensions);
    let (rhs_batch, rhs_depth) =
        (&numbers.rhs_batching_dimensions, &numbers.rhs_contracting_dimensions);
    let (lhs_shape, rhs_shape) = (dot.lhs().shape(), dot.rhs().shape());
    // The result's axes are the batch, the rows and the columns, in that order.
    let mut out = out.into_iter();
    let mut axes = |left: &[i64], right: &[i64]| {
        let axis = |n: usize| {
            let (left, right) =
                (left.get(n).map(|&a| a as usize), right.get(n).map(|&a| a as usize));
            Axis {
                size: left.map(|a| lhs_shape[a]).or(right.map(|a| rhs_shape[a])).unwrap_or(1)
                    as usize,
                lhs: left.map_or(0, |a| lhs.strides[a]),
                rhs: right.map_or(0, |a| rhs.strides[a]),
                out: out.next().unwrap_or(0),
            }
        };
        let mut axes: Vec<Axis> =
            (0..left.len().max(right.len())).map(axis).filter(|it| it.size > 1).collect();
        axes.sort_by_key(|axis| -axis.out);
        axes
    };
    let plan = Contraction {
        element: if result.ty().element() == Type::F64 { Element::F64 } else { Element::F32 },
        batch: axes(lhs_batch, rhs_batch),
        rows: axes(&crate::other_axes(lhs_shape.len(), &[lhs_batch, lhs_depth]), &[]),
        columns: axes(&[], &crate::other_axes(rhs_shape.len(), &[rhs_batch, rhs_depth])),
        depth: axes(lhs_depth, rhs_depth),
        lhs_offset: lhs.offset,
        rhs_offset: rhs.offset,
        epilogue: Epilogue::None,
    };
    let product = Product { dot: *dot, lhs: holder(lhs.base), rhs: holder(rhs.base), result, plan };
    let rows_are_contiguous = product.plan.rows.last().is_some_and(|axis| axis.out == 1);
    if rows_are_contiguous { product.exchanged() } else { product }
}

impl Product<'_> {
    /// The same product with the roles of its operands exchanged.
    pub fn exchanged(mut self) -> Self {
        let plan = &mut self.plan;
        std::mem::swap(&mut self.lhs, &mut self.rhs);
        std::mem::swap(&mut plan.rows, &mut plan.columns);
        std::mem::swap(&mut plan.lhs_offset, &mut plan.rhs_offset);
        for axes in [&mut plan.batch, &mut plan.rows, &mut plan.columns, &mut plan.depth] {
            axes.iter_mut().for_each(|axis| std::mem::swap(&mut axis.lhs, &mut axis.rhs));
        }
        self
    }

    /// The rows of all batches.
    pub fn rows(&self) -> i64 {
        size(&self.plan.batch) * size(&self.plan.rows)
    }
}

/// How many index tuples a list of axes has.
pub fn size(axes: &[Axis]) -> i64 {
    axes.iter().map(|axis| axis.size as i64).product()
}

/// Whether these lists of axes, one after the other, step through memory in row-major order.
pub fn is_row_major(lists: [&[Axis]; 3], stride: impl Fn(&Axis) -> i64) -> bool {
    let mut inside_out = lists.into_iter().flatten().rev();
    inside_out
        .try_fold(1, |next, axis| (stride(axis) == next).then_some(next * axis.size as i64))
        .is_some()
}
