//! The forms that `schedule` gives a nest, at sizes that leave edges.

use super::{Function, small};

/// Distinct nearby, and exact in every type.
fn pattern(at: usize) -> f64 {
    (at * 7 % 61) as f64
}

#[test]
fn transposes_in_registers_at_crowded_strides_and_ragged_edges() {
    let sizes = [
        (19, 70, "f32"),
        (1024, 65, "f32"),
        (11, 1025, "f32"),
        (1025, 67, "f32"),
        (13, 133, "f64"),
        (35, 67, "i8"),
        (18, 64, "bf16"),
    ];
    for (rows, columns, element) in sizes {
        let [x, y] = [(rows, columns), (columns, rows)].map(|(a, b)| format!("{a}x{b}x{element}"));
        Function::default()
            .input("x", &x, pattern)
            .input("y", &y, |at| pattern(at + 3))
            .text(&format!(
                "%t = stablehlo.transpose %x, dims = [1, 0] : (tensor<{x}>) -> tensor<{y}>"
            ))
            .op("stablehlo.maximum %t, %y", &[&y, &y], &[&y])
            .holds_after("generate", "vector.shuffle")
            .agrees(0.0, 0.0);
    }
}

#[test]
fn the_last_columns_of_a_sum_overlap_those_before() {
    for columns in [11, 19, 27, 63, 65, 127, 1021] {
        let (x, sums) = (format!("70x{columns}xf32"), format!("{columns}xf32"));
        let mut f = Function::default();
        f.input("x", &x, pattern)
            .text("%zero = stablehlo.constant dense<0.0> : tensor<f32>")
            .op(
                "stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0]",
                &[&x, "f32"],
                &[&sums],
            )
            .agrees(0.0, 0.0);
        // No register holds more than 16 lanes, and LLVM would carry such a vector lane by lane.
        assert!(columns < 16 || !f.after("generate").contains(&format!("vector<{sums}>")));
    }
}

#[test]
fn a_long_concatenation_is_written_by_several_kernels() {
    let (mut f, pieces) = (Function::default(), 150);
    f.input("x", "200x3xf32", pattern);
    for piece in 0..pieces {
        let (start, end) = (piece * 7 % 198, piece * 7 % 198 + 2);
        f.text(&format!("%p{piece} = stablehlo.slice %x [{start}:{end}, 0:3] : (tensor<200x3xf32>) -> tensor<2x3xf32>"));
    }
    let names = Vec::from_iter((0..pieces).map(|piece| format!("%p{piece}"))).join(", ");
    f.op(
        &format!("stablehlo.concatenate {names}, dim = 1"),
        &vec!["2x3xf32"; pieces],
        &["2x450xf32"],
    );
    assert_eq!(f.after("fuse").matches("kernel.func").count(), 3);
    f.agrees(0.0, 0.0);
}

/// The rows outgrow the stack, so their temporaries need a pipeline's spare memory or the arena.
#[test]
fn rows_of_any_length_follow_a_product() {
    let (scores, rows) = ("tensor<9x70000xf32>", "tensor<9xf32>");
    let text = format!(
        "%zero = stablehlo.constant dense<0.0> : tensor<f32>
         %s = stablehlo.dot %q, %k : (tensor<9x2xf32>, tensor<2x70000xf32>) -> {scores}
         %e = stablehlo.remainder %s, %three : {scores}
         %sum = stablehlo.reduce(%e init: %zero) applies stablehlo.maximum across dimensions = [1] : ({scores}, tensor<f32>) -> {rows}
         %sums = stablehlo.broadcast_in_dim %sum, dims = [0] : ({rows}) -> {scores}
         %p = stablehlo.subtract %e, %sums : {scores}"
    );
    for is_pipeline in [true, false] {
        let mut f = Function::default();
        f.input("q", "9x2xf32", pattern).input("k", "2x70000xf32", pattern);
        f.text(&format!("%three = stablehlo.constant dense<3.0> : {scores}")).text(&text);
        if is_pipeline {
            f.op(
                "stablehlo.dot_general %p, %k, contracting_dims = [1] x [1]",
                &["9x70000xf32", "2x70000xf32"],
                &["9x2xf32"],
            );
        } else {
            f.returns("%p", "9x70000xf32");
        }
        assert_eq!(f.after("fuse").contains("spare_bytes"), is_pipeline, "{}", f.after("fuse"));
        f.agrees(0.0, 0.0);
    }
}

#[test]
fn a_chain_through_dozens_of_tensors_stays_in_order() {
    let (ty, mut f) = ("40x1000xf32", Function::default());
    f.input("x", ty, small).text(&format!("%v0 = stablehlo.abs %x : tensor<{ty}>"));
    for step in 1..30 {
        let (own, before) = (format!("%v{step}"), step - 1);
        f.input(&format!("y{step}"), ty, move |at| small(at + step))
            .text(&format!("{own} = stablehlo.subtract %y{step}, %v{before} : tensor<{ty}>"))
            .returns(&own, ty);
    }
    // Printing a stage verifies it.
    f.holds_after("schedule", "kernel.nest").agrees(0.0, 0.0);
    f.text("%none = stablehlo.constant dense<0.0> : tensor<f32>");
    f.op(
        "stablehlo.reduce(%v29 init: %none) applies stablehlo.add across dimensions = [1]",
        &[ty, "f32"],
        &["40xf32"],
    );
    f.holds_after("schedule", "kernel.nest").agrees(0.0, 0.0);
}
