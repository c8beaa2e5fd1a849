// The source of 1-fourier.dhl, which calls the routine `Fourier` with each kind of signal.
//   downhaul compile 1-fourier.mlir --cpu x86-64 -o 1-fourier.dhl
func.func @main(%x: tensor<4xf32>) -> (tensor<3xf32>, tensor<4xf32>, tensor<4xf32>) {
  %half = stablehlo.fft %x, type = RFFT, length = [4] : (tensor<4xf32>) -> tensor<3xcomplex<f32>>
  %back = stablehlo.fft %half, type = IRFFT, length = [4] : (tensor<3xcomplex<f32>>) -> tensor<4xf32>
  %z = stablehlo.convert %x : (tensor<4xf32>) -> tensor<4xcomplex<f32>>
  %whole = stablehlo.fft %z, type = FFT, length = [4] : (tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>>
  %0 = stablehlo.imag %half : (tensor<3xcomplex<f32>>) -> tensor<3xf32>
  %1 = stablehlo.imag %whole : (tensor<4xcomplex<f32>>) -> tensor<4xf32>
  return %0, %back, %1 : tensor<3xf32>, tensor<4xf32>, tensor<4xf32>
}
