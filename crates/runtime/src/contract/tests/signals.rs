//! Winograd's convolution along one axis.

use super::accuracy::{signed, worst_error};
use super::check::check;
use super::{EPILOGUES, pools};
use crate::contract::panels::Signal;
use crate::testing::Random;
use crate::{Axis, Contraction, Element, Epilogue, Operand, Prepacked, Routine, Storage};

/// With channels last, and packed weights.
fn layer(
    [signals, length]: [usize; 2],
    [channels, features]: [usize; 2],
    [taps, dilation]: [usize; 2],
) -> Prepacked {
    let axis = |size, lhs: usize, rhs: usize, out: usize| Axis {
        size,
        lhs: lhs as i64,
        rhs: rhs as i64,
        out: out as i64,
    };
    let padded = length + (taps - 1) * dilation;
    let contraction = Contraction {
        element: Element::F32,
        batch: Vec::new(),
        rows: vec![
            axis(signals, padded * channels, 0, length * features),
            axis(length, channels, 0, features),
        ],
        columns: vec![axis(features, 0, 1, 1)],
        depth: vec![
            axis(taps, dilation * channels, channels * features, 0),
            axis(channels, 1, features, 0),
        ],
        lhs_offset: 0,
        rhs_offset: 0,
        epilogue: Epilogue::None,
        as_written: false,
    };
    let product = Prepacked { contraction, operand: Operand::Rhs, storage: Storage::Plain };
    assert!(Signal::find(&product, 4).is_some(), "too small for the method: {product:?}");
    product
}

/// As many roundings as the direct way may have.
fn bound(terms: usize) -> f64 {
    terms as f64 * f64::from(f32::EPSILON) / 2.0
}

#[test]
fn every_window_and_dilation_with_ragged_sizes() {
    let (mut random, pools) = (Random::new(21), pools());
    // Shorter windows need more channels to repay the transforms.
    let layers = [
        (3, [259, 269]),
        (4, [160, 128]),
        (5, [99, 109]),
        (6, [192, 208]),
        (7, [131, 96]),
        (8, [96, 80]),
        (11, [99, 77]),
        (13, [128, 112]),
    ];
    for (round, (taps, depths)) in layers.into_iter().enumerate() {
        let signals = 1 + round % 3;
        let positions = [signals, 1000 / signals + random.below(40)];
        let mut product = layer(positions, depths, [taps, [3, 1, 2, 5][round % 4]]);
        product.contraction.epilogue = EPILOGUES[round % 4];
        check(&Routine::ContractPacked(product), &pools, &mut random);
    }
}

#[test]
fn an_outlier_spoils_no_window_that_does_not_hold_it() {
    let mut random = Random::new(22);
    for power in (0..28).step_by(5) {
        let window = [random.pick(&[5, 7, 11]), random.pick(&[1, 3])];
        let product = Routine::ContractPacked(layer([1, 650], [96, 80], window));
        let error = worst_error(&product, |side, _| match side {
            0 if random.below(3000) == 0 => 2f32.powi(power),
            1 if power % 2 == 0 => 1.0 + signed(&mut random) / 8.0,
            _ => signed(&mut random),
        });

        assert!(
            error < bound(window[0] * 96),
            "outliers of 2^{power} cause an error of {error} with {window:?}"
        );
    }
}

#[test]
fn silence_and_masked_weights_leave_exact_zeros() {
    let mut random = Random::new(23);
    for (odds, taps) in [([300, 1], 7), ([1, 200], 8), ([10, 10], 11), ([1000, 2], 5)] {
        let product = Routine::ContractPacked(layer([1, 650], [96, 80], [taps, 2]));
        let error = worst_error(&product, |side, _| match random.below(odds[side]) {
            0 => signed(&mut random),
            _ => 0.0,
        });
        assert!(error < bound(taps * 96), "odds of {odds:?} give {error}");
    }
}

#[test]
fn ordinary_data_take_the_method_unless_it_is_ruled_out() {
    // Only its transforms round sums of small integers.
    let (mut random, mut product) = (Random::new(24), layer([1, 650], [96, 80], [7, 1]));
    for as_written in [false, true] {
        product.contraction.as_written = as_written;
        let routine = Routine::ContractPacked(product.clone());
        let error = worst_error(&routine, |_, _| random.pick(&[-3.0, -1.0, 2.0, 5.0]));
        assert_eq!(error == 0.0, as_written, "{error}");
    }
}
