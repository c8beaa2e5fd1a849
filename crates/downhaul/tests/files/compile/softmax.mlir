// Two reductions and the work around them share one kernel, cut into rows.
// run: opt %s --stop-after fuse
func.func @main(%x: tensor<64x10xf32>) -> tensor<64x10xf32> {
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %max = stablehlo.reduce(%x init: %lowest) applies stablehlo.maximum across dimensions = [1] : (tensor<64x10xf32>, tensor<f32>) -> tensor<64xf32>
  %maxes = stablehlo.broadcast_in_dim %max, dims = [0] : (tensor<64xf32>) -> tensor<64x10xf32>
  %shifted = stablehlo.subtract %x, %maxes : tensor<64x10xf32>
  %powers = stablehlo.exponential %shifted : tensor<64x10xf32>
  %sum = stablehlo.reduce(%powers init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<64x10xf32>, tensor<f32>) -> tensor<64xf32>
  %sums = stablehlo.broadcast_in_dim %sum, dims = [0] : (tensor<64xf32>) -> tensor<64x10xf32>
  %shares = stablehlo.divide %powers, %sums : tensor<64x10xf32>
  return %shares : tensor<64x10xf32>
}
