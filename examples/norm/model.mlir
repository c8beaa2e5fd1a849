func.func @main(%x: tensor<4x8xf32>, %w: tensor<8x16xf32>) -> tensor<4x16xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %count = stablehlo.constant dense<16.0> : tensor<4xf32>
  %epsilon = stablehlo.constant dense<1.0e-5> : tensor<4xf32>
  %hidden = stablehlo.dot %x, %w : (tensor<4x8xf32>, tensor<8x16xf32>) -> tensor<4x16xf32> loc("model.py":12:10)
  %squares = stablehlo.multiply %hidden, %hidden : tensor<4x16xf32> loc("model.py":13:9)
  %sum = stablehlo.reduce(%squares init: %zero) applies stablehlo.add across dimensions = [1]
      : (tensor<4x16xf32>, tensor<f32>) -> tensor<4xf32> loc("model.py":13:26)
  %mean = stablehlo.divide %sum, %count : tensor<4xf32> loc("model.py":13:26)
  %shifted = stablehlo.subtract %mean, %epsilon : tensor<4xf32> loc("model.py":14:11)
  %root = stablehlo.sqrt %shifted : tensor<4xf32> loc("model.py":15:19)
  %roots = stablehlo.broadcast_in_dim %root, dims = [0] : (tensor<4xf32>) -> tensor<4x16xf32> loc("model.py":15:35)
  %scaled = stablehlo.divide %hidden, %roots : tensor<4x16xf32> loc("model.py":15:10)
  %y = stablehlo.tanh %scaled : tensor<4x16xf32> loc("model.py":16:5)
  return %y : tensor<4x16xf32>
}
