//! The dialect's custom syntax.

use downhaul_ir::attr::{AttrKind, I64s, lookup};
use downhaul_ir::decl::{Directive, SEGMENTS};
use downhaul_ir::text::{Draft, Parsed, Parser, Printer, RegionStyle, separated};
use downhaul_ir::{Attr, NamedAttr, Op, OpState, Type, Types, Values};

use super::body::{Implied, Step, is_implied};
use super::named::default_maps;
use super::{Iteration, Reduce, Yield, traits};
use crate::regions::{append, parse_results, print_results};

const SPELLED: &[&str] = &["indexing_maps", "iterator_types", "doc", "library_call"];

pub(super) const TRAITS: Directive = Directive::new(
    |p, draft| {
        traits::parse(p, draft, |word| {
            Iteration::ALL.iter().find(|it| it.keyword() == word).map(|&it| Attr::dialect(it))
        })
    },
    |op, p| traits::print(op, SPELLED, p),
);

/// `attrs = {...}`
pub(super) const EXTRA: Directive = Directive::new(
    |p, draft| if p.eat("attrs") { p.expect("=").and_then(|()| p.op_attrs(draft)) } else { Ok(()) },
    |op, p| p.attrs_unless(op, "attrs =", |name| name == SEGMENTS || SPELLED.contains(&name)),
);

/// `ins(%a, %b : A, B) outs(%c : C)`
pub(super) const INS_OUTS: Directive = Directive::new(parse_operands, print_operands);

pub(super) const RESULTS: Directive =
    Directive::new(|p, draft| parse_results(p, draft).map(drop), print_results);

/// Stands for the body of a named op, by nothing.
pub(super) const IMPLIED: Directive = Directive::new(imply, |_, _| {}).only_if(is_implied);

/// The attributes, which may come before the operands and after them, and the results.
pub(super) const NAMED: Directive = Directive::new(parse_named, print_named).only_if(is_implied);

/// The whole of `linalg.reduce` and `linalg.map`, whose body may be given by the name of one op.
pub(super) const PAYLOAD: Directive = Directive::new(parse_payload, print_payload);

fn parse_operands<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    for (group, keyword) in ["ins", "outs"].into_iter().enumerate() {
        if p.eat(keyword) {
            p.expect("(")?;
            if p.operands(draft, group)? > 0 {
                let types = p.expect(":").and_then(|()| p.types())?;
                p.type_operands(draft, Some(group), &types)?;
            }
            p.expect(")")?;
        }
    }
    Ok(())
}

fn print_operands(op: Op<'_>, p: &mut Printer) {
    for (values, keyword) in [(op.operand_group(0), "ins("), (op.operand_group(1), "outs(")] {
        if !values.is_empty() {
            p.space();
            p.text(keyword);
            p.values(values);
            write!(p, " : {})", separated(&values.types()));
        }
    }
}

fn elements(draft: &Draft<'_>) -> Types {
    draft.operand_types().map(|ty| if ty.is_vector() { ty } else { ty.element() }).collect()
}

fn imply<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let implied: &Implied = draft.state.def.interface().expect("the op implies its body");
    let steps = implied.steps(&elements(draft), &draft.state.attrs);
    let steps = steps.map_err(|problem| p.error_at(draft.offset, problem))?;
    build(p, draft, steps.into_iter().map(|step| (step, Vec::new())));
    Ok(())
}

/// Gives the op a body of these steps, each with its attributes.
fn build<'s>(
    p: &mut Parser<'s>,
    draft: &mut Draft<'s>,
    steps: impl Iterator<Item = (Step, Vec<NamedAttr>)>,
) {
    let (region, entry) = (p.module().new_region(), p.module().new_block(&elements(draft)));
    p.module().append_block(region, entry);
    draft.state.regions.push(region);
    let mut values = p.module().block(entry).arguments().to_ids();
    for (Step { def, operands, result }, attrs) in steps {
        let operands =
            Values::from_iter(operands.into_iter().filter_map(|at| values.get(at).copied()));
        let state =
            OpState { operands, attrs, ..OpState::new(def) }.with_results(result.as_slice());
        values.extend(append(p, draft, entry, state));
    }
}

fn parse_named<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    if p.eat("indexing_maps") {
        draft.set_attr("indexing_maps", p.expect("=").and_then(|()| p.attribute())?);
    }
    p.op_attrs(draft)?;
    parse_operands(p, draft)?;
    p.op_attrs(draft)?;
    parse_results(p, draft)?;
    if lookup(&draft.state.attrs, "indexing_maps").is_none() {
        default_maps(draft.state.def)
            .into_iter()
            .for_each(|maps| draft.set_attr("indexing_maps", maps));
    }
    imply(p, draft)
}

fn print_named(op: Op<'_>, p: &mut Printer) {
    let maps =
        op.attr("indexing_maps").filter(|&maps| Some(maps) != default_maps(op.def()).as_ref());
    maps.into_iter().for_each(|maps| write!(p, "indexing_maps = {maps}"));
    p.attrs_unless(op, "", |name| matches!(name, SEGMENTS | "indexing_maps"));
    print_operands(op, p);
    op.results().first().into_iter().for_each(|result| write!(p, " -> {}", result.ty()));
}

fn parse_payload<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let (reduces, mut payload) = (draft.state.def == Reduce::DEF, None);
    if p.eat("{") {
        let (def, mut attrs) = (p.op_name()?, Vec::new());
        if p.peek("{") {
            p.attr_dict(&mut attrs)?;
        }
        payload = Some((def, attrs));
        p.expect("}")?;
    }
    parse_operands(p, draft)?;
    if reduces {
        ["dimensions", "="].into_iter().try_for_each(|token| p.expect(token))?;
        draft.set_attr("dimensions", I64s::parse(p)?);
    }
    p.op_attrs(draft)?;
    let Some((def, attrs)) = payload else {
        let arguments = p.list::<_, 4>("(", ")", Parser::argument)?;
        return p.region(draft, &arguments).map(drop);
    };
    let (elements, output) = (elements(draft), draft.operand_count(None).saturating_sub(1));
    let operands = reduces.then_some(output).into_iter().chain(0..output).collect();
    let result = Some(elements.last().copied().unwrap_or(Type::NONE));
    let end = Step { def: Yield::DEF, operands: vec![elements.len()], result: None };
    build(p, draft, [(Step { def, operands, result }, attrs), (end, Vec::new())].into_iter());
    Ok(())
}

fn print_payload(op: Op<'_>, p: &mut Printer) {
    print_operands(op, p);
    if let Some(reduce) = op.get::<Reduce>() {
        write!(p, " dimensions = [{}]", separated(reduce.dimensions()));
    }
    p.attrs_unless(op, "", |name| name == "dimensions" && op.is::<Reduce>());
    p.text(" (");
    p.each(op.region(0).entry().arguments(), Printer::argument);
    p.text(") ");
    p.region(op.region(0), RegionStyle::BODY);
}
