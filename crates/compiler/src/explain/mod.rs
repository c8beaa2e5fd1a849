//! Describes what the compiler made of a function, for people.
//!
//! A step is one dispatch of the placed function. `steps` reads them off, with `traffic` for their
//! costs and `arena` for their memory. `fold` gives repeated steps one row, `division` says how
//! threads share each, and `laps` makes a copy of the program that times each step. `devices`
//! lists the parts and the collectives. No other compilation runs any of this.

mod arena;
mod devices;
mod division;
mod fold;
mod laps;
mod purpose;
mod steps;
mod traffic;

use std::cell::RefCell;
use std::sync::Arc;

use downhaul_ir::lower::Watch;
use downhaul_ir::{Diagnostics, Module, Verified, verify};
use serde::Serialize;

pub use self::devices::{Collective, Part, Sharing};
use self::steps::Steps;
use crate::specialize::Known;
use crate::{Compiled, Options, Stage, checkpoint, compile, manifest};

#[derive(Serialize)]
pub struct Explanation {
    /// In program order.
    pub rows: Vec<Row>,
    pub repeats: Vec<Repeat>,
    pub steps: usize,
    pub arena_bytes: usize,
    pub buffers: Vec<Lifetime>,
    /// For each step, if a number of threads was given.
    #[serde(skip)]
    pub divisions: Vec<Division>,
    /// Of a program for several devices. The rest is then about one of them.
    #[serde(skip)]
    pub sharing: Option<Sharing>,
}

/// How one call of a step is shared among the threads.
#[derive(Clone, Copy)]
pub struct Division {
    pub tasks: usize,
    /// The most by which the threads can beat one, if each is as fast as one alone.
    pub speed_up: f64,
    /// An estimate for one thread.
    pub cycles: f64,
}

/// A step, together with its equals in the later rounds of a [`Repeat`].
#[derive(Serialize)]
pub struct Row {
    pub steps: Vec<usize>,
    /// What it computes.
    pub name: String,
    /// The function that it calls, unless the library does all its work.
    pub kernel: Option<String>,
    /// The cores that a tile passes through, in order.
    pub cores: Vec<&'static str>,
    /// The control flow around it, outermost first.
    pub within: Vec<&'static str>,
    /// Read and written by one call.
    pub bytes: i64,
    /// Arithmetic operations of one call.
    pub operations: f64,
    /// Whether those two figures rest on guesses at open sizes.
    pub is_open: bool,
    pub reads: Vec<Edge>,
    /// Of the first step.
    pub sources: Vec<Source>,
    pub ir: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Edge {
    /// The row that wrote the value.
    pub from: usize,
    pub is_transfer: bool,
}

/// An op of the program as it was read.
#[derive(Serialize)]
pub struct Source {
    pub op: String,
    pub is_movement: bool,
    pub line: Option<usize>,
    pub text: String,
    /// What its exporter said of it.
    pub origin: Option<String>,
}

/// Consecutive rows that the program goes through several times, as with a model's layers.
#[derive(Serialize)]
pub struct Repeat {
    pub first: usize,
    pub rows: usize,
    pub rounds: usize,
}

/// A part of the arena, and the first and the last step for which it holds a value.
#[derive(Serialize)]
pub struct Lifetime {
    pub offset: i64,
    pub bytes: i64,
    pub first: usize,
    pub last: usize,
}

/// Also gives what [`Stage::Generate`] would, except that its function has one more result: a pair
/// of `u64` for its own use and then one for each step, to which it adds nanoseconds and calls.
pub fn explain(
    program: &Arc<Verified>,
    known: Known<'_>,
    options: &Options,
    threads: Option<usize>,
) -> Result<(Explanation, Compiled), Diagnostics> {
    checkpoint::require_pending(program, Stage::Fuse)?;
    let (options, kept) =
        (Options { lists_sources: true, ..options.clone() }, RefCell::new(Vec::new()));
    let keep = |names: &[String], module: &Module| {
        if [Stage::Classify, Stage::Fuse].iter().any(|stage| names == [stage.name()]) {
            kept.borrow_mut().push(module.clone());
        }
    };
    let watch = Watch { verify_each: false, after: Some(&keep) };
    let placed = compile(program, known, Stage::Place, &options, watch)?;
    let kept = kept.into_inner();
    let steps = Steps::of(&kept[0], &kept[1], &placed.module);

    let timed = Arc::new(verify(checkpoint::mark(laps::inserted(&placed), Stage::Place))?);
    let timed = compile(&timed, Known::NOTHING, Stage::Generate, &options, Watch::default())?;
    let target = options.target;
    let divide = |threads| steps.all.iter().map(move |step| division::of(step, threads, target));
    let (folded, repeats) = fold::fold(&steps.kinds());
    let has_collectives =
        placed.signature.devices > 1 && checkpoint::stage(program) <= Some(Stage::Partition);
    let partitioned = || compile(program, known, Stage::Partition, &options, Watch::default());
    let explanation = Explanation {
        sharing: has_collectives.then(partitioned).transpose()?.as_ref().and_then(devices::sharing),
        rows: steps.rows(folded),
        repeats,
        steps: steps.all.len(),
        arena_bytes: manifest::table_of(&placed.module).map_or(0, |table| table.arena() as usize),
        buffers: arena::lifetimes(&steps.all),
        divisions: threads.into_iter().flat_map(divide).collect(),
    };
    Ok((explanation, timed))
}
