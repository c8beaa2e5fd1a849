//! What keeps loops quick: updates in place, totals instead of terms, inlined kernels and registers.

use super::{Function, small};

const SET: &str = r#"({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    stablehlo.return %new : tensor<f32>
  })"#;

/// A loop of `trips` around `body`, which makes `%next` of `%carry` and the counter `%i`.
fn repeat(f: &mut Function, trips: i64, ty: &str, start: &str, body: &str) {
    f.text(&format!(
        "%zero = stablehlo.constant dense<0> : tensor<i32>
        %one = stablehlo.constant dense<1> : tensor<i32>
        %trips = stablehlo.constant dense<{trips}> : tensor<i32>
        %count, %last = stablehlo.while(%i = %zero, %carry = {start}) : tensor<i32>, tensor<{ty}>
        cond {{
          %goes = stablehlo.compare LT, %i, %trips : (tensor<i32>, tensor<i32>) -> tensor<i1>
          stablehlo.return %goes : tensor<i1>
        }} do {{
          %j = stablehlo.add %i, %one : tensor<i32>
          {body}
          stablehlo.return %j, %next : tensor<i32>, tensor<{ty}>
        }}"
    ));
}

#[test]
fn a_swap_reads_both_elements_first_and_makes_no_calls() {
    let (read, write) = (
        "sizes = [1] : (tensor<5000xf32>, tensor<i32>) -> tensor<1xf32>",
        ": (tensor<5000xf32>, tensor<1xf32>, tensor<i32>) -> tensor<5000xf32>",
    );
    let body = format!(
        "%far = stablehlo.multiply %j, %j : tensor<i32>
        %a = stablehlo.dynamic_slice %carry, %far, {read}
        %half = stablehlo.dynamic_update_slice %carry, %a, %i {write}
        %near = stablehlo.subtract %j, %one : tensor<i32>
        %b = stablehlo.dynamic_slice %carry, %near, {read}
        %next = stablehlo.dynamic_update_slice %half, %b, %far {write}"
    );
    let mut f = Function::default();
    repeat(f.input("x", "5000xf32", |at| at as f64), 90, "5000xf32", "%x", &body);
    f.returns("%last", "5000xf32").agrees(0.0, 0.0);
    assert!(f.arena_bytes() < 5000, "{}", f.after("place"));
    assert!(!f.after("generate").contains("kernel @"), "{}", f.after("generate"));
}

#[test]
fn a_choice_between_a_value_and_its_updates_is_made_in_place() {
    for choice in ["%twice, %carry", "%carry, %twice"] {
        let body = format!(
            r#"%now = stablehlo.broadcast_in_dim %i, dims = [] : (tensor<i32>) -> tensor<3xi32>
            %runs = stablehlo.compare LT, %now, %stops : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi1>
            %mask = stablehlo.broadcast_in_dim %runs, dims = [0] : (tensor<3xi1>) -> tensor<3x2000xi1>
            %at = stablehlo.multiply %now, %stops : tensor<3xi32>
            %value = stablehlo.convert %at : (tensor<3xi32>) -> tensor<3xf32>
            %once = "stablehlo.scatter"(%carry, %at, %value) {SET} {{scatter_dimension_numbers =
              #stablehlo.scatter<inserted_window_dims = [1], input_batching_dims = [0],
              scatter_indices_batching_dims = [0], scatter_dims_to_operand_dims = [1], index_vector_dim = 1>}}
              : (tensor<3x2000xf32>, tensor<3xi32>, tensor<3xf32>) -> tensor<3x2000xf32>
            %twice = stablehlo.dynamic_update_slice %once, %patch, %i, %j
              : (tensor<3x2000xf32>, tensor<2x3xf32>, tensor<i32>, tensor<i32>) -> tensor<3x2000xf32>
            %next = stablehlo.select %mask, {choice} : tensor<3x2000xi1>, tensor<3x2000xf32>"#
        );
        let mut f = Function::default();
        f.input("x", "3x2000xf32", small).input("patch", "2x3xf32", |at| 50.0 + at as f64);
        repeat(f.input("stops", "3xi32", |at| [0.0, 7.0, 90.0][at]), 40, "3x2000xf32", "%x", &body);
        f.returns("%last", "3x2000xf32").agrees(0.0, 0.0);
        assert!(f.arena_bytes() < 6000, "{}", f.after("place"));
    }
}

#[test]
fn a_loop_carries_a_total_unless_its_terms_are_needed() {
    let body = "%step = stablehlo.convert %i : (tensor<i32>) -> tensor<f32>
        %steps = stablehlo.broadcast_in_dim %step, dims = [] : (tensor<f32>) -> tensor<24x20xf32>
        %u = stablehlo.add %x, %steps : tensor<24x20xf32>
        %outer = stablehlo.dot_general %u, %y, batching_dims = [0] x [1], contracting_dims = [] x []
          : (tensor<24x20xf32>, tensor<30x24xf32>) -> tensor<24x20x30xf32>
        %next = stablehlo.subtract %carry, %outer : tensor<24x20x30xf32>";
    for (axes, total, are_needed) in
        [("0", "20x30xf32", false), ("0, 2", "20xf32", false), ("0", "20x30xf32", true)]
    {
        let mut f = Function::default();
        f.input("x", "24x20xf32", small).input("y", "30x24xf32", small);
        repeat(f.input("z", "24x20x30xf32", small), 30, "24x20x30xf32", "%z", body);
        f.text("%none = stablehlo.constant dense<0.0> : tensor<f32>").op(
            &format!("stablehlo.reduce(%last init: %none) applies stablehlo.add across dimensions = [{axes}]"),
            &["24x20x30xf32", "f32"],
            &[total],
        );
        if are_needed {
            f.returns("%last", "24x20x30xf32");
        }
        let carried = if are_needed { "24x20x30xf32" } else { total };
        f.holds_after("tune", &format!("tensor<i32>, tensor<{carried}>\n")).agrees(1.0, 1.0);
    }
}

#[test]
fn a_kernel_of_rows_overwrites_a_carry_only_after_its_last_read() {
    let body = |other: &str| {
        format!(
            "%sums = stablehlo.reduce(%carry init: %none) applies stablehlo.maximum across dimensions = [1]
              : (tensor<16x300xf32>, tensor<f32>) -> tensor<16xf32>
            %spread = stablehlo.broadcast_in_dim %sums, dims = [0] : (tensor<16xf32>) -> tensor<16x300xf32>
            %other = {other} : tensor<16x300xf32>
            %less = stablehlo.subtract %carry, %spread : tensor<16x300xf32>
            %next = stablehlo.subtract %other, %less : tensor<16x300xf32>"
        )
    };
    for (other, is_in_place) in
        [("stablehlo.abs %x", true), ("stablehlo.reverse %carry, dims = [1]", false)]
    {
        let mut f = Function::default();
        f.input("x", "16x300xf32", small)
            .text("%none = stablehlo.constant dense<0.0> : tensor<f32>");
        repeat(&mut f, 11, "16x300xf32", "%x", &body(other));
        f.returns("%last", "16x300xf32").agrees(0.0, 0.0);
        assert_eq!(f.arena_bytes() < 16 * 300 * 4, is_in_place, "{}", f.after("fuse"));
    }
}

#[test]
fn scalars_pass_through_branches_and_inner_loops_in_registers() {
    let body = r#"%odd = stablehlo.and %i, %one : tensor<i32>
        %picked, %reach = "stablehlo.case"(%odd) ({
          stablehlo.return %carry, %one : tensor<f32>, tensor<i32>
        }, {
          %bits = stablehlo.bitcast_convert %carry : (tensor<f32>) -> tensor<i32>
          %few = stablehlo.remainder %bits, %n : tensor<i32>
          %less = stablehlo.subtract %x, %carry : tensor<f32>
          stablehlo.return %less, %few : tensor<f32>, tensor<i32>
        }) : (tensor<i32>) -> (tensor<f32>, tensor<i32>)
        %end, %next, %other = stablehlo.while(%k = %zero, %a = %picked, %b = %x)
          : tensor<i32>, tensor<f32>, tensor<f32>
        cond {
          %more = stablehlo.compare LT, %k, %reach : (tensor<i32>, tensor<i32>) -> tensor<i1>
          stablehlo.return %more : tensor<i1>
        } do {
          %l = stablehlo.add %k, %one : tensor<i32>
          %sum = stablehlo.add %a, %b : tensor<f32>
          stablehlo.return %l, %sum, %a : tensor<i32>, tensor<f32>, tensor<f32>
        }"#;
    for trips in [2, 3, 25] {
        let mut f = Function::default();
        repeat(f.input("x", "f32", |_| 0.3).input("n", "i32", |_| 5.0), trips, "f32", "%x", body);
        f.returns("%last", "f32").returns("%count", "i32").agrees(0.0, 0.0);
        let code = f.after("generate");
        let (_, rest) = code.split_once("scf.while").expect("the loop is still there");
        let (inside, _) = rest.rsplit_once("scf.yield").expect("it has an end");
        assert!(!inside.contains("memref."), "{code}");
    }
}

#[test]
fn only_counters_with_one_start_and_one_step_are_merged() {
    let mut f = Function::default();
    f.input("n", "i32", |_| 9.0).text(
        "%zero = stablehlo.constant dense<0> : tensor<i32>
        %one = stablehlo.constant dense<1> : tensor<i32>
        %two = stablehlo.constant dense<2> : tensor<i32>
        %r:4 = stablehlo.while(%a = %zero, %b = %one, %c = %zero, %d = %zero)
          : tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>
        cond {
          %goes = stablehlo.compare LT, %d, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
          stablehlo.return %goes : tensor<i1>
        } do {
          %e = stablehlo.add %a, %one : tensor<i32>
          %f = stablehlo.add %b, %one : tensor<i32>
          %g = stablehlo.add %c, %two : tensor<i32>
          %h = stablehlo.add %d, %one : tensor<i32>
          stablehlo.return %e, %f, %g, %h : tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>
        }",
    );
    (0..4).for_each(|number| _ = f.returns(&format!("%r#{number}"), "i32"));
    f.holds_after("simplify", ":3 = stablehlo.while").agrees(0.0, 0.0);
}

#[test]
fn a_sparse_product_computes_its_terms_first_and_clears_its_sums_on_each_trip() {
    let body = r#"%seen = "stablehlo.gather"(%carry, %columns) {slice_sizes = array<i64: 1>, dimension_numbers =
          #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}
          : (tensor<90xf32>, tensor<300xi32>) -> tensor<300xf32>
        %products = stablehlo.multiply %seen, %entries : tensor<300xf32>
        %terms = stablehlo.remainder %products, %entries : tensor<300xf32>
        %halves = stablehlo.constant dense<0.5> : tensor<90xf32>
        %next = "stablehlo.scatter"(%halves, %rows, %terms) ({
          ^bb0(%old: tensor<f32>, %new: tensor<f32>):
            %sum = stablehlo.add %old, %new : tensor<f32>
            stablehlo.return %sum : tensor<f32>
          }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0],
          scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
          : (tensor<90xf32>, tensor<300xi32>, tensor<300xf32>) -> tensor<90xf32>"#;
    let mut f = Function::default();
    f.input("x", "90xf32", |at| small(at) / 8.0)
        .input("entries", "300xf32", |at| 1.0 + (at % 3) as f64);
    f.input("rows", "300xi32", |at| (at / 3) as f64 - 4.0);
    repeat(f.input("columns", "300xi32", |at| (at * 7 % 90) as f64), 5, "90xf32", "%x", body);
    f.returns("%last", "90xf32").agrees(0.0, 0.0);
    let fused = f.after("fuse");
    let (_, trip) = fused.rsplit_once("} do {").expect("the loop is still there");
    assert!(trip.contains("@fill0") && trip.contains("-> tensor<300xf32>"), "{fused}");
}
