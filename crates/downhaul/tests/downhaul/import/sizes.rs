//! Dimensions that stay open, and sizes that are read from data.

use downhaul::graph::{Fault, Graph, Importer, Node, Registry};
use downhaul::{Engine, Options, Tensor};

use super::script::{Program, assert_refused, assert_same, import};
use super::tensor;

/// Each takes `x: f32[b,2,n]`, and works from the length before it on.
const CASES: &[(usize, &str)] = &[
    (0, "a = Slice(x,[1],[9223372036854775807],[2]); c = Slice(x,[0],[-1],[2]); y = Sub(a,c)"),
    (0, "y = Slice(x,[-2],[-9223372036854775807],[2],[-2])"),
    (0, "s = Shape(x) start=2; h = Div(s,[2]); e = Sub(h,[1]); y = Slice(x,e,s,[-1])"),
    (0, "y,z = Split(x) axis=2 num_outputs=2"),
    (0, "s = Shape(x) end=1; t = Concat(s,[2]) axis=0; m = ConstantOfShape(t); y = Shape(m)"),
    (0, "y = Tile(x,[1,2,3])"),
    (0, "y = Pad(x,[0,0,2,1,0,1],7.0)"),
    (1, "y = Pad(x,[0,0,3,0,0,4]) mode=reflect"),
    (1, "y = Pad(x,[0,0,3,0,0,4]) mode=wrap"),
    (1, "y = Pad(x,[0,0,3,0,0,4]) mode=edge"),
    (0, "y = CenterCropPad(x,[4]) axes=[2]"),
    (0, "y = CumSum(x,2) exclusive=1 reverse=1"),
    (0, "y = LogCumSumExp(x) axis=2"),
    (0, "y = Softmax(x)"),
    (0, "y = ReduceMean(x,[0,2])"),
    (1, "y = ArgMax(x) axis=2 select_last_index=1"),
    (0, "t = Transpose(x) perm=[0,2,1]; p = MatMul(t,x); y = Einsum(p) equation=bii->bi"),
    (
        0,
        "t = Transpose(x) perm=[0,2,1]; y = Attention(t,t,t) q_num_heads=2 kv_num_heads=2 is_causal=1",
    ),
    (0, "y = InstanceNormalization(x,[1.0,2],[3.0,4])"),
    (0, "y = Conv(x,1x2x3[1.0,2,3,4,5,6]) pads=[1,1] strides=[2]"),
    (0, "y = Conv(x,1x2x3[1.0,2,3,4,5,6]) auto_pad=SAME_LOWER strides=[2]"),
    (0, "y = ConvTranspose(x,2x1x4[1.0,2,3,4,5,6,7,8]) pads=[1,1] strides=[2]"),
    (1, "y = ConvTranspose(x,2x1x2[1.0,2,3,4]) strides=[2] output_shape=[7]"),
    (0, "y,z = MaxPool(x) kernel_shape=[3] strides=[2] auto_pad=SAME_UPPER"),
    (1, "y = MaxPool(x) kernel_shape=[2] strides=[2] pads=[1,1] ceil_mode=1"),
    (
        1,
        "y = AveragePool(x) kernel_shape=[3] strides=[2] pads=[1,1] ceil_mode=1 count_include_pad=1",
    ),
    (0, "y = AveragePool(x) kernel_shape=[4] strides=[3] auto_pad=SAME_UPPER"),
    (0, "y = Resize(x,,[1.0,1,3])"),
    (0, "y = Resize(x,,[1.0,1,0.7]) nearest_mode=floor"),
    (0, "y = Resize(x,,[1.0,1,2.5]) mode=cubic"),
    (1, "y = Resize(x,,,[3]) axes=[2] mode=linear antialias=1"),
    (0, "t = Transpose(x) perm=[2,0,1]; y = RNN(t,1x1x2[0.1,0.2],1x1x1[0.5]) direction=reverse"),
    (1, "u = Unsqueeze(x,[3]); y = DFT(u,,2)"),
    (2, "t = Transpose(x) perm=[0,2,1]; y = DFT(t) inverse=1 onesided=1"),
    (2, "t = Transpose(x) perm=[0,2,1]; y = STFT(t,2,[1.0,0.5]) onesided=0"),
    (2, "s = Shape(x) start=2; k = Squeeze(s,[0]); y = HannWindow(k)"),
    (0, "s = Shape(x) start=2; k = Squeeze(s,[0]); f = Cast(k) to=1; y = Range(f,1.0,-2.0)"),
    (0, "s = Shape(x) start=2; k = Div(s,[2]); y,z = TopK(x,k)"),
];

fn waves(shape: &[usize]) -> Tensor {
    tensor(
        shape,
        &Vec::from_iter((0..shape.iter().product()).map(|at: usize| (at * 7 % 11) as f32 / 4.0)),
    )
}

#[test]
fn an_open_model_gives_what_one_of_fixed_sizes_does() {
    for &(least, nodes) in CASES {
        let outputs = if nodes.contains("y,z =") { "y,z" } else { "y" };
        let script = format!("opset 24; x: f32[b,2,n]; {nodes}; -> {outputs}");
        let open = Program::new(&[&script]);
        for [b, n] in [[1, 0], [1, 1], [0, 3], [2, 2], [1, 5], [3, 10]] {
            if n < least {
                continue;
            }
            let (case, x) = (format!("{nodes} with {b} and {n}"), [waves(&[b, 2, n])]);
            let fixed = import(&[&script], &Importer::new().dim("b", b).dim("n", n));
            let fixed = fixed.unwrap_or_else(|error| panic!("{case}: {error}"));
            let expected =
                fixed.compile(&Options::new().engine(Engine::Reference)).unwrap().run(&x);
            let expected = expected.unwrap_or_else(|error| panic!("{case}: {error}"));
            open.run(&x).iter().for_each(|found| assert_same(found, &expected, &case));
        }
    }
}

#[test]
fn sizes_that_follow_from_dimensions_are_spelled_simply() {
    let text = |nodes: &str| {
        let script = format!("x: f32[b,2,n]; {nodes}; -> y");
        import(&[&script], &Importer::new()).unwrap().to_string()
    };
    for (nodes, result) in [
        ("s = Shape(x) end=1; t = Concat(s,[-1]) axis=0; y = Reshape(x,t)", "{b}x{2 * n}"),
        ("y = Resize(x,,[1.0,1,3])", "{b}x2x{3 * n}"),
        ("y = ConvTranspose(x,2x1x4[1.0,2,3,4,5,6,7,8]) pads=[1,1] strides=[2]", "{b}x1x{2 * n}"),
        ("y = Slice(x,[0],[2147483647],[2])", "{b}x2x{n}"),
        ("y = Slice(x,[1],[2147483647],[2])", "{b}x2x{max(n - 1, 0)}"),
        (
            "l = Gather(x,[-1]) axis=2; t = Slice(x,[1],[2147483647],[2]); y = Add(l,t)",
            "{b}x2x{n - 1}",
        ),
    ] {
        let text = text(nodes);
        assert!(text.contains(&format!("-> (tensor<{result}xf32>")), "{text}");
        assert!(!text.contains("downhaul.measure") && !text.contains("stretch"), "{text}");
    }
    assert!(!text("y = Resize(x,,[1.0,1,3])").contains("gather"));
}

#[test]
fn a_shape_may_be_data() {
    Program::new(&["x: f32[n,2]; s: i64[2]; y = Reshape(x,s); -> y"])
        .gives("2x2[1.0,2,3,4] [-1,1]", "4x1[1.0,2,3,4]")
        .gives("1x2[1.0,2] [0,-1]", "1x2[1.0,2]")
        .gives("0x2[.] [-1,5]", "0x5[.]")
        .fails("1x2[1.0,2] [3,1]", "2 elements cannot take a shape of 3");
    Program::new(&["x: f32[n]; s: i64[1]; y = Expand(x,s); -> y"])
        .gives("[1.0] [3]", "[1.0,1,1]")
        .gives("[1.0,2] [1]", "[1.0,2]")
        .gives("[1.0] [0]", "[.]")
        .fails("[1.0,2] [3]", "do not broadcast")
        .fails("[1.0] [-1]", "a size in operand 1");
    Program::new(&["x: f32[n]; a: i64[1]; b: i64[1]; s: i64[1]; y = Slice(x,a,b,[0],s); -> y"])
        .gives("[1.0,2,3,4] [1] [99] [2]", "[2.0,4]")
        .gives("[1.0,2,3,4] [-1] [-99] [-3]", "[4.0,1]")
        .gives("[1.0,2] [2] [1] [1]", "[.]")
        .gives("[.] [0] [-9] [-1]", "[.]")
        .fails("[1.0] [0] [1] [0]", "a step is 0");
    Program::new(&["a: i64[]; b: i64[]; s: i64[]; y = Range(a,b,s); -> y"])
        .gives("7 0 -3", "[7,4,1]")
        .gives("7 0 1", "[]")
        .fails("0 1 0", "the range has no end");
    Program::new(&["x: f32[n]; p: i64[2]; y = Pad(x,p) mode=reflect; -> y"])
        .gives("[1.0,2,3] [2,0]", "[3.0,2,1,2,3]")
        .gives("[1.0,2,3] [-1,1]", "[2.0,3,2]")
        .gives("[.] [0,0]", "[.]");
    Program::new(&["x: f32[n]; s: f32[1]; y = Resize(x,,s); -> y"])
        .gives("[1.0,2] [2.0]", "[1.0,1,2,2]")
        .gives("[1.0,2,3] [0.33333334]", "[2.0]")
        .fails("[1.0] [-1.0]", "not a positive number");
}

#[test]
fn an_axis_may_be_data() {
    Program::new(&["x: f32[m,n]; a: i64[1]; y = ReduceSum(x,a) keepdims=0; -> y"])
        .gives("2x3[1.0,2,3,4,5,6] [0]", "[5.0,7,9]")
        .gives("2x3[1.0,2,3,4,5,6] [-1]", "[6.0,15]")
        .fails("1x1[1.0] [2]", "axis 2 is out of range for rank 2");
    Program::new(&[
        "x: f32[m,n]; a: i64[2]; b: i64[1]; u = Unsqueeze(x,a); y = Squeeze(u,b); -> y",
    ])
    .gives("2x3[1.0,2,3,4,5,6] [3,0] [0]", "2x3x1[1.0,2,3,4,5,6]")
    .fails("1x1[1.0] [1,-3] [0]", "an axis is named twice")
    .fails("2x1[1.0,2] [3,0] [1]", "does not have size 1");
}

#[test]
fn what_decides_a_rank_or_a_window_must_be_fixed() {
    assert_refused(&["x: f32[n,1]; y = Squeeze(x); -> y"], "the rank of its result depends");
    assert_refused(&["x: f32[4]; s: i64[r]; y = Reshape(x,s); -> y"], "needs a fixed size");
    assert_refused(&["x: f32[1,1,9]; w: f32[1,1,k]; y = Conv(x,w); -> y"], "needs a fixed size");
    let main = "x: f32[2]; c: bool[]; y = If(c) then_branch=@0 else_branch=@1; -> y";
    assert_refused(
        &[main, "-> x", "u = Unsqueeze(x,[0]); -> u"],
        "of rank 1, and another f32 of rank 2",
    );
}

#[test]
fn a_converter_takes_open_sizes_unless_it_asks_for_them() {
    let with = |asks: bool| {
        let mut registry = Registry::default();
        registry.replace("onnx.Neg", move |call| {
            let mut body = Graph::new();
            let x = match asks {
                true => body.input("x", call.operand_types()?.remove(0)),
                false => body.any_input("x"),
            };
            body.add(Node::new("exp", [&x]));
            Ok(body)
        });
        import(&["x: f32[n]; y = Neg(x); -> y"], &Importer::new().registry(registry))
    };
    assert!(with(false).unwrap().to_string().contains("exponential %arg0 : tensor<{n}xf32>"));
    assert_eq!(with(true).unwrap_err().problems[0].fault, Fault::UnknownDimension("n".into()));
}

#[test]
fn the_branches_of_an_if_may_differ_in_size_and_in_their_dimensions() {
    let main = "a: f32[n]; b: f32[n]; c: bool[]; y = If(c) then_branch=@0 else_branch=@1; -> y";
    Program::new(&[main, "t = Tile(a,[2]); -> t", "e = Neg(b); -> e"])
        .gives("[1.0,2] [.] true", "[1.0,2,1,2]")
        .gives("[.] [3.0] false", "[-3.0]");
    Program::new(&[main, "t = Add(a,b); -> t", "e = Neg(b); -> e"])
        .fails("[1.0,2] [.] true", "`b`");
}

#[test]
fn a_loop_may_grow_its_state_and_collect_rows_until_it_stops() {
    let body = "i; go; s; t = Concat(s,x) axis=0; k = Size(t); on = Less(k,5); -> on,t,k";
    Program::new(&["x: f32[n]; m: i64[]; y,z = Loop(m,true,x) body=@0; -> y,z", body])
        .gives("[1.0,2] 9223372036854775807", "[1.0,2,1,2,1,2] [4,6]")
        .gives("[1.0] 1", "[1.0,1] [2]")
        .gives("[1.0] -1", "[1.0] []")
        .gives("[.] 3", "[.] [0,0,0]");
    // For the first trip, the condition follows from the fixed size.
    Program::new(&["x: f32[2]; y,z = Loop(9,true,x) body=@0; -> y,z", body])
        .gives("[1.0,2]", "[1.0,2,1,2,1,2] [4,6]");

    let body = "i; go; a = Unsqueeze(i,[0]); b = Add(a,[2]); r = Slice(x,a,b); -> go,r";
    Program::new(&["x: f32[n]; m: i64[]; y = Loop(m) body=@0; -> y", body])
        .gives("[1.0,2,3] 2", "2x2[1.0,2,2,3]")
        .fails("[1.0,2,3] 3", "the rows that it collects differ in size");
}

#[test]
fn old_opsets_keep_their_meanings() {
    let body = "s; item; t = Add(s,item); -> t,t";
    let main = "opset 8; l: i64[b]; s: f32[b]; x: f32[b,n]; \
                y,z = Scan(l,s,x) body=@0 num_scan_inputs=1 directions=[1]; -> y,z";
    Program::new(&[main, body])
        .gives("[3,1] [0.0,10] 2x3[1.0,2,3,4,5,6]", "[6.0,14] 2x3[3.0,5,6,14,0,0]");
    Program::new(&["opset 10; x: f32[n]; y = Resize(x,[0.6]); -> y"])
        .gives("[0.0,1,2,3,4]", "[0.0,2,4]");
    Program::new(&["opset 7; x: f32[n]; y = Upsample(x) scales=[1.5]; -> y"])
        .gives("[1.0,2]", "[1.0,1,2]");
    let main = "opset 7; x: f32[n,1,2]; \
                y = BatchNormalization(x,1x2[1.0,2],1x2[0.0,5],1x2[1.0,0],1x2[4.0,1]) spatial=0 epsilon=0.0; -> y";
    Program::new(&[main]).gives("1x1x2[3.0,3]", "1x1x2[1.0,11]");
}

#[test]
fn a_resize_finds_exact_positions_and_rounds_integers() {
    // The middle position is exactly 6.5, which 14 / 17 in floating point misses.
    let ramp = tensor(&[14], &Vec::from_iter((0..14).map(|at| at as f32)));
    for (mode, expected) in [("round_prefer_floor", 6.0), ("round_prefer_ceil", 7.0)] {
        let script = format!("x: f32[n]; y = Resize(x,,,[17]) nearest_mode={mode}; -> y");
        for found in Program::new(&[&script]).run(std::slice::from_ref(&ramp)) {
            assert_eq!(found[0].as_slice::<f32>().unwrap()[8], expected);
        }
    }
    Program::new(&["x: i64[n]; y = Resize(x,,[2.0]) mode=linear; -> y"])
        .gives("[0,3,100]", "[0,1,2,27,76,100]");
}

#[test]
fn a_mean_leaves_out_what_hangs_over_the_padding() {
    let main = "x: f32[1,1,n]; \
                y = AveragePool(x) kernel_shape=[3] strides=[2] pads=[1,1] ceil_mode=1 count_include_pad=1; -> y";
    Program::new(&[main]).gives("1x1x4[3.0,3,6,6]", "1x1x3[2.0,5,3]");
}

#[test]
fn a_long_transform_finds_a_tone_and_its_inverse_gives_it_back() {
    const LENGTH: usize = 2050;
    let tone = |at: usize| (std::f64::consts::TAU * (5 * at) as f64 / LENGTH as f64).cos() as f32;
    let x = [tensor(&[1, LENGTH, 1], &Vec::from_iter((0..LENGTH).map(tone)))];
    let peak = Vec::from_iter((0..LENGTH + 2).map(|at| f32::from(at == 10)));
    let script = "x: f32[1,2050,1]; f = DFT(x) onesided=1; y = Div(f,1025.0); \
                  z = DFT(f) onesided=1 inverse=1; -> y,z";
    let program = import(&[script], &Importer::new()).unwrap().compile(&Options::new()).unwrap();
    let expected = [tensor(&[1, LENGTH / 2 + 1, 2], &peak), x[0].clone()];
    assert_same(&program.run(&x).unwrap(), &expected, script);
}
