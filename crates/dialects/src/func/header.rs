//! The syntax and the rules that function-like ops share: `@name(%a: T {attrs}) -> (R {attrs})`.

use downhaul_ir::attr::{Array, AttrKind, Dict};
use downhaul_ir::text::{Argument, Draft, Parsed, Parser, Printer, separated};
use downhaul_ir::{Attr, Block, Check, Op, Region, Type, Types, require};

/// The attributes that a header spells.
pub const SPELLED: [&str; 4] = ["sym_name", "function_type", "arg_attrs", "res_attrs"];

#[derive(Default)]
pub struct Header<'s> {
    pub inputs: Types,
    pub results: Types,
    pub is_variadic: bool,
    arguments: Vec<Argument<'s>>,
}

impl<'s> Header<'s> {
    /// Reads the name and the signature, and sets every attribute but `function_type`.
    pub fn parse(
        p: &mut Parser<'s>,
        draft: &mut Draft<'s>,
        parse_type: fn(&mut Parser<'s>) -> Parsed<Type>,
    ) -> Parsed<Self> {
        draft.set_attr("sym_name", Attr::String(p.symbol()?));
        let (mut header, mut arg_attrs, mut res_attrs) = (Self::default(), Vec::new(), Vec::new());
        p.each("(", ")", |p| {
            if header.is_variadic {
                return Err(p.error("`...` must come last"));
            }
            if p.eat("...") {
                header.is_variadic = true;
                return Ok(());
            }
            let is_named =
                if header.inputs.is_empty() { p.peek("%") } else { !header.arguments.is_empty() };
            let name = is_named.then(|| p.argument_name()).transpose()?;
            if is_named {
                p.expect(":")?;
            }
            let ty = parse_type(p)?;
            header.inputs.push(ty);
            arg_attrs.push(optional_dict(p)?);
            let origin = p.location()?;
            header.arguments.extend(name.map(|name| name.with_type(ty).with_origin(origin)));
            Ok(())
        })?;
        if p.eat("->") {
            if p.peek("(") {
                p.each("(", ")", |p| {
                    header.results.push(parse_type(p)?);
                    optional_dict(p).map(|dict| res_attrs.push(dict))
                })?;
            } else {
                header.results.push(parse_type(p)?);
            }
        }
        for (name, dicts) in [("arg_attrs", arg_attrs), ("res_attrs", res_attrs)] {
            if dicts.iter().any(|dict| !is_empty_dict(dict)) {
                draft.set_attr(name, Array::write(&dicts));
            }
        }
        Ok(header)
    }

    /// Reads the body, or gives a declaration its empty region.
    pub fn parse_body(&self, p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
        if !p.peek("{") {
            draft.state.regions.push(p.module().new_region());
            return Ok(());
        }
        let (start, body) = (p.offset(), p.region(draft, &self.arguments)?);
        match p.module().region(body).is_empty() {
            true => Err(p.error_at(start, "a function's body cannot be empty")),
            false => Ok(()),
        }
    }
}

/// Prints what follows the name.
pub fn print_signature(
    op: Op<'_>,
    inputs: &[Type],
    results: &[Type],
    variadic: bool,
    p: &mut Printer,
) {
    print_types(op, op.region(0).blocks().next(), inputs, results, variadic, p);
}

/// Like [`print_signature`], with the names of the arguments of `entry` if there is one.
pub fn print_types(
    op: Op<'_>,
    entry: Option<Block<'_>>,
    inputs: &[Type],
    results: &[Type],
    variadic: bool,
    p: &mut Printer,
) {
    let dict = |name, index: usize| {
        let dicts = op.attr(name).and_then(Array::read)?;
        dicts.get(index).filter(|dict| !is_empty_dict(dict))
    };
    p.text("(");
    p.each(inputs.iter().enumerate(), |p, (index, ty)| match entry {
        Some(entry) => p.argument_with(entry.arguments().at(index), dict("arg_attrs", index)),
        None => {
            write!(p, "{ty}");
            dict("arg_attrs", index).into_iter().for_each(|dict| write!(p, " {dict}"));
        }
    });
    if variadic {
        p.text(if inputs.is_empty() { "..." } else { ", ..." });
    }
    p.text(")");
    match results {
        [] => {}
        [only] if only.signature().is_none() && dict("res_attrs", 0).is_none() => {
            write!(p, " -> {only}");
        }
        _ => {
            p.text(" -> (");
            p.each(results.iter().enumerate(), |p, (index, ty)| {
                write!(p, "{ty}");
                dict("res_attrs", index).into_iter().for_each(|dict| write!(p, " {dict}"));
            });
            p.text(")");
        }
    }
}

pub fn check_entry(body: Region<'_>, inputs: &[Type]) -> Check {
    let Some(entry) = body.blocks().next() else { return Ok(()) };
    let found = entry.arguments().types();
    let (shown, declared) = (separated(&found), separated(inputs));
    require!(found[..] == *inputs, "the block takes ({shown}), but the function ({declared})")
}

pub fn check_attrs(op: Op<'_>, inputs: usize, results: usize) -> Check {
    [("arg_attrs", inputs), ("res_attrs", results)].into_iter().try_for_each(|(name, count)| {
        let Some(dicts) = op.attr(name).and_then(Array::read) else { return Ok(()) };
        let fits = dicts.len() == count && dicts.iter().all(|dict| Dict::read(dict).is_some());
        require!(fits, "`{name}` is not a list of {count} dictionaries")
    })
}

pub fn optional_dict(p: &mut Parser<'_>) -> Parsed<Attr> {
    if p.peek("{") { p.attribute() } else { Ok(Dict::write(&[])) }
}

fn is_empty_dict(attr: &Attr) -> bool {
    Dict::read(attr).is_some_and(<[_]>::is_empty)
}
