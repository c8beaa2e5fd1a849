//! The microkernels for a right operand in [panels](crate::Storage), and their tables.
//!
//! A kernel takes some strips of rows through a few neighbouring panels. As in the other kernels,
//! the left operand is read where it lies, and each result is summed in the order of the depth.

mod blocks;
mod bytes;
mod floats;
mod tables;

pub use self::bytes::MARKED_TOGETHER;
pub use self::tables::{ByteKernels, FloatKernels, Tiles};
use crate::memory::CACHE_LINE;
use crate::simd::{Vector, prefetch_far};

/// The most panels that a kernel takes at once.
pub const MAX_PANELS: usize = 4;

/// The arguments of a kernel. All offsets are in bytes.
#[derive(Clone, Copy)]
pub struct Sweep {
    /// For each row of each strip, where its steps count from, and where its sums go.
    pub lhs: *const *const u8,
    pub out: *const *mut u8,
    pub strips: usize,
    /// The first panel's place in a row of `out`, and whether to add to what is there.
    pub column: usize,
    pub accumulate: bool,
    /// The offset of each step in a row: of an element, or of four bytes.
    pub offsets: *const isize,
    pub steps: usize,
    /// The first step in the first panel, and the distance to that in the next.
    pub weights: *const u8,
    pub panel_bytes: usize,
    /// What to prefetch, and how far to move on for each line that is read of a panel.
    pub upcoming: *const u8,
    pub pace: usize,
    pub blocks: BlockLayout,
    /// The scales and the sums of the first row's groups. Those of each next row follow.
    pub groups: [*const f32; 2],
}

/// Where the parts of a block of quantized weights lie.
#[derive(Clone, Copy, Default)]
pub struct BlockLayout {
    /// The steps in a block, and the bytes before them: the scales, and perhaps the zero points.
    pub length: usize,
    pub header_bytes: usize,
    /// The zero point, negated, unless the header has one for each column.
    pub offset: Option<f32>,
}

/// A value for each of some rows, panels and vectors across a panel.
type Grid<V, const ROWS: usize, const PANELS: usize, const ACROSS: usize> =
    [Line<V, PANELS, ACROSS>; ROWS];
type Line<V, const PANELS: usize, const ACROSS: usize> = [[V; ACROSS]; PANELS];

/// Runs `$body` for each vector of a [`Line`].
macro_rules! each_vector {
    (|$panel:ident, $vector:ident| $body:expr) => {
        for $panel in 0..PANELS {
            for $vector in 0..ACROSS {
                $body;
            }
        }
    };
}
use each_vector;

impl Sweep {
    #[inline(always)]
    unsafe fn rows<const ROWS: usize>(&self, strip: usize) -> [*const u8; ROWS] {
        // SAFETY: there is a pointer for each row of each strip.
        unsafe { self.lhs.add(strip * ROWS).cast::<[*const u8; ROWS]>().read() }
    }

    /// A vector of the line that is at `line` in the first panel.
    #[inline(always)]
    unsafe fn load<V: Vector>(&self, line: *const u8, panel: usize, vector: usize) -> V {
        // SAFETY: the caller names a line of the panels.
        unsafe { V::load(line.add(panel * self.panel_bytes + vector * size_of::<V>()).cast()) }
    }

    /// Prefetches for `lines` lines of each panel. Tall strips come in numbers, so they each have
    /// less than a line to fetch in that time.
    #[inline(always)]
    fn fetch<const ROWS: usize, const PANELS: usize>(&self, at: &mut *const u8, lines: usize) {
        for panel in 0..PANELS {
            for line in 0..if ROWS < 4 { lines } else { lines.div_ceil(2) } {
                prefetch_far(at.wrapping_add(panel * self.panel_bytes + line * CACHE_LINE));
            }
        }
        *at = at.wrapping_add(lines * self.pace);
    }

    #[inline(always)]
    unsafe fn store<V: Vector, const ROWS: usize, const PANELS: usize, const ACROSS: usize>(
        &self,
        strip: usize,
        mut sums: Grid<V, ROWS, PANELS, ACROSS>,
        accumulate: bool,
    ) {
        // SAFETY: each row has room for whole panels.
        unsafe {
            let rows = self.out.add(strip * ROWS).cast::<[*mut u8; ROWS]>().read();
            let place = |row: usize, panel: usize, vector: usize| {
                rows[row].add(self.column + panel * CACHE_LINE + vector * size_of::<V>()).cast()
            };
            // All loads come first: rows a page apart would seem to depend on each other's stores.
            for row in 0..if accumulate { ROWS } else { 0 } {
                each_vector!(
                    |p, v| sums[row][p][v] = sums[row][p][v].add(V::load(place(row, p, v)))
                );
            }
            for row in 0..ROWS {
                each_vector!(|p, v| sums[row][p][v].store(place(row, p, v)));
            }
        }
    }
}
