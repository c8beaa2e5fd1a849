//! Custom calls: what a program says about one, what its handler sees, and the steps around the
//! handler that every engine shares. Internal to downhaul: there is no stable API.

#![warn(missing_docs)]

mod buffer;
mod config;
mod keys;
mod planned;

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use downhaul_tensor::validate;
use serde::{Deserialize, Serialize};

pub use self::buffer::{Buffer, BufferType};
pub use self::config::Config;
pub use self::keys::Keys;
pub use self::planned::{OneThread, Planned, Planner, Threads};

/// What the handler of a custom call is given.
///
/// A tuple counts as the tensors inside it, in order, and a token as nothing.
#[derive(Debug)]
#[non_exhaustive]
pub struct CustomCall<'a, 'b> {
    /// The name that the program called.
    pub target: &'a str,
    /// The op's `backend_config`.
    pub config: &'a Config,
    /// What the program passes.
    pub operands: &'a [Buffer<'b, &'b [u8]>],
    /// What the handler fills in. A result starts as a copy of the operand that
    /// `output_operand_aliases` pairs it with, and otherwise with all bits zero.
    pub results: &'a mut [Buffer<'b, &'b mut [u8]>],
}

/// What a handler returns. An error ends the run, and becomes the run's error.
pub type CallResult = Result<(), Box<dyn Error + Send + Sync>>;

/// The code behind a target.
#[derive(Clone)]
pub enum Handler {
    /// It learns what to do from each call.
    Plain(Arc<Function>),
    /// It examines each site once.
    Planning(Arc<Planner>),
}

type Function = dyn Fn(CustomCall<'_, '_>) -> CallResult + Send + Sync;

/// A site with its handler.
pub struct BoundCall {
    /// What the program says.
    pub site: CallSite,
    code: Code,
}

enum Code {
    Plain(Arc<Function>),
    /// A site that does not suit its handler fails only if a run reaches it.
    Planned(Result<Box<dyn Planned>, String>),
}

/// Handlers by the names of their targets. Of two for one name, the later holds.
#[derive(Clone, Default)]
pub struct Handlers(BTreeMap<String, Handler>);

/// All that a program says about one custom call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallSite {
    /// The name of the handler.
    pub target: String,
    /// What the handler is told besides its operands.
    pub config: Config,
    /// The tensors among the operands.
    pub operands: Vec<BufferType>,
    /// The tensors among the results.
    pub results: Vec<BufferType>,
    /// Pairs of a result and the operand that it starts as.
    pub aliases: Vec<[usize; 2]>,
    /// Where the op is in the program's text.
    pub offset: Option<u32>,
}

/// Why a custom call failed, in the parts of a diagnostic. A handler may return one itself.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct CallError {
    /// The kind of problem.
    pub code: String,
    /// What is wrong.
    pub message: String,
    /// Further facts.
    pub notes: Vec<String>,
}

impl BoundCall {
    /// Has `handler` make its plan, if it makes any.
    pub fn new(site: CallSite, handler: &Handler) -> Self {
        let code = match handler {
            Handler::Plain(function) => Code::Plain(Arc::clone(function)),
            Handler::Planning(planner) => Code::Planned(planner(&site)),
        };
        Self { site, code }
    }

    /// Runs the handler on buffers of the site's types. Nothing unwinds out of it, and it allocates
    /// only to report a failure.
    pub fn invoke<'b>(
        &self,
        operands: &[Buffer<'b, &'b [u8]>],
        results: &mut [Buffer<'b, &'b mut [u8]>],
        threads: &dyn Threads,
    ) -> Result<(), Box<CallError>> {
        let CallSite { target, config, aliases, .. } = &self.site;
        let call = || -> CallResult {
            let function = match &self.code {
                Code::Plain(function) => function,
                Code::Planned(plan) => {
                    plan.as_ref().map_err(String::as_str)?.run(operands, results, threads);
                    return Ok(());
                }
            };
            for (number, result) in results.iter_mut().enumerate() {
                match aliases.iter().find(|alias| alias[0] == number) {
                    Some(alias) => result.bytes_mut().copy_from_slice(operands[alias[1]].bytes()),
                    None => result.bytes_mut().fill(0),
                }
            }
            function(CustomCall { target, config, operands, results })?;
            results.iter().enumerate().try_for_each(|(number, result)| {
                let verdict = validate(result.ty().element, result.bytes());
                Ok(verdict.map_err(|problem| format!("result {number}: {problem}"))?)
            })
        };
        let cause = match panic::catch_unwind(AssertUnwindSafe(call)) {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(error)) => match error.downcast::<CallError>() {
                Ok(whole) => return Err(whole),
                Err(error) => format!("failed: {error}"),
            },
            Err(panic) => {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                let text = text.or(panic.downcast_ref::<&str>().copied());
                format!("panicked: {}", text.unwrap_or("it gave no message"))
            }
        };
        let message = format!("@{target} {cause}");
        Err(Box::new(CallError { code: "custom-call".into(), message, notes: Vec::new() }))
    }
}

impl Handlers {
    /// Makes `handler` the code behind `target`.
    pub fn insert(
        &mut self,
        target: impl Into<String>,
        handler: impl Fn(CustomCall<'_, '_>) -> CallResult + Send + Sync + 'static,
    ) {
        self.0.insert(target.into(), Handler::Plain(Arc::new(handler)));
    }

    /// The same for a handler that plans.
    pub fn insert_planner(&mut self, target: String, planner: Arc<Planner>) {
        self.0.insert(target, Handler::Planning(planner));
    }

    /// These and all of `later`.
    #[must_use]
    pub fn and(mut self, later: &Self) -> Self {
        self.0.extend(later.0.clone());
        self
    }

    /// The code behind `target`.
    pub fn get(&self, target: &str) -> Option<&Handler> {
        self.0.get(target)
    }

    /// The names, in alphabetical order.
    pub fn targets(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

impl fmt::Debug for Handlers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.targets()).finish()
    }
}
