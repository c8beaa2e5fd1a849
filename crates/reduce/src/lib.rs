//! Shrinks a program for as long as it shows a fault. Internal to downhaul: there is no stable API.
//!
//! Each pass lists the places where it could make the program simpler. They are tried many at a
//! time, then half as many, down to one. No candidate with a new kind of error reaches the judge.

mod control;
mod draft;
mod removal;
mod shapes;
mod signatures;

use std::cell::OnceCell;
use std::hash::BuildHasher;

use downhaul_ir::{IdMap, Module, Op, Severity, Traits, ValueId};
use downhaul_tensor::Tensor;
use foldhash::HashSet;
use foldhash::fast::FixedState;

use self::draft::Draft;
use self::removal::StandIn;

/// A program, and what it is run on.
#[derive(Clone)]
pub struct Candidate {
    pub module: Module,
    /// The function that is run.
    pub entry: Option<String>,
    /// The tensors in each of its arguments, if they are known.
    pub inputs: Option<Vec<Vec<Tensor>>>,
}

/// The tensors that each value of a run held first. Any may be missing.
pub type Contents = IdMap<ValueId, Option<Vec<Tensor>>>;

pub trait Judge {
    type Error;

    /// A candidate that shows the fault is the best so far.
    fn shows_fault(&mut self, candidate: &Candidate) -> Result<bool, Self::Error>;

    /// Runs a candidate that has inputs.
    fn contents(&self, candidate: &Candidate) -> Contents;
}

/// `start` must show the fault. It may break constraints, if that is the fault.
pub fn reduce<J: Judge>(start: Candidate, judge: &mut J) -> Result<Candidate, J::Error> {
    let allowed = error_codes(&start.module);
    let tried = HashSet::from_iter([start.digest()]);
    let mut r =
        Reduction { best: start, judge, allowed, tried, contents: OnceCell::new(), gains: 0 };
    let removing = |how| move |draft: &mut Draft<'_>, ops: &[_]| removal::remove(draft, ops, how);
    loop {
        let before = r.gains;
        r.together(removal::unused_symbols, removal::erase)?;
        r.together(removal::weights, removing(StandIn::Argument))?;
        r.together(signatures::results, signatures::drop_results)?;
        r.attempt(&removal::drop_dead_ops)?;
        r.together(removal::ops, removing(StandIn::Argument))?;
        r.together(signatures::unused_arguments, signatures::drop_arguments)?;
        r.singly(control::bodies, control::unwrap)?;
        // The rest gains little for each test, so it waits for a small program.
        if r.gains == before {
            r.together(removal::ops, removing(StandIn::Operand))?;
            r.together(removal::ops, removing(StandIn::Constant))?;
            r.singly(control::passed_values, control::stop_passing)?;
            r.singly(shapes::shrinkings, shapes::shrink)?;
            r.together(removal::annotations, removal::strip)?;
        }
        if r.gains == before {
            return Ok(r.best);
        }
    }
}

struct Reduction<'j, J> {
    best: Candidate,
    judge: &'j mut J,
    /// The codes of the errors that the program had to begin with.
    allowed: HashSet<String>,
    tried: HashSet<u64>,
    /// Of `best`.
    contents: OnceCell<Contents>,
    gains: usize,
}

impl<J: Judge> Reduction<'_, J> {
    fn together<Site>(
        &mut self,
        find: fn(&Candidate) -> Vec<Site>,
        edit: impl Fn(&mut Draft<'_>, &[Site]) -> Option<()>,
    ) -> Result<(), J::Error> {
        let mut sites = find(&self.best);
        let mut count = sites.len();
        while count > 0 {
            // From the end, so that a gain leaves the sites before it where they are.
            let mut end = sites.len();
            while end > 0 {
                let start = end.saturating_sub(count);
                if self.attempt(&|draft| edit(draft, &sites[start..end]))? {
                    sites = find(&self.best);
                }
                end = start.min(sites.len());
            }
            count = if count == 1 { 0 } else { count.min(sites.len()).div_ceil(2) };
        }
        Ok(())
    }

    fn singly<Site>(
        &mut self,
        find: fn(&Candidate) -> Vec<Site>,
        edit: fn(&mut Draft<'_>, &Site) -> Option<()>,
    ) -> Result<(), J::Error> {
        let (mut sites, mut next) = (find(&self.best), 0);
        while let Some(site) = sites.get(next) {
            match self.attempt(&|draft| edit(draft, site))? {
                true => sites = find(&self.best),
                false => next += 1,
            }
        }
        Ok(())
    }

    fn attempt(&mut self, edit: &dyn Fn(&mut Draft<'_>) -> Option<()>) -> Result<bool, J::Error> {
        let Self { best, judge, contents, .. } = &*self;
        let held = |value| {
            best.inputs.as_ref()?;
            contents.get_or_init(|| judge.contents(best))[value].clone()
        };
        let mut draft = Draft::new(best, &held);
        let candidate = edit(&mut draft).map(|()| draft.finish());
        let Some(candidate) = candidate.filter(|candidate| {
            error_codes(&candidate.module).is_subset(&self.allowed)
                && self.tried.insert(candidate.digest())
        }) else {
            return Ok(false);
        };
        let shows_fault = self.judge.shows_fault(&candidate)?;
        if shows_fault {
            (self.best, self.contents, self.gains) = (candidate, OnceCell::new(), self.gains + 1);
        }
        Ok(shows_fault)
    }
}

impl Candidate {
    /// Those that compute something, in the order of the text.
    pub fn ops(&self) -> Vec<Op<'_>> {
        let mut ops = Vec::new();
        self.module.root().walk(&mut |op| {
            let is_frame =
                [Traits::TERMINATOR, Traits::SYMBOL, Traits::SYMBOL_TABLE].map(|it| op.has(it));
            ops.extend((is_frame == [false; 3]).then_some(op));
        });
        ops
    }

    fn digest(&self) -> u64 {
        let inputs = Vec::from_iter(self.inputs.iter().flatten().flatten().map(Tensor::bytes));
        FixedState::default().hash_one((self.module.fingerprint(), inputs))
    }
}

fn error_codes(module: &Module) -> HashSet<String> {
    let errors = module.diagnose().0.into_iter().filter(|found| found.severity == Severity::Error);
    errors.map(|error| error.code).collect()
}
