// Compiled code takes a subnormal for zero here, but a product that is folded does not.
// run: test %s --flush-subnormals
func.func @main() {
  %tiny = stablehlo.constant dense<1.0e-39> : tensor<f32>
  %huge = stablehlo.constant dense<1.0e38> : tensor<f32>
  %product = stablehlo.multiply %tiny, %huge : tensor<f32>
  check.expect_eq_const %product, dense<0.0> : tensor<f32>
  return
}
