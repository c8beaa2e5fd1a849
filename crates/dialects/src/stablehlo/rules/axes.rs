//! Rules about lists of integers, which mostly name axes. Each takes the list's name.

use downhaul_ir::{Check, DYNAMIC, Extent, Shape, Type, require};

use super::shape::sizes_agree;

/// A list with its name.
pub type Named<'m> = (&'static str, &'m [i64]);

/// A value that occurs twice.
pub fn repeated(values: impl IntoIterator<Item = i64>) -> Option<i64> {
    let mut sorted: Shape = values.into_iter().collect();
    sorted.sort_unstable();
    sorted.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0])
}

pub fn distinct(name: &str, list: &[i64]) -> Check {
    if list.is_sorted_by(|a, b| a < b) {
        return Ok(());
    }
    let twice = repeated(list.iter().copied());
    twice.map_or(Ok(()), |axis| Err(format!("`{name}` is {list:?}, which repeats {axis}")))
}

/// No value occurs twice in the two lists together.
pub fn disjoint((a_name, a): Named<'_>, (b_name, b): Named<'_>) -> Check {
    repeated(a.iter().chain(b).copied()).map_or(Ok(()), |axis| {
        Err(format!("`{a_name}` is {a:?} and `{b_name}` is {b:?}, so {axis} occurs twice"))
    })
}

pub fn sorted(name: &str, list: &[i64]) -> Check {
    require!(list.is_sorted(), "`{name}` is {list:?}, which is not in ascending order")
}

pub fn increasing(name: &str, list: &[i64]) -> Check {
    sorted(name, list).and_then(|()| distinct(name, list))
}

/// Every value is an axis of something with this rank.
pub fn in_rank(name: &str, list: &[i64], rank: usize) -> Check {
    let outside = list.iter().find(|axis| !(0..rank as i64).contains(axis));
    outside
        .map_or(Ok(()), |axis| Err(format!("`{name}` names axis {axis}, but the rank is {rank}")))
}

pub fn exist((name, axes): Named<'_>, ty: Type) -> Check {
    in_rank(name, axes, ty.rank())
}

pub fn has_length<T>(name: &str, list: &[T], expected: usize) -> Check {
    require!(list.len() == expected, "`{name}` has length {}, but needs {expected}", list.len())
}

pub fn same_length((a_name, a): Named<'_>, (b_name, b): Named<'_>) -> Check {
    require!(a.len() == b.len(), "`{a_name}` is {a:?}, but `{b_name}` is {b:?}")
}

pub fn at_least(name: &str, list: &[i64], lowest: i64) -> Check {
    let low = list.iter().find(|&&value| value < lowest);
    low.map_or(Ok(()), |value| Err(format!("`{name}` holds {value}, which is below {lowest}")))
}

pub fn positive(name: &str, list: &[i64]) -> Check {
    at_least(name, list, 1)
}

/// No size is surely negative, or above the size of the same dimension of `whole`.
pub fn fits_inside(name: &str, sizes: &[Extent], whole: Type) -> Check {
    sizes.iter().zip(whole.extents()).enumerate().try_for_each(|(axis, (&size, &room))| {
        let fits = !size.is_below(0) && (room == DYNAMIC || !room.is_below(size));
        require!(fits, "`{name}` is {size} on axis {axis}, which does not fit in {whole}")
    })
}

/// The axes that two lists pair up have the same sizes.
pub fn paired_sizes((a, a_axes): (Type, &[i64]), (b, b_axes): (Type, &[i64])) -> Check {
    a_axes.iter().zip(b_axes).try_for_each(|(&i, &j)| {
        let (left, right) = (a.extents()[i as usize], b.extents()[j as usize]);
        require!(
            sizes_agree(left, right),
            "axis {i} of {a} has size {left}, but axis {j} of {b} has size {right}"
        )
    })
}

/// The size of a dimension is a multiple of `divisor`, which is positive.
pub fn divisible(ty: Type, axis: i64, name: &str, divisor: i64) -> Check {
    let size = ty.shape()[axis as usize];
    require!(
        size == DYNAMIC || size % divisor == 0,
        "axis {axis} of {ty} has size {size}, but `{name}` is {divisor}"
    )
}
