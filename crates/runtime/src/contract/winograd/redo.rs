//! Computes the outputs that the transforms are in doubt about again, the direct way.

use std::ops::Range;
use std::{ptr, slice};

use super::super::product::{Block, Destination, Worker};
use super::{TAPS, Winograd};
use crate::library::Job;
use crate::parts::pieces;

/// Some tiles side by side, whose outputs wait in the staging region.
pub struct Band {
    /// The contraction's row for the top left pixel.
    pub first_pixel: usize,
    /// Of the pixels that lie within the image.
    pub height: usize,
    pub width: usize,
    pub features: Range<usize>,
    /// A row for each of a tile's rows of pixels, and then one of doubts, `pitch` elements apart.
    pub outputs: *mut f32,
    pub pitch: usize,
}

impl Winograd {
    /// Replaces the outputs whose tile is in doubt for their feature, and only those: which others
    /// share their band depends on the threads.
    pub(super) unsafe fn redo_doubted(&self, job: &Job, worker: &mut Worker<f32>, band: &Band) {
        let doubted = |tile: &Range<usize>| {
            // SAFETY: guaranteed by the caller.
            let doubts = unsafe { &*self.staged(band, self.tile, tile.start) };
            let first = doubts.iter().position(|&doubt| doubt != 0.0)?;
            Some((tile.clone(), first..doubts.iter().rposition(|&doubt| doubt != 0.0)? + 1))
        };
        let mut tiles = pieces(0..band.width, self.tile);
        while let Some(first) = tiles.find_map(|tile| doubted(&tile)) {
            let run = tiles.by_ref().map_while(|tile| doubted(&tile));
            let (pixels, features) = run.fold(first, |(pixels, features), (tile, more)| {
                (pixels.start..tile.end, features.start.min(more.start)..features.end.max(more.end))
            });
            // Whole panels cost no more, and are more often those that the worker holds already.
            let end = features.end.next_multiple_of(self.width).min(band.features.len());
            let features = features.start - features.start % self.width..end;
            for y in 0..band.height {
                // SAFETY: guaranteed by the caller.
                unsafe { self.redo_row(job, worker, band, y, &pixels, &features) };
            }
        }
    }

    /// `pixels` and `features` count from the band's first.
    unsafe fn redo_row(
        &self,
        job: &Job,
        worker: &mut Worker<f32>,
        band: &Band,
        y: usize,
        pixels: &Range<usize>,
        features: &Range<usize>,
    ) {
        let first = band.first_pixel + y * self.window.pixels[1].size;
        let redone =
            Destination::starting(self.redone.at(worker.scratch), first, &self.staging_rows);
        // SAFETY: the block lies within the band, and the region has room for a row of that.
        unsafe {
            let block = Block {
                lhs: self.direct.lhs(job.call.operand(0), 0),
                rhs: self.direct.rhs(job.call.operand(1), 0),
                rows: first + pixels.start..first + pixels.end,
                columns: band.features.start + features.start..band.features.start + features.end,
                depth: 0..TAPS * self.window.channels.size,
                target: redone,
                next_rhs: None,
            };
            self.direct.compute(&block, worker);
            for x in pixels.clone() {
                let outputs = &mut (&mut *self.staged(band, y, x))[features.clone()];
                let doubts = &(&*self.staged(band, self.tile, x - x % self.tile))[features.clone()];
                let direct = slice::from_raw_parts(redone.row(first + x), features.len());
                for ((output, &direct), &doubt) in outputs.iter_mut().zip(direct).zip(doubts) {
                    *output = if doubt == 0.0 { *output } else { direct };
                }
            }
        }
    }

    /// The features of one of a band's pixels.
    fn staged(&self, band: &Band, y: usize, x: usize) -> *mut [f32] {
        let row = band.outputs.wrapping_add(y * band.pitch);
        ptr::slice_from_raw_parts_mut(
            row.wrapping_offset(self.staging_rows.at(x)),
            band.features.len(),
        )
    }
}
