//! Single ops on small operands, with results that were worked out by hand.

use downhaul::graph::{Graph, Importer, Node, Param};
use downhaul::{Engine, Tensor};

use super::{assert_close, f32s, run, tensor};

/// Applies `op` to an input and to constants. Parameters are text, as in a file.
fn apply(op: &str, x: &Tensor, constants: &[&Tensor], params: &[(&str, &str)]) -> Vec<Tensor> {
    let mut graph = Graph::new();
    let mut operands = vec![graph.input("x", x.ty().clone())];
    operands.extend(constants.iter().map(|&constant| graph.constant(constant.clone())));
    graph.add(
        params.iter().fold(Node::new(op, &operands), |node, &(name, value)| node.with(name, value)),
    );
    run(&graph, Engine::Reference, std::slice::from_ref(x))
}

fn ints(values: &[i64]) -> Tensor {
    Tensor::from_slice([values.len()], values).unwrap()
}

#[test]
fn ops_on_a_matrix() {
    let x = tensor(&[2, 3], &[1.0, 2.0, 3.0, 4.0, 6.0, 8.0]);
    let check = |op, constants: &[&Tensor], params: &[_], shape: &[_], expected: &[_]| {
        assert_close(apply(op, &x, constants, params).last().unwrap(), shape, expected);
    };
    check("rsub_scalar", &[], &[("b", "1")], &[2, 3], &[0.0, -1.0, -2.0, -3.0, -5.0, -7.0]);
    check("variance", &[], &[("dim", "0")], &[3], &[2.25, 4.0, 6.25]);
    check("mean", &[], &[], &[], &[4.0]);
    check("tril", &[], &[], &[2, 3], &[1.0, 0.0, 0.0, 4.0, 6.0, 0.0]);
    check("chunk", &[], &[("splitSize", "2"), ("dim", "1")], &[2, 1], &[3.0, 8.0]);
    check(
        "slice",
        &[],
        &[("starts", "(1, 0)"), ("limits", "[2, 3]"), ("strides", "[1, 2]")],
        &[1, 2],
        &[4.0, 8.0],
    );
    check("index_select", &[&ints(&[-1, 0])], &[("dim", "1")], &[2, 2], &[3.0, 1.0, 8.0, 4.0]);
    check("batchNorm", &[], &[("eps", "0")], &[2, 3], &[-1.0, -1.0, -1.0, 1.0, 1.0, 1.0]);
    check(
        "onnx.Slice",
        &[&ints(&[-1]), &ints(&[i64::MIN]), &ints(&[1]), &ints(&[-2])],
        &[],
        &[2, 2],
        &[3.0, 1.0, 8.0, 4.0],
    );
    check(
        "onnx.Pad",
        &[&ints(&[0, 1, -1, 2])],
        &[("mode", "reflect")],
        &[1, 6],
        &[2.0, 1.0, 2.0, 3.0, 2.0, 1.0],
    );
    check(
        "onnx.CumSum",
        &[&ints(&[1])],
        &[("exclusive", "1"), ("reverse", "1")],
        &[2, 3],
        &[5.0, 3.0, 0.0, 14.0, 8.0, 0.0],
    );
    check("onnx.Einsum", &[&x], &[("equation", "ij,kj->ki")], &[2, 2], &[14.0, 40.0, 40.0, 116.0]);
    check("onnx.Mod", &[&tensor(&[], &[-3.0])], &[], &[2, 3], &[-2.0, -1.0, 0.0, -2.0, 0.0, -1.0]);
}

#[test]
fn ops_on_an_image() {
    let x = tensor(&[1, 2, 1, 2], &[1.0, 3.0, 5.0, 9.0]);
    let kernel = tensor(&[2, 1, 1, 2], &[1.0, 10.0, -1.0, 1.0]);
    let check = |op, constants: &[&Tensor], params: &[_], width, expected: &[_]| {
        assert_close(&apply(op, &x, constants, params)[0], &[1, 2, 1, width], expected);
    };
    let (wide, padded) = (("kernelSize", "(1, 2)"), ("padding", "(0, 1)"));
    check(
        "conv2d",
        &[&kernel, &tensor(&[2], &[0.5, 0.0])],
        &[("groups", "2"), padded],
        3,
        &[10.5, 31.5, 3.5, 5.0, 4.0, -9.0],
    );
    check("maxPool2d", &[], &[wide, padded], 3, &[1.0, 3.0, 3.0, 5.0, 9.0, 9.0]);
    check("avgPool2d", &[], &[wide, padded], 3, &[0.5, 2.0, 1.5, 2.5, 7.0, 4.5]);
    check("upsample2d", &[], &[("scale", "(1, 2)")], 4, &[1.0, 1.0, 3.0, 3.0, 5.0, 5.0, 9.0, 9.0]);
    check(
        "upsample2d",
        &[],
        &[("scale", "(1, 2)"), ("mode", "Bilinear")],
        4,
        &[1.0, 1.5, 2.5, 3.0, 5.0, 6.0, 8.0, 9.0],
    );
    check(
        "groupNorm",
        &[&tensor(&[2], &[1.0, 2.0])],
        &[("num_groups", "2"), ("eps", "0")],
        2,
        &[-1.0, 1.0, -2.0, 2.0],
    );
    check(
        "onnx.ConvTranspose",
        &[&kernel],
        &[("group", "2")],
        3,
        &[1.0, 13.0, 30.0, -5.0, -4.0, 9.0],
    );
}

#[test]
fn resizing_an_empty_image_makes_no_tables() {
    let mut graph = Graph::new();
    let x = graph.input("x", f32s(&[1, 0, 1, 1000]));
    graph.add(Node::new("upsample2d", [&x]).with("scale", "255").with("mode", "bilinear"));
    let text = Importer::new().import(&graph).unwrap().to_string();
    assert!(text.contains("tensor<1x0x255x255000xf32>"));
    assert!(text.len() < 10_000, "{text:.1000}");
}

#[test]
fn an_oversized_resize_is_refused() {
    let mut graph = Graph::new();
    let x = graph.input("x", f32s(&[1 << 20, 1 << 10, 1, 1]));
    graph.add(Node::new("upsample2d", [&x]).with("scale", "2000").with("mode", "bilinear"));
    let error = Importer::new().import(&graph).unwrap_err().to_string();
    assert!(error.contains("more than 2^40 elements"), "{error}");
}

#[test]
fn padding_continues_past_its_period_and_makes_no_table() {
    let x = tensor(&[3], &[1.0, 2.0, 3.0]);
    for (mode, expected) in [
        ("edge", [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 2.0, 3.0, 3.0, 3.0, 3.0, 3.0]),
        ("wrap", [2.0, 3.0, 1.0, 2.0, 3.0, 1.0, 2.0, 3.0, 1.0, 2.0, 3.0, 1.0]),
        ("reflect", [2.0, 1.0, 2.0, 3.0, 2.0, 1.0, 2.0, 3.0, 2.0, 1.0, 2.0, 3.0]),
    ] {
        assert_close(
            &apply("onnx.Pad", &x, &[&ints(&[5, 4])], &[("mode", mode)])[0],
            &[12],
            &expected,
        );

        let mut graph = Graph::new();
        let operands = [graph.input("x", f32s(&[3])), graph.constant(ints(&[1 << 20, 0]))];
        graph.add(Node::new("onnx.Pad", &operands).with("mode", mode));
        assert!(Importer::new().import(&graph).unwrap().to_string().len() < 10_000, "{mode}");
    }
}

#[test]
fn images_keep_the_order_of_their_axes() {
    let mut graph = Graph::new();
    let mut x = graph.input("x", f32s(&[1, 2, 4, 4]));
    let kernel = graph.constant(tensor(&[2, 2, 1, 1], &[1.0, 2.0, 3.0, 4.0]));
    let bias = graph.constant(tensor(&[2], &[1.0, 2.0]));
    for _ in 0..2 {
        let y = graph.add(Node::new("conv2d", [&x, &kernel]));
        let y = graph.add(Node::new("batchNorm", [&y, &bias, &bias, &bias, &bias]));
        let y = graph.add(Node::new("relu", [&y]));
        x = graph.add(Node::new("maxPool2d", [&y]));
    }
    let text = Importer::new().import(&graph).unwrap().to_string();
    assert_eq!(text.matches("stablehlo.transpose").count(), 0, "{text}");
}

#[test]
fn a_scan_carries_state_and_collects_rows() {
    let mut body = Graph::new();
    let [total, item] = ["total", "item"].map(|name| body.input(name, f32s(&[])));
    let sum = body.add(Node::new("add", [&total, &item]));
    body.result("total", &sum);
    body.result("before", &total);

    let mut graph = Graph::new();
    let (start, items) = (graph.input("start", f32s(&[])), graph.input("items", f32s(&[3])));
    graph.add(
        Node::new("onnx.Scan", [&start, &items])
            .with("body", Param::from(body))
            .with("num_scan_inputs", 1),
    );
    let outputs =
        run(&graph, Engine::Reference, &[tensor(&[], &[10.0]), tensor(&[3], &[1.0, 2.0, 3.0])]);
    assert_close(&outputs[0], &[], &[16.0]);
    assert_close(&outputs[1], &[3], &[10.0, 11.0, 13.0]);
}
