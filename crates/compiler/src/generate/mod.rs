//! Replaces each kernel by a function of vectorised loops.
//!
//! `plan` decides a kernel's loops, `kernel` gives it the signature that its caller expects,
//! `loops` emits the nests, and `values` and `memory` the formulas inside them, each at the
//! outermost level where it can be computed. LLVM is left to select instructions.

mod blocks;
mod heat;
mod kernel;
mod loops;
mod memory;
mod owners;
mod plan;
mod prefetch;
mod scalar;
mod sharing;
mod values;

use downhaul_dialects::arith;
use downhaul_dialects::downhaul::{Dispatch, Kernel};
use downhaul_ir::attr::{AttrKind, I64};
use downhaul_ir::{Attr, Builder, Mapping, Module, Op};
use foldhash::HashMap;

use self::heat::Heat;
use self::sharing::Call;
use crate::{Manifest, Options};

pub fn generate(module: &Module, options: &Options) -> Module {
    let (mut generated, heat) = (module.successor(), Heat::of(module));
    let mut b = Builder::at_top(&mut generated);
    let (mut functions, mut works) = (HashMap::default(), Vec::new());
    for kernel in module.body().ops().filter_map(|op| op.get::<Kernel>()) {
        let name = kernel.sym_name();
        let (function, range) = kernel::generate(&mut b, kernel, heat.calls(name), options);
        functions.insert(name, (function, range));
        works.push((name, range.work));
    }
    let entry = b.import(*crate::analysis::entry_of(module), &mut Mapping::default());
    // The entry only makes calls, and may make thousands.
    let cold = heat.cold(works).into_iter().map(|name| functions[name].0);
    let cold = Vec::from_iter(cold.filter(|&function| !selects_a_scalar_float(b.op(function))));
    for function in cold.into_iter().chain([entry]) {
        b.set_attr(function, "no_inline", Some(Attr::Unit));
        b.set_attr(function, "optimize_none", Some(Attr::Unit));
    }
    let mut calls = Vec::new();
    b.op(entry).walk(&mut |op| {
        let Some(dispatch) = op.get::<Dispatch>().filter(|it| it.routine().is_none()) else {
            return;
        };
        let kernel = dispatch.kernel().map(|name| functions[name]);
        calls.extend(kernel.map(|(_, range)| Call { dispatch, range }));
    });
    sharing::keep_local(&mut calls);
    let dispatches = Vec::from_iter(calls.iter().map(|call| (call.dispatch.id, call.range)));
    for (dispatch, range) in dispatches {
        b.set_attr(dispatch, "items", Some(I64::write(range.items)));
        b.set_attr(dispatch, "grain", range.grain.map(I64::write));
    }
    Manifest::carry_over(module, &mut generated);
    generated
}

/// At its lowest level LLVM blends whole registers for this, and folds the load of one float into
/// the blend, which then reads 16 bytes.
fn selects_a_scalar_float(function: Op<'_>) -> bool {
    let mut found = false;
    function.walk(&mut |op| found |= op.is::<arith::Select>() && op.result(0).ty().is_float());
    found
}
