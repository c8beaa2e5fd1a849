//! Carries out a plan, one sweep after another.

use std::borrow::Cow;

use foldhash::HashMap;

use super::sweep::{Authors, Rule, Rules, Sweep};
use super::{Plan, Step, tidy};
use crate::text::separated;
use crate::{Diagnostics, Module, Op, verify};

/// What to do between sweeps.
#[derive(Default)]
pub struct Watch<'a> {
    /// Verifies each sweep's output, and names the step that broke it.
    pub verify_each: bool,
    /// Sees each sweep's output, with the names of its steps.
    pub after: Option<&'a mut Observer<'a>>,
}

type Observer<'a> = dyn FnMut(&[String], &Module) + 'a;

impl Plan {
    /// Lowers the valid module that the plan was made for.
    pub fn run(&self, module: &Module, mut watch: Watch<'_>) -> Result<Module, Diagnostics> {
        let mut current = Cow::Borrowed(module);
        for (index, steps) in self.sweeps.iter().enumerate() {
            let rules = self.rules(index);
            // A plan provides for ops that may never appear.
            if find(current.root(), |op| rules.concern(op)).is_some() {
                let (mut next, authors) = Sweep::run(&current, &rules)?;
                if index + 1 == self.sweeps.len() {
                    tidy::run(&mut next);
                }
                if watch.verify_each || authors.retyped_kept_ops {
                    next.diagnose()
                        .into_result()
                        .map_err(|it| blame(it, &next, &authors, steps))?;
                }
                current = Cow::Owned(next);
            }
            if let Some(after) = &mut watch.after {
                after(&steps.iter().map(Step::to_string).collect::<Vec<_>>(), &current);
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

/// Adds to each error the step that built the first invalid op, or else all of the sweep's.
fn blame(found: Diagnostics, module: &Module, authors: &Authors, steps: &[Step]) -> Diagnostics {
    let culprit = verify::first_invalid(module.root()).map(|op| authors.of(op));
    let note = match culprit {
        Some(Some(step)) => format!("{step} broke the module"),
        Some(None) if authors.retyped_kept_ops => {
            format!("an op that stays cannot take the types that {} give it", separated(steps))
        }
        _ => format!("the sweep of {} broke the module", separated(steps)),
    };
    Diagnostics(found.0.into_iter().map(|error| error.note(&note)).collect())
}
