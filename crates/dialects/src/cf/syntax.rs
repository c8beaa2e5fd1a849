//! The syntax of branch targets: `^block(%a, %b : i32, f32)`.

use downhaul_ir::attr::{AttrKind, I32s, Wide};
use downhaul_ir::decl::Directive;
use downhaul_ir::text::{Draft, Parsed, Parser, Printer, separated};
use downhaul_ir::{Attr, Block, Dense, Op, OpView, Type, ValueList};

use super::Switch;

pub const ONE_TARGET: Directive = Directive::new(
    |p, draft| parse_target(p, draft, 0).map(drop),
    |op, p| op.successors().for_each(|target| print_target(target, op.operands(), p)),
);

pub const TWO_TARGETS: Directive = Directive::new(
    |p, draft| {
        parse_target(p, draft, 1)?;
        p.expect(",")?;
        parse_target(p, draft, 2).map(drop)
    },
    |op, p| {
        let targets = op.successors().zip(1..);
        p.each(targets, |p, (target, group)| print_target(target, op.operand_group(group), p));
    },
);

/// `i32, [default: ^a, 3: ^b]`
pub const CASES: Directive =
    Directive::new(parse_cases, print_cases).spelling(&["case_values", "case_operand_segments"]);

fn parse_cases<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let flag = parse_flag_type(p, draft)?;
    [",", "[", "default", ":"].into_iter().try_for_each(|token| p.expect(token))?;
    parse_target(p, draft, 1)?;
    parse_case_list(p, draft, flag, false)
}

pub fn parse_flag_type<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<Type> {
    let flag = p.ty()?;
    if !flag.is_integer() || !(Some(1)..=Some(128)).contains(&flag.bits()) {
        return Err(p.error_at(draft.offset, format!("cannot switch on {flag}")));
    }
    draft.type_each(Some(0), flag);
    Ok(flag)
}

/// `, 3: ^b, 4: ^c]`, without the first comma if the cases open the list.
pub fn parse_case_list<'s>(
    p: &mut Parser<'s>,
    draft: &mut Draft<'s>,
    flag: Type,
    opens: bool,
) -> Parsed<()> {
    let (mut values, mut sizes) = (Vec::new(), Vec::new());
    while if opens && values.is_empty() { !p.peek("]") } else { p.eat(",") } {
        values.push(p.wide_bits(flag)?);
        p.expect(":")?;
        sizes.push(parse_target(p, draft, 2)? as i64);
    }
    if !values.is_empty() {
        let ty = Type::vector(&[values.len() as i64], flag);
        let values = match Wide::is_needed(ty) {
            true => Attr::Wide(Wide { ty, values: values.into() }.into()),
            false => Dense::from_bits(ty, values.into_iter().map(|value| value as u64)).into(),
        };
        draft.set_attr("case_values", values);
    }
    draft.set_attr("case_operand_segments", I32s::write(&sizes));
    p.expect("]")
}

fn print_cases(op: Op<'_>, p: &mut Printer) {
    let op = Switch::wrap(op);
    write!(p, "{}, [", op.flag().ty());
    p.newline();
    p.text("  default: ");
    print_target(op.default(), op.default_values(), p);
    for (value, (target, values)) in op.values().into_iter().zip(op.cases()) {
        p.text(",");
        p.newline();
        write!(p, "  {value}: ");
        print_target(target, values, p);
    }
    p.newline();
    p.text("]");
}

/// Returns how many values are passed.
pub fn parse_target<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>, group: usize) -> Parsed<usize> {
    draft.state.successors.push(p.successor()?);
    if !p.eat("(") {
        return Ok(0);
    }
    let count = p.operands(draft, group)?;
    p.expect(":")?;
    let types = p.types()?;
    p.type_operands(draft, Some(group), &types)?;
    p.expect(")").map(|()| count)
}

pub fn print_target(target: Block<'_>, values: ValueList<'_>, p: &mut Printer) {
    p.successor(target);
    if !values.is_empty() {
        p.text("(");
        p.values(values);
        write!(p, " : {})", separated(&values.types()));
    }
}
