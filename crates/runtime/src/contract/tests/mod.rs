//! Contractions and pipelines of many shapes and layouts.

mod accuracy;
mod check;
mod scaling;
mod signals;

use self::check::{check, check_pairs};
use super::pipeline::fits_one_core;
use super::{Core, Route};
use crate::processor::Processor;
use crate::testing::Random;
use crate::{
    Axis, Contraction, Element, Epilogue, Isa, Library, LoadError, Operand, Pipeline, Pool,
    Prepacked, Routine, Storage, Target,
};

const EPILOGUES: [Epilogue; 4] = [Epilogue::None, Epilogue::None, Epilogue::Tiles, Epilogue::Rows];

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
fn pairs_of_integers_wrap() {
    let (mut random, pools) = (Random::new(8), pools());
    for round in 0..150 {
        let most = if round < 10 { [2, 70, 300, 900] } else { [3, 15, 40, 40] };
        let sizes = most.map(|most| vec![1 + random.below(most)]);
        let any = laid_out(&mut random, sizes, true);
        let pairs = Contraction { element: Element::I16Pair, epilogue: Epilogue::None, ..any };
        check_pairs(&pairs, &pools, |_| match random.below(9) {
            0 => 0x8000_8000,
            _ => (random.bits() >> 32) as u32,
        });
    }
}

#[test]
fn pairs_of_bf16_keep_subnormal_operands_and_sums() {
    let (mut random, pools) = (Random::new(9), pools());
    // Each operand is a small integer times 2 to one of these, so that every sum is exact.
    let scales = [[0, 0], [-3, 9], [-56, -56], [-63, -64], [-70, -70], [-130, 100], [100, -130]];
    for round in 0..140 {
        let most = if round < 7 { [2, 70, 300, 500] } else { [3, 15, 40, 40] };
        let sizes = most.map(|most| vec![1 + random.below(most)]);
        let any = laid_out(&mut random, sizes, true);
        let pairs = Contraction { element: Element::Bf16Pair, epilogue: Epilogue::None, ..any };
        let units = scales[round % scales.len()].map(|scale| 2f64.powi(scale));
        check_pairs(&pairs, &pools, |side| {
            let mut half = || (((random.below(15) as f64 - 7.0) * units[side]) as f32).to_bits();
            half() >> 16 | half()
        });
    }
}

#[test]
fn pairs_of_bf16_keep_a_subnormal_difference_of_normal_products() {
    let axis = |size, lhs, rhs, out| vec![Axis { size, lhs, rhs, out }];
    let pairs = Contraction {
        element: Element::Bf16Pair,
        batch: vec![],
        rows: axis(20, 1, 0, 20),
        columns: axis(20, 0, 1, 1),
        depth: vec![],
        lhs_offset: 0,
        rhs_offset: 0,
        as_written: false,
        epilogue: Epilogue::None,
    };
    // With u a last place, (1 + u)(1 + u) - (1 + 2u) is u * u, which the exponents take to 2^-127.
    let number = |exponent: u32, places: u32| exponent << 7 | places;
    let words =
        [number(70, 1) | number(70, 2) << 16, number(71, 1) | (0x8000 | number(71, 0)) << 16];
    check_pairs(&pairs, &pools(), |side| words[side]);
}

#[test]
fn every_tile_shape() {
    let (mut random, pools) = (Random::new(4), pools());
    for rows in (1..=14).chain([19, 49, 55]) {
        for columns in [1, 3, 8, 13, 16, 24, 31, 32, 40, 48, 50, 56, 64, 70, 97, 112, 130] {
            for deepest in [10, 40, 400] {
                let sizes = [vec![], vec![rows], vec![columns], vec![1 + random.below(deepest)]];
                check(&Routine::Contract(laid_out(&mut random, sizes, false)), &pools, &mut random);
            }
        }
    }
}

#[test]
fn products_of_several_blocks() {
    let (mut random, pools) = (Random::new(5), [1, 2, 64].map(Pool::new));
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
fn few_rows_times_an_operand_in_panels() {
    let (mut random, pools) = (Random::new(11), pools());
    for (rows, panels, width) in [(1, 5, 64), (4, 3, 37), (7, 4, 330)] {
        for _ in 0..4 {
            let mut product =
                laid_out(&mut random, [vec![], vec![rows], vec![panels, width], vec![130]], false);
            (product.columns[0].rhs, product.depth[0].rhs) = (130 * width as i64, width as i64);
            product.columns[1].rhs = 1;
            check(&Routine::Contract(product), &pools, &mut random);
        }
    }
}

#[test]
fn either_operand_packed_ahead() {
    let (mut random, pools) = (Random::new(12), pools());
    let large = [[1, 4, 512, 192], [1, 1, 300, 2500], [1, 3, 40, 5000], [2, 50, 300, 210]];
    let small = [[1, 1, 2, 3], [1, 2, 4, 13], [1, 17, 64, 100], [1, 7, 33, 130]];
    for round in 0..200 {
        let sizes = match large.get(round / 3) {
            Some(sizes) => sizes.map(|size| vec![size]),
            None => small.map(|choices| vec![1 + random.below(2), random.pick(&choices)]),
        };
        let contraction = laid_out(&mut random, sizes, round % 2 == 0);
        let operand = random.pick(&[Operand::Rhs, Operand::Lhs]);
        let operand = if contraction.allows_right(operand) { operand } else { Operand::Rhs };
        check(
            &Routine::ContractPacked(Prepacked { contraction, operand, storage: Storage::Plain }),
            &pools,
            &mut random,
        );
    }
}

#[test]
fn convolutions() {
    let (mut random, pools) = (Random::new(6), pools());
    for _ in 0..40 {
        let pixels = [2, 20, 20].map(|most| 1 + random.below(most));
        let depths = [(); 2].map(|()| random.pick(&[1, 3, 16, 35]));
        let window = [random.pick(&[1, 3, 5]), random.pick(&[1, 2])];
        check(
            &Routine::Contract(convolution(&mut random, pixels, depths, window)),
            &pools,
            &mut random,
        );
    }
}

#[test]
fn winograd_convolutions() {
    let (mut random, pools) = (Random::new(9), pools());
    let layers = [
        ([1, 15, 17], [48, 32]),
        ([2, 20, 23], [35, 40]),
        ([1, 11, 12], [80, 100]),
        ([20, 2, 2], [64, 64]),
        ([1, 2, 90], [100, 70]),
    ];
    for (pixels, depths) in layers {
        for _ in 0..8 {
            let layer = convolution(&mut random, pixels, depths, [3, 1]);
            let layer = Contraction { element: Element::F32, ..layer };
            assert!(matches!(portable_route(&layer), Route::Winograd { .. }), "{layer:?}");
            check(&Routine::Contract(layer), &pools, &mut random);
        }
    }
}

#[test]
fn products_side_by_side() {
    let (mut random, pools) = (Random::new(10), pools());
    for lanes in [7, 16, 45, 64, 150] {
        for depth in [vec![3, 3], vec![2, 150], vec![]] {
            let mut each = laid_out(&mut random, [vec![2], vec![5, 6], vec![], depth], true);
            for axis in [&mut each.batch, &mut each.rows, &mut each.depth].into_iter().flatten() {
                [axis.lhs, axis.rhs, axis.out] =
                    [axis.lhs, axis.rhs, axis.out].map(|stride| stride * lanes);
            }
            each.batch.push(Axis { size: lanes as usize, lhs: 1, rhs: 1, out: 1 });
            let all = with_offsets(Contraction { epilogue: Epilogue::None, ..each });
            assert!(matches!(portable_route(&all), Route::Lanewise { .. }), "{all:?}");
            check(&Routine::Contract(all), &pools, &mut random);
        }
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
        let spare_bytes = random.pick(&[0, 1, 1000]);
        check(&Routine::Pipeline(Pipeline { first, second, spare_bytes }), &pools, &mut random);
    }
}

#[test]
fn pipelines_in_slabs() {
    let (mut random, pools) = (Random::new(17), [1, 2, 64].map(Pool::new));
    let (_, cramped) = Processor::under_test().next().unwrap();
    // Batches, rows, keys and features: several slabs in a batch, several batches in a slab, a last
    // slab that is short, and a sum in parts.
    let shapes = [
        [2, 203, 2000, 3],
        [7, 29, 2600, 5],
        [3, 2, 10_000, 4],
        [1, 101, 500, 81],
        [1, 13, 20_000, 2],
    ];
    for (case, [batches, rows, keys, features]) in shapes.repeat(2).into_iter().enumerate() {
        let sizes = |sizes: [usize; 4]| sizes.map(|size| vec![size]);
        let first = laid_out(&mut random, sizes([batches, rows, keys, features]), case % 2 == 0);
        let second = laid_out(&mut random, sizes([batches, rows, features, keys]), case % 3 == 0);
        let second = Contraction { element: first.element, ..second };
        let pipeline = Pipeline { first, second, spare_bytes: 100 * case };
        assert!(!fits_one_core(&pipeline, Core::with_kernels(&cramped.set.f32, cramped.caches)));
        check(&Routine::Pipeline(pipeline), &pools, &mut random);
    }
}

#[test]
fn invalid_descriptions_are_refused() {
    let valid = laid_out(&mut Random::new(8), [vec![], vec![2], vec![3], vec![4]], false);
    let empty = Contraction { rows: vec![Axis { size: 0, ..valid.rows[0] }], ..valid.clone() };
    let mismatched = Pipeline { first: valid.clone(), second: valid.clone(), spare_bytes: 0 };
    for routine in [Routine::Contract(empty), Routine::Pipeline(mismatched)] {
        let outcome = Library::new(&[Routine::Contract(valid.clone()), routine], Target::host());
        assert!(matches!(outcome, Err(LoadError::Routine { index: 1, .. })));
    }
}

fn portable_route(contraction: &Contraction) -> Route {
    Route::fastest(contraction, Core::of(Target::any(Isa::Portable), Element::F32))
}

fn pools() -> [Pool; 3] {
    [1, 2, 7].map(Pool::new)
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

/// A convolution with this many output pixels, in a random layout, perhaps with its window reversed.
fn convolution(
    random: &mut Random,
    [images, height, width]: [usize; 3],
    [channels, features]: [usize; 2],
    [window, step]: [usize; 2],
) -> Contraction {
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
    with_offsets(Contraction {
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
        ..laid_out(random, Default::default(), false)
    })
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
        as_written: false,
    })
}

fn with_offsets(dot: Contraction) -> Contraction {
    let (lhs_offset, rhs_offset) = (dot.reach(|axis| axis.lhs).0, dot.reach(|axis| axis.rhs).0);
    Contraction { lhs_offset, rhs_offset, ..dot }
}
