//! Looks into a run, to find where a wrong number comes from. It is no part of the library's API.
//!
//! A `downhaul.watch` keeps each value's name. The reference engine runs the watched program once
//! as it is, and then with noise in its roundings, which shows how far those can move a value.

mod engines;
mod expect;
mod finding;
mod names;
mod shrinking;
mod values;
pub(crate) mod watches;

use std::sync::Arc;
use std::thread;

use downhaul_calls::Keys;
use downhaul_reference::{Noise, Trace};

pub use self::engines::{Oracle, Verdict};
pub use self::expect::Agreement;
pub(crate) use self::names::watch_by_name;
pub use self::values::Values;
use crate::{Engine, Error, Module, Options, Result, Tensor};

/// A difference stands once this many pairs of runs with noise have not explained it.
const MOST_PAIRS: u64 = 4;

/// A program and one run of it, which can be repeated.
#[derive(Clone)]
pub struct Case {
    pub module: Module,
    pub options: Options,
    pub inputs: Vec<Tensor>,
}

impl Case {
    pub fn new(module: Module, options: Options, inputs: Vec<Tensor>) -> Result<Self> {
        // Every run draws the same numbers, and no copy of the program forgets who made it.
        let seed = options.seed.map_or_else(|| Keys::new(None).draw(), Ok);
        let seed = seed.map_err(|cause| Error::new("run", cause))?;
        let whole_windows = options.drops_whole_windows(&module);
        Ok(Self {
            module,
            options: options.seed(seed).scatter_whole_windows(whole_windows),
            inputs,
        })
    }

    /// With a watch on each value, which also puts a sharded program on one device.
    pub fn watched(&self) -> Result<Self> {
        Ok(Self {
            module: watch_by_name(&self.module, self.options.entry.as_deref())?,
            ..self.clone()
        })
    }

    fn interpret(&self, trace: Trace) -> Result<Vec<Tensor>> {
        let options = Options { trace: Some(Arc::new(trace)), ..self.options.clone() };
        self.module.compile(&options.engine(Engine::Reference))?.run(&self.inputs)
    }

    /// The results of the pair of runs with this number. Noise may make a run fail.
    fn interpret_pair(&self, pair: u64, trace: impl Fn() -> Trace + Sync) -> Vec<Vec<Tensor>> {
        let run = |noise| self.interpret(Trace { noise: Some(noise), ..trace() }).ok();
        let [first, second] = Noise::pair(pair);
        thread::scope(|scope| {
            let (other, own) = (scope.spawn(|| run(first)), run(second));
            let other = other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            other.into_iter().chain(own).collect()
        })
    }
}
