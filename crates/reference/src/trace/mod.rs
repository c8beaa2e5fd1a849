//! What a run can tell besides its results: its values, how much rounding matters to them, and
//! where a NaN comes from.

pub mod nan;
mod noise;
mod spread;
mod trail;

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use downhaul_dialects::downhaul::Watch;
use downhaul_tensor::Tensor;
use foldhash::HashMap;

pub use self::noise::{Noise, shaken};
pub use self::spread::{Excess, Spread, is_gross};
pub use self::trail::{Trail, Visit};
use crate::fault::Outcome;
use crate::interpreter::Interpreter;

type Watcher = dyn Fn(Sight<'_>) -> Reaction + Send + Sync;

/// How one run is traced.
#[derive(Default)]
pub struct Trace {
    pub watcher: Option<Box<Watcher>>,
    /// Disturbs each rounding.
    pub noise: Option<Noise>,
    /// A run without noise records its route, and one with noise follows it. So both compute the
    /// same values in the same order, and noise keeps no loop from ending.
    pub route: Arc<Route>,
    /// The run fails at the next branch or trip of a loop.
    pub most_turns: Option<usize>,
}

/// A value as a `downhaul.watch` sees it.
pub struct Sight<'a> {
    pub watch: Watch<'a>,
    pub tensor: &'a Tensor,
    pub trail: &'a Trail,
}

pub enum Reaction {
    GoOn,
    /// The run goes on with this in the value's place. It has the same type.
    Replace(Tensor),
    /// The run fails.
    Stop,
}

/// For each process, the way that it took at each branch and at each test of a loop.
#[derive(Default)]
pub struct Route(Mutex<HashMap<usize, Vec<u32>>>);

impl Route {
    /// The most that any process took.
    pub fn turns(&self) -> usize {
        let taken = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        taken.values().map(Vec::len).max().unwrap_or(0)
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trace").finish_non_exhaustive()
    }
}

/// What a process keeps while it is traced.
#[derive(Default)]
pub struct Tracing {
    pub trail: Trail,
    /// How many ops are running regions on single elements, which are not traced.
    pub inside_ops: usize,
    noise: Option<Noise>,
    turns: usize,
    routed_turns: usize,
}

impl Tracing {
    pub fn new(trace: Option<&Trace>) -> Self {
        Self { noise: trace.and_then(|trace| trace.noise), ..Self::default() }
    }
}

impl Interpreter<'_> {
    /// The way to take where the data says `way`.
    pub fn turn(&mut self, way: usize) -> Outcome<usize> {
        let Some(trace) = &self.settings.trace else { return Ok(way) };
        self.tracing.turns += 1;
        if let Some(most) = trace.most_turns.filter(|&most| self.tracing.turns > most) {
            return Err(format!("the run takes more than {most} branches and trips").into());
        }
        if self.tracing.inside_ops > 0 {
            return Ok(way);
        }
        let mut route = trace.route.0.lock().unwrap_or_else(PoisonError::into_inner);
        let taken = route.entry(self.process.id).or_default();
        self.tracing.routed_turns += 1;
        if trace.noise.is_none() {
            taken.push(way as u32);
        }
        Ok(*taken.get(self.tracing.routed_turns - 1).ok_or("the route ends here")? as usize)
    }

    pub fn show(&mut self, watch: Watch<'_>, tensor: &Tensor) -> Outcome<()> {
        let watcher = self.settings.trace.as_ref().and_then(|trace| trace.watcher.as_ref());
        match watcher.map(|see| see(Sight { watch, tensor, trail: &self.tracing.trail })) {
            Some(Reaction::Replace(other)) => self.assign(watch.value().id, other),
            Some(Reaction::Stop) => return Err("its watcher has seen enough".into()),
            Some(Reaction::GoOn) | None => {}
        }
        Ok(())
    }
}
