//! `[[0, 1], [2]]`: which dimensions of an expanded shape make each dimension of a collapsed one.

use std::ops::Range;

use downhaul_ir::attr::{ArrayOf, AttrKind, I64};
use downhaul_ir::decl::Directive;
use downhaul_ir::text::separated;
use downhaul_ir::{Attr, Check, DYNAMIC, Op, Type, require};

use super::{mixed, product};
use crate::fields::spelled;

pub(crate) const GROUPED: &str = "The groups divide the expanded dimensions in order, and each \
    collapsed size is the product of its group.";
pub(crate) const SPELLED: &str = "`output_shape` has the result's sizes.";

pub(crate) const OUTPUT_SHAPE: Directive = mixed::list!("static_output_shape", "output_shape");

spelled! {
    /// Lists of axes.
    Groups: ArrayOf<ArrayOf<I64>>, "a list of lists of axes", |p| p.attribute(), |groups, p| {
        let lists = groups.iter().map(|group| format!("[{}]", separated(axes(group))));
        write!(p, "[{}]", separated(lists));
    };
}

fn axes(group: &Attr) -> impl Iterator<Item = i64> + Clone {
    ArrayOf::<I64>::read(group).unwrap_or_default().iter().filter_map(Attr::as_int)
}

/// The expanded axes of each collapsed one.
pub fn ranges(groups: &[Attr]) -> impl Iterator<Item = Range<usize>> + Clone {
    groups.iter().scan(0, |end, group| {
        let start = std::mem::replace(end, *end + axes(group).count());
        Some(start..*end)
    })
}

pub(crate) fn check(groups: &[Attr], expanded: Type, collapsed: Type) -> Check {
    let (count, sizes) = (groups.len(), expanded.shape());
    require!(
        expanded.element() == collapsed.element(),
        "{expanded} and {collapsed} differ in their elements"
    )?;
    require!(count == collapsed.rank(), "there are {count} groups for {collapsed}")?;
    if count == 0 {
        return require!(
            sizes.iter().all(|&size| size == 1),
            "{expanded} may have several elements"
        );
    }
    let is_in_order = groups.iter().flat_map(axes).eq(0..sizes.len() as i64);
    require!(
        is_in_order && ranges(groups).all(|it| !it.is_empty()),
        "the groups do not divide {expanded} in order"
    )?;
    ranges(groups).zip(collapsed.shape()).enumerate().try_for_each(|(axis, (group, &size))| {
        let expected = sizes[group].iter().copied().fold(1, product);
        require!(
            size == expected,
            "dimension {axis} of {collapsed} does not hold its group of {expanded}"
        )
    })
}

pub(crate) fn check_output_shape(op: Op<'_>) -> Check {
    let ((numbers, values), result) =
        (mixed::of(op, "static_output_shape", "output_shape"), op.result(0).ty());
    let agree =
        numbers.iter().zip(result.shape()).all(|(&given, &size)| size == DYNAMIC || given == size);
    require!(numbers.len() == result.rank() && agree, "it does not describe {result}")?;
    mixed::check(numbers, values)
}
