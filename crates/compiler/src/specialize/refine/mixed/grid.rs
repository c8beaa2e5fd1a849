//! Evaluates a scalar body at all points of some loops at once.
//!
//! Each value of the body becomes a tensor with an axis for each loop, of size 1 where it does not
//! vary, or a scalar if it varies nowhere.

use downhaul_builder::{ids, shorthands};
use downhaul_dialects::{cf, linalg, scf, stablehlo as hlo, tensor};
use downhaul_ir::affine::{AffineExpr, AffineMap};
use downhaul_ir::{Block, Extent, Extents, Op, Type, Value};

use super::super::Refiner;
use super::super::output::{Array, Emitter, Refined};
use super::super::symbols::Frame;
use super::{scalars, shapes, tensors};

#[derive(Clone)]
pub struct Grid<'e> {
    e: Emitter<'e>,
    /// The size of a loop that is fixed counts as 1.
    pub shape: Extents,
    /// The counters of the loops that run outside, one trip at a time.
    fixed: Vec<Option<Array<'e>>>,
    /// The points at which the current branch runs.
    mask: Option<Array<'e>>,
}

impl<'e> Grid<'e> {
    pub fn whole(e: Emitter<'e>, sizes: &[Extent]) -> Self {
        Self { e, shape: Extents::of(sizes), fixed: vec![None; sizes.len()], mask: None }
    }

    pub fn fix(&mut self, of: usize, counter: Array<'e>) {
        (self.shape[of], self.fixed[of]) = (Extent::ONE, Some(counter));
    }

    /// Whether a body can be evaluated at more than one point at a time.
    pub fn can_run(body: Block<'_>) -> bool {
        body.body().all(is_lanewise)
    }

    pub fn counter(&self, of: usize) -> Refined<Array<'e>> {
        self.fixed[of].map_or_else(|| self.e.iota(&self.spanning(&[of]), of as i64, Type::I64), Ok)
    }

    /// The shape of a value that varies along just these loops.
    fn spanning(&self, loops: &[usize]) -> Extents {
        let size = |(of, &size)| if loops.contains(&of) { size } else { Extent::ONE };
        self.shape.iter().enumerate().map(size).collect()
    }

    fn index(&self, expr: &AffineExpr) -> Refined<Array<'e>> {
        scalars::evaluate(self.e, expr, self.shape.len(), |of| self.counter(of))
    }

    /// If the elements that `map` picks form a block: the loop along each axis, unless it has one element.
    pub fn block(map: &AffineMap, is_fixed: impl Fn(usize) -> bool) -> Option<Vec<Option<usize>>> {
        let mut taken = vec![false; map.dims];
        let along = |expr: &AffineExpr| match expr.dim() {
            _ if (0..map.dims).all(|of| is_fixed(of) || !expr.uses(of)) => Some(None),
            Some(of) if !std::mem::replace(&mut taken[of], true) => Some(Some(of)),
            _ => None,
        };
        map.results.iter().map(along).collect()
    }

    /// The element of `x` that `map` picks at each point.
    pub fn read(&self, mut x: Array<'e>, map: &AffineMap) -> Refined<Array<'e>> {
        let Some(axes) = Self::block(map, |of| self.fixed[of].is_some()) else {
            return tensors::element_at(
                x,
                &map.results.iter().map(|it| self.index(it)).collect::<Refined<Vec<_>>>()?,
            );
        };
        if let Some((starts, sizes)) = self.window(x, map, &axes)? {
            x = self.e.one(hlo::DynamicSlice::state(x.id, &ids(&starts), sizes))?;
        }
        let loops = Vec::from_iter(axes.into_iter().flatten());
        if loops.is_empty() {
            return x.only();
        }
        let sizes = Extents::from_iter(loops.iter().map(|&of| self.shape[of]));
        x.reshape(&sizes)?.transpose(&sorting(&loops))?.reshape(&self.spanning(&loops))
    }

    /// `x`, with `value` in the block that `map` picks.
    pub fn write(&self, x: Array<'e>, map: &AffineMap, value: Array<'e>) -> Refined<Array<'e>> {
        let axes = Self::block(map, |of| self.fixed[of].is_some())
            .expect("an output is written in blocks");
        let loops = Vec::from_iter(axes.iter().copied().flatten());
        let order = sorting(&loops);
        let sorted = Extents::from_iter(order.iter().map(|&at| self.shape[loops[at as usize]]));
        let part = value
            .broadcast(&self.spanning(&loops))?
            .reshape(&sorted)?
            .transpose(&shorthands::inverse(&order))?;
        match self.window(x, map, &axes)? {
            Some((starts, sizes)) => self.e.one(hlo::DynamicUpdateSlice::state(
                x.id,
                part.reshape(&sizes)?.id,
                &ids(&starts),
            )),
            None => part.reshape(x.extents()),
        }
    }

    /// The starts and the sizes of a block, unless it is all of `x`.
    fn window(
        &self,
        x: Array<'e>,
        map: &AffineMap,
        axes: &[Option<usize>],
    ) -> Refined<Option<(Vec<Array<'e>>, Extents)>> {
        let sizes = Extents::from_iter(
            axes.iter().map(|along| along.map_or(Extent::ONE, |of| self.shape[of])),
        );
        if sizes[..] == *x.extents() {
            return Ok(None);
        }
        let start = |(along, expr): (&Option<usize>, _)| match along {
            Some(_) => self.e.scalar(0.0, Type::I64),
            None => self.index(expr),
        };
        Ok(Some((axes.iter().zip(&map.results).map(start).collect::<Refined<_>>()?, sizes)))
    }
}

/// The order of axes that sorts their labels.
fn sorting(labels: &[usize]) -> Vec<i64> {
    let mut order = Vec::from_iter(0..labels.len() as i64);
    order.sort_by_key(|&at| labels[at as usize]);
    order
}

fn is_lanewise(op: Op<'_>) -> bool {
    let is_scalar = |value: Value<'_>| value.ty().element() == value.ty();
    let is_known = match op.def().dialect() {
        "affine" | "arith" | "math" => true,
        _ if op.is::<scf::If>() => {
            op.regions().flat_map(|region| region.blocks()).all(Grid::can_run)
        }
        _ => [tensor::Extract::DEF, tensor::Dim::DEF, linalg::Index::DEF, cf::Assert::DEF]
            .contains(&op.def()),
    };
    is_known && op.results().iter().all(is_scalar)
}

impl<'m, 'e> Refiner<'m, 'e> {
    /// What `body` yields at each point. Unless the grid [can run](Grid::can_run) it, there must be only one.
    pub(super) fn across(
        &mut self,
        grid: &Grid<'e>,
        body: Block<'m>,
        arguments: &[Array<'e>],
        frame: &mut Frame,
    ) -> Refined<Vec<Array<'e>>> {
        frame.values.insert_all(body.arguments().ids, &ids(arguments));
        for op in body.body() {
            self.out.attribute_to(op);
            let operands = self.arrays(op.operands().ids, frame);
            let results = match operands[..] {
                _ if !is_lanewise(op) => self.op(op, frame)?,
                [] if let Some(index) = op.get::<linalg::Index>() => {
                    vec![grid.counter(index.dim() as usize)?]
                }
                [x, axis] if op.is::<tensor::Dim>() => vec![shapes::size_of(x, axis)?],
                [x, ref position @ ..] if op.is::<tensor::Extract>() => {
                    vec![tensors::element_at(x, position)?]
                }
                [condition] if op.is::<scf::If>() => {
                    self.both_branches(grid, op, condition, frame)?
                }
                [holds] if op.is::<cf::Assert>() => {
                    let holds = holds.maybe(|holds, mask| holds.or(mask.inverted()?), grid.mask)?;
                    shapes::require(holds.broadcast(&grid.shape)?, op).map(|()| Vec::new())?
                }
                _ => scalars::translate(self.e, op, &operands)?,
            };
            frame.values.insert_all(op.results().ids, &ids(&results));
        }
        Ok(self.arrays(body.yielded().ids, frame))
    }

    fn both_branches(
        &mut self,
        grid: &Grid<'e>,
        op: Op<'m>,
        condition: Array<'e>,
        frame: &mut Frame,
    ) -> Refined<Vec<Array<'e>>> {
        let mut yielded = [Vec::new(), Vec::new()];
        for (at, runs) in [condition, condition.inverted()?]
            .into_iter()
            .enumerate()
            .filter(|it| !op.region(it.0).is_empty())
        {
            let grid = Grid { mask: Some(runs.maybe(Array::and, grid.mask)?), ..grid.clone() };
            yielded[at] = self.across(&grid, op.region(at).entry(), &[], frame)?;
        }
        yielded[0].iter().zip(&yielded[1]).map(|(yes, &no)| yes.when(condition, no)).collect()
    }
}
