//! Compound values and effects that pass through regions, and regions that are no formulas.

use super::{Function, small, wave};

#[test]
fn tuples_tokens_and_complex_numbers_pass_through_control_flow() {
    let z = "tensor<3xcomplex<f32>>";
    let (pair, both) = (format!("tuple<!stablehlo.token, {z}>"), format!("{z}, !stablehlo.token"));
    let program = format!(
        "%token = stablehlo.create_token : !stablehlo.token
        %one = stablehlo.constant dense<1> : tensor<i32>
        %end:3 = stablehlo.while(%i = %one, %w = %z, %t = %token) : tensor<i32>, {both} cond {{
            %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
            stablehlo.return %more : tensor<i1>
        }} do {{
            %next:2 = \"stablehlo.case\"(%i) ({{
                stablehlo.return %z, %t : {both}
            }}, {{
                %product = stablehlo.multiply %w, %z : {z}
                %after = stablehlo.after_all %t, %token : !stablehlo.token
                stablehlo.return %product, %after : {both}
            }}) : (tensor<i32>) -> ({both})
            %count = stablehlo.add %i, %one : tensor<i32>
            stablehlo.return %count, %next#0, %next#1 : tensor<i32>, {both}
        }}
        %pair = stablehlo.tuple %end#2, %end#1 : {pair}
        %power = stablehlo.get_tuple_element %pair[1] : ({pair}) -> {z}"
    );
    let mut f = Function::default();
    f.input("z", "3xcomplex<f32>", small).input("n", "i32", |_| 4.0).text(&program);
    f.returns("%power", "3xcomplex<f32>").agrees(0.0, 0.0);
}

#[test]
fn complex_numbers_are_reduced_sorted_and_moved() {
    let (z, one) = ("4x40xcomplex<f64>", "tensor<complex<f64>>");
    let sum = format!(
        "({{ ^bb0(%a: {one}, %b: {one}):
            %sum = stablehlo.add %a, %b : {one}
            stablehlo.return %sum : {one} }})"
    );
    let less = format!(
        "({{ ^bb0(%a: {one}, %b: {one}):
            %less = stablehlo.compare LT, %a, %b : ({one}, {one}) -> tensor<i1>
            stablehlo.return %less : tensor<i1> }})"
    );
    let running = "window_dimensions = array<i64: 1, 40>, padding = dense<[[0, 0], [39, 0]]> : tensor<2x2xi64>";
    Function::default()
        .input("z", z, small)
        .text(&format!("%zero = stablehlo.constant dense<(0.0, 0.0)> : {one}"))
        .op(
            &format!("\"stablehlo.reduce\"(%z, %zero) {sum} {{dimensions = array<i64: 1>}}"),
            &[z, "complex<f64>"],
            &["4xcomplex<f64>"],
        )
        .op(
            &format!("\"stablehlo.reduce_window\"(%z, %zero) {sum} {{{running}}}"),
            &[z, "complex<f64>"],
            &[z],
        )
        .op(&format!("\"stablehlo.sort\"(%z) {less}"), &[z], &[z])
        .op("\"stablehlo.bitcast_convert\"(%z)", &[z], &["4x40x2xcomplex<f32>"])
        .agrees(0.0, 0.0);
}

#[test]
fn a_reducer_may_branch_and_a_scan_may_hold_tensors() {
    let branching = "({ ^bb0(%a: tensor<f32>, %b: tensor<f32>):
        %is_less = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
        %greater = \"stablehlo.if\"(%is_less) ({
            stablehlo.return %b : tensor<f32>
        }, {
            stablehlo.return %a : tensor<f32>
        }) : (tensor<i1>) -> tensor<f32>
        stablehlo.return %greater : tensor<f32> })";
    let scan = "({ ^bb0(%slice: tensor<3xf32>, %carry: tensor<3xf32>):
        %next = stablehlo.subtract %slice, %carry : tensor<3xf32>
        stablehlo.return %carry, %next : tensor<3xf32>, tensor<3xf32> })
        {dimension = 1 : i64, is_reverse = true, operandSegmentSizes = array<i32: 1, 1>, resultSegmentSizes = array<i32: 1, 1>}";
    let x = "3x5xf32";
    Function::default()
        .input("x", x, wave)
        .input("y", x, small)
        .input("init", "f32", |_| -0.5)
        .input("carry", "3xf32", small)
        .op(
            &format!("\"stablehlo.reduce\"(%x, %init) {branching} {{dimensions = array<i64: 0>}}"),
            &[x, "f32"],
            &["5xf32"],
        )
        .op(
            &format!("\"stablehlo.map\"(%x, %y) {branching} {{dimensions = array<i64: 0, 1>}}"),
            &[x, x],
            &[x],
        )
        .op(&format!("\"chlo.scan\"(%x, %carry) {scan}"), &[x, "3xf32"], &[x, "3xf32"])
        .agrees(0.0, 0.0);
}

#[test]
fn each_trip_of_a_loop_draws_new_samples() {
    let rng = |a: &str, kind: &str| {
        format!(
            "\"stablehlo.rng\"({a}, %shape) {{rng_distribution = #stablehlo<rng_distribution {kind}>}}"
        )
    };
    let uniform = rng("%zero, %one", "UNIFORM");
    let program = format!(
        "%shape = stablehlo.constant dense<5> : tensor<1xi64>
        %blank = stablehlo.constant dense<0.0> : tensor<5xf32>
        %end:2 = stablehlo.while(%i = %zero, %sum = %blank) : tensor<f32>, tensor<5xf32> cond {{
            %more = stablehlo.compare LT, %i, %three : (tensor<f32>, tensor<f32>) -> tensor<i1>
            stablehlo.return %more : tensor<i1>
        }} do {{
            %samples = {uniform} : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<5xf32>
            %total = stablehlo.add %sum, %samples : tensor<5xf32>
            %next = stablehlo.add %i, %one : tensor<f32>
            stablehlo.return %next, %total : tensor<f32>, tensor<5xf32>
        }}"
    );
    let mut f = Function::default();
    for (name, number) in [("zero", 0.0), ("one", 1.0), ("three", 3.0)] {
        f.input(name, "f32", |_| number);
    }
    f.input("low", "i64", |_| -7e18).input("high", "i64", |_| 9e18);
    f.text(&program).returns("%end#1", "5xf32");
    f.op(&rng("%one, %three", "NORMAL"), &["f32", "f32", "1xi64"], &["5xf32"]);
    f.op(&rng("%low, %high", "UNIFORM"), &["i64", "i64", "1xi64"], &["5xi64"]);
    f.agrees(1.0, 1.0);
}

#[test]
fn a_comparator_and_a_combiner_may_work_on_tensors() {
    let twice = |x: &str| {
        format!(
            "%{x}s = stablehlo.broadcast_in_dim %{x}, dims = [] : (tensor<f32>) -> tensor<2xf32>
            %{x}2 = stablehlo.dot_general %{x}s, %ones, contracting_dims = [0] x [0] : (tensor<2xf32>, tensor<2xf32>) -> tensor<f32>"
        )
    };
    let (a, b) = (twice("a"), twice("b"));
    let less = format!(
        "({{ ^bb0(%a: tensor<f32>, %b: tensor<f32>, %c: tensor<i32>, %d: tensor<i32>): {a} {b}
        %less = stablehlo.compare LT, %a2, %b2 : (tensor<f32>, tensor<f32>) -> tensor<i1>
        stablehlo.return %less : tensor<i1> }})"
    );
    let combine = format!(
        "({{ ^bb0(%a: tensor<f32>, %b: tensor<f32>): {b}
        %sum = stablehlo.add %a, %b2 : tensor<f32>
        stablehlo.return %sum : tensor<f32> }})"
    );
    let numbers = "#stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [2],
        input_batching_dims = [0], scatter_indices_batching_dims = [2], scatter_dims_to_operand_dims = [2, 1], index_vector_dim = 1>";
    let (x, tags) = ("3x11x4xf32", "3x11x4xi32");
    let mut f = Function::default();
    f.input("x", x, small).input("tags", tags, |at| at as f64).input("ones", "2xf32", |_| 1.0);
    f.input("starts", "7x2x3xi8", |at| small(at) + 1.0).input("updates", "7x9x3xf32", small);
    for axis in 0..3 {
        let sort = format!(
            "\"stablehlo.sort\"(%x, %tags) {less} {{dimension = {axis} : i64, is_stable = true}}"
        );
        f.op(&sort, &[x, tags], &[x, tags]);
    }
    let scatter = format!(
        "\"stablehlo.scatter\"(%x, %starts, %updates) {combine} {{scatter_dimension_numbers = {numbers}}}"
    );
    f.op(&scatter, &[x, "7x2x3xi8", "7x9x3xf32"], &[x]).agrees(0.0, 0.0);
}

#[test]
fn a_condition_may_draw_and_a_future_may_be_awaited() {
    let program = "%shape = stablehlo.constant dense<> : tensor<0xi64>
        %future = \"stablehlo.async_start\"(%x) ({ ^bb0(%a: tensor<4xf32>):
            %part = stablehlo.slice %a [1:3] : (tensor<4xf32>) -> tensor<2xf32>
            stablehlo.return %part : tensor<2xf32>
        }) : (tensor<4xf32>) -> !stablehlo.future<tensor<2xf32>>
        %done = \"stablehlo.async_done\"(%future) : (!stablehlo.future<tensor<2xf32>>) -> tensor<2xf32>
        %trips = stablehlo.while(%i = %one) : tensor<i32> cond {
            %sample = stablehlo.rng %one, %many, %shape, distribution = UNIFORM : (tensor<i32>, tensor<i32>, tensor<0xi64>) -> tensor<i32>
            %more = stablehlo.compare LT, %i, %sample : (tensor<i32>, tensor<i32>) -> tensor<i1>
            stablehlo.return %more : tensor<i1>
        } do {
            %next = stablehlo.add %i, %one : tensor<i32>
            stablehlo.return %next : tensor<i32>
        }";
    let mut f = Function::default();
    f.input("x", "4xf32", wave).input("one", "i32", |_| 1.0).input("many", "i32", |_| 1000.0);
    f.text(program).returns("%trips", "i32").returns("%done", "2xf32").agrees(0.0, 0.0);
}
