// run: test %s --engine reference

func.func @integers_never_trap() {
  %x = stablehlo.constant dense<[7, -8, -8, 2]> : tensor<4xi4>
  %y = stablehlo.constant dense<[0, -1, 5, -1]> : tensor<4xi4>
  %quotient = stablehlo.divide %x, %y : tensor<4xi4>
  check.expect_eq_const %quotient, dense<[-1, -8, -1, -2]> : tensor<4xi4>
  %remainder = stablehlo.remainder %x, %y : tensor<4xi4>
  check.expect_eq_const %remainder, dense<[7, 0, -3, 0]> : tensor<4xi4>
  %shifted = stablehlo.shift_right_arithmetic %x, %y : tensor<4xi4>
  check.expect_eq_const %shifted, dense<[7, -1, -1, 0]> : tensor<4xi4>
  %power = stablehlo.power %x, %y : tensor<4xi4>
  check.expect_eq_const %power, dense<[1, 0, 0, 0]> : tensor<4xi4>
  return
}

func.func @bits_are_cut_low_first() {
  %x = stablehlo.constant dense<0xA3> : tensor<ui8>
  %halves = stablehlo.bitcast_convert %x : (tensor<ui8>) -> tensor<2xui4>
  check.expect_eq_const %halves, dense<[3, 10]> : tensor<2xui4>
  return
}

func.func @a_long_sum_keeps_growing() {
  %ones = stablehlo.constant dense<1.0> : tensor<1x600xbf16>
  %sum = stablehlo.dot_general %ones, %ones, contracting_dims = [1] x [1] : (tensor<1x600xbf16>, tensor<1x600xbf16>) -> tensor<1x1xbf16>
  check.expect_eq_const %sum, dense<600.0> : tensor<1x1xbf16>
  return
}

func.func @quantized_arithmetic_rounds_and_clamps() {
  %x = stablehlo.constant dense<[0.75, 1.25, 60.0]> : tensor<3xf32>
  %q = stablehlo.uniform_quantize %x : (tensor<3xf32>) -> tensor<3x!quant.uniform<i8:f32, 0.5:2>>
  %square = stablehlo.multiply %q, %q : tensor<3x!quant.uniform<i8:f32, 0.5:2>>
  %y = stablehlo.uniform_dequantize %square : (tensor<3x!quant.uniform<i8:f32, 0.5:2>>) -> tensor<3xf32>
  check.expect_eq_const %y, dense<[1.0, 1.0, 62.5]> : tensor<3xf32>
  return
}

func.func @cholesky_then_solve() {
  %a = stablehlo.constant dense<[[4.0, 6.0], [-99.0, 10.0]]> : tensor<2x2xf32>
  %u = stablehlo.cholesky %a, lower = false : tensor<2x2xf32>
  check.expect_eq_const %u, dense<[[2.0, 3.0], [0.0, 1.0]]> : tensor<2x2xf32>
  %b = stablehlo.constant dense<[[2.0], [8.0]]> : tensor<2x1xf32>
  %x = "stablehlo.triangular_solve"(%u, %b) {left_side = true, lower = false, unit_diagonal = false, transpose_a = #stablehlo<transpose TRANSPOSE>} : (tensor<2x2xf32>, tensor<2x1xf32>) -> tensor<2x1xf32>
  check.expect_eq_const %x, dense<[[1.0], [5.0]]> : tensor<2x1xf32>
  return
}

func.func @fourier_round_trip() {
  %x = stablehlo.constant dense<[1.0, 2.0, 0.0, -1.0]> : tensor<4xf32>
  %spectrum = stablehlo.fft %x, type = RFFT, length = [4] : (tensor<4xf32>) -> tensor<3xcomplex<f32>>
  check.expect_eq_const %spectrum, dense<[(2.0, 0.0), (1.0, -3.0), (0.0, 0.0)]> : tensor<3xcomplex<f32>>
  %back = stablehlo.fft %spectrum, type = IRFFT, length = [4] : (tensor<3xcomplex<f32>>) -> tensor<4xf32>
  check.expect_eq %back, %x : tensor<4xf32>
  return
}

func.func @batch_norm() {
  %x = stablehlo.constant dense<[[1.0], [5.0]]> : tensor<2x1xf32>
  %three = stablehlo.constant dense<3.0> : tensor<1xf32>
  %y, %mean, %variance = "stablehlo.batch_norm_training"(%x, %three, %three) {epsilon = 12.0 : f32, feature_index = 1 : i64} : (tensor<2x1xf32>, tensor<1xf32>, tensor<1xf32>) -> (tensor<2x1xf32>, tensor<1xf32>, tensor<1xf32>)
  check.expect_eq_const %y, dense<[[1.5], [4.5]]> : tensor<2x1xf32>
  %dx, %dscale, %doffset = "stablehlo.batch_norm_grad"(%x, %three, %mean, %variance, %x) {epsilon = 12.0 : f32, feature_index = 1 : i64} : (tensor<2x1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<2x1xf32>) -> (tensor<2x1xf32>, tensor<1xf32>, tensor<1xf32>)
  check.expect_eq_const %dx, dense<[[-1.125], [1.125]]> : tensor<2x1xf32>
  check.expect_eq_const %dscale, dense<2.0> : tensor<1xf32>
  check.expect_eq_const %doffset, dense<6.0> : tensor<1xf32>
  return
}

func.func @einsum_and_broadcasting() {
  %a = stablehlo.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
  %product = stablehlo.einsum %a, %a, config = "ab,cb->ac" : (tensor<2x2xi32>, tensor<2x2xi32>) -> tensor<2x2xi32>
  %row = stablehlo.constant dense<[5, 10]> : tensor<2xi32>
  %less = chlo.broadcast_subtract %product, %row : (tensor<2x2xi32>, tensor<2xi32>) -> tensor<2x2xi32>
  check.expect_eq_const %less, dense<[[0, 1], [6, 15]]> : tensor<2x2xi32>
  return
}

// The known answers that the generators' authors publish for a key and a counter of zero.
func.func @random_bits() {
  %state = stablehlo.constant dense<0> : tensor<2xui64>
  %next, %threefry = stablehlo.rng_bit_generator %state, algorithm = THREE_FRY : (tensor<2xui64>) -> (tensor<2xui64>, tensor<2xui32>)
  check.expect_eq_const %threefry, dense<[0x6B200159, 0x99BA4EFE]> : tensor<2xui32>
  check.expect_eq_const %next, dense<[0, 1]> : tensor<2xui64>
  %unused, %philox = stablehlo.rng_bit_generator %state, algorithm = PHILOX : (tensor<2xui64>) -> (tensor<2xui64>, tensor<4xui32>)
  check.expect_eq_const %philox, dense<[0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]> : tensor<4xui32>
  return
}
