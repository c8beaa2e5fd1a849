//! Indices into tensors, and the specification's small vocabulary for rearranging them.
//!
//! Sizes, axes and coordinates are all `i64`, as they are in attributes.

use downhaul_ir::Shape;

/// One coordinate for each axis.
pub type Index = Shape;

/// Every index of a tensor with these dimensions, in row-major order.
pub fn index_space(dims: &[i64]) -> impl Iterator<Item = Index> + use<> {
    let dims = Index::from_slice(dims);
    let first = dims.iter().all(|&size| size > 0).then(|| Index::from_elem(0, dims.len()));
    std::iter::successors(first, move |index| {
        let axis = (0..dims.len()).rfind(|&axis| index[axis] + 1 < dims[axis])?;
        let mut next = Index::from_slice(index);
        next[axis] += 1;
        next[axis + 1..].fill(0);
        Some(next)
    })
}

/// The row-major position of an index that lies within `dims`.
#[inline]
pub fn position(dims: &[usize], index: &[i64]) -> usize {
    dims.iter().zip(index).fold(0, |position, (size, &at)| position * size + at as usize)
}

/// The index at a row-major position.
pub fn index_at(dims: &[usize], mut position: usize) -> Index {
    let mut index = Index::from_elem(0, dims.len());
    for (at, size) in index.iter_mut().zip(dims).rev() {
        (*at, position) = ((position % size) as i64, position / size);
    }
    index
}

pub fn in_bounds(dims: &[usize], index: &[i64]) -> bool {
    dims.iter().zip(index).all(|(&size, &at)| (0..size as i64).contains(&at))
}

/// `[values[axis] for axis in axes]`
pub fn pick(values: &[i64], axes: &[i64]) -> Index {
    axes.iter().map(|&axis| values[axis as usize]).collect()
}

/// `index[axes...] = values...`
pub fn assign(index: &mut [i64], axes: &[i64], values: &[i64]) {
    for (&axis, &value) in axes.iter().zip(values) {
        index[axis as usize] = value;
    }
}

/// `index`, with `value` on one axis.
pub fn with(index: &[i64], axis: usize, value: i64) -> Index {
    let mut changed = Index::from_slice(index);
    changed[axis] = value;
    changed
}

/// The axes below `rank` that are in none of the lists, in increasing order.
pub fn other_axes(rank: usize, lists: &[&[i64]]) -> Index {
    (0..rank as i64).filter(|axis| !lists.iter().any(|list| list.contains(axis))).collect()
}

/// The sum of two indices. It saturates, so that what is far out of bounds stays out of bounds.
pub fn offset(start: &[i64], by: &[i64]) -> Index {
    start.iter().zip(by).map(|(start, by)| start.saturating_add(*by)).collect()
}
