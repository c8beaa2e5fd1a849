// Elided constants have one name but different values. They can be explained, and not run.
// run: explain %s
// run: run %s

func.func @main() -> tensor<8x8xf32> {
  %a = stablehlo.constant dense_resource<__elided__> : tensor<8x8xf32>
  %b = arith.constant dense_resource<__elided__> : tensor<8x8xf32>
  %0 = stablehlo.subtract %a, %b : tensor<8x8xf32>
  return %0 : tensor<8x8xf32>
}
