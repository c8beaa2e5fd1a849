//! Writes the ops that take positions from data, for parts of what they index.

use downhaul_builder::expr::{Expr, with_exprs};
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::attr::{AttrKind, Sizes};
use downhaul_ir::{Extent, Extents, Op, OpState, Type, ValueId, Values};

use super::Splitter;
use crate::analysis::other_axes;
use crate::partition::spread::Spread;

/// A dimension of the first operand that is divided, and in which a position picks one element.
#[derive(Clone, Copy)]
struct Picked {
    whole: i64,
    part: i64,
    offset: ValueId,
}

impl<'m> Splitter<'_, 'm> {
    /// Any other op is copied as it is.
    pub(super) fn indexed(&mut self, op: Op<'m>, spreads: &[Spread], mut state: OpState) -> Values {
        let [whole, part] = [op.operand(0).ty(), self.b.ty(state.operands[0])];
        let sizes = op.attr("slice_sizes").and_then(Sizes::read);
        if let Some(sizes) = &sizes {
            let fitted = sizes
                .iter()
                .zip(part.shape())
                .map(|(size, &most)| size.known().map_or(most, |size| size.min(most)));
            state =
                state.with_attr("slice_sizes", Sizes::write(fitted.map(Extent::from).collect()));
        }
        let is_single = |at: usize| match &sizes {
            Some(sizes) => sizes[at] == 1,
            None => {
                op.is::<hlo::Scatter>()
                    || op.is::<hlo::DynamicUpdateSlice>() && op.operand(1).shape()[at] == 1
            }
        };
        let mut picked = |at: usize| {
            let axes = Some(&spreads[0].dimensions[at])
                .filter(|axes| !axes.is_empty() && is_single(at))?;
            let (whole, part) = (whole.shape()[at], part.shape()[at]);
            Some(Picked { whole, part, offset: self.offset(axes, part) })
        };
        let mut each =
            |dimensions: &[i64]| Vec::from_iter(dimensions.iter().map(|&at| picked(at as usize)));

        if let Some(scatter) = op.get::<hlo::Scatter>() {
            let (numbers, at) = (scatter.scatter_dimension_numbers(), scatter.inputs().len());
            let picks = each(&numbers.scatter_dims_to_operand_dims);
            // What falls outside the part is dropped, like any update that is out of bounds.
            state.operands[at] =
                self.vectors(state.operands[at], numbers.index_vector_dim, &picks, false).0;
        } else if let Some(gather) = op.get::<hlo::Gather>() {
            let numbers = gather.dimension_numbers();
            let picks = each(&numbers.start_index_map);
            let (indices, is_here) =
                self.vectors(state.operands[1], numbers.index_vector_dim, &picks, true);
            state.operands[1] = indices;
            let batch = other_axes(gather.result().rank(), &[&numbers.offset_dims]);
            return self.term(op, state, is_here, &batch);
        } else if op.is::<hlo::DynamicSlice>() || op.is::<hlo::DynamicUpdateSlice>() {
            let (picks, first) =
                (each(&other_axes(whole.rank(), &[])), op.operands().len() - whole.rank());
            let is_here = self.scalars(&mut state.operands[first..], &picks);
            if op.is::<hlo::DynamicSlice>() {
                return self.term(op, state, is_here, &[]);
            }
            if let Some(is_here) = is_here {
                let (new, sizes) =
                    (state.operands[1], Extents::of(self.b.ty(state.operands[1]).extents()));
                let old = hlo::DynamicSlice::build(
                    &mut self.b,
                    state.operands[0],
                    &state.operands[2..],
                    sizes,
                );
                state.operands[1] = hlo::Select::build(&mut self.b, is_here, new, old);
            }
        }
        self.copy(op, state)
    }

    /// What `state` reads where it is here, and elsewhere what changes no sum.
    fn term(
        &mut self,
        op: Op<'m>,
        state: OpState,
        is_here: Option<ValueId>,
        along: &[i64],
    ) -> Values {
        let read = self.copy(op, state);
        let Some(is_here) = is_here else { return read };
        with_exprs(&mut self.b, &[read[0], is_here], |x| {
            vec![x[0].except(!x[1].broadcast(x[0].extents(), along), -0.0)]
        })
    }

    /// Makes the starts of a slice count from the part's own. Says whether it lies in the part.
    fn scalars(&mut self, starts: &mut [ValueId], picks: &[Option<Picked>]) -> Option<ValueId> {
        picks.iter().flatten().next()?;
        let made = with_exprs(&mut self.b, starts, |starts| {
            let (mut starts, is_here) = localized(starts, picks, true);
            starts.push(is_here);
            starts
        });
        starts.copy_from_slice(&made[..starts.len()]);
        made.last().copied()
    }

    /// The same for vectors of starts that lie along `dimension` of `indices`.
    fn vectors(
        &mut self,
        indices: ValueId,
        dimension: i64,
        picks: &[Option<Picked>],
        clamps: bool,
    ) -> (ValueId, Option<ValueId>) {
        if picks.iter().all(Option::is_none) {
            return (indices, None);
        }
        let made = with_exprs(&mut self.b, &[indices], |x| {
            let (all, dimension) = (x[0], dimension as usize);
            if dimension == all.rank() {
                let (starts, is_here) = localized(&[all], picks, clamps);
                return vec![starts[0], is_here];
            }
            let batch = [&all.extents()[..dimension], &all.extents()[dimension + 1..]].concat();
            let starts =
                (0..picks.len() as i64).map(|at| all.slice(dimension, at..at + 1).reshape(&batch));
            let (starts, is_here) = localized(&Vec::from_iter(starts), picks, clamps);
            vec![Expr::stack(&starts, dimension), is_here]
        });
        (made[0], Some(made[1]))
    }
}

/// Each of `starts` as an `i64` that counts from the part's own, and whether all lie in the part.
fn localized<'t>(
    starts: &[Expr<'t>],
    picks: &[Option<Picked>],
    clamps: bool,
) -> (Vec<Expr<'t>>, Expr<'t>) {
    let mut is_here = starts[0].full(starts[0].extents(), Type::I1, 1.0);
    let local = starts.iter().zip(picks).map(|(&start, pick)| {
        let start = if start.element() == Type::unsigned(64) { start.min(i64::MAX) } else { start };
        let mut start = start.to(Type::I64);
        if let Some(Picked { whole, part, offset }) = *pick {
            let [least, most] = if clamps { [0, whole - 1] } else { [-1, whole] };
            start = start.max(least).min(most) - start.sibling(offset).spread(start.extents());
            is_here = is_here & start.ge(0) & start.lt(part);
        }
        start
    });
    (local.collect(), is_here)
}
