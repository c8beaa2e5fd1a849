//! Winograd's convolution along one axis, as speech models have them: with long windows, dilated,
//! and over thousands of positions.
//!
//! A first round transforms the panels into shared memory. Each task of the second transforms some
//! positions of the input, multiplies at each point, and transforms back. With a dilation of `d`, a
//! *stretch* of `4 * d` positions holds `d` interleaved tiles. A stretch whose transforms are in
//! doubt for a panel is computed again, the direct way.

use std::ops::Range;
use std::{array, ptr};

use super::super::cost::MARGIN;
use super::super::output::{Output, Place, padded_stride};
use super::super::product::Extents;
use super::super::walk::{LHS, Walk};
use super::PanelLayout;
use super::sweeps::{MOST_ROWS, Sweeps};
use crate::kernels::BOUNDS;
use crate::kernels::signal::{MOST_TAPS, TILE, Transform, Transforms};
use crate::library::{Job, RoutinePlan};
use crate::memory::{CACHE_LINE, Needs, Region};
use crate::parts::{Parts, pieces, useful_threads};
use crate::processor::Processor;
use crate::routine::extent;
use crate::simd::prefetch_far;
use crate::{Axis, Call, Contraction, Element, Epilogue, Operand, Prepacked, Sharing, Storage};

/// The axes of such a convolution.
#[derive(Clone, Copy)]
pub struct Signal {
    signals: usize,
    positions: Axis,
    dilation: usize,
    taps: usize,
    /// The taps of a chunk.
    chunk: usize,
    channels: usize,
    features: usize,
}

impl Signal {
    /// If the product is one, and the method is allowed and faster.
    pub fn find(product: &Prepacked, lanes: usize) -> Option<Signal> {
        const MOST_TRANSFORMED_BYTES: usize = 16 << 20;
        let Contraction { element, batch, rows, columns, depth, epilogue, as_written, .. } =
            &product.contraction;
        let (&positions, &[taps, channels]) = (rows.last()?, &depth[..]) else { return None };
        let is_plain = (*element, product.storage, product.operand)
            == (Element::F32, Storage::Plain, Operand::Rhs);
        let slides =
            positions.lhs > 0 && taps.lhs > 0 && taps.lhs % positions.lhs == 0 && channels.lhs == 1;
        if !is_plain
            || *as_written
            || !batch.is_empty()
            || !slides
            || !(3..=MOST_TAPS).contains(&taps.size)
        {
            return None;
        }
        let signal = Signal {
            signals: extent(rows) / positions.size,
            positions,
            dilation: (taps.lhs / positions.lhs) as usize,
            taps: taps.size,
            chunk: if taps.size <= 5 { taps.size } else { TILE },
            channels: channels.size,
            features: extent(columns),
        };
        let fits = signal.stretch() <= MOST_ROWS
            && signal.weights() * size_of::<f32>() <= MOST_TRANSFORMED_BYTES
            && (*epilogue != Epilogue::Rows || signal.features <= MOST_COLUMNS);
        let direct = product.contraction.products() / (2 * lanes) as f64;
        (fits && signal.cycles(lanes).iter().sum::<f64>() < MARGIN * direct).then_some(signal)
    }

    fn points(&self) -> usize {
        self.chunk + TILE - 1
    }

    fn chunks(&self) -> usize {
        self.taps.div_ceil(self.chunk)
    }

    fn stretch(&self) -> usize {
        TILE * self.dilation
    }

    fn stretches(&self) -> usize {
        self.positions.size.div_ceil(self.stretch())
    }

    /// How many there are once they are transformed.
    fn weights(&self) -> usize {
        (self.points() * self.chunks() + BOUNDS)
            * self.channels
            * self.features.next_multiple_of(16)
    }

    /// Of each round.
    fn cycles(&self, lanes: usize) -> [f64; 2] {
        /// For a vector of a transformed weight, and for one of a tile's channels and features.
        const WEIGHT: f64 = 14.0;
        const INPUT: f64 = 80.0;
        const OUTPUT: f64 = 60.0;
        let tiles = (self.signals * self.stretches() * self.dilation) as f64;
        let [weights, channels, features] = [self.weights(), self.channels, self.features]
            .map(|count| count.div_ceil(lanes) as f64);
        [weights * WEIGHT, tiles * (weights / 2.0 + channels * INPUT + features * OUTPUT)]
    }

    /// The product at each of `points`, of rows of tiles that are `stride` apart.
    fn product(
        &self,
        points: usize,
        chunks: usize,
        [plane, stride]: [usize; 2],
    ) -> (Contraction, PanelLayout) {
        let axis = |size, lhs: usize, rhs| Axis { size, lhs: lhs as i64, rhs, out: 0 };
        let axes = Contraction {
            element: Element::F32,
            batch: vec![axis(points, plane, 1)],
            rows: vec![axis(MOST_ROWS, stride, 0)],
            columns: Vec::new(),
            depth: vec![axis(chunks, self.dilation * stride, 0), axis(self.channels, 1, 0)],
            lhs_offset: 0,
            rhs_offset: 0,
            epilogue: Epilogue::None,
            as_written: true,
        };
        let depth = chunks * self.channels;
        (
            axes,
            PanelLayout {
                element: Element::F32,
                storage: Storage::Plain,
                depth,
                columns: self.features,
            },
        )
    }
}

/// The most features that are transformed back at once.
const MOST_COLUMNS: usize = 1024;

pub struct SignalProduct {
    signal: Signal,
    transforms: &'static Transforms,
    starts: Walk,
    start: isize,
    /// The products at the points and at the bounds, and their panels.
    products: [(Sweeps, Region<f32>); 2],
    direct: Sweeps,
    /// A plane for each point and bound, with a row for each tile, and the distances between those.
    inputs: (Region<f32>, [usize; 2]),
    sums: (Region<f32>, [usize; 2]),
    staging: Region<f32>,
    output: Output<f32>,
    /// Of each signal.
    stretches: Parts,
    columns: Parts,
    cycles: [f64; 2],
    threads: usize,
}

impl SignalProduct {
    pub fn new(
        product: &Prepacked,
        signal: Signal,
        processor: Processor,
        threads: usize,
        needs: &mut Needs,
    ) -> Self {
        /// Enough to repay reading the weights from beyond the second-level cache.
        const TILES: usize = 48;
        const COLUMNS: usize = 64;
        let (axes, cycles) = (&product.contraction, signal.cycles(processor.set.f32.lanes));
        let threads = useful_threads(cycles[1], threads);
        let count = signal.stretches().div_ceil(TILES / signal.dilation);
        let count = if signal.signals * count > 8 * threads {
            count
        } else {
            count.next_multiple_of(threads.div_ceil(signal.signals))
        };
        let stretches = Parts::new(signal.stretches(), count);
        let columns = Parts::at_most(
            signal.features,
            if axes.epilogue == Epilogue::Rows { MOST_COLUMNS } else { COLUMNS },
            16,
        );

        let (tiles, planes) = (stretches.longest() * signal.dilation, signal.points() + BOUNDS);
        let mut reserve = |rows: usize, length| {
            // A transform touches every plane at once, so they must fall in different cache sets.
            let stride = padded_stride::<f32>(length);
            let plane = ((rows * stride / 16) | 1) * 16;
            (needs.private.reserve(planes * plane), [plane, stride])
        };
        let inputs = reserve(tiles + (signal.chunks() - 1) * signal.dilation, signal.channels);
        let sums = reserve(tiles, columns.longest());
        let products = [(signal.points(), signal.chunks()), (BOUNDS, 1)].map(|(points, chunks)| {
            let (axes, layout) = signal.product(points, chunks, inputs.1);
            (
                Sweeps::new(&axes, layout, processor, &mut needs.private),
                needs.shared.reserve(points * layout.bytes() / size_of::<f32>()),
            )
        });
        let block = Extents { rows: tiles * TILE, columns: columns.longest(), depth: 0 };
        SignalProduct {
            transforms: &processor.floats.signals[signal.chunk - 3],
            starts: Walk::new(&axes.rows[..axes.rows.len() - 1], LHS),
            start: axes.lhs_offset as isize,
            direct: Sweeps::new(axes, product.layout(), processor, &mut needs.private),
            staging: needs.private.reserve(block.rows * sums.1[1]),
            output: Output::new(axes, (false, false), 2, block, &mut needs.private),
            signal,
            products,
            inputs,
            sums,
            stretches,
            columns,
            cycles,
            threads,
        }
    }

    unsafe fn transform_weights(&self, job: &Job, panel: usize) {
        let count = self.signal.channels * self.direct.layout.width();
        let [(to, stride), (bounds, apart)] = self.products.each_ref().map(|(sweeps, region)| {
            let [panel_bytes, bytes] = [sweeps.layout.panel_bytes(), sweeps.layout.bytes()];
            (
                region.at(job.scratch.shared).wrapping_byte_add(panel * panel_bytes),
                bytes / size_of::<f32>(),
            )
        });
        // SAFETY: the second operand has the panels, and no other task has this one.
        unsafe {
            let first =
                job.call.operand::<f32>(1).byte_add(panel * self.direct.layout.panel_bytes());
            let taps: [_; MOST_TAPS] =
                array::from_fn(|tap| first.wrapping_add(tap * count).cast_const());
            let (from, bounds) = (&taps[..self.signal.taps], [bounds, bounds.add(apart)]);
            (self.transforms.weights)(&Transform {
                from,
                to,
                stride,
                bounds,
                count,
                taps: from.len(),
            });
        }
    }

    unsafe fn transform_inputs(
        &self,
        input: *const f32,
        scratch: *mut u8,
        stretches: &Range<usize>,
    ) {
        let (signal, (region, [plane, stride])) = (&self.signal, self.inputs);
        // A tile that overhangs repeats the last position, which changes only outputs past the end.
        let last = signal.positions.size + (signal.taps - 1) * signal.dilation - 1;
        let (mut from, span) =
            ([ptr::null(); MOST_TAPS + TILE], signal.chunks() * signal.chunk + TILE - 1);
        // SAFETY: these positions lie in the input, and the planes have a row for each tile.
        unsafe {
            let mut to = region.at(scratch);
            for stretch in stretches.start..stretches.end + signal.chunks() - 1 {
                for first in
                    stretch * signal.stretch()..stretch * signal.stretch() + signal.dilation
                {
                    for (index, from) in from[..span].iter_mut().enumerate() {
                        *from = input.add(
                            (first + index * signal.dilation).min(last)
                                * signal.positions.lhs as usize,
                        );
                    }
                    let bounds = [0, 1].map(|bound| to.add((signal.points() + bound) * plane));
                    let (count, taps) = (signal.channels, signal.taps);
                    (self.transforms.input)(&Transform {
                        from: &from[..span],
                        to,
                        stride: plane,
                        bounds,
                        count,
                        taps,
                    });
                    to = to.add(stride);
                }
            }
        }
    }

    /// Before each product, it fetches so many `lines` of what is `upcoming`.
    unsafe fn multiply(
        &self,
        job: &Job,
        scratch: *mut u8,
        tiles: usize,
        columns: &Range<usize>,
        (upcoming, lines): (&mut impl Iterator<Item = *const u8>, usize),
    ) {
        let (sums, [plane, stride]) = self.sums;
        for ((sweeps, weights), points) in self
            .products
            .iter()
            .zip([0..self.signal.points(), self.signal.points()..self.signal.points() + BOUNDS])
        {
            let inputs = self.inputs.0.at(scratch).wrapping_add(points.start * self.inputs.1[0]);
            let operands = [inputs, weights.at(job.scratch.shared)].map(<*mut f32>::cast);
            let call = Call { operands: operands.as_ptr(), ..job.call };
            for (batch, point) in points.enumerate() {
                upcoming.by_ref().take(lines).for_each(prefetch_far);
                let out =
                    |row: usize| sums.at(scratch).wrapping_add(point * plane + row * stride).cast();
                // SAFETY: the planes hold these rows and panels.
                unsafe {
                    sweeps.compute(
                        &call,
                        [0, 1],
                        &Place { batch, rows: 0..tiles, columns: columns.clone() },
                        out,
                        scratch,
                    )
                };
            }
        }
    }

    /// Transforms the sums back into the staging region, whose first row is the first of `place`.
    unsafe fn transform_sums(&self, job: &Job, scratch: *mut u8, place: &Place) {
        let (signal, (sums, [plane, stride])) = (&self.signal, self.sums);
        let staged =
            |row: usize| self.staging.at(scratch).wrapping_add((row - place.rows.start) * stride);
        for (stretch, rows) in pieces(place.rows.clone(), signal.stretch()).enumerate() {
            let mut doubts = 0;
            for phase in 0..signal.dilation.min(rows.len()) {
                let first =
                    sums.at(scratch).wrapping_add((stretch * signal.dilation + phase) * stride);
                let from: [_; 10] =
                    array::from_fn(|point| first.wrapping_add(point * plane).cast_const());
                let (to, stride, bounds) =
                    (staged(rows.start + phase), signal.dilation * stride, [ptr::null_mut(); 2]);
                // SAFETY: the planes hold this tile, and the region has room for whole stretches.
                doubts |= unsafe {
                    (self.transforms.output)(&Transform {
                        from: &from,
                        to,
                        stride,
                        bounds,
                        count: place.columns.len(),
                        taps: 0,
                    })
                };
            }
            for (line, columns) in pieces(place.columns.clone(), 16)
                .enumerate()
                .filter(|(line, _)| doubts >> line & 1 == 1)
            {
                let (redone, out) = (Place { batch: 0, rows: rows.clone(), columns }, |row| {
                    staged(row).wrapping_add(16 * line).cast()
                });
                // SAFETY: these rows and this panel lie within the block.
                unsafe { self.direct.compute(&job.call, [0, 1], &redone, out, scratch) };
            }
        }
    }

    unsafe fn compute(&self, job: &Job, scratch: *mut u8, task: usize) {
        let (signal, length) = (&self.signal, self.signal.positions.size);
        let (number, stretches) =
            (task / self.stretches.count, self.stretches.get(task % self.stretches.count));
        let [first, end] = [stretches.start, stretches.end]
            .map(|stretch| number * length + length.min(stretch * signal.stretch()));
        // SAFETY: the regions have room for the task, and no other task has these rows.
        unsafe {
            let input =
                job.call.operand::<f32>(0).wrapping_offset(self.start + self.starts.at(number));
            self.transform_inputs(input, scratch, &stretches);
            // The next task's input is likely to follow this one's.
            let step = signal.positions.lhs as usize * size_of::<f32>();
            let next = input
                .cast::<u8>()
                .cast_const()
                .wrapping_add((end - number * length + (signal.taps - 1) * signal.dilation) * step);
            let count = (end - first) * step.min(signal.channels * size_of::<f32>()) / CACHE_LINE;
            let mut upcoming = (0..count).map(|line| next.wrapping_add(line * CACHE_LINE));
            let lines = count.div_ceil(self.columns.count * (signal.points() + BOUNDS));
            for columns in self.columns.iter() {
                self.multiply(
                    job,
                    scratch,
                    stretches.len() * signal.dilation,
                    &columns,
                    (&mut upcoming, lines),
                );
                let place = Place { batch: 0, rows: first..end, columns };
                self.transform_sums(job, scratch, &place);
                self.output.deliver(
                    &job.call,
                    scratch,
                    &place,
                    self.staging.at(scratch),
                    self.sums.1[1],
                );
            }
        }
    }
}

impl RoutinePlan for SignalProduct {
    unsafe fn run(&self, job: &Job) {
        job.pool.run(self.direct.layout.panels(), self.threads, |panels| {
            // SAFETY: guaranteed by the caller; each task is claimed once.
            panels.for_each(|panel| unsafe { self.transform_weights(job, panel) });
        });
        job.pool.run(self.signal.signals * self.stretches.count, self.threads, |tasks| {
            let scratch = job.scratch.private(tasks.thread);
            // SAFETY: as above.
            tasks.for_each(|task| unsafe { self.compute(job, scratch, task) });
        });
    }

    fn sharing(&self) -> Sharing {
        let [panels, signals] =
            [self.direct.layout.panels(), self.signal.signals].map(Parts::singles);
        let first = Sharing::of_parts(&[panels], self.cycles[0], self.threads);
        first.then(Sharing::of_parts(&[signals, self.stretches], self.cycles[1], self.threads))
    }
}
