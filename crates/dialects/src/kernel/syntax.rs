//! The custom syntax of loops and of sums.

use downhaul_ir::attr::{AttrKind, I64, I64s, Size, Sizes};
use downhaul_ir::decl::Directive;
use downhaul_ir::text::{Draft, Parsed, Parser, Printer, RegionStyle};
use downhaul_ir::{Extent, Extents, Op, OpView, Type};

use super::{LoopKind, Nest, Sum};

const LOOP_ATTRIBUTES: &[&str] = &["extents", "kinds", "vector", "shared"];

/// `(free %i < 64 shared, folded %j < 100 lanes 8) { ... }`
pub const LOOPS: Directive = Directive::new(parse_loops, print_loops).spelling(LOOP_ATTRIBUTES);

/// `100 * %i + %j + -1`
pub const TERMS: Directive =
    Directive::new(parse_terms, print_terms).spelling(&["scales", "constant"]);

fn parse_loops<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let (mut counters, mut extents, mut kinds) = (Vec::new(), Extents::default(), Vec::new());
    let (mut vector, mut shared) = (Vec::new(), None);
    p.each("(", ")", |p| {
        let number = counters.len() as i64;
        kinds.extend(I64::read(&LoopKind::parse(p)?));
        counters.push(p.argument_name()?.with_type(Type::INDEX));
        p.expect("<")?;
        extents.push(p.extent()?);
        if vector.is_empty() && p.eat("lanes") {
            vector = vec![number, p.integer()?];
        }
        if shared.is_none() && p.eat("shared") {
            shared = Some(number);
        }
        Ok(())
    })?;
    draft.set_attr("extents", Sizes::write(extents));
    draft.set_attr("kinds", I64s::write(&kinds));
    if !vector.is_empty() {
        draft.set_attr("vector", I64s::write(&vector));
    }
    if let Some(number) = shared {
        draft.set_attr("shared", I64::write(number));
    }
    p.op_attrs_with_keyword(draft)?;
    p.region(draft, &counters).map(drop)
}

fn print_loops(op: Op<'_>, p: &mut Printer) {
    let nest = Nest::wrap(op);
    let loops = nest.body().entry().arguments().iter().zip(nest.extents()).zip(nest.loop_kinds());
    p.text("(");
    p.each(loops.zip(0..), |p, (((counter, extent), kind), number)| {
        write!(p, "{} ", kind.keyword());
        p.value(counter);
        write!(p, " < {extent}");
        if nest.vector().first() == Some(&number) {
            write!(p, " lanes {}", nest.vector()[1]);
        }
        if nest.shared() == Some(number) {
            p.text(" shared");
        }
    });
    p.text(")");
    p.attrs_unless(op, "attributes", |name| LOOP_ATTRIBUTES.contains(&name));
    p.space();
    p.region(nest.body(), RegionStyle::BODY);
}

fn parse_terms<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let (mut scales, mut constant) = (Extents::default(), Extent::ZERO);
    loop {
        let is_bare = p.peek("%");
        let number = if is_bare { Extent::ONE } else { p.extent()? };
        if !is_bare && !p.eat("*") {
            constant = number;
            break;
        }
        scales.push(number);
        p.operand(draft, 0)?;
        if !p.eat("+") {
            break;
        }
    }
    draft.set_attr("scales", Sizes::write(scales));
    draft.set_attr("constant", Size::write(constant));
    Ok(())
}

fn print_terms(op: Op<'_>, p: &mut Printer) {
    let (sum, mut separator) = (Sum::wrap(op), "");
    for (term, scale) in sum.terms().iter().zip(sum.scales()) {
        p.text(std::mem::replace(&mut separator, " + "));
        if scale != 1 {
            write!(p, "{scale} * ");
        }
        p.value(term);
    }
    if sum.constant() != 0 || sum.terms().is_empty() {
        write!(p, "{separator}{}", sum.constant());
    }
}
