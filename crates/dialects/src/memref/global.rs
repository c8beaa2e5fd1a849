//! Buffers that live as long as the program.

use downhaul_ir::attr::{AnyAttr, I64, Str, SymbolName, SymbolRef, TypeAttr};
use downhaul_ir::decl::Directive;
use downhaul_ir::text::{Draft, Parsed, Parser, Printer};
use downhaul_ir::{Attr, Op, Type, op, require};

use super::{ALIGNMENT, MEMREF, aligned};
use crate::arith::rules::has_type;
use crate::flags::Flag;

op! {
    /// Defines a buffer, or without an initial value declares one. A unit attribute as the
    /// initial value leaves the buffer uninitialised.
    "memref.global" Global() {
        sym_name: SymbolName,
        sym_visibility: Str?,
        r#type: TypeAttr,
        initial_value: AnyAttr?,
        constant: Flag = false,
        alignment: I64 = 0,
    } -> ()
    traits(SYMBOL)
    syntax "$VISIBILITY $(constant$constant)? $sym_name : $CONTENTS $attrs"
    requires {
        shape "The type is a memref of static shape." => |op| {
            let ty = op.r#type();
            require!(ty.is_memref() && ty.is_static(), "the type is {ty}")
        },
        value "The initial value is a tensor of the buffer's shape and element type." => |op| {
            let Some(value) = op.initial_value().filter(|&value| *value != Attr::Unit) else {
                return Ok(());
            };
            require!(value.ty() == Some(contents(op.r#type())), "it is {}", value.abridged())
        },
        alignment ALIGNMENT => |op| aligned(*op),
        visibility "The visibility is `public`, `private` or `nested`." => |op| {
            let visibility = op.sym_visibility().unwrap_or("public");
            require!(matches!(visibility, "public" | "private" | "nested"), "it is {visibility:?}")
        },
    }

    /// The buffer that a `memref.global` defines.
    "memref.get_global" GetGlobal() { name: SymbolRef } -> (result: MEMREF)
    traits(PURE)
    syntax "$name : $type(result) $attrs"
    ensures {
        global "The symbol is a `memref.global` of the result's type." => |op| {
            let global = op.symbol(op.name()).filter(|global| global.is::<Global>());
            match global.and_then(|global| global.attr("type")) {
                Some(&Attr::Type(ty)) => has_type(op.result(), ty),
                _ => Err(format!("there is no memref.global @{}", op.name())),
            }
        },
    }
}

fn contents(memref: Type) -> Type {
    Type::tensor(memref.shape(), memref.element())
}

const VISIBILITY: Directive = Directive::new(
    |p, draft| {
        if p.peek("\"") {
            draft.set_attr("sym_visibility", Attr::string(&p.string()?));
        }
        Ok(())
    },
    |op, p| op.attr("sym_visibility").into_iter().for_each(|visibility| write!(p, "{visibility}")),
)
.spelling(&["sym_visibility"]);

/// The type, and then the initial value without a type of its own.
const CONTENTS: Directive =
    Directive::new(parse_contents, print_contents).spelling(&["type", "initial_value"]);

fn parse_contents<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let ty = p.ty()?;
    draft.set_attr("type", Attr::Type(ty));
    if p.eat("=") {
        let value = if p.eat("uninitialized") { Attr::Unit } else { p.dense_of(contents(ty))? };
        draft.set_attr("initial_value", value);
    }
    Ok(())
}

fn print_contents(op: Op<'_>, p: &mut Printer) {
    let Some(global) = op.get::<Global>() else { return };
    write!(p, "{}", global.r#type());
    match global.initial_value().map(|value| (value, value.to_string())) {
        None => {}
        Some((Attr::Unit, _)) => p.text(" = uninitialized"),
        Some((_, text)) => write!(p, " = {}", text.rsplit_once(" : ").map_or("", |parts| parts.0)),
    }
}
