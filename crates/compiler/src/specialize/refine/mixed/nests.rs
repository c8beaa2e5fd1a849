//! The `linalg` dialect. A nest becomes, by preference: a product, a convolution or a pooling; its
//! body on whole tensors, with reductions; or a loop over as few of its dimensions as need one.

use downhaul_dialects::arith::*;
use downhaul_dialects::linalg::Nest;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Dense, Extent, Extents, Op, RegionId, Type, Value};

use super::super::Refiner;
use super::super::output::{Array, Emitter, Refined};
use super::super::symbols::Frame;
use super::control::Counter;
use super::grid::Grid;
use super::{as_tensor, products, scalars};

/// An associative op by which a body adds a term to an output, which it reads nowhere else.
#[derive(Clone, Copy)]
pub struct Accumulation<'m> {
    op: Op<'m>,
    pub term: Value<'m>,
    /// The bits of the element that changes nothing.
    neutral: u64,
}

impl<'m> Accumulation<'m> {
    pub fn of(nest: &Nest<'m>, output: usize) -> Option<Self> {
        let (total, next) = (
            nest.body().arguments().at(nest.inputs().len() + output),
            nest.body().yielded().at(output),
        );
        let op =
            next.op().filter(|op| op.operands().len() == 2 && op.block() == Some(nest.body()))?;
        let term = op.operand(1 - op.operands().iter().position(|operand| operand == total)?);
        let mut uses = 0;
        nest.op.walk(&mut |user| {
            uses += user.operands().iter().filter(|&it| it == total || it == next).count()
        });
        let element = as_tensor(total.ty()).element();
        let (lowest, float) = (1 << (element.bits()?.min(64) - 1), |number| {
            Some(element.float_format()?.encode(number))
        });
        let neutral = match () {
            () if [AddF::DEF, AddI::DEF, OrI::DEF, XOrI::DEF, MaxUI::DEF].contains(&op.def()) => 0,
            () if op.is::<AndI>() || op.is::<MinUI>() => u64::MAX,
            () if op.is::<MulI>() => 1,
            () if op.is::<MaxSI>() => lowest,
            () if op.is::<MinSI>() => !lowest,
            () if op.is::<MulF>() => float(1.0)?,
            () if op.is::<MaximumF>() => float(f64::NEG_INFINITY)?,
            () if op.is::<MinimumF>() => float(f64::INFINITY)?,
            () if op.is::<MaxNumF>() || op.is::<MinNumF>() => float(f64::NAN)?,
            () => return None,
        };
        // The narrowest floats lack some of those numbers.
        (uses == 2 && (element.is_integer() || element.bits()? > 8)).then_some(Self {
            op,
            term,
            neutral,
        })
    }

    pub fn apply<'e>(self, a: Array<'e>, b: Array<'e>) -> Refined<Array<'e>> {
        Ok(scalars::translate(a.e, self.op, &[a, b])?[0])
    }

    /// The initial value and the body of a reduction.
    pub fn reducer(self, e: Emitter<'_>) -> Refined<(Array<'_>, RegionId)> {
        let ty = as_tensor(self.term.ty());
        let body = e.region(&[ty; 2], |pair| Ok(vec![self.apply(pair[0], pair[1])?]))?;
        Ok((e.dense(Dense::from_bits(ty, [self.neutral]))?, body))
    }
}

impl<'m, 'e> Refiner<'m, 'e> {
    pub(super) fn nest(
        &mut self,
        op: Op<'m>,
        operands: &[Array<'e>],
        frame: &mut Frame,
    ) -> Refined<Vec<Array<'e>>> {
        let (e, nest) = (self.e, Nest::of(op).expect("the other ops stand inside a nest"));
        let (sizes, operands) = agreed(&nest, operands)?;
        let (inputs, inits) = operands.split_at(nest.inputs().len());
        if sizes.contains(&Extent::ZERO) {
            return Ok(inits.to_vec());
        }
        if let Some(result) = products::recognize(&nest, &sizes, &operands)? {
            return Ok(vec![result]);
        }
        let (serial, whole, one) =
            (serial_loops(&nest), Grid::whole(e, &sizes), e.scalar(1.0, Type::I64)?);
        if serial.is_empty() {
            return self.pass(&nest, &whole, [inputs, inits], true, frame);
        }
        let counter =
            |&of: &usize| Counter::new(one.number(0.0)?, e.size(sizes[of], Type::I64)?, one);
        Counter::sweep(
            &serial.iter().map(counter).collect::<Refined<Vec<_>>>()?,
            one,
            inits,
            |counters, outputs| {
                let mut grid = whole.clone();
                serial.iter().zip(counters).for_each(|(&of, counter)| grid.fix(of, counter));
                self.pass(&nest, &grid, [inputs, outputs], false, frame)
            },
        )
    }

    /// The outputs after all points of `grid`. If it `reduces`, several may share an element.
    fn pass(
        &mut self,
        nest: &Nest<'m>,
        grid: &Grid<'e>,
        [inputs, outputs]: [&[Array<'e>]; 2],
        reduces: bool,
        frame: &mut Frame,
    ) -> Refined<Vec<Array<'e>>> {
        let elements = inputs
            .iter()
            .chain(outputs)
            .zip(&nest.maps)
            .map(|(&operand, map)| grid.read(operand, map));
        let elements = elements.collect::<Refined<Vec<_>>>()?;
        let yielded = self.across(grid, nest.body(), &elements, frame)?;
        self.out.attribute_to(nest.op);
        let output = |(at, mut value): (usize, Array<'e>)| {
            let (map, axes) = (&nest.maps[inputs.len() + at], reduced_loops(nest, at));
            if let Some(sum) = Accumulation::of(nest, at).filter(|_| reduces && !axes.is_empty()) {
                let terms = self.e.array(frame.values.get(sum.term.id)).broadcast(&grid.shape)?;
                let ((neutral, body), axes) =
                    (sum.reducer(self.e)?, Vec::from_iter(axes.iter().map(|&of| of as i64)));
                let total =
                    self.e.one(hlo::Reduce::state(&[terms.id], &[neutral.id], &axes, body))?;
                value = sum.apply(elements[inputs.len() + at], total.unsqueeze(&axes)?)?;
            }
            grid.write(outputs[at], map, value)
        };
        yielded.into_iter().enumerate().map(output).collect()
    }
}

/// The size of each loop, and the operands with those sizes, which a run checks.
fn agreed<'e>(nest: &Nest<'_>, operands: &[Array<'e>]) -> Refined<(Extents, Vec<Array<'e>>)> {
    let (mut sizes, mut operands) = (Extents::default(), operands.to_vec());
    for of in 0..nest.reduces.len() {
        let axes = nest.carriers(of);
        let size = axes
            .clone()
            .map(|(at, axis)| operands[at].extents()[axis])
            .min_by_key(|size| size.weight())
            .unwrap_or_default();
        for (at, axis) in axes {
            operands[at] = operands[at]
                .of_size(axis as i64, size, || format!("d{of} is both {{0}} and {{1}}"))?;
        }
        sizes.push(size);
    }
    Ok((sizes, operands))
}

/// The loops that are no dimension of an output.
fn reduced_loops(nest: &Nest<'_>, output: usize) -> Vec<usize> {
    let map = &nest.maps[nest.inputs().len() + output];
    (0..map.dims).filter(|&of| !map.results.iter().any(|it| it.dim() == Some(of))).collect()
}

/// The loops whose trips have to run one after another.
fn serial_loops(nest: &Nest<'_>) -> Vec<usize> {
    let (all, outputs) = (0..nest.reduces.len(), 0..nest.inits().len());
    let is_whole = outputs
        .clone()
        .all(|at| reduced_loops(nest, at).is_empty() || Accumulation::of(nest, at).is_some());
    let reduced = Vec::from_iter(
        all.clone().filter(|of| outputs.clone().any(|at| reduced_loops(nest, at).contains(of))),
    );
    let are_blocks = |serial: &[usize]| {
        nest.maps[nest.inputs().len()..]
            .iter()
            .all(|map| Grid::block(map, |of| serial.contains(&of)).is_some())
    };
    match Grid::can_run(nest.body()) {
        true if is_whole && are_blocks(&[]) => Vec::new(),
        true if are_blocks(&reduced) => reduced,
        _ => all.collect(),
    }
}
