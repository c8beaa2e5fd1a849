//! Removes sharding, which is the identity on one device.

use std::sync::Arc;

use downhaul_dialects::sdy;
use downhaul_ir::rewrite::{self, Rewrite};
use downhaul_ir::{Diagnostics, Module, Op, Verified, verify};

/// The same program without ops of `sdy` in its functions, unless it needs several devices.
pub fn unshard(module: Arc<Verified>) -> Result<Arc<Verified>, Diagnostics> {
    let (mut is_sharded, mut divided) = (false, None);
    module.root().walk(&mut |op| {
        is_sharded |= op.name().starts_with("sdy.") && !op.is::<sdy::Mesh>();
        divided = divided.or(op.get().filter(|&manual| divides(manual)));
    });
    if let Some(op) = divided {
        let message = "this computation divides its values among several devices, but there is one";
        return Err(op.error("unsupported", message).into());
    }
    if !is_sharded {
        return Ok(module);
    }
    let mut plain = Module::clone(&module);
    rewrite::apply(&mut plain, module.root().id, &mut identity);
    verify(plain).map(Arc::new)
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
