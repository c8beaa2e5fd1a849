//! Delivery of finished blocks: in place, scattered to a strided result, or to a callback.

use std::ops::Range;
use std::ptr;

use super::product::{Destination, Extents};
use super::shape::{Method, Shape};
use super::walk::{OUT, Walk};
use crate::memory::{CACHE_LINE, Layout, Region};
use crate::routine::extent;
use crate::simd::Scalar;
use crate::{Call, Contraction, Epilogue};

/// A block's place in the result, in the orientation in which it is computed.
#[derive(Clone)]
pub struct Place {
    pub batch: usize,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

pub struct Output<T> {
    sink: Sink<T>,
    /// Where blocks wait for delivery, unless they are computed in place.
    staging: Option<(Region<T>, Walk)>,
}

enum Sink<T> {
    /// The operand with this number.
    Memory { operand: usize, batch: Walk, rows: Walk, columns: Walk },
    /// `rows` is the number in a batch.
    Callback { rows: usize },
    /// The callback's rows are the block's columns; `columns` is the number in a batch.
    Transposed { columns: usize, tile: Region<T> },
}

/// A row stride for `columns` that keeps rows aligned, and out of each other's cache sets.
pub fn padded_stride<T>(columns: usize) -> usize {
    let lines = (columns * size_of::<T>()).div_ceil(CACHE_LINE);
    (lines + usize::from(lines.is_multiple_of(16))) * CACHE_LINE / size_of::<T>()
}

impl<T: Scalar> Output<T> {
    /// For the blocks of `shape`, of up to `block`.
    pub fn of(shape: &Shape, operand: usize, block: Extents, scratch: &mut Layout) -> Output<T> {
        // Sweeps that each add to a part of a row would keep prefetching another thread's part.
        let is_contended = shape.method == Method::Direct && block.columns < shape.columns;
        Output::new(&shape.axes, (shape.exchanged, is_contended), operand, block, scratch)
    }

    /// Plans for blocks of up to `block`. Without an epilogue they go to operand number `operand`.
    pub fn new(
        axes: &Contraction,
        (exchanged, must_stage): (bool, bool),
        operand: usize,
        block: Extents,
        scratch: &mut Layout,
    ) -> Output<T> {
        let walk = |axes| Walk::new(axes, OUT);
        let sink = match axes.epilogue {
            Epilogue::None => Sink::Memory {
                operand,
                batch: walk(&axes.batch),
                rows: walk(&axes.rows),
                columns: walk(&axes.columns),
            },
            _ if exchanged => {
                let tile = scratch.reserve(block.rows * block.columns);
                Sink::Transposed { columns: extent(&axes.columns), tile }
            }
            _ => Sink::Callback { rows: extent(&axes.rows) },
        };
        let in_place = !must_stage
            && matches!(&sink, Sink::Memory { columns, .. } if columns.run.is_contiguous());
        let stride = padded_stride::<T>(block.columns);
        let staging =
            (!in_place).then(|| (scratch.reserve(block.rows * stride), Walk::strided(stride)));
        Output { sink, staging }
    }

    /// Lets `compute` write the block at `place`, then delivers it.
    ///
    /// # Safety
    /// As for [`Output::deliver`].
    #[inline]
    pub unsafe fn produce(
        &self,
        call: &Call,
        scratch: *mut u8,
        place: &Place,
        compute: impl FnOnce(Destination<T>),
    ) {
        match (&self.staging, &self.sink) {
            (Some((region, rows)), _) => {
                compute(Destination::starting(region.at(scratch), place.rows.start, rows));
                // SAFETY: guaranteed by the caller.
                unsafe {
                    self.deliver(call, scratch, place, region.at(scratch), rows.run.stride as usize)
                }
            }
            (None, Sink::Memory { operand, batch, rows, .. }) => {
                // SAFETY: guaranteed by the caller.
                let out = unsafe { call.operand::<T>(*operand) };
                let origin =
                    out.wrapping_offset(batch.at(place.batch)).wrapping_add(place.columns.start);
                compute(Destination { origin, rows })
            }
            (None, _) => unreachable!("blocks for a callback are staged"),
        }
    }

    /// Delivers the block at `tile`, whose rows are `stride` apart.
    ///
    /// # Safety
    /// `call` must suit the contraction, `scratch` must have the planned layout, and `place` must be
    /// within the planned extents and be delivered by no other thread.
    pub unsafe fn deliver(
        &self,
        call: &Call,
        scratch: *mut u8,
        place: &Place,
        tile: *mut T,
        stride: usize,
    ) {
        // SAFETY: guaranteed by the caller.
        unsafe {
            match &self.sink {
                Sink::Memory { operand, batch, rows, columns } => {
                    let out = call.operand::<T>(*operand).wrapping_offset(batch.at(place.batch));
                    scatter(tile, stride, place, Destination { origin: out, rows }, columns);
                }
                Sink::Callback { rows } => hand_over(call, place, *rows, (tile, stride), None),
                Sink::Transposed { columns, tile: region } => {
                    let (to, height) = (region.at(scratch), place.rows.len());
                    for row in 0..height {
                        for column in 0..place.columns.len() {
                            *to.add(column * height + row) = *tile.add(row * stride + column);
                        }
                    }
                    let Place { batch, rows, columns: given_rows } = place.clone();
                    let place = Place { batch, rows: given_rows, columns: rows };
                    hand_over(call, &place, *columns, (to, height), None);
                }
            }
        }
    }
}

/// Calls the callback on a block of a result that has `rows` rows in each batch.
///
/// # Safety
/// `call` must have a tile callback, and `tile` must hold the block.
pub unsafe fn hand_over<T>(
    call: &Call,
    place: &Place,
    rows: usize,
    (tile, stride): (*mut T, usize),
    spare: Option<*mut u8>,
) {
    let row = |row: usize| (place.batch * rows + row) as i64;
    let Range { start, end } = place.columns;
    // SAFETY: guaranteed by the caller.
    unsafe {
        call.tile_callback()(
            call.callback_table,
            row(place.rows.start),
            row(place.rows.end),
            start as i64,
            end as i64,
            tile.cast(),
            stride as i64,
            &spare.unwrap_or(ptr::null_mut()),
        );
    }
}

/// Copies a block to a result with any strides, in the order that suits the result.
unsafe fn scatter<T: Scalar>(
    tile: *mut T,
    stride: usize,
    place: &Place,
    out: Destination<T>,
    columns: &Walk,
) {
    let from = |row: usize, column: usize| {
        tile.wrapping_add((row - place.rows.start) * stride + column - place.columns.start)
    };
    // SAFETY: the caller passes a valid block and a valid place for it.
    unsafe {
        if columns.run.has_stretches_of(8) {
            for stretch in columns.run.stretches(place.columns.clone()) {
                for row in place.rows.clone() {
                    let to = out.row(row).wrapping_offset(columns.at(stretch.start));
                    ptr::copy_nonoverlapping(from(row, stretch.start), to, stretch.len());
                }
            }
        } else {
            for column in place.columns.clone() {
                let offset = columns.at(column);
                for row in place.rows.clone() {
                    *out.row(row).wrapping_offset(offset) = *from(row, column);
                }
            }
        }
    }
}
