//! Products of matrices, on the runtime's microkernels. A complex one is a real one of twice the
//! rows and twice the depth.

use downhaul_runtime::{Strided, Update};

use crate::matrix::{Layout, Mat, MatMut, MatRef};
use crate::vector::{add_columns, add_dots};
use crate::{Scalar, parallel};

/// A matrix, and whether its conjugate is meant.
pub type Factor<'a, T> = (MatRef<'a, T>, bool);

/// How far above the diagonal [`subtract_lower`] may write.
pub const SPILL: usize = 48;

/// The conjugate transpose of `matrix` if `adjoint` is set, and otherwise the matrix itself.
pub fn factor<T: Copy>(matrix: MatRef<'_, T>, adjoint: bool) -> Factor<'_, T> {
    (if adjoint { matrix.transpose() } else { matrix }, adjoint)
}

pub fn product<T: Scalar>(lhs: Factor<'_, T>, rhs: Factor<'_, T>) -> Mat<T> {
    let mut out = Mat::zeros(lhs.0.nrows(), rhs.0.ncols());
    update(out.as_mut(), lhs, rhs, false);
    out
}

/// `from -= lhs * rhs`
pub fn subtract_product<T: Scalar>(from: MatMut<'_, T>, lhs: Factor<'_, T>, rhs: Factor<'_, T>) {
    update(from, lhs, rhs, true);
}

/// `from -= x yᴴ` on and below the diagonal, and perhaps a little above.
pub fn subtract_lower<T: Scalar>(from: MatMut<'_, T>, x: MatRef<'_, T>, y: MatRef<'_, T>) {
    /// Wide enough to repay packing, and many enough to even out.
    const BAND: usize = 4 * SPILL;
    fn subtract_band<T: Scalar>(band: MatMut<'_, T>, x: MatRef<'_, T>, y: MatRef<'_, T>) {
        let width = band.ncols();
        if width <= SPILL {
            return subtract_product(band, factor(x, false), factor(y, true));
        }
        let ((square, below), half) =
            (band.split_at_row(width), (width / 2).next_multiple_of(SPILL));
        subtract_product(below, factor(x.get(width.., ..), false), factor(y, true));
        let (left, right) = square.split_at_col(half);
        subtract_band(left, x.get(..width, ..), y.get(..half, ..));
        subtract_band(right.get(half.., ..), x.get(half..width, ..), y.get(half.., ..));
    }
    let (n, bands) = (from.ncols(), from.ncols().div_ceil(BAND));
    if bands < 3 {
        return subtract_band(from, x, y);
    }
    parallel::ranges(bands, 1, &|taken| {
        for number in taken {
            // Long and short bands take turns.
            let start = BAND * if number % 2 == 0 { number / 2 } else { bands - 1 - number / 2 };
            let columns = start..n.min(start + BAND);
            // SAFETY: no two bands overlap.
            let band = unsafe { MatMut::at(from.layout().part(start.., columns.clone())) };
            subtract_band(band, x.get(start.., ..), y.get(columns, ..));
        }
    });
}

fn update<T: Scalar>(out: MatMut<'_, T>, lhs: Factor<'_, T>, rhs: Factor<'_, T>, subtracts: bool) {
    let (rows, columns, depth) = (out.nrows(), out.ncols(), lhs.0.ncols());
    assert_eq!([lhs.0.nrows(), rhs.0.nrows(), rhs.0.ncols()], [rows, depth, columns]);
    let [down, across] = out.layout().strides;
    let transposed = |out: MatMut<'_, T>| {
        update(out.transpose(), (rhs.0.transpose(), rhs.1), (lhs.0.transpose(), lhs.1), subtracts)
    };
    if rows == 0 || columns == 0 || depth == 0 {
    } else if rows < columns && rows < FEW {
        transposed(out);
    } else if lhs.0.layout().strides[1] == -1
        || (rhs.0.layout().strides[0] == -1 && lhs.0.layout().strides[1] != 1)
    {
        update(out, (lhs.0.reverse_cols(), lhs.1), (rhs.0.reverse_rows(), rhs.1), subtracts);
    } else if columns < FEW {
        by_columns(out, lhs, rhs, subtracts);
    } else if down.abs() != 1 && across.abs() == 1 {
        transposed(out);
    } else if down == -1 {
        update(out.reverse_rows(), (lhs.0.reverse_rows(), lhs.1), rhs, subtracts);
    } else if 2 * rows >= columns {
        parallel::columns(out.transpose(), columns * depth / 4, |rows, part| {
            by_tiles(part.transpose(), (lhs.0.get(rows, ..), lhs.1), rhs, subtracts);
        });
    } else {
        parallel::columns(out, rows * depth / 4, |columns, part| {
            by_tiles(part, lhs, (rhs.0.get(.., columns), rhs.1), subtracts);
        });
    }
}

/// With fewer rows or columns than this, packing costs more than it saves.
const FEW: usize = 4;

fn by_columns<T: Scalar>(
    mut out: MatMut<'_, T>,
    (a, conjugates): Factor<'_, T>,
    rhs: Factor<'_, T>,
    subtracts: bool,
) {
    if a.layout().strides[0] == -1 {
        return by_columns(out.reverse_rows(), (a.reverse_rows(), conjugates), rhs, subtracts);
    }
    for j in 0..out.ncols() {
        let signed = |k| if subtracts { -rhs.0[(k, j)] } else { rhs.0[(k, j)] };
        let x = Vec::from_iter((0..a.ncols()).map(|k| signed(k).conjugated_if(rhs.1)));
        let add_to = |y: &mut [T]| {
            parallel::columns(MatMut::of_column(y).transpose(), x.len(), |rows, y| {
                let (y, a) = (y.transpose().column(0), a.get(rows, ..));
                match a.layout().strides {
                    [1, _] => add_columns(y, a, conjugates, &x),
                    _ => add_dots(y, a.transpose(), conjugates, &x),
                }
            });
        };
        let column = out.rb_mut().get(.., j..=j);
        if column.layout().strides[0] == 1 {
            add_to(column.column(0));
        } else {
            let mut gathered: Mat<T> = column.rb().converted();
            add_to(gathered.elements_mut());
            column.copy_from(gathered.as_ref());
        }
    }
}

/// The columns of `out` must be contiguous.
fn by_tiles<T: Scalar>(
    out: MatMut<'_, T>,
    lhs: Factor<'_, T>,
    rhs: Factor<'_, T>,
    subtracts: bool,
) {
    if T::IS_REAL {
        return run(real(out.layout()), real(lhs.0.layout()), real(rhs.0.layout()), subtracts);
    }
    // A column of `lhs` is followed by `i` times itself, which the imaginary parts of `rhs` multiply.
    let turned = |i, k: usize| lhs.0[(i, k / 2)].conjugated_if(lhs.1).turned_if(k % 2 == 1);
    let left = Mat::from_fn(out.nrows(), 2 * lhs.0.ncols(), turned);
    let is_plain = !rhs.1 && rhs.0.layout().strides[0] == 1;
    let copy = (!is_plain).then(|| {
        Mat::from_fn(rhs.0.nrows(), out.ncols(), |k, j| rhs.0[(k, j)].conjugated_if(rhs.1))
    });
    let right = copy.as_ref().map_or(rhs.0, Mat::as_ref);
    run(real(out.layout()), real(left.as_ref().layout()), real(right.layout()), subtracts);
}

/// A complex matrix, whose columns must be contiguous, has two real rows for each of its own.
fn real<T: Scalar>(Layout { start, sizes, strides }: Layout<T>) -> Layout<T::Part> {
    match T::IS_REAL {
        true => Layout { start: start.cast(), sizes, strides },
        false => Layout {
            start: start.cast(),
            sizes: [2 * sizes[0], sizes[1]],
            strides: [1, 2 * strides[1]],
        },
    }
}

/// The runtime's results have contiguous rows, so it computes the transpose.
fn run<T: Scalar>(out: Layout<T>, lhs: Layout<T>, rhs: Layout<T>, subtracts: bool) {
    fn update<T, R>(out: Layout<T>, [lhs, rhs]: [Layout<T>; 2], subtracts: bool) -> Update<R> {
        let transposed =
            |a: &Layout<T>| Strided(a.start.cast::<R>().cast_const(), [a.strides[1], a.strides[0]]);
        let sizes = [out.sizes[1], out.sizes[0], lhs.sizes[1]];
        Update {
            out: out.start.cast(),
            out_stride: out.strides[1],
            lhs: transposed(&rhs),
            rhs: transposed(&lhs),
            sizes,
            subtracts,
        }
    }
    assert!(T::IS_REAL && out.strides[0] == 1);
    // SAFETY: the layouts are those of views that the caller holds, and `T` is the type of its size.
    unsafe {
        match size_of::<T>() {
            4 => update::<T, f32>(out, [lhs, rhs], subtracts).run(),
            _ => update::<T, f64>(out, [lhs, rhs], subtracts).run(),
        }
    }
}
