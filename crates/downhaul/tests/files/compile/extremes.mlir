// Long maxima and minima compare as integers, and argmax is split in two. NaN of either sign and
// signed zero must come out as they would in order.
// run: test %s --engine native
// run: test %s --engine reference
func.func @main() {
  %x = stablehlo.constant dense<[
    [-5.0, -4.0, -9.0, -2.5, -3.0, -7.0, -8.0, -6.0, -5.0, -4.0, -9.0, -2.5, -3.0, -7.0, -8.0, -6.0, -9.5],
    [-0.0, -0.0, -0.0, -0.0, -0.0, -0.0, -0.0, -0.0, -0.0, 0.0, -0.0, -0.0, -0.0, -0.0, -0.0, -0.0, -0.0],
    [1.0, 2.0, 0x7F800000, 4.0, 5.0, 0xFF800000, 7.0, 8.0, 9.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0],
    [1.0, 2.0, 0x7F800000, 4.0, 5.0, 6.0, 0xFF800001, 8.0, 0xFFC00000, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0],
    [1.0, 2.0, 0xFF800000, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 0x7F800001]
  ]> : tensor<5x17xf32>
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %highest = stablehlo.constant dense<0x7F800000> : tensor<f32>
  %max = stablehlo.reduce(%x init: %lowest) applies stablehlo.maximum across dimensions = [1] : (tensor<5x17xf32>, tensor<f32>) -> tensor<5xf32>
  %min = stablehlo.reduce(%x init: %highest) applies stablehlo.minimum across dimensions = [1] : (tensor<5x17xf32>, tensor<f32>) -> tensor<5xf32>
  check.expect_almost_eq_const %max, dense<[-2.5, 0.0, 0x7F800000, 0x7FC00000, 0x7FC00000]> : tensor<5xf32>
  check.expect_almost_eq_const %min, dense<[-9.5, 0.0, 0xFF800000, 0x7FC00000, 0x7FC00000]> : tensor<5xf32>
  %both = stablehlo.concatenate %max, %min, dim = 0 : (tensor<5xf32>, tensor<5xf32>) -> tensor<10xf32>
  %zeros = stablehlo.slice %both [1:10:5] : (tensor<10xf32>) -> tensor<2xf32>
  %bits = stablehlo.bitcast_convert %zeros : (tensor<2xf32>) -> tensor<2xui32>
  check.expect_eq_const %bits, dense<[0, 0x80000000]> : tensor<2xui32>

  %positions = stablehlo.iota dim = 1 : tensor<5x17xi32>
  %first = stablehlo.constant dense<0> : tensor<i32>
  %best:2 = stablehlo.reduce(%x init: %lowest), (%positions init: %first) across dimensions = [1] : (tensor<5x17xf32>, tensor<5x17xi32>, tensor<f32>, tensor<i32>) -> (tensor<5xf32>, tensor<5xi32>)
  reducer(%a: tensor<f32>, %b: tensor<f32>) (%i: tensor<i32>, %j: tensor<i32>) {
    %greater = stablehlo.compare GT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %nan = stablehlo.compare NE, %a, %a : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %wins = stablehlo.or %greater, %nan : tensor<i1>
    %equal = stablehlo.compare EQ, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %earlier = stablehlo.compare LT, %i, %j : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %tie = stablehlo.and %equal, %earlier : tensor<i1>
    %keeps = stablehlo.or %wins, %tie : tensor<i1>
    %value = stablehlo.select %wins, %a, %b : tensor<i1>, tensor<f32>
    %position = stablehlo.select %keeps, %i, %j : tensor<i1>, tensor<i32>
    stablehlo.return %value, %position : tensor<f32>, tensor<i32>
  }
  check.expect_eq_const %best#1, dense<[3, 0, 2, 6, 16]> : tensor<5xi32>
  return
}
