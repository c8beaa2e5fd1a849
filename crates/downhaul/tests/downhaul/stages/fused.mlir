downhaul.checkpoint after "fuse" { func.func private @main(tensor<4xf32>) -> tensor<4xf32> }
routine.contract @square <element = f32, rows = [<size = 2, lhs = 2, out = 2>], columns = [<size = 2, rhs = 1, out = 1>], depth = [<size = 2, lhs = 1, rhs = 2>]>
routine.pack @pack <element = f32, columns = [<size = 2, rhs = 1, out = 1>], depth = [<size = 2, lhs = 1, rhs = 2>]> panels <operand = rhs, elements = 32>
routine.fourier @fft complex f32, outer = 1, length = 4, inner = 1
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = downhaul.launch routine @square(%x, %x) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
