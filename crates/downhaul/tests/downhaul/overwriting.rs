//! No command destroys a file that it reads.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use downhaul::{Tensor, read_tensors, write_tensors};
use tempfile::TempDir;

use crate::command::{downhaul, finish, transcript};
use crate::import::protobuf::{external_initializer, model, node};

const STEP: &str = r#"func.func @main(%x: tensor<2xf32> {downhaul.name = "x"})
    -> (tensor<2xf32> {downhaul.name = "x"}) {
  %w = stablehlo.constant dense_resource<w> : tensor<2xf32>
  %y = stablehlo.add %x, %w : tensor<2xf32>
  return %y : tensor<2xf32>
}"#;

const NEGATE: &str = "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = stablehlo.negate %x : tensor<2xf32>
  return %y : tensor<2xf32>
}";

fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    let path = |name: &str| folder.path().join(name);
    let pair = Tensor::from_slice([2], &[1f32, 2.0]).unwrap();
    fs::write(path("step.mlir"), STEP).unwrap();
    fs::write(path("m.mlir"), NEGATE).unwrap();
    let bytecode = "tests/downhaul/bytecode/fixtures/classic.1.0.0.mlirbc";
    fs::copy(Path::new(env!("CARGO_MANIFEST_DIR")).join(bytecode), path("bytecode.mlir")).unwrap();
    let sum = model(&[node("Add", &["x", "w"], "y")], external_initializer("w", 2, "data.npz"));
    fs::write(path("m.onnx"), sum).unwrap();
    fs::write(path("data.npz"), pair.bytes()).unwrap();
    for (file, name) in [("x.npz", "x"), ("in.weights.safetensors", "arg0"), ("w.npz", "w")] {
        write_tensors(path(file), &[(name.into(), pair.clone())]).unwrap();
    }
    fs::create_dir(path("inner")).unwrap();
    fs::hard_link(path("m.mlir"), path("hard.dhl")).unwrap();
    symlink("m.mlir", path("soft.npz")).unwrap();
    symlink("both.mlir", path("both.weights.safetensors")).unwrap();
    folder
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).ok())).collect()
}

/// Standard input is the file `m.mlir`.
fn run(folder: &Path, line: &str) -> String {
    let mut command = downhaul(folder, &Vec::from_iter(line.split(' ')));
    transcript(&command.stdin(File::open(folder.join("m.mlir")).unwrap()).output().unwrap())
}

#[test]
fn an_output_of_another_kind_is_refused() {
    let folder = folder();
    let before = contents(folder.path());
    for (line, lost) in [
        ("compile m.mlir -o m.mlir", "the program"),
        ("compile m.mlir --emit asm -o inner/../m.mlir", "the program"),
        ("compile m.mlir -o hard.dhl", "the program"),
        ("compile - -o m.mlir", "the program"),
        ("compile step.mlir --weights w.npz -o w.npz", "the weights"),
        ("compile m.onnx --inputs x.npz -o x.npz", "the inputs"),
        ("compile m.onnx --dim n=2 -o data.npz", "external data"),
        ("explain m.mlir -o m.mlir", "the program"),
        ("opt m.mlir --to llvm --plan -o m.mlir", "the program"),
        ("opt m.mlir --stop-after fuse -o m.mlir", "the program"),
        ("opt bytecode.mlir -o bytecode.mlir", "the program"),
        ("import m.onnx --dim n=2 -o m.onnx", "the program"),
        ("import m.onnx --dim n=2 -o data.npz", "external data"),
        (
            "import m.onnx --inputs in.weights.safetensors --storage external -o in.mlir",
            "the inputs",
        ),
        ("import m.onnx --dim n=2 --storage external -o both.mlir", "they are one file"),
        ("run m.mlir --inputs in.weights.safetensors --outputs soft.npz", "the program"),
        ("run m.onnx --inputs x.npz --outputs x.npz", "the inputs"),
        ("run m.onnx --inputs x.npz --outputs data.npz", "external data"),
        ("run step.mlir --inputs x.npz --weights w.npz --outputs w.npz", "the weights"),
        ("bench step.mlir --inputs x.npz --weights w.npz --outputs ./w.npz", "the weights"),
    ] {
        let said = run(folder.path(), line);
        assert!(said.contains(lost) && said.ends_with("exit status: 1\n"), "{line}: {said}");
        assert!(contents(folder.path()) == before, "{line}");
    }
}

#[test]
fn a_text_and_a_state_may_be_renewed_in_place() {
    let folder = folder();
    assert_eq!(run(folder.path(), "opt m.mlir --generic -o m.mlir"), "");
    assert!(
        fs::read_to_string(folder.path().join("m.mlir")).unwrap().contains("\"stablehlo.negate\"")
    );
    for _ in 0..2 {
        assert_eq!(
            run(folder.path(), "run step.mlir --inputs x.npz --weights w.npz --outputs x.npz"),
            ""
        );
    }
    let state = read_tensors(folder.path().join("x.npz")).unwrap();
    assert_eq!(state[0].1.as_slice::<f32>().unwrap(), [3.0, 6.0]);
    let arguments = ["opt", "-", "--to", "llvm", "-o", "/dev/stdout"];
    assert!(finish(&mut downhaul(folder.path(), &arguments), NEGATE.as_bytes()).status.success());
}
