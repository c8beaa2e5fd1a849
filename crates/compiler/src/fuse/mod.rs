//! Turns a prepared function into launches of kernels and library routines.
//!
//! `storage` decides which values are written to memory at all; each of those is a stage, and
//! everything else is computed inside the stages that use it. `schedule` groups stages into
//! kernels, `pipeline` attaches kernels to the contractions whose tiles they can take, and
//! `outline` writes the result as a new module.

mod fit;
mod outline;
mod pipeline;
mod product;
mod schedule;
mod storage;

use downhaul_dialects::{downhaul, stablehlo as hlo};
use downhaul_ir::{Module, Op, Value};

use self::outline::Outliner;
use self::product::Products;
use self::storage::Storage;
use crate::Options;
use crate::analysis::holder;
use crate::classify::Cores;
use crate::formula::Formulas;

pub const PIPELINES: crate::Optimization = crate::Optimization {
    name: "pipelines",
    summary: "Run vector work on the tiles of the products next to it",
};

pub fn fuse(module: &Module, cores: &Cores, options: &Options) -> Module {
    let main = crate::analysis::entry_of(module);
    let products = Products::find(main, cores);
    let storage = Storage::decide(main.body().entry(), &products);
    let is_stored = |value: Value<'_>| storage.is_stored(value);
    let formulas = Formulas::new(module, &is_stored);
    Outliner::run(main, Fusion { formulas, storage: &storage, products: &products, options })
}

/// What the steps of fusion share.
struct Fusion<'m> {
    formulas: Formulas<'m>,
    storage: &'m Storage,
    products: &'m Products<'m>,
    options: &'m Options,
}

fn is_control_flow(op: Op<'_>) -> bool {
    op.is::<hlo::While>() || op.is::<hlo::If>() || op.is::<hlo::Case>()
}

/// Whether a routine of its own computes it, from operands in memory.
fn is_routine(op: Op<'_>) -> bool {
    use downhaul::{Argsort, Call, Fourier, SortBy};
    [Argsort::DEF, SortBy::DEF, Fourier::DEF, Call::DEF].contains(&op.def())
}

/// The operands whose memory a stage takes over if it works in place.
fn updated(op: Op<'_>) -> impl Iterator<Item = Value<'_>> {
    op.operands().iter().take(op.results().len()).map(holder)
}
