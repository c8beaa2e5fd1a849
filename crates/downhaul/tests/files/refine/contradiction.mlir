// Sizes that were valid while they were unknown.
// run: opt %s --pass refine-shapes
func.func @main(%x: tensor<2xf32>, %y: tensor<3xf32>) -> tensor<?xf32> {
  %a = tensor.cast %x : tensor<2xf32> to tensor<?xf32>
  %b = tensor.cast %y : tensor<3xf32> to tensor<?xf32>
  %sum = stablehlo.add %a, %b : tensor<?xf32>
  return %sum : tensor<?xf32>
}
