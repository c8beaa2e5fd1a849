//! Indices that are out of range only at run time, and the order in which `TopK` ranks.

use downhaul::graph::{Graph, Importer, Node};
use downhaul::{CompiledProgram, Engine, Module, Options, Tensor};

use super::{run, tensor};

fn ramp(shape: &[usize]) -> Tensor {
    tensor(shape, &Vec::from_iter((0..shape.iter().product()).map(|index: usize| index as f32)))
}

/// An op, the shapes of its operands, which of them holds the indices, and the first and last
/// index that it takes.
type Case<'a> = (&'a str, &'a [&'a [usize]], usize, [i64; 2]);

/// One node, called `pick`, all of whose operands are inputs.
fn import(op: &str, inputs: &[Tensor]) -> Module {
    let mut graph = Graph::new();
    let input = |(at, it): (usize, &Tensor)| graph.input(&format!("x{at}"), it.ty().clone());
    let operands = Vec::from_iter(inputs.iter().enumerate().map(input));
    graph.add(Node::new(op, &operands).id("pick"));
    Importer::new().import(&graph).unwrap_or_else(|error| panic!("{error}"))
}

#[test]
fn an_index_out_of_range_fails_the_run_and_names_its_node() {
    let cases: &[Case<'_>] = &[
        ("embedding", &[&[4, 2], &[2, 20]], 1, [-4, 3]),
        ("onnx.Gather", &[&[4], &[]], 1, [-4, 3]),
        ("onnx.GatherElements", &[&[4, 2], &[3, 2]], 1, [-4, 3]),
        ("onnx.GatherND", &[&[9, 4], &[3, 2]], 1, [-4, 3]),
        ("onnx.ScatterElements", &[&[4], &[2], &[2]], 1, [-4, 3]),
        ("onnx.ScatterND", &[&[4, 2], &[1, 1], &[1, 2]], 1, [-4, 3]),
        ("onnx.TensorScatter", &[&[2, 5, 1], &[2, 2, 1], &[2]], 2, [0, 3]),
        ("onnx.ReverseSequence", &[&[3, 2], &[2]], 1, [0, 3]),
        ("onnx.NegativeLogLikelihoodLoss", &[&[2, 4], &[2], &[4]], 1, [0, 3]),
        ("onnx.SoftmaxCrossEntropyLoss", &[&[2, 4], &[2]], 1, [0, 3]),
        ("onnx.RotaryEmbedding", &[&[1, 1, 2, 2], &[4, 1], &[4, 1], &[1, 2]], 3, [-4, 3]),
        ("onnx.RNN", &[&[3, 2, 1], &[1, 1, 1], &[1, 1, 1], &[1, 2], &[2]], 4, [0, 3]),
    ];
    for &(op, shapes, port, [first, last]) in cases {
        let inputs = |index: i64| {
            let mut indices = vec![0; shapes[port].iter().product()];
            *indices.last_mut().unwrap() = index;
            let mut inputs = Vec::from_iter(shapes.iter().map(|shape| ramp(shape)));
            inputs[port] = Tensor::from_slice(shapes[port], &indices).unwrap();
            inputs
        };
        let module = import(op, &inputs(0));
        let reread = Module::parse(module.to_string()).unwrap();
        let saved = reread.precompile(&Options::new()).unwrap().to_bytes().unwrap();
        let native = CompiledProgram::from_bytes(saved).unwrap().load(&Options::new()).unwrap();
        let reference = module.compile(&Options::new().engine(Engine::Reference)).unwrap();
        for executable in [native, reference] {
            for index in [first - 1, last + 1, 1 << 32, i64::MIN, i64::MAX] {
                let error = executable.run(&inputs(index)).unwrap_err();
                let message = error.diagnostics()[0].message();
                assert!(message.starts_with(&format!("node `pick` ({op}): ")), "{error}");
                assert!(message.contains(&format!(" {index} ")), "{error}");
            }
            for index in [first, last] {
                executable.run(&inputs(index)).unwrap_or_else(|error| panic!("{error}"));
            }
        }
    }
}

#[test]
fn indices_of_any_width_and_sign_keep_their_values() {
    for (indices, shown) in [
        (Tensor::from_slice([2], &[-128i8, 1]), "-128"),
        (Tensor::from_slice([2], &[255u8, 1]), "255"),
        (Tensor::from_slice([2], &[u64::MAX, 1]), "18446744073709551615"),
    ] {
        let inputs = [ramp(&[100]), indices.unwrap()];
        for engine in [Engine::Native, Engine::Reference] {
            let executable = import("gather", &inputs).compile(&Options::new().engine(engine));
            let error = executable.unwrap().run(&inputs).unwrap_err().to_string();
            assert!(error.contains(&format!("the index {shown} is out")), "{error}");
        }
    }
}

#[test]
fn constant_indices_and_those_of_a_grid_are_not_checked_at_run_time() {
    let mut graph = Graph::new();
    let x = graph.input("x", ramp(&[1, 1, 4, 4]).ty().clone());
    let grid = graph.input("grid", ramp(&[1, 2, 2, 2]).ty().clone());
    let indices = graph.constant(Tensor::from_slice([2], &[-4i64, 3]).unwrap());
    graph.add(Node::new("onnx.Gather", [&x, &indices]).with("axis", 2));
    graph.add(Node::new("onnx.GridSample", [&x, &grid]));
    assert!(!Importer::new().import(&graph).unwrap().to_string().contains("custom_call"));
}

#[test]
fn the_two_zeros_tie() {
    let x = tensor(&[2, 4], &[-0.0, 0.0, -0.0, -f32::NAN, 0.0, -0.0, 0.0, -0.0]);
    let mut graph = Graph::new();
    let input = graph.input("x", x.ty().clone());
    let k = graph.constant(Tensor::from_slice([1], &[3i64]).unwrap());
    let rows =
        graph.add(Node::new("narrow", [&input]).with("axis", 1).with("start", 0).with("length", 3));
    for largest in [1, 0] {
        graph.add(Node::new("onnx.TopK", [&input, &k]).with("largest", largest));
    }
    for (op, last) in
        [("onnx.ArgMax", 0), ("onnx.ArgMin", 0), ("onnx.ArgMax", 1), ("onnx.ArgMin", 1)]
    {
        graph.add(Node::new(op, [&rows]).with("axis", 1).with("select_last_index", last));
    }
    for engine in [Engine::Native, Engine::Reference] {
        let mut found = run(&graph, engine, std::slice::from_ref(&x));
        assert_eq!(found.remove(2), tensor(&[2, 3], &[-0.0, 0.0, -0.0, 0.0, -0.0, 0.0]));
        let positions =
            Vec::from_iter(found[1..].iter().map(|tensor| tensor.as_slice::<i64>().unwrap()));
        let expected: [&[i64]; 6] =
            [&[3, 0, 1, 0, 1, 2], &[0, 1, 2, 0, 1, 2], &[0, 0], &[0, 0], &[2, 2], &[2, 2]];
        assert_eq!(positions, expected);
    }
}
