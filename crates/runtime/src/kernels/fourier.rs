//! The kernels of Fourier transforms. Each lane is another signal, so no vector is ever shuffled.
//! Real and imaginary parts lie in separate planes, which have a row for each element.

use super::pack::transpose_groups;
use crate::simd::{Scalar, Vector};

/// The largest prime that a pass can split by. Its cost for each element grows with the radix.
pub const MAX_RADIX: usize = 61;

/// One pass of Stockham's transform. It splits every sequence into `radix` shorter ones and
/// interleaves them, which leaves the last pass's output in order.
pub struct Butterflies<T> {
    pub from: [*mut T; 2],
    /// How far apart the elements of a sequence are in `from`.
    pub step: usize,
    pub to: [*mut T; 2],
    /// 2, 4, 8 or an odd number.
    pub radix: usize,
    /// The length of the sequences that this pass makes.
    pub length: usize,
    /// How many sequences of each signal the earlier passes have made.
    pub sequences: usize,
    /// How many signals there are: a whole number of vectors.
    pub width: usize,
    /// `exp(-2 pi i k / n)` for each `k` below `n`, the length of a signal.
    pub roots: *const [T; 2],
}

impl<T: Scalar> Butterflies<T> {
    /// # Safety
    /// The processor must support `V`, and each plane must hold `width` signals.
    #[inline(always)]
    pub unsafe fn run<V: Vector<Lane = T>>(&self) {
        // SAFETY: guaranteed by the caller.
        unsafe {
            // A constant radix keeps a butterfly in registers.
            match self.radix {
                2 => self.pass::<V, 2>(2),
                3 => self.pass::<V, 3>(3),
                4 => self.pass::<V, 4>(4),
                5 => self.pass::<V, 5>(5),
                8 => self.pass::<V, 8>(8),
                radix => self.pass::<V, MAX_RADIX>(radix),
            }
        }
    }

    #[inline(always)]
    unsafe fn pass<V: Vector<Lane = T>, const MOST: usize>(&self, radix: usize) {
        let Butterflies { from, step, to, length, sequences, width, roots, .. } = *self;
        let span = sequences * width;
        // SAFETY: guaranteed by the caller of `run`.
        unsafe {
            let zero = Complex(V::splat(T::ZERO), V::splat(T::ZERO));
            let (mut x, mut y, mut turns) = ([zero; MOST], [zero; MOST], [[T::ZERO; 2]; MOST]);
            let (mut twiddles, apart) =
                ([zero; MOST], [from[1].offset_from(from[0]), to[1].offset_from(to[0])]);
            for k in 0..radix {
                turns[k] = *roots.add(k * length * sequences);
            }
            for position in 0..length {
                for k in 1..radix {
                    let [re, im] = *roots.add(k * position * sequences);
                    twiddles[k] = Complex(V::splat(re), V::splat(im));
                }

                let (source, target) =
                    (from[0].add(position * step), to[0].add(position * radix * span));
                for vector in 0..span / V::LANES {
                    let (source, target) =
                        (source.add(vector * V::LANES), target.add(vector * V::LANES));
                    for j in 0..radix {
                        x[j] = Complex::load([source, source.offset(apart[0])], j * length * step);
                    }

                    butterfly(&mut x[..radix], &mut y[..radix], &turns[..radix]);
                    if position > 0 {
                        for k in 1..radix {
                            y[k] = y[k].times(twiddles[k]);
                        }
                    }
                    for k in 0..radix {
                        y[k].store([target, target.offset(apart[1])], k * span);
                    }
                }
            }
        }
    }
}

/// Makes each row a weighted sum of itself and the conjugate of the row that mirrors it.
pub struct Blend<T> {
    pub from: [*mut T; 2],
    pub to: [*mut T; 2],
    pub rows: usize,
    pub width: usize,
    /// The two complex weights of each row.
    pub weights: *const [[T; 2]; 2],
}

impl<T: Scalar> Blend<T> {
    /// # Safety
    /// The processor must support `V`, and each plane must have the rows.
    #[inline(always)]
    pub unsafe fn run<V: Vector<Lane = T>>(&self) {
        let Blend { from, to, rows, width, weights } = *self;
        // SAFETY: guaranteed by the caller.
        unsafe {
            for row in 0..rows.div_ceil(2) {
                let mirror = rows - 1 - row;
                for vector in 0..width / V::LANES {
                    let (low, high) =
                        (row * width + vector * V::LANES, mirror * width + vector * V::LANES);
                    let (x, y) = (Complex::<V>::load(from, low), Complex::<V>::load(from, high));
                    x.blended(y, *weights.add(row)).store(to, low);
                    y.blended(x, *weights.add(mirror)).store(to, high);
                }
            }
        }
    }
}

/// Where the rows of a plane lie. Every other one may lie in a second plane.
#[derive(Clone, Copy)]
pub struct Rows {
    pub to_odd: isize,
    pub to_next_pair: isize,
}

impl Rows {
    #[inline(always)]
    pub fn offset(self, k: usize) -> isize {
        (k % 2) as isize * self.to_odd + (k / 2) as isize * self.to_next_pair
    }
}

/// Copies the signals of a plane to a result.
pub struct Unpack<T> {
    pub from: *const T,
    pub rows: Rows,
    pub length: usize,
    pub signals: usize,
    pub to: *mut T,
    /// How far apart a signal's elements are in the result. Unless that is 1, when it has at least
    /// a vector of them, the signals lie side by side.
    pub stride: usize,
}

impl<T: Scalar> Unpack<T> {
    /// # Safety
    /// The processor must support `V`. Each row must have whole vectors, and the result its room.
    #[inline(always)]
    pub unsafe fn run<V: Vector<Lane = T>>(&self) {
        let Unpack { from, rows, length, signals, to, stride } = *self;
        let row = |k: usize| rows.offset(k);
        // SAFETY: guaranteed by the caller.
        unsafe {
            if stride > 1 {
                let whole = signals / V::LANES * V::LANES;
                for k in 0..length {
                    let (from, to) = (from.offset(row(k)), to.add(k * stride));
                    for vector in 0..signals / V::LANES {
                        V::load(from.add(vector * V::LANES)).store(to.add(vector * V::LANES));
                    }
                    if whole < signals {
                        V::load(from.add(whole)).store_first(to.add(whole), signals - whole);
                    }
                }
                return;
            }
            // The last vector reaches back, and may start at an odd row.
            let (last, mut offsets) = (length - V::LANES, [[0; 16]; 2]);
            for lane in 0..V::LANES {
                (offsets[0][lane], offsets[1][lane]) = (row(lane), row(last + lane));
            }
            for group in 0..signals.div_ceil(T::GROUP) {
                let first = group * T::GROUP;
                let (from, to, count) = (from.add(first), to.add(first * length), signals - first);
                for vector in 0..last.div_ceil(V::LANES) {
                    let k = vector * V::LANES;
                    let rows =
                        transpose_groups::<V>(from.wrapping_offset(row(k)), offsets[0].as_ptr());
                    store_rows(rows, count, to.add(k), length);
                }
                store_rows(
                    transpose_groups::<V>(from, offsets[1].as_ptr()),
                    count,
                    to.add(last),
                    length,
                );
            }
        }
    }
}

/// Stores the first `count` rows of a group, `step` apart.
#[inline(always)]
unsafe fn store_rows<V: Vector>(rows: [V; 4], count: usize, to: *mut V::Lane, step: usize) {
    for row in 0..V::Lane::GROUP {
        if row < count {
            // SAFETY: guaranteed by the caller.
            unsafe { rows[row].store(to.add(row * step)) };
        }
    }
}

/// Makes `y` the transform of `x`, which is overwritten. `turns` are the roots of their length.
#[inline(always)]
unsafe fn butterfly<V: Vector>(x: &mut [Complex<V>], y: &mut [Complex<V>], turns: &[[V::Lane; 2]]) {
    let radix = x.len();
    // SAFETY: the caller's processor supports `V`.
    unsafe {
        if radix == 2 {
            [y[0], y[1]] = x[0].plus_and_minus(x[1]);
        } else if radix == 4 {
            [y[0], y[1], y[2], y[3]] = of_four([x[0], x[1], x[2], x[3]]);
        } else if radix == 8 {
            let (even, odd) =
                (of_four([x[0], x[2], x[4], x[6]]), of_four([x[1], x[3], x[5], x[7]]));
            [y[0], y[4]] = even[0].plus_and_minus(odd[0]);
            [y[6], y[2]] = even[2].plus_and_minus_i(odd[2]);
            // The odd eighths of a turn are `1 - i` and `-1 - i`, times the root of a half.
            let ([_, first], [third, _]) =
                (odd[1].plus_and_minus_i(odd[1]), odd[3].plus_and_minus_i(odd[3]));
            let [plus, minus] = turns[1];
            (y[1], y[5]) = (first.scaled_onto(plus, even[1]), first.scaled_onto(minus, even[1]));
            (y[3], y[7]) = (third.scaled_onto(minus, even[3]), third.scaled_onto(plus, even[3]));
        } else {
            // Opposite elements meet conjugate roots: their sum the cosine, their difference the sine.
            let (half, zero) = (radix / 2 + 1, V::splat(V::Lane::ZERO));
            y[0] = x[0];
            for j in 1..half {
                [x[j], x[radix - j]] = x[j].plus_and_minus(x[radix - j]);
                y[0] = y[0].plus_and_minus(x[j])[0];
            }
            for k in 1..half {
                let (mut even, mut odd, mut turn) = (x[0], Complex(zero, zero), 0);
                for j in 1..half {
                    turn = if turn + k < radix { turn + k } else { turn + k - radix };
                    even = x[j].scaled_onto(turns[turn][0], even);
                    odd = x[radix - j].scaled_onto(turns[turn][1], odd);
                }
                [y[k], y[radix - k]] = even.plus_and_minus_i(odd);
            }
        }
    }
}

#[inline(always)]
unsafe fn of_four<V: Vector>(x: [Complex<V>; 4]) -> [Complex<V>; 4] {
    // SAFETY: the caller's processor supports `V`.
    unsafe {
        let ([a, b], [c, d]) = (x[0].plus_and_minus(x[2]), x[1].plus_and_minus(x[3]));
        let ([zeroth, second], [third, first]) = (a.plus_and_minus(c), b.plus_and_minus_i(d));
        [zeroth, first, second, third]
    }
}

/// A complex number in each lane. Every method needs a processor that supports `V`.
#[derive(Clone, Copy)]
struct Complex<V>(V, V);

impl<V: Vector> Complex<V> {
    #[inline(always)]
    unsafe fn load([re, im]: [*mut V::Lane; 2], at: usize) -> Self {
        // SAFETY: guaranteed by the caller.
        unsafe { Self(V::load(re.add(at)), V::load(im.add(at))) }
    }

    #[inline(always)]
    unsafe fn store(self, [re, im]: [*mut V::Lane; 2], at: usize) {
        // SAFETY: guaranteed by the caller.
        unsafe {
            self.0.store(re.add(at));
            self.1.store(im.add(at));
        }
    }

    #[inline(always)]
    unsafe fn plus_and_minus(self, Complex(re, im): Self) -> [Self; 2] {
        // SAFETY: guaranteed by the caller.
        unsafe { [Self(self.0.add(re), self.1.add(im)), Self(self.0.sub(re), self.1.sub(im))] }
    }

    /// The same, with `i` times the other number.
    #[inline(always)]
    unsafe fn plus_and_minus_i(self, Complex(re, im): Self) -> [Self; 2] {
        // SAFETY: guaranteed by the caller.
        unsafe { [Self(self.0.sub(im), self.1.add(re)), Self(self.0.add(im), self.1.sub(re))] }
    }

    #[inline(always)]
    unsafe fn scaled_onto(self, factor: V::Lane, sum: Self) -> Self {
        // SAFETY: guaranteed by the caller.
        unsafe {
            let factor = V::splat(factor);
            Self(self.0.mul_add(factor, sum.0), self.1.mul_add(factor, sum.1))
        }
    }

    /// A weighted sum of itself and the conjugate of another.
    #[inline(always)]
    unsafe fn blended(self, Complex(re, im): Self, [[a, b], [c, d]]: [[V::Lane; 2]; 2]) -> Self {
        // SAFETY: guaranteed by the caller.
        unsafe {
            let (zero, [a, b, c, d]) =
                (V::splat(V::Lane::ZERO), [V::splat(a), V::splat(b), V::splat(c), V::splat(d)]);
            let real =
                self.0.mul_add(a, re.mul_add(c, im.mul_add(d, zero))).sub(self.1.mul_add(b, zero));
            Self(
                real,
                self.1.mul_add(a, self.0.mul_add(b, re.mul_add(d, zero))).sub(im.mul_add(c, zero)),
            )
        }
    }

    #[inline(always)]
    unsafe fn times(self, Complex(re, im): Self) -> Self {
        // SAFETY: guaranteed by the caller.
        unsafe {
            let zero = V::splat(V::Lane::ZERO);
            let crossed = [self.1.mul_add(zero.sub(im), zero), self.0.mul_add(im, zero)];
            Self(self.0.mul_add(re, crossed[0]), self.1.mul_add(re, crossed[1]))
        }
    }
}
