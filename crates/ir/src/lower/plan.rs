//! Derives the steps that take one module to a target, and the sweeps that they run in.
//!
//! A step runs in a later sweep than every step that may produce what it consumes, and otherwise
//! as early as it can. Conversions that share a type converter run together, since no cast ever
//! stands between their ops.

use std::fmt;

use foldhash::{HashMap, HashSet};

use super::routes::{Link, Routes};
use super::{Catalog, Step, is_in};
use crate::text::separated;
use crate::{Diagnostic, Diagnostics, Module, OpDef};

pub struct LoweringPlan {
    pub(super) routes: Routes,
    pub(super) sweeps: Vec<Vec<Step>>,
    entries: Vec<Entry>,
    /// Folds that are left out, each with an op that it may produce and that has no route.
    omitted: Vec<(Step, &'static OpDef)>,
}

struct Entry {
    step: Step,
    /// The first step that may produce what this one consumes, or `None` for the module itself,
    /// and the name of that dialect or op.
    reason: (Option<Step>, &'static str),
    after: Vec<Step>,
}

impl LoweringPlan {
    /// Fails with one error for each op that cannot reach the dialects in `target`.
    pub fn new(catalog: &Catalog, module: &Module, target: &[&str]) -> Result<Self, Diagnostics> {
        let routes = Routes::new(catalog, target);
        let mut plan =
            Self { routes, sweeps: Vec::new(), entries: Vec::new(), omitted: Vec::new() };
        let (held, links) = plan.survey(module)?;
        for &folds in &catalog.folds {
            if held.iter().any(|def| is_in(def, folds.dialect.name)) {
                match plan.routes.blocker(folds.produces) {
                    None => plan.add(Step::Fold(folds), None, folds.dialect.name),
                    Some(blocker) => plan.omitted.push((Step::Fold(folds), blocker)),
                }
            }
        }
        for link in links {
            plan.choose(link, None, link.pattern.def.dialect())?;
        }
        plan.close()?;
        plan.schedule()?;
        Ok(plan)
    }

    /// The kinds of op in the module, and the patterns that its ops go to.
    fn survey(&self, module: &Module) -> Result<(HashSet<&'static OpDef>, Vec<Link>), Diagnostics> {
        let (mut held, mut settled) = (HashSet::default(), HashSet::default());
        let (mut links, mut stranded) = (Vec::<Link>::new(), Vec::new());
        let mut missing = HashMap::default();
        module.root().walk(&mut |op| {
            let def = op.def();
            if settled.contains(def) {
                return;
            }
            held.insert(def);
            let first = self.routes.choices(def).next();
            if self.routes.is_legal(def) || first.is_some_and(|link| link.pattern.when.is_none()) {
                settled.insert(def);
            }
            match self.routes.choices(def).find(|link| link.applies_to(op)) {
                Some(link)
                    if links.iter().any(|other| std::ptr::eq(other.pattern, link.pattern)) => {}
                Some(link) => links.push(link),
                None if self.routes.is_legal(def) => {}
                None => {
                    let target = separated(&self.routes.target);
                    let message = format!("{} cannot be lowered to {target}", def.name);
                    let link = missing.entry(def).or_insert_with(|| self.routes.missing_link(def));
                    stranded.push(op.error("lower.no-route", message).note(&*link));
                }
            }
        });
        Diagnostics(stranded).into_result().map(|()| (held, links))
    }

    /// Adds the conversions of whatever the steps so far may produce.
    fn close(&mut self) -> Result<(), Box<Diagnostic>> {
        let mut next = 0;
        while let Some(&Entry { step, .. }) = self.entries.get(next) {
            for &ops in step.produces() {
                let links = self.routes.illegal(ops).flat_map(|def| self.routes.choices(def));
                // A conversion of only some ops of a kind makes none of those.
                let is_own = |link: &Link| {
                    link.pattern.when.is_some() && step == Step::Convert(link.conversion)
                };
                for link in links.filter(|link| !is_own(link)).collect::<Vec<_>>() {
                    self.choose(link, Some(step), ops.name())?;
                }
            }
            next += 1;
        }
        Ok(())
    }

    fn choose(
        &mut self,
        link: Link,
        producer: Option<Step>,
        what: &'static str,
    ) -> Result<(), Box<Diagnostic>> {
        if let Some(rival) = self.routes.rival(link) {
            let (a, b, op) = (link.conversion.name, rival.name, link.pattern.def.name);
            let message = format!("{a} and {b} both convert {op}, and neither is more specific");
            return Err(Diagnostic::error("lower.ambiguous", message).into());
        }
        self.add(Step::Convert(link.conversion), producer, what);
        Ok(())
    }

    fn add(&mut self, step: Step, producer: Option<Step>, what: &'static str) {
        match self.entries.iter_mut().find(|entry| entry.step == step) {
            Some(entry) => entry.after.extend(producer.filter(|step| !entry.after.contains(step))),
            None => {
                let after = producer.into_iter().collect();
                self.entries.push(Entry { step, reason: (producer, what), after });
            }
        }
    }

    fn schedule(&mut self) -> Result<(), Box<Diagnostic>> {
        let mut waiting: Vec<&Entry> = self.entries.iter().collect();
        while !waiting.is_empty() {
            let is_free =
                |entry: &Entry| !waiting.iter().any(|other| entry.after.contains(&other.step));
            let companions =
                |types| waiting.iter().filter(move |entry| entry.step.types() == types);
            let mut sweep: Vec<Step> =
                companions(None).filter(|entry| is_free(entry)).map(|entry| entry.step).collect();
            if sweep.is_empty() {
                let mut converters = waiting.iter().filter_map(|entry| entry.step.types());
                let ready =
                    converters.find(|&types| companions(Some(types)).all(|entry| is_free(entry)));
                let types = ready.ok_or_else(|| cycle(&waiting))?;
                sweep = companions(Some(types)).map(|entry| entry.step).collect();
            }
            waiting.retain(|entry| !sweep.contains(&entry.step));
            self.sweeps.push(sweep);
        }
        Ok(())
    }
}

/// Names the steps that wait for each other, without those that only wait for them.
fn cycle(waiting: &[&Entry]) -> Diagnostic {
    let mut members = waiting.to_vec();
    while let Some(leaf) = members
        .iter()
        .position(|entry| !members.iter().any(|other| other.after.contains(&entry.step)))
    {
        members.remove(leaf);
    }
    // No step is left if the cycle closes only because some must share a sweep.
    let members = if members.is_empty() { waiting } else { &members };
    let names = separated(members.iter().map(|entry| entry.step));
    Diagnostic::error("lower.cycle", format!("no order exists for {names}"))
        .note("each may produce ops that it or another of them consumes")
}

impl fmt::Display for LoweringPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.sweeps.is_empty() {
            writeln!(f, "nothing to do: the module holds only {}", separated(&self.routes.target))?;
        }
        for (sweep, number) in self.sweeps.iter().zip(1..) {
            writeln!(f, "sweep {number}")?;
            for Entry { step, reason, .. } in
                self.entries.iter().filter(|entry| sweep.contains(&entry.step))
            {
                match reason {
                    (None, what) => writeln!(f, "  {step}: the module holds {what}")?,
                    (Some(by), what) => writeln!(f, "  {step}: {by} may produce {what}")?,
                }
            }
        }
        self.omitted.iter().try_for_each(|(step, def)| {
            writeln!(f, "left out\n  {step}: they may produce {}, which has no route", def.name)
        })
    }
}
