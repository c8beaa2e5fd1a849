//! The syntax that ops with regions share: result types, and terminators that may be left out.

use downhaul_ir::text::{Argument, Draft, Parsed, Parser, Printer, RegionStyle, separated};
use downhaul_ir::{
    BlockId, Location, Op, OpDef, OpState, Region, RegionId, Type, Types, ValueList,
};

/// `(%argument = %operand, ...)`
pub fn parse_assignments<'s>(
    p: &mut Parser<'s>,
    draft: &mut Draft<'s>,
    group: usize,
) -> Parsed<Vec<Argument<'s>>> {
    let mut names = Vec::new();
    p.each("(", ")", |p| {
        names.push(p.argument_name()?);
        p.expect("=")?;
        p.operand(draft, group)
    })?;
    Ok(names)
}

pub fn print_assignments(arguments: ValueList<'_>, operands: ValueList<'_>, p: &mut Printer) {
    p.text("(");
    p.each(arguments.iter().zip(operands), |p, (argument, operand)| {
        p.value(argument);
        p.text(" = ");
        p.value(operand);
    });
    p.text(")");
}

pub fn typed<'s>(names: Vec<Argument<'s>>, types: &[Type]) -> Vec<Argument<'s>> {
    names.into_iter().zip(types).map(|(name, &ty)| name.with_type(ty)).collect()
}

/// `-> (types)`, if it comes next.
pub fn parse_results<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<Types> {
    let types = if p.eat("->") { p.result_types()? } else { Types::new() };
    draft.set_results(&types);
    Ok(types)
}

pub fn print_results(op: Op<'_>, p: &mut Printer) {
    if !op.results().is_empty() {
        p.space();
        write!(p, "-> ({})", separated(&op.results().types()));
    }
}

/// Reads a region, and ends its block in a `terminator` without operands unless it has an end.
pub fn parse_body<'s>(
    p: &mut Parser<'s>,
    draft: &mut Draft<'s>,
    names: &[Argument<'s>],
    terminator: &'static OpDef,
) -> Parsed<()> {
    let region = p.region(draft, names)?;
    if let Some(entry) = unfinished(p, region) {
        append(p, draft, entry, OpState::new(terminator));
    }
    Ok(())
}

/// The region's first block, which it is given if need be, unless that has a terminator.
pub fn unfinished(p: &mut Parser<'_>, region: RegionId) -> Option<BlockId> {
    let module = p.module();
    if module.region(region).is_empty() {
        let entry = module.new_block(&[]);
        module.append_block(region, entry);
    }
    Some(module.region(region).entry()).filter(|entry| entry.terminator().is_none()).map(|it| it.id)
}

/// Appends an op that the text implies, and returns its results.
pub fn append(
    p: &mut Parser<'_>,
    draft: &Draft<'_>,
    block: BlockId,
    state: OpState,
) -> downhaul_ir::Values {
    let (module, location) =
        (p.module(), Location { offset: Some(draft.offset as u32), origin: None });
    let op = module.new_op(state, location);
    module.append(block, op);
    module.op(op).results().to_ids()
}

/// Leaves out a terminator that says nothing.
pub fn print_body(region: Region<'_>, p: &mut Printer) {
    let says_something =
        |last: Op<'_>| last.operands().len() + last.attrs().len() + last.regions().len() > 0;
    let terminators = region.entry().terminator().is_some_and(says_something);
    p.space();
    p.region(region, RegionStyle { terminators, ..RegionStyle::BODY });
}
