//! Contractions and pipelines against nested loops, for every set of kernels.
//!
//! Every case runs on 1, 2 and 3 threads, which must agree to the bit, with its operands hard
//! against inaccessible pages.

use std::sync::Mutex;

use crate::kernels::Set;
use crate::routine::extent;
use crate::testing::{Fenced, Random};
use crate::{
    Axis, Call, Contraction, Element, Epilogue, Library, LoadError, Pipeline, Pool, Routine,
};

const EPILOGUES: [Epilogue; 4] = [Epilogue::None, Epilogue::None, Epilogue::Tiles, Epilogue::Rows];
/// Fills the elements of a result that its strides skip.
const UNTOUCHED: f64 = 12345.0;

#[test]
fn products_with_any_strides() {
    let (mut random, pools) = (Random::new(3), pools());
    for _ in 0..1000 {
        let sizes = [[1, 1, 2, 3], [1, 2, 5, 9], [1, 3, 8, 17], [1, 4, 7, 16]].map(|choices| {
            let mut sizes: Vec<_> = (0..random.below(3)).map(|_| random.pick(&choices)).collect();
            sizes.extend((sizes.len() == 1).then(|| 1 + random.below(choices[3])));
            sizes
        });
        check(&Routine::Contract(laid_out(&mut random, sizes, true)), &pools, &mut random);
    }
}

#[test]
fn every_tile_shape() {
    let (mut random, pools) = (Random::new(4), pools());
    for rows in (1..=14).chain([19, 49, 55]) {
        for columns in [1, 3, 8, 13, 16, 24, 31, 32, 40, 48, 50, 64, 70, 130] {
            for _ in 0..2 {
                let sizes = [vec![], vec![rows], vec![columns], vec![1 + random.below(40)]];
                check(&Routine::Contract(laid_out(&mut random, sizes, false)), &pools, &mut random);
            }
        }
    }
}

#[test]
fn products_of_several_blocks() {
    let (mut random, pools) = (Random::new(5), pools());
    let shapes = [
        [1, 200, 530, 270],
        [1, 1, 9000, 40],
        [1, 2, 300, 5000],
        [1, 3000, 1, 300],
        [1, 1500, 20, 9],
        [2, 27, 33, 3000],
        [1, 30, 1100, 30],
        [1, 1, 1, 70000],
        [500, 3, 3, 3],
    ];
    for shape in shapes {
        for _ in 0..6 {
            let contraction = laid_out(&mut random, shape.map(|size| vec![size]), false);
            check(&Routine::Contract(contraction), &pools, &mut random);
        }
    }
}

#[test]
fn convolutions() {
    let (mut random, pools) = (Random::new(6), pools());
    for _ in 0..40 {
        let [images, height, width] = [2, 20, 20].map(|most| 1 + random.below(most));
        let [channels, features] = [(); 2].map(|()| random.pick(&[1, 3, 16, 35, 64]));
        let (window, step) = (random.pick(&[1, 3, 3, 3, 5]), random.pick(&[1, 1, 2]));
        let padded = |size: usize| (size - 1) * step + window;
        let order = random.pick(&[[0, 1, 2, 3], [0, 1, 2, 3], [0, 3, 1, 2]]);
        let input = strides([images, padded(height), padded(width), channels], order);
        let out = strides([images, height, width, features], order);
        let kernel_order = random.pick(&[[0, 1, 2, 3], [0, 1, 3, 2], [3, 2, 0, 1]]);
        let mut kernel = strides([window, window, channels, features], kernel_order);
        if random.below(3) == 0 {
            (kernel[0], kernel[1]) = (-kernel[0], -kernel[1]);
        }
        let axis = |size, lhs, rhs, out| Axis { size, lhs, rhs, out };
        let step = step as i64;
        let contraction = Contraction {
            rows: vec![
                axis(images, input[0], 0, out[0]),
                axis(height, input[1] * step, 0, out[1]),
                axis(width, input[2] * step, 0, out[2]),
            ],
            columns: vec![axis(features, 0, kernel[3], out[3])],
            depth: vec![
                axis(window, input[1], kernel[0], 0),
                axis(window, input[2], kernel[1], 0),
                axis(channels, input[3], kernel[2], 0),
            ],
            ..laid_out(&mut random, Default::default(), false)
        };
        check(&Routine::Contract(with_offsets(contraction)), &pools, &mut random);
    }
}

#[test]
fn pipelines() {
    let (mut random, pools) = (Random::new(7), pools());
    for case in 0..60 {
        let batch = vec![1 + random.below(2), 1 + random.below(3)];
        let rows = vec![random.pick(&[1, 4, 25, 70, 210])];
        let keys = vec![1 + random.below(2), random.pick(&[1, 20, 64, 150])];
        let [features, values] = [(); 2].map(|()| vec![random.pick(&[1, 9, 32])]);
        let first =
            laid_out(&mut random, [batch.clone(), rows.clone(), keys.clone(), features], true);
        let second = laid_out(&mut random, [batch, rows, values, keys], case % 2 == 0);
        let second = Contraction { element: first.element, ..second };
        check(&Routine::Pipeline(Pipeline { first, second }), &pools, &mut random);
    }
}

#[test]
fn invalid_descriptions_are_refused() {
    let valid = laid_out(&mut Random::new(8), [vec![], vec![2], vec![3], vec![4]], false);
    let empty = Contraction { rows: vec![Axis { size: 0, ..valid.rows[0] }], ..valid.clone() };
    let mismatched = Pipeline { first: valid.clone(), second: valid.clone() };
    for routine in [Routine::Contract(empty), Routine::Pipeline(mismatched)] {
        let outcome =
            Library::new(&[Routine::Contract(valid.clone()), routine], crate::Isa::host());
        assert!(matches!(outcome, Err(LoadError::Routine { index: 1, .. })));
    }
}

fn pools() -> [Pool; 3] {
    [1, 2, 3].map(Pool::new)
}

/// The strides of a dense array whose axes lie in `order`, outermost first.
fn strides(sizes: [usize; 4], order: [usize; 4]) -> [i64; 4] {
    let mut strides = [0; 4];
    order.into_iter().rev().fold(1, |stride, axis| {
        strides[axis] = stride;
        stride * sizes[axis] as i64
    });
    strides
}

/// A contraction with these batch, row, column and depth sizes, and a random order of axes in each
/// operand. If `odd`, there are also gaps, and strides that are negative or zero.
fn laid_out(random: &mut Random, sizes: [Vec<usize>; 4], odd: bool) -> Contraction {
    let mut lists = sizes.map(|sizes| {
        sizes.into_iter().map(|size| Axis { size, lhs: 0, rhs: 0, out: 0 }).collect::<Vec<_>>()
    });
    for (side, mut members) in [[0, 1, 3], [0, 3, 2], [0, 1, 2]].into_iter().enumerate() {
        if random.below(3) == 0 {
            members.swap(2, random.below(2));
        }
        let mut axes: Vec<_> = members
            .iter()
            .flat_map(|&list| (0..lists[list].len()).map(move |i| (list, i)))
            .collect();
        if odd && axes.len() > 1 {
            let (a, b) = (random.below(axes.len()), random.below(axes.len()));
            axes.swap(a, b);
        }
        let mut stride = 1;
        for (list, index) in axes.into_iter().rev() {
            let (axis, quirk) = (&mut lists[list][index], if odd { random.below(14) } else { 9 });
            stride += i64::from(quirk == 0);
            *[&mut axis.lhs, &mut axis.rhs, &mut axis.out][side] = match quirk {
                1 if side < 2 => -stride,
                2 if side < 2 => 0,
                _ => stride,
            };
            stride *= axis.size as i64;
        }
    }
    let [batch, rows, columns, depth] = lists;
    let element = random.pick(&[Element::F32, Element::F32, Element::F64]);
    let (epilogue, lhs_offset, rhs_offset) = (random.pick(&EPILOGUES), 0, 0);
    with_offsets(Contraction {
        element,
        batch,
        rows,
        columns,
        depth,
        lhs_offset,
        rhs_offset,
        epilogue,
    })
}

/// How far an operand reaches below and above the element whose indices are zero.
fn reach(contraction: &Contraction, side: fn(&Axis) -> i64) -> (i64, i64) {
    let Contraction { batch, rows, columns, depth, .. } = contraction;
    let spans = [batch, rows, columns, depth].into_iter().flatten();
    let spans = spans.map(|axis| side(axis) * (axis.size as i64 - 1));
    spans.fold((0, 0), |(below, above), span| (below - span.min(0), above + span.max(0)))
}

fn with_offsets(it: Contraction) -> Contraction {
    let (lhs_offset, rhs_offset) = (reach(&it, |it| it.lhs).0, reach(&it, |it| it.rhs).0);
    Contraction { lhs_offset, rhs_offset, ..it }
}

fn offsets(axes: &[Axis], side: fn(&Axis) -> i64) -> Vec<i64> {
    let offset = |index: usize| {
        let place = |(rest, sum), axis: &Axis| {
            (rest / axis.size, sum + (rest % axis.size) as i64 * side(axis))
        };
        axes.iter().rev().fold((index, 0), place).1
    };
    (0..extent(axes)).map(offset).collect()
}

/// Every element's offset, row-major over the three lists.
fn all_offsets(lists: [&[Axis]; 3], side: fn(&Axis) -> i64, start: i64) -> Vec<usize> {
    offsets(&lists.concat(), side).into_iter().map(|offset| (start + offset) as usize).collect()
}

/// The product, row-major, of a row-major `lhs` and a strided `rhs`.
fn naive(it: &Contraction, lhs: &[f64], rhs: &[f64]) -> Vec<f64> {
    let rhs_offsets = all_offsets([&it.batch, &it.columns, &it.depth], |it| it.rhs, it.rhs_offset);
    let rhs: Vec<f64> = rhs_offsets.into_iter().map(|offset| rhs[offset]).collect();
    let (rows, columns, depth) = (extent(&it.rows), extent(&it.columns), extent(&it.depth));
    let mut product = Vec::new();
    for (number, row) in lhs.chunks(depth).enumerate() {
        for column in rhs[number / rows * columns * depth..].chunks(depth).take(columns) {
            product.push(row.iter().zip(column).map(|(a, b)| a * b).sum());
        }
    }
    product
}

/// What the callback does to element `index` of the row-major result.
fn rewrite(value: f64, index: usize) -> f64 {
    value * (index % 3) as f64 * 0.5
}

/// The state of the callback.
struct Receiver {
    element: Element,
    columns: usize,
    whole_rows: bool,
    received: Mutex<Vec<Option<f64>>>,
}

unsafe extern "C" fn receive(
    table: *const *mut u8,
    row_begin: i64,
    row_end: i64,
    begin: i64,
    end: i64,
    tile: *mut u8,
    stride: i64,
) {
    // SAFETY: the table is a `Receiver`, and the tile holds the block.
    unsafe {
        let receiver = &*table.cast::<Receiver>();
        let columns = receiver.columns as i64;
        assert!(begin % 16 == 0 && (end % 16 == 0 || end == columns) && end <= columns);
        assert!(!receiver.whole_rows || (begin, end) == (0, columns));
        let mut received = receiver.received.lock().unwrap();
        for (row, column) in
            (row_begin..row_end).flat_map(|row| (begin..end).map(move |it| (row, it)))
        {
            let at = ((row - row_begin) * stride + column - begin) as usize;
            let (single, double) =
                (tile.cast::<f32>().wrapping_add(at), tile.cast::<f64>().wrapping_add(at));
            let index = (row * columns + column) as usize;
            let value = if receiver.element == Element::F32 { f64::from(*single) } else { *double };
            assert!(received[index].replace(value).is_none(), "delivered twice");
            match receiver.element {
                Element::F32 => *single = rewrite(value, index) as f32,
                Element::F64 => *double = rewrite(value, index),
            }
        }
    }
}

fn fenced(values: &[f64], element: Element, touches_end: bool) -> Fenced<u8> {
    let bytes: Vec<u8> = match element {
        Element::F32 => values.iter().flat_map(|&value| (value as f32).to_ne_bytes()).collect(),
        Element::F64 => values.iter().flat_map(|value| value.to_ne_bytes()).collect(),
    };
    Fenced::new(&bytes, touches_end)
}

fn values(buffer: &Fenced<u8>, element: Element) -> Vec<f64> {
    let bytes = buffer.to_vec();
    match element {
        Element::F32 => {
            bytes.as_chunks().0.iter().map(|&it| f32::from_ne_bytes(it).into()).collect()
        }
        Element::F64 => bytes.as_chunks().0.iter().map(|&it| f64::from_ne_bytes(it)).collect(),
    }
}

fn check(routine: &Routine, pools: &[Pool], random: &mut Random) {
    let (first, second) = match routine {
        Routine::Contract(contraction) => (contraction, None),
        Routine::Pipeline(pipeline) => (&pipeline.first, Some(&pipeline.second)),
        _ => unreachable!(),
    };
    let (last, element) = (second.unwrap_or(first), first.element);
    let mut input = |contraction: &Contraction, side| {
        let (below, above) = reach(contraction, side);
        let mut values: Vec<f64> =
            (0..=below + above).map(|_| random.below(1 << 20) as f64 / 524288.0 - 1.0).collect();
        if random.below(10) == 0 {
            let at = random.below(values.len());
            values[at] = f64::NAN;
        }
        values
    };
    let mut inputs = vec![input(first, |it| it.lhs), input(first, |it| it.rhs)];
    inputs.extend(second.map(|second| input(second, |it| it.rhs)));

    let lhs = all_offsets([&first.batch, &first.rows, &first.depth], |it| it.lhs, first.lhs_offset);
    let mut expected =
        naive(first, &lhs.iter().map(|&at| inputs[0][at]).collect::<Vec<_>>(), &inputs[1]);
    let (delivered, mut terms) = (expected.len(), extent(&first.depth));
    if let Some(second) = second {
        let scores: Vec<_> = expected.iter().enumerate().map(|(i, &it)| rewrite(it, i)).collect();
        (expected, terms) = (naive(second, &scores, &inputs[2]), terms * extent(&second.depth));
    }
    let stores = second.is_some() || first.epilogue == Epilogue::None;
    let blank = vec![UNTOUCHED; if stores { reach(last, |it| it.out).1 as usize + 1 } else { 0 }];
    if stores {
        let places = all_offsets([&last.batch, &last.rows, &last.columns], |it| it.out, 0);
        let dense = std::mem::replace(&mut expected, blank.clone());
        places.into_iter().zip(dense).for_each(|(at, value)| expected[at] = value);
    }
    let epsilon = if element == Element::F32 { f64::from(f32::EPSILON) } else { f64::EPSILON };
    // Each addition rounds a running sum, which is about as large as the result or as a term.
    let tolerance = |sum: f64| epsilon * terms as f64 * (4.0 + sum.abs().min(100.0) / 4.0);

    let touches_end = random.below(4) > 0;
    let inputs: Vec<_> = inputs.iter().map(|it| fenced(it, element, touches_end)).collect();
    for (name, kernels) in Set::under_test() {
        let library = Library::with_kernels(std::slice::from_ref(routine), kernels).unwrap();
        let run = |pool| {
            let out = fenced(&blank, element, touches_end);
            let operands: Vec<_> = inputs.iter().chain([&out]).map(|it| it.start).collect();
            let receiver = Receiver {
                element,
                columns: extent(&first.columns),
                whole_rows: second.is_some() || first.epilogue == Epilogue::Rows,
                received: Mutex::new(vec![None; delivered]),
            };
            let callback_table = (&raw const receiver).cast();
            let call = Call { operands: operands.as_ptr(), callback: receive as _, callback_table };
            // SAFETY: the operands are as large as the routine's strides reach.
            unsafe { library.call(pool, 0, &call) }.unwrap();
            let received = receiver.received.into_inner().unwrap().into_iter().flatten();
            if stores { values(&out, element) } else { received.collect() }
        };
        let results: Vec<Vec<f64>> = pools.iter().map(run).collect();
        for result in &results {
            assert_eq!(result.len(), expected.len(), "{name} {routine:?}");
            for (at, (&found, &wanted)) in result.iter().zip(&expected).enumerate() {
                let close = (found - wanted).abs() <= tolerance(wanted) && found == results[0][at];
                let agrees = close || (found.is_nan() && wanted.is_nan());
                assert!(agrees, "{name}: {found} at {at}, not {wanted}, in {routine:?}");
            }
        }
    }
}
