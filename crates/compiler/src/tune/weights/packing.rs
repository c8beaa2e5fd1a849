//! Writes the panels of constant weights.
//!
//! All go into one block, which gets huge pages. As soon as a matrix is packed, the pages that its
//! file lent for it go back, so that one copy is resident.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};
use std::{mem, thread};

use downhaul_dialects::routine::{self, Narrow, Panels, Side};
use downhaul_ir::{Dense, Type};
use downhaul_runtime::{Blocks, Element, Matrix, PanelLayout};
use downhaul_tensor::{Bytes, BytesMut};
use foldhash::HashMap;

use super::constants::{Located, decoded};
use super::forms::Axes;
use crate::routines;

/// All that decides the panels of a batch of matrices.
#[derive(PartialEq, Eq, Hash)]
pub struct Packing {
    stored: Source,
    /// The type in which the program has the integers, or the floats.
    element: Type,
    panels: Panels,
    scale: Option<Source>,
    zero: Option<Source>,
}

pub struct Scaling<'m> {
    pub scale: Option<Located<'m>>,
    pub zero: Option<Located<'m>>,
}

/// A constant, with the offsets of each matrix, step of depth and column in it.
#[derive(PartialEq, Eq, Hash)]
struct Source {
    data: Dense,
    element: Type,
    bits: u32,
    offsets: [Vec<isize>; 3],
}

pub struct Packed {
    pub panels: Panels,
    pub data: Bytes,
    /// Of each column of each matrix of plain bytes.
    pub sums: Vec<i32>,
}

impl Source {
    fn new(located: &Located<'_>, axes: &Axes) -> Self {
        let offsets = [
            located.positions(&axes.batch),
            located.offsets(&axes.depth),
            located.offsets(&axes.free),
        ];
        Self { data: located.data.clone(), element: located.element, bits: located.bits, offsets }
    }

    /// The numbers of some columns, at the position `start` in the first.
    fn numbers(&self, start: isize, columns: &[isize]) -> [f32; 16] {
        let (data, mut numbers) = (&self.data.data()[..], [0.0; 16]);
        for (number, column) in numbers.iter_mut().zip(columns) {
            let position = (start + column) as usize;
            *number = match self.bits as usize {
                32 if self.element == Type::F32 => f32::from_le_bytes(data.as_chunks().0[position]),
                width @ ..=8 => decoded(
                    (data[position * width / 8] >> (position * width % 8)).into(),
                    self.element,
                ) as f32,
                _ => decoded(self.data.bits(position), self.element) as f32,
            };
        }
        numbers
    }
}

impl Packing {
    fn new(
        stored: Source,
        element: Type,
        panels: Panels,
        [scale, zero]: [Option<Source>; 2],
    ) -> Self {
        let mut packing = Self { stored, element, panels, scale, zero };
        packing.panels.elements = (packing.bytes() / size_of::<f32>()) as i64;
        packing
    }

    pub fn of_floats(stored: &Located<'_>, narrow: Option<Narrow>, axes: &Axes) -> Self {
        let panels = Panels { narrow, ..Panels::plain(Side::Rhs, 0) };
        Self::new(Source::new(stored, axes), stored.element, panels, [None, None])
    }

    /// The last axis of the depth is filled up to whole words. The rows are zero there.
    pub fn of_bytes(stored: &Located<'_>, element: Type, axes: &Axes) -> Self {
        let mut source = Source::new(stored, axes);
        let run = axes.size_of(&axes.depth[axes.depth.len() - 1..]) as usize;
        let filled = source.offsets[1]
            .chunks(run)
            .flat_map(|steps| (0..run.next_multiple_of(4)).map(|step| steps[step.min(run - 1)]));
        source.offsets[1] = filled.collect();
        Self::new(source, element, Panels::plain(Side::Rhs, 0), [None, None])
    }

    /// `None` unless the scales and zero points stay the same for a multiple of `unit` steps.
    pub fn of_blocks(
        stored: &Located<'_>,
        element: Type,
        scaling: &Scaling<'_>,
        axes: &Axes,
        unit: i64,
    ) -> Option<Self> {
        let [scale, zero] = [&scaling.scale, &scaling.zero]
            .map(|part| part.as_ref().map(|part| Source::new(part, axes)));
        let changes = scale.iter().chain(&zero).flat_map(|source| {
            let depth = &source.offsets[1];
            (1..depth.len()).filter(|&step| depth[step] != depth[step - 1])
        });
        let length =
            1 << changes.fold(Blocks::LONGEST, |steps, step| steps | step).trailing_zeros();
        let shift = if element.is_unsigned() { 0.0 } else { f32::from(top_bit(element)) };
        let common = match &zero {
            Some(zero) if zero.data.is_splat() && zero.bits >= 8 => {
                Some(zero.numbers(0, &[0])[0] + shift)
            }
            Some(_) => None,
            None => Some(shift),
        };
        let common = common.filter(|&zero| f32::from(zero as u8) == zero).map(|zero| zero as i64);
        let narrow = Some(if element.bits() <= Some(4) { Narrow::U4 } else { Narrow::U8 });
        let panels =
            Panels { narrow, block: Some(length), zero: common, ..Panels::plain(Side::Rhs, 0) };
        (length >= unit)
            .then(|| Self::new(Source::new(stored, axes), element, panels, [scale, zero]))
    }

    /// What is added to each integer on its way into the panels. Plain bytes are signed there, and
    /// those of blocks unsigned.
    pub fn shift(&self) -> i64 {
        let (top, is_plain) = (i64::from(top_bit(self.element)), self.panels.narrow.is_none());
        match (self.element.is_unsigned(), is_plain && self.element.bits() == Some(8)) {
            (true, true) => -top,
            (false, false) if self.element.is_integer() => top,
            _ => 0,
        }
    }

    fn layout(&self) -> PanelLayout {
        let [_, depth, columns] = self.stored.offsets.each_ref().map(Vec::len);
        let element = if self.has_sums() { Element::I8 } else { Element::F32 };
        PanelLayout { element, storage: routines::storage(&self.panels), depth, columns }
    }

    fn has_sums(&self) -> bool {
        self.element.is_integer() && self.panels.narrow.is_none()
    }

    fn bytes(&self) -> usize {
        self.stored.offsets[0].len() * self.layout().bytes()
    }

    /// Writes the panels with these `numbers`, which count through all matrices.
    fn write(&self, numbers: Range<usize>, panels: &mut [u8], sums: &mut [i32]) {
        let (layout, Source { data, bits, offsets: [batches, depth, columns], .. }) =
            (self.layout(), &self.stored);
        let (shift, mut sums) = (self.shift(), sums.chunks_mut(layout.width()));
        for (number, panel) in numbers.zip(panels.chunks_mut(layout.panel_bytes())) {
            let (batch, first) =
                (number / layout.panels(), number % layout.panels() * layout.width());
            let own = &columns[first..columns.len().min(first + layout.width())];
            let columns = &Vec::from_iter(own.iter().map(|offset| offset + batches[batch]));
            let matrix = Matrix {
                data: data.data(),
                bits: *bits,
                depth,
                columns,
                flip: shift.unsigned_abs() as u8,
            };
            let entries = |step: usize| {
                let numbers = |source: &Source| {
                    let [batches, depth, columns] = &source.offsets;
                    source.numbers(batches[batch] + depth[step], &columns[first..])
                };
                let mut zeros = self
                    .zero
                    .as_ref()
                    .filter(|_| self.panels.zero.is_none())
                    .map_or([0.0; 16], numbers);
                zeros.iter_mut().for_each(|zero| *zero += shift as f32);
                [self.scale.as_ref().map_or([1.0; 16], numbers), zeros]
            };
            layout.write(matrix, &entries, panel);
            sums.next()
                .into_iter()
                .for_each(|sums| sums.copy_from_slice(&layout.column_sums(panel)));
        }
    }

    fn sources(&self) -> impl Iterator<Item = &Source> {
        [&self.stored].into_iter().chain(&self.scale).chain(&self.zero)
    }
}

fn top_bit(element: Type) -> u8 {
    1 << (element.bits().unwrap_or(8).min(8) - 1)
}

/// Equal packings share their panels. `None` if there is no memory for them.
pub fn pack<'a>(wanted: impl Iterator<Item = &'a Packing>, threads: usize) -> Option<Vec<Packed>> {
    /// A huge page, so that threads seldom wait for each other's faults.
    const TASK_BYTES: usize = 2 << 20;
    let wanted = Vec::from_iter(wanted);
    let mut places: HashMap<&Packing, (usize, usize)> = HashMap::default();
    let mut distinct = Vec::from_iter(
        wanted.iter().copied().filter(|&packing| places.insert(packing, (0, 0)).is_none()),
    );
    // The largest has both of its copies while there are fewest others.
    distinct.sort_by_key(|packing| Reverse(packing.bytes()));
    let mut block = BytesMut::zeroed(distinct.iter().map(|packing| packing.bytes()).sum()).ok()?;
    let count = |packing: &Packing| packing.bytes() / packing.layout().panel_bytes();
    let sum_count = |packing: &Packing| usize::from(packing.has_sums()) * packing.layout().width();
    let mut sums =
        vec![0; distinct.iter().map(|packing| count(packing) * sum_count(packing)).sum()];
    let left = Vec::from_iter(distinct.iter().map(|packing| AtomicUsize::new(count(packing))));

    let (mut tasks, mut free, mut free_sums, mut place) =
        (Vec::new(), &mut block[..], &mut sums[..], (0, 0));
    for (&packing, left) in distinct.iter().zip(&left) {
        let panel_bytes = packing.layout().panel_bytes();
        places.insert(packing, place);
        place = (place.0 + packing.bytes(), place.1 + count(packing) * sum_count(packing));
        let each = TASK_BYTES.div_ceil(panel_bytes);
        for first in (0..count(packing)).step_by(each) {
            let (numbers, panels, own_sums);
            numbers = first..count(packing).min(first + each);
            (panels, free) = mem::take(&mut free).split_at_mut(numbers.len() * panel_bytes);
            (own_sums, free_sums) =
                mem::take(&mut free_sums).split_at_mut(numbers.len() * sum_count(packing));
            tasks.push(move || {
                packing.write(numbers.clone(), panels, own_sums);
                if left.fetch_sub(numbers.len(), Relaxed) == numbers.len() {
                    packing.sources().for_each(|source| source.data.data().release());
                }
            });
        }
    }
    let (helpers, tasks) =
        (threads.min(place.0 / TASK_BYTES).saturating_sub(1), Mutex::new(tasks.into_iter()));
    let next = || tasks.lock().unwrap_or_else(PoisonError::into_inner).next();
    let work = || std::iter::from_fn(next).for_each(|mut task| task());
    thread::scope(|scope| {
        // If the system refuses a thread, the others do its share.
        (0..helpers).for_each(|_| drop(thread::Builder::new().spawn_scoped(scope, work)));
        work();
    });
    drop(tasks);

    let block = Bytes::from(block);
    let packed = wanted.iter().map(|&packing| {
        let ((start, first_sum), layout) = (places[packing], packing.layout());
        let own = sums[first_sum..][..count(packing) * sum_count(packing)]
            .chunks(layout.panels() * layout.width());
        let sums = own.flat_map(|matrix| &matrix[..layout.columns]).copied().collect();
        Packed {
            panels: packing.panels.clone(),
            data: block.slice(start..start + packing.bytes()),
            sums,
        }
    });
    Some(packed.collect())
}

impl Packed {
    pub fn dense(&self, element: routine::Element) -> Dense {
        Dense::new(self.panels.ty(element), self.data.clone()).expect("the panels fill their type")
    }
}
