// A convolution becomes a product with a view of its windows, and a cumulative sum a scan.
// run: opt %s --stop-after prepare
func.func @main(%x: tensor<1x8x8x4xf32>, %w: tensor<3x3x4x16xf32>, %v: tensor<50xf32>) -> (tensor<1x4x4x16xf32>, tensor<50xf32>) {
  %y = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {stride = [2, 2], pad = [[0, 1], [0, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x8x8x4xf32>, tensor<3x3x4x16xf32>) -> tensor<1x4x4x16xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sums = "stablehlo.reduce_window"(%v, %zero) <{padding = dense<[[49, 0]]> : tensor<1x2xi64>, window_dimensions = array<i64: 50>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) : (tensor<50xf32>, tensor<f32>) -> tensor<50xf32>
  return %y, %sums : tensor<1x4x4x16xf32>, tensor<50xf32>
}
