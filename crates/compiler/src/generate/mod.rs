//! Replaces each kernel by a function of vectorised loops.
//!
//! `plan` decides a kernel's loops, `kernel` gives it the signature that its caller expects,
//! `loops` emits the nests, and `values` and `memory` the formulas inside them, each at the
//! outermost level where it can be computed. LLVM is left to select instructions.

mod kernel;
mod loops;
mod memory;
mod plan;
mod scalar;
mod values;

use downhaul_dialects::downhaul::{Dispatch, Kernel};
use downhaul_ir::attr::{AttrKind, I64};
use downhaul_ir::{Attr, Builder, Mapping, Module};
use foldhash::HashMap;

pub use self::scalar::supports;
use crate::Options;

pub fn generate(module: &Module, options: &Options) -> Module {
    let mut generated = module.successor();
    let mut b = Builder::at_top(&mut generated);
    let kernels = module.body().ops().filter_map(|op| op.get::<Kernel>());
    let ranges: HashMap<&str, _> =
        kernels.map(|it| (it.sym_name(), kernel::generate(&mut b, it, options))).collect();
    let entry = b.import(*crate::entry_of(module), &mut Mapping::default());
    // The entry only makes calls, and may make thousands.
    b.set_attr(entry, "no_inline", Some(Attr::Unit));
    b.set_attr(entry, "optimize_none", Some(Attr::Unit));
    let mut dispatches = Vec::new();
    b.op(entry).walk(&mut |op| {
        let kernel =
            op.get::<Dispatch>().filter(|it| it.routine().is_none()).and_then(Dispatch::kernel);
        dispatches.extend(kernel.map(|name| (op.id, ranges[name])));
    });
    for (dispatch, range) in dispatches {
        b.set_attr(dispatch, "items", Some(I64::write(range.items)));
        b.set_attr(dispatch, "grain", range.grain.map(I64::write));
    }
    generated
}
