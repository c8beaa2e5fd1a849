//! What every op of the dialect is, and the rules that follow from that.

use downhaul_ir::affine::AffineMap;
use downhaul_ir::{Block, Check, DYNAMIC, Op, Shape, Type, Types, Value, ValueList, require};

use super::{Loops, Yield};
use crate::rules::{ends_in, same_types, takes};

pub(super) const SHAPES: &str = "Each operand has a map from the loops to its dimensions. Each loop \
    is a dimension of some operand, and no map leaves its operand.";
pub(super) const BODY: &str =
    "The body takes an element of each operand, and yields one of each output.";
pub(super) const OUTPUTS: &str =
    "All outputs are tensors, each with a result of its type, or all are memrefs.";

/// Interface: the maps and the loops of an op that is well formed, or why it has none.
pub struct Structured(pub(super) fn(Op<'_>) -> Result<Loops, String>);

pub struct Nest<'m> {
    pub op: Op<'m>,
    /// For each input, and then each output.
    pub maps: Vec<AffineMap>,
    /// For each loop.
    pub reduces: Vec<bool>,
}

impl<'m> Nest<'m> {
    /// `None` unless the op is one of the dialect's nests. It must be valid.
    pub fn of(op: Op<'m>) -> Option<Self> {
        op.interface::<Structured>()?;
        Self::try_of(op).ok()
    }

    pub(super) fn try_of(op: Op<'m>) -> Result<Self, String> {
        let Structured(loops) = op.interface().ok_or("it is no nest")?;
        loops(op).map(|(maps, reduces)| Self { op, maps, reduces })
    }

    pub fn inputs(&self) -> ValueList<'m> {
        self.op.operand_group(0)
    }

    pub fn inits(&self) -> ValueList<'m> {
        self.op.operand_group(1)
    }

    pub fn body(&self) -> Block<'m> {
        self.op.region(0).entry()
    }

    /// The number of each operand, and of its dimension, that is just this loop.
    pub fn carriers(&self, of: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
        self.maps.iter().enumerate().flat_map(move |(operand, map)| {
            let axes = map.results.iter().enumerate().filter(move |(_, it)| it.dim() == Some(of));
            axes.map(move |(axis, _)| (operand, axis))
        })
    }

    /// The inputs whose elements are multiplied, if all that the nest does is to sum such products
    /// into its one output. They may be widened first.
    pub fn factors(&self) -> Option<[usize; 2]> {
        use crate::arith::{AddF, AddI, MulF, MulI};
        let (body, arguments) = (self.body(), self.body().arguments());
        let sum = body.yielded().first()?.op().filter(|it| it.is::<AddF>() || it.is::<AddI>())?;
        let total = arguments
            .iter()
            .next_back()
            .filter(|_| self.inits().len() == 1 && self.reduces.contains(&true))?;
        let term = [(0, 1), (1, 0)].into_iter().find(|&(at, _)| sum.operand(at) == total)?.1;
        let product = sum.operand(term).op().filter(|it| it.is::<MulF>() || it.is::<MulI>())?;
        let input = |factor| Some(self.input_behind(factor)?.0);
        Some([input(product.operand(0))?, input(product.operand(1))?])
    }

    /// The number of the input whose element `value` is, and the conversion between them, if any.
    pub fn input_behind(&self, value: Value<'m>) -> Option<(usize, Option<Op<'m>>)> {
        let cast =
            value.op().filter(|it| it.def().dialect() == "arith" && it.operands().len() == 1);
        let source = cast.map_or(value, |cast| cast.operand(0));
        let mut elements = self.body().arguments().iter().take(self.inputs().len());
        Some((elements.position(|element| element == source)?, cast))
    }
}

/// The loops of an op whose operands are scalars, or all have the output's dimensions.
pub(super) fn pointwise(op: Op<'_>) -> Loops {
    let rank = op.operand_group(1).first().map_or(0, Value::rank);
    let map =
        |operand: Value<'_>| AffineMap::picking(rank, 0..if is_scalar(operand) { 0 } else { rank });
    (op.operands().iter().map(map).collect(), vec![false; rank])
}

fn is_scalar(operand: Value<'_>) -> bool {
    !(operand.ty().is_tensor() || operand.ty().is_memref())
}

pub(super) fn outputs(op: Op<'_>) -> Types {
    op.operand_group(1).iter().map(Value::ty).filter(|ty| ty.is_tensor()).collect()
}

pub(super) fn check_shapes(op: Op<'_>) -> Check {
    let nest = Nest::try_of(op)?;
    let (count, loops) = (nest.maps.len(), nest.reduces.len());
    require!(
        count == op.operands().len(),
        "there are {count} maps for {} operands",
        op.operands().len()
    )?;
    for (operand, map) in op.operands().iter().zip(&nest.maps) {
        let rank = if is_scalar(operand) { 0 } else { operand.rank() };
        let fits = map.dims == loops && map.symbols == 0 && map.results.len() == rank;
        require!(fits, "{map} does not lead from {loops} loops to {}", operand.ty())?;
    }
    let mut last = Shape::new();
    for of in 0..loops {
        let sizes =
            Shape::from_iter(nest.carriers(of).map(|(at, axis)| op.operand(at).shape()[axis]));
        require!(!sizes.is_empty(), "no operand has d{of} as a dimension")?;
        let mut known = sizes.into_iter().filter(|&size| size != DYNAMIC);
        let size = known.next();
        known.try_for_each(|other| {
            require!(Some(other) == size, "d{of} is both {} and {other}", size.unwrap_or(0))
        })?;
        last.push(size.map_or(DYNAMIC, |size| size - 1));
    }
    for (operand, map) in op.operands().iter().zip(&nest.maps).filter(|_| !last.contains(&-1)) {
        for (index, &size) in map.results.iter().zip(operand.shape()) {
            let is_known =
                size != DYNAMIC && (0..loops).all(|of| last[of] != DYNAMIC || !index.uses(of));
            let ends = [index.at(&vec![0; loops]), index.at(&last)];
            let fits =
                !is_known || ends.iter().all(|end| end.is_some_and(|end| (0..size).contains(&end)));
            require!(fits, "`{index}` leaves a dimension of size {size} of {}", operand.ty())?;
        }
    }
    Ok(())
}

pub(super) fn check_body(op: Op<'_>) -> Check {
    let element =
        |operand: Value<'_>| if is_scalar(operand) { operand.ty() } else { operand.ty().element() };
    takes(op.region(0), &Types::from_iter(op.operands().iter().map(element)))?;
    ends_in(op.region(0), Yield::DEF, &Types::from_iter(op.operand_group(1).iter().map(element)))
}

pub(super) fn check_outputs(op: Op<'_>) -> Check {
    let has = |kind: fn(Type) -> bool| op.operands().iter().any(|operand| kind(operand.ty()));
    require!(!(has(Type::is_tensor) && has(Type::is_memref)), "it mixes tensors and memrefs")?;
    same_types("the results are", &op.results().types(), &outputs(op))
}
