//! The calls and the trips of loops that a run is in.

use std::sync::Arc;

use downhaul_ir::{Op, Source};

use crate::fault::{MAX_NOTES, Outcome, on_line};
use crate::interpreter::Interpreter;

/// Clones are cheap.
#[derive(Clone, Default)]
pub struct Trail(Option<Arc<(Visit, Option<u32>, Trail)>>);

pub enum Visit {
    Call(Box<str>),
    Trip(u64),
}

impl Trail {
    /// The innermost comes first.
    pub fn notes<'a>(&'a self, source: &'a Source) -> impl Iterator<Item = String> + 'a {
        let links = std::iter::successors(self.0.as_deref(), |link| link.2.0.as_deref());
        links.take(MAX_NOTES).map(|(visit, offset, _)| {
            let line = on_line(source, *offset);
            match visit {
                Visit::Call(name) => format!("in the call of @{name}{line}"),
                Visit::Trip(number) => format!("in iteration {number} of the loop{line}"),
            }
        })
    }
}

impl Interpreter<'_> {
    /// Does the `work` of a call or a trip, and says so of a failure in there.
    pub fn inside<T>(
        &mut self,
        op: Op<'_>,
        visit: Visit,
        work: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<T> {
        let outer = self.tracing.trail.clone();
        self.tracing.trail = Trail(Some(Arc::new((visit, op.location().offset, outer.clone()))));
        let outcome = work(self);
        let own = std::mem::replace(&mut self.tracing.trail, outer);
        outcome.map_err(|fault| fault.noted(own.notes(op.module.source()).next()))
    }
}
