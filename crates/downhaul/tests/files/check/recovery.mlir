// Each mistake is reported once, and nothing that merely follows from one.
// run: check %s
func.func @main(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
  %0 = stablehlo.tanhh %x : tensor<2x3xf32>
  %1 = stablehlo.add %0, %0 : tensor<2x3xf32>
  %2 = stablehlo.transpose %1, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<2x3xf32> loc(#call)
  %sum = stablehlo.abs %x : tensor<2x3xf64>
  %4 = stablehlo.reverse %2, dim = [0] : tensor<2x3xf32>
  %5 = stablehlo.negate %smu : tensor<2x3xf64>
  %6 = stablehlo.cholesky %4 {lowr = true} : tensor<2x3xf32>
  %7 = stablehlo.reshape %6 : (tensor<2x3xf32>) -> tensor<3x2xf32>
  return %7 : tensor<3x2xf32>
}
#call = loc("jit(f)/transpose"("model.py":12:8))
