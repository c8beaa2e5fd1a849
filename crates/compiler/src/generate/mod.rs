//! Replaces each kernel by a function of vectorised loops, as its schedule says.
//!
//! `kernel` gives it the signature that its caller expects, `loops` emits the nests, and `values`
//! and `memory` the formulas inside them, each at the outermost level where it can be computed.
//! The code generator is left to select instructions.

mod blocks;
mod inline;
mod kernel;
mod lanes;
mod loops;
mod memory;
mod registers;
mod scalar;
mod sizes;
mod transposing;
mod values;

use downhaul_dialects::arith;
use downhaul_dialects::downhaul::Table;
use downhaul_dialects::kernel::Kernel;
use downhaul_ir::{Attr, Builder, Mapping, Module, Op, OpId};

pub use self::inline::INLINE_KERNELS;
pub use self::registers::SCALARS_IN_REGISTERS;
use crate::analysis::entry_of;
use crate::manifest::table_of;
use crate::{Manifest, Options};

/// Where the table of pointers has the arena.
const ARENA_SLOT: i64 = 0;

pub fn generate(module: &Module, options: &Options) -> Module {
    let mut generated = module.successor();
    let mut b = Builder::at_top(&mut generated);
    let sizes = table_of(module).map(Table::sizes).unwrap_or_default();
    for kernel in module.body().ops().filter_map(Op::get::<Kernel>) {
        let function = kernel::generate(&mut b, kernel, &sizes, &options.target);
        if kernel.cold() && !selects_a_scalar_float(b.op(function)) {
            leave_unoptimised(&mut b, function);
        }
    }
    let entry = b.import(*entry_of(module), &mut Mapping::default());
    // Otherwise the entry only makes calls, and may make thousands.
    if !(options.allows(&INLINE_KERNELS) && inline::inline_kernels(&mut b, entry, options)) {
        leave_unoptimised(&mut b, entry);
    }
    Manifest::carry_over(module, &mut generated);
    generated
}

fn leave_unoptimised(module: &mut Module, function: OpId) {
    module.set_attr(function, "no_inline", Some(Attr::Unit));
    module.set_attr(function, "optimize_none", Some(Attr::Unit));
}

/// At its lowest level LLVM blends whole registers for this, and folds the load of one float into
/// the blend, which then reads 16 bytes.
fn selects_a_scalar_float(function: Op<'_>) -> bool {
    let mut found = false;
    function.walk(&mut |op| found |= op.is::<arith::Select>() && op.result(0).ty().is_float());
    found
}
