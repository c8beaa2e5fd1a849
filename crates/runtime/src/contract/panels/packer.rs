//! The routine that writes plain panels while a program runs.

use std::slice;

use super::super::walk::{RHS, Walk};
use super::{Matrix, PanelLayout, distinct_batches};
use crate::kernels::Pack;
use crate::library::{Job, RoutinePlan};
use crate::parts::{Parts, useful_threads};
use crate::processor::Processor;
use crate::routine::extent;
use crate::{Prepacked, Sharing};

pub struct Packer {
    processor: Processor,
    layout: PanelLayout,
    /// The first element that the strides reach, and how many they span.
    start: isize,
    length: usize,
    /// From that element, the offset of each matrix, step of depth and column of a panel.
    batches: Walk,
    depth: Vec<isize>,
    columns: Vec<isize>,
    first: isize,
    tasks: Parts,
    cycles: f64,
    threads: usize,
}

impl Packer {
    pub fn new(product: &Prepacked, processor: Processor, threads: usize) -> Self {
        const CYCLES_PER_BYTE: f64 = 1.0 / 16.0;
        let (axes, layout) = (product.contraction.with_right(product.operand), product.layout());
        let (batch, (below, above)) = (distinct_batches(&axes), axes.reach(RHS));
        let slowness = if layout.has_marks() { 8.0 } else { 1.0 };
        let cycles = product.bytes() as f64 * CYCLES_PER_BYTE * slowness;
        let threads = useful_threads(cycles, threads);
        let [depth, columns] = [&axes.depth, &axes.columns].map(|axes| Walk::new(axes, RHS));
        let spare = 0..layout.panels() * layout.width();
        Packer {
            processor,
            layout,
            start: (axes.rhs_offset - below) as isize,
            length: (below + above + 1) as usize,
            batches: Walk::new(&batch, RHS),
            depth: (0..layout.depth).map(|step| depth.at(step)).collect(),
            columns: spare.map(|column| columns.at(column.min(layout.columns - 1))).collect(),
            first: below as isize,
            tasks: Parts::new(extent(&batch) * layout.panels(), threads),
            cycles,
            threads,
        }
    }

    unsafe fn pack(&self, job: &Job, index: usize) {
        let (layout, set) = (&self.layout, self.processor.set);
        let (batch, number) = (index / layout.panels(), index % layout.panels());
        let first = self.first + self.batches.at(batch);
        // SAFETY: the operands are the source and room for all panels, of which no other task
        // writes this one.
        unsafe {
            let [source, panels] = [0, 1].map(|index| job.call.operand::<u8>(index));
            let panel = panels.add(index * layout.panel_bytes());
            let columns = &self.columns[number * layout.width()..][..layout.width()];
            if layout.has_marks() {
                let data = slice::from_raw_parts(source.offset(self.start), self.length);
                let lanes: [isize; 16] = std::array::from_fn(|lane| columns[lane] + first);
                let matrix = Matrix { data, bits: 8, depth: &self.depth, columns: &lanes, flip: 0 };
                let panel = slice::from_raw_parts_mut(panel, layout.panel_bytes());
                layout.write(matrix, &|_| Default::default(), panel);
            } else if layout.element.bytes() == size_of::<f64>() {
                (set.f64.pack)(&self.arguments(source, self.start + first, columns, panel));
            } else {
                (set.f32.pack)(&self.arguments(source, self.start + first, columns, panel));
            }
        }
    }

    fn arguments<T>(
        &self,
        source: *mut u8,
        start: isize,
        columns: &[isize],
        panel: *mut u8,
    ) -> Pack<T> {
        Pack {
            source: source.cast::<T>().wrapping_offset(start),
            depth_offsets: self.depth.as_ptr(),
            depth: self.depth.len(),
            column_offsets: columns.as_ptr(),
            columns: columns.len(),
            consecutive_columns: false,
            consecutive_depth: false,
            panels: panel.cast(),
            width: columns.len(),
        }
    }
}

impl RoutinePlan for Packer {
    unsafe fn run(&self, job: &Job) {
        job.pool.run(self.tasks.count, self.threads, |tasks| {
            for index in tasks.flat_map(|task| self.tasks.get(task)) {
                // SAFETY: guaranteed by the caller; each task is claimed once.
                unsafe { self.pack(job, index) };
            }
        });
    }

    fn sharing(&self) -> Sharing {
        Sharing::of_parts(&[self.tasks], self.cycles, self.threads)
    }
}
