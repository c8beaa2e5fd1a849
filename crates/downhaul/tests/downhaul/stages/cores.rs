//! The core of a value decides the code that computes it.

use std::path::Path;

use super::{output, refusals, run};

/// A product with its own transpose.
const GRAM: &str = "func.func @main(%flat: tensor<1024xf32>) -> tensor<32x32xf32> {
  %x = stablehlo.reshape %flat : (tensor<1024xf32>) -> tensor<32x32xf32>
  %t = stablehlo.transpose %x, dims = [1, 0] : (tensor<32x32xf32>) -> tensor<32x32xf32>
  %p = stablehlo.dot %x, %t : (tensor<32x32xf32>, tensor<32x32xf32>) -> tensor<32x32xf32>
  %y = stablehlo.negate %p : tensor<32x32xf32>
  return %y : tensor<32x32xf32>
}";

fn after(stage: &str, program: &str) -> String {
    output(Path::new("."), &format!("opt - --stop-after {stage}"), program)
}

#[test]
fn moving_a_value_to_the_vector_core_changes_the_code_but_not_the_result() {
    let (classified, input) =
        (after("classify", GRAM), Vec::from_iter((0..1024).map(|at| (at % 7) as f32)));
    // The op that is moved, and then the number of products in the library and of kernels.
    for (op, products, kernels) in [("none", 1, 1), ("transpose", 1, 2), ("dot_general", 0, 1)] {
        let moved = |line: &str| match line.contains(op) {
            true => line.replace("\"cube\"", "\"vector\""),
            false => line.into(),
        };
        let edited = Vec::from_iter(classified.lines().map(moved)).join("\n");
        let fused = after("fuse", &edited);
        let counts = ["routine.contract", "kernel.func"].map(|text| fused.matches(text).count());
        assert_eq!(counts, [products, kernels], "{fused}");
        assert_eq!(run(&edited, &input), run(GRAM, &input), "with {op} moved");
    }
}

#[test]
fn only_matrix_work_and_movement_can_move_to_the_cube_core() {
    let classified = after("classify", GRAM);
    let line = classified.lines().find(|line| line.contains("negate")).unwrap();
    let edit = format!("{line} => {}", line.replace("\"vector\"", "\"cube\""));
    let refused = refusals(&classified, &[&edit]);
    assert!(
        refused.ends_with("cores.stamp: stablehlo.negate cannot run on the cube core\n"),
        "{refused}"
    );
}
