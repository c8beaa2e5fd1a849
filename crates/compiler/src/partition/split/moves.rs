//! The collectives and the slices that change a spread.

use downhaul_builder::expr::{Expr, resized};
use downhaul_dialects::stablehlo::{self as hlo, ReplicaGroups};
use downhaul_ir::{Extents, OpDef, OpState, RegionId, Type, ValueId};

use super::Splitter;
use crate::build;
use crate::partition::CHANNEL;
use crate::partition::devices::{Axes, Axis};
use crate::partition::spread::{Change, Leg, Spread};

impl Splitter<'_, '_> {
    pub(super) fn reshard(&mut self, mut part: ValueId, from: &Spread, to: &Spread) -> ValueId {
        let ty = self.b.ty(part);
        if from != to && ty.shape().contains(&0) {
            let sizes = ty.shape().iter().zip(&from.dimensions);
            let whole = Vec::from_iter(sizes.map(|(size, axes)| size * self.devices.parts(axes)));
            let empty = to.part_of(Type::tensor(&whole, ty.element()), self.devices);
            return build::zeros(&mut self.b, empty);
        }
        let mut before = from.clone();
        for leg in from.route(to, &self.manual, self.devices) {
            part = self.travel(part, &before, &leg);
            before = leg.after;
        }
        part
    }

    fn travel(
        &mut self,
        x: ValueId,
        before: &Spread,
        Leg { change, axes, after }: &Leg,
    ) -> ValueId {
        let (ty, parts) = (self.b.ty(x), self.devices.parts(axes));
        let with =
            |at: usize, size: i64| Type::sized(&resized(ty.extents(), at, size), ty.element());
        let groups = |this: &Self| ReplicaGroups::Listed(this.groups(before, axes));
        let state = match *change {
            Change::Slice { dimension } => {
                let part = with(dimension, ty.shape()[dimension] / parts);
                let starts = self.starts(part, dimension, axes);
                hlo::DynamicSlice::state(x, &starts, Extents::of(part.extents()))
            }
            Change::Embed { dimension } => {
                let zeros =
                    build::zeros(&mut self.b, with(dimension, ty.shape()[dimension] * parts));
                hlo::DynamicUpdateSlice::state(zeros, x, &self.starts(ty, dimension, axes))
            }
            // One copy is as good as any number for a maximum or a minimum.
            Change::Unreduce if after.reduction != hlo::Add::DEF => return x,
            Change::Unreduce => {
                let place = self.offset(axes, 1);
                return self.formula(&[x, place], |x| x[0].except(x[1].ne(0), -0.0));
            }
            Change::Gather { dimension } => {
                let whole = with(dimension, ty.shape()[dimension] * parts);
                hlo::AllGather::state(
                    &[x],
                    dimension as i64,
                    groups(self),
                    CHANNEL,
                    Some(()),
                    &[whole],
                )
            }
            Change::Move { from, to } => {
                hlo::AllToAll::state(&[x], to as i64, from as i64, parts, groups(self), CHANNEL)
            }
            Change::Permute => hlo::CollectivePermute::state(x, self.pairs(before, after), CHANNEL),
            Change::Reduce => {
                let combine = self.combiner(before.reduction, ty);
                hlo::AllReduce::state(&[x], groups(self), CHANNEL, Some(()), combine)
            }
            Change::ReduceScatter { dimension } => {
                let (combine, part) = (
                    self.combiner(before.reduction, ty),
                    with(dimension, ty.shape()[dimension] / parts),
                );
                hlo::ReduceScatter::state(
                    x,
                    dimension as i64,
                    groups(self),
                    CHANNEL,
                    Some(()),
                    combine,
                    part,
                )
            }
        };
        self.b.create_value(state)
    }

    /// The devices whose parts differ only along `varying`.
    fn groups(&self, spread: &Spread, varying: &[Axis]) -> Vec<Vec<i64>> {
        let others = spread.axes().filter(|axis| !varying.contains(axis));
        self.devices.groups(&Axes::from_iter(self.manual.iter().copied().chain(others)), varying)
    }

    fn starts(&mut self, part: Type, dimension: usize, axes: &[Axis]) -> Vec<ValueId> {
        let start = |at| self.offset(if at == dimension { axes } else { &[] }, part.shape()[at]);
        (0..part.rank()).map(start).collect()
    }

    fn combiner(&mut self, def: &'static OpDef, ty: Type) -> RegionId {
        self.b.build_region(&[Type::tensor(&[], ty.element()); 2], |b, pair| {
            let combined = b.create_value(OpState { operands: pair.into(), ..OpState::new(def) });
            hlo::Return::build(b, &[combined]);
        })
    }

    /// A source for each device. One that has the right part already keeps it.
    fn pairs(&self, before: &Spread, after: &Spread) -> Vec<Vec<i64>> {
        let [sources, targets] = [before, after].map(|spread| {
            self.devices.classes(&Axes::from_iter(self.manual.iter().copied().chain(spread.axes())))
        });
        let mut pairs = Vec::new();
        for (have, want) in sources.iter().zip(&targets) {
            let mut spare = have.iter().filter(|id| !want.contains(id));
            let source = |id| if have.contains(id) { Some(id) } else { spare.next() };
            pairs.extend(
                want.iter().filter_map(source).zip(want).map(|(&from, &to)| vec![from, to]),
            );
        }
        pairs
    }

    /// What the device that is `distance` further along `axes` has. Past either end, that is zeros
    /// unless the parts form a ring.
    pub(super) fn of_neighbour(
        &mut self,
        x: ValueId,
        (spread, axes): (&Spread, &[Axis]),
        distance: i64,
        is_ring: bool,
    ) -> ValueId {
        let parts = self.devices.parts(axes);
        if is_ring && distance % parts == 0 {
            return x;
        }
        let pairs = self.groups(spread, axes).into_iter().flat_map(|group| {
            (0..parts).filter_map(move |to| {
                let from = if is_ring { (to + distance) % parts } else { to + distance };
                Some(vec![*group.get(usize::try_from(from).ok()?)?, group[to as usize]])
            })
        });
        hlo::CollectivePermute::build(&mut self.b, x, pairs.collect(), CHANNEL)
    }

    pub(super) fn slice(
        &mut self,
        x: ValueId,
        dimension: usize,
        range: std::ops::Range<i64>,
    ) -> ValueId {
        self.formula(&[x], |x| x[0].slice(dimension, range))
    }

    pub(super) fn join(&mut self, pieces: &[ValueId], dimension: usize) -> ValueId {
        self.formula(pieces, |pieces| Expr::concatenate(pieces, dimension))
    }
}
