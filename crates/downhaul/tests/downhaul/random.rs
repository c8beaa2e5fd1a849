//! `stablehlo.rng` draws new numbers on each run, and a seed repeats them.

use std::collections::HashSet;

use downhaul::{CompiledProgram, Engine, Executable, Module, Options};

use crate::command::{downhaul, finish, transcript};

const PROGRAM: &str = "func.func @main() -> (tensor<4xi64>, tensor<4xi64>) {
  %low = stablehlo.constant dense<0> : tensor<i64>
  %high = stablehlo.constant dense<4611686018427387904> : tensor<i64>
  %shape = stablehlo.constant dense<4> : tensor<1xi64>
  %0 = stablehlo.rng %low, %high, %shape, distribution = UNIFORM : (tensor<i64>, tensor<i64>, tensor<1xi64>) -> tensor<4xi64>
  %1 = stablehlo.rng %low, %high, %shape, distribution = UNIFORM : (tensor<i64>, tensor<i64>, tensor<1xi64>) -> tensor<4xi64>
  return %0, %1 : tensor<4xi64>, tensor<4xi64>
}";

/// All that three runs draw: natively, on the reference engine, and from a saved program.
fn samples(options: &Options) -> [Vec<i64>; 3] {
    let module = Module::parse(PROGRAM).unwrap();
    let saved = module.precompile(&Options::new()).unwrap().to_bytes().unwrap();
    let executables = [
        module.compile(options),
        module.compile(&options.clone().engine(Engine::Reference)),
        CompiledProgram::from_bytes(saved).unwrap().load(options),
    ];
    executables.map(Result::unwrap).map(|executable: Executable| {
        let outputs = (0..3).flat_map(|_| executable.run(&[]).unwrap());
        outputs.flat_map(|output| output.as_slice::<i64>().unwrap().to_vec()).collect()
    })
}

fn are_distinct(samples: &[i64]) -> bool {
    HashSet::<&i64>::from_iter(samples).len() == samples.len()
}

#[test]
fn no_run_repeats_another() {
    assert!(are_distinct(&samples(&Options::new()).concat()));
}

#[test]
fn a_seed_repeats_the_runs_on_every_engine() {
    let [native, reference, saved] = samples(&Options::new().seed(1));
    assert_eq!([&native, &native], [&reference, &saved]);
    let [next_seed, ..] = samples(&Options::new().seed(2));
    assert!(are_distinct(&[native, next_seed].concat()));
}

#[test]
fn the_command_takes_a_seed() {
    let run = |options: &[&str]| {
        let arguments = [&["run", "-"], options].concat();
        let output = finish(&mut downhaul(".".as_ref(), &arguments), PROGRAM.as_bytes());
        assert!(output.status.success());
        transcript(&output)
    };
    assert_ne!(run(&[]), run(&[]));
    assert_eq!(run(&["--seed", "5"]), run(&["--seed", "5", "--engine", "reference"]));
    assert_eq!(run(&["--compare"]).matches("is the same on both engines").count(), 2);
}
