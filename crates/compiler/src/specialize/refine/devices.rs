//! Refines the ops whose sizes depend on a number of devices.

use downhaul_builder::ids;
use downhaul_dialects::sdy::{ManualComputation, Sharding};
use downhaul_dialects::stablehlo::{self as hlo, process_groups};
use downhaul_ir::{Op, OpState, Shape, Type, Types};

use super::Refiner;
use super::calls::Fact;
use super::output::{Array, Fault, Refined};
use super::symbols::{Frame, as_declared};
use crate::analysis::processes::Grid;
use crate::specialize::devices::needs_fixed_sizes;

impl<'m, 'e> Refiner<'m, 'e> {
    pub(super) fn manual_computation(
        &mut self,
        op: ManualComputation<'m>,
        operands: &[Array<'e>],
    ) -> Refined<Vec<Array<'e>>> {
        let resized = |ty: Type, sharding: &Sharding, size: fn(i64, i64) -> Option<i64>| {
            if ty.is_open() {
                return Err(needs_fixed_sizes(*op).into());
            }
            let sizes = ty.shape().iter().zip(op.counts(sharding)).map(|(&at, count)| {
                size(at, count)
                    .ok_or_else(|| Fault::Unfit(format!("{count} devices cannot share a {ty}")))
            });
            let sizes = sizes.collect::<Refined<Shape>>()?;
            Ok(if sizes.is_empty() { ty } else { Type::tensor(&sizes, ty.element()) })
        };
        let part = |(whole, sharding): (&Array<'e>, _)| {
            resized(whole.ty, sharding, |size, count| (size % count == 0).then(|| size / count))
        };
        let parts =
            operands.iter().zip(&op.in_shardings().0).map(part).collect::<Refined<Types>>()?;
        let (original, (region, block)) =
            (op.body().entry(), self.e.edit(|b| b.open_region(&parts)));
        let yielded = self.out.inside(block, || {
            let (frame, arguments) = (&mut Frame::default(), self.e.edit(|b| b.arguments(block)));
            for ((old, new), &whole) in original.arguments().iter().zip(arguments).zip(operands) {
                // JAX passes the sizes in as operands.
                let new = self.e.array(new);
                let new = if new.ty == whole.ty { Fact::of(whole).or(new) } else { new };
                frame.values.insert(old.id, as_declared(new, old.ty())?.id);
            }
            let yielded = self.block(original, frame)?;
            self.terminate(original, &ids(&yielded));
            Ok::<_, Fault>(yielded)
        })?;
        let whole =
            |(part, sharding): (&Array<'e>, _)| resized(part.ty, sharding, i64::checked_mul);
        let wholes =
            yielded.iter().zip(&op.out_shardings().0).map(whole).collect::<Refined<Types>>()?;
        let mut state = OpState::like(*op, &ids(operands)).with_results(&wholes);
        state.regions = vec![region].into();
        self.out.attribute_to(*op);
        self.e.many(state)
    }
}

/// The results of an `all_gather` or a `reduce_scatter` of operands with fixed sizes.
pub fn regrouped(op: Op<'_>, operands: &[Type]) -> Option<Types> {
    let gathered = op.get().map(hlo::AllGather::all_gather_dim);
    let axis = gathered.or(op.get().map(hlo::ReduceScatter::scatter_dimension))? as usize;
    let Grid { replicas, partitions } = Grid::of(op.module);
    let members = process_groups(op, [replicas, partitions]).ok()?.first()?.len().max(1) as i64;
    let result = |(operand, declared): (&Type, Type)| {
        let mut shape = Shape::from(operand.is_static().then(|| operand.shape())?);
        let size = shape.get_mut(axis)?;
        *size = if gathered.is_some() { size.checked_mul(members)? } else { *size / members };
        Some(Type::tensor(&shape, declared.element()))
    };
    operands.iter().zip(op.results().types()).map(result).collect()
}
