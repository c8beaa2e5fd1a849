//! The `sdy` dialect, as far as JAX emits it: how values are spread over a mesh of devices.
//!
//! On one device all of it is the identity, so its attributes are kept as text.

mod bytecode;

use downhaul_ir::attr::{AttrKind, I64, SymbolName};
use downhaul_ir::decl::Directive;
use downhaul_ir::text::{Draft, Opaque, Parsed, Parser, Printer, RegionStyle};
use downhaul_ir::{Attr, Dialect, Op, TypeRule, decl::one, op, require};

use crate::arith::rules::has_type;
use crate::rules::inside;

pub static DIALECT: Dialect = Dialect {
    bytecode: bytecode::ENCODING,
    ..Dialect::new(
        "sdy",
        &[&[
            Mesh::DEF,
            ShardingConstraint::DEF,
            Reshard::DEF,
            ShardingGroup::DEF,
            ManualComputation::DEF,
            Return::DEF,
        ]],
    )
};

op! {
    /// Names a grid of devices.
    "sdy.mesh" Mesh() { sym_name: SymbolName, mesh: Grid } -> ()
    traits(SYMBOL)
    syntax "$sym_name = $mesh $attrs"

    /// Asks for `input` to be spread as `sharding` says.
    "sdy.sharding_constraint" ShardingConstraint(input: TypeRule::ANY) { sharding: Sharding }
        -> (result: TypeRule::ANY)
    traits(PURE)
    syntax "$input $sharding $attrs : $type(input, result)"
    infer(|op| one(op.input().ty()))
    ensures { result "The result has the input's type." => |op| has_type(op.result(), op.input().ty()), }

    /// Spreads `input` anew, as `sharding` says.
    "sdy.reshard" Reshard(input: TypeRule::ANY) { sharding: Sharding } -> (result: TypeRule::ANY)
    traits(PURE)
    syntax "$input $sharding $attrs : $type(input, result)"
    infer(|op| one(op.input().ty()))
    ensures { result "The result has the input's type." => |op| has_type(op.result(), op.input().ty()), }

    /// Asks for all the values of a group to be spread alike.
    "sdy.sharding_group" ShardingGroup(input: TypeRule::ANY) { group_id: I64 } -> ()
    syntax "$input group_id=$group_id $attrs : $type(input)"

    /// Runs `body` on each device, with that device's part of every operand.
    "sdy.manual_computation" ManualComputation(tensors: [TypeRule::ANY]) {
        in_shardings: Shardings,
        out_shardings: Shardings,
        manual_axes: Axes,
    } -> (outputs: [TypeRule::ANY])
    regions(body)
    traits(ISOLATED, SINGLE_BLOCK)
    syntax "($tensors) in_shardings=$in_shardings out_shardings=$out_shardings \
            manual_axes=$manual_axes $BODY $attrs : $signature"
    ensures {
        body "`body` has an argument for each operand, and returns a value for each result." => |op| {
            let body = op.body().entry();
            let ends = body.terminator().is_some_and(Op::is::<Return>);
            require!(ends, "the body does not end in sdy.return")?;
            let found = (body.arguments().len(), body.yielded().len());
            let wanted = (op.tensors().len(), op.outputs().len());
            require!(found == wanted, "the body takes {} values and returns {}", found.0, found.1)
        },
    }

    /// Ends the body of a manual computation.
    "sdy.return" Return(values: [TypeRule::ANY]) -> ()
    traits(TERMINATOR)
    syntax "$attrs $($values : $type(values))?"
    requires {
        parent "It stands directly inside a `sdy.manual_computation`." => |op| {
            inside(*op, &[ManualComputation::DEF])
        },
    }
}

/// `(%argument: type, ...) { ops }`
const BODY: Directive = Directive::new(parse_body, print_body);

fn parse_body<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let arguments = p.list::<_, 4>("(", ")", Parser::argument)?;
    p.region(draft, &arguments).map(drop)
}

fn print_body(op: Op<'_>, p: &mut Printer) {
    p.text("(");
    p.each(op.region(0).entry().arguments(), |p, argument| p.argument(argument));
    p.text(") ");
    p.region(op.region(0), RegionStyle::BODY);
}

/// Declares kinds of attribute whose custom syntax is their text without what surrounds it.
macro_rules! stripped {
    ($($name:ident = $prefix:literal .. $suffix:literal;)*) => {$(
        pub struct $name;

        impl AttrKind for $name {
            type Value<'a> = &'a str;
            const DESCRIPTION: &'static str = concat!("a `", $prefix, "...", $suffix, "`");

            fn read(attr: &Attr) -> Option<&str> {
                attr.get::<Opaque>()?.0.strip_prefix($prefix)?.strip_suffix($suffix)
            }

            fn write(text: &str) -> Attr {
                Attr::dialect(Opaque([$prefix, text, $suffix].concat().into()))
            }

            fn parse(p: &mut Parser<'_>) -> Parsed<Attr> {
                match p.next_byte() {
                    b'<' | b'[' | b'{' => p.balanced().map(Self::write),
                    _ => p.attribute(),
                }
            }

            fn print(attr: &Attr, printer: &mut Printer) {
                match Self::read(attr).filter(|text| text.starts_with(['<', '[', '{'])) {
                    Some(text) => printer.text(text),
                    None => write!(printer, "{attr}"),
                }
            }
        }
    )*};
}

stripped! {
    Grid = "#sdy.mesh" .. "";
    Sharding = "#sdy.sharding" .. "";
    Shardings = "#sdy.sharding_per_value<" .. ">";
    Axes = "#sdy<manual_axes" .. ">";
}
