//! Turns a function whose cores are separated into launches of kernels and library routines.
//!
//! The cube blocks become `product`s. Of the vector blocks, `storage` decides which values are
//! written to memory at all. Each of those is a **root**, with loop nests of its own that `derive`
//! finds, and everything else is computed inside the roots that use it. `group` gathers roots into
//! kernels. A transfer to the cube core becomes packing, and `pipeline` turns one from it into an
//! epilogue or a tile. `outline` writes the result as a new module.

mod derive;
mod fit;
mod group;
mod outline;
mod pipeline;
mod product;
mod storage;

use downhaul_dialects::downhaul;
use downhaul_ir::{Module, Op, Value};

use self::derive::Deriver;
use self::outline::Outliner;
use self::product::Products;
use self::storage::Storage;
use crate::analysis::constants::dense_of;
use crate::analysis::{entry_of, holder, is_control_flow};
use crate::cost::bytes;
use crate::{Optimization, Options};

pub const OPTIMIZATIONS: &[Optimization] =
    &[INLINE_VALUES, GROUP_KERNELS, PIPELINES, PACK_BEFORE_LOOPS];

const INLINE_VALUES: Optimization = Optimization {
    name: "inline-values",
    summary: "Compute a value where it is used, instead of storing it",
};
const GROUP_KERNELS: Optimization =
    Optimization { name: "group-kernels", summary: "Compute several stored values in one kernel" };
const PIPELINES: Optimization = Optimization {
    name: "pipelines",
    summary: "Run vector work on the tiles of the products next to it",
};
const PACK_BEFORE_LOOPS: Optimization = Optimization {
    name: "pack-before-loops",
    summary: "Pack an operand that a loop does not change only once",
};

pub fn fuse(module: &Module, options: &Options) -> Module {
    let main = entry_of(module);
    let products = Products::find(main);
    let storage = Storage::decide(main.body().entry(), &products, options.allows(&INLINE_VALUES));
    let formulas = Deriver::new(module, &storage);
    Outliner::run(main, Fusion { formulas, storage: &storage, products: &products, options })
}

/// What the steps of fusion share.
struct Fusion<'m> {
    formulas: Deriver<'m>,
    storage: &'m Storage,
    products: &'m Products<'m>,
    options: &'m Options,
}

/// Whether a routine of its own computes it, from operands in memory.
fn is_routine(op: Op<'_>) -> bool {
    use downhaul::{Argsort, Call, Fourier, SortBy};
    [Argsort::DEF, SortBy::DEF, Fourier::DEF, Call::DEF].contains(&op.def())
}

/// Whether it is a splat that each run writes out. A small one is kept with the program.
fn is_filled(value: Value<'_>) -> bool {
    const MOST_STORED_BYTES: i64 = 128;
    dense_of(value).is_some_and(|dense| dense.is_splat() && bytes(dense.ty()) > MOST_STORED_BYTES)
}

/// The operands whose memory a root takes over if it works in place.
fn updated(op: Op<'_>) -> impl Iterator<Item = Value<'_>> {
    op.operands().iter().take(op.results().len()).map(holder)
}
