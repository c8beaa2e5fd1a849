//! Programs that run on files of inputs and weights.

use std::fs;
use std::path::Path;

use downhaul::{Tensor, read_tensors, write_tensors};
use downhaul_reference::Difference;
use expect_test::expect;
use tempfile::TempDir;

use crate::command::{downhaul, finish, transcript};

const AFFINE: &str = r#"util.global private @w = #flow.parameter.named<"model"::"scale"> : tensor<1x2xf32>
func.func @main(%x: tensor<1x2xf32> {downhaul.name = "x"}) -> (tensor<1x2xf32> {downhaul.name = "y"}) {
  %w = util.global.load @w : tensor<1x2xf32>
  %b = stablehlo.constant dense_resource<bias> : tensor<1x2xf32>
  %scaled = stablehlo.multiply %x, %w : tensor<1x2xf32>
  %y = stablehlo.add %scaled, %b : tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}
{-# dialect_resources: { builtin: { bias: "0x040000000000803F00000040" } } #-}
"#;

struct Folder(TempDir);

impl Folder {
    /// Holds `affine.mlir`, with `x.npz` and `w.safetensors` to run it on.
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::write(folder.0.path().join("affine.mlir"), AFFINE).unwrap();
        folder.save("x.npz", "x", Tensor::from_slice([1, 2], &[3f32, 4.0]).unwrap());
        folder.save("w.safetensors", "scale", Tensor::from_slice([2], &[10f32, 100.0]).unwrap());
        folder
    }

    fn save(&self, file: &str, name: &str, tensor: Tensor) {
        write_tensors(self.0.path().join(file), &[(name.into(), tensor)]).unwrap();
    }

    /// A `.safetensors` file with two `f32` under `name`, and a tensor of 4 bits under `other`.
    fn save_mixed(&self, file: &str, name: &str, other: &str) {
        let header = format!(
            r#"{{"{other}": {{"dtype": "F4", "shape": [2], "data_offsets": [0, 1]}},
                "{name}": {{"dtype": "F32", "shape": [1, 2], "data_offsets": [1, 9]}}}}"#
        );
        let (length, data) =
            ((header.len() as u64).to_le_bytes(), [3f32, 4.0].map(f32::to_le_bytes));
        let bytes = [&length, header.as_bytes(), &[0], data.as_flattened()].concat();
        fs::write(self.0.path().join(file), bytes).unwrap();
    }

    fn run(&self, arguments: &str) -> String {
        let arguments: Vec<&str> = arguments.split(' ').collect();
        transcript(&finish(&mut downhaul(self.0.path(), &arguments), b""))
    }
}

#[test]
fn the_example_gives_the_results_of_xla_on_both_engines() {
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/digits");
    let expected = read_tensors(example.join("expected.safetensors")).unwrap();
    for engine in ["native", "reference"] {
        let directory = tempfile::tempdir().unwrap();
        let outputs = directory.path().join("out.npz");
        let arguments = ["run", "model.mlir", "--inputs", "inputs.safetensors", "--engine", engine];
        let mut command = downhaul(&example, &arguments);
        assert_eq!(transcript(&finish(command.arg("--outputs").arg(&outputs), b"")), "");
        let found = read_tensors(outputs).unwrap();
        for (name, expected) in &expected {
            let (_, found) = found.iter().find(|(found, _)| found == name).unwrap();
            assert!(Difference::between(found, expected).is_none_or(|worst| worst.distance < 1e-5));
        }
    }
}

#[test]
fn weights_come_from_a_file_and_from_resources() {
    let folder = Folder::new();
    for engine in ["native", "reference"] {
        let arguments =
            format!("run affine.mlir --inputs x.npz --weights w.safetensors --engine {engine}");
        assert_eq!(folder.run(&arguments), "y: tensor<1x2xf32> [31.0, 402.0]\n");
    }
}

#[test]
fn a_missing_or_wrong_weight_is_named() {
    let folder = Folder::new();
    expect![[r#"
        --- stderr
        error[weight]: weight `scale`: expected tensor<1x2xf32>, found nothing
         --> affine.mlir:3:8
          |
        3 |   %w = util.global.load @w : tensor<1x2xf32>
          |        ^^^^^^^^^^^^^^^^
          |
          = note: no weights were given; `--weights` names a file of them
        --- exit status: 1
    "#]]
    .assert_eq(&folder.run("run affine.mlir --inputs x.npz"));
    folder.save("w.safetensors", "scale", Tensor::from_slice([2, 1], &[1f32, 2.0]).unwrap());
    expect![[r#"
        --- stderr
        error[weight]: weight `scale`: expected tensor<1x2xf32>, found tensor<2x1xf32>
         --> affine.mlir:3:8
          |
        3 |   %w = util.global.load @w : tensor<1x2xf32>
          |        ^^^^^^^^^^^^^^^^
        --- exit status: 1
    "#]]
    .assert_eq(&folder.run("run affine.mlir --inputs x.npz --weights w.safetensors"));
}

#[test]
fn a_missing_wrong_or_truncated_input_is_named() {
    let folder = Folder::new();
    let run = || folder.run("run affine.mlir --inputs in.safetensors --weights w.safetensors");
    folder.save("in.safetensors", "z", Tensor::from_slice([1, 2], &[1f32, 2.0]).unwrap());
    expect![[r#"
        --- stderr
        error[input]: input `x`: expected tensor<1x2xf32>, found nothing
         |
         = note: in.safetensors holds `z`
        --- exit status: 1
    "#]]
    .assert_eq(&run());
    folder.save("in.safetensors", "arg0", Tensor::from_slice([2], &[1f64, 2.0]).unwrap());
    expect![[r#"
        --- stderr
        error[input]: input `x`: expected tensor<1x2xf32>, found tensor<2xf64>
        --- exit status: 1
    "#]]
    .assert_eq(&run());
    let path = folder.0.path().join("in.safetensors");
    let whole = fs::read(&path).unwrap();
    fs::write(path, &whole[..whole.len() - 3]).unwrap();
    expect![[r#"
        --- stderr
        error[file]: cannot read in.safetensors: tensor "arg0": the file is truncated: expected 16 bytes of data for tensor<2xf64>, found 13
        --- exit status: 1
    "#]].assert_eq(&run());
}

#[test]
fn a_tensor_that_is_left_over_among_positional_inputs_is_an_error() {
    let folder = Folder::new();
    assert_eq!(folder.run("compile affine.mlir --weights w.safetensors -o affine.dhl"), "");
    let x = Tensor::from_slice([1, 2], &[3f32, 4.0]).unwrap();
    for (file, names) in [("in.npz", ["arr_0", "arr_1"]), ("in.safetensors", ["arg0", "arg1"])] {
        write_tensors(folder.0.path().join(file), &names.map(|name| (name.into(), x.clone())))
            .unwrap();
        for command in [
            "run affine.mlir",
            "run affine.dhl",
            "bench affine.mlir",
            "explain affine.mlir",
            "compile affine.mlir -o other.dhl",
        ] {
            let said = folder.run(&format!("{command} --weights w.safetensors --inputs {file}"));
            assert!(said.contains(names[1]) && said.contains("keep_unused"), "{command}: {said}");
            assert!(said.ends_with("exit status: 1\n"), "{command}: {said}");
        }
    }
}

#[test]
fn a_tensor_of_an_unsupported_type_is_refused_only_if_it_is_used() {
    let folder = Folder::new();
    let run = |[x, other_input]: [&str; 2], [w, other_weight]: [&str; 2]| {
        folder.save_mixed("in.safetensors", x, other_input);
        folder.save_mixed("w.safetensors", w, other_weight);
        folder.run("run affine.mlir --inputs in.safetensors --weights w.safetensors")
    };
    expect![[r#"
        y: tensor<1x2xf32> [10.0, 18.0]
        --- stderr
        warning[input]: @main has no argument for `note`
        --- stderr
        error[file]: cannot read in.safetensors: tensor "x": expected numbers of at least one byte, found F4
        --- exit status: 1
        --- stderr
        warning[input]: @main has no argument for `note`
        error[file]: cannot read w.safetensors: tensor "scale": expected numbers of at least one byte, found F4
         --> affine.mlir:3:8
          |
        3 |   %w = util.global.load @w : tensor<1x2xf32>
          |        ^^^^^^^^^^^^^^^^
        --- exit status: 1
    "#]].assert_eq(
        &[
            run(["arg0", "note"], ["scale", "packed"]),
            run(["note", "x"], ["scale", "packed"]),
            run(["x", "note"], ["packed", "scale"]),
        ]
        .concat(),
    );
}

#[test]
fn a_weight_that_the_program_holds_is_not_silently_preferred() {
    let folder = Folder::new();
    let run = |bias: [f32; 2]| {
        let weights = [("scale", [10.0, 100.0]), ("bias", bias)];
        let weights =
            weights.map(|(name, it)| (name.into(), Tensor::from_slice([2], &it).unwrap()));
        write_tensors(folder.0.path().join("w.npz"), &weights).unwrap();
        folder.run("run affine.mlir --inputs x.npz --weights w.npz")
    };
    assert_eq!(run([1.0, 2.0]), "y: tensor<1x2xf32> [31.0, 402.0]\n");
    assert!(
        run([1.0, 3.0]).contains("error[weight]: weight `bias`: the one that was given is not")
    );
}

#[test]
fn bench_reports_consistent_times_and_saves_its_last_results() {
    let folder = Folder::new();
    let report = folder.run(
        "bench affine.mlir --inputs x.npz --weights w.safetensors --outputs y.npz --format json",
    );
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    let figure = |key: &str| report[key].as_f64().unwrap();
    assert!(0.0 < figure("compile_ms") && figure("compile_ms") < figure("first_result_ms"));
    assert!(figure("min_ms") <= figure("median_ms") && figure("runs") >= 3.0);
    let saved = read_tensors(folder.0.path().join("y.npz")).unwrap();
    assert_eq!(saved[0].1.as_slice::<f32>().unwrap(), [31.0, 402.0]);
}
