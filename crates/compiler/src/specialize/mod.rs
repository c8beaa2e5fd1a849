//! Binds what is known of a program before it runs: its entry, its sizes and its weights.
//!
//! Both engines start from the result: one function to call, which takes and returns tensors, in a
//! module that names its devices, holds its weights and promises nothing that it cannot prove. Each
//! size is a constant or an expression in symbols, and what the ops need of those is checked.

mod admit;
mod caches;
mod devices;
mod entry;
mod flatten;
mod platforms;
mod promises;
mod refine;
mod signature;
mod sizes;
mod weights;

use std::sync::Arc;

use downhaul_dialects::downhaul::Checkpoint;
use downhaul_dialects::func::Func;
use downhaul_ir::{Diagnostic, Diagnostics, Verified};
use downhaul_tensor::{TensorType, Weights};

pub use self::admit::admit;
pub use self::entry::{Entry, find_entry, functions, unused_name};
pub use self::flatten::flatten;
pub use self::platforms::Handled;
pub use self::promises::without_promises;
pub use self::refine::{fix_dimensions, refine_shapes};
pub use self::signature::{input_names, output_names};
pub use self::weights::Deferred;

/// What the caller knows, and the program does not say.
#[derive(Clone, Copy, Debug)]
pub struct Known<'a> {
    /// Without a name, the entry is `@main` or the only public function.
    pub entry: Option<&'a str>,
    /// Whether a token has a place in the signature, as an empty tensor.
    pub tokens_as_tensors: bool,
    /// They give open dimensions their sizes. Without them, those stay open.
    pub input_types: Option<&'a [TensorType]>,
    pub weights: &'a Weights,
    /// Which of the weights that the program lacks become its last arguments instead.
    pub deferred: Option<Deferred>,
    pub handled: Option<&'a dyn Handled>,
    /// Whether the caller passes [caches](crate::signature::Cache) with room to spare.
    pub caches_have_room: bool,
    /// Whether the caller deals in each device's own part of a tensor, on as many devices as the
    /// module's attributes say. Otherwise it deals in whole tensors, and the meshes decide.
    pub takes_parts: bool,
}

impl Known<'_> {
    pub const NOTHING: Self = Self {
        entry: None,
        tokens_as_tensors: false,
        input_types: None,
        weights: Weights::NONE,
        deferred: None,
        handled: None,
        caches_have_room: false,
        takes_parts: false,
    };
}

/// A step that has nothing to do hands the module on without copying it.
pub fn specialize(program: &Arc<Verified>, known: Known<'_>) -> Result<Entry, Diagnostics> {
    // The output of this stage names its entry, in the checkpoint that `admit` drops.
    let declared = Checkpoint::of(program).map(|_| find_entry(program, known.entry)).transpose()?;
    let module = devices::settle(platforms::drop_others(admit(program)?, known.handled)?, known)?;
    let mut entry = Entry::find(module, declared.map(Func::sym_name).or(known.entry))?;
    entry = flatten(entry, known.tokens_as_tensors)?;
    if let Some(types) = known.input_types {
        signature::check_inputs(entry.function(), types)?;
    }
    entry = refine::bind_sizes(entry, known.input_types.unwrap_or_default())?;
    entry = devices::unless_open(sizes::settle(entry)?)?;
    if known.caches_have_room {
        entry = caches::give_room(entry)?;
    }
    if let Some(deferred) = known.deferred {
        entry = weights::defer(entry, deferred)?;
    }
    weights::bind(entry, known.weights)
}

/// The entry that the output of the later `stage` declares. What is `known` can only agree with it.
pub(crate) fn already_specialized(
    program: &Arc<Verified>,
    known: Known<'_>,
    stage: &str,
) -> Result<Entry, Diagnostics> {
    admit::refuse_misspelled_attributes(program)?;
    if !known.weights.is_empty() {
        let message = format!("the output of `{stage}` takes no weights: it holds all of its own");
        return Err(Diagnostic::error("stage", message).into());
    }
    let entry = Entry::find(program.clone(), known.entry)?;
    if let Some(types) = known.input_types {
        signature::check_inputs(entry.function(), types)?;
    }
    Ok(entry)
}
