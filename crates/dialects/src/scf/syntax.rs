//! The custom syntax of structured control flow. An `scf.yield` without operands may be left out.

use downhaul_ir::attr::{AttrKind, I64s};
use downhaul_ir::decl::Directive;
use downhaul_ir::text::{Draft, Parsed, Parser, Printer, RegionStyle, separated};
use downhaul_ir::{Attr, Op, OpView, Type, Types};

use super::{For, IndexSwitch, Yield};
use crate::regions::*;

pub const FOR: Directive = Directive::new(parse_for, print_for);
pub const WHILE: Directive = Directive::new(parse_while, print_while);
pub const IF: Directive = Directive::new(parse_if, print_if);
pub const CASES: Directive = Directive::new(parse_cases, print_cases).spelling(&["cases"]);
pub const EXECUTE: Directive =
    Directive::new(parse_execute, print_execute).spelling(&["no_inline"]);

fn parse_for<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let mut names = vec![p.argument_name()?];
    for (group, token) in ["=", "to", "step"].into_iter().enumerate() {
        p.expect(token)?;
        p.operand(draft, group)?;
    }
    let mut types = Types::new();
    if p.eat("iter_args") {
        names.extend(parse_assignments(p, draft, 3)?);
        p.expect("->")?;
        types = p.result_types()?;
        p.type_operands(draft, Some(3), &types)?;
    }
    draft.set_results(&types);
    let counter = if p.eat(":") { p.ty()? } else { Type::INDEX };
    p.type_operands(draft, None, &[counter; 3])?;
    types.insert(0, counter);
    parse_body(p, draft, &typed(names, &types), Yield::DEF)
}

fn print_for(op: Op<'_>, p: &mut Printer) {
    let op = For::wrap(op);
    p.value(op.counter());
    for (token, value) in [" = ", " to ", " step "].into_iter().zip(op.operands()) {
        p.text(token);
        p.value(value);
    }
    if !op.inits().is_empty() {
        p.text(" iter_args");
        print_assignments(op.carried(), op.inits(), p);
        print_results(*op, p);
    }
    if op.counter().ty() != Type::INDEX {
        write!(p, " : {}", op.counter().ty());
    }
    print_body(op.body(), p);
}

fn parse_while<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let names = if p.peek("(") { parse_assignments(p, draft, 0)? } else { Vec::new() };
    p.expect(":")?;
    let (inputs, results) = p.signature()?;
    p.type_operands(draft, None, &inputs)?;
    draft.set_results(&results);
    p.region(draft, &typed(names, &inputs))?;
    p.expect("do")?;
    p.region(draft, &[]).map(drop)
}

fn print_while(op: Op<'_>, p: &mut Printer) {
    if !op.operands().is_empty() {
        print_assignments(op.region(0).entry().arguments(), op.operands(), p);
    }
    p.space();
    p.text(": ");
    p.op_signature(op);
    p.space();
    p.region(op.region(0), RegionStyle::BODY);
    p.text(" do ");
    p.region(op.region(1), RegionStyle::FULL);
}

fn parse_if<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    parse_results(p, draft)?;
    parse_body(p, draft, &[], Yield::DEF)?;
    if p.eat("else") {
        return parse_body(p, draft, &[], Yield::DEF);
    }
    draft.state.regions.push(p.module().new_region());
    Ok(())
}

fn print_if(op: Op<'_>, p: &mut Printer) {
    print_results(op, p);
    print_body(op.region(0), p);
    if !op.region(1).is_empty() {
        p.text(" else");
        print_body(op.region(1), p);
    }
}

fn parse_cases<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let types = if p.eat("->") { p.types()? } else { Types::new() };
    draft.set_results(&types);
    let mut cases = Vec::new();
    while p.eat("case") {
        cases.push(p.integer()?);
        parse_body(p, draft, &[], Yield::DEF)?;
    }
    draft.set_attr("cases", I64s::write(&cases));
    p.expect("default")?;
    parse_body(p, draft, &[], Yield::DEF)?;
    // The default region is written last, but comes first.
    draft.state.regions.rotate_right(1);
    Ok(())
}

fn print_cases(op: Op<'_>, p: &mut Printer) {
    let op = IndexSwitch::wrap(op);
    if !op.outputs().is_empty() {
        write!(p, "-> {}", separated(&op.outputs().types()));
    }
    for (case, region) in op.cases().iter().zip(op.branches()) {
        p.newline();
        write!(p, "case {case} ");
        p.region(region, RegionStyle::BODY);
    }
    p.newline();
    p.text("default");
    print_body(op.default(), p);
}

fn parse_execute<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    parse_results(p, draft)?;
    if p.eat("no_inline") {
        draft.set_attr("no_inline", Attr::Unit);
    }
    p.region(draft, &[]).map(drop)
}

fn print_execute(op: Op<'_>, p: &mut Printer) {
    print_results(op, p);
    p.space();
    if op.attr("no_inline").is_some() {
        p.text("no_inline ");
    }
    p.region(op.region(0), RegionStyle::BODY);
}
