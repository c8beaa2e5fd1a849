//! Makes a function call nothing, so that each value has one place in the program.

use downhaul_dialects::func::{Call, Func};
use downhaul_dialects::sdy::{self, Sharding, Spelled};
use downhaul_ir::rewrite::{self, Rewrite};
use downhaul_ir::{Attr, Builder, Diagnostics, Module, Op, Traits, Values};

use crate::analysis::is_control_flow;
use crate::rules::calls;

pub fn flatten(module: &mut Module, entry: &str) -> Result<(), Diagnostics> {
    let function: Func<'_> = module.symbol(entry).and_then(Op::get).expect("the entry was found");
    calls::reachable(function)?;
    let function = function.id;
    rewrite::apply(module, function, &mut |op| {
        call(op).or_else(|| calls::inline(op)).or_else(|| idle_hint(op))
    });
    Ok(())
}

/// Each device runs all of a region such as a reduction's, so nothing in there is sharded.
fn idle_hint(op: Op<'_>) -> Option<Rewrite> {
    let is_open = |outer: Op<'_>| is_control_flow(outer) || outer.has(Traits::ISOLATED);
    let is_hint =
        op.def().dialect() == "sdy" && op.regions().len() == 0 && !op.has(Traits::TERMINATOR);
    let passed = || op.operands().slice(0..op.results().len()).to_ids();
    (is_hint && !op.ancestors().all(is_open)).then(|| Rewrite::Existing(passed()))
}

/// Keeps what a function or its call says of shardings, as constraints.
fn call(op: Op<'_>) -> Option<Rewrite> {
    let all = |list: Option<&sdy::Shardings>| {
        Vec::from_iter(list.iter().flat_map(|list| &list.0).cloned().map(Some))
    };
    let each =
        |attrs: &[Attr]| Vec::from_iter(attrs.iter().map(|attrs| Sharding::among(attrs).cloned()));
    let (body, inputs, outputs) = match op.get::<sdy::NamedComputation>() {
        Some(named) => (named.body(), all(named.in_shardings()), all(named.out_shardings())),
        None => {
            let callee = op.get::<Call>()?.function()?;
            (callee.body(), each(callee.arg_attrs()), each(callee.res_attrs()))
        }
    };
    let own = all(op.attr(sdy::SHARDING).and_then(sdy::Shardings::of));
    let (body, operands) = (body.entry().id, op.operands().to_ids());
    Rewrite::with_all(move |b| {
        let arguments = constrained(b, operands, &inputs);
        let results = b.inline(body, &arguments);
        let results = constrained(b, results, &outputs);
        constrained(b, results, &own)
    })
}

fn constrained(b: &mut Builder<'_>, mut values: Values, shardings: &[Option<Sharding>]) -> Values {
    for (value, sharding) in values.iter_mut().zip(shardings) {
        sharding
            .iter()
            .for_each(|sharding| *value = sdy::ShardingConstraint::build(b, *value, sharding));
    }
    values
}
