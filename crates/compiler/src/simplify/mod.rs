//! Rewrites that pay on every processor. They take legal ops and build legal ops, and none changes
//! how a value is rounded, except that a folded constant is the reference engine's.

mod demand;
mod identities;
mod loops;
mod movement;
mod updates;

use downhaul_ir::Module;

use crate::analysis::entry_of;
use crate::rules::Finder::{Caching, Local, Surveying};
use crate::rules::{self, Matcher, Rule, Survey, folding};
use crate::{Optimization, Options};

#[rustfmt::skip]
const RULES: &[Rule] = &[
    Rule::new("fold-splats", "Compute one element of a constant whose elements are all the same",
        Local(folding::fold_splats)),
    Rule::new("fold-constants", "Evaluate ops on small constants while compiling",
        Local(folding::fold_small)),
    Rule::new("known-branches", "Keep only the branch that a constant selects",
        Local(folding::known_branch)),
    Rule::new("met-requirements", "Drop a check whose condition is known to hold",
        Local(identities::met_requirement)),
    Rule::new("identities", "Drop a conversion, slice, pad or select that changes nothing",
        Local(identities::forward)),
    Rule::new("round-trips", "Drop a conversion to a wider float and back",
        Local(identities::round_trip)),
    Rule::new("neutral-operands", "Drop `x * 1` and its like, and multiply for a square",
        Local(identities::neutral_operand)),
    Rule::new("exact-reciprocals", "Multiply instead of dividing by a power of two",
        Local(identities::divide_by_power_of_two)),
    Rule::new("merge-views", "Join reshapes, and transposes",
        Local(movement::merge_views)),
    Rule::new("slice-concatenations", "Slice a piece instead of the whole concatenation",
        Caching(movement::slice_of_concatenation)),
    Rule::new("slice-pads", "Slice a value instead of its padded form",
        Local(movement::slice_of_padding)),
    Rule::new("scatter-to-update", "Update a slice instead of scattering one known window",
        Local(movement::scatter_to_update)),
    Rule::new("single-trips", "Replace a loop that runs at most once by its body",
        Local(loops::single_trip)),
    Rule::new("hoist-invariants", "Compute before a loop what is the same on every trip",
        Local(loops::hoist_invariants)),
    Rule::new("merge-counters", "Carry only one of a loop's equal counters",
        Local(loops::merge_counters)),
    Rule::new("narrow-to-slices", "Compute only the part of a value that slices take",
        Surveying(demand::narrowed)),
    Rule::new("choose-updates", "Choose what an update writes, instead of between whole values",
        Surveying(|survey| survey.plan(|op| Some((op.id, updates::choose_updates(op, &survey.uses)?))))),
    Rule::new("read-first", "Read a part of a value before an update overwrites it",
        Surveying(updates::read_first)),
    Rule::new("dead-carries", "Stop carrying through a loop what nothing needs",
        Surveying(|survey| survey.plan(|op| Some((op.id, loops::drop_dead_carries(op, &survey.uses)?))))),
];

/// One sweep of the rules that need no survey, and one more for each survey that finds work.
pub fn simplify(module: &mut Module, options: &Options) {
    let (function, mut local) = (entry_of(module).id, local_rules(options));
    rules::sweep(module, function, &mut local);
    let mut survey = Survey::of(module.op(function), options.target);
    for finder in rules::enabled(RULES, options) {
        let Surveying(find) = finder else { continue };
        let Some(mut found) = find(&survey) else { continue };
        rules::sweep(module, function, &mut |op| found(op).or_else(|| local(op)));
        survey = Survey::of(module.op(function), options.target);
    }
}

/// The rules that can run in any sweep, and so clean up after another stage's.
pub fn local_rules(options: &Options) -> Matcher {
    let finders = rules::enabled(RULES, options);
    rules::first_of(finders.filter_map(|finder| finder.without_survey(options.target)))
}

pub fn optimizations() -> Vec<Optimization> {
    RULES.iter().map(|rule| rule.optimization).collect()
}
