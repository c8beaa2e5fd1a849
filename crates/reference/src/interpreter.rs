//! One process: runs blocks op by op, and holds the values of the current call.
//!
//! Nested calls and regions are nested Rust calls, so their depth is bounded by what the stack of
//! the thread is known to hold.

use std::mem::{replace, take};
use std::thread::{self, Scope, ScopedJoinHandle};

use downhaul_dialects::func::Func;
use downhaul_ir::{Block, Op, OpId, Region, ValueId};
use downhaul_tensor::Tensor;
use foldhash::HashMap;

use crate::fault::Outcome;
use crate::grid::Process;
use crate::symbols::Symbols;
use crate::trace::Tracing;
use crate::value::{Value, tensors, values};
use crate::{Settings, ops};

/// How deeply calls and regions may nest, on a thread from [`spawn`] and on any other.
const MAX_DEPTH: usize = 2000;
const MAX_DEPTH_ON_CALLERS_STACK: usize = 32;
/// Several times what one level takes in an unoptimised build.
const STACK_PER_LEVEL: usize = 32 << 10;

pub struct Interpreter<'g> {
    pub process: Process<'g>,
    pub settings: &'g Settings,
    /// What `interpreter.probe` has seen, by id and then by iteration.
    pub probes: HashMap<String, Vec<Tensor>>,
    /// What `stablehlo.rng` draws from in this run, and how many numbers it has drawn.
    pub key: u64,
    pub draws: u128,
    /// Whether `interpreter.run_parallel` started this process.
    pub is_on_grid: bool,
    pub symbols: Symbols,
    pub tracing: Tracing,
    frame: HashMap<ValueId, Value>,
    depth: usize,
    max_depth: usize,
}

impl<'g> Interpreter<'g> {
    /// An interpreter for a thread from [`spawn`].
    pub fn new(process: Process<'g>, settings: &'g Settings, key: u64) -> Self {
        let (probes, draws, is_on_grid, symbols, frame) = Default::default();
        Self {
            process,
            settings,
            probes,
            key,
            draws,
            is_on_grid,
            symbols,
            tracing: Tracing::new(settings.trace.as_deref()),
            frame,
            depth: 0,
            max_depth: MAX_DEPTH,
        }
    }

    /// An interpreter for ops without effects.
    pub fn on_callers_stack(process: Process<'g>, settings: &'g Settings) -> Self {
        Self { max_depth: MAX_DEPTH_ON_CALLERS_STACK, ..Self::new(process, settings, 0) }
    }

    pub fn call(&mut self, function: Func<'_>, arguments: Vec<Value>) -> Outcome<Vec<Value>> {
        let body = function.only_block()?;
        let symbols = Symbols::of_call(function, &arguments);
        let callers = (take(&mut self.frame), replace(&mut self.symbols, symbols));
        let results = self.run_block(body, arguments, &last_uses(body));
        (self.frame, self.symbols) = callers;
        results
    }

    /// Runs a region of the current function, which sees that function's values.
    pub fn run(&mut self, region: Region<'_>, arguments: Vec<Value>) -> Outcome<Vec<Value>> {
        self.run_block(region.entry(), arguments, &HashMap::default())
    }

    /// Like [`Self::run`], for a region that takes and yields tensors.
    pub fn apply(&mut self, region: Region<'_>, arguments: &[Tensor]) -> Outcome<Vec<Tensor>> {
        tensors(self.run(region, values(arguments))?)
    }

    pub fn execute(&mut self, op: Op<'_>, operands: Vec<Value>) -> Outcome<Vec<Value>> {
        ops::execute(op, operands, self).map_err(|fault| fault.at(op).into())
    }

    /// Replaces a value of the current call.
    pub fn assign(&mut self, value: ValueId, tensor: Tensor) {
        self.frame.insert(value, Value::Tensor(tensor));
    }

    fn run_block(
        &mut self,
        block: Block<'_>,
        arguments: Vec<Value>,
        last_uses: &HashMap<OpId, Vec<ValueId>>,
    ) -> Outcome<Vec<Value>> {
        if self.depth == self.max_depth {
            return Err(format!("calls and regions nest more than {} deep", self.depth).into());
        }
        // A failure ends the run, so it need not restore the depth.
        self.depth += 1;
        self.frame.extend(block.arguments().ids.iter().copied().zip(arguments));
        for op in block.body() {
            let results = self.execute(op, self.read(op.operands().ids)?)?;
            self.frame.extend(op.results().ids.iter().copied().zip(results));
            for dead in last_uses.get(&op.id).into_iter().flatten() {
                self.frame.remove(dead);
            }
        }
        self.depth -= 1;
        self.read(block.yielded().ids)
    }

    fn read(&self, ids: &[ValueId]) -> Outcome<Vec<Value>> {
        let read = |id| self.frame.get(id).cloned().ok_or("it uses a value from outside".into());
        ids.iter().map(read).collect()
    }
}

/// For each op of a function's body, the values that nothing needs after it.
fn last_uses(body: Block<'_>) -> HashMap<OpId, Vec<ValueId>> {
    let mut last_user = HashMap::default();
    for outer in body.ops() {
        outer.walk(&mut |op| last_user.extend(op.operands().ids.iter().map(|&id| (id, outer.id))));
    }
    let mut dead_after: HashMap<OpId, Vec<ValueId>> = HashMap::default();
    for (value, user) in last_user {
        dead_after.entry(user).or_default().push(value);
    }
    dead_after
}

/// Starts a thread whose stack holds the deepest nesting that an interpreter allows.
pub fn spawn<'s, T: Send + 's>(
    scope: &'s Scope<'s, '_>,
    run: impl FnOnce() -> T + Send + 's,
) -> Outcome<ScopedJoinHandle<'s, T>> {
    let thread = thread::Builder::new().stack_size(MAX_DEPTH * STACK_PER_LEVEL);
    Ok(thread
        .spawn_scoped(scope, run)
        .map_err(|error| format!("cannot start a thread: {error}"))?)
}

pub fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
