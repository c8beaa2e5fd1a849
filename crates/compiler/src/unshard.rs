//! Removes sharding, which is the identity on one device.

use downhaul_dialects::sdy;
use downhaul_ir::rewrite::{self, Rewrite};
use downhaul_ir::{Diagnostic, Module, Op};

/// Whether some function holds an op of `sdy`.
pub fn is_needed(module: &Module) -> bool {
    let mut found = false;
    module.root().walk(&mut |op| found |= op.name().starts_with("sdy.") && !op.is::<sdy::Mesh>());
    found
}

/// The same program without ops of `sdy` in its functions, unless it needs several devices.
pub fn unshard(module: &Module) -> Result<Module, Box<Diagnostic>> {
    let mut divided = None;
    module.root().walk(&mut |op| divided = divided.or(op.get().filter(|&it| divides(it))));
    if let Some(op) = divided {
        let message = "this computation divides its values among several devices, but there is one";
        return Err(op.error("unsupported", message).into());
    }
    let mut plain = module.clone();
    rewrite::apply(&mut plain, module.root().id, &mut identity);
    Ok(plain)
}

fn divides(op: sdy::ManualComputation<'_>) -> bool {
    let body = op.body().entry();
    body.arguments().types() != op.tensors().types()
        || body.yielded().types() != op.outputs().types()
}

fn identity(op: Op<'_>) -> Option<Rewrite> {
    if let Some(manual) = op.get::<sdy::ManualComputation>() {
        let (body, arguments) = (manual.body().entry().id, op.operands().to_ids());
        return Rewrite::with_all(move |b| b.inline(body, &arguments));
    }
    let hints = [sdy::ShardingConstraint::DEF, sdy::Reshard::DEF, sdy::ShardingGroup::DEF];
    let passed = || op.operands().slice(0..op.results().len()).to_ids();
    hints.contains(&op.def()).then(|| Rewrite::Existing(passed()))
}
