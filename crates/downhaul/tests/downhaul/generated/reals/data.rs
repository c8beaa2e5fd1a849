//! The numbers in an argument.

use std::f64::consts::TAU;

use crate::generated::generator::Generator;
use crate::generated::recipe::Random;

/// Divisors whose reciprocals are inexact, but for the last two.
pub const DIVISORS: [f64; 8] = [41.0, 14.0, 3.0, 49.0, 0.1, -7.0, 8.0, 0.25];

/// Draws the element at a position.
type Kind = fn(&mut Random, i64) -> f64;

const KINDS: &[Kind] = &[
    |random, _| normal(random),
    |random, _| normal(random),
    // Far from zero, and all alike: roundings lean one way.
    |random, _| 100.0 + uniform(random),
    |_, _| 0.1,
    // A wide range.
    |random, _| normal(random) * 10f64.powf(12.0 * uniform(random) - 8.0),
    // Neighbours nearly cancel.
    |random, at| (1000.0 + uniform(random)) * if at % 2 == 0 { 1.0 } else { -1.0 },
    // Equal elements, and quotients that are whole or halfway.
    |random, _| (random.below(400) as f64 - 200.0) * DIVISORS[random.below(2) as usize] / 2.0,
    // Outliers.
    |random, _| match random.below(1000) {
        0 => 10f64.powi(1 + random.below(8) as i32),
        _ => normal(random),
    },
    // Sparse, by elements and by stretches.
    |random, _| if random.below(10) == 0 { normal(random) } else { 0.0 },
    |random, at| if Random(at as u64 / 64).below(10) == 0 { normal(random) } else { 0.0 },
];

pub fn numbers(g: &mut Generator, count: i64) -> impl Iterator<Item = f64> + use<> {
    let (kind, is_positive) = (g.choose(KINDS), g.one_in(4));
    let scale = g.choose(&[1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1e-6, 1e10]);
    let mut random = Random(g.below(1 << 16) as u64);
    let numbers = (0..count).map(move |at| scale * kind(&mut random, at));
    numbers.map(move |number| if is_positive { number.abs() } else { number })
}

fn uniform(random: &mut Random) -> f64 {
    (random.below(1 << 52) + 1) as f64 / (1u64 << 52) as f64
}

fn normal(random: &mut Random) -> f64 {
    (-2.0 * uniform(random).ln()).sqrt() * (TAU * uniform(random)).cos()
}
