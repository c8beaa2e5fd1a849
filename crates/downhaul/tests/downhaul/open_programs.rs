//! Programs with open dimensions, as the library and the commands offer them.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fs, thread};

use downhaul::{CompiledProgram, Engine, Executable, Module, Options, Tensor, write_tensors};
use expect_test::expect;

use crate::command::{downhaul, finish, transcript};

/// The sum of two lists, and then that twice over.
const TWICE: &str = r#"
func.func @main(%x: tensor<{n}xi32> {downhaul.name = "x"}, %y: tensor<{n}xi32> {downhaul.name = "y"})
    -> tensor<{2 * n}xi32> {
  %sum = stablehlo.add %x, %y : tensor<{n}xi32>
  %twice = stablehlo.concatenate %sum, %sum, dim = 0
    : (tensor<{n}xi32>, tensor<{n}xi32>) -> tensor<{2 * n}xi32>
  return %twice : tensor<{2 * n}xi32>
}"#;

/// As many zeros as its input says.
const ZEROS: &str = r#"
func.func @main(%length: tensor<1xi64> {downhaul.name = "length"}) -> tensor<?xi32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %zeros = stablehlo.dynamic_broadcast_in_dim %zero, %length, dims = []
    : (tensor<i32>, tensor<1xi64>) -> tensor<?xi32>
  return %zeros : tensor<?xi32>
}"#;

/// Compiled, interpreted, and saved and loaded.
fn executables(text: &str) -> [Executable; 3] {
    let (module, options) = (Module::parse(text).unwrap(), Options::new());
    let saved = module.precompile(&options).unwrap().to_bytes().unwrap();
    [
        module.compile(&options),
        module.compile(&options.clone().engine(Engine::Reference)),
        CompiledProgram::from_bytes(saved).unwrap().load(&options),
    ]
    .map(Result::unwrap)
}

fn list(values: impl IntoIterator<Item = i32>) -> Tensor {
    let values = Vec::from_iter(values);
    Tensor::from_slice([values.len()], &values).unwrap()
}

fn length(length: i64) -> Tensor {
    Tensor::from_slice([1], &[length]).unwrap()
}

#[test]
fn one_executable_takes_every_size_and_resizes_its_outputs() {
    for twice in executables(TWICE) {
        let x = &twice.signature().inputs()[0];
        assert_eq!((x.open_dimension(0), &*x.to_string()), (Some("n"), "tensor<?xi32>"));
        let mut outputs = twice.allocate_outputs().unwrap();
        for count in [3, 0, 1, 9000, 17] {
            let inputs = [list(0..count), list(0..count)];
            let expected = [list((0..2 * count).map(|at| 2 * (at % count)))];
            let earlier = (outputs.clone(), outputs[0].bytes().to_vec());
            twice.run_into(&inputs, &mut outputs).unwrap();
            assert_eq!([&outputs, &twice.run(&inputs).unwrap()], [&expected; 2]);
            assert_eq!(earlier.0[0].bytes(), earlier.1);
        }
    }
}

#[test]
fn sizes_that_do_not_fit_are_refused() {
    for twice in executables(TWICE) {
        let mut out = [0; 16];
        let refusals = [
            twice.run(&[list(0..2), list(0..3)]).unwrap_err(),
            twice.run(&[list(0..1), length(1)]).unwrap_err(),
            twice.run_buffers(&[&[0; 8], &[0; 8]], &mut [&mut out]).unwrap_err(),
        ];
        expect![[r#"
            `n` is 2 in dimension 0 of input `x`, but 3 in dimension 0 of input `y`
            input `y`: expected tensor<?xi32>, found tensor<1xi64>
            input `x`: tensor<?xi32> has open dimensions, so it must be passed with its shape"#]]
        .assert_eq(&refusals.each_ref().map(|error| error.diagnostics()[0].message()).join("\n"));
    }
}

#[test]
fn a_size_from_data_that_no_memory_holds_is_an_error() {
    for zeros in executables(ZEROS) {
        for count in [-1, 1 << 45, i64::MAX] {
            assert!(zeros.run(&[length(count)]).is_err(), "{count}");
        }
        assert_eq!(zeros.run(&[length(2)]).unwrap(), [list([0, 0])]);
    }
}

#[test]
fn another_thread_stops_an_endless_run() {
    let endless = "func.func @main(%x: tensor<f32>) -> tensor<f32> {
      %y = stablehlo.while(%h = %x) : tensor<f32> cond {
        %more = stablehlo.compare LE, %h, %x : (tensor<f32>, tensor<f32>) -> tensor<i1>
        stablehlo.return %more : tensor<i1>
      } do {
        %next = stablehlo.cosine %h : tensor<f32>
        stablehlo.return %next : tensor<f32>
      }
      return %y : tensor<f32>
    }";
    let endless = Module::parse(endless).unwrap().compile(&Options::new()).unwrap();
    let (two, stop) = ([Tensor::from_slice([], &[2.0f32]).unwrap()], AtomicBool::new(false));
    let outcome = thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(Duration::from_millis(20));
            stop.store(true, Relaxed);
        });
        endless.run_until(&two, &mut endless.allocate_outputs().unwrap(), &stop)
    });
    assert_eq!(outcome.unwrap_err().diagnostics()[0].code(), "interrupted");
}

#[test]
fn the_commands_keep_dimensions_open() {
    let directory = tempfile::tempdir().unwrap();
    let path = |name: &str| directory.path().join(name);
    fs::write(path("twice.mlir"), TWICE).unwrap();
    fs::write(path("zeros.mlir"), ZEROS).unwrap();
    for (file, [x, y]) in [("one.npz", [1, 1]), ("two.npz", [2, 2]), ("odd.npz", [2, 1])] {
        write_tensors(path(file), &[("x".into(), list(1..=x)), ("y".into(), list(1..=y))]).unwrap();
    }
    write_tensors(path("three.npz"), &[("length".into(), length(3))]).unwrap();
    let command = |line: &str| {
        let mut command = downhaul(directory.path(), &Vec::from_iter(line.split(' ')));
        transcript(&finish(command.env("DOWNHAUL_GUARD", "end"), &[]))
    };
    let lines = [
        "compile twice.mlir -o twice.dhl",
        "run twice.dhl --inputs one.npz",
        "run twice.dhl --inputs two.npz",
        "run twice.dhl --inputs odd.npz",
        "run zeros.mlir --inputs three.npz",
    ];
    expect![[r#"
        $ compile twice.mlir -o twice.dhl
        $ run twice.dhl --inputs one.npz
        result0: tensor<2xi32> [2, 2]
        $ run twice.dhl --inputs two.npz
        result0: tensor<4xi32> [2, 4, 2, 4]
        $ run twice.dhl --inputs odd.npz
        --- stderr
        error[input]: `n` is 2 in dimension 0 of input `x`, but 1 in dimension 0 of input `y`
        --- exit status: 1
        $ run zeros.mlir --inputs three.npz
        result0: tensor<3xi32> [0, 0, 0]
    "#]]
    .assert_eq(&lines.map(|line| format!("$ {line}\n{}", command(line))).concat());
    assert!(command("explain twice.dhl").contains("x: tensor<?xi32> (n)"));
    assert!(command("bench twice.dhl --inputs two.npz --seconds 0").contains("the median of 3"));
}
