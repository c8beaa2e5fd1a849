//! The command line on `.json` and `.onnx` files.

use std::fs;
use std::path::Path;

use downhaul::write_tensors;
use expect_test::expect;
use tempfile::TempDir;

use super::protobuf::{external_initializer, model, node};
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

fn session(folder: &Path, commands: &[&str]) -> String {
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
    expect![[""]].assert_eq(&session(folder.path(), &commands));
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
    expect![[""]].assert_eq(&session(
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
    expect![[""]].assert_eq(&session(folder.path(), &commands));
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
    expect![[""]].assert_eq(&session(folder.path(), &commands));
}

#[test]
fn an_onnx_model_is_refused_with_every_cause() {
    let folder = folder();
    let nodes = [
        node("NonZero", &["x"], "found"),
        node("Reshape", &["x", "x"], "flat"),
        node("Add", &["found", "w"], "y"),
    ];
    fs::create_dir(folder.path().join("inner")).unwrap();
    let bytes = model(&nodes, external_initializer("w", 2, "../w.safetensors"));
    fs::write(folder.path().join("inner/m.onnx"), &bytes).unwrap();
    fs::write(folder.path().join("cut.onnx"), &bytes[..40]).unwrap();
    expect![[""]]
        .assert_eq(&session(folder.path(), &["check inner/m.onnx --dim n=2", "check cut.onnx"]));
}
