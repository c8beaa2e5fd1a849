// run: check %s
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %0 = mhlo.add %x, %x : tensor<f32>
  %1 = mhlo.abs %0 : tensor<f32>
  return %1 : tensor<f32>
}
