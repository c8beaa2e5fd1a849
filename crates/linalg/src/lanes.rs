//! Elimination on small matrices, several at a time. An element is an array with a lane for each
//! matrix, so no loop is too short for vectors. With one lane, the same code serves a lone matrix.

use crate::Scalar;
use crate::matrix::MatRef;
use crate::vector::lanes;

pub const LANES: usize = 8;
/// The largest order for which a group of matrices stays in the first-level cache, or nearly.
pub const MOST_ORDER: usize = 32;

/// Where the elements of a matrix lie among those of its item.
#[derive(Clone, Copy)]
pub struct Places {
    first: isize,
    strides: [isize; 2],
    pub rows: usize,
    pub columns: usize,
}

/// Which elements matter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Whole,
    Lower,
}

/// Up to `L` matrices of one shape, column by column.
pub struct Group<T, const L: usize> {
    rows: usize,
    elements: Vec<[T; L]>,
}

impl Places {
    /// Those of `view`, which shows an item that starts at `start`.
    pub fn of<T: Scalar>(view: MatRef<'_, T>, start: *const T) -> Self {
        let layout = view.layout();
        let first =
            (layout.start.addr() as isize - start.addr() as isize) / size_of::<T>() as isize;
        Self { first, strides: layout.strides, rows: view.nrows(), columns: view.ncols() }
    }

    #[inline(always)]
    fn at(self, i: usize, j: usize) -> usize {
        (self.first + i as isize * self.strides[0] + j as isize * self.strides[1]) as usize
    }
}

impl Part {
    #[inline(always)]
    fn first_row(self, column: usize) -> usize {
        if self == Self::Lower { column } else { 0 }
    }
}

impl<T: Scalar, const L: usize> Group<T, L> {
    pub fn new(rows: usize, columns: usize) -> Self {
        Self { rows, elements: vec![[T::zero(); L]; rows * columns] }
    }

    /// Where each lane's item starts among `given` elements. Spare lanes repeat the last item.
    #[inline(always)]
    fn starts(&self, given: usize) -> [usize; L] {
        let length = self.elements.len();
        let last = given.checked_sub(length).expect("a group has an item");
        lanes!(L, |lane| (lane * length).min(last))
    }

    #[inline(always)]
    pub fn load(&mut self, items: &[T], places: Places, part: Part) {
        let (length, starts) = (self.elements.len(), self.starts(items.len()));
        let items = lanes!(L, |lane| items.as_ptr().wrapping_add(starts[lane]));
        for j in 0..places.columns {
            for i in part.first_row(j)..places.rows {
                let place = places.at(i, j);
                assert!(place < length);
                // SAFETY: a whole item follows each start.
                let values = unsafe { lanes!(L, |lane| *items[lane].add(place)) };
                self.elements[i + j * places.rows] = values;
            }
        }
    }

    #[inline(always)]
    pub fn store(&self, items: &mut [T], places: Places, part: Part) {
        let (length, starts) = (self.elements.len(), self.starts(items.len()));
        let first = items.as_mut_ptr();
        let items = lanes!(L, |lane| first.wrapping_add(starts[lane]));
        for j in 0..places.columns {
            for i in part.first_row(j)..places.rows {
                let (place, values) = (places.at(i, j), self.elements[i + j * places.rows]);
                assert!(place < length);
                for lane in 0..L {
                    // SAFETY: a whole item follows each start.
                    unsafe { *items[lane].add(place) = values[lane] };
                }
            }
        }
    }

    #[inline(always)]
    pub fn elements_mut(&mut self) -> &mut [[T; L]] {
        &mut self.elements
    }

    #[inline(always)]
    pub fn column(&self, j: usize) -> &[[T; L]] {
        &self.elements[j * self.rows..][..self.rows]
    }

    /// Replaces the lower triangle by its Cholesky factor, and returns LAPACK's `info`.
    #[inline(always)]
    pub fn cholesky(&mut self) -> [i32; L] {
        let (n, mut info) = (self.rows, [0; L]);
        for j in 0..n {
            let (done, rest) = self.elements.split_at_mut(j * n);
            let column = &mut rest[j..n];
            for k in 0..j {
                let earlier = &done[k * n + j..];
                subtract(column, earlier, lanes!(L, |lane| earlier[0][lane].conjugated()));
            }
            let root = lanes!(L, |lane| column[0][lane].root());
            for lane in 0..L {
                let is_good = root[lane].widen().re > 0.0 && root[lane].widen().re < f64::INFINITY;
                info[lane] = if info[lane] == 0 && !is_good { j as i32 + 1 } else { info[lane] };
            }
            let inverse = lanes!(L, |lane| T::of(1.0 / root[lane].widen().re));
            column[0] = root;
            for i in 1..column.len() {
                column[i] = lanes!(L, |lane| column[i][lane] * inverse[lane]);
                keep_in_lanes::<L>();
            }
        }
        info
    }

    /// Replaces it by its `L` and `U`, and returns `info`. Each column's pivot is given as a row.
    #[inline(always)]
    pub fn eliminate(&mut self, pivots: &mut [[i32; L]]) -> [i32; L] {
        let (m, n, mut info) = (self.rows, self.elements.len() / self.rows, [0; L]);
        for j in 0..m.min(n) {
            let (mut rows, mut sizes) =
                ([j as i32; L], lanes!(L, |lane| self.column(j)[j][lane].size()));
            for i in j + 1..m {
                let own = lanes!(L, |lane| self.column(j)[i][lane].size());
                rows =
                    lanes!(L, |lane| if own[lane] > sizes[lane] { i as i32 } else { rows[lane] });
                sizes =
                    lanes!(L, |lane| if own[lane] > sizes[lane] { own[lane] } else { sizes[lane] });
            }
            pivots[j] = rows;
            for lane in 0..L {
                let row = rows[lane] as usize;
                for k in 0..if row == j { 0 } else { n } {
                    let column = &mut self.elements[k * m..][..m];
                    (column[j][lane], column[row][lane]) = (column[row][lane], column[j][lane]);
                }
            }
            let (column, rest) = self.elements[j * m..].split_at_mut(m);
            let is_zero = lanes!(L, |lane| column[j][lane] == T::zero());
            info = lanes!(L, |lane| if info[lane] == 0 && is_zero[lane] {
                j as i32 + 1
            } else {
                info[lane]
            });
            let pivot = lanes!(L, |lane| if is_zero[lane] { T::one() } else { column[j][lane] });
            for i in j + 1..m {
                column[i] = lanes!(L, |lane| column[i][lane].over(pivot[lane]));
                keep_in_lanes::<L>();
            }
            for k in 0..n - j - 1 {
                let (top, later) = (rest[k * m + j], &mut rest[k * m..][j + 1..m]);
                subtract(later, &column[j + 1..], top);
            }
        }
        info
    }
}

/// Replaces `x` by `L⁻¹ x`, where `l` holds the columns, with a lane for each of `x`'s or one for
/// all. It divides last, since dividing a row of `L` first overflows or vanishes if the columns
/// differ widely in scale.
#[inline(always)]
pub fn substitute<T: Scalar, const L: usize, const OWN: usize>(
    x: &mut [[T; L]],
    l: &[[T; OWN]],
    conjugates: bool,
    is_unit: bool,
) {
    let n = x.len();
    for j in 0..n {
        let column = &l[j * n..][..n];
        if !is_unit {
            x[j] =
                lanes!(L, |lane| x[j][lane].over(column[j][lane % OWN].conjugated_if(conjugates)));
        }
        let solved = x[j];
        for i in j + 1..n {
            x[i] = lanes!(L, |lane| x[i][lane]
                - column[i][lane % OWN].conjugated_if(conjugates) * solved[lane]);
            keep_in_lanes::<L>();
        }
    }
}

#[inline(always)]
fn subtract<T: Scalar, const L: usize>(from: &mut [[T; L]], column: &[[T; L]], factor: [T; L]) {
    let column = &column[..from.len()];
    for i in 0..from.len() {
        from[i] = lanes!(L, |lane| from[i][lane] - column[i][lane] * factor[lane]);
        keep_in_lanes::<L>();
    }
}

/// Keeps the optimiser from vectorising the enclosing loop across its trips, by shuffles, when each
/// trip is a vector already.
#[inline(always)]
fn keep_in_lanes<const L: usize>() {
    if L > 1 {
        // SAFETY: it is no instruction.
        unsafe { std::arch::asm!("", options(nomem, nostack, preserves_flags)) }
    }
}
