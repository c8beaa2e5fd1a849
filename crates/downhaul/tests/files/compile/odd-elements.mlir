// The verifier lets these element types through, so the engines have to cope with them.
// run: run %s --entry next_integer
// run: run %s --entry next_integer --engine reference
// run: run %s --entry narrow_complex
// run: run %s --entry quantized_scan
func.func @next_integer() -> tensor<2xui4> {
  %x = stablehlo.iota dim = 0 : tensor<2xui4>
  %0 = chlo.broadcast_next_after %x, %x : (tensor<2xui4>, tensor<2xui4>) -> tensor<2xui4>
  return %0 : tensor<2xui4>
}

func.func @narrow_complex() {
  %z = arith.constant dense<(1.0, 0.0)> : tensor<complex<tf32>>
  return
}

!q = !quant.uniform<i8:f32, 0.5:3>
func.func @quantized_scan() -> tensor<3xf32> {
  %floats = stablehlo.constant dense<[1.0, 2.5, 4.0]> : tensor<3xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %x = stablehlo.uniform_quantize %floats : (tensor<3xf32>) -> tensor<3x!q>
  %start = stablehlo.uniform_quantize %zero : (tensor<f32>) -> tensor<!q>
  %sums, %total = chlo.scan (%x) inits (%start) dimension = 0 attributes {} {
  ^bb0(%item: tensor<!q>, %sum: tensor<!q>):
    %next = stablehlo.add %item, %sum : tensor<!q>
    stablehlo.return %next, %next : tensor<!q>, tensor<!q>
  } : (tensor<3x!q>, tensor<!q>) -> (tensor<3x!q>, tensor<!q>)
  %0 = stablehlo.uniform_dequantize %sums : (tensor<3x!q>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}
