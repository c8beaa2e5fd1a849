// run: test %s --engine reference
// run: test %s

// The first product of each is a tie, which an addend far below it decides.
func.func @fma_rounds_bf16_once() {
  %a = stablehlo.constant dense<[1.0625, 1.0625, -1.0625, 1.0625, 0x7F40, -0.0, 0x7F80]> : tensor<7xbf16>
  %b = stablehlo.constant dense<[1.0625, 1.0625, 1.0625, 1.0625, 2.0, 1.0, 1.0]> : tensor<7xbf16>
  %c = stablehlo.constant dense<[1.0e-30, -1.0e-30, -1.0e-30, 0.0, 0xFF40, -0.0, 1.0]> : tensor<7xbf16>
  %0 = stablehlo.fma %a, %b, %c : tensor<7xbf16>
  %bits = stablehlo.bitcast_convert %0 : (tensor<7xbf16>) -> tensor<7xui16>
  check.expect_eq_const %bits, dense<[0x3F91, 0x3F90, 0xBF91, 0x3F90, 0x7F40, 0x8000, 0x7F80]> : tensor<7xui16>
  return
}

func.func @fma_rounds_f16_once() {
  %a = stablehlo.constant dense<[33.0, 33.0, 60000.0]> : tensor<3xf16>
  %b = stablehlo.constant dense<[32.5, 32.5, 2.0]> : tensor<3xf16>
  %c = stablehlo.constant dense<[0x0001, 0x8001, -60000.0]> : tensor<3xf16>
  %0 = stablehlo.fma %a, %b, %c : tensor<3xf16>
  check.expect_eq_const %0, dense<[1073.0, 1072.0, 60000.0]> : tensor<3xf16>
  return
}

func.func @fma_rounds_f8_once() {
  %a = stablehlo.constant dense<[96.0, -96.0]> : tensor<2xf8E5M2>
  %b = stablehlo.constant dense<[384.0, 384.0]> : tensor<2xf8E5M2>
  %c = stablehlo.constant dense<[0x01, 0x02]> : tensor<2xf8E5M2>
  %0 = stablehlo.fma %a, %b, %c : tensor<2xf8E5M2>
  check.expect_eq_const %0, dense<[40960.0, -32768.0]> : tensor<2xf8E5M2>
  return
}

func.func @fma_rounds_f32_once() {
  %a = stablehlo.constant dense<[4097.0, 4097.0, -4097.0]> : tensor<3xf32>
  %c = stablehlo.constant dense<[1.0e-30, -1.0e-30, -16785408.0]> : tensor<3xf32>
  %0 = stablehlo.fma %a, %a, %c : tensor<3xf32>
  check.expect_eq_const %0, dense<[16785410.0, 16785408.0, 1.0]> : tensor<3xf32>
  return
}

func.func @fma_rounds_f64_once() {
  %a = stablehlo.constant dense<[134217729.0, 3.0]> : tensor<2xf64>
  %c = stablehlo.constant dense<[-18014398777917440.0, 0.5]> : tensor<2xf64>
  %0 = stablehlo.fma %a, %a, %c : tensor<2xf64>
  check.expect_eq_const %0, dense<[1.0, 9.5]> : tensor<2xf64>
  return
}

func.func @powers_of_two_are_exact() {
  %whole = stablehlo.constant dense<[-149.0, -3.0, 0.0, 13.0, 127.0]> : tensor<5xf32>
  %powers = stablehlo.constant dense<[0x00000001, 0.125, 1.0, 8192.0, 0x7F000000]> : tensor<5xf32>
  %0 = stablehlo.exp2 %whole : tensor<5xf32>
  check.expect_eq %0, %powers : tensor<5xf32>
  %1 = stablehlo.log2 %powers : tensor<5xf32>
  check.expect_eq %1, %whole : tensor<5xf32>
  return
}

func.func @complex_powers_of_two_are_exact() {
  %whole = stablehlo.constant dense<[(29.0, 0.0), (-3.0, 0.0)]> : tensor<2xcomplex<f64>>
  %powers = stablehlo.constant dense<[(536870912.0, 0.0), (0.125, 0.0)]> : tensor<2xcomplex<f64>>
  %0 = stablehlo.exp2 %whole : tensor<2xcomplex<f64>>
  check.expect_eq %0, %powers : tensor<2xcomplex<f64>>
  %1 = stablehlo.log2 %powers : tensor<2xcomplex<f64>>
  check.expect_eq %1, %whole : tensor<2xcomplex<f64>>
  return
}
