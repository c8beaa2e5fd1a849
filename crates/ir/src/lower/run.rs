//! Carries out a plan, one sweep after another.

use std::borrow::Cow;

use foldhash::HashMap;

use super::sweep::{Authors, Rule, Rules, Sweep};
use super::{LoweringPlan, Step, tidy};
use crate::text::separated;
use crate::{Diagnostics, Module, Op, verify};

/// What to do after each pass or sweep of a pipeline.
#[derive(Clone, Copy, Default)]
pub struct Watch<'a> {
    /// Verifies each output, and names the pass or step that broke it.
    pub verify_each: bool,
    /// Sees each output before it is verified, with the names of what produced it.
    pub after: Option<&'a Observer<'a>>,
}

type Observer<'a> = dyn Fn(&[String], &Module) + 'a;

impl Watch<'_> {
    /// To be called after a pass that is no part of a plan.
    pub fn after_pass(self, name: &str, module: &Module) -> Result<(), Diagnostics> {
        self.after.inspect(|after| after(&[name.into()], module));
        let verdict = if self.verify_each { module.diagnose().into_result() } else { Ok(()) };
        verdict.map_err(|found| noting(found, &format!("{name} broke the module")))
    }
}

impl LoweringPlan {
    /// Lowers the valid module that the plan was made for.
    pub fn run(&self, module: &Module, watch: Watch<'_>) -> Result<Module, Diagnostics> {
        let mut current = Cow::Borrowed(module);
        for (index, steps) in self.sweeps.iter().enumerate() {
            let (rules, mut authors) = (self.rules(index), Authors::default());
            // A plan provides for ops that may never appear.
            if find(current.root(), |op| rules.concern(op)).is_some() {
                let next;
                (next, authors) = Sweep::run(&current, &rules)?;
                current = Cow::Owned(next);
            }
            if index + 1 == self.sweeps.len() {
                tidy::run(current.to_mut());
            }
            if let Some(after) = watch.after {
                after(&steps.iter().map(|step| step.name()).collect::<Vec<_>>(), &current);
            }
            if watch.verify_each || authors.retyped_kept_ops {
                let verdict = current.diagnose().into_result();
                verdict.map_err(|found| noting(found, &blame(&current, &authors, steps)))?;
            }
        }
        if let Some(op) = find(current.root(), |op| !self.routes.is_legal(op.def())) {
            let message = format!("{} is left over: no planned pattern applied to it", op.name());
            return Err(op.error("lower.no-route", message).into());
        }
        Ok(current.into_owned())
    }

    fn rules(&self, index: usize) -> Rules {
        let (steps, later) = (&self.sweeps[index], &self.sweeps[index + 1..]);
        let mut rules = Rules { types: steps[0].types(), by_kind: HashMap::default() };
        for &step in steps {
            match step {
                Step::Fold(folds) => folds.dialect.ops().for_each(|def| {
                    rules.by_kind.entry(def).or_default().insert(0, Rule::Fold(folds));
                }),
                Step::Convert(conversion) => conversion.patterns().for_each(|pattern| {
                    let list = rules.by_kind.entry(pattern.def).or_default();
                    list.retain(|rule| matches!(rule, Rule::Fold(_)));
                    list.extend(self.routes.choices(pattern.def).filter_map(|link| {
                        let step = Step::Convert(link.conversion);
                        let is_later = || later.iter().any(|steps| steps.contains(&step));
                        match steps.contains(&step) {
                            true => Some(Rule::Convert(link)),
                            false => is_later().then_some(Rule::Wait(link)),
                        }
                    }));
                }),
            }
        }
        rules
    }
}

/// The first op, in textual order, for which `wanted` holds.
fn find<'m>(op: Op<'m>, wanted: impl Fn(Op<'m>) -> bool + Copy) -> Option<Op<'m>> {
    let mut inside = op.regions().flat_map(|region| region.blocks()).flat_map(|block| block.ops());
    wanted(op).then_some(op).or_else(|| inside.find_map(|op| find(op, wanted)))
}

/// Names the step that built the first invalid op, or else all of the sweep's.
fn blame(module: &Module, authors: &Authors, steps: &[Step]) -> String {
    match verify::first_invalid(module.root()).map(|op| authors.of(op)) {
        Some(Some(step)) => format!("{step} broke the module"),
        Some(None) if authors.retyped_kept_ops => {
            format!("an op that stays cannot take the types that {} give it", separated(steps))
        }
        _ => format!("the sweep of {} broke the module", separated(steps)),
    }
}

fn noting(found: Diagnostics, note: &str) -> Diagnostics {
    Diagnostics(found.0.into_iter().map(|error| error.note(note)).collect())
}
