//! Gives every value a spread, from those that the program states.
//!
//! Spreads pass along the factors that an op's operands and results share, in both directions, and
//! only ever gain axes. The ops that keep each element by itself go first, since for them agreement
//! is free. Whatever comes out is right: where neighbours disagree, `split` moves the data.

mod links;

use std::collections::VecDeque;

use downhaul_dialects::func::Func;
use downhaul_dialects::sdy::Direction;
use downhaul_ir::{Diagnostic, IdMap, OpId, Value, ValueId};
use foldhash::HashMap;

use super::devices::{Axes, Devices};
use super::factors::{Factor, Mapping, compose, project};
use super::spread::Spread;

/// The outcome.
pub struct Graph {
    pub devices: Devices,
    /// For each manual computation, the axes that are manual inside.
    pub manual: HashMap<OpId, Axes>,
    wishes: Vec<Wish>,
    links: Vec<Link>,
    nodes: IdMap<ValueId, Option<Node>>,
    /// Not 0 for a value that has no node, since each user makes it for itself.
    fresh: IdMap<ValueId, u8>,
    /// The function's.
    results: Vec<Node>,
    /// For each argument of a manual computation, the operand as it must lie.
    entrances: HashMap<ValueId, Node>,
    /// The first member of each sharding group.
    groups: HashMap<(i64, &'static [i64], Axes), Node>,
}

#[derive(Clone, Copy)]
struct Node(usize);

#[derive(Clone)]
pub struct Wish {
    pub spread: Spread,
    shape: &'static [i64],
    /// How many axes of each dimension the program has stated.
    stated: Vec<usize>,
    open: Vec<bool>,
    /// Axes that it may not gain.
    barred: Axes,
    is_stated: bool,
    /// Whether the program has stated axes that do not divide their dimension.
    pub is_uneven: bool,
}

struct Link {
    factors: Vec<Factor>,
    /// With whether each is an operand.
    ends: Vec<(Node, Mapping, bool)>,
    is_plain: bool,
    /// Whether unreduced terms pass from its first end to its second.
    keeps_terms: bool,
    direction: Direction,
}

impl Link {
    fn new(factors: Vec<Factor>, ends: Vec<(Node, Mapping, bool)>, is_plain: bool) -> Self {
        Self { factors, ends, is_plain, keeps_terms: false, direction: Direction::Both }
    }
}

impl Graph {
    /// `function` calls no other.
    pub fn of(function: Func<'_>, devices: usize) -> Result<Self, Box<Diagnostic>> {
        let (manual, wishes, links, nodes, fresh, results, entrances, groups) = Default::default();
        let devices = Devices::new(devices);
        let mut graph =
            Self { devices, manual, wishes, links, nodes, fresh, results, entrances, groups };
        graph.read(function)?;
        graph.settle();
        let arguments = function.body().entry().arguments().iter();
        let arguments = arguments.filter_map(|argument| graph.nodes[argument.id]);
        for Node(node) in arguments.chain(graph.results.iter().copied()) {
            let Wish { spread, stated, .. } = &mut graph.wishes[node];
            for (axes, &stated) in spread.dimensions.iter_mut().zip(&*stated) {
                axes.truncate(stated + graph.devices.whole(&axes[stated..]));
            }
        }
        Ok(graph)
    }

    /// Whether each user makes the value for itself.
    pub fn is_fresh(&self, value: Value<'_>) -> bool {
        self.fresh[value.id] > 0
    }

    /// `None` for one that is fresh.
    pub fn wish(&self, value: Value<'_>) -> Option<&Wish> {
        self.nodes[value.id].map(|Node(node)| &self.wishes[node])
    }

    pub fn result(&self, number: usize) -> &Wish {
        &self.wishes[self.results[number].0]
    }

    pub fn entrance(&self, argument: Value<'_>) -> &Spread {
        &self.wishes[self.entrances[&argument.id].0].spread
    }

    fn settle(&mut self) {
        let links = std::mem::take(&mut self.links);
        let mut touching = vec![Vec::new(); self.wishes.len()];
        for (number, link) in links.iter().enumerate() {
            link.ends.iter().for_each(|(node, ..)| touching[node.0].push(number));
        }
        // The plain links, and then the others.
        let mut queues = [true, false].map(|is_plain| {
            VecDeque::from_iter((0..links.len()).filter(|&link| links[link].is_plain == is_plain))
        });
        let mut is_queued = vec![true; links.len()];
        while let Some(link) = queues.iter_mut().find_map(VecDeque::pop_front) {
            is_queued[link] = false;
            for &next in self.pass(&links[link]).into_iter().flat_map(|node| &touching[node.0]) {
                if !std::mem::replace(&mut is_queued[next], true) {
                    queues[usize::from(!links[next].is_plain)].push_back(next);
                }
            }
        }
    }

    /// Gives the nodes that have changed.
    fn pass(&mut self, link: &Link) -> Vec<Node> {
        let mut changed = Vec::from_iter(link.keeps_terms.then(|| self.pass_terms(link)).flatten());
        // Where two want one axis, the larger tensor has its way.
        let mut ends = Vec::from_iter(&link.ends);
        ends.sort_by_key(|(node, ..)| -self.wishes[node.0].shape.iter().product::<i64>());
        let (mut shares, mut order) = (vec![Axes::new(); link.factors.len()], Vec::new());
        for (node, mapping, _) in ends {
            let dimensions = &self.wishes[node.0].spread.dimensions;
            for (factor, axes) in project(mapping, dimensions, &link.factors, &self.devices) {
                if axes.starts_with(&shares[factor]) {
                    order.extend(shares[factor].is_empty().then_some(factor));
                    shares[factor] = axes;
                }
            }
        }
        for factor in order {
            for &(node, ref mapping, is_operand) in &link.ends {
                let way = if is_operand { Direction::Backward } else { Direction::Forward };
                if [way, Direction::Both].contains(&link.direction)
                    && let Some(dimension) = mapping.iter().position(|own| own.contains(&factor))
                {
                    let axes = compose(&mapping[dimension], &shares, &link.factors, &self.devices);
                    changed.extend(self.extend(node, dimension, &axes).then_some(node));
                }
            }
        }
        changed
    }

    fn pass_terms(&mut self, link: &Link) -> Option<Node> {
        let [from, to] = [0, 1].map(|end| link.ends[end].0);
        let Spread { unreduced, reduction, .. } = self.wishes[from.0].spread.clone();
        let Wish { spread, is_stated, .. } = &mut self.wishes[to.0];
        let is_blank = !*is_stated && spread.unreduced.is_empty() && !unreduced.is_empty();
        let all = Axes::from_iter(spread.axes().chain(unreduced.iter().copied()));
        (is_blank && self.devices.are_independent(&all)).then(|| {
            (spread.unreduced, spread.reduction) = (unreduced, reduction);
            to
        })
    }

    /// Takes as many more of `wanted` as it can.
    fn extend(&mut self, Node(node): Node, dimension: usize, wanted: &Axes) -> bool {
        let Wish { spread, shape, open, barred, .. } = &mut self.wishes[node];
        let had = spread.dimensions[dimension].len();
        if !open[dimension] || !wanted.starts_with(&spread.dimensions[dimension]) {
            return false;
        }
        for &axis in &wanted[had..self.devices.dividing(wanted, shape[dimension])] {
            let others =
                barred.iter().copied().filter(|&axis| spread.axes().all(|own| own != axis));
            let mut all = Axes::from_iter(others.chain(spread.axes()));
            all.push(axis);
            if !self.devices.are_independent(&all) {
                break;
            }
            spread.dimensions[dimension].push(axis);
        }
        spread.dimensions[dimension].len() > had
    }
}
