//! The `affine` dialect, as far as loops of `scf` use it: arithmetic on indices.

use downhaul_ir::affine::AffineMap;
use downhaul_ir::decl::{Directive, one};
use downhaul_ir::text::{Draft, Parsed, Parser, Printer};
use downhaul_ir::{Dialect, Op, OpView, Type, op, require};

use crate::arith::rules::INDEX;

pub static DIALECT: Dialect = Dialect::new("affine", &[&[Apply::DEF, Min::DEF, Max::DEF]]);

macro_rules! evaluations {
    ($($(#[$doc:meta])* $name:literal $view:ident $most:expr;)*) => {
        op! {$(
            $(#[$doc])*
            $name $view(arguments: [INDEX]) { map: AffineMap } -> (result: INDEX)
            traits(PURE)
            syntax "$map$ARGUMENTS $attrs"
            infer(|_| one(Type::INDEX))
            requires {
                map "The map takes the operands, and has a result; just one for `affine.apply`." => |op| {
                    let (map, count) = (op.map(), op.arguments().len());
                    let fits = map.dims + map.symbols == count && (1..=$most).contains(&map.results.len());
                    require!(fits, "it applies {map} to {count} operands")
                },
            }
        )*}
    };
}

evaluations! {
    /// The result of the map.
    "affine.apply" Apply 1;
    /// The least result of the map.
    "affine.min" Min usize::MAX;
    /// The greatest result of the map.
    "affine.max" Max usize::MAX;
}

/// `(%dim, ...)[%symbol, ...]`
const ARGUMENTS: Directive = Directive::new(parse_arguments, print_arguments);

fn parse_arguments<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let start = p.offset();
    p.each("(", ")", |p| p.operand(draft, 0))?;
    let map = draft.state.attrs.first().and_then(|attr| attr.value.get::<AffineMap>());
    if let Some(map) = map.filter(|map| map.dims != draft.operand_count(None)) {
        return Err(p.error_at(start, format!("the map has {} dimensions", map.dims)));
    }
    if p.peek("[") {
        p.each("[", "]", |p| p.operand(draft, 0))?;
    }
    draft.type_each(None, Type::INDEX);
    Ok(())
}

fn print_arguments(op: Op<'_>, p: &mut Printer) {
    let (all, dims) = (op.operands(), Apply::wrap(op).map().dims);
    p.text("(");
    p.values(all.slice(0..dims));
    p.text(")");
    if all.len() > dims {
        p.text("[");
        p.values(all.slice(dims..all.len()));
        p.text("]");
    }
}
