//! A sequence in one tensor, so that its length and the positions in it may be data.

use downhaul_ir::{Extent, Type};

use super::MOST_LISTED;
use crate::emit::Array;
use crate::error::{Outcome, ensure, refuse};
use crate::nn::selection::positions_of;

#[derive(Clone)]
pub struct Stack<'e> {
    /// The tensors along a first axis, each padded to the largest. They have one rank.
    pub items: Array<'e>,
    /// For each of their axes, the size of each tensor, unless all have that of `items`.
    pub lengths: Vec<Option<Array<'e>>>,
}

impl<'e> Stack<'e> {
    /// The slices of `items` along its first axis.
    pub fn of_rows(items: Array<'e>) -> Self {
        Self { items, lengths: vec![None; items.rank() - 1] }
    }

    pub fn of(items: &[Array<'e>]) -> Outcome<Self> {
        let single = |item: &Array<'e>| Ok(Self::of_rows(item.unsqueeze(&[0])?));
        Self::joined(&items.iter().map(single).collect::<Outcome<Vec<_>>>()?)
    }

    pub fn len(&self) -> Extent {
        self.items.extents()[0]
    }

    /// Each tensor, if their number is fixed.
    pub fn listed(&self) -> Outcome<Option<Vec<Array<'e>>>> {
        let count = self.len().known().filter(|&count| count <= MOST_LISTED as i64);
        let item = |at: i64| self.at(self.items.e.size(at, Type::I64)?);
        count.map(|count| (0..count).map(item).collect()).transpose()
    }

    /// The tensor at a position, which may count from the end.
    pub fn at(&self, position: Array<'e>) -> Outcome<Array<'e>> {
        let position = position.only()?.wrapped(self.len())?;
        let mut item = self.items.row(position)?;
        for (lengths, axis) in self.lengths.iter().zip(0..) {
            if let Some(lengths) = lengths {
                let size =
                    lengths.row(position)?.measure("the size of a tensor in the sequence")?;
                item = item.narrow(axis, 0, size)?;
            }
        }
        Ok(item)
    }

    /// With `item` before a position, or else at the end.
    pub fn with(&self, item: Array<'e>, position: Option<Array<'e>>) -> Outcome<Self> {
        let (longer, last) = (Self::joined(&[self.clone(), Self::of(&[item])?])?, self.len());
        let Some(position) = position else { return Ok(longer) };
        let position = position.only()?.cast(Type::I64)?;
        position
            .within(-last..last + 1, "the position {0} is not in the sequence or at its end")?;
        let position = position.plus(last)?.when(position.below(0.0)?, position)?;
        let at = item.e.iota(&[last + 1], 0, Type::I64)?;
        let old = at.minus(at.above(position)?.cast(Type::I64)?)?;
        longer.taken(old.when(at.differs(position)?, last)?)
    }

    /// Without the tensor at a position, which may count from the end.
    pub fn without(&self, position: Array<'e>) -> Outcome<Self> {
        let position = position.only()?.wrapped(self.len())?.cast(Type::I64)?;
        let at = position.e.iota(&[(self.len() - 1).max(0)], 0, Type::I64)?;
        self.taken(at.plus(at.at_least(position)?.cast(Type::I64)?)?)
    }

    /// The tensors side by side along `axis`, which is one of their own unless it `is_new`.
    pub fn concatenated(&self, axis: i64, is_new: bool) -> Outcome<Array<'e>> {
        let (mut items, rank) = (self.items, self.lengths.len());
        let axis = downhaul_builder::distinct_axes(&[axis], rank + usize::from(is_new))?[0];
        items.e.size(self.len(), Type::I64)?.above(0.0)?.require("the sequence is empty")?;
        for (lengths, own) in self.lengths.iter().zip(0..) {
            if let Some(lengths) = lengths.filter(|_| is_new || own != axis) {
                let size = lengths.largest(&[0])?;
                lengths.equals(size)?.require(&format!("the tensors differ along axis {own}"))?;
                items = items.narrow(own + 1, 0, size.measure("the size of the tensors")?)?;
            }
        }
        let (beside, at) = (items.move_axis(0, axis)?, axis as usize);
        if is_new {
            return Ok(beside);
        }
        let merged = beside.regroup(at..at + 2, &[-1])?;
        let Some(lengths) = self.lengths[at] else { return Ok(merged) };
        let steps = items.e.iota(&[items.extent(axis + 1)?], 0, Type::I64)?;
        let is_filled = steps.below(lengths.unsqueeze(&[1])?)?;
        merged.take_within(axis, positions_of(is_filled)?)
    }

    /// With lengths at least for the axes that `is_ragged` marks.
    pub fn with_lengths(&self, is_ragged: &[bool]) -> Outcome<Self> {
        let mut stack = self.clone();
        for ((lengths, &size), &is_ragged) in
            stack.lengths.iter_mut().zip(&self.items.extents()[1..]).zip(is_ragged)
        {
            if is_ragged && lengths.is_none() {
                *lengths = Some(self.items.e.size(size, Type::I64)?.broadcast(&[self.len()])?);
            }
        }
        Ok(stack)
    }

    fn taken(&self, positions: Array<'e>) -> Outcome<Self> {
        let take = |array: Array<'e>| array.take_within(0, positions);
        let lengths = self.lengths.iter().map(|along| along.map(take).transpose());
        Ok(Self { items: take(self.items)?, lengths: lengths.collect::<Outcome<_>>()? })
    }

    fn joined(parts: &[Self]) -> Outcome<Self> {
        let Some(Self { items: first, .. }) = parts.first() else {
            refuse!("the sequence is empty")
        };
        let is_alike = |part: &Self| {
            part.items.rank() == first.rank() && part.items.element() == first.element()
        };
        ensure!(
            parts.iter().all(is_alike),
            "the tensors of a sequence need one rank and element type for this"
        );
        let is_ragged = Vec::from_iter((1..first.rank()).map(|axis| {
            let differs = |part: &Self| part.items.extents()[axis] != first.extents()[axis];
            parts.iter().any(|part| differs(part) || part.lengths[axis - 1].is_some())
        }));
        let mut parts =
            parts.iter().map(|part| part.with_lengths(&is_ragged)).collect::<Outcome<Vec<_>>>()?;
        let mut lengths = Vec::new();
        for axis in 1..first.rank() {
            let size = |part: &Self| part.items.extents()[axis];
            let largest = parts.iter().map(size).fold(Extent::ZERO, Extent::max);
            for part in parts.iter_mut().filter(|_| is_ragged[axis - 1]) {
                let amounts = [Extent::ZERO, largest - size(part)];
                part.items = part.items.pad(axis as i64, amounts, first.number(0.0)?)?;
            }
            let all: Option<Vec<_>> = parts.iter().map(|part| part.lengths[axis - 1]).collect();
            lengths.push(all.map(|all| Array::concat(&all, 0)).transpose()?);
        }
        let items = Array::concat(&Vec::from_iter(parts.iter().map(|part| part.items)), 0)?;
        Ok(Self { items, lengths })
    }
}
