//! Explains a program while JAX runs it, since only then are its arguments and callbacks at hand.

use std::cell::RefCell;

use downhaul::xla::{self, Inputs, Pages, Runs, Share};

use crate::error::Result;
use crate::foreign;
use crate::program::{Parsed, Program};

thread_local! {
    /// While it is asked for, the explanation of the last program.
    static LAST: RefCell<Option<Option<Pages>>> = const { RefCell::new(None) };
}

/// Also explains the last program that `call` runs on this thread, outside any callback.
pub fn explaining<T>(call: impl FnOnce() -> T) -> (T, Option<Pages>) {
    let outer = LAST.replace(Some(None));
    (call(), LAST.replace(outer).flatten())
}

pub(crate) fn if_asked(program: &Program, shares: &[Share]) -> Result<()> {
    if LAST.with_borrow(Option::is_none) || foreign::is_nested() {
        return Ok(());
    }
    let Parsed { module, options, calls } = program.parse()?;
    let runs = if calls.iter().any(Option::is_some) { Runs::One } else { Runs::Many };
    // Other processes would not repeat it as often, and callbacks are at hand on this thread only.
    let can_time =
        !program.assignment.spans_processes() && (runs == Runs::Many || shares.len() == 1);
    let timing = can_time.then_some((Inputs::Shares(shares), runs));
    LAST.set(Some(Some(xla::pages(&program.name, &module, &options, timing)?)));
    Ok(())
}
