// The program is valid MLIR, but a run would not do what its writer meant.
// run: check %s
// run: run %s
// run: test %s --engine reference
func.func @main() -> tensor<2x2xf32> {
  %x = stablehlo.constant dense<[[4.0, 2.0], [2.0, 2.0]]> : tensor<2x2xf32>
  %y = "stablehlo.cholesky"(%x) {lowr = true} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}
