//! What SKaiNET's tracer writes, beyond the parameters of its ops.

use std::path::Path;

use downhaul::{Engine, Module, Options};
use serde_json::{Value, json};

use crate::command::{downhaul, finish};

fn output(shape: &[usize]) -> Value {
    json!({"id": "0", "attrs": [{"key": "tensor_shape", "value": format!("FP32{shape:?}")}]})
}

/// The shape of the node's result, or why it is refused.
fn outcome(
    op: &str,
    shapes: &[&[usize]],
    params: &[(&str, &str)],
    declared: Option<&[usize]>,
) -> Result<Vec<usize>, String> {
    let (mut nodes, mut edges) = (Vec::new(), Vec::new());
    for (at, shape) in shapes.iter().enumerate() {
        let id = at.to_string();
        nodes.push(json!({"id": id, "label": "input", "outputsMetadata": [output(shape)]}));
        edges.push(json!({"sourceNodeId": id, "targetNodeInputId": id}));
    }
    let attrs = Vec::from_iter(params.iter().map(|(key, it)| json!({"key": key, "value": it})));
    let outputs = Vec::from_iter(declared.map(output));
    nodes.push(json!({
        "id": "node", "label": op, "attrs": attrs, "incomingEdges": edges, "outputsMetadata": outputs
    }));
    let graph = json!({"graphs": [{"nodes": nodes}]}).to_string();
    let imported = finish(&mut downhaul(Path::new("."), &["import", "-"]), graph.as_bytes());
    if !imported.status.success() {
        return Err(String::from_utf8(imported.stderr).unwrap());
    }
    let module = Module::parse(String::from_utf8(imported.stdout).unwrap()).unwrap();
    let executable = module.compile(&Options::new().engine(Engine::Reference)).unwrap();
    Ok(executable.signature().outputs()[0].ty().shape.clone())
}

#[test]
fn notes_are_checked() {
    let (rows, image): (&[&[usize]], &[&[usize]]) =
        (&[&[2, 2], &[2, 2]], &[&[1, 1, 4, 4], &[1, 1, 2, 3]]);
    let notes = [
        ("add", rows, "inputShapes", "[[2, 2], [2, 2]]", "[[2, 2]]"),
        ("add", rows, "outputShapes", "[[2, 2]]", "[[4]]"),
        ("add", rows, "inputDTypes", "[FP32, FP32]", "[FP32, Int32]"),
        ("add", rows, "outputDTypes", "[FP32]", "[real]"),
        ("concat", rows, "count", "2", "3"),
        ("matmul", rows, "op", "matmul", "add"),
        ("conv2d", image, "kernel_shape", "(2, 3)", "(3, 2)"),
        ("conv2d", image, "hasBias", "false", "true"),
    ];
    for (op, shapes, key, right, wrong) in notes {
        assert_eq!(outcome(op, shapes, &[(key, right)], None), outcome(op, shapes, &[], None));
        let refusal = outcome(op, shapes, &[(key, wrong)], None).unwrap_err();
        assert!(refusal.contains(key), "{refusal}");
    }
    let pooled = outcome("maxPool2d", &image[..1], &[("kernel", "(3, 1)")], None);
    assert_eq!(pooled.unwrap(), [1, 1, 2, 4]);
}

#[test]
fn axes_of_minus_one_squeezes_every_axis() {
    assert_eq!(outcome("squeeze", &[&[1, 3, 1]], &[("axes", "-1")], None).unwrap(), [3]);
    assert_eq!(outcome("squeeze", &[&[1, 3, 1]], &[("dim", "-1")], None).unwrap(), [1, 3]);
}

#[test]
fn the_declared_shape_decides_a_transpose() {
    for declared in [[2, 4, 3], [4, 3, 2]] {
        assert_eq!(outcome("transpose", &[&[2, 3, 4]], &[], Some(&declared)).unwrap(), declared);
    }
    for declared in [None, Some(&[2, 2, 2][..])] {
        let refusal = outcome("transpose", &[&[2, 2, 2]], &[], declared).unwrap_err();
        assert!(refusal.contains("`permutation`"), "{refusal}");
    }
}
