//! The mark of a module that is part of the way through the compiler.

use downhaul_ir::attr::Str;
use downhaul_ir::{Module, Op, op, require};

use crate::func::Func;

op! {
    /// Says which stage has written the module. The body declares the entry function as its callers
    /// see it, which the stages' own function no longer shows.
    "downhaul.checkpoint" Checkpoint() { stage: Str } -> ()
    regions(body)
    traits(ISOLATED, SYMBOL_TABLE, SINGLE_BLOCK, NO_TERMINATOR)
    syntax "after $stage $attributes $body"
    requires {
        position "It is the first op of the module." => |op| {
            require!(op.module.body().ops().next() == Some(*op), "it stands elsewhere")
        },
        body "It holds one `func.func`, which has no body." => |op| {
            let block = op.body().entry();
            let declared = block.ops().next().and_then(Op::get::<Func>);
            let is_alone = block.ops().len() == 1 && block.arguments().is_empty();
            require!(is_alone && declared.is_some_and(|entry| entry.body().is_empty()), "it does not")
        },
    }
}

impl<'m> Checkpoint<'m> {
    pub fn of(module: &'m Module) -> Option<Self> {
        module.body().ops().next()?.get()
    }

    pub fn entry(self) -> Func<'m> {
        self.body().entry().ops().find_map(Op::get).expect("the op is verified")
    }
}
