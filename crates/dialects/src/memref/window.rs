//! The offsets, sizes and strides that pick a window of a memref or of a tensor.

use downhaul_ir::decl::Directive;
use downhaul_ir::{Check, DYNAMIC, Op, Type, ValueList, require};

use super::mixed;

pub(crate) const OFFSETS: Directive = mixed::list!("static_offsets", "offsets");
pub(crate) const SIZES: Directive = mixed::list!("static_sizes", "sizes");
pub(crate) const STRIDES: Directive = mixed::list!("static_strides", "strides");

pub(crate) const COMPLETE: &str = "There is an offset, a size and a stride for each dimension.";
pub(crate) const WITHIN: &str = "The window lies within the whole, as far as both are known.";

/// The offsets, the sizes and the strides.
pub fn lists(op: Op<'_>) -> [(&[i64], ValueList<'_>); 3] {
    let names =
        [("static_offsets", "offsets"), ("static_sizes", "sizes"), ("static_strides", "strides")];
    names.map(|(attr, group)| mixed::of(op, attr, group))
}

pub(crate) fn check_complete(op: Op<'_>, whole: Type) -> Check {
    lists(op).into_iter().try_for_each(|(numbers, values)| {
        require!(
            numbers.len() == whole.rank(),
            "a list has {} entries for {whole}",
            numbers.len()
        )?;
        mixed::check(numbers, values)
    })
}

pub(crate) fn check_within(op: Op<'_>, whole: Type) -> Check {
    let known = |number: i64| (number != DYNAMIC).then_some(i128::from(number));
    (0..whole.rank()).try_for_each(|axis| {
        let [offset, size, stride] = lists(op).map(|(numbers, _)| known(numbers[axis]));
        let is_negative = [offset, size].into_iter().flatten().any(|number| number < 0);
        require!(!is_negative, "dimension {axis} has a negative offset or size")?;
        let (Some(extent), Some(first)) = (known(whole.shape()[axis]), offset) else {
            return Ok(());
        };
        let last = size.zip(stride).map_or(first, |(size, stride)| first + (size - 1) * stride);
        let fits = size == Some(0) || first < extent && (0..extent).contains(&last);
        require!(fits, "it goes from {first} to {last} in dimension {axis}, of size {extent}")
    })
}

/// The window's axis for each of `kept`, which lacks only some whose size is 1.
pub fn kept_axes<T: PartialEq>(
    window: impl Iterator<Item = (i64, T)>,
    kept: impl Iterator<Item = (i64, T)>,
) -> Option<Vec<usize>> {
    let (mut wanted, mut axes) = (kept.peekable(), Vec::new());
    for (axis, own) in window.enumerate() {
        match wanted.next_if_eq(&own) {
            Some(_) => axes.push(axis),
            None if own.0 == 1 => {}
            None => return None,
        }
    }
    wanted.peek().is_none().then_some(axes)
}
