//! Gives each buffer of an open size a place in its section, and each section a block of memory.
//! Both are used again when their time has passed.
//!
//! Two buffers take turns in a place only if one is the larger in every run. So a place never holds
//! much more than is needed, and its size stays a short expression.

use downhaul_ir::IdMap;

use super::lives::Event;
use super::{BufferId, Home, Placement, SectionId};

pub fn share_blocks(plan: &mut Placement<'_>, events: &[(Event, BufferId)]) {
    // The cells have the first blocks, for the whole run.
    let (cells, mut free) = (plan.pointers, Vec::new());
    let mut unused = cells..;
    for &(event, buffer) in events {
        match (event, &mut plan.buffers[buffer].home) {
            (Event::Birth, Home::Block(number @ None)) => {
                *number = free.pop().or_else(|| unused.next())
            }
            (Event::Death, &mut Home::Block(Some(number))) if number >= cells => free.push(number),
            _ => {}
        }
    }
}

pub fn share_places(plan: &mut Placement<'_>, events: &[(Event, BufferId)]) {
    // Positions among a section's places. The one that was freed last is still in the cache.
    let mut free: IdMap<SectionId, Vec<usize>> = IdMap::default();
    let mut held: IdMap<BufferId, Option<(SectionId, usize)>> = IdMap::default();
    for &(event, id) in events {
        let buffer = &mut plan.buffers[id];
        if let (Event::Death, Some((section, place))) = (event, held[id]) {
            free[section].push(place);
        }
        let Home::Section(section) = buffer.home else { continue };
        let (places, bytes) = (&mut plan.sections[section].places, buffer.bytes);
        let mut candidates = Vec::from_iter((0..free[section].len()).rev());
        let room = |&at: &usize| places[free[section][at]].1;
        candidates
            .sort_by_key(|at| (room(at) != bytes, room(at).estimate().abs_diff(bytes.estimate())));
        let suits = |at: &usize| bytes.is_at_most(room(at)) || bytes.is_at_least(room(at));
        let place = match candidates.into_iter().find(suits) {
            Some(at) => free[section].remove(at),
            None => {
                places.push((plan.pointers, bytes));
                plan.pointers += 1;
                places.len() - 1
            }
        };
        places[place].1 = places[place].1.max(bytes);
        (buffer.home, held[id]) = (Home::Place(places[place].0), Some((section, place)));
    }
}
