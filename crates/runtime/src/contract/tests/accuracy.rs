//! Each result of `f32` is as accurate as its own terms allow, whatever the method and the depth.

use std::ptr::null;

use super::check::{all_offsets, naive};
use super::{convolution, pools};
use crate::processor::Processor;
use crate::testing::{Fenced, Random};
use crate::{Axis, Call, Contraction, Element, Epilogue, Library, Routine};

/// The greatest error as a part of the sum of its terms' magnitudes, on any set of kernels.
/// `number` makes the element at a position of either operand.
pub fn worst_error(routine: &Routine, mut number: impl FnMut(usize, usize) -> f32) -> f64 {
    let (dot, packed) = match routine {
        Routine::Contract(dot) => (dot, None),
        Routine::ContractPacked(packed) => (&packed.contraction, Some(packed)),
        _ => unreachable!(),
    };
    let routines =
        Vec::from_iter([routine.clone()].into_iter().chain(packed.cloned().map(Routine::Pack)));
    let sides: [fn(&Axis) -> i64; 3] = [|axis| axis.lhs, |axis| axis.rhs, |axis| axis.out];
    let [lhs, rhs, blank] = [0, 1, 2].map(|side| {
        let (below, above) = dot.reach(sides[side]);
        Vec::from_iter((0..=(below + above) as usize).map(|at| number(side % 2, at)))
    });
    let offsets = all_offsets([&dot.batch, &dot.rows, &dot.depth], sides[0], dot.lhs_offset);
    let [exact, sizes] = [|x| x, f64::abs].map(|seen: fn(f64) -> f64| {
        let lhs = Vec::from_iter(offsets.iter().map(|&at| seen(lhs[at].into())));
        naive(dot, &lhs, &Vec::from_iter(rhs.iter().map(|&x| seen(x.into()))))
    });
    let (places, pools) =
        (all_offsets([&dot.batch, &dot.rows, &dot.columns], sides[2], 0), pools());
    let errors = Processor::under_test().flat_map(|(name, processor)| {
        let library = Library::for_processor(&routines, processor).unwrap();
        let results = pools.each_ref().map(|pool| {
            let run = |number, buffers: &[&Fenced<f32>]| {
                let operands = Vec::from_iter(buffers.iter().map(|buffer| buffer.start));
                let call =
                    Call { operands: operands.as_ptr(), callback: null(), callback_table: null() };
                // SAFETY: the operands are as large as the routine says.
                unsafe { library.call(pool, number, &call) }.unwrap();
            };
            let [lhs, mut rhs, out] = [&lhs, &rhs, &blank].map(|values| Fenced::new(values, true));
            if let Some(packed) = packed {
                let panels = Fenced::new(&vec![0.0; packed.elements()], true);
                run(1, &[&rhs, &panels]);
                rhs = panels;
            }
            run(0, &[&lhs, &rhs, &out]);
            out.to_vec()
        });
        assert!(
            results.iter().all(|result| *result == results[0]),
            "{name} depends on the threads"
        );
        let error = |(index, &at): (usize, &usize)| {
            (f64::from(results[0][at]) - exact[index]).abs() / sizes[index].max(f64::MIN_POSITIVE)
        };
        Vec::from_iter(places.iter().enumerate().map(error))
    });
    errors.max_by(f64::total_cmp).unwrap()
}

fn layer(random: &mut Random, pixels: [usize; 3], depths: [usize; 2]) -> Routine {
    let any = convolution(random, pixels, depths, [3, 1]);
    Routine::Contract(Contraction { element: Element::F32, epilogue: Epilogue::None, ..any })
}

pub fn signed(random: &mut Random) -> f32 {
    random.below(1 << 20) as f32 / 524288.0 - 1.0
}

#[test]
fn an_outlier_spoils_no_window_that_does_not_hold_it() {
    let mut random = Random::new(13);
    for power in 0..28 {
        let (pixels, depths) = random.pick(&[([1, 15, 17], [48, 32]), ([9, 6, 5], [32, 64])]);
        let (layer, are_alike) = (layer(&mut random, pixels, depths), power % 2 == 0);
        let error = worst_error(&layer, |side, _| match side {
            0 if random.below(2000) == 0 => 2f32.powi(power),
            1 if are_alike => 1.0 + signed(&mut random) / 8.0,
            _ => signed(&mut random),
        });
        // As many roundings as the direct way may have.
        let bound = 9.0 * depths[0] as f64 * f64::from(f32::EPSILON) / 2.0;
        assert!(error < bound, "outliers of 2^{power} cause an error of {error}");
    }
}

#[test]
fn sparse_pixels_and_masked_weights_leave_exact_zeros() {
    let mut random = Random::new(14);
    for [pixels, weights] in [[100, 1], [1, 200], [10, 10], [400, 2]] {
        let layer = layer(&mut random, [2, 13, 14], [32, 40]);
        let error = worst_error(&layer, |side, _| match random.below([pixels, weights][side]) {
            0 => signed(&mut random),
            _ => 0.0,
        });
        assert!(error < 1e-5, "one pixel in {pixels} and one weight in {weights} give {error}");
    }
}

#[test]
fn ordinary_data_take_winograds_method_unless_it_is_ruled_out() {
    // Only its transforms round sums of small integers.
    let mut random = Random::new(15);
    let layer = layer(&mut random, [1, 18, 19], [48, 32]);
    let mut error = |product| worst_error(product, |_, _| random.pick(&[-3.0, -1.0, 2.0, 5.0]));
    assert!(error(&layer) > 0.0);
    let Routine::Contract(dot) = layer.clone() else { unreachable!() };
    assert_eq!(error(&Routine::Contract(Contraction { as_written: true, ..dot })), 0.0);
}

#[test]
fn the_error_of_a_deep_product_stays_bounded() {
    let axis = |size, lhs, rhs, out| vec![Axis { size, lhs, rhs, out }];
    // Every step reads the same elements, so that the operands are small.
    let banded = Contraction {
        element: Element::F32,
        batch: axis(4, 0, 0, 72),
        rows: vec![],
        columns: axis(72, 0, 1, 1),
        depth: axis(40_000, 0, 0, 0),
        lhs_offset: 0,
        rhs_offset: 0,
        epilogue: Epilogue::None,
        as_written: false,
    };
    let (batch, depth) = (axis(8, 1, 1, 1), axis(1_000_000, 0, 0, 0));
    let side_by_side = Contraction { batch, columns: vec![], depth, ..banded.clone() };
    for product in [banded, side_by_side].map(Routine::Contract) {
        let error = worst_error(&product, |side, at| [1.0, 0.1 + at as f32 / 100.0][side]);
        assert!(error < 1e-5, "{error} in {product:?}");
    }
}
