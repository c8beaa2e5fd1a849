//! What each op needs of its open sizes, beyond what the verifier has seen to.
//!
//! The verifier holds sizes that must be equal to one spelling, and refuses an inequality only if
//! it never holds. The rest is here. An op that is not listed may not have open sizes at all.

use downhaul_dialects::downhaul::{self, Expect, Relation};
use downhaul_dialects::quant::Quantized;
use downhaul_dialects::stablehlo::*;
use downhaul_dialects::{chlo, tensor};
use downhaul_ir::{Block, Diagnostic, Extent, Extents, Op, OpDef, Traits, Value};

use super::described;
use super::scopes::has_open_sizes;
use crate::analysis::other_axes;

/// A relation that must hold before `op` runs.
#[derive(Clone, Copy)]
pub struct Need<'m> {
    pub left: Extent,
    pub relation: Relation,
    pub right: Extent,
    pub op: Op<'m>,
    /// `{axis}` stands for `axis`.
    problem: &'m str,
    axis: usize,
}

impl<'m> Need<'m> {
    pub fn stated(op: Expect<'m>) -> Self {
        let (left, relation, right) = (op.left(), op.relation(), op.right());
        Self { left, relation, right, op: *op, problem: op.message(), axis: 0 }
    }

    /// `{0}` and `{1}` stand for the two sizes.
    pub fn message(&self) -> String {
        if self.op.is::<Expect>() {
            return self.problem.into();
        }
        let problem = self.problem.replace("{axis}", &self.axis.to_string());
        described(self.op.module, self.op.name(), self.op.location(), &problem)
    }
}

/// They work on any sizes that the verifier accepts, if none is negative.
const UNCONDITIONAL: &[&OpDef] = &[
    BatchNormGrad::DEF,
    BatchNormInference::DEF,
    BatchNormTraining::DEF,
    Broadcast::DEF,
    BroadcastInDim::DEF,
    Case::DEF,
    Cholesky::DEF,
    Concatenate::DEF,
    CustomCall::DEF,
    Dot::DEF,
    GetTupleElement::DEF,
    If::DEF,
    Iota::DEF,
    OptimizationBarrier::DEF,
    Pad::DEF,
    Reverse::DEF,
    Rng::DEF,
    Transpose::DEF,
    TriangularSolve::DEF,
    Tuple::DEF,
    While::DEF,
    tensor::Cast::DEF,
    downhaul::Measure::DEF,
    downhaul::Pin::DEF,
    downhaul::Scan::DEF,
    downhaul::SizeValues::DEF,
    downhaul::Transfer::DEF,
    downhaul::Watch::DEF,
    downhaul::Windows::DEF,
];

/// Adds what `op` needs to `found`.
pub fn derive<'m>(op: Op<'m>, found: &mut Vec<Need<'m>>) -> Result<(), Box<Diagnostic>> {
    if op.has(Traits::TERMINATOR) || !has_open_sizes(op) {
        return Ok(());
    }
    let derived = Needs { op, found }.all();
    derived.map_err(|problem| op.error("unsupported", format!("{}: {problem}", op.name())).into())
}

/// 1 if a tensor of these sizes has an element, and else 0.
pub fn has_elements(sizes: &[Extent]) -> Extent {
    sizes.iter().fold(Extent::ONE, |flag, &size| flag.min(size))
}

type Derived = Result<(), String>;

struct Needs<'a, 'm> {
    op: Op<'m>,
    found: &'a mut Vec<Need<'m>>,
}

impl Needs<'_, '_> {
    fn all(&mut self) -> Derived {
        let op = self.op;
        for value in op.operands().iter().chain(op.results()) {
            fixed(value, Quantized::axis_of(value.ty()), "a quantized axis")?;
        }
        self.of_kind()?;
        for result in op.results() {
            for (axis, &size) in result.extents().iter().enumerate().filter(|it| it.1.is_open()) {
                self.at_most(0, size, axis, "axis {axis} of its result would have the size {1}");
            }
        }
        Ok(())
    }

    fn of_kind(&mut self) -> Derived {
        let op = self.op;
        let is_test =
            ["check", "interpreter"].contains(&op.def().dialect()) && op.regions().len() == 0;
        let is_elementwise =
            op.has(Traits::ELEMENTWISE) && ["stablehlo", "chlo"].contains(&op.def().dialect());
        if is_elementwise || is_test || UNCONDITIONAL.contains(&op.def()) {
            return Ok(());
        }
        let first = op.operands().first().map_or(&[][..], Value::extents);
        let last = first.len().saturating_sub(1);
        match () {
            () if let Some(slice) = op.get::<Slice>() => {
                let ranges = slice.start_indices().into_iter().zip(slice.limit_indices());
                for (axis, (start, limit)) in ranges.enumerate() {
                    self.at_most(0, start, axis, "along axis {axis}, it starts at {1}");
                    self.at_most(start, limit, axis, "along axis {axis}, it goes from {0} to {1}");
                    self.at_most(
                        limit,
                        first[axis],
                        axis,
                        "it goes to {0}, but axis {axis} has {1}",
                    );
                }
            }
            () if op.is::<Reshape>() => {
                if Quantized::axis_of(op.operand(0).ty()).is_some() {
                    return Err("a tensor that is quantized per axis needs fixed sizes".into());
                }
                let (from, to) = (op.operand(0).ty().count(), op.result(0).ty().count());
                let problem = "a tensor of {0} elements cannot take a shape of {1}";
                self.need(from, Relation::Equal, to, 0, problem);
            }
            () if op.is::<downhaul::Stretch>() => {
                for (axis, (&from, &to)) in first.iter().zip(op.result(0).extents()).enumerate() {
                    let problem = "along axis {axis}, the size {0} does not broadcast to {1}";
                    self.need(from, Relation::Stretches, to, axis, problem);
                }
            }
            () if op.is::<DynamicSlice>() => self.fits(op.result(0).extents(), first),
            () if op.is::<DynamicUpdateSlice>() => self.fits(op.operand(1).extents(), first),
            () if let Some(gather) = op.get::<Gather>() => {
                let numbers = gather.dimension_numbers();
                fixed(gather.start_indices(), [numbers.index_vector_dim], "an index vector")?;
                let (mut window, reads) =
                    (gather.slice_sizes(), has_elements(gather.result().extents()));
                // Along an axis that is dropped, an element must exist only if the result has any.
                for &axis in
                    numbers.collapsed_slice_dims.iter().chain(&numbers.operand_batching_dims)
                {
                    let (axis, problem) =
                        (axis as usize, "it reads from axis {axis}, which is empty");
                    self.at_most(
                        0,
                        window[axis],
                        axis,
                        "its slices have the size {1} along axis {axis}",
                    );
                    self.at_most(
                        reads,
                        std::mem::take(&mut window[axis]).min(first[axis]),
                        axis,
                        problem,
                    );
                }
                self.fits(&window, first);
            }
            () if let Some(scatter) = op.get::<Scatter>() => {
                let numbers = scatter.scatter_dimension_numbers();
                fixed(scatter.scatter_indices(), [numbers.index_vector_dim], "an index vector")?;
                let dropped = [&numbers.inserted_window_dims[..], &numbers.input_batching_dims];
                let (update, mut window) =
                    (scatter.updates().at(0), Extents::filled(0, first.len()));
                for (axis, &from) in
                    other_axes(first.len(), &dropped).into_iter().zip(&numbers.update_window_dims)
                {
                    window[axis as usize] = update.extents()[from as usize];
                }
                self.fits(&window, first);
            }
            () if op.is::<Reduce>()
                || op.is::<ReduceWindow>()
                || op.is::<SelectAndScatter>()
                || op.is::<Map>() =>
            {
                let mut arguments =
                    op.regions().map(|region| region.entry()).flat_map(Block::arguments);
                if arguments.any(|argument| argument.rank() > 0) {
                    return Err("with open sizes, its region must work on scalars".into());
                }
            }
            () if let Some(sort) = op.get::<Sort>() => self.ranks(0.into(), sort.axis()),
            () if op.is::<downhaul::SortBy>() => self.ranks(0.into(), last),
            () if let Some(sort) = op.get::<downhaul::Argsort>() => self.ranks(sort.keep(), last),
            () if let Some(top) = op.get::<chlo::TopK>() => self.ranks(top.k().into(), last),
            () if let Some(product) = op.get::<DotGeneral>() => {
                if !product.ext_operands().is_empty() {
                    return Err("scaled or sparse operands need fixed sizes".into());
                }
            }
            () if let Some(convolution) = op.get::<Convolution>() => {
                let numbers = convolution.dimension_numbers();
                fixed(convolution.rhs(), 0..first.len() as i64, "a kernel")?;
                fixed(convolution.lhs(), [numbers.input_feature_dimension], "an axis of features")?;
                let batch = first[numbers.input_batch_dimension as usize];
                let (rest, problem) = (
                    batch.modulo(convolution.batch_group_count()),
                    "its batch groups leave {0} over",
                );
                self.need(rest, Relation::Equal, Extent::ZERO, 0, problem);
            }
            () if let Some(fft) = op.get::<Fft>() => {
                let axes = (first.len() - fft.fft_length().len()) as i64..first.len() as i64;
                fixed(fft.operand(), axes, "a transformed axis")?;
            }
            () if let Some(fourier) = op.get::<downhaul::Fourier>() => {
                let mut values = op.operands().iter().chain(op.results());
                values
                    .try_for_each(|value| fixed(value, [fourier.axis()], "a transformed axis"))?;
            }
            () if op.is::<BitcastConvert>() => {
                let (from, to) = (op.operand(0), op.result(0));
                let (narrow, wide) = if from.rank() > to.rank() { (from, to) } else { (to, from) };
                fixed(narrow, [wide.rank() as i64], "the axis of an element's parts")?;
            }
            () if op.is::<RngBitGenerator>() => {
                fixed(op.operand(0), 0..first.len() as i64, "a state")?
            }
            () => {
                let mut values = op.operands().iter().chain(op.results());
                return Err(match values.find(|value| value.ty().is_open()) {
                    Some(open) => format!("it needs fixed sizes, but has a {}", open.ty()),
                    None => "it needs fixed sizes".into(),
                });
            }
        }
        Ok(())
    }

    fn fits(&mut self, window: &[Extent], whole: &[Extent]) {
        for (axis, (&size, &room)) in window.iter().zip(whole).enumerate() {
            self.at_most(
                size,
                room,
                axis,
                "a window of {0} does not fit axis {axis}, which has {1}",
            );
        }
    }

    /// It orders `axis` of its first operand, and keeps some of that.
    fn ranks(&mut self, kept: Extent, axis: usize) {
        let length = self.op.operand(0).extents()[axis];
        self.at_most(kept, length, axis, "it keeps {0} elements, but axis {axis} has {1}");
        self.at_most(
            length,
            i64::from(i32::MAX),
            axis,
            "axis {axis} has {0} elements, but at most {1} can be sorted",
        );
    }

    fn at_most(
        &mut self,
        left: impl Into<Extent>,
        right: impl Into<Extent>,
        axis: usize,
        problem: &'static str,
    ) {
        self.need(left.into(), Relation::AtMost, right.into(), axis, problem);
    }

    fn need(
        &mut self,
        left: Extent,
        relation: Relation,
        right: Extent,
        axis: usize,
        problem: &'static str,
    ) {
        let is_plain = left == right
            || (relation == Relation::AtMost && left.bounds()[1] <= right.bounds()[0]);
        if !is_plain {
            self.found.push(Need { left, relation, right, op: self.op, problem, axis });
        }
    }
}

/// Fails if one of the `axes` that `value` has is open.
fn fixed(value: Value<'_>, axes: impl IntoIterator<Item = i64>, what: &str) -> Derived {
    let is_open =
        |&axis: &i64| value.extents().get(axis as usize).is_some_and(|size| size.is_open());
    axes.into_iter().find(is_open).map_or(Ok(()), |axis| {
        Err(format!("{what} needs a fixed size, but axis {axis} of {} is open", value.ty()))
    })
}
