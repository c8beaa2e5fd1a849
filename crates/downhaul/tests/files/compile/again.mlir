// What `prepare` gives can be compiled again. What a later stage gives is only for reading.
// run: run %s
// run: opt %s --stop-after prepare | run -
// run: opt %s --stop-after fuse | run -
func.func @main() -> (tensor<3xf32>, tensor<3xi32>) {
  %x = stablehlo.iota dim = 0 : tensor<5000xf32>
  %values, %positions = chlo.top_k(%x, k = 3) : tensor<5000xf32> -> (tensor<3xf32>, tensor<3xi32>)
  return %values, %positions : tensor<3xf32>, tensor<3xi32>
}
