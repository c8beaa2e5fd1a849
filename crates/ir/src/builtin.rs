//! The builtin dialect: the module op.

use crate::attr::{Str, SymbolName};
use crate::decl::DefaultDialect;
use crate::{Dialect, op, require};

pub static DIALECT: Dialect =
    Dialect { bytecode: crate::bytecode::BUILTIN, ..Dialect::new("builtin", &[&[ModuleOp::DEF]]) };

op! {
    /// A container of functions and other symbols.
    "builtin.module" ModuleOp() { sym_name: SymbolName?, sym_visibility: Str? } -> ()
    regions(body)
    traits(ISOLATED, SYMBOL, SYMBOL_TABLE, SINGLE_BLOCK, NO_TERMINATOR)
    implements(DefaultDialect("builtin"))
    syntax "$($sym_name)? $attributes $body"
    requires {
        arguments "The body has no arguments." => |op| {
            let count = op.body().entry().arguments().len();
            require!(count == 0, "the body has {count} arguments")
        },
    }
}
