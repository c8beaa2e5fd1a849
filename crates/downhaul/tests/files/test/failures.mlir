// run: test %s --engine reference
// run: test %s
// run: opt %s | opt -

func.func @holds() {
  %x = stablehlo.constant dense<[1.0, 0x7FC00000, 0x7F800000]> : tensor<3xf32>
  %y = stablehlo.constant dense<[-1.0000001, 0x7FC00000, 0xFF800000]> : tensor<3xf32>
  %z = stablehlo.negate %y : tensor<3xf32>
  check.expect_almost_eq %x, %z, tolerance = 1.0e-6 : tensor<3xf32>
  check.expect_close %x, %z, max_ulp_difference = 1 : tensor<3xf32>, tensor<3xf32>
  return
}

func.func @fails_in_each_way() {
  %x = stablehlo.iota dim = 1 : tensor<2x3xf32>
  check.expect_eq_const %x, dense<[[0.0, 1.0, 2.0], [0.0, 5.0, 7.0]]> : tensor<2x3xf32>
  check.expect_almost_eq_const %x, dense<1.0> : tensor<2x3xf32>, tolerance = 0.5
  check.expect_close %x, %x, max_ulp_difference = 2, min_ulp_difference = 1 : tensor<2x3xf32>, tensor<2x3xf32>
  return
}

func.func @fails_in_a_callee() {
  %x = stablehlo.constant dense<3> : tensor<i32>
  call @is_its_own_square(%x) : (tensor<i32>) -> ()
  return
}

func.func private @is_its_own_square(%x: tensor<i32>) {
  %square = stablehlo.multiply %x, %x : tensor<i32>
  stablehlo.custom_call @check.expect_eq(%square, %x) : (tensor<i32>, tensor<i32>) -> ()
  return
}
