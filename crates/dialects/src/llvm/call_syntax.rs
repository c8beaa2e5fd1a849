//! The syntax of calls: `fastcc tail @f(%a) ["tag"(%b : i32)] : (i32 {llvm.noundef}) -> i32`.

use downhaul_ir::attr::{Array, AttrKind, Dict, I32s};
use downhaul_ir::decl::{Directive, SEGMENTS};
use downhaul_ir::text::{Draft, Parsed, Parser, Printer, Spelling, separated};
use downhaul_ir::{Attr, Op, Types, ValueList};

use super::linking::{parse_keyword, print_keyword};
use super::{CallSite, CallingConvention, Invoke, TailCall, bundles};
use crate::cf::syntax::{parse_target, print_target};
use crate::func::header;

pub(super) const CALL: Directive = Directive::new(parse_call, print_call);

pub(super) const BUNDLES: Directive =
    Directive::new(parse_bundles, print_bundles).spelling(&["op_bundle_sizes", "op_bundle_tags"]);

/// The types of the first group of operands and of the result, each with its attributes.
pub(super) const SIGNATURE: Directive =
    Directive::new(parse_signature, |op, p| print_signature(op, op.operand_group(0), p))
        .spelling(&["arg_attrs", "res_attrs"]);

fn parse_call<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let is_invoke = draft.state.def == Invoke::DEF;
    parse_keyword::<CallingConvention>(p, draft, "CConv", None);
    if !is_invoke {
        parse_keyword::<TailCall>(p, draft, "TailCallKind", None);
    }
    let is_indirect = p.peek("%");
    match is_indirect {
        true => p.operand(draft, 0)?,
        false => draft.set_attr("callee", Attr::Symbol(p.symbol()?)),
    }
    p.each("(", ")", |p| p.operand(draft, 0))?;
    for (group, keyword) in [(1, "to"), (2, "unwind")].into_iter().filter(|_| is_invoke) {
        p.expect(keyword)?;
        parse_target(p, draft, group)?;
    }
    if p.eat("vararg") {
        p.expect("(")?;
        draft.set_attr("var_callee_type", Attr::Type(p.ty()?));
        p.expect(")")?;
    }
    parse_bundles(p, draft)?;
    p.op_attrs(draft)?;
    p.expect(":")?;
    let mut inputs = Types::new();
    if is_indirect {
        inputs.push(p.ty()?);
        p.expect(",")?;
    }
    parse_types(p, draft, inputs)
}

fn print_call(op: Op<'_>, p: &mut Printer) {
    let call = CallSite(op);
    print_keyword(call.convention(), CallingConvention::C, p);
    let tail = op.attr("TailCallKind").and_then(TailCall::read);
    print_keyword(tail.unwrap_or(TailCall::None), TailCall::None, p);
    match call.callee() {
        Some(name) => write!(p, "@{}", Spelling::Name(name)),
        None => p.value(op.operand(0)),
    }
    p.text("(");
    p.values(call.arguments());
    p.text(")");
    for ((target, keyword), group) in op.successors().zip([" to ", " unwind "]).zip(1..) {
        p.text(keyword);
        print_target(target, op.operand_group(group), p);
    }
    call.variadic_type().into_iter().for_each(|ty| write!(p, " vararg({ty})"));
    print_bundles(op, p);
    let spelled = [
        &["callee", "CConv", "TailCallKind", "var_callee_type", SEGMENTS],
        BUNDLES.spells,
        SIGNATURE.spells,
    ];
    p.attrs_unless(op, "", |name| spelled.iter().any(|list| list.contains(&name)));
    p.text(if call.callee().is_some() { " : " } else { " : !llvm.ptr, " });
    print_signature(op, call.arguments(), p);
}

fn parse_bundles<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let (group, mut tags, mut sizes) = (draft.group("op_bundle_operands"), Vec::new(), Vec::new());
    if p.peek("[") {
        p.each("[", "]", |p| {
            tags.push(Attr::string(&p.string()?));
            p.expect("(")?;
            let count = p.operands(draft, group)?;
            if count > 0 {
                let types = p.expect(":").and_then(|()| p.types())?;
                p.type_operands(draft, Some(group), &types)?;
            }
            sizes.push(count as i64);
            p.expect(")")
        })?;
    }
    draft.set_attr("op_bundle_sizes", I32s::write(&sizes));
    if !tags.is_empty() {
        draft.set_attr("op_bundle_tags", Array::write(&tags));
    }
    Ok(())
}

fn print_bundles(op: Op<'_>, p: &mut Printer) {
    if bundles(op).next().is_none() {
        return;
    }
    p.space();
    p.text("[");
    p.each(bundles(op), |p, (tag, values)| {
        write!(p, "{}(", Spelling::Quoted(tag.as_bytes()));
        p.values(values);
        if !values.is_empty() {
            write!(p, " : {}", separated(&values.types()));
        }
        p.text(")");
    });
    p.text("]");
}

fn parse_signature<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    parse_types(p, draft, Types::new())
}

/// Reads a signature whose inputs follow `inputs`.
fn parse_types<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>, mut inputs: Types) -> Parsed<()> {
    let mut results = Types::new();
    for (name, types) in [("arg_attrs", &mut inputs), ("res_attrs", &mut results)] {
        let mut dicts = Vec::new();
        if name == "res_attrs" && p.expect("->").map(|()| !p.peek("("))? {
            types.push(p.ty()?);
            break;
        }
        p.each("(", ")", |p| {
            types.push(p.ty()?);
            header::optional_dict(p).map(|dict| dicts.push(dict))
        })?;
        if dicts.iter().any(|dict| *dict != Dict::write(&[])) {
            draft.set_attr(name, Array::write(&dicts));
        }
    }
    draft.set_results(&results);
    p.type_operands(draft, Some(0), &inputs)
}

fn print_signature(op: Op<'_>, arguments: ValueList<'_>, p: &mut Printer) {
    header::print_types(op, None, &arguments.types(), &op.results().types(), false, p);
    p.text(if op.results().is_empty() { " -> ()" } else { "" });
}
