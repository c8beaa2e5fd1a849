//! The command line on `.json` and `.onnx` files.

use std::fs;
use std::path::Path;

use downhaul::write_tensors;
use expect_test::expect;
use tempfile::TempDir;

use super::protobuf::{external_initializer, field, model, node, number};
use super::tensor;
use crate::command::{downhaul, finish, transcript};

/// A folder with a vector `x` in `in.safetensors` and a vector `w` in `w.safetensors`.
fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    for (file, name, values) in [("in", "x", [1.0, 2.0]), ("w", "w", [10.0, 30.0])] {
        let path = folder.path().join(format!("{file}.safetensors"));
        write_tensors(path, &[(name.into(), tensor(&[2], &values))]).unwrap();
    }
    folder
}

fn transcripts(folder: &Path, commands: &[&str]) -> String {
    let run = |command: &&str| {
        let arguments = Vec::from_iter(command.split(' '));
        format!("$ {command}\n{}", transcript(&finish(&mut downhaul(folder, &arguments), &[])))
    };
    commands.iter().map(run).collect()
}

/// An id, an op, and each edge's source and target port.
type JsonNode<'a> = (&'a str, &'a str, &'a [(&'a str, usize)]);

/// Saves a graph of these nodes, `x` and `w` as `g.json`.
fn save_graph(folder: &Path, nodes: &[JsonNode<'_>]) {
    let edge = |(source, port): &(&str, usize)| {
        format!(r#"{{"sourceNodeId": "{source}", "targetNodeInputId": "{port}"}}"#)
    };
    let node = |(id, op, edges): &JsonNode<'_>| {
        let edges = Vec::from_iter(edges.iter().map(edge)).join(",");
        format!(r#"{{"id": "{id}", "label": "{op}", "incomingEdges": [{edges}]}}"#)
    };
    let source = |(id, op)| {
        let attrs = format!(
            r#"{{"key": "__tensor_tag", "value": "{id}"}}, {{"key": "tensor_shape", "value": "fp32[2]"}}"#
        );
        format!(
            r#"{{"id": "{id}", "label": "{op}", "outputsMetadata": [{{"id": "0", "attrs": [{attrs}]}}]}}"#
        )
    };
    let all =
        Vec::from_iter(nodes.iter().map(node).chain([("x", "input"), ("w", "weight")].map(source)));
    let text = format!("\u{feff}{{\"graphs\": [{{\"nodes\": [{}]}}]}}", all.join(",\r\n"));
    fs::write(folder.join("g.json"), text).unwrap();
}

#[test]
fn operands_go_by_port_and_weights_by_name() {
    let folder = folder();
    save_graph(folder.path(), &[("d", "sub", &[("x", 1), ("w", 0)])]);
    let commands = [
        "run g.json --inputs in.safetensors --weights w.safetensors",
        "import g.json",
        "import g.json --weights w.safetensors --storage external -o g.mlir",
        "run g.mlir --inputs in.safetensors --weights w.safetensors",
    ];
    expect![[r#"
        $ run g.json --inputs in.safetensors --weights w.safetensors
        result0: tensor<2xf32> [9.0, 28.0]
        $ import g.json
        --- stderr
        error[weight]: node `w` (weight): no value was given for the weight `w`
         |
         = note: nodes blocked behind the above: 1
        --- exit status: 1
        $ import g.json --weights w.safetensors --storage external -o g.mlir
        $ run g.mlir --inputs in.safetensors --weights w.safetensors
        result0: tensor<2xf32> [9.0, 28.0]
    "#]]
    .assert_eq(&transcripts(folder.path(), &commands));
}

#[test]
fn a_malformed_graph_writes_nothing() {
    let folder = folder();
    save_graph(
        folder.path(),
        &[
            ("a", "add", &[("x", 0), ("x", 0)]),
            ("b", "exp", &[("c", 0)]),
            ("c", "exp", &[("b", 0)]),
        ],
    );
    expect![[r#"
        $ import g.json --weights w.safetensors --lenient -o g.mlir
        --- stderr
        error[import.operand]: node `a` (add): two edges lead to operand 0
        error[import.graph]: node `c` (exp): it depends on itself, through `b`, `c`
         |
         = note: nodes blocked behind the above: 1
        --- exit status: 1
    "#]]
    .assert_eq(&transcripts(
        folder.path(),
        &["import g.json --weights w.safetensors --lenient -o g.mlir"],
    ));
    assert!(!folder.path().join("g.mlir").exists());
}

#[test]
fn a_lenient_import_keeps_positions_and_cannot_run() {
    let folder = folder();
    save_graph(folder.path(), &[("a", "sub", &[("gone", 0), ("x", 1)]), ("b", "exp", &[("a", 0)])]);
    let commands = [
        "import g.json --weights w.safetensors --lenient -o g.mlir",
        "opt g.mlir",
        "run g.mlir --inputs in.safetensors",
    ];
    expect![[r#"
        $ import g.json --weights w.safetensors --lenient -o g.mlir
        --- stderr
        warning[import.operand]: node `a` (sub): operand 0 is output 0 of node `gone`, which does not exist
         |
         = note: nodes blocked behind the above: 1
        $ opt g.mlir
        module {
          func.func @main(%arg0: tensor<2xf32> {downhaul.name = "x"}) -> !stablehlo.token {
            %0 = stablehlo.custom_call @downhaul.unconverted.absent() {backend_config = "a", has_side_effect = true} : () -> !stablehlo.token
            %1 = stablehlo.custom_call @downhaul.unconverted.sub(%0, %arg0) {backend_config = "a", has_side_effect = true} : (!stablehlo.token, tensor<2xf32>) -> !stablehlo.token
            %2 = stablehlo.custom_call @downhaul.unconverted.exp(%1) {backend_config = "b", has_side_effect = true} : (!stablehlo.token) -> !stablehlo.token
            return %2 : !stablehlo.token
          }
        }
        $ run g.mlir --inputs in.safetensors
        --- stderr
        error[import]: this is a placeholder for `absent`, which was not converted
         --> g.mlir:3:10
          |
        3 |     %0 = stablehlo.custom_call @downhaul.unconverted.absent() {backend_config = "a", has_side_effect = true} : () -> !stablehlo.token...
          |          ^^^^^^^^^^^^^^^^^^^^^
          |
          = note: from a
          = note: a lenient import is only for reading
        --- exit status: 1
    "#]].assert_eq(&transcripts(folder.path(), &commands));
}

#[test]
fn an_onnx_model_takes_its_sizes_and_folds_its_shapes() {
    let folder = folder();
    let nodes = [
        node("Shape", &["x"], "shape"),
        node("Expand", &["w", "shape"], "wide"),
        node("Twice", &["x"], "doubled"),
        node("Add", &["doubled", "wide"], "y"),
    ];
    fs::write(folder.path().join("m.onnx"), model(&nodes, external_initializer("w", 2, "w.bin")))
        .unwrap();
    fs::write(folder.path().join("w.bin"), tensor(&[2], &[0.5, 0.25]).bytes()).unwrap();
    let commands = [
        "run m.onnx --inputs in.safetensors",
        "check m.onnx",
        "check m.onnx --dim n=3",
        "import m.onnx --dim n=2 --storage external -o m.mlir",
        "run m.mlir --inputs in.safetensors --weights m.weights.safetensors",
    ];
    expect![[r#"
        $ run m.onnx --inputs in.safetensors
        y: tensor<2xf32> [2.5, 4.25]
        $ check m.onnx
        $ check m.onnx --dim n=3
        --- stderr
        error[import]: node `wide` (onnx.Expand): the shapes [[2], [3]] do not broadcast
         |
         = note: nodes blocked behind the above: 1
        --- exit status: 1
        $ import m.onnx --dim n=2 --storage external -o m.mlir
        --- stderr
        the program needs `--weights m.weights.safetensors`
        $ run m.mlir --inputs in.safetensors --weights m.weights.safetensors
        y: tensor<2xf32> [2.5, 4.25]
    "#]]
    .assert_eq(&transcripts(folder.path(), &commands));
}

#[test]
fn an_onnx_model_is_refused_with_every_cause() {
    let folder = folder();
    let nodes = [
        node("Strange", &["x"], "found"),
        node("Reshape", &["x", "x"], "flat"),
        node("Sum", &["found", "flat", "w"], "y"),
    ];
    fs::create_dir(folder.path().join("inner")).unwrap();
    let bytes = model(&nodes, external_initializer("w", 2, "../w.safetensors"));
    fs::write(folder.path().join("inner/m.onnx"), &bytes).unwrap();
    fs::write(folder.path().join("cut.onnx"), &bytes[..40]).unwrap();
    expect![[r#"
        $ check inner/m.onnx --dim n=2
        --- stderr
        error[import]: node `w` (onnx.Constant): `../w.safetensors` lies outside the model's folder
        error[unknown-op]: node `found` (onnx.Strange): this op is not supported (1 in the graph); did you mean `onnx.Range`?
        error[import]: node `flat` (onnx.Reshape): expected integers, found tensor<2xf32>
         |
         = note: nodes blocked behind the above: 1
        --- exit status: 1
        $ check cut.onnx
        --- stderr
        error[syntax.graph]: not an ONNX model: failed to decode Protobuf message: Model.graph: buffer underflow
        --- exit status: 1
    "#]]
        .assert_eq(&transcripts(folder.path(), &["check inner/m.onnx --dim n=2", "check cut.onnx"]));
}

#[test]
fn an_import_notices_other_weights_and_inputs_that_are_left_over() {
    let folder = folder();
    save_graph(folder.path(), &[("d", "sub", &[("x", 1), ("w", 0)])]);
    let named = |name: &str| (name.to_owned(), tensor(&[2], &[5.0, 6.0]));
    write_tensors(folder.path().join("tuned.npz"), &[named("w")]).unwrap();
    write_tensors(folder.path().join("two.npz"), &[named("arr_0"), named("arr_1")]).unwrap();
    let commands = [
        "import g.json --weights w.safetensors -o g.mlir",
        "run g.mlir --inputs in.safetensors --weights w.safetensors",
        "run g.mlir --inputs in.safetensors --weights tuned.npz",
        "import g.json --weights w.safetensors --inputs two.npz",
    ];
    expect![[r#"
        $ import g.json --weights w.safetensors -o g.mlir
        $ run g.mlir --inputs in.safetensors --weights w.safetensors
        result0: tensor<2xf32> [9.0, 28.0]
        $ run g.mlir --inputs in.safetensors --weights tuned.npz
        --- stderr
        error[weight]: weight `w`: the one that was given is not the one that the program holds
         --> g.mlir:3:10
          |
        3 |     %0 = stablehlo.constant {downhaul.name = "w"} dense<[10.0, 30.0]> : tensor<2xf32> loc("w")
          |          ^^^^^^^^^^^^^^^^^^
          |
          = note: from w
          = note: export or import the program again with these weights
        --- exit status: 1
        $ import g.json --weights w.safetensors --inputs two.npz
        --- stderr
        error[input]: the model has no argument for `arr_1`
         |
         = note: JAX drops the arguments that a function does not use, which shifts the later ones; lower it with `jax.jit(f, keep_unused=True)`
        --- exit status: 1
    "#]].assert_eq(&transcripts(folder.path(), &commands));
}

#[test]
fn strings_refuse_an_onnx_model_only_if_it_uses_them() {
    let folder = folder();
    let labels =
        field(5, [number(1, 1), number(2, 8), field(6, "cat"), field(8, "labels")].concat());
    for (operand, said) in [("x", "[1.0, 2.0]"), ("labels", "strings are not supported")] {
        let bytes = model(&[node("Identity", &[operand], "y")], labels.clone());
        fs::write(folder.path().join("m.onnx"), bytes).unwrap();
        assert!(transcripts(folder.path(), &["run m.onnx --inputs in.safetensors"]).contains(said));
    }
}
