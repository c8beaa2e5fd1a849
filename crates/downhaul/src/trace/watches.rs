//! Puts watches on the values of a program, and takes them off.

use downhaul_dialects::Flow;
use downhaul_dialects::downhaul::{Watch, Watched};
use downhaul_dialects::func::Func;
use downhaul_dialects::stablehlo::{GetTupleElement, While};
use downhaul_ir::{self as ir, Block, Builder, IdMap, Op, Type, TypeKind, ValueId, rewrite};

use crate::{Module, Result};

/// A copy in which each value that has an entry in `watched` is watched.
pub fn with(module: &ir::Module, watched: &IdMap<ValueId, Option<Watched>>) -> Result<Module> {
    let mut copy = module.clone();
    for block in blocks(module) {
        let mut b = Builder::new(&mut copy, block.id);
        b.take_ops(block.id);
        let watch_all = |b: &mut Builder<'_>, values: ir::ValueList<'_>, owner: Op<'_>| {
            b.location = owner.location();
            for (&value, watched) in
                values.ids.iter().filter_map(|id| Some((id, watched[*id].as_ref()?)))
            {
                watch(b, value, watched.clone());
            }
        };
        block.parent().into_iter().for_each(|owner| watch_all(&mut b, block.arguments(), owner));
        for op in block.ops() {
            b.append(block.id, op.id);
            watch_all(&mut b, op.results(), op);
        }
    }
    Module::verify(copy)
}

/// The members of a tuple get their position after its name.
fn watch(b: &mut Builder<'_>, value: ValueId, watched: Watched) {
    match b.ty(value).kind() {
        TypeKind::Tuple(members) => {
            for at in 0..members.len() {
                let names = watched.names.iter().map(|name| format!("{name}.{at}")).collect();
                let member = GetTupleElement::build(b, value, at as i64);
                watch(b, member, Watched { names, ..watched.clone() });
            }
        }
        _ if holds_numbers(b.ty(value)) => _ = b.create(watched.state(value)),
        _ => {}
    }
}

fn holds_numbers(ty: Type) -> bool {
    let is_tensor = ty.is_tensor() || matches!(ty.kind(), TypeKind::UnrankedTensor(_));
    is_tensor || ty.is_integer() || ty.is_float() || ty.is_complex() || ty == Type::INDEX
}

/// The values that can be watched, in each function from the outside in.
pub fn values(module: &ir::Module) -> impl Iterator<Item = ir::Value<'_>> {
    blocks(module).into_iter().flat_map(|block| {
        // A loop's test sees what its body does.
        let is_test =
            block.parent().and_then(Op::get).is_some_and(|op: While| op.cond().entry() == block);
        let arguments = block.arguments().iter().filter(move |_| !is_test);
        arguments.chain(block.ops().flat_map(Op::results))
    })
}

/// The bodies of functions, and then those of their branches and loops.
fn blocks(module: &ir::Module) -> Vec<Block<'_>> {
    let mut owners = Vec::from_iter(module.body().ops().filter(|op| op.is::<Func>()));
    let (mut blocks, mut done) = (Vec::new(), 0);
    while let Some(owner) = owners.get(done).copied() {
        for block in owner.regions().filter(|it| it.blocks().len() == 1).map(|it| it.entry()) {
            owners.extend(block.ops().filter(|&op| Flow::of(op).is_some()));
            blocks.push(block);
        }
        done += 1;
    }
    blocks
}

/// A copy with only the watches to `keep`, and without what only the others needed.
pub fn only(module: &Module, keep: impl Fn(Watch<'_>) -> bool) -> Result<Module> {
    let mut copy = ir::Module::clone(&module.ir);
    rewrite::replace(&mut copy, |b, op| {
        b.op(op).get().filter(|&it| !keep(it)).map(|_| ir::Values::new())
    });
    rewrite::remove_dead_ops(&mut copy, module.ir.root().id);
    Module::verify(copy)
}

pub fn all(module: &Module) -> Vec<Watch<'_>> {
    let mut watches = Vec::new();
    module.ir.root().walk(&mut |op| watches.extend(op.get::<Watch>()));
    watches
}
