//! The inline elementary functions keep to their documented errors.

use crate::kernel::{Comparison, EXPANSIONS, Kernel, Random, Real};

#[rustfmt::skip]
const EDGES: [f64; 24] = [
    0.0, 5e-324, 1e-310, 1.4e-45, 1e-40, 1.1754944e-38, 1e-20, 0.5, 0.99999994, 1.0, 2.0, 3.0,
    10.05, 88.72283, 88.72284, 103.9, 709.78, 745.1, 262145.0, 1e30, 3.4028234e38, f64::MAX,
    f64::INFINITY, f64::NAN,
];

fn check<T: Real>(op: &str, lanes: usize, bound: f64) {
    let mut comparison = Comparison::<T>::new(op, lanes);
    let edges: Vec<T> = EDGES.iter().flat_map(|&edge| [edge, -edge]).map(T::nearest).collect();
    for &y in &edges {
        comparison.add(&edges, &vec![y; edges.len()]);
    }
    let mut random = Random(lanes as u64);
    comparison.add(&random.reals(12_000), &random.reals(12_000));
    let (error, x, y) = comparison.worst;
    assert!(error <= bound, "{op}({x:e}, {y:e}) in {lanes} x {} is {error} ULPs off", T::NAME);
}

#[test]
fn errors_are_within_their_bounds() {
    for &(op, single, double) in EXPANSIONS {
        for lanes in [1, 3, 16] {
            check::<f32>(op, lanes, single);
            double.into_iter().for_each(|bound| check::<f64>(op, lanes, bound));
        }
    }
}

#[test]
fn round_results_are_exact() {
    let cases: [(_, f32, f32, f32); 9] = [
        ("exp", 0.0, 0.0, 1.0),
        ("exp", -1e30, 0.0, 0.0),
        ("cos", 0.0, 0.0, 1.0),
        ("tanh", 20.0, 0.0, 1.0),
        ("erf", -5.0, 0.0, -1.0),
        ("erfc", 0.0, 0.0, 1.0),
        ("powf", -3.0, 5.0, -243.0),
        ("powf", 2.0, -10.0, 1.0 / 1024.0),
        ("cbrt", -27.0, 0.0, -3.0),
    ];
    for (op, x, y, expected) in cases {
        let mut found = [f32::NAN];
        Kernel::new(op, 1, true).run(&[x], &[y], &mut found);
        assert_eq!(found, [expected], "{op}({x}, {y})");
    }
}

fn check_powers_of_two<T: Real>(exponents: std::ops::RangeInclusive<i32>) {
    let whole: Vec<T> = exponents.clone().map(|n| T::nearest(n.into())).collect();
    let powers: Vec<T> = exponents.map(|n| T::nearest(f64::from(n).exp2())).collect();
    for (op, operands, expected) in [("exp2", &whole, &powers), ("log2", &powers, &whole)] {
        let mut found = operands.clone();
        Kernel::new(op, 1, true).run(operands, operands, &mut found);
        assert!(found == *expected, "{op} in {}", T::NAME);
    }
}

#[test]
fn every_power_of_two_is_exact() {
    check_powers_of_two::<f32>(-149..=127);
    check_powers_of_two::<f64>(-1074..=1023);
}

#[test]
fn a_huge_angle_does_not_change_its_neighbours() {
    let kernel = Kernel::<f32>::new("sin", 4, true);
    let angles: Vec<f32> = (0..4000).map(|index| index as f32 / 7.0).collect();
    let mixed = angles.iter().zip(0..).map(|(&x, index)| if index % 4 == 0 { 1e20 } else { x });
    let (mut alone, mut beside) = (vec![0.0; 4000], vec![0.0; 4000]);
    kernel.run(&angles, &angles, &mut alone);
    kernel.run(&mixed.collect::<Vec<_>>(), &angles, &mut beside);
    assert!((0..4000).all(|index| index % 4 == 0 || alone[index] == beside[index]));
}
