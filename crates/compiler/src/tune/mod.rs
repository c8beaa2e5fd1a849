//! Rewrites that the cost model picks for the target. They may change the order of a sum, but never
//! by the number of threads.
//!
//! Last, it marks each product that a sum may take unrounded and removes the optimisation barriers.
//! No later stage has a choice in how a value is rounded.

mod barriers;
mod extremes;
mod heads;
mod histograms;
mod integers;
mod layouts;
mod loops;
mod pairs;
mod pieces;
mod products;
mod reductions;
mod rounding;
mod softmax;
mod solves;
mod spectra;
mod streaming;
mod totals;
mod triangles;
mod weights;

use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Builder, Id, Mapping, Module, Op, Value};

use self::layouts::CHANNELS_LAST;
use self::totals::CARRY_TOTALS;
use crate::analysis::entry_of;
use crate::rules::Finder::{Costed, Local, Surveying};
use crate::rules::{self, Matcher, Rule, Survey};
use crate::{Optimization, Options};

#[rustfmt::skip]
const RULES: &[Rule] = &[
    Rule::new("share-heads", "Multiply by a repeated matrix once, with more rows", Local(heads::share)),
    Rule::new("scale-rows", "Scale the rows of a product instead of a matrix that lies in memory",
        Local(heads::scale_rows)),
    Rule::new("stream-weights", "Widen a matrix in registers if few rows multiply it",
        Costed(streaming::stream_matrix)),
    Rule::new("inline-products", "Generate loops for a product too small for the matrix library",
        Costed(products::inline_small)),
    Rule::new("pair-integers", "Multiply integers that fit 16 bits two at a time",
        Costed(integers::in_pairs)),
    Rule::new("integers-as-floats", "Multiply matrices of integers as floats, where that is exact",
        Costed(integers::as_floats)),
    Rule::new("halve-integers", "Multiply other integers of 32 bits by their halves",
        Costed(integers::in_halves)),
    Rule::new("pair-bf16", "Multiply `bf16` two at a time, on a processor that gains by it",
        Costed(products::bf16_in_pairs)),
    Rule::new("masked-triangles", "Compute little more of a product than the triangle that a mask keeps",
        Surveying(|survey| survey.plan(|op| Some((op.id, triangles::in_bands(op, &survey.uses)?))))),
    Rule::new("softmax-exp", "Use a shorter exponential where no argument is above zero",
        Surveying(softmax::nonpositive_exponential)),
    Rule::new("softmax-maximum", "Leave it to the sum of a softmax to notice a NaN",
        Surveying(softmax::maximum_without_nans)),
    Rule::new("softmax-division", "Divide a softmax by a corrected reciprocal",
        Surveying(softmax::division)),
    Rule::new("split-argmax", "Find an extreme and its position in two reductions that vectorise",
        Surveying(|survey| survey.plan(|op| Some((op.id, extremes::split_argmax(op, &survey.uses)?))))),
    Rule::new("integer-extremes", "Compare floats as integers in a maximum or a minimum",
        Local(extremes::compare_as_integers)),
    Rule::new("join-rows", "Reduce short rows several at a time, to fill whole vectors",
        Local(reductions::join_short_rows)),
    Rule::new("split-sums", "Reduce a long axis in pieces, which threads can share",
        Surveying(reductions::split_long)),
    Rule::new("split-histograms", "Give each piece of a crowded scatter sums of its own",
        Local(histograms::split_sums)),
    Rule::new("pads-in-place", "Add up small pieces amid zeros by updating one tensor",
        Surveying(pieces::add_in_place)),
    Rule::new("paired-spectra", "Let the transform of a real signal write whole complex numbers",
        Surveying(|survey| survey.plan(|op| Some((op.id, spectra::in_pairs(op, &survey.uses)?))))),
    Rule::new("unroll", "Unroll a short loop of elementwise work",
        Local(loops::unroll)),
];

const INLINE_SOLVES: Optimization = Optimization {
    name: "inline-solves",
    summary: "Generate the substitution for a tiny triangular matrix, instead of calling the library",
};

const WINOGRAD: Optimization = Optimization {
    name: "winograd",
    summary: "Use Winograd's method for convolutions of 3 x 3, and along one axis",
};

const MULTIPLY_ADD: Optimization = Optimization {
    name: "multiply-add",
    summary: "Let a product skip its rounding on the way into a sum",
};

/// `clean_up` holds the rules of the earlier stages, for the ops that these rules build.
pub fn tune(
    mut module: Module,
    options: &Options,
    clean_up: &mut dyn FnMut(Op<'_>) -> Option<Rewrite>,
) -> Module {
    let function = entry_of(&module).id;
    let mut survey = Survey::of(module.op(function), options.target);
    let webs = if options.allows(&CARRY_TOTALS) { totals::webs(&survey) } else { Vec::new() };
    if !webs.is_empty() {
        totals::carry(&mut module, function, &webs);
        rules::sweep(&mut module, function, clean_up);
        survey = Survey::of(module.op(function), options.target);
    }
    // Each of these changes what the next finds, and the other choices depend on all.
    type Step<'a> = &'a dyn Fn(&Survey<'_>) -> Option<Matcher>;
    let steps: [Step<'_>; 4] = [
        &|survey| {
            let written_out = |op: Op<'_>| Some((op.id, solves::write_out(op, &options.built_in)?));
            options.allows(&INLINE_SOLVES).then(|| survey.plan(written_out))?
        },
        &|survey| options.allows(&CHANNELS_LAST).then(|| layouts::channels_last(survey))?,
        &|survey| weights::rewrites(survey, options),
        &|survey| options.allows(&CHANNELS_LAST).then(|| layouts::transposed_kernels(survey))?,
    ];
    for step in steps {
        let Some(mut planned) = step(&survey) else { continue };
        rules::sweep(&mut module, function, &mut planned);
        rules::sweep(&mut module, function, clean_up);
        survey = Survey::of(module.op(function), options.target);
    }
    let mut tuned =
        rules::first_of(rules::enabled(RULES, options).filter_map(|finder| match finder {
            Surveying(find) => find(&survey),
            _ => finder.without_survey(options.target),
        }));
    let known = module.ops_created();
    let is_new = |op: Op<'_>| op.id.index() >= known;
    rules::sweep(&mut module, function, &mut |op| {
        let may_have_changed = is_new(op)
            || op.regions().len() > 0
            || op.operands().iter().filter_map(Value::op).any(is_new);
        may_have_changed.then(|| clean_up(op)).flatten().or_else(|| tuned(op))
    });
    if !options.allows(&WINOGRAD) {
        products::keep_as_written(&mut module, function);
    }
    let may_contract = options.allows(&MULTIPLY_ADD) && options.target.has_multiply_add();
    rounding::contract_products(&mut module, function, may_contract);
    barriers::remove(&mut module, function);

    // Most of the ops that the sweeps have made are gone, and side tables would have room for all.
    let mut compact = module.successor();
    Builder::at_top(&mut compact).import(module.op(function), &mut Mapping::default());
    compact
}

pub fn optimizations() -> Vec<Optimization> {
    let rules = RULES.iter().map(|rule| rule.optimization);
    [CARRY_TOTALS, INLINE_SOLVES, CHANNELS_LAST, weights::BYTE_PRODUCTS, weights::PACK_WEIGHTS]
        .into_iter()
        .chain(rules)
        .chain([WINOGRAD, MULTIPLY_ADD])
        .collect()
}
