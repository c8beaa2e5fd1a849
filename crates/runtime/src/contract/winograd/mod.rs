//! Winograd's convolution: tiles of input and windows of weights are transformed to 16 or 36
//! points, multiplied as one matrix product for each point, and transformed back.
//!
//! A first round transforms one operand, usually the smaller, into shared memory. Each task of the second has
//! some tiles and some features, and transforms its part of the other operand just before use, so
//! that this never leaves the cache. Both are laid out by block of channels, then by point.
//!
//! Transforms smear the rounding error of a large term, or a NaN, over its whole tile. So they also
//! measure each tile, and where some output's own terms may be much smaller than its neighbours',
//! the tile is computed again the direct way.

mod redo;
mod stages;
mod window;

use std::ops::Range;

pub use self::window::Window;
use super::blocking::Core;
use super::cost::TRANSFORM_CYCLES;
use super::lookahead::{Lookahead, Stretches};
use super::output::{Output, padded_stride};
use super::product::{Extents, Product, Worker};
use super::shape::Shape;
use super::walk::{LHS, RHS, Run, Walk};
use crate::kernels::{
    BOUNDS, Kernels, MAX_ROWS, Transforms, ramp, steps_per_prefetch, widest_tile,
};
use crate::library::{Job, RoutinePlan};
use crate::memory::{CACHE_LINE, Needs, Region};
use crate::parts::{Parts, pieces, useful_threads};
use crate::processor::Processor;
use crate::{Contraction, Epilogue, Sharing};

const TAPS: usize = 9;

pub struct Winograd {
    window: Window,
    /// The side of a tile.
    tile: usize,
    kernels: &'static Kernels<f32>,
    transforms: &'static Transforms,
    threads: usize,
    /// Of each round.
    cycles: [f64; 2],
    /// Whether the first round transforms the weights, rather than the input.
    shares_weights: bool,
    tiles: Parts,
    /// In whole panels of `width`; features past the last repeat it.
    features: Parts,
    width: usize,
    channel_block: usize,

    images: Walk,
    feature_offsets: Vec<isize>,
    channel_offsets: Vec<isize>,
    consecutive: Vec<isize>,
    inputs: Planes,
    weights: Planes,
    sums: Planes,
    /// Operands on their way to a transform, and the offsets they are copied from.
    packed: Region<f32>,
    tap_offsets: Region<isize>,
    /// A row of finished tiles with its doubts, and one row of their pixels as the direct way computes it.
    staging: Region<f32>,
    redone: Region<f32>,
    staging_rows: Walk,
    output: Output<f32>,
    direct: Product<f32>,
    fetch: Lookahead,
    fetch_nothing: Lookahead,
}

/// A matrix for each point, and if they are shared, for each block of channels.
struct Planes {
    region: Region<f32>,
    is_shared: bool,
    points: usize,
    stride: usize,
}

impl Planes {
    /// `blocks` is given for shared planes.
    fn new(points: usize, elements: usize, blocks: Option<usize>, needs: &mut Needs) -> Planes {
        // A transform writes to every plane at once, so they must fall in different cache sets.
        const LINE: usize = CACHE_LINE / size_of::<f32>();
        let stride = (elements.div_ceil(LINE) | 1) * LINE;
        let layout = if blocks.is_some() { &mut needs.shared } else { &mut needs.private };
        let region = layout.reserve(blocks.unwrap_or(1) * points * stride);
        Planes { region, is_shared: blocks.is_some(), points, stride }
    }

    fn first(&self, job: &Job, scratch: *mut u8, block: usize) -> *mut f32 {
        match self.is_shared {
            true => {
                self.region.at(job.scratch.shared).wrapping_add(block * self.points * self.stride)
            }
            false => self.region.at(scratch),
        }
    }
}

impl Winograd {
    /// A plan for `contraction`, which has that `window`, in tiles of side `tile`.
    pub fn new(
        contraction: &Contraction,
        (window, tile, cycles): (Window, usize, f64),
        Processor { set, caches, .. }: Processor,
        threads: usize,
        needs: &mut Needs,
    ) -> Winograd {
        let (kernels, core) = (&set.f32, Core::with_kernels(&set.f32, caches));
        let (shape, lanes) = (Shape::new(contraction.clone(), core), core.lanes);
        let (threads, points) = (useful_threads(cycles, threads), (tile + 2).pow(2) + BOUNDS);
        let (tile_count, channels) = (window.tiles(tile), window.channels.size);
        let width = panel_width(window.features, kernels);
        let padded = window.features.next_multiple_of(width);
        let shares_weights = tile_count > window.features || contraction.epilogue == Epilogue::Rows;

        let Division { channel_block, tiles, features } =
            Division::new([tile_count, channels, padded], width, shares_weights, core, threads);

        let (height, columns) = (tiles.longest(), features.longest());
        let blocks = channels.div_ceil(channel_block);
        let input_rows = if shares_weights { height } else { tile_count };
        let inputs = Planes::new(
            points,
            input_rows * channel_block,
            (!shares_weights).then_some(blocks),
            needs,
        );
        let weights =
            Planes::new(points, channel_block * columns, shares_weights.then_some(blocks), needs);
        let sums = Planes::new(points, height * columns, None, needs);

        let pixels = height.min(window.tiles_in_image(tile)[1]) * tile;
        let block = Extents { rows: pixels, columns, depth: shape.depth };
        let stride = padded_stride::<f32>(columns);
        let rhs_columns = Walk::new(&contraction.columns, RHS);
        let slots = columns / width * (channel_block / steps_per_prefetch(width / lanes));
        let strips = height.div_ceil(MAX_ROWS);
        let fetch = match shares_weights {
            true => Lookahead::new(
                Stretches::of::<f32>(channel_block, columns, columns as isize),
                strips,
                slots,
            ),
            false => {
                let tap = tap_stretches(&window, rhs_columns.run, channel_block, columns);
                Lookahead::new(tap, strips * (points / TAPS), slots)
            }
        };
        let shared = channels * if shares_weights { padded } else { tile_count };
        let preparing = (shared * points) as f64 * TRANSFORM_CYCLES;
        let scratch = &mut needs.private;
        Winograd {
            images: Walk::new(&window.images, LHS),
            feature_offsets: (0..padded)
                .map(|feature| rhs_columns.at(feature.min(window.features - 1)))
                .collect(),
            channel_offsets: ramp(channel_block, window.channels.lhs as isize),
            consecutive: ramp(channel_block, 1),
            packed: scratch.reserve(channel_block * (TAPS * columns).max(points)),
            tap_offsets: scratch.reserve((TAPS * channel_block).max(points)),
            staging: scratch.reserve((tile + 1) * pixels * stride),
            redone: scratch.reserve(pixels * stride),
            staging_rows: Walk::strided(stride),
            output: Output::of(&shape, 2, block, scratch),
            direct: Product::new(&shape, (block, true), kernels, scratch),
            fetch_nothing: Lookahead::idle(slots),
            transforms: &set.transforms[tile / 4],
            cycles: [preparing, cycles - preparing],
            window,
            tile,
            kernels,
            threads,
            shares_weights,
            tiles,
            features,
            width,
            channel_block,
            inputs,
            weights,
            sums,
            fetch,
        }
    }

    fn channel_blocks(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        pieces(0..self.window.channels.size, self.channel_block).enumerate()
    }

    /// How the first round divides the shared operand.
    fn shares(&self) -> Parts {
        match self.shares_weights {
            true => Parts::aligned(self.features.total, self.threads, self.width),
            false => Parts::new(self.tiles.total, self.threads),
        }
    }

    /// Transforms one share of the shared operand.
    unsafe fn prepare(&self, job: &Job, scratch: *mut u8, share: Range<usize>) {
        for (block, channels) in self.channel_blocks() {
            // SAFETY: the shared planes have room for the whole operand.
            unsafe {
                if self.shares_weights {
                    let to =
                        self.weights.first(job, scratch, block).add(share.start * channels.len());
                    self.transform_weights(job, scratch, channels, share.clone(), to);
                } else {
                    let to = self
                        .inputs
                        .first(job, scratch, block)
                        .add(share.start * self.channel_block);
                    self.transform_inputs(job, scratch, channels, share.clone(), to);
                }
            }
        }
    }

    /// Computes and delivers some features of some tiles.
    unsafe fn compute(&self, job: &Job, worker: &mut Worker<f32>, task: usize) {
        let scratch = worker.scratch;
        let tiles = self.tiles.get(task % self.tiles.count);
        let features = self.features.get(task / self.tiles.count);
        // SAFETY: the planes have room for the task, and no other task has these outputs.
        unsafe {
            for (block, channels) in self.channel_blocks() {
                let mut inputs = self.inputs.first(job, scratch, block);
                let weights = self.weights.first(job, scratch, block);
                if self.shares_weights {
                    self.transform_inputs(job, scratch, channels.clone(), tiles.clone(), inputs);
                } else {
                    self.transform_weights(
                        job,
                        scratch,
                        channels.clone(),
                        features.clone(),
                        weights,
                    );
                    inputs = inputs.add(tiles.start * self.channel_block);
                }
                self.multiply(job, scratch, [inputs, weights], tiles.len(), &channels, &features);
            }
            self.deliver(job, worker, tiles, features);
        }
    }
}

impl RoutinePlan for Winograd {
    unsafe fn run(&self, job: &Job) {
        let shares = self.shares();
        job.pool.run(shares.count, self.threads, |tasks| {
            let scratch = job.scratch.private(tasks.thread);
            // SAFETY: guaranteed by the caller; each task is claimed once.
            tasks.for_each(|task| unsafe { self.prepare(job, scratch, shares.get(task)) });
        });
        job.pool.run(self.tiles.count * self.features.count, self.threads, |tasks| {
            let mut worker = Worker::new(job.scratch.private(tasks.thread));
            // SAFETY: as above.
            tasks.for_each(|task| unsafe { self.compute(job, &mut worker, task) });
        });
    }

    fn sharing(&self) -> Sharing {
        let [preparing, computing] = self.cycles;
        Sharing::of_parts(&[self.shares()], preparing, self.threads).then(Sharing::of_parts(
            &[self.tiles, self.features],
            computing,
            self.threads,
        ))
    }
}

/// How the work is cut up. The sizes come from the `convolution` benchmarks.
struct Division {
    /// This shapes the sums, so it must not depend on the threads.
    channel_block: usize,
    tiles: Parts,
    features: Parts,
}

impl Division {
    fn new(
        [tiles, channels, features]: [usize; 3],
        width: usize,
        shares_weights: bool,
        core: Core,
        threads: usize,
    ) -> Division {
        let block = |limit: usize| {
            Parts::at_most(channels, limit.max(32), 16).longest().next_multiple_of(16)
        };
        let fair = |total: usize, limit: usize| total.div_ceil(limit).next_multiple_of(threads);
        if shares_weights {
            // Weights that come from beyond the second-level cache need more tiles to repay the trip.
            let tallest = if channels * features > core.in_l2(16) { 48 } else { 24 };
            return Division {
                channel_block: block(core.in_l2(8) / features),
                tiles: Parts::aligned(tiles, fair(tiles, tallest), MAX_ROWS),
                features: Parts::new(features, 1),
            };
        }
        let features = Parts::aligned(features, fair(features, 64), width.next_multiple_of(16));
        let count = tiles.div_ceil(96).max(threads / features.count);
        Division {
            channel_block: block(if tiles < 32 { 32 } else { 64 }),
            tiles: Parts::aligned(tiles, count, MAX_ROWS),
            features,
        }
    }
}

/// The widest panel among those that pad `features` least. One vector would leave sums waiting.
/// The width divides 16 or is a multiple of it, so that callbacks get aligned columns.
fn panel_width(features: usize, kernels: &Kernels<f32>) -> usize {
    let widest = widest_tile(kernels.registers, MAX_ROWS).min(features.div_ceil(kernels.lanes));
    let widths = (widest.min(2)..=widest).rev().map(|vectors| vectors * kernels.lanes);
    let widths = widths.filter(|width| width.is_power_of_two() || width.is_multiple_of(16));
    widths.min_by_key(|&width| features.next_multiple_of(width)).expect("there is a feature")
}

/// Where a ninth of the weights of some channels and features lies.
fn tap_stretches(window: &Window, features: Run, channels: usize, columns: usize) -> Stretches {
    match features.stride {
        1 => Stretches::of::<f32>(channels, columns, window.channels.rhs as isize),
        stride => Stretches::of::<f32>(columns, channels, stride),
    }
}
