//! The ops that change a sharding in one stated way. The value stays what it is.

use downhaul_ir::decl::one;
use downhaul_ir::{Check, Op, OpDef, op, require};

use super::attrs::*;
use super::{TENSOR, keeps_type};

pub const OPS: &[&OpDef] = &[
    AllGather::DEF,
    AllSlice::DEF,
    AllToAll::DEF,
    CollectivePermute::DEF,
    AllReduce::DEF,
    ReduceScatter::DEF,
    ShardedToUnreduced::DEF,
    ReplicatedToUnreduced::DEF,
];

/// Declares ops from a tensor to the same tensor with the sharding `out_sharding`.
macro_rules! collectives {
    ($(
        $(#[$doc:meta])* $name:literal $view:ident { $($attrs:tt)* } $syntax:literal
        $rule:literal => $check:expr;
    )*) => {op! {$(
        $(#[$doc])*
        $name $view(tensor: TENSOR) { $($attrs)* out_sharding: Short<Sharding> } -> (result: TENSOR)
        traits(PURE)
        syntax $syntax
        infer(|op| one(op.tensor().ty()))
        requires {
            sharding "`out_sharding` suits the tensor." => |op| op.out_sharding().suits(op.tensor().ty(), *op),
            axes $rule => $check,
        }
        ensures { result "The result has the operand's type." => |op| keeps_type(*op), }
    )*}};
}

collectives! {
    /// Joins the parts along the last axes of each dimension.
    "sdy.all_gather" AllGather { gathering_axes: Short<AxesOfEach>, }
    "$gathering_axes $tensor out_sharding=$out_sharding $attrs : $type(tensor, result)"
    "Each dimension loses its `gathering_axes`." => |op| changes(*op, &op.gathering_axes().0, &[]);

    /// Divides each dimension by further axes, which needs no exchange.
    "sdy.all_slice" AllSlice { slicing_axes: Short<AxesOfEach>, }
    "$slicing_axes $tensor out_sharding=$out_sharding $attrs : $type(tensor, result)"
    "Each dimension gains its `slicing_axes`." => |op| changes(*op, &[], &op.slicing_axes().0);

    /// Moves the last axes of some dimensions to others.
    "sdy.all_to_all" AllToAll { params: Short<Moves>, }
    "$params $tensor out_sharding=$out_sharding $attrs : $type(tensor, result)"
    "The axes move as `params` says, which names no dimension twice." => |op| moves(op);

    /// Deals the same parts to other devices.
    "sdy.collective_permute" CollectivePermute {}
    "$tensor out_sharding=$out_sharding $attrs : $type(tensor, result)"
    "Each dimension keeps its number of parts." => |op| keeps_parts(op);

    /// Combines the terms that the devices along some axes hold.
    "sdy.all_reduce" AllReduce { reduction_op: Reduction = Reduction::Sum, reduction_axes: Short<Axes>, }
    "$($reduction_op )?$reduction_axes $tensor out_sharding=$out_sharding $attrs : $type(tensor, result)"
    "The dimensions keep their axes, and the result is the same along `reduction_axes`." => |op| {
        let out = op.out_sharding();
        let used = out.dimensions.iter().flat_map(|dimension| &dimension.axes).chain(&out.unreduced.0);
        grid_of(*op).check_axes(used.chain(&op.reduction_axes().0))?;
        grid_of(*op).check_set(op.reduction_axes())?;
        combines_by(*op, op.reduction_op())?;
        changes(*op, &[], &[])
    };

    /// An `all_reduce`, and then an `all_slice` by the same axes.
    "sdy.reduce_scatter" ReduceScatter {
        reduction_op: Reduction = Reduction::Sum, reduce_scatter_axes: Short<AxesOfEach>,
    }
    "$($reduction_op )?$reduce_scatter_axes $tensor out_sharding=$out_sharding $attrs : $type(tensor, result)"
    "Each dimension gains its `reduce_scatter_axes`." => |op| {
        combines_by(*op, op.reduction_op())?;
        changes(*op, &[], &op.reduce_scatter_axes().0)
    };

    /// Makes each part a term of the whole, with zeros around it.
    "sdy.sharded_to_unreduced" ShardedToUnreduced { axes: Short<AxesOfEach>, }
    "$axes $tensor out_sharding=$out_sharding $attrs : $type(tensor, result)"
    "Each dimension loses its `axes`, which become unreduced." => |op| {
        op.axes().0.iter().try_for_each(|axes| are_unreduced(axes, op.out_sharding()))?;
        changes(*op, &op.axes().0, &[])
    };

    /// Makes copies into terms, of which all but one are zero.
    "sdy.replicated_to_unreduced" ReplicatedToUnreduced { axes: Short<Axes>, }
    "$axes $tensor out_sharding=$out_sharding $attrs : $type(tensor, result)"
    "The dimensions keep their axes, and `axes` become unreduced." => |op| {
        grid_of(*op).check_axes(&op.axes().0)?;
        grid_of(*op).check_set(op.axes())?;
        are_unreduced(op.axes(), op.out_sharding())?;
        changes(*op, &[], &[])
    };
}

fn out_sharding(op: Op<'_>) -> &Sharding {
    op.attr("out_sharding").and_then(Sharding::of).expect("the op is well formed")
}

fn grid_of(op: Op<'_>) -> &Grid {
    out_sharding(op).grid(op).expect("the sharding suits its tensor")
}

/// Some axes with neighbouring parts joined, so that parts compare equal to their whole.
fn joined<'a>(grid: &Grid, axes: impl IntoIterator<Item = &'a Axis>) -> Vec<(usize, i64, i64)> {
    let mut joined: Vec<(usize, i64, i64)> = Vec::new();
    for (position, [before, size]) in axes.into_iter().filter_map(|axis| grid.find(axis)) {
        match joined.last_mut() {
            Some(last) if (last.0, last.2) == (position, before) => last.2 *= size,
            _ => joined.push((position, before, before.saturating_mul(size))),
        }
    }
    joined
}

/// From the operand's sharding to the result's, the dimensions have `lost` and `gained` last axes.
/// An empty list stands for none at all.
fn changes(op: Op<'_>, lost: &[Axes], gained: &[Axes]) -> Check {
    let (grid, after, none) = (grid_of(op), out_sharding(op), Axes::default());
    let rank = after.dimensions.len();
    for lists in [lost, gained].into_iter().filter(|lists| !lists.is_empty()) {
        require!(lists.len() == rank, "{} lists of axes are given for rank {rank}", lists.len())?;
        grid.check_axes(lists.iter().flat_map(|axes| &axes.0))?;
        lists.iter().try_for_each(|axes| grid.check_merged(&axes.0))?;
    }
    let Some(before) = Sharding::stated_for(op.operand(0)) else {
        return require!(
            lost.iter().all(|axes| axes.0.is_empty()),
            "the operand states no sharding"
        );
    };
    let is_whole = |one: &Sharding| one.dimensions.iter().all(|part| part.axes.is_empty());
    let share_mesh = before.grid(op) == Some(grid) || is_whole(before) || is_whole(after);
    require!(
        share_mesh,
        "the operand has the mesh {}, and the result {}",
        before.mesh,
        after.mesh
    )?;
    for (at, (old, new)) in before.dimensions.iter().zip(&after.dimensions).enumerate() {
        let [lost, gained] = [lost, gained].map(|lists| &lists.get(at).unwrap_or(&none).0);
        let agree = joined(grid, old.axes.iter().chain(gained))
            == joined(grid, new.axes.iter().chain(lost));
        require!(agree, "dimension {at} goes from {old} to {new}")?;
    }
    Ok(())
}

fn moves(op: AllToAll<'_>) -> Check {
    let rank = op.tensor().rank();
    let (mut lost, mut is_named) = (vec![Axes::default(); rank], vec![false; rank]);
    let mut gained = lost.clone();
    require!(!op.params().0.is_empty(), "nothing moves")?;
    for (axes, ends) in &op.params().0 {
        for (&end, lists) in ends.iter().zip([&mut lost, &mut gained]) {
            let named = is_named.get_mut(end as usize);
            let named = named.ok_or_else(|| format!("the tensor has no dimension {end}"))?;
            require!(!std::mem::replace(named, true), "dimension {end} is named twice")?;
            lists[end as usize] = axes.clone();
        }
    }
    changes(*op, &lost, &gained)
}

fn keeps_parts(op: CollectivePermute<'_>) -> Check {
    let counts = |sharding: &Sharding| {
        let grid = sharding.grid(*op)?;
        let size = |axis: &Axis| grid.find(axis).map_or(1, |(_, [_, size])| size);
        let count = |axes: &[Axis]| axes.iter().map(size).fold(1, i64::saturating_mul);
        Some(Vec::from_iter(sharding.dimensions.iter().map(|dimension| count(&dimension.axes))))
    };
    let before = Sharding::stated_for(op.tensor()).and_then(counts);
    let Some((before, after)) = before.zip(counts(op.out_sharding())) else { return Ok(()) };
    require!(before == after, "the dimensions go from {before:?} parts to {after:?}")
}

fn combines_by(op: Op<'_>, reduction: Reduction) -> Check {
    let terms = Sharding::stated_for(op.operand(0)).filter(|terms| !terms.unreduced.0.is_empty());
    let other = terms.filter(|terms| terms.reduction != reduction);
    other.map_or(Ok(()), |terms| Err(format!("the terms of {terms} need another reduction")))
}

fn are_unreduced(axes: &Axes, sharding: &Sharding) -> Check {
    let is_unreduced = |axis: &Axis| sharding.unreduced.0.iter().any(|one| one.name == axis.name);
    let are_all = axes.0.iter().all(is_unreduced) && sharding.reduction == Reduction::Sum;
    require!(are_all, "{axes} are not terms of a sum in {sharding}")
}
