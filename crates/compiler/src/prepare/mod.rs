//! Reduces a module to one function of the few ops that the later stages know.
//!
//! Calls are inlined, compound values and rare ops decompose into simple ones, constants fold and
//! loops shed what they need not carry. All of that is one set of small rules, applied until none
//! matches. What remains is checked, so that the later stages cannot fail.

mod accumulation;
mod barriers;
mod calls;
mod compound;
mod contractions;
mod convolution;
mod decompose;
mod demand;
mod extremes;
mod folding;
mod foreign;
mod histograms;
mod loops;
mod pairs;
mod reductions;
mod rounding;
mod scatter;
mod simplify;
mod softmax;
mod sorting;
mod support;
mod windows;

use downhaul_dialects::func::Func;
use downhaul_ir::rewrite::{self, Rewrite};
use downhaul_ir::{Builder, Diagnostics, Id, Mapping, Module, Op, Traits, Uses};

pub use self::accumulation::MOST_REPEATS;
pub use self::compound::plain_type;
pub use self::scatter::WHOLE_WINDOWS;
use crate::Options;

pub fn prepare(function: Func<'_>, options: &Options) -> Result<Module, Diagnostics> {
    let needs = support::check_types(&calls::reachable(function)?)?;

    let (mut function, mut module) = (function.id, function.module.clone());
    if needs.compounds {
        function = compound::with_plain_signature(&mut module, function);
    }
    let is_compound = |op: Op<'_>| needs.compounds && compound::touches(op);
    let mut rules = |op: Op<'_>| {
        let effect = || foreign::rule(op, &options.handled);
        (options.whole_windows.then(|| scatter::whole_windows(op)).flatten())
            .or_else(|| (!op.has(Traits::PURE)).then(effect).flatten())
            .or_else(|| if is_compound(op) { compound::rules(op) } else { plain_rules(op) })
    };
    rewrite::apply(&mut module, function, &mut rules);
    if needs.draws {
        rewrite::apply(&mut module, function, &mut decompose::test_in_the_body);
        decompose::number_the_draws(&mut module, function);
        rewrite::apply(&mut module, function, &mut rules);
    }
    let mut narrowed = demand::narrowed(module.op(function));
    if !narrowed.is_empty() {
        rewrite::apply(&mut module, function, &mut |op| match narrowed.remove(&op.id) {
            Some(part) => part.rewrite(op),
            None => rules(op),
        });
    }
    // Some rules depend on which results are used, which is known only for the ops of this moment.
    // Another comes late because it hides the maximum that a softmax is recognised by.
    let (uses, known) = (Uses::of(module.op(function)), module.ops_created());
    let softmaxes = softmax::private_steps(module.op(function), &uses);
    rewrite::apply(&mut module, function, &mut |op| {
        let informed =
            || loops::drop_dead_carries(op, &uses).or_else(|| extremes::split_argmax(op, &uses));
        (op.id.index() < known)
            .then(informed)
            .flatten()
            .or_else(|| {
                softmaxes
                    .contains(&op.id)
                    .then(|| softmax::shortcut(op, options.target.has_multiply_add()))?
            })
            .or_else(|| extremes::compare_as_integers(op))
            .or_else(|| rules(op))
            .or_else(|| options.target.pairs_bf16.then(|| pairs::bf16_dot(op)).flatten())
    });
    rounding::contract_products(&mut module, function, options.target.has_multiply_add());
    barriers::remove(&mut module, function);
    support::check_ops(module.op(function))?;

    let mut prepared = module.successor();
    Builder::at_top(&mut prepared).import(module.op(function), &mut Mapping::default());
    Ok(prepared)
}

/// Each rule turns an op into simpler ones, so that together they come to an end.
fn plain_rules(op: Op<'_>) -> Option<Rewrite> {
    const RULES: &[fn(Op<'_>) -> Option<Rewrite>] = &[
        calls::inline,
        folding::empty_result,
        folding::load_resource,
        folding::fold_splats,
        folding::fold_small,
        simplify::forward,
        simplify::merge_views,
        simplify::neutral_operand,
        simplify::divide_by_power_of_two,
        simplify::slice_of_concatenation,
        simplify::slice_of_padding,
        simplify::known_branch,
        simplify::scatter_to_update,
        decompose::rule,
        contractions::dot,
        contractions::dot_general,
        convolution::decompose,
        compound::separate,
        windows::running_reduction,
        windows::reduce_window,
        windows::select_and_scatter,
        reductions::promote,
        reductions::reduce_few,
        accumulation::widen_narrow,
        histograms::split_sums,
        accumulation::widen_long_scatter,
        accumulation::scan_in_blocks,
        reductions::split_long,
        decompose::serially,
        softmax::decay,
        sorting::sort,
        sorting::top_k,
        loops::unroll,
        loops::hoist_invariants,
    ];
    RULES.iter().find_map(|rule| rule(op))
}
