//! The random ops: their distributions, and when they repeat themselves.

use downhaul::Tensor;

use super::script::Program;
use super::tensor;

const COUNT: usize = 20_000;

/// On each engine, the samples that `nodes` make as `y` from a vector `x` of `value`s.
fn samples(nodes: &str, value: f32) -> Vec<Vec<f32>> {
    let program = Program::new(&[&format!("x: f32[n]; {nodes}; -> y")]);
    for count in [0, 1] {
        let runs = program.run(&[tensor(&[count], &vec![value; count])]);
        assert!(runs.iter().all(|results| results[0].shape() == [count]));
    }
    let runs = program.run(&[tensor(&[COUNT], &[value; COUNT])]);
    runs.iter().map(|results| results[0].as_slice().unwrap().to_vec()).collect()
}

/// Six standard errors leave a sound generator two chances in a billion to fail.
#[track_caller]
fn assert_share(samples: &[f32], test: impl Fn(f32) -> bool, chance: f64) {
    let count = samples.len() as f64;
    let share = samples.iter().filter(|&&sample| test(sample)).count() as f64 / count;
    assert!((share - chance).abs() <= 6.0 * (chance * (1.0 - chance) / count).sqrt(), "{share}");
}

#[test]
fn each_op_has_its_distribution() {
    for found in samples("y = RandomUniformLike(x) low=2.0 high=6.0", 0.0) {
        assert_share(&found, |y| (2.0..6.0).contains(&y), 1.0);
        assert_share(&found, |y| y < 3.0, 0.25);
    }
    for found in samples("y = RandomNormalLike(x) mean=1.0 scale=2.0", 0.0) {
        assert_share(&found, |y| y < 1.0, 0.5);
        assert_share(&found, |y| y > 3.0, 0.158_655);
        assert_share(&found, |y| y < -3.0, 0.022_750);
    }
    for found in samples("y = Bernoulli(x)", 0.3) {
        assert_share(&found, |y| y == 1.0, 0.3);
    }
    for found in samples("y = Dropout(x,0.75,true)", 1.0) {
        assert_share(&found, |y| y == 0.0, 0.75);
        assert_share(&found, |y| y == 0.0 || y == 4.0, 1.0);
    }
    let nodes = "u = Unsqueeze(x,[1]); l = Add(u,[0.0,-inf,1.0986123]); m = Multinomial(l); \
                 s = Squeeze(m,[1]); y = Cast(s) to=1";
    for found in samples(nodes, 500.0) {
        assert_share(&found, |y| y == 0.0, 0.25);
        assert_share(&found, |y| y == 0.0 || y == 2.0, 1.0);
    }
}

#[test]
fn two_nodes_draw_independently() {
    for found in samples("a = RandomNormalLike(x); b = RandomNormalLike(x); y = Mul(a,b)", 0.0) {
        assert_share(&found, |y| y > 0.0, 0.5);
    }
}

#[test]
fn only_a_seed_repeats_a_run_and_never_a_trip() {
    for (seed, repeats) in [("", false), ("seed=1.5", true)] {
        let body = format!("i; go; r = RandomUniform() shape=[4] {seed}; -> go,r");
        let program = Program::new(&["y = Loop(2) body=@0; -> y", &body]);
        let trips = |results: &[Tensor]| results[0].as_slice::<f32>().unwrap().to_vec();
        for (first, second) in program.run(&[]).iter().zip(&program.run(&[])) {
            assert_eq!(first == second, repeats);
            assert_ne!(trips(first)[..4], trips(first)[4..]);
        }
    }
}
