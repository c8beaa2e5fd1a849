//! The checks that follow from a declaration's signature and traits.

use super::{Verdict, violation};
use crate::attr::{AttrKind, I32s};
use crate::decl::{Arity, Group, SEGMENTS};
use crate::{Block, Check, Diagnostic, Op, Region, Severity, Traits, ValueList, closest, require};

/// Checks attributes, operands, regions and successors.
#[inline]
pub fn check_inputs(op: Op<'_>) -> Verdict {
    match is_plain(op) {
        true if op.def().attrs.is_empty() => Ok(()),
        true => check_attrs(op).map_err(|problem| violation(op, "attribute", problem)),
        false => check_any_inputs(op),
    }
}

#[inline(never)]
fn check_any_inputs(op: Op<'_>) -> Verdict {
    let def = op.def();
    let under = |label| move |problem| violation(op, label, problem);
    check_attrs(op).map_err(under("attribute"))?;
    match op.attr(SEGMENTS).and_then(I32s::read).filter(|_| def.attr(SEGMENTS).is_some()) {
        Some(sizes) => check_segments(def.operands, sizes, op.operands().len()),
        None => check_count("operand", arities(def.operands), op.operands().len()),
    }
    .and_then(|()| check_types("operand", def.operands, op.operands(), |i| op.operand_group(i)))
    .map_err(under("operand"))?;
    check_count("region", def.regions.iter().map(|region| region.1), op.regions().len())
        .and_then(|()| op.regions().try_for_each(|region| check_region(op, region)))
        .map_err(under("region"))?;
    check_count("successor", def.successors.iter().map(|to| to.1), op.successors().len())
        .map_err(under("successor"))
}

#[inline]
pub fn check_results(op: Op<'_>) -> Verdict {
    if fit_singly(op.def().results, op.results()) { Ok(()) } else { check_any_results(op) }
}

#[inline(never)]
fn check_any_results(op: Op<'_>) -> Verdict {
    let groups = op.def().results;
    check_count("result", arities(groups), op.results().len())
        .and_then(|()| check_types("result", groups, op.results(), |i| op.result_group(i)))
        .map_err(|problem| violation(op, "result", problem))
}

/// Most ops have a fixed list of sound operands and nothing nested, which one pass can tell.
#[inline]
fn is_plain(op: Op<'_>) -> bool {
    let def = op.def();
    def.regions.len() + def.successors.len() == 0
        && !op.has_nested()
        && fit_singly(def.operands, op.operands())
}

#[inline]
fn fit_singly(groups: &[Group], values: ValueList<'_>) -> bool {
    let mut pairs = groups.iter().zip(values.ids);
    groups.len() == values.len()
        && pairs.all(|(group, &id)| {
            group.arity == Arity::One && (group.rule.accepts)(values.module.value(id).ty())
        })
}

/// Checks that a terminator is last in its block and branches within its region.
pub fn check_position(op: Op<'_>) -> Verdict {
    let Some(block) = op.block().filter(|_| op.has(Traits::TERMINATOR)) else { return Ok(()) };
    let check_target = |to: Block<'_>| {
        require!(to.region() == block.region(), "it branches to a block of another region")?;
        let is_entry = to.region().is_some_and(|region| region.entry() == to);
        require!(!is_entry, "it branches to the entry block, which may have no predecessor")
    };
    require!(block.terminator() == Some(op), "{} must be the last op of its block", op.name())
        .and_then(|()| op.successors().try_for_each(check_target))
        .map_err(|problem| violation(op, "position", problem))
}

fn check_attrs(op: Op<'_>) -> Check {
    for declared in op.def().attrs {
        let name = declared.name;
        match op.attr(name) {
            Some(attr) => declared.check(attr)?,
            None if declared.required => {
                let description = declared.description();
                let undeclared =
                    op.attrs().iter().filter(|attr| op.def().attr(attr.name).is_none());
                let hint = closest(name, undeclared.map(|attr| attr.name))
                    .map(|typo| format!("; did you mean it by `{typo}`?"));
                let hint = hint.unwrap_or_default();
                return Err(format!("the attribute `{name}` ({description}) is missing{hint}"));
            }
            None => {}
        }
    }
    Ok(())
}

/// Warns of an attribute that means nothing to the op, but nearly names one that is absent.
pub fn misspelled_attr(op: Op<'_>) -> Option<Diagnostic> {
    let (given, declared) = (op.attrs().iter().map(|attr| attr.name), op.def().attrs);
    let unknown = given.filter(|name| op.def().attr(name).is_none() && !name.contains('.'));
    // Each search goes through all attributes, and nobody misspells more than an op declares.
    unknown.take(declared.len()).find_map(|name| {
        let absent = declared.iter().map(|attr| attr.name).filter(|&name| op.attr(name).is_none());
        let meant = closest(name, absent)?;
        let problem = format!("the attribute `{name}` has no effect; did you mean `{meant}`?");
        Some(Diagnostic { severity: Severity::Warning, ..*violation(op, "attribute", problem) })
    })
}

fn arities(groups: &[Group]) -> impl Iterator<Item = Arity> {
    groups.iter().map(|group| group.arity)
}

fn check_count(what: &str, declared: impl Iterator<Item = Arity>, count: usize) -> Check {
    let (mut fixed, mut optional, mut many) = (0, 0, 0);
    for arity in declared {
        match arity {
            Arity::One => fixed += 1,
            Arity::Optional => optional += 1,
            Arity::Many => many += 1,
        }
    }
    let plural = if fixed == 1 { "" } else { "s" };
    if optional + many == 0 {
        return require!(count == fixed, "expected {fixed} {what}{plural}, but found {count}");
    }
    require!(count >= fixed, "expected at least {fixed} {what}{plural}, but found {count}")?;
    let (rest, variable) = (count - fixed, optional + many);
    require!(
        optional == 0 || rest <= variable,
        "expected at most {} {what}s, but found {count}",
        fixed + variable
    )?;
    require!(
        rest % variable == 0,
        "{rest} {what}s cannot be divided into {variable} lists of equal length"
    )
}

fn check_segments(groups: &[Group], sizes: &[i64], count: usize) -> Check {
    let fits = |(group, &size): (&Group, &i64)| match group.arity {
        Arity::One => size == 1,
        Arity::Optional => size == 0 || size == 1,
        Arity::Many => size >= 0,
    };
    require!(
        sizes.len() == groups.len()
            && groups.iter().zip(sizes).all(fits)
            && sizes.iter().sum::<i64>() == count as i64,
        "`{SEGMENTS}` is {sizes:?}, which does not divide {count} operands into the op's {} groups",
        groups.len()
    )
}

fn check_types<'m>(
    what: &str,
    groups: &[Group],
    all: ValueList<'m>,
    members: impl Fn(usize) -> ValueList<'m>,
) -> Check {
    let all_single = groups.iter().all(|group| group.arity == Arity::One);
    for (index, Group { name, rule, .. }) in groups.iter().enumerate() {
        for value in if all_single { all.slice(index..index + 1) } else { members(index) } {
            let (ty, description) = (value.ty(), rule.description);
            require!((rule.accepts)(ty), "{what} `{name}` must be {description}, but is {ty}")?;
        }
    }
    Ok(())
}

fn check_region(op: Op<'_>, region: Region<'_>) -> Check {
    let count = region.blocks().len();
    require!(
        count == 1 || !op.has(Traits::SINGLE_BLOCK),
        "each region must have one block, but one has {count}"
    )?;
    if op.has(Traits::NO_TERMINATOR) {
        return Ok(());
    }
    region.blocks().try_for_each(|block| match block.ops().next_back() {
        None => Err("a block is empty, but must end in a terminator".into()),
        Some(last) => require!(
            last.has(Traits::TERMINATOR),
            "a block ends in {}, which is not a terminator",
            last.name()
        ),
    })
}
