//! Writes the small kernels of a small program's loops into the entry. A trip then makes no calls
//! and fills no tables of pointers, and its scalars lie at known offsets from one register.

use downhaul_dialects::downhaul::{Buffer, Dispatch, Enter, Part};
use downhaul_dialects::func::Func;
use downhaul_dialects::{arith, memref, scf};
use downhaul_ir::rewrite::{self, Rewrite};
use downhaul_ir::{BlockId, Builder, Extent, Mapping, Module, Op, OpId, Type};
use foldhash::{HashMap, HashSet};

use super::ARENA_SLOT;
use super::registers::{SCALARS_IN_REGISTERS, keep_in_registers};
use crate::{Optimization, Options};

pub const INLINE_KERNELS: Optimization = Optimization {
    name: "inline-kernels",
    summary: "Write the small kernels of a loop into the loop",
};

/// Next to a longer kernel, a call costs nothing.
const MOST_KERNEL_OPS: usize = 400;
/// LLVM's time grows faster than the size of a function, and one thread has to spend it.
const MOST_ENTRY_OPS: usize = 2500;
/// The temporaries of all inlined kernels are on the stack at once.
const MOST_STACK_ELEMENTS: i64 = 256;

/// Whether any kernel was inlined.
pub fn inline_kernels(module: &mut Module, entry: OpId, options: &Options) -> bool {
    let (mut inlined, mut called, mut blocks) =
        (HashMap::default(), HashSet::default(), Vec::<BlockId>::new());
    let (mut size, mut has_sections) = (0, false);
    module.op(entry).walk(&mut |op| {
        size += 1;
        has_sections |= op.is::<Enter>();
        blocks.extend(op.regions().flat_map(|region| region.blocks()).map(|block| block.id));
        let Some(dispatch) = op.get::<Dispatch>() else { return };
        let Some(kernel) = dispatch.kernel().and_then(|name| op.symbol(name)) else { return };
        if size <= MOST_ENTRY_OPS
            && let Some(ops) = size_inlined(dispatch, kernel)
        {
            size += ops;
            inlined.insert(op.id, kernel.id);
        } else {
            called.insert(kernel.id);
        }
    });
    // Entering a section changes the table, so two reads of a pointer would not be the same.
    if inlined.is_empty() || has_sections || size > MOST_ENTRY_OPS {
        return false;
    }
    let (start, mut arena) = (blocks[0], None);
    for block in blocks {
        let ops = module.take_ops(block);
        let mut b = Builder::new(module, block);
        if block == start {
            let (table, ty) = (b.arguments(start)[1], Type::memref(&[0], Type::I8));
            arena = Some(Buffer::build(&mut b, table, ARENA_SLOT, None, ty));
        }
        for op in ops {
            match inlined.get(&op) {
                Some(&kernel) => splice(&mut b, op, kernel),
                None => b.append(block, op),
            }
        }
    }
    if options.allows(&SCALARS_IN_REGISTERS) {
        keep_in_registers(module, entry);
    }
    // Any store might change the table, for all that a code generator knows, so it is read only once.
    rewrite::apply(module, entry, &mut |op| {
        let op = op.get::<Buffer>().filter(|op| op.slot() == ARENA_SLOT)?;
        let (arena, offset, ty) = (arena?, op.offset()?, op.memory().ty());
        Rewrite::with(move |b| Part::build(b, arena, offset, ty))
    });
    let unused: HashSet<OpId> = inlined.into_values().filter(|id| !called.contains(id)).collect();
    let top = module.body().id;
    let kept = module.take_ops(top).into_iter().filter(|op| !unused.contains(op));
    kept.for_each(|op| module.append(top, op));
    true
}

/// `None` unless this thread runs all of a small kernel, in a loop.
fn size_inlined(dispatch: Dispatch<'_>, kernel: Op<'_>) -> Option<usize> {
    let is_plain_call =
        dispatch.routine().is_none() && dispatch.grain().is_none() && dispatch.sizes().is_empty();
    if !is_plain_call || !dispatch.ancestors().any(Op::is::<scf::While>) {
        return None;
    }
    let (mut ops, mut is_deep) = (0, false);
    kernel.walk(&mut |op| {
        ops += 1;
        is_deep |= op.is::<memref::Alloca>()
            && op.result(0).ty().element_count() > Some(MOST_STACK_ELEMENTS);
    });
    (ops <= MOST_KERNEL_OPS && !is_deep).then_some(ops)
}

fn splice(b: &mut Builder<'_>, dispatch: OpId, kernel: OpId) {
    let call = b.op(dispatch).get::<Dispatch>().expect("it calls a kernel");
    let body = b.op(kernel).get::<Func>().expect("a kernel has become a function").body().entry();
    let memories = [call.arguments().ids, call.kernel_outputs().ids].concat();
    let items = call.items().and_then(Extent::known).unwrap_or(1);
    let (parameters, ops) =
        (body.arguments().to_ids(), Vec::from_iter(body.body().map(|op| op.id)));
    b.location = call.location();
    let mut mapping = Mapping::default();
    mapping.insert_all(
        &parameters[1..],
        &[0, items].map(|end| arith::Constant::int(b, end, Type::INDEX)),
    );
    for op in ops {
        match b.op(op).get::<Buffer>().map(|buffer| (buffer.slot(), buffer.memory().id)) {
            Some((slot, memory)) => {
                let ty = b.ty(memory);
                mapping.insert(memory, Part::build(b, memories[slot as usize], 0, ty));
            }
            None => _ = b.duplicate(op, &mut mapping),
        }
    }
}
