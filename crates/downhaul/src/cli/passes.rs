//! The passes that `opt --pass` can name. A new pass is one more row of [`PASSES`].

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use downhaul_compiler::{classify, hoist, specialize};
use downhaul_ir::{Diagnostics, Module, rewrite};

pub struct Pass {
    pub name: &'static str,
    /// Its line in `--help`.
    pub summary: &'static str,
    /// Takes a valid module and leaves a valid one, or says why it cannot.
    pub run: fn(&mut Module) -> Result<(), Diagnostics>,
}

const PASSES: &[Pass] = &[
    Pass {
        name: "classify-cores",
        summary: "Mark each result as the work of the cube core or of the vector core",
        run: |module| {
            classify::classify(module).stamp(module);
            Ok(())
        },
    },
    Pass {
        name: "separate-cores",
        summary: "Classify, group ops into blocks of one core, and make each crossing a transfer",
        run: |module| {
            classify::separate(module).stamp(module);
            Ok(())
        },
    },
    Pass {
        name: "verify-cores",
        summary: "Refuse a value that crosses between the cores without a transfer",
        run: classify::verify,
    },
    Pass {
        name: "refine-shapes",
        summary: "Work out sizes as constants or in symbols, and turn dynamic ops into plain ones",
        run: specialize::refine_shapes,
    },
    Pass {
        name: "hoist-constants",
        summary: "Turn a test's constants into arguments, and what it asserts into results",
        run: hoist::hoist_constants,
    },
    Pass {
        name: "remove-dead-ops",
        summary: "Remove ops that have no effect and whose results are unused",
        run: |module| {
            rewrite::remove_dead_ops(module, module.root().id);
            Ok(())
        },
    },
];

/// Accepts the name of a pass, and lists them all in `--help`.
pub fn parser() -> impl TypedValueParser<Value = &'static Pass> {
    let names = PASSES.iter().map(|pass| PossibleValue::new(pass.name).help(pass.summary));
    PossibleValuesParser::new(names)
        .try_map(|name| PASSES.iter().find(|pass| pass.name == name).ok_or("no such pass"))
}

pub fn names() -> impl Iterator<Item = &'static str> {
    PASSES.iter().map(|pass| pass.name)
}
