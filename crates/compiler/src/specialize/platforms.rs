//! Drops what an export for several platforms holds for the others.
//!
//! JAX writes a `case` on the platform's index wherever the platforms differ. A branch that calls a
//! target which is not served here goes, and a run that would take it fails and names the target.

use std::fmt::Debug;
use std::sync::Arc;

use downhaul_builder::shorthands::{constant, requirement};
use downhaul_dialects::func::Func;
use downhaul_dialects::stablehlo::{Case, Constant, Convert, CustomCall, Return};
use downhaul_ir::attr::{self, AttrKind, Dict, Str};
use downhaul_ir::rewrite::replace;
use downhaul_ir::text::MAX_NESTING;
use downhaul_ir::{
    Builder, Dense, Diagnostics, Module, Op, OpId, OpState, Region, Type, Value, ValueId, Values,
    Verified, verify,
};
use foldhash::HashMap;

use super::refine::{is_refined_away, named_by};

/// The names of the custom calls that the caller has handlers for.
pub trait Handled: Debug {
    fn has(&self, target: &str) -> bool;
}

pub fn drop_others(
    module: Arc<Verified>,
    handled: Option<&dyn Handled>,
) -> Result<Arc<Verified>, Diagnostics> {
    let mut search =
        Search { module: &module, handled, in_functions: HashMap::default(), depth: 0 };
    let mut choices = HashMap::default();
    for function in module.body().ops().filter_map(Op::get::<Func>) {
        let Some(platform) = global_constant(function, "_platform_index") else { continue };
        function.walk(&mut |op| {
            if op.is::<Case>() && follows_from(op.operand(0), platform) {
                let lacks = Vec::from_iter(op.regions().map(|branch| search.unserved(branch)));
                let is_mixed = lacks.contains(&None) && lacks.iter().any(Option::is_some);
                choices.extend(is_mixed.then_some((op.id, lacks)));
            }
        });
    }
    if choices.is_empty() {
        return Ok(module);
    }
    let mut ir = Module::clone(&module);
    replace(&mut ir, |b, case| Some(keep_served(b, case, choices.get(&case)?)));
    verify(ir).map(Arc::new)
}

/// The name that JAX gives an argument which holds a size or the platform's index.
pub fn constant_name<'m>(function: Func<'m>, argument: usize) -> Option<&'m str> {
    let attrs = Dict::read(function.arg_attrs().get(argument)?)?;
    Str::read(attr::lookup(attrs, "jax.global_constant")?)
}

fn global_constant<'m>(function: Func<'m>, name: &str) -> Option<Value<'m>> {
    let at = (0..function.inputs().len()).find(|&at| constant_name(function, at) == Some(name))?;
    function.body().blocks().next()?.arguments().iter().nth(at)
}

/// Whether `index` depends on `platform` alone.
fn follows_from(mut index: Value<'_>, platform: Value<'_>) -> bool {
    let is_table = |op: &Op<'_>| {
        let mut chosen = op.regions().flat_map(|branch| branch.entry().yielded().iter());
        op.is::<Case>() && chosen.all(|value| value.producer::<Constant>().is_some())
    };
    while let Some(op) = index.op().filter(|op| op.is::<Convert>() || is_table(op)) {
        index = op.operand(0);
    }
    index.id == platform.id
}

struct Search<'m> {
    module: &'m Module,
    handled: Option<&'m dyn Handled>,
    in_functions: HashMap<OpId, Option<&'m str>>,
    depth: usize,
}

impl<'m> Search<'m> {
    /// A target that is not served, and that `branch` or something that it calls is sure to need.
    fn unserved(&mut self, branch: Region<'m>) -> Option<&'m str> {
        branch.blocks().flat_map(|block| block.ops()).find_map(|op| self.unserved_in(op))
    }

    fn unserved_in(&mut self, op: Op<'m>) -> Option<&'m str> {
        if let Some(call) = op.get::<CustomCall>() {
            let target = call.call_target_name();
            let is_served = self.handled.is_some_and(|handled| handled.has(target))
                || is_refined_away(target)
                || !downhaul_reference::needs_handler(call);
            return (!is_served).then_some(target);
        }
        if op.is::<Case>() {
            // A choice further in may be one between platforms again.
            let lacks = op.regions().map(|branch| self.unserved(branch));
            return lacks.collect::<Option<Vec<_>>>()?.pop();
        }
        if op.regions().len() > 0 {
            return op.regions().find_map(|region| self.unserved(region));
        }
        named_by(op, self.module).into_iter().find_map(|callee| self.unserved_behind(callee))
    }

    fn unserved_behind(&mut self, function: OpId) -> Option<&'m str> {
        if let Some(&known) = self.in_functions.get(&function) {
            return known;
        }
        if self.depth == MAX_NESTING {
            return None;
        }
        self.in_functions.insert(function, None);
        self.depth += 1;
        let found = self.unserved_in(self.module.op(function));
        self.depth -= 1;
        self.in_functions.insert(function, found);
        found
    }
}

/// Leaves `case` the branches that lack nothing, behind a choice that fails for the others.
fn keep_served(b: &mut Builder<'_>, case: OpId, lacks: &[Option<&str>]) -> Values {
    let index = renumbered(b, b.op(case).operand(0).id, lacks);
    let branches = b.op(case).regions().zip(lacks).filter(|(_, lack)| lack.is_none());
    let regions = branches.map(|(branch, _)| branch.id).collect();
    let kept = b.create(OpState { regions, ..OpState::like(b.op(case), &[index]) });
    b.results(kept)
}

fn renumbered(b: &mut Builder<'_>, index: ValueId, lacks: &[Option<&str>]) -> ValueId {
    let scalar = |b: &mut Builder<'_>, element, value| {
        constant(b, Dense::from_ints(Type::tensor(&[], element), [value]))
    };
    let mut choice = OpState::new(Case::DEF).with_results(&[Type::tensor(&[], Type::I32)]);
    choice.operands.push(index);
    let mut kept = 0;
    for lack in lacks {
        choice.regions.push(b.build_region(&[], |b, _| {
            if let Some(target) = lack {
                let message = format!(
                    "the first input is the index of a platform that needs @{target}, which is not \
                 served here: give the index of `cpu` among the export's platforms"
                );
                let never = scalar(b, Type::I1, 0);
                b.create(requirement(never, "platform", &message, &[]));
            }
            let number = scalar(b, Type::I32, kept);
            b.create(Return::state(&[number]));
        }));
        kept += i64::from(lack.is_none());
    }
    b.create_value(choice)
}
