//! Holds the native engine to the reference engine, and finds where and why it strays.

use std::collections::HashSet;
use std::sync::Arc;

use downhaul_compiler::switches;
use downhaul_dialects::downhaul::Watch;
use downhaul_ir::attr::{AttrKind, Str};
use downhaul_ir::{self as ir, listed};
use downhaul_reference::{Route, Spread, Trace, is_gross};

use super::finding::describe;
use super::{Case, MOST_PAIRS, watches};
use crate::{Engine, Error, Result, Tensor};

const SIDES: [&str; 2] = ["the reference engine", "the native engine"];

/// The reference engine's results, and what is known of the rounding in them.
pub struct Oracle {
    /// Without watches.
    pub case: Case,
    pub results: Vec<Tensor>,
    route: Arc<Route>,
    /// For each pair of runs with noise that has been needed so far, the results of each.
    noisy: Vec<Vec<Vec<Tensor>>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Verdict {
    Agrees,
    /// Rounding explains the difference, but that is large.
    Magnified,
    Wrong,
}

impl Oracle {
    pub fn new(case: Case, most_turns: Option<usize>) -> Result<Self> {
        let route = Arc::<Route>::default();
        let results =
            case.interpret(Trace { route: route.clone(), most_turns, ..Trace::default() })?;
        Ok(Self { case, results, route, noisy: Vec::new() })
    }

    /// How many branches and trips of loops the run took.
    pub fn turns(&self) -> usize {
        self.route.turns()
    }

    /// The worst verdict on any of another engine's results.
    pub fn judge(&mut self, results: &[Tensor]) -> Verdict {
        self.worst(results).map_or(Verdict::Agrees, |found| found.0)
    }

    fn worst(&mut self, results: &[Tensor]) -> Option<(Verdict, usize, Spread)> {
        let all = results.iter().enumerate().rev().map(|(number, theirs)| {
            let (verdict, spread) = self.judge_one(number, theirs);
            (verdict, number, spread)
        });
        all.max_by_key(|found| found.0)
    }

    fn judge_one(&mut self, number: usize, theirs: &Tensor) -> (Verdict, Spread) {
        let mut spread = Spread::new(self.results[number].clone(), theirs.clone());
        let (has_shape, mut pairs) = (spread.ours.shape() == theirs.shape(), 0..MOST_PAIRS);
        while !has_shape || spread.excess().is_some() {
            let Some(pair) = pairs.next().filter(|_| has_shape) else {
                return (Verdict::Wrong, spread);
            };
            if self.noisy.len() == pair as usize {
                let trace = || Trace { route: self.route.clone(), ..Trace::default() };
                self.noisy.push(self.case.interpret_pair(pair, trace));
            }
            self.noisy[pair as usize].iter().for_each(|results| spread.widen(&results[number]));
        }
        let is_far = pairs.start > 0 && is_gross(theirs, &spread.ours);
        (if is_far { Verdict::Magnified } else { Verdict::Agrees }, spread)
    }

    /// Fails unless `results`, which are called `names`, agree. `watched` is the same program with
    /// watches on its values.
    pub fn check(&mut self, results: &[Tensor], names: &[&str], watched: &Case) -> Result<()> {
        let Some((Verdict::Magnified | Verdict::Wrong, number, spread)) = self.worst(results)
        else {
            return Ok(());
        };
        let error = self.first_stray(watched).unwrap_or_else(|| {
            let (name, (verdict, amount)) = (names[number], describe(&spread, SIDES));
            let is_its =
                |watch: &&Watch<'_>| watch.names().iter().any(|it| Str::read(it) == Some(name));
            let place =
                watches::all(&watched.module).iter().find(is_its).map(|watch| watch.location());
            let error = ir::Diagnostic::error("differs", format!("the result `{name}` {verdict}"));
            watched.module.ir.locate(error, place.unwrap_or_default()).note(amount).into()
        });
        Err(error.with_note(&self.cure()))
    }

    /// The first value on which the engines part.
    ///
    /// A watch keeps ops from being joined, which may hide the difference. So only the values from
    /// some point on are watched: the earliest that leaves the results wrong.
    fn first_stray(&mut self, watched: &Case) -> Option<Error> {
        let on = |engine, module| Case {
            module,
            options: watched.options.clone().engine(engine),
            ..watched.clone()
        };
        let (all, _) = on(Engine::Reference, watched.module.clone()).values(None);
        let order = Vec::from_iter(all.firsts().map(|(name, _)| name));
        let mut attempt = |first: usize| {
            let kept = HashSet::<&str>::from_iter(order[first..].iter().copied());
            let module = watches::only(&watched.module, |watch| kept.contains(watch.value_name()));
            let (values, results) = on(Engine::Native, module.ok()?).values(None);
            (self.judge(&results.ok()?) != Verdict::Agrees).then_some(values)
        };
        let (mut shown, mut hidden_below, mut shown_from) = (attempt(0), 1, order.len());
        shown_from *= usize::from(shown.is_none());
        while hidden_below < shown_from {
            let middle = hidden_below.midpoint(shown_from);
            match attempt(middle) {
                Some(values) => (shown, shown_from) = (Some(values), middle),
                None => hidden_below = middle + 1,
            }
        }
        let native = shown?.into_named().ok()?.into_iter().map(|(name, tensor)| (name, Ok(tensor)));
        match watched.expect(native.collect(), SIDES) {
            Ok(agreement) => agreement.magnified.map(|found| found.0.into()),
            Err(error) => Some(error).filter(|error| error.diagnostics()[0].code() == "differs"),
        }
    }

    /// One rule often prepares the ground for another, so each that cures it alone is named.
    fn cure(&mut self) -> String {
        let case = self.case.clone();
        let mut cures = |name: &str| {
            let options = case.options.clone().engine(Engine::Native).disable([name]);
            let results = case.module.compile(&options).and_then(|code| code.run(&case.inputs));
            results.is_ok_and(|results| self.judge(&results) == Verdict::Agrees)
        };
        let switches = switches();
        // `all` comes first, and then the stages.
        let groups = Vec::from_iter(switches.iter().filter(|switch| switch.stage.is_none()));
        let stages = Vec::from_iter(groups[1..].iter().filter(|stage| cures(stage.name)));
        let rules = stages.iter().flat_map(|stage| &stage.optimizations).copied();
        let rules = Vec::from_iter(rules.filter(|name| cures(name)));
        let group = stages.first().map(|it| it.name).or_else(|| cures("all").then_some("all"));
        match (&rules[..], group) {
            (_, None) => "they still differ with `--disable all`; try `--codegen llvm`".into(),
            ([], Some(name)) => {
                format!("no one optimisation is the cause, but they agree with `--disable {name}`")
            }
            ([name], _) => {
                format!("the cause is an optimisation: they agree with `--disable {name}`")
            }
            (names, _) => format!(
                "the optimisations {} cause it together: they agree with `--disable` of any one",
                listed(names.iter().copied())
            ),
        }
    }
}
