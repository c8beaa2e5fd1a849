!quantized = tensor<8x!quant.uniform<i8:f32, 0.5:3>>
!signal = tensor<3x12xcomplex<f32>>
!state = tensor<16x32xf32>

func.func @main(
    %x: !state {downhaul.name = "x", jax.buffer_donor = true},
    %pair: tuple<tensor<3x32x32xf32>, !quantized>,
    %z: !signal {downhaul.name = "z"})
    -> (!state {downhaul.name = "state"}, !quantized, !signal {downhaul.name = "spectrum"}, !state) {
  %layers = stablehlo.get_tuple_element %pair[0] : (tuple<tensor<3x32x32xf32>, !quantized>) -> tensor<3x32x32xf32>
  %q = stablehlo.get_tuple_element %pair[1] : (tuple<tensor<3x32x32xf32>, !quantized>) -> !quantized
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %three = stablehlo.constant dense<3> : tensor<i32>
  %last:2 = stablehlo.while(%i = %zero, %h = %x) : tensor<i32>, !state
  cond {
    %more = stablehlo.compare LT, %i, %three : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %layer = stablehlo.dynamic_slice %layers, %i, %zero, %zero, sizes = [1, 32, 32]
      : (tensor<3x32x32xf32>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<1x32x32xf32>
    %w = stablehlo.reshape %layer : (tensor<1x32x32xf32>) -> tensor<32x32xf32>
    %product = stablehlo.dot_general %h, %w, contracting_dims = [1] x [0] : (!state, tensor<32x32xf32>) -> !state
    %next = stablehlo.sine %product : !state
    %j = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %j, %next : tensor<i32>, !state
  }
  %scores = stablehlo.dot_general %x, %last#1, contracting_dims = [1] x [1] : (!state, !state) -> tensor<16x16xf32>
  %weights = stablehlo.logistic %scores : tensor<16x16xf32>
  %mixed = stablehlo.dot_general %weights, %x, contracting_dims = [1] x [0] : (tensor<16x16xf32>, !state) -> !state
  %sorted = "stablehlo.sort"(%mixed) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %cosine = stablehlo.cosine %a : tensor<f32>
    %less = stablehlo.compare LT, %cosine, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }) {dimension = 1} : (!state) -> !state
  %doubled = stablehlo.add %q, %q : !quantized
  %spectrum = stablehlo.fft %z, type = FFT, length = [12] : (!signal) -> !signal
  %finite = stablehlo.is_finite %x : (!state) -> tensor<16x32xi1>
  check.expect_eq_const %finite, dense<true> : tensor<16x32xi1>
  return %last#1, %doubled, %spectrum, %sorted : !state, !quantized, !signal, !state
}
