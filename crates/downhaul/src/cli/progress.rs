//! A spinner on standard error, for a command that has taken more than a second on a terminal.

use std::io::{self, IsTerminal};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

const PATIENCE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

/// `None` between pieces of work, and always if there is no terminal.
static SPINNER: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Says what the command is doing from now on.
pub fn show(activity: &'static str) {
    if io::stderr().is_terminal() {
        spinner().get_or_insert_with(start).set_message(activity);
    }
}

/// Takes the spinner off the screen, until a second after the next [`show`].
pub fn stop() {
    if let Some(spinner) = spinner().take() {
        spinner.finish_and_clear();
    }
}

/// Keeps the spinner out of what `write` puts on the screen.
pub fn around<T>(write: impl FnOnce() -> T) -> T {
    match &*spinner() {
        Some(spinner) => spinner.suspend(write),
        None => write(),
    }
}

fn spinner() -> MutexGuard<'static, Option<ProgressBar>> {
    SPINNER.lock().unwrap_or_else(PoisonError::into_inner)
}

fn start() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})").expect("it is valid");
    let hidden = ProgressBar::hidden().with_style(style).with_finish(ProgressFinish::AndClear);
    let own = hidden.clone();
    let animate = move || {
        thread::sleep(PATIENCE);
        // The lock keeps a tick from landing after `stop`, or in the middle of other output.
        let tick = |first| {
            let _held = spinner();
            if first && !own.is_finished() {
                own.set_draw_target(ProgressDrawTarget::stderr());
            }
            (!own.is_finished()).then(|| own.tick()).is_some()
        };
        let mut first = true;
        while tick(std::mem::take(&mut first)) {
            thread::sleep(TICK);
        }
    };
    // Without a thread there is no spinner, and the work is still done.
    drop(thread::Builder::new().spawn(animate));
    hidden
}
