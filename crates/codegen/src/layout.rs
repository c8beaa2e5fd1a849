//! Orders the blocks for encoding, so that the usual path falls through. Blocks that the allocator
//! has left empty disappear.

use downhaul_ir::{Id, IdMap};

use crate::allocate::Allocated;
use crate::code::Function;
use crate::flow::Label;

/// A block, and the jumps that end it.
pub struct Stretch {
    pub label: Label,
    /// Whether it starts a loop that holds no other.
    pub is_aligned: bool,
    pub branch: Option<Branch>,
    pub jump: Option<Label>,
}

pub struct Branch {
    pub condition: u8,
    /// Whether it is taken if the condition holds, or if it fails.
    pub if_it_holds: bool,
    pub target: Label,
}

pub fn arrange<O>(function: &Function<O>, allocated: &Allocated<O>) -> Vec<Stretch> {
    let (flow, places) = (&function.flow, &function.flow.places);
    let is_skipped = |label: Label| {
        let place = &places[label];
        allocated.steps[label].is_empty()
            && place.successors.len() == 1
            && !place.predecessors.is_empty()
            && place.last.is_none()
    };
    // A block that is skipped leads to a later one, or to a header, which is not.
    let mut reached: IdMap<Label, Option<Label>> = IdMap::default();
    for label in places.ids().rev().filter(|&label| is_skipped(label)) {
        let next = places[label].successors[0];
        reached[label] = Some(reached[next].unwrap_or(next));
    }
    let mut order = Vec::from_iter(places.ids().filter(|&label| !is_skipped(label)));
    order.sort_by_key(|&label| {
        let place = &places[label];
        let is_first_edge = place.predecessors.first().is_some_and(|&from| {
            places[from].successors.len() == 2 && from.index() + 1 == label.index()
        });
        match place.successors[..] {
            // The moves of an edge back fall through into the header.
            [header] if is_first_edge && header < label => (false, header, false),
            _ => (!place.predecessors.is_empty() && (place.is_cold || is_first_edge), label, true),
        }
    });
    let stretch = |(position, &label): (usize, &Label)| {
        let next = order.get(position + 1).copied();
        let mut targets = places[label].successors.iter().map(|&to| reached[to].unwrap_or(to));
        let (mut jump, mut branch) = (targets.next(), None);
        if let (Some(test), Some(yes), Some(no)) =
            (function.blocks[label].test, jump, targets.next())
        {
            let if_it_holds = Some(yes) != next;
            let (target, other) = if if_it_holds { (yes, no) } else { (no, yes) };
            branch = Some(Branch { condition: test.condition, if_it_holds, target });
            jump = Some(other);
        }
        let is_aligned = places[label].last.is_some()
            && flow.blocks_of(label).all(|inner| places[inner].header == Some(label));
        Stretch { label, is_aligned, branch, jump: jump.filter(|_| jump != next) }
    };
    order.iter().enumerate().map(stretch).collect()
}
