//! How a value lies on the devices, and the cheapest way from one such spread to another.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{OpDef, Type};

use super::devices::{Axes, Axis, Devices};
use crate::cost;

/// Along any axis that it does not name, the devices hold copies.
#[derive(Clone, Debug)]
pub struct Spread {
    /// The axes that divide each dimension, evenly.
    pub dimensions: Vec<Axes>,
    /// Along these, in no order, the devices hold terms that have yet to be combined.
    pub unreduced: Axes,
    pub reduction: &'static OpDef,
}

/// One change of a spread. Each concerns the last axes of a dimension.
pub enum Change {
    /// Each device keeps a part of what it has.
    Slice {
        dimension: usize,
    },
    Gather {
        dimension: usize,
    },
    Move {
        from: usize,
        to: usize,
    },
    /// The same parts, on other devices.
    Permute,
    Reduce,
    ReduceScatter {
        dimension: usize,
    },
    /// Copies become terms.
    Unreduce,
    /// Parts become terms, with zeros around them.
    Embed {
        dimension: usize,
    },
}

pub struct Leg {
    pub change: Change,
    pub axes: Axes,
    pub after: Spread,
}

impl Spread {
    pub fn whole(rank: usize) -> Self {
        Self::of(vec![Axes::new(); rank])
    }

    pub fn of(dimensions: Vec<Axes>) -> Self {
        Self { dimensions, unreduced: Axes::new(), reduction: hlo::Add::DEF }
    }

    pub fn axes(&self) -> impl Iterator<Item = Axis> + Clone {
        self.dimensions.iter().flatten().chain(&self.unreduced).copied()
    }

    /// The type of one device's part of `whole`.
    pub fn part_of(&self, whole: Type, devices: &Devices) -> Type {
        if self.dimensions.iter().all(Axes::is_empty) {
            return whole;
        }
        let sizes = whole.shape().iter().zip(&self.dimensions);
        let shape = Vec::from_iter(sizes.map(|(size, axes)| size / devices.parts(axes)));
        Type::tensor(&shape, whole.element())
    }

    /// The terms that `other` does not leave as they are.
    fn to_combine(&self, other: &Self) -> Axes {
        let stays = |axis| self.reduction == other.reduction && other.unreduced.contains(axis);
        self.unreduced.iter().filter(|axis| !stays(*axis)).copied().collect()
    }

    /// The way to `goal`, inside a computation that has made `manual` its own. Whatever makes the
    /// parts smaller comes first.
    pub fn route(&self, goal: &Self, manual: &[Axis], devices: &Devices) -> Vec<Leg> {
        let mut legs: Vec<Leg> = Vec::new();
        loop {
            let now = legs.last().map_or(self, |leg| &leg.after);
            let Some((change, axes)) = now.next_change(goal, manual, devices) else { return legs };
            legs.push(Leg { after: now.after(&change, &axes, goal), change, axes });
        }
    }

    /// About how many bytes each device sends on that way.
    pub fn toll(&self, goal: &Self, whole: Type, manual: &[Axis], devices: &Devices) -> i64 {
        let (mut toll, mut held) = (0i64, cost::bytes(self.part_of(whole, devices)));
        for Leg { change, axes, after } in self.route(goal, manual, devices) {
            let parts = devices.parts(&axes);
            toll = toll.saturating_add(match change {
                Change::Slice { .. } | Change::Unreduce | Change::Embed { .. } => 0,
                Change::Gather { .. } => held * (parts - 1),
                Change::Move { .. } | Change::ReduceScatter { .. } => held - held / parts,
                Change::Reduce => 2 * (held - held / parts),
                Change::Permute => held,
            });
            held = cost::bytes(after.part_of(whole, devices));
        }
        toll
    }

    fn next_change(
        &self,
        goal: &Self,
        manual: &[Axis],
        devices: &Devices,
    ) -> Option<(Change, Axes)> {
        let pairs = || self.dimensions.iter().zip(&goal.dimensions).enumerate();
        // Of each dimension, the axes that it lacks, or else those that it has in their way.
        let lacking =
            || pairs().filter_map(|(at, (now, then))| Some((at, then.strip_prefix(&now[..])?)));
        let excess = || {
            pairs().filter(|(_, (now, then))| !then.starts_with(now)).map(|(at, (now, then))| {
                (at, &now[now.iter().zip(then).take_while(|(a, b)| a == b).count()..])
            })
        };
        let used = Axes::from_iter(manual.iter().copied().chain(self.axes()));
        let are_free = |axes: &[Axis]| devices.are_independent(&[&used[..], axes].concat());
        let terms = self.to_combine(goal);

        let slice = || {
            lacking().find_map(|(dimension, axes)| {
                Some((Change::Slice { dimension }, longest_start(axes, are_free)?))
            })
        };
        let scatter = || {
            lacking().find_map(|(dimension, axes)| {
                Some((Change::ReduceScatter { dimension }, longest_start(axes, among(&terms))?))
            })
        };
        let reduce = || (!terms.is_empty()).then(|| (Change::Reduce, terms.clone()));
        let permute = || {
            let are_alike =
                pairs().all(|(_, (now, then))| devices.parts(now) == devices.parts(then));
            (are_alike && self.dimensions != goal.dimensions)
                .then(|| (Change::Permute, Axes::new()))
        };
        let shift = || {
            excess().find_map(|(from, spare)| {
                lacking().find_map(|(to, axes)| {
                    Some((
                        Change::Move { from, to },
                        longest_end(spare, |end| axes.starts_with(end))?,
                    ))
                })
            })
        };
        let embed = || {
            excess().filter(|_| goal.reduction == hlo::Add::DEF).find_map(|(dimension, spare)| {
                Some((Change::Embed { dimension }, longest_end(spare, among(&goal.unreduced))?))
            })
        };
        let gather = || {
            let are_unwanted = |end: &[Axis]| goal.axes().all(|axis| !end.contains(&axis));
            let unwanted =
                excess().find_map(|(at, spare)| Some((at, longest_end(spare, are_unwanted)?)));
            let (dimension, axes) =
                unwanted.or_else(|| excess().next().map(|(at, all)| (at, all.into())))?;
            Some((Change::Gather { dimension }, axes))
        };
        let unreduce = || {
            let new = goal.to_combine(self);
            (!new.is_empty()).then_some((Change::Unreduce, new))
        };
        (slice().or_else(scatter).or_else(reduce).or_else(permute))
            .or_else(shift)
            .or_else(embed)
            .or_else(gather)
            .or_else(unreduce)
    }

    fn after(&self, change: &Change, axes: &Axes, goal: &Self) -> Self {
        let mut next = self.clone();
        let (loses, gains) = match *change {
            Change::Slice { dimension } | Change::ReduceScatter { dimension } => {
                (None, Some(dimension))
            }
            Change::Gather { dimension } | Change::Embed { dimension } => (Some(dimension), None),
            Change::Move { from, to } => (Some(from), Some(to)),
            Change::Permute | Change::Reduce | Change::Unreduce => (None, None),
        };
        loses.inspect(|&at| next.dimensions[at].retain(|axis| !axes.contains(axis)));
        gains.inspect(|&at| next.dimensions[at].extend_from_slice(axes));
        match change {
            Change::Permute => next.dimensions.clone_from(&goal.dimensions),
            Change::Reduce | Change::ReduceScatter { .. } => {
                next.unreduced.retain(|axis| !axes.contains(axis));
            }
            Change::Unreduce | Change::Embed { .. } => {
                next.unreduced.extend_from_slice(axes);
                next.reduction = goal.reduction;
            }
            _ => {}
        }
        next
    }
}

impl PartialEq for Spread {
    fn eq(&self, other: &Self) -> bool {
        self.dimensions == other.dimensions
            && self.to_combine(other).is_empty()
            && other.to_combine(self).is_empty()
    }
}

fn among(all: &[Axis]) -> impl Fn(&[Axis]) -> bool {
    |some| some.iter().all(|axis| all.contains(axis))
}

fn longest_start(axes: &[Axis], suit: impl Fn(&[Axis]) -> bool) -> Option<Axes> {
    (1..=axes.len()).rev().map(|count| &axes[..count]).find(|start| suit(start)).map(Axes::from)
}

fn longest_end(axes: &[Axis], suit: impl Fn(&[Axis]) -> bool) -> Option<Axes> {
    (0..axes.len()).map(|first| &axes[first..]).find(|end| suit(end)).map(Axes::from)
}
