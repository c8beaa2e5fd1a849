//! Finds the first value of a run that is not what someone else computed.
//!
//! Each value that is given takes the place of ours. So errors do not pile up, and an op is judged
//! on the operands that the other side had.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use downhaul_dialects::downhaul::Watched;
use downhaul_ir::attr::{AttrKind, Str};
use downhaul_ir::{self as ir, Location, listed};
use downhaul_reference::{Reaction, Route, Sight, Spread, Trace, Trail, convert, is_gross};
use downhaul_tensor::Offered;

use super::finding::Reporter;
use super::values::{Entry, Given};
use super::{Case, MOST_PAIRS, watches};
use crate::{Diagnostic, Error, Result};

/// No value is off by more than rounding explains.
pub struct Agreement {
    /// How many of the given tensors were compared.
    pub compared: usize,
    /// The first value that is far off all the same, since the program magnifies rounding.
    pub magnified: Option<Diagnostic>,
    /// Of the names that no value has.
    pub unknown: Option<String>,
}

/// One time that a value was not plainly right.
pub struct Suspect {
    /// How many values the run had shown before.
    number: usize,
    pub key: String,
    pub watched: Watched,
    pub location: Location,
    pub trail: Trail,
    pub spread: Spread,
}

type PlacedKey = (String, Location);

#[derive(Default)]
struct Log {
    suspects: Vec<Suspect>,
    /// For each key that was used, how often, and how many rows it has.
    used: HashMap<String, (usize, Option<usize>)>,
    /// For the first name of each value that was compared, the number of its first sight.
    compared: HashMap<String, usize>,
    unreadable: Option<String>,
}

impl Case {
    /// Fails at the first value that differs from the one in `given`. `sides` are what to call the
    /// makers of ours and of those.
    pub fn expect(&self, given: Vec<(String, Offered)>, sides: [&str; 2]) -> Result<Agreement> {
        let (known, unknown) = self.part_names(&given, sides[1])?;
        let given = Arc::new(Given(given.into_iter().collect()));
        let (log, route) = (Arc::<Mutex<Log>>::default(), Arc::<Route>::default());
        let outcome = self.interpret(comparing(&given, &route, &log, Log::note));
        let mut magnified = None;
        for pair in 0..MOST_PAIRS {
            if lock(&log).is_settled() {
                break;
            }
            self.interpret_pair(pair, || comparing(&given, &route, &log, Log::widen));
            lock(&log).acquit(&mut magnified);
        }

        let Log { suspects, used, compared, unreadable } = std::mem::take(&mut *lock(&log));
        let reporter = |suspect: &Suspect| {
            let is_compared =
                |name: &str| compared.get(name).is_some_and(|&at| at < suspect.number);
            Reporter { module: &self.module, sides, is_compared: &is_compared }.report(suspect)
        };
        if let Some(first) = suspects.first() {
            return Err(reporter(first).into());
        }
        unreadable.map_or(Ok(()), |why| Err(Error::new("file", why)))?;
        outcome?;
        known.iter().try_for_each(|(key, location)| match used.get(key) {
            Some(&(times, rows)) if rows.is_none_or(|rows| rows == times) => Ok(()),
            found => {
                let (times, rows) =
                    found.map_or((0, 1), |&(times, rows)| (times, rows.unwrap_or(1)));
                let message = format!(
                    "`{key}` is computed {times} times, but {} has it {rows} times",
                    sides[1]
                );
                Err(Error::from(
                    self.module.ir.locate(ir::Diagnostic::error("differs", message), *location),
                ))
            }
        })?;
        let magnified = magnified.as_ref().map(reporter).map(Diagnostic);
        Ok(Agreement { compared: known.len(), magnified, unknown })
    }

    /// The keys that name a value, and a warning of the others.
    fn part_names(
        &self,
        given: &[(String, Offered)],
        file: &str,
    ) -> Result<(Vec<PlacedKey>, Option<String>)> {
        let watches = watches::all(&self.module);
        let names = watches.iter().flat_map(|watch| {
            watch.names().iter().filter_map(Str::read).zip(std::iter::repeat(watch.location()))
        });
        let places = HashMap::<&str, Location>::from_iter(names.clone());
        let (mut known, mut unknown) = (Vec::new(), Vec::new());
        for (key, _) in given {
            match places.get(&**key).or_else(|| places.get(Given::value_of(key)?)) {
                Some(&location) => known.push((key.clone(), location)),
                None => unknown.push(&**key),
            }
        }
        if known.is_empty() {
            let own = Vec::from_iter(watches.iter().map(|watch| watch.value_name()));
            let error =
                ir::Diagnostic::error("input", format!("{file} names no value of the program"))
                    .note(format!(
                        "it holds {}",
                        if given.is_empty() {
                            "nothing".into()
                        } else {
                            listed(unknown.into_iter())
                        }
                    ))
                    .note(format!("the program's values are {}", listed(own.into_iter())));
            return Err(error.into());
        }
        let warning = format!("the program has no value for {}", listed(unknown.iter().copied()));
        Ok((known, (!unknown.is_empty()).then_some(warning)))
    }
}

/// A trace that tells `judge` of each value that is given, and goes on with that one.
fn comparing(
    given: &Arc<Given>,
    route: &Arc<Route>,
    log: &Arc<Mutex<Log>>,
    judge: fn(&mut Log, usize, &Sight<'_>, &Entry) -> bool,
) -> Trace {
    let (given, log) = (given.clone(), log.clone());
    let (sights, times) = (AtomicUsize::new(0), Mutex::new(HashMap::<String, usize>::new()));
    let see = move |sight: Sight<'_>| {
        let (Sight { watch, tensor, .. }, mut reaction) = (&sight, Reaction::GoOn);
        let time =
            *lock(&times).entry(watch.value_name().into()).and_modify(|it| *it += 1).or_default();
        let find = |name| given.find(name, watch.repeats().is_some(), time, tensor.shape().len());
        for entry in watch.names().iter().filter_map(Str::read).filter_map(find) {
            if !judge(&mut lock(&log), sights.fetch_add(1, Relaxed), &sight, &entry) {
                return Reaction::Stop;
            }
            let theirs = entry.tensor.ok().filter(|theirs| theirs.shape() == tensor.shape());
            let theirs = theirs.and_then(|theirs| convert(&theirs, tensor.element_type()).ok());
            reaction = theirs.map_or(reaction, Reaction::Replace);
        }
        reaction
    };
    Trace { watcher: Some(Box::new(see)), route: route.clone(), ..Trace::default() }
}

impl Log {
    /// For the run without noise. Says whether that should go on.
    fn note(&mut self, number: usize, sight: &Sight<'_>, entry: &Entry) -> bool {
        let theirs = match &entry.tensor {
            Ok(theirs) => theirs,
            Err(why) => {
                self.unreadable = Some(why.clone());
                return false;
            }
        };
        self.used.entry(entry.key.clone()).or_insert((0, entry.rows)).0 += 1;
        self.compared.entry(sight.watch.value_name().into()).or_insert(number);
        let spread = Spread::new(sight.tensor.clone(), theirs.clone());
        let has_shape = theirs.shape() == sight.tensor.shape();
        if !has_shape || spread.excess().is_some() {
            let (watched, location) = (sight.watch.watched(), sight.watch.location());
            let (key, trail) = (entry.key.clone(), sight.trail.clone());
            self.suspects.push(Suspect { number, key, watched, location, trail, spread });
        }
        has_shape
    }

    /// The same for a run with noise.
    fn widen(&mut self, number: usize, sight: &Sight<'_>, _: &Entry) -> bool {
        let found = self.suspects.binary_search_by_key(&number, |suspect| suspect.number);
        if let Some(at) = found.ok().filter(|&at| !self.suspects[at].is_reshaped()) {
            self.suspects[at].spread.widen(sight.tensor);
        }
        self.suspects.last().is_some_and(|last| number < last.number)
    }

    /// Drops the suspects that rounding explains, and keeps the first of them that is far off.
    fn acquit(&mut self, magnified: &mut Option<Suspect>) {
        let explained =
            self.suspects.extract_if(.., |it| !it.is_reshaped() && it.spread.excess().is_none());
        let far_off = explained.filter(|it| is_gross(&it.spread.ours, &it.spread.theirs));
        *magnified = far_off.chain(magnified.take()).min_by_key(|suspect| suspect.number);
    }

    /// Whether noise has nothing to add to the verdict.
    fn is_settled(&self) -> bool {
        self.suspects.first().is_none_or(Suspect::is_reshaped)
    }
}

impl Suspect {
    pub fn is_reshaped(&self) -> bool {
        self.spread.ours.shape() != self.spread.theirs.shape()
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
