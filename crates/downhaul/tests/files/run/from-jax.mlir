// JAX drops all of a window that is partly out of bounds, so its programs do by default.
// run: run %s
// run: run %s --engine reference
// run: run %s --scatter-whole-windows=false
// run: opt %s | run -
// run: test %s
func.func @main() -> (tensor<3xi32> {jax.result_info = "result"}) {
  %zeros = stablehlo.constant dense<0> : tensor<3xi32>
  %start = stablehlo.constant dense<2> : tensor<1xi32>
  %update = stablehlo.constant dense<[5, 6]> : tensor<2xi32>
  %0 = "stablehlo.scatter"(%zeros, %start, %update) ({
  ^bb0(%old: tensor<i32>, %new: tensor<i32>):
    stablehlo.return %new : tensor<i32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [0], scatter_dims_to_operand_dims = [0]>}
    : (tensor<3xi32>, tensor<1xi32>, tensor<2xi32>) -> tensor<3xi32>
  check.expect_eq %0, %zeros : tensor<3xi32>
  return %0 : tensor<3xi32>
}
