//! A few rows times narrow weights, which are widened in registers.

use super::{Function, noise, small};

const DEPTH: usize = 1039;
const WIDTH: usize = 520;

/// `rows` rows times weights of `i8` that lose a zero point and take a scale for each column.
fn product(rows: usize, is_transposed: bool) -> Function {
    let (shape, columns) = match is_transposed {
        true => (format!("{WIDTH}x{DEPTH}"), 0),
        false => (format!("{DEPTH}x{WIDTH}"), 1),
    };
    let (x, matrix) = (format!("{rows}x{DEPTH}xf32"), format!("{shape}xf32"));
    let dot = format!("stablehlo.dot_general %x, %m, contracting_dims = [1] x [{}]", 1 - columns);
    let mut f = Function::default();
    f.input("x", &x, small)
        .input_bits("w", &format!("{shape}xi8"), |at, _| noise(at))
        .input("s", &format!("{WIDTH}xf32"), |at| [0.5, 1.0, 2.0][at % 3])
        .text(&format!(
            "%wide = stablehlo.convert %w : (tensor<{shape}xi8>) -> tensor<{matrix}>
             %zero = stablehlo.constant dense<3.0> : tensor<{matrix}>
             %centred = stablehlo.subtract %wide, %zero : tensor<{matrix}>
             %scale = stablehlo.broadcast_in_dim %s, dims = [{columns}]
               : (tensor<{WIDTH}xf32>) -> tensor<{matrix}>
             %m = stablehlo.multiply %centred, %scale : tensor<{matrix}>"
        ))
        .op(&dot, &[&x, &matrix], &[&format!("{rows}x{WIDTH}xf32")]);
    f
}

#[test]
fn few_rows_read_the_weights_once_and_never_write_them_out() {
    for (rows, is_transposed) in [(1, false), (2, false), (2, true), (4, false), (3, true)] {
        let f = product(rows, is_transposed);
        assert!(f.arena_bytes() < DEPTH * WIDTH, "{}", f.after("tune"));
        // One reduction takes the first rows of the matrix, and at most one the rest.
        let fused = f.after("fuse");
        assert!((1..=2).contains(&fused.matches("stablehlo.convert").count()), "{fused}");
    }
}

#[test]
fn few_rows_give_the_same_sums() {
    product(2, false).agrees(0.0, 0.0);
    product(3, true).agrees(0.0, 0.0);
}

#[test]
fn many_rows_repay_widening_the_weights_for_the_library() {
    product(40, false).holds_after("tune", "dot_general");
}

#[test]
fn rows_of_integers_on_either_side_and_in_batches() {
    let (matrix, rows) = ("260x2x520xi8", "2x260x3xi8");
    let left = "batching_dims = [1] x [0], contracting_dims = [0] x [1]";
    let right = "batching_dims = [0] x [1], contracting_dims = [1] x [0]";
    let mut f = Function::default();
    f.input_bits("m", matrix, |at, _| noise(at))
        .input_bits("v", rows, |at, _| noise(at + 5))
        .op(&format!("stablehlo.dot_general %m, %v, {left}"), &[matrix, rows], &["2x520x3xi32"])
        .op(&format!("stablehlo.dot_general %v, %m, {right}"), &[rows, matrix], &["2x3x520xi32"])
        .agrees(0.0, 0.0);
    assert!(!f.after("tune").contains("dot"), "{}", f.after("tune"));
}
