//! As much of IREE's `util` dialect as exporters use to keep weights outside a program's text.

use downhaul_ir::attr::{AnyAttr, Str, SymbolName, SymbolRef, TypeAttr, Unit};
use downhaul_ir::decl::Directive;
use downhaul_ir::text::{Draft, Opaque, Parsed, Parser, Printer, Spelling};
use downhaul_ir::{Attr, Dialect, Op, op, require};

use crate::stablehlo::types::TENSOR;

pub static DIALECT: Dialect = Dialect::new("util", &[&[Global::DEF, GlobalLoad::DEF]]);

op! {
    /// A named constant. Its value is a `dense` constant, or else a weight: the one that
    /// `#flow.parameter.named<"scope"::"key">` names, or without a value the one of its own name.
    "util.global" Global() {
        sym_name: SymbolName,
        global_type: TypeAttr,
        sym_visibility: Str?,
        initial_value: AnyAttr?,
    } -> ()
    traits(SYMBOL)
    syntax "$GLOBAL"
    requires {
        shape "A global is a tensor with a static shape." => |op| {
            let ty = op.global_type();
            require!(ty.host_tensor().is_some(), "its type is {ty}")
        },
        value "The value is a constant of the global's type, or a named parameter." => |op| {
            let Some(value) = op.initial_value() else { return Ok(()) };
            let fits = value.ty() == Some(op.global_type()) || parameter_key(value).is_some();
            require!(fits, "the value is not a {}", op.global_type())
        },
    }

    /// The value of a global.
    "util.global.load" GlobalLoad() { global: SymbolRef, is_immutable: Unit = () } -> (result: TENSOR)
    traits(PURE)
    syntax "$IMMUTABLE$global $attrs : $type(result)"
    ensures {
        global "The symbol is a `util.global` of the result's type." => |op| {
            let declared = op.symbol(op.global()).filter(|op| op.is::<Global>());
            let ty = declared.and_then(|global| global.attr("global_type"));
            let fits = ty == Some(&Attr::Type(op.result().ty()));
            require!(fits, "there is no global @{} of type {}", op.global(), op.result().ty())
        },
    }
}

impl<'m> Global<'m> {
    /// The name of the weight that this global stands for, unless it holds its own value.
    pub fn weight(self) -> Option<&'m str> {
        self.initial_value().map_or(Some(self.sym_name()), parameter_key)
    }
}

/// The last string in `#flow.parameter.named<...>` or `#stream.parameter.named<...>`.
fn parameter_key(value: &Attr) -> Option<&str> {
    let (name, arguments) = value.get::<Opaque>()?.0.split_once('<')?;
    let strings = arguments.split(['{', '>']).next()?;
    strings.rsplit('"').nth(1).filter(|_| name.ends_with(".parameter.named"))
}

const IMMUTABLE: Directive = Directive::new(
    |p, draft| {
        if p.eat("immutable") {
            draft.set_attr("is_immutable", Attr::Unit);
        }
        Ok(())
    },
    |_, _| {},
);

const GLOBAL: Directive = Directive::new(parse_global, print_global);

fn parse_global<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    if let Some(visibility) = ["public", "private"].into_iter().find(|keyword| p.eat(keyword)) {
        draft.set_attr("sym_visibility", Attr::string(visibility));
    }
    draft.set_attr("sym_name", Attr::String(p.symbol()?));
    p.op_attrs(draft)?;
    let mut ty = None;
    if p.eat("=") {
        let value = p.attribute()?;
        ty = value.ty();
        draft.set_attr("initial_value", value);
    }
    let ty = match ty {
        Some(ty) => ty,
        None => p.expect(":").and_then(|()| p.ty())?,
    };
    draft.set_attr("global_type", Attr::Type(ty));
    Ok(())
}

fn print_global(op: Op<'_>, p: &mut Printer) {
    let Some(global) = op.get::<Global>() else { return };
    if let Some(visibility) = global.sym_visibility() {
        write!(p, "{visibility} ");
    }
    write!(p, "@{}", Spelling::Name(global.sym_name()));
    p.attrs_unless(op, "", |name| op.def().attr(name).is_some());
    if let Some(value) = global.initial_value() {
        write!(p, " = {value}");
    }
    if global.weight().is_some() {
        write!(p, " : {}", global.global_type());
    }
}
