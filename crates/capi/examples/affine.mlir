// y = w x + b
func.func @main(%x: tensor<3xf32> {downhaul.name = "x"}) -> (tensor<2xf32> {downhaul.name = "y"}) {
  %w = stablehlo.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %b = stablehlo.constant dense<[0.5, -0.5]> : tensor<2xf32>
  %wx = stablehlo.dot_general %w, %x, contracting_dims = [1] x [0]
    : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2xf32>
  %y = stablehlo.add %wx, %b : tensor<2xf32>
  return %y : tensor<2xf32>
}
