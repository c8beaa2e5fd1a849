//! Open sizes that contradict a program are an error, however the program spells them.

use downhaul::{Engine, Module, Options, Tensor};
use expect_test::expect;

/// Its arguments are `%x`, of the type `x`, and a `%k: tensor<i64>`.
fn program(x: &str, body: &str, result: &str) -> String {
    format!(
        "func.func @main(%x: {x}, %k: tensor<i64>) -> {result} {{\n{body}\nreturn %y : {result}\n}}"
    )
}

fn ramp(length: usize) -> Tensor {
    Tensor::from_slice([length], &Vec::from_iter(1..=length as i32)).unwrap()
}

/// What each engine gives for `x = [1, 2, ..., length]`, with open sizes. With the sizes of the
/// inputs, it must give the same elements, or fail too.
fn outcome(text: &str, length: usize, k: i64) -> Result<Vec<i32>, String> {
    let (module, inputs) =
        (Module::parse(text).unwrap(), [ramp(length), Tensor::from_slice([], &[k]).unwrap()]);
    let run = |options: Options| {
        let outputs = module.compile(&options).and_then(|executable| executable.run(&inputs));
        let outputs = outputs.map_err(|error| error.diagnostics()[0].message().to_owned())?;
        Ok(outputs[0].as_slice::<i32>().unwrap().to_vec())
    };
    let [reference, native] = [Engine::Reference, Engine::Native].map(|engine| {
        let open: Result<_, String> = run(Options::new().engine(engine));
        let fixed = run(Options::new()
            .engine(engine)
            .input_types(inputs.iter().map(|input| input.ty().clone())));
        assert_eq!(open.as_ref().ok(), fixed.as_ref().ok(), "{open:?} and {fixed:?} of\n{text}");
        open
    });
    assert_eq!(native, reference, "of\n{text}");
    reference
}

fn refusal(text: &str) -> String {
    let error = Module::parse(text)
        .unwrap()
        .compile(&Options::new().engine(Engine::Reference))
        .unwrap_err();
    error.diagnostics()[0].message().into()
}

const VECTOR: &str = "tensor<{n}xi32>";

#[test]
fn what_an_op_needs_of_its_sizes_is_checked() {
    let gather = |indices: &str| {
        format!(
            "%i = stablehlo.iota dim = 0 : tensor<{indices}xi32>
             %y = \"stablehlo.gather\"(%x, %i) <{{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0],
               start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1>}}> : (IN, tensor<{indices}xi32>) -> OUT"
        )
    };
    let scatter = "%u = stablehlo.constant dense<7> : tensor<2xi32>
        %y = \"stablehlo.scatter\"(%x, %k, %u) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [0],
          scatter_dims_to_operand_dims = [0], index_vector_dim = 0>}> ({
          ^bb0(%a: tensor<i32>, %b: tensor<i32>): stablehlo.return %b : tensor<i32>
        }) : (IN, tensor<i64>, tensor<2xi32>) -> OUT";
    let update = "%u = stablehlo.constant dense<7> : tensor<2xi32>
        %y = stablehlo.dynamic_update_slice %x, %u, %k : (IN, tensor<2xi32>, tensor<i64>) -> OUT";
    let pad = "%z = stablehlo.constant dense<0> : tensor<i32>
        %y = stablehlo.pad %x, %z, low = [-3], high = [1], interior = [0] : (IN, tensor<i32>) -> OUT";
    // Each with the size of its result, a length that suits it, and one that does not.
    let cases: &[(&str, &str, [usize; 2])] = &[
        ("%y = stablehlo.slice %x [1:3] : (IN) -> OUT", "2", [3, 2]),
        ("%y = stablehlo.slice %x [{n - 2}:{n}] : (IN) -> OUT", "2", [3, 1]),
        ("%y = stablehlo.reshape %x : (IN) -> OUT", "{div(n, 2)}x2", [4, 5]),
        ("%y = downhaul.stretch %x : IN to OUT", "3", [1, 2]),
        ("%y = stablehlo.iota dim = 0 : OUT", "{3 - n}", [1, 4]),
        (
            "%y = stablehlo.dynamic_slice %x, %k, sizes = [2] : (IN, tensor<i64>) -> OUT",
            "2",
            [4, 1],
        ),
        ("%y, %i = chlo.top_k(%x, k = 2) : IN -> (OUT, OUT)", "2", [3, 1]),
        (pad, "{n - 2}", [4, 1]),
        (update, "{n}", [3, 1]),
        (scatter, "{n}", [3, 1]),
        (&gather("2"), "2", [1, 0]),
        (&gather("{max(1 - n, 0) + n}"), "{max(1 - n, 0) + n}", [2, 0]),
    ];
    let mut lines = String::new();
    for (body, sizes, [good, bad]) in cases {
        let result = format!("tensor<{sizes}xi32>");
        let text = program(VECTOR, &body.replace("IN", VECTOR).replace("OUT", &result), &result);
        lines += &format!(
            "{:?}, {}\n",
            outcome(&text, *good, 1).unwrap(),
            outcome(&text, *bad, 1).unwrap_err()
        );
    }
    expect![[r#"
        [2, 3], stablehlo.slice on line 2: it goes to 3, but axis 0 has 2, where dimension 0 (`n`) of input `arg0` is 2
        [2, 3], stablehlo.slice on line 2: along axis 0, it starts at -1, where dimension 0 (`n`) of input `arg0` is 1
        [1, 2, 3, 4], stablehlo.reshape on line 2: a tensor of 5 elements cannot take a shape of 4, where dimension 0 (`n`) of input `arg0` is 5
        [1, 1, 1], downhaul.stretch on line 2: along axis 0, the size 2 does not broadcast to 3, where dimension 0 (`n`) of input `arg0` is 2
        [0, 1], stablehlo.iota on line 2: axis 0 of its result would have the size -1, where dimension 0 (`n`) of input `arg0` is 4
        [2, 3], stablehlo.dynamic_slice on line 2: a window of 2 does not fit axis 0, which has 1, where dimension 0 (`n`) of input `arg0` is 1
        [3, 2], chlo.top_k on line 2: it keeps 2 elements, but axis 0 has 1, where dimension 0 (`n`) of input `arg0` is 1
        [4, 0], stablehlo.pad on line 3: axis 0 of its result would have the size -1, where dimension 0 (`n`) of input `arg0` is 1
        [1, 7, 7], stablehlo.dynamic_update_slice on line 3: a window of 2 does not fit axis 0, which has 1, where dimension 0 (`n`) of input `arg0` is 1
        [1, 7, 7], stablehlo.scatter on line 3: a window of 2 does not fit axis 0, which has 1, where dimension 0 (`n`) of input `arg0` is 1
        [1, 1], stablehlo.gather on line 3: it reads from axis 0, which is empty, where dimension 0 (`n`) of input `arg0` is 0
        [1, 2], stablehlo.gather on line 3: it reads from axis 0, which is empty, where dimension 0 (`n`) of input `arg0` is 0
    "#]].assert_eq(&lines);
    let nothing = gather("{n}").replace("IN", VECTOR).replace("OUT", VECTOR);
    assert_eq!(outcome(&program(VECTOR, &nothing, VECTOR), 0, 0), Ok(Vec::new()));
}

#[test]
fn a_check_of_a_broadcast_that_is_none_proves_nothing() {
    let body = "downhaul.measure %k as {m}, \"k\"
        downhaul.expect {broadcast(m, n + 1)} at_most {n}, \"too long\"
        downhaul.expect {n} equals 4, \"not four\"
        %y = stablehlo.slice %x [0:{broadcast(m, n + 1)}] : (tensor<{n}xi32>) -> tensor<{broadcast(m, n + 1)}xi32>";
    outcome(&program(VECTOR, body, "tensor<{broadcast(m, n + 1)}xi32>"), 4, 2).unwrap_err();
}

#[test]
fn a_branch_fails_only_the_runs_that_take_it() {
    let body = "%zero = stablehlo.constant dense<0> : tensor<i64>
        %go = stablehlo.compare GT, %k, %zero : (tensor<i64>, tensor<i64>) -> tensor<i1>
        downhaul.expect {n} equals 2, \"not two\"
        %y = \"stablehlo.if\"(%go) ({
          downhaul.expect 3 at_most {n}, \"{1} is too few\"
          %0 = stablehlo.slice %x [2:3] : (tensor<{n}xi32>) -> tensor<1xi32>
          stablehlo.return %0 : tensor<1xi32>
        }, {
          %0 = stablehlo.slice %x [1:2] : (tensor<{n}xi32>) -> tensor<1xi32>
          stablehlo.return %0 : tensor<1xi32>
        }) : (tensor<i1>) -> tensor<1xi32>";
    let text = program(VECTOR, body, "tensor<1xi32>");
    assert_eq!([0, 1].map(|k| outcome(&text, 2, k)), [Ok(vec![2]), Err("2 is too few".into())]);
}

#[test]
fn dynamic_ops_take_their_sizes_from_data() {
    let lists = "%l = stablehlo.reshape %k : (tensor<i64>) -> LIST
        %l0 = stablehlo.constant dense<0> : LIST
        %l1 = stablehlo.constant dense<1> : LIST
        %k32 = stablehlo.convert %k : (tensor<i64>) -> tensor<i32>
        %ramp = stablehlo.dynamic_iota %l, dim = 0 : (LIST) -> ANY\n";
    // Each with a length and a `k` that suit it, and a pair that does not.
    let cases = [
        ("%y = stablehlo.add %x, %ramp : ANY", [(2, 2), (2, 3)]),
        ("%y = stablehlo.negate %ramp : ANY", [(0, 3), (0, -1)]),
        ("%y = chlo.broadcast_add %x, %ramp : (ANY, ANY) -> ANY", [(1, 3), (2, 3)]),
        ("%y = stablehlo.dynamic_reshape %x, %l : (ANY, LIST) -> ANY", [(2, 2), (2, 1)]),
        (
            "%y = stablehlo.dynamic_broadcast_in_dim %x, %l, dims = [0] : (ANY, LIST) -> ANY",
            [(1, 3), (2, 3)],
        ),
        (
            "%y = stablehlo.real_dynamic_slice %x, %l1, %l, %l1 : (ANY, LIST, LIST, LIST) -> ANY",
            [(4, 3), (2, 3)],
        ),
        (
            "%y = stablehlo.dynamic_pad %x, %k32, %l, %l1, %l0 : (ANY, tensor<i32>, LIST, LIST, LIST) -> ANY",
            [(3, -1), (1, -3)],
        ),
        (
            "%y = stablehlo.set_dimension_size %x, %k32, dim = 0 : (ANY, tensor<i32>) -> ANY",
            [(3, 2), (3, 4)],
        ),
        (
            "%y, %i = stablehlo.custom_call @stablehlo.dynamic_top_k(%x, %k32) : (ANY, tensor<i32>) -> (ANY, ANY)",
            [(4, 2), (1, 2)],
        ),
        (
            "%four = tensor.cast %x : ANY to tensor<4xi32>\n%y = tensor.cast %four : tensor<4xi32> to ANY",
            [(4, 0), (3, 0)],
        ),
    ];
    let mut lines = String::new();
    for (op, [good, bad]) in cases {
        let text = program("ANY", &format!("{lists}{op}"), "ANY");
        let text = text.replace("ANY", "tensor<?xi32>").replace("LIST", "tensor<1xi64>");
        lines += &format!(
            "{:?}, {}\n",
            outcome(&text, good.0, good.1).unwrap(),
            outcome(&text, bad.0, bad.1).unwrap_err()
        );
    }
    expect![[r#"
        [1, 3], stablehlo.add on line 7: axis 0 of operand 1 has the size 3, but needs 2, where dimension 0 (`arg0.0`) of input `arg0` is 2 and stablehlo.dynamic_iota on line 6: the size of axis 0 of its result is 3
        [0, -1, -2], stablehlo.dynamic_iota on line 6: the size of axis 0 of its result is -1, a size that is negative
        [1, 2, 3], chlo.broadcast_add on line 7: the sizes 3 and 2 do not broadcast, where dimension 0 (`arg0.0`) of input `arg0` is 2 and stablehlo.dynamic_iota on line 6: the size of axis 0 of its result is 3
        [1, 2], stablehlo.reshape on line 7: a tensor of 2 elements cannot take a shape of 1, where dimension 0 (`arg0.0`) of input `arg0` is 2 and stablehlo.dynamic_reshape on line 7: the size of axis 0 of its result is 1
        [1, 1, 1], stablehlo.dynamic_broadcast_in_dim on line 7: along axis 0, the size 2 does not broadcast to 3, where dimension 0 (`arg0.0`) of input `arg0` is 2 and stablehlo.dynamic_broadcast_in_dim on line 7: the size of axis 0 of its result is 3
        [2, 3], stablehlo.slice on line 7: it goes to 3, but axis 0 has 2, where dimension 0 (`arg0.0`) of input `arg0` is 2 and stablehlo.real_dynamic_slice on line 7: the size of axis 0 of its limit is 3
        [2, 3, -1], stablehlo.pad on line 7: axis 0 of its result would have the size -1, where dimension 0 (`arg0.0`) of input `arg0` is 1 and stablehlo.dynamic_pad on line 7: the part above zero of its padding is 0 and stablehlo.dynamic_pad on line 7: the part below zero of its padding is 3
        [1, 2], stablehlo.slice on line 7: it goes to 4, but axis 0 has 3, where dimension 0 (`arg0.0`) of input `arg0` is 3 and stablehlo.set_dimension_size on line 7: the size that it sets is 4
        [4, 3], stablehlo.custom_call on line 7: `k` is 2, but there are 1 elements, where dimension 0 (`arg0.0`) of input `arg0` is 1 and stablehlo.custom_call on line 7: `k` is 2
        [1, 2, 3, 4], tensor.cast on line 7: axis 0 has the size 3, but is declared as 4 in tensor<4xi32>, where dimension 0 (`arg0.0`) of input `arg0` is 3
    "#]].assert_eq(&lines);
}

#[test]
fn the_shape_of_random_numbers_agrees_with_their_type() {
    let body = "%low = stablehlo.constant dense<7> : tensor<i32>
        %high = stablehlo.constant dense<8> : tensor<i32>
        %shape = stablehlo.reshape %k : (tensor<i64>) -> tensor<1xi64>
        %y = stablehlo.rng %low, %high, %shape, distribution = UNIFORM : (tensor<i32>, tensor<i32>, tensor<1xi64>) -> tensor<{n}xi32>";
    let text = program(VECTOR, body, VECTOR);
    assert_eq!([2, 3].map(|k| outcome(&text, 2, k).ok()), [Some(vec![7, 7]), None]);
}

#[test]
fn a_bound_limits_its_dimension() {
    let bounded = "tensor<?xi32, #stablehlo.bounds<3>>";
    let text = program(bounded, &format!("%y = stablehlo.negate %x : {bounded}"), bounded);
    assert_eq!(outcome(&text, 3, 0), Ok(vec![-1, -2, -3]));
    expect![
        "a size of 4 is above its bound of 3, where dimension 0 (`arg0.0`) of input `arg0` is 4"
    ]
    .assert_eq(&outcome(&text, 4, 0).unwrap_err());
}

#[test]
fn an_error_says_where_each_symbol_comes_from() {
    let text = "func.func @main(%x: tensor<{n}xi32> {downhaul.name = \"x\"}, %y: tensor<{m}xi32>, %z: tensor<{n}xi32>) {
        downhaul.expect {n + 1} at_most {m}, \"{0} do not fit in {1}\"
        return
    }";
    let (module, mut lines) = (Module::parse(text).unwrap(), String::new());
    for inputs in [[2, 2, 2], [2, 5, 3]].map(|lengths| lengths.map(ramp)) {
        let fixed = Options::new().input_types(inputs.iter().map(|input| input.ty().clone()));
        for options in [Options::new(), fixed] {
            let error = module
                .compile(&options.engine(Engine::Reference))
                .and_then(|code| code.run(&inputs))
                .unwrap_err();
            lines += &format!("{}\n", error.diagnostics()[0].message());
        }
    }
    expect![[r#"
        3 do not fit in 2, where dimension 0 (`m`) of input `arg1` is 2 and dimension 0 (`n`) of input `x` is 2
        3 do not fit in 2, where dimension 0 (`m`) of input `arg1` is 2 and dimension 0 (`n`) of input `x` is 2
        `n` is 2 in dimension 0 of input `x`, but 3 in dimension 0 of input `arg2`
        `n` is 2 in dimension 0 of input `x`, but 3 in dimension 0 of input `arg2`
    "#]].assert_eq(&lines);
}

#[test]
fn a_symbol_is_bound_once_and_before_its_uses() {
    let (measure, iota) =
        ("downhaul.measure %k as {m}, \"k\"\n", "%y = stablehlo.iota dim = 0 : tensor<{m}xi32>\n");
    let branch = format!(
        "%i = stablehlo.convert %k : (tensor<i64>) -> tensor<i32>
        \"stablehlo.case\"(%i) ({{ {measure} stablehlo.return }}) : (tensor<i32>) -> ()\n"
    );
    let cases = [
        (VECTOR, format!("{iota}{measure}")),
        (VECTOR, format!("{branch}{iota}")),
        (VECTOR, format!("{measure}{measure}{iota}")),
        ("tensor<{m}xi32>", format!("{measure}{iota}")),
        ("tensor<{m + 1}xi32>", iota.into()),
    ];
    let messages = cases.map(|(x, body)| refusal(&program(x, &body, "tensor<{m}xi32>")) + "\n");
    expect![[r#"
        the symbol `m` has no value here
        the symbol `m` has no value here
        the symbol `m` is bound twice
        the symbol `m` is bound twice
        `arg0` is a tensor<{m + 1}xi32>, but only a tensor's own symbol is bound
    "#]]
    .assert_eq(&messages.concat());
}

#[test]
fn an_open_size_is_refused_where_a_constant_is_needed() {
    let reduce = |body: &str| {
        format!(
            "%z = stablehlo.constant dense<0.0> : tensor<f32>
             %y = stablehlo.reduce(%x init: %z) across dimensions = [0] : (IN, tensor<f32>) -> OUT
             reducer(%a: tensor<f32>, %b: tensor<f32>) {{ {body}\nstablehlo.return %a : tensor<f32> }}"
        )
    };
    let cases: &[(&str, &str, &str)] = &[
        ("1x1x{n}", "%w = stablehlo.constant dense<1.0> : tensor<1x1x9xf32>
          %y = stablehlo.convolution(%w, %x) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {}
            {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x1x9xf32>, IN) -> OUT", "1x1x3xf32"),
        ("{n}", "%y = stablehlo.fft %x, type = RFFT, length = [4] : (IN) -> OUT", "3xcomplex<f32>"),
        ("{n}", "%y = stablehlo.unary_einsum %x, config = \"a->\" : (IN) -> OUT", "f32"),
        ("{n}", &reduce("downhaul.expect 1 at_most {n}, \"empty\""), "f32"),
        ("{n}", "%y = func.call @main(%x, %k) : (IN, tensor<i64>) -> OUT", "f32"),
        ("?", "%y = stablehlo.custom_call @opaque(%x) : (IN) -> OUT", "?xf32"),
    ];
    let messages = cases.iter().map(|(sizes, body, result)| {
        let (x, result) = (format!("tensor<{sizes}xf32>"), format!("tensor<{result}>"));
        refusal(&program(&x, &body.replace("IN", &x).replace("OUT", &result), &result)) + "\n"
    });
    expect![[r#"
        stablehlo.convolution: a kernel needs a fixed size, but axis 2 of tensor<1x1x{n}xf32> is open
        stablehlo.fft: a transformed axis needs a fixed size, but axis 0 of tensor<{n}xf32> is open
        stablehlo.unary_einsum: it needs fixed sizes, but has a tensor<{n}xf32>
        downhaul.expect: open sizes cannot be used inside stablehlo.reduce
        func.call: it needs fixed sizes, but has a tensor<{n}xf32>
        stablehlo.custom_call: the sizes of tensor<?xf32> do not follow from those of the operands
    "#]].assert_eq(&messages.collect::<String>());
}
