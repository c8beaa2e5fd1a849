//! The stages of a Winograd task: the transforms of each operand, the products, and the way back.

use std::array;
use std::ops::Range;

use super::super::output::Place;
use super::super::product::{Worker, row_tiles};
use super::redo::Band;
use super::{TAPS, Winograd};
use crate::kernels::{MAX_SIDE, Pack, Strip, Transform};
use crate::library::Job;

/// Offsets that are `stride` apart.
fn spaced(stride: usize) -> [isize; MAX_SIDE] {
    array::from_fn(|index| (index * stride) as isize)
}

impl Winograd {
    /// The image that tile number `tile` is in, and its first pixel's row and column.
    fn locate(&self, tile: usize) -> (usize, [usize; 2]) {
        let [down, across] = self.window.tiles_in_image(self.tile);
        (tile / across / down, [tile / across % down * self.tile, tile % across * self.tile])
    }

    /// Whether each window's weights lie together, rather than each tap's.
    fn has_windows_innermost(&self) -> bool {
        self.window.taps[1].unsigned_abs() < self.window.channels.rhs.unsigned_abs() as usize
    }

    /// The weights of `channel`, before the offsets of a tap and a feature.
    unsafe fn weights_of(&self, job: &Job, channel: usize) -> *const f32 {
        // SAFETY: a contraction has two inputs.
        let rhs = self.direct.rhs(unsafe { job.call.operand(1) }, 0);
        rhs.wrapping_offset(channel as isize * self.window.channels.rhs as isize)
    }

    fn tap_offset(&self, tap: usize) -> isize {
        (tap / 3) as isize * self.window.taps[0] + (tap % 3) as isize * self.window.taps[1]
    }

    /// Fills planes of `tiles` x `channels`, the first of which is at `to`.
    pub(super) unsafe fn transform_inputs(
        &self,
        job: &Job,
        scratch: *mut u8,
        channels: Range<usize>,
        tiles: Range<usize>,
        to: *mut f32,
    ) {
        let (window, side, lanes) = (&self.window, self.tile + 2, self.kernels.lanes);
        // SAFETY: a contraction has two inputs.
        let lhs = self.direct.lhs(unsafe { job.call.operand(0) }, 0);
        let lhs = lhs.wrapping_offset(channels.start as isize * window.channels.lhs as isize);
        for (index, tile) in tiles.enumerate() {
            let (image, corner) = self.locate(tile);
            // A tile that overhangs repeats the pixels of its last window, which leaves its bounds
            // as they are and only changes outputs past the edge.
            let [rows, columns] = [0, 1].map(|dimension| {
                let axis = window.pixels[dimension];
                array::from_fn(|i| {
                    let (pixel, last_window) = (corner[dimension] + i, axis.size - 1);
                    let beyond = pixel.saturating_sub(last_window) / 3 * 3;
                    (pixel - beyond) as isize * axis.lhs as isize
                })
            });
            let mut transform = Transform {
                from: lhs.wrapping_offset(self.images.at(image)),
                rows,
                columns,
                to: to.wrapping_add(index * self.channel_block),
                to_row: side * self.inputs.stride,
                to_column: self.inputs.stride,
                vectors: channels.len().div_ceil(lanes),
                repeats: 1,
                from_step: 0,
                to_step: 0,
            };
            // SAFETY: the pixels lie in the input, and the regions have room for a square of them.
            unsafe {
                if !window.has_vectors_of(lanes) {
                    let (offsets, packed) = (self.tap_offsets.at(scratch), self.packed.at(scratch));
                    for (i, j) in (0..side).flat_map(|i| (0..side).map(move |j| (i, j))) {
                        *offsets.add(i * side + j) = rows[i] + columns[j];
                    }
                    (self.kernels.pack)(&Pack {
                        source: transform.from,
                        depth_offsets: offsets,
                        depth: side * side,
                        column_offsets: self.channel_offsets.as_ptr(),
                        columns: channels.len(),
                        consecutive_columns: window.channels.lhs == 1,
                        consecutive_depth: false,
                        panels: packed,
                        width: lanes,
                    });
                    transform = Transform {
                        from: packed,
                        rows: spaced(side * lanes),
                        columns: spaced(lanes),
                        vectors: 1,
                        repeats: transform.vectors,
                        from_step: side * side * lanes,
                        to_step: lanes,
                        ..transform
                    };
                }
                (self.transforms.input)(&transform);
            }
        }
    }

    /// Fills planes with the panels of `channels` x `features`, the first of which is at `to`.
    pub(super) unsafe fn transform_weights(
        &self,
        job: &Job,
        scratch: *mut u8,
        channels: Range<usize>,
        features: Range<usize>,
        to: *mut f32,
    ) {
        let (count, width) = (channels.len(), self.width);
        let (tap_step, channel_step) =
            if self.has_windows_innermost() { (1, TAPS) } else { (count, 1) };
        let (offsets, packed) = (self.tap_offsets.at(scratch), self.packed.at(scratch));
        let column_offsets = &self.feature_offsets[features.clone()];
        // SAFETY: the offsets lie in the weights, and the regions have room for a block of them.
        unsafe {
            for tap in 0..TAPS {
                for channel in 0..count {
                    *offsets.add(tap * tap_step + channel * channel_step) =
                        self.tap_offset(tap) + channel as isize * self.window.channels.rhs as isize;
                }
            }
            (self.kernels.pack)(&Pack {
                source: self.weights_of(job, channels.start),
                depth_offsets: offsets,
                depth: TAPS * count,
                column_offsets: column_offsets.as_ptr(),
                columns: features.len(),
                consecutive_columns: column_offsets.windows(2).all(|pair| pair[1] == pair[0] + 1),
                consecutive_depth: false,
                panels: packed,
                width,
            });
            for first in (0..features.len()).step_by(width) {
                (self.transforms.window)(&Transform {
                    from: packed.add(first * TAPS * count),
                    rows: spaced(3 * tap_step * width),
                    columns: spaced(tap_step * width),
                    to: to.add(first * count),
                    to_row: (self.tile + 2) * self.weights.stride,
                    to_column: self.weights.stride,
                    vectors: width / self.kernels.lanes,
                    repeats: count,
                    from_step: channel_step * width,
                    to_step: width,
                });
            }
        }
    }

    /// Adds the product of a block of channels to the sums, at each point.
    pub(super) unsafe fn multiply(
        &self,
        job: &Job,
        scratch: *mut u8,
        [inputs, weights]: [*mut f32; 2],
        tiles: usize,
        channels: &Range<usize>,
        features: &Range<usize>,
    ) {
        let (points, vectors) = (self.sums.points, self.width / self.kernels.lanes);
        let sums = self.sums.first(job, scratch, 0);
        let mut strip = Strip {
            rhs_panel: self.width * channels.len(),
            panels: features.len() / self.width,
            last_lanes: self.kernels.lanes,
            ..Strip::new(self.consecutive.as_ptr(), channels.len(), channels.start > 0)
        };
        let (next_channel, next_feature) = match channels.end < self.window.channels.size {
            true => (channels.end, features.start),
            false => (0, features.end % self.features.total),
        };
        // SAFETY: guaranteed by the caller.
        let next_weights = unsafe { self.weights_of(job, next_channel) };
        let next_weights = next_weights.wrapping_offset(self.feature_offsets[next_feature]);
        let (points_per_tap, strips) = (points / TAPS, row_tiles(0..tiles).count());
        for point in 0..points {
            strip.rhs = weights.wrapping_add(point * self.weights.stride);
            let (tap, turn) = (point / points_per_tap, point % points_per_tap);
            let (upcoming, first_strip) = if self.shares_weights {
                (Some(strip.rhs.wrapping_add(self.weights.stride)), 0)
            } else {
                let ninth = (tap * self.channel_block) as isize;
                let offset =
                    if self.has_windows_innermost() { ninth } else { self.tap_offset(tap) };
                ((tap < TAPS).then(|| next_weights.wrapping_offset(offset)), turn * strips)
            };
            for (number, rows) in row_tiles(0..tiles).enumerate() {
                let share =
                    upcoming.and_then(|start| self.fetch.share(start.cast(), first_strip + number));
                let fetch = if share.is_some() { &self.fetch } else { &self.fetch_nothing };
                (strip.schedule, strip.upcoming) =
                    (fetch.schedule.as_ptr(), share.unwrap_or(strip.rhs.cast()));
                for (index, row) in rows.clone().enumerate() {
                    strip.lhs[index] =
                        inputs.wrapping_add(point * self.inputs.stride + row * self.channel_block);
                    strip.out[index] =
                        sums.wrapping_add(point * self.sums.stride + row * features.len());
                }
                // SAFETY: the planes hold these rows and panels.
                unsafe { self.kernels.packed[rows.len() - 1][vectors - 1](&strip) };
            }
        }
    }

    /// Transforms the sums back and delivers them, a row of tiles at a time.
    pub(super) unsafe fn deliver(
        &self,
        job: &Job,
        worker: &mut Worker<f32>,
        tiles: Range<usize>,
        features: Range<usize>,
    ) {
        let ([height, width], scratch) = (self.window.pixels.map(|axis| axis.size), worker.scratch);
        let columns = features.start..features.end.min(self.window.features);
        let (staging, stride) = (self.staging.at(scratch), self.staging_rows.run.stride as usize);
        let mut first = tiles.start;
        while first < tiles.end {
            let (image, [top, left]) = self.locate(first);
            let count = (width - left).div_ceil(self.tile).min(tiles.end - first);
            let transform = Transform {
                from: self
                    .sums
                    .first(job, scratch, 0)
                    .wrapping_add((first - tiles.start) * features.len()),
                rows: spaced((self.tile + 2) * self.sums.stride),
                columns: spaced(self.sums.stride),
                to: staging,
                to_row: count * self.tile * stride,
                to_column: stride,
                vectors: columns.len().div_ceil(self.kernels.lanes),
                repeats: count,
                from_step: features.len(),
                to_step: self.tile * stride,
            };
            let band = Band {
                first_pixel: (image * height + top) * width + left,
                height: self.tile.min(height - top),
                width: (count * self.tile).min(width - left),
                features: columns.clone(),
                outputs: staging,
                pitch: transform.to_row,
            };
            // SAFETY: the sums hold these tiles, and the staging region has room for them. Each
            // place is within the extents planned for, and is this task's alone.
            unsafe {
                if !(self.transforms.output)(&transform) {
                    self.redo_doubted(job, worker, &band);
                }
                for y in 0..band.height {
                    let start = band.first_pixel + y * width;
                    let rows = start..start + band.width;
                    let place = Place { batch: 0, rows, columns: columns.clone() };
                    let pixels = staging.wrapping_add(y * band.pitch);
                    self.output.deliver(&job.call, scratch, &place, pixels, stride);
                }
            }
            first += count;
        }
    }
}
