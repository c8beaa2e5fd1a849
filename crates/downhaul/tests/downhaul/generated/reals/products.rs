//! Steps that sum products. An output's error is bounded by its own terms alone.

use downhaul_dialects::stablehlo::*;
use downhaul_ir::Type;
use downhaul_ir::attr::AttrKind;

use super::interval::Sum;
use super::sums::LONGEST_RUN;
use super::views::transpose;
use super::{Interval, along, any, argument, emit, format, known, other_axes};
use crate::generated::generator::{Generator, Steps};
use crate::generated::value::{Value, count};

pub const STEPS: Steps = &[dot, convolution];

/// The deepest pass of a matrix product, and the passes that one sum takes.
const LONGEST_PRODUCT_RUN: i64 = 2048 + 256 + LONGEST_RUN;
/// A tile's mean output may be 16 times a window's terms. Through the 36 points, the magnitudes of
/// the transforms' coefficients give one rounding a gain of up to 39.
const TRANSFORM_ROUNDINGS: i64 = 16 * 39;

fn times(x: Interval, y: Interval) -> Interval {
    x.combine(y, |x, y| x * y)
}

fn dot(g: &mut Generator) -> Vec<Value> {
    let x = any(g);
    let (axis, theirs) = (g.below(x.ty.rank()) as i64, g.below(2));
    let depth = x.shape()[axis as usize];
    let columns =
        g.choose(&[1, 2, 9, 70]).min(4 * g.budget / depth.max(count(x.ty) / depth)).max(1);
    let shape = if theirs == 0 { [depth, columns] } else { [columns, depth] };
    let y = argument(g, Type::tensor(&shape, x.element()));

    let (left, right, mut sums) = (known(g, x), known(g, y), Vec::new());
    let steps = Vec::from_iter(along(x, &[axis]).into_iter().zip(along(y, &[theirs as i64])));
    for row in along(x, &other_axes(x, &[axis])) {
        for column in along(y, &[1 - theirs as i64]) {
            let terms = steps.iter().map(|(i, j)| times(left[row + i], right[column + j]));
            sums.push(Sum::of(terms).within(LONGEST_PRODUCT_RUN, format(x)));
        }
    }
    let numbers = DotDimensionNumbers {
        lhs_contracting_dimensions: vec![axis],
        rhs_contracting_dimensions: vec![theirs as i64],
        ..Default::default()
    };
    vec![emit(g, DotGeneral::plain(x.id, y.id, &numbers), sums)]
}

/// A window of 3 x 3 on enough channels for Winograd's method.
fn convolution(g: &mut Generator) -> Vec<Value> {
    let [channels, features] = [[32, 16, 35, 64], [32, 16, 24, 40]].map(|sizes| g.choose(&sizes));
    let most = (4 * g.budget / channels.max(features)).isqrt().min(18);
    if most < 6 {
        return Vec::new();
    }
    let ([height, width], padding) = ([(); 2].map(|()| most - g.up_to(3)), g.choose(&[1, 0]));
    let mut x = argument(g, Type::tensor(&[1, height, width, channels], Type::F32));
    let weights = argument(g, Type::tensor(&[3, 3, channels, features], Type::F32));
    let (pixels, taps, is_highest) = (known(g, x), known(g, weights), g.one_in(4));

    let roundings = 9 * channels + if is_highest { 0 } else { TRANSFORM_ROUNDINGS };
    let mut sums = Vec::new();
    for (top, left) in square(-padding..height + padding - 2, -padding..width + padding - 2) {
        let mut row = vec![Sum::default(); features as usize];
        for ((y, x), tap) in square(top..top + 3, left..left + 3).zip(0..) {
            let is_inside = (0..height).contains(&y) && (0..width).contains(&x);
            for channel in 0..channels {
                let at = ((y * width + x) * channels + channel) as usize;
                let pixel = if is_inside { pixels[at] } else { Interval::exactly(0.0) };
                let weights = &taps[((tap * channels + channel) * features) as usize..];
                row.iter_mut()
                    .zip(weights)
                    .for_each(|(sum, &it)| *sum = sum.plus(times(pixel, it)));
            }
        }
        sums.extend(row.into_iter().map(|sum| sum.after(roundings, format(x))));
    }

    let mut layout = [0, 3, 1, 2];
    if g.one_in(3) {
        (x, layout) = (transpose(g, x, &layout), [0, 1, 2, 3]);
    }
    let numbers = ConvDimensionNumbers::from_layouts([&layout, &[2, 3, 0, 1], &[0, 3, 1, 2]]);
    let padding = Some(vec![[padding; 2]; 2]);
    let precision = if is_highest { Precision::Highest } else { Precision::Default };
    let state =
        Convolution::state(x.id, weights.id, None, padding, None, None, None, &numbers, 1, 1)
            .with_attr("precision_config", ListOf::<Precision>::write(vec![precision; 2]));
    vec![emit(g, state, sums)]
}

type Range = std::ops::Range<i64>;

fn square(rows: Range, columns: Range) -> impl Iterator<Item = (i64, i64)> {
    rows.flat_map(move |row| columns.clone().map(move |column| (row, column)))
}
