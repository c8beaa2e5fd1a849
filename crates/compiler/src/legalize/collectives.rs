//! Collectives among several devices become exchanges of bytes, with ordinary ops around them.
//!
//! Terms are combined by the op's own region, in the order of the group. So every device of a group
//! gets the same bits, whenever the others arrive.

use downhaul_builder::expr::{Expr, formulas, resized};
use downhaul_dialects::stablehlo::{self as hlo, process_groups};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Dense, Extent, Op, RegionId, Type, Value};
use downhaul_runtime::{Exchange, Party};

use super::foreign;
use crate::analysis::other_axes;
use crate::analysis::processes::Grid;
use crate::{build, cost};

/// More terms than this are combined in pairs first.
const MOST_TERMS_IN_TURN: i64 = 16;

/// Who exchanges with whom.
struct Groups {
    grid: Grid,
    members: Vec<Vec<usize>>,
    /// Of the largest.
    size: i64,
    /// Of the op. Without one, terms are added.
    region: Option<RegionId>,
}

pub fn rule(op: Op<'_>) -> Option<Rewrite> {
    let groups = groups_of(op)?.ok()?;
    let region_type =
        |op: Op<'_>| Some(op.regions().next()?.entry().arguments().at(0).ty().element());
    let (term, count) = (region_type(op), op.results().len());
    let [gathered, scattered, split, joined] =
        ["all_gather_dim", "scatter_dimension", "split_dimension", "concat_dimension"]
            .map(|name| op.attr(name).and_then(|axis| axis.as_int()).unwrap_or(0) as usize);
    let def = op.def();
    formulas(op, move |operands| {
        let terms = operands[..count].iter().map(|&x| term.map_or(x, |term| x.to(term)));
        let root = |number| operands.get(count).map(|roots| roots.at(number));
        let each = terms.enumerate().map(|(number, x)| match def {
            def if def == hlo::AllGather::DEF => unstack(groups.gather(x), gathered),
            def if def == hlo::AllToAll::DEF => unstack(groups.deal(x, split), joined),
            def if def == hlo::ReduceScatter::DEF => groups.combine(groups.deal(x, scattered)),
            def if def == hlo::CollectivePermute::DEF => groups.pass_on(x, 1),
            def if def == hlo::CollectiveBroadcast::DEF => match root(number) {
                Some(root) => groups.gather(x).pick(0, groups.checked(root)).reshape(x.extents()),
                None => groups.pass_on(x, 0),
            },
            def if def == hlo::CollectiveReduce::DEF => {
                let root =
                    root(number).map_or(x.full(&[], Type::I32, 0.0), |root| groups.checked(root));
                let position = groups.of_device(x, |_, position| position as i64);
                groups.reduce(x).except(position.ne(root), 0.0)
            }
            _ => groups.reduce(x),
        });
        each.collect()
    })
}

/// Why a collective does not suit the program's devices.
pub fn problem(op: Op<'_>) -> Option<String> {
    groups_of(op)?.err()
}

/// `None` for another op, and in a program for one device.
fn groups_of(op: Op<'_>) -> Option<Result<Groups, String>> {
    let is_collective =
        op.def().attr("replica_groups").is_some() || op.is::<hlo::CollectivePermute>();
    let grid = is_collective.then(|| Grid::of(op.module)).filter(|&grid| grid != Grid::ONE)?;
    Some(process_groups(op, [grid.replicas, grid.partitions]).and_then(|members| {
        let size = members.iter().map(Vec::len).max().unwrap_or(0) as i64;
        let groups =
            Groups { grid, members, size, region: op.regions().next().map(|region| region.id) };
        groups.check(op).map(|()| groups)
    }))
}

/// Joins what lies along the first axis, along `axis` of the rest.
fn unstack(stack: Expr<'_>, axis: usize) -> Expr<'_> {
    let (count, shape) = stack.extents().split_first().expect("it is a stack");
    let mut order = other_axes(stack.rank(), &[&[0]]);
    order.insert(axis, 0);
    stack.transpose(&order).reshape(&resized(shape, axis, shape[axis] * *count))
}

impl Groups {
    fn check(&self, op: Op<'_>) -> Result<(), String> {
        let may_leave_some_out = [
            hlo::CollectivePermute::DEF,
            hlo::CollectiveBroadcast::DEF,
            hlo::CollectiveReduce::DEF,
        ];
        let named: usize = self.members.iter().map(Vec::len).sum();
        if !may_leave_some_out.contains(&op.def()) && named != self.grid.devices() {
            return Err(format!("its groups hold {named} of {} devices", self.grid.devices()));
        }
        let elements = |x: Value<'_>| cost::elements(x.ty());
        let fits = |(operand, result): (Value<'_>, Value<'_>)| match op.def() {
            def if def == hlo::AllGather::DEF => elements(operand) * self.size == elements(result),
            def if def == hlo::ReduceScatter::DEF => {
                elements(operand) == elements(result) * self.size
            }
            _ => op.get::<hlo::AllToAll>().is_none_or(|op| op.split_count() == self.size),
        };
        match op.operands().iter().zip(op.results()).all(fits) {
            true => Ok(()),
            false => Err(format!("its sizes do not suit groups of {} devices", self.size)),
        }
    }

    fn exchange<'t>(&self, x: Expr<'t>, deals: bool, shape: &[Extent]) -> Expr<'t> {
        let party = |all: &Vec<usize>| Party { senders: all.clone(), receivers: all.clone() };
        foreign::exchange(
            x,
            &Exchange { parties: self.members.iter().map(party).collect(), deals },
            shape,
        )
    }

    /// The first of each group sends to its members from position `first` on.
    fn pass_on<'t>(&self, x: Expr<'t>, first: usize) -> Expr<'t> {
        let groups = self.members.iter().filter(|all| !all.is_empty());
        let parties =
            groups.map(|all| Party { senders: all[..1].into(), receivers: all[first..].into() });
        foreign::exchange(x, &Exchange { parties: parties.collect(), deals: false }, x.extents())
    }

    /// A stack of what each member has.
    fn gather<'t>(&self, x: Expr<'t>) -> Expr<'t> {
        self.exchange(x, false, &[&[self.size.max(1).into()], x.extents()].concat())
    }

    /// A stack of this member's share, along `axis`, of what each has.
    fn deal<'t>(&self, x: Expr<'t>, axis: usize) -> Expr<'t> {
        let mut shape = resized(x.extents(), axis, x.extents()[axis].div_floor(self.size)).to_vec();
        shape.insert(axis, self.size.into());
        let order = [&[axis as i64], &other_axes(shape.len(), &[&[axis as i64]])[..]].concat();
        let shares = x.reshape(&shape).transpose(&order);
        self.exchange(shares, true, shares.extents())
    }

    fn reduce<'t>(&self, x: Expr<'t>) -> Expr<'t> {
        let mut sizes = Vec::from_iter(
            self.members.iter().map(|all| all.len() as i64).filter(|&size| size > 0),
        );
        sizes.sort_unstable();
        sizes.dedup();
        let count = cost::elements(x.ty());
        if sizes == [self.size] && cost::is_reduced_in_shares(x.ty()) {
            let spare = x.full(&[(-count).rem_euclid(self.size).into()], x.element(), 0.0);
            let own = self.combine(self.deal(Expr::concatenate(&[x.flatten(), spare], 0), 0));
            return self.gather(own).flatten().slice(0, 0..count).reshape(x.extents());
        }
        let all = self.gather(x);
        let smaller = sizes.iter().filter(|&&size| size < self.size);
        smaller.fold(self.combine(all), |combined, &size| {
            let is_ours = self.of_device(x, |group, _| group.len() as i64).eq(size);
            combined.except(is_ours, self.combine(all.slice(0, 0..size)))
        })
    }

    /// Of all that lies along the first axis, in order.
    fn combine<'t>(&self, stack: Expr<'t>) -> Expr<'t> {
        let (count, shape) = (stack.ty().shape()[0], &stack.extents()[1..]);
        if count <= MOST_TERMS_IN_TURN {
            let terms = (0..count).map(|at| stack.slice(0, at..at + 1).reshape(shape));
            return terms
                .reduce(|held, term| self.apply(held, term))
                .expect("a group has a member");
        }
        let with = |outer: &[i64]| {
            Vec::from_iter(outer.iter().map(|&size| size.into()).chain(shape.iter().copied()))
        };
        let pairs = stack.slice(0, 0..count / 2 * 2).reshape(&with(&[count / 2, 2]));
        let [left, right] =
            [0, 1].map(|side: i64| pairs.slice(1, side..side + 1).reshape(&with(&[count / 2])));
        self.combine(Expr::concatenate(
            &[self.apply(left, right), stack.slice(0, count / 2 * 2..count)],
            0,
        ))
    }

    fn apply<'t>(&self, left: Expr<'t>, right: Expr<'t>) -> Expr<'t> {
        let Some(region) = self.region else { return left + right };
        let (operands, axes) = ([left.id, right.id], other_axes(left.rank(), &[]));
        left.build(|b| {
            let region = build::copy_region(b, region);
            hlo::Map::build(b, &operands, &axes, region)
        })
    }

    /// An `i32` that depends on a device's group and its position there. It is -1 in no group.
    fn of_device<'t>(&self, any: Expr<'t>, entry: impl Fn(&[usize], usize) -> i64) -> Expr<'t> {
        let mut table = vec![-1; self.grid.devices()];
        for group in &self.members {
            group.iter().enumerate().for_each(|(position, &id)| table[id] = entry(group, position));
        }
        let table =
            any.constant(Dense::from_ints(Type::tensor(&[table.len() as i64], Type::I32), table));
        table.pick(0, any.build(|b| build::device_number(b, self.grid))).reshape(&[])
    }

    fn checked<'t>(&self, root: Expr<'t>) -> Expr<'t> {
        let size = self.of_device(root, |group, _| group.len() as i64);
        let is_inside = size.lt(0) | root.ge(0) & root.lt(size);
        foreign::require(
            is_inside,
            "collective",
            "the root {0} is outside a group of {1}",
            &[root, size],
        );
        root
    }
}
