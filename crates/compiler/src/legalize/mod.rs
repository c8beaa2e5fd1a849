//! Reduces a module to one function of the few ops that the later stages know.
//!
//! Calls are inlined, compound values and rare ops decompose into simple ones, and long sums get
//! the accumulators that their accuracy needs. All of that must happen, and is the same for every
//! target. What remains is checked, so that the later stages cannot fail.

mod accumulation;
mod cells;
mod collectives;
mod compound;
mod constants;
mod contractions;
mod convolution;
mod decompose;
mod foreign;
mod reductions;
mod scatter;
mod sorting;
mod support;
mod windows;

use downhaul_dialects::downhaul::Transfer;
use downhaul_dialects::func::Func;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Diagnostics, Module, Op, Traits};

use crate::Options;
use crate::rules::{calls, folding, sweep};

/// Each turns an op into simpler ones, so that together they come to an end.
const RULES: &[fn(Op<'_>) -> Option<Rewrite>] = &[
    calls::inline,
    drop_transfer,
    constants::empty_result,
    constants::load_resource,
    decompose::rule,
    contractions::dot,
    contractions::dot_general,
    convolution::decompose,
    sorting::top_k,
];

/// The same, for the ops that combine or compare elements by a region.
const REGION_RULES: &[fn(Op<'_>) -> Option<Rewrite>] = &[
    compound::separate,
    windows::running_reduction,
    windows::reduce_window,
    windows::select_and_scatter,
    reductions::promote,
    reductions::reduce_few,
    accumulation::widen_narrow,
    accumulation::widen_long_scatter,
    accumulation::scan_in_blocks,
    decompose::serially,
    sorting::sort,
];

pub fn legalize(mut module: Module, entry: &str, options: &Options) -> Result<Module, Diagnostics> {
    let function = module.symbol(entry).expect("the entry was found").id;
    cells::carry_in_cells(&mut module, function);
    let function: Func<'_> = module.op(function).get().expect("the entry is a function");
    let needs = support::check_types(&calls::reachable(function)?)?;

    let mut function = function.id;
    if needs.compounds {
        function = compound::with_plain_signature(&mut module, function);
    }
    let is_compound = |op: Op<'_>| needs.compounds && compound::touches(op);
    let mut rules = |op: Op<'_>| {
        let effect = || collectives::rule(op).or_else(|| foreign::rule(op, &options.handled));
        (options.whole_windows.then(|| scatter::whole_windows(op)).flatten())
            .or_else(|| (!op.has(Traits::PURE)).then(effect).flatten())
            .or_else(|| if is_compound(op) { compound::rules(op) } else { plain_rule(op) })
    };
    sweep(&mut module, function, &mut rules);
    if needs.draws {
        sweep(&mut module, function, &mut decompose::test_in_the_body);
        decompose::number_the_draws(&mut module, function);
        sweep(&mut module, function, &mut rules);
    }
    if support::check_ops(module.op(function)).is_err() {
        // An op that never runs need not be compiled, such as one in a branch for another platform.
        let folds = [folding::fold_splats, folding::fold_small, folding::known_branch];
        let fold = |op: Op<'_>| folds.iter().filter(|_| !is_compound(op)).find_map(|fold| fold(op));
        sweep(&mut module, function, &mut |op| fold(op).or_else(|| rules(op)));
        support::check_ops(module.op(function))?;
    }
    let top = module.body().id;
    module.take_ops(top);
    module.append(top, function);
    Ok(module)
}

/// The rewrite that an op on plain tensors needs, unless it is legal.
pub fn plain_rule(op: Op<'_>) -> Option<Rewrite> {
    let on_regions = if op.regions().len() > 0 { REGION_RULES } else { &[] };
    RULES.iter().chain(on_regions).find_map(|rule| rule(op))
}

/// `classify` decides anew where a value crosses between the cores.
fn drop_transfer(op: Op<'_>) -> Option<Rewrite> {
    op.is::<Transfer>().then(|| Rewrite::Existing(op.operands().to_ids()))
}
