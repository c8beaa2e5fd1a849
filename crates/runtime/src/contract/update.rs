//! Adds a product to a matrix, on one thread and without a plan. A factorisation makes thousands of
//! these, each of another size.

use std::cell::RefCell;
use std::sync::LazyLock;

use super::product::row_tiles;
use crate::Isa;
use crate::kernels::{Kernels, MAX_ROWS, Pack, Set, Strip, widest_tile};
use crate::memory::CACHE_LINE;
use crate::parts::pieces;
use crate::simd::{Scalar, prefetch_far};

/// A pass takes this many steps of depth, and as many columns as fill the panels. They suit the
/// smallest second-level caches in use, and the order of a sum depends on nothing else.
const DEPTH: usize = 256;
const PANEL_BYTES: usize = 192 << 10;
/// How many rows are copied at a time, of a left operand that is not contiguous in depth.
const LHS_ROWS: usize = 48;
const MOST_COLUMNS: usize = 512;

/// The address of a matrix's first element, and the elements from one row, and column, to the next.
#[derive(Clone, Copy)]
pub struct Strided<T>(pub *const T, pub [isize; 2]);

/// `out ± lhs * rhs`, where the rows of `out` are contiguous.
pub struct Update<T> {
    pub out: *mut T,
    pub out_stride: isize,
    pub lhs: Strided<T>,
    pub rhs: Strided<T>,
    /// Rows, columns and depth.
    pub sizes: [usize; 3],
    pub subtracts: bool,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line(#[expect(dead_code, reason = "kernels use it through pointers")] [u8; CACHE_LINE]);

#[derive(Default)]
struct Room {
    lines: Vec<Line>,
    /// Offsets: across and along what is being packed, and along the left operand.
    ramps: [Vec<isize>; 3],
}

static SET: LazyLock<&Set> =
    LazyLock::new(|| Set::of(Isa::host()).expect("it is this processor's"));

impl Update<f32> {
    /// # Safety
    /// Every element must be valid, and `out` must overlap neither operand.
    pub unsafe fn run(&self) {
        // SAFETY: guaranteed by the caller.
        unsafe { run(self, &SET.f32) }
    }
}

impl Update<f64> {
    /// # Safety
    /// As for `f32`.
    pub unsafe fn run(&self) {
        // SAFETY: guaranteed by the caller.
        unsafe { run(self, &SET.f64) }
    }
}

unsafe fn run<T: Scalar>(update: &Update<T>, kernels: &Kernels<T>) {
    thread_local!(static ROOM: RefCell<Room> = RefCell::default());
    /// A tile prefetches one of these offsets every other step at most.
    static SCHEDULE: [i32; PANEL_BYTES / 32] = [0; _];
    let Update { out, out_stride, lhs, rhs, sizes: [rows, columns, depth], subtracts } = *update;
    let (lanes, vectors) = (kernels.lanes, widest_tile(kernels.registers, MAX_ROWS));
    let width = lanes * vectors;
    let pass_columns =
        (PANEL_BYTES / size_of::<T>() / depth.clamp(1, DEPTH)).min(MOST_COLUMNS) / width * width;
    let copies_lhs = lhs.1[1].abs() > 1 && lhs.1[0] == 1 && columns >= 4 * width;
    ROOM.with_borrow_mut(|Room { lines, ramps: [across, along, steps] }| {
        lines
            .resize((PANEL_BYTES + LHS_ROWS * DEPTH * size_of::<f64>()) / CACHE_LINE, Line([0; _]));
        let panels = lines.as_mut_ptr().cast::<T>();
        let copy = panels.wrapping_byte_add(PANEL_BYTES);
        let mut pack =
            |source, [step, stride]: [isize; 2], [depth, columns]: [usize; 2], panels, width| {
                let pack = Pack {
                    source,
                    depth_offsets: ramp(along, depth, step),
                    depth,
                    column_offsets: ramp(across, columns, stride),
                    columns,
                    consecutive_columns: stride == 1,
                    consecutive_depth: step == 1,
                    panels,
                    width,
                };
                // SAFETY: the part lies within its operand, and the room was sized for it.
                unsafe { (kernels.pack)(&pack) }
            };
        let lhs_offsets =
            ramp(steps, depth.min(DEPTH), if copies_lhs { lanes as isize } else { lhs.1[1] });
        for depth in pieces(0..depth, DEPTH) {
            for columns in pieces(0..columns, pass_columns) {
                pack(
                    rhs.at(depth.start, columns.start),
                    rhs.1,
                    [depth.len(), columns.len()],
                    panels,
                    width,
                );
                if subtracts {
                    let count = columns.len().next_multiple_of(lanes) * depth.len();
                    // SAFETY: that many have just been packed.
                    let packed = unsafe { std::slice::from_raw_parts_mut(panels, count) };
                    packed.iter_mut().for_each(|element| *element = T::ZERO - *element);
                }
                let (whole, rest) = (columns.len() / width, columns.len() % width);
                let mut strip = Strip::new(lhs_offsets, depth.len(), true);
                (strip.rhs_panel, strip.schedule, strip.upcoming) =
                    (width * depth.len(), SCHEDULE.as_ptr(), panels.cast());
                for group in pieces(0..rows, if copies_lhs { LHS_ROWS } else { rows }) {
                    if copies_lhs {
                        pack(
                            lhs.at(group.start, depth.start),
                            [lhs.1[1], 1],
                            [depth.len(), group.len()],
                            copy,
                            lanes,
                        );
                    }
                    for rows in row_tiles(group.clone()) {
                        let height = rows.len() - 1;
                        for (index, row) in rows.enumerate() {
                            let (copied, lane) =
                                (row - group.start, (row - group.start) & (lanes - 1));
                            strip.lhs[index] = match copies_lhs {
                                true => copy.wrapping_add((copied - lane) * depth.len() + lane),
                                false => lhs.at(row, depth.start),
                            };
                            strip.out[index] = out.wrapping_offset(row as isize * out_stride);
                            prefetch_far(lhs.at(row + MAX_ROWS, depth.start));
                        }
                        (strip.rhs, strip.column) = (panels, columns.start);
                        let last_vectors = rest.div_ceil(lanes);
                        // SAFETY: the tiles lie within the product, and the panels are packed.
                        unsafe {
                            if whole > 0 {
                                (strip.panels, strip.last_lanes) = (whole, lanes);
                                kernels.packed[height][vectors - 1](&strip);
                                strip.advance(width);
                            }
                            if rest > 0 {
                                (strip.panels, strip.last_lanes) =
                                    (1, rest - (last_vectors - 1) * lanes);
                                kernels.packed[height][last_vectors - 1](&strip);
                            }
                        }
                    }
                }
            }
        }
    });
}

impl<T> Strided<T> {
    fn at(&self, row: usize, column: usize) -> *const T {
        self.0.wrapping_offset(row as isize * self.1[0] + column as isize * self.1[1])
    }
}

/// Makes `table` start with `length` multiples of `stride`, which it often does already.
fn ramp(table: &mut Vec<isize>, length: usize, stride: isize) -> *const isize {
    if table.get(1) != Some(&stride) {
        table.clear();
    }
    table.extend((table.len()..length).map(|index| index as isize * stride));
    table.as_ptr()
}
