// A transposed operand becomes strides, each bias and ReLU is its product's epilogue, and equal
// layers share one kernel and one routine.
// run: opt %s --stop-after fuse
func.func @main(%x: tensor<32x300xf32>, %w: tensor<300x300xf32>, %b: tensor<300xf32>) -> tensor<32x300xf32> {
  %0 = call @layer(%x, %w, %b) : (tensor<32x300xf32>, tensor<300x300xf32>, tensor<300xf32>) -> tensor<32x300xf32>
  %1 = call @layer(%0, %w, %b) : (tensor<32x300xf32>, tensor<300x300xf32>, tensor<300xf32>) -> tensor<32x300xf32>
  return %1 : tensor<32x300xf32>
}

func.func private @layer(%x: tensor<32x300xf32>, %w: tensor<300x300xf32>, %b: tensor<300xf32>) -> tensor<32x300xf32> {
  %t = stablehlo.transpose %w, dims = [1, 0] : (tensor<300x300xf32>) -> tensor<300x300xf32>
  %product = stablehlo.dot_general %x, %t, contracting_dims = [1] x [0] : (tensor<32x300xf32>, tensor<300x300xf32>) -> tensor<32x300xf32>
  %bias = stablehlo.broadcast_in_dim %b, dims = [1] : (tensor<300xf32>) -> tensor<32x300xf32>
  %sum = stablehlo.add %product, %bias : tensor<32x300xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<32x300xf32>
  %relu = stablehlo.maximum %sum, %zero : tensor<32x300xf32>
  return %relu : tensor<32x300xf32>
}
