//! The reference interpreter: the oracle that the native engine is tested against, and the
//! compiler's constant folder. Internal to downhaul: there is no stable API.
//!
//! It is written to be read beside the specification, not to be fast. Each family of ops has a
//! file under `ops`, which may assume that its op has been verified, and that the sizes
//! which the verifier could not compare have been checked.

mod accumulate;
mod assertion;
mod call_site;
mod difference;
mod elements;
mod fault;
mod grid;
mod index;
mod interpreter;
mod math;
mod ops;
mod quantization;
mod scalar;
mod subnormals;
mod symbols;
mod trace;
mod value;

use std::sync::Arc;

use downhaul_calls::{Handlers, Keys};
use downhaul_dialects::func::Func;
use downhaul_ir::{Diagnostic, Op};
use downhaul_tensor::{ElementType, Tensor};

pub use crate::accumulate::{MOST_PLAIN_TERMS, most_repeats};
pub use crate::assertion::{Assertion, Criterion, EXPECT, Expected};
pub use crate::call_site::{call_site, call_site_with, config_of, plain_site};
pub use crate::difference::Difference;
use crate::elements::Elements;
use crate::fault::Fault;
use crate::grid::Grid;
use crate::interpreter::Interpreter;
pub use crate::ops::{OUTFEED, check_supported, constant, host_targets, needs_handler};
pub use crate::trace::nan::first_nan;
pub use crate::trace::{Excess, Noise, Reaction, Route, Sight, Spread, Trace, Trail, is_gross};
pub use crate::value::host_type;
use crate::value::{Value, tensors, values};

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// A NaN or an infinity in a result fails the run, at the op that it comes from.
    pub find_nan: bool,
    pub trace: Option<Arc<Trace>>,
    /// A scatter drops all of a window that is partly out of bounds.
    pub whole_windows: bool,
    /// Arithmetic takes subnormal operands and results for zero.
    pub flush_subnormals: bool,
    pub handlers: Handlers,
    pub keys: Keys,
}

impl Settings {
    fn arguments(&self, inputs: &[Tensor]) -> Vec<Value> {
        let traced = |(number, input)| trace::nan::of_input(number, input);
        if self.find_nan { inputs.iter().enumerate().map(traced).collect() } else { values(inputs) }
    }
}

/// Runs a function of a verified module. Its arguments and results must all be tensors, and
/// `inputs` must have the [`host_type`] of its arguments, with any size for each symbol.
pub fn run(
    function: Func<'_>,
    inputs: &[Tensor],
    settings: &Settings,
) -> Result<Vec<Tensor>, Diagnostic> {
    let grid = Grid::new(1, 1, Vec::new());
    let outcome = std::thread::scope(|scope| {
        let key = settings.keys.draw()?;
        let (process, inputs) = (grid.process(0), settings.arguments(inputs));
        let run = move || Interpreter::new(process, settings, key).call(function, inputs);
        interpreter::join(interpreter::spawn(scope, run)?)
    });
    let results = outcome.map_err(|fault| fault.at(*function))?;
    trace::nan::verdict(function, [&results].into_iter())?;
    tensors(results).map_err(|fault| fault.at(*function))
}

/// The same as each of a grid's replicas by partitions, which have `inputs` in turn.
pub fn run_on_grid(
    function: Func<'_>,
    [replicas, partitions]: [usize; 2],
    inputs: &[Vec<Tensor>],
    settings: &Settings,
) -> Result<Vec<Vec<Tensor>>, Diagnostic> {
    let run = || {
        let grid = Grid::new(replicas, partitions, Vec::new());
        let calls = inputs.iter().map(|inputs| (function, settings.arguments(inputs)));
        let results = ops::run_grid(*function, &grid, calls, settings, settings.keys.draw()?)?;
        trace::nan::verdict(function, results.iter())?;
        results.into_iter().map(tensors).collect::<fault::Outcome<_>>()
    };
    run().map_err(|fault| fault.at(*function))
}

/// Runs one valid op, whose regions use no value from outside, on the caller's thread.
pub fn evaluate(op: Op<'_>, operands: &[Tensor]) -> Result<Vec<Tensor>, Diagnostic> {
    let grid = Grid::new(1, 1, Vec::new());
    let settings = Settings::default();
    let mut interpreter = Interpreter::on_callers_stack(grid.process(0), &settings);
    interpreter.execute(op, values(operands)).and_then(tensors).map_err(|fault| fault.at(op))
}

/// What `stablehlo.convert` makes of a tensor.
pub fn convert(tensor: &Tensor, element: ElementType) -> Result<Tensor, Diagnostic> {
    tensor.convert(element).map_err(Fault::unplaced)
}
