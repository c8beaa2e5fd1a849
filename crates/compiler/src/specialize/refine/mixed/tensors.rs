//! The `tensor` dialect. A position out of bounds is undefined there; one that comes from data is
//! clamped here.

use downhaul_builder::ids;
use downhaul_dialects::memref::mixed::{self, Entry};
use downhaul_dialects::memref::{groups, window};
use downhaul_dialects::stablehlo as hlo;
use downhaul_dialects::tensor::*;
use downhaul_ir::{Extent, Extents, Op, Type, ValueList};

use super::super::Refiner;
use super::super::dynamic::{held, measured};
use super::super::output::{Array, Refined};
use super::super::symbols::Frame;
use super::grid::Grid;
use super::shapes::{joined, size_of};
use super::{as_tensor, unsupported};

/// What a slice takes of one axis.
struct Span<'e> {
    offset: Array<'e>,
    size: Extent,
    stride: Array<'e>,
}

impl<'m, 'e> Refiner<'m, 'e> {
    pub(super) fn on_tensors(
        &mut self,
        op: Op<'m>,
        operands: &[Array<'e>],
        frame: &mut Frame,
    ) -> Refined<Array<'e>> {
        let (e, ty) = (self.e, frame.ty(op.result(0).ty())?);
        let shape = |sizes: &[Array<'e>]| {
            let mut sizes = sizes.iter();
            let size =
                |&size: &Extent| match (size == Extent::UNKNOWN).then(|| sizes.next()).flatten() {
                    Some(given) => given.measure("a size of its result"),
                    None => Ok(size),
                };
            ty.extents().iter().map(size).collect::<Refined<Extents>>()
        };
        match *operands {
            _ if op.is::<Empty>() => e.full(&shape(operands)?, 0.0, ty.element()),
            _ if op.is::<FromElements>() => {
                joined(e, operands, ty.element())?.reshape(ty.extents())
            }
            _ if op.is::<Generate>() => {
                let shape = shape(operands)?;
                self.generated(op, &shape, frame)?.broadcast(&shape)
            }
            _ if let Some(concat) = op.get::<Concat>() => Array::concat(operands, concat.dim()),
            [x, ref sizes @ ..] if op.is::<Splat>() => x.broadcast(&shape(sizes)?),
            [x, axis] if op.is::<Dim>() => size_of(x, axis),
            [x] if op.is::<Rank>() => e.size(x.rank() as i64, Type::I64),
            [x, ref position @ ..] if op.is::<Extract>() => element_at(x, position),
            [element, x, ref position @ ..] if op.is::<Insert>() => {
                e.one(hlo::DynamicUpdateSlice::state(
                    x.id,
                    element.with_rank(x.rank())?.id,
                    &ids(position),
                ))
            }
            [x, sizes] if op.is::<Reshape>() => x.reshape(&measured(sizes, "its result")?),
            [x, ..] if let Some(expand) = op.get::<ExpandShape>() => {
                let sizes =
                    self.listed((expand.static_output_shape(), expand.output_shape()), frame)?;
                x.reshape(
                    &sizes
                        .iter()
                        .map(|size| size.measure("a size of its result"))
                        .collect::<Refined<Extents>>()?,
                )
            }
            [x] if let Some(collapse) = op.get::<CollapseShape>() => {
                let groups = groups::ranges(collapse.reassociation());
                x.reshape(&Extents::from_iter(
                    groups.map(|group| x.extents()[group].iter().product::<Extent>()),
                ))
            }
            [x, ..] if let Some(pad) = op.get::<Pad>() => self.padded(pad, x, frame),
            [x, ..] if op.is::<ExtractSlice>() => {
                let (spans, kept) =
                    (self.spans(op, frame)?, kept_axes(op, op.result(0).ty()).unwrap_or_default());
                slice(x, &spans)?
                    .reshape(&Extents::from_iter(kept.iter().map(|&axis| spans[axis].size)))
            }
            _ => self.inserted(op, operands[1], frame),
        }
    }

    /// A list of numbers, in which the `values` stand for those that are dynamic.
    pub(super) fn listed(
        &self,
        (numbers, values): (&[i64], ValueList<'_>),
        frame: &Frame,
    ) -> Refined<Vec<Array<'e>>> {
        let entry = |entry| match entry {
            Entry::Value(value) => Ok(self.e.array(frame.values.get(value.id))),
            Entry::Number(number) => self.e.size(number, Type::I64),
        };
        mixed::entries(numbers, values).map(entry).collect()
    }

    fn spans(&self, op: Op<'_>, frame: &Frame) -> Refined<Vec<Span<'e>>> {
        let [offsets, sizes, strides] = window::lists(op).map(|list| self.listed(list, frame));
        let span = |((offset, size), stride): ((_, Array<'e>), _)| {
            Ok(Span { offset, size: size.measure("a size of its slice")?, stride })
        };
        offsets?.into_iter().zip(sizes?).zip(strides?).map(span).collect()
    }

    /// `whole`, with the slice that `op` inserts.
    pub(super) fn inserted(
        &self,
        op: Op<'_>,
        whole: Array<'e>,
        frame: &Frame,
    ) -> Refined<Array<'e>> {
        let (e, spans) = (self.e, self.spans(op, frame)?);
        let shape = Extents::from_iter(spans.iter().map(|span| span.size));
        let mut part = e.array(frame.values.get(op.operand(0).id));
        for (axis, kept) in (0..).zip(kept_axes(op, op.operand(0).ty()).unwrap_or_default()) {
            part = part.of_size(axis, shape[kept], || {
                "a slice of size {0} does not fill a window of {1}".into()
            })?;
        }
        let part = part.reshape(&shape)?;
        for (axis, span) in spans.iter().enumerate() {
            span.check(whole, axis)?;
        }
        if spans.iter().all(Span::is_dense) {
            let starts = Vec::from_iter(spans.iter().map(|span| span.offset.id));
            return e.one(hlo::DynamicUpdateSlice::state(whole.id, part.id, &starts));
        }
        let grid = Grid::whole(e, &shape);
        let position = spans.iter().enumerate().map(|(axis, span)| span.at(grid.counter(axis)?));
        whole.scatter(points(&position.collect::<Refined<Vec<_>>>()?)?, part, None)
    }

    fn padded(&mut self, op: Pad<'m>, x: Array<'e>, frame: &mut Frame) -> Refined<Array<'e>> {
        let [low, high] =
            [(op.static_low(), op.low()), (op.static_high(), op.high())].map(|list| {
                self.listed(list, frame)?
                    .iter()
                    .map(|it| it.measure_signed("its padding"))
                    .collect::<Refined<Extents>>()
            });
        let (e, low, high) = (self.e, low?, high?);
        let pad = |x: Array<'e>, fill: Array<'e>| {
            e.one(hlo::Pad::state(x.id, fill.id, low.clone(), high.clone(), &vec![0; x.rank()]))
        };
        let shape = Extents::from_iter(
            (0..x.rank()).map(|axis| low[axis] + x.extents()[axis] + high[axis]),
        );
        let fill = self.generated(*op, &shape, frame)?;
        if fill.rank() == 0 {
            return pad(x, fill);
        }
        let is_inside = pad(e.full(x.extents(), 1.0, Type::I1)?, e.scalar(0.0, Type::I1)?)?;
        pad(x, x.number(0.0)?)?.when(is_inside, fill)
    }

    /// What the body of `op` yields at the positions of `shape`, to which it broadcasts.
    fn generated(&mut self, op: Op<'m>, shape: &[Extent], frame: &mut Frame) -> Refined<Array<'e>> {
        let (grid, body) = (Grid::whole(self.e, shape), op.region(0).entry());
        if !Grid::can_run(body) {
            return Err(unsupported(
                op,
                "its body may hold only arithmetic, `tensor.extract` and `scf.if`",
            ));
        }
        let counters =
            (0..shape.len()).map(|axis| grid.counter(axis)).collect::<Refined<Vec<_>>>()?;
        let yielded = self.across(&grid, body, &counters, frame)?[0];
        self.out.attribute_to(op);
        yielded.cast(as_tensor(op.result(0).ty()).element())
    }
}

impl<'e> Span<'e> {
    fn is_dense(&self) -> bool {
        self.size == 1 || held(self.stride).is_some_and(|stride| stride[0] == 1)
    }

    fn at(&self, counter: Array<'e>) -> Refined<Array<'e>> {
        counter.times(self.stride)?.plus(self.offset)
    }

    /// The start, the limit and the stride, if they do not depend on data and the stride is positive.
    fn range(&self) -> Option<(Extent, Extent, i64)> {
        let (start, stride) =
            (held(self.offset)?[0], held(self.stride)?[0].known().filter(|&it| it > 0)?);
        let length = if stride == 1 { self.size } else { ((self.size - 1) * stride + 1).max(0) };
        Some((start, start + length, stride))
    }

    fn check(&self, whole: Array<'e>, axis: usize) -> Refined<()> {
        self.range().map_or(Ok(()), |(start, limit, stride)| {
            whole.strided(axis as i64, start, limit, stride).map(drop)
        })
    }
}

fn slice<'e>(mut x: Array<'e>, spans: &[Span<'e>]) -> Refined<Array<'e>> {
    if spans.iter().all(Span::is_dense) && spans.iter().any(|span| span.range().is_none()) {
        let starts = Vec::from_iter(spans.iter().map(|span| span.offset.id));
        return x.e.one(hlo::DynamicSlice::state(
            x.id,
            &starts,
            spans.iter().map(|span| span.size).collect(),
        ));
    }
    for (axis, span) in (0..).zip(spans) {
        x = match span.range() {
            Some((start, limit, stride)) => x.strided(axis, start, limit, stride)?,
            None => x.take_within(axis, span.at(x.e.iota(&[span.size], 0, Type::I64)?)?)?,
        };
    }
    Ok(x)
}

/// The elements of `x` at indices that broadcast to one shape.
pub fn element_at<'e>(x: Array<'e>, position: &[Array<'e>]) -> Refined<Array<'e>> {
    if position.iter().any(|index| index.rank() > 0) {
        return x.gather_points(points(position)?);
    }
    x.e.one(hlo::DynamicSlice::state(x.id, &ids(position), Extents::filled(1, x.rank())))?.only()
}

/// The indices, side by side on a new last axis.
fn points<'e>(position: &[Array<'e>]) -> Refined<Array<'e>> {
    let shape = position[0]
        .e
        .broadcast_shapes(&Vec::from_iter(position.iter().map(|index| index.extents())))?;
    let columns = position.iter().map(|index| index.expand(&shape)?.unsqueeze(&[-1]));
    Array::concat(&columns.collect::<Refined<Vec<_>>>()?, -1)
}
