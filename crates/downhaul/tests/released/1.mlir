// The source of 1.dhl, which version 1 of the format must go on opening.
//   downhaul compile 1.mlir --cpu x86-64 --custom-call halve -o 1.dhl
util.global private @w = #flow.parameter.named<"model"::"w"> : tensor<64x64xf32>

func.func @main(%x: tensor<64x64xf32> {downhaul.name = "x"}, %wide: tensor<256x512xf32>, %n: tensor<i32>)
    -> (tensor<64x64xf32> {downhaul.name = "attended"}, tensor<64x64xf32>, tensor<64x64xf32>,
        tensor<64x64xf32>, tensor<64x64xf32>, tensor<256x512xf32>, tensor<256x512xf32>, tensor<64x64xf32>) {
  %w = util.global.load @w : tensor<64x64xf32>
  %scores = stablehlo.dot_general %x, %w, contracting_dims = [1] x [1] : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  %squashed = stablehlo.tanh %scores : tensor<64x64xf32>
  %attended = stablehlo.dot_general %squashed, %x, contracting_dims = [1] x [0] : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>

  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %loop:2 = stablehlo.while(%i = %zero, %h = %x) : tensor<i32>, tensor<64x64xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %product = stablehlo.dot_general %h, %w, contracting_dims = [1] x [1] : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
    %next = stablehlo.tanh %product : tensor<64x64xf32>
    %j = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %j, %next : tensor<i32>, tensor<64x64xf32>
  }

  %sorted = "stablehlo.sort"(%x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %less = stablehlo.compare LT, %a, %b, TOTALORDER : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }) {dimension = 1 : i64, is_stable = true} : (tensor<64x64xf32>) -> tensor<64x64xf32>
  %by_difference = "stablehlo.sort"(%x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %difference = stablehlo.subtract %a, %b : tensor<f32>
    %nothing = stablehlo.constant dense<0.0> : tensor<f32>
    %greater = stablehlo.compare GT, %difference, %nothing : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %greater : tensor<i1>
  }) {dimension = 1 : i64, is_stable = true} : (tensor<64x64xf32>) -> tensor<64x64xf32>

  %halved = stablehlo.custom_call @halve(%x) {api_version = 4 : i32, backend_config = {by = 2.0, note = "text", sizes = [1, true]}}
    : (tensor<64x64xf32>) -> tensor<64x64xf32>
  %filled = stablehlo.constant dense<0.25> : tensor<256x512xf32>

  %bias = stablehlo.constant dense<[
    -5.0, 2.0, -2.0, 5.0, 1.0, -3.0, 4.0, 0.0, -4.0, 3.0, -1.0, -5.0, 2.0, -2.0, 5.0, 1.0,
    -3.0, 4.0, 0.0, -4.0, 3.0, -1.0, -5.0, 2.0, -2.0, 5.0, 1.0, -3.0, 4.0, 0.0, -4.0, 3.0,
    -1.0, -5.0, 2.0, -2.0, 5.0, 1.0, -3.0, 4.0, 0.0, -4.0, 3.0, -1.0, -5.0, 2.0, -2.0, 5.0,
    1.0, -3.0, 4.0, 0.0, -4.0, 3.0, -1.0, -5.0, 2.0, -2.0, 5.0, 1.0, -3.0, 4.0, 0.0, -4.0]> : tensor<64xf32>
  %biases = stablehlo.broadcast_in_dim %bias, dims = [1] : (tensor<64xf32>) -> tensor<64x64xf32>
  %linear = stablehlo.dot_general %x, %w, contracting_dims = [0] x [0] : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  %affine = stablehlo.add %linear, %biases : tensor<64x64xf32>
  return %attended, %loop#1, %sorted, %by_difference, %halved, %wide, %filled, %affine
    : tensor<64x64xf32>, tensor<64x64xf32>, tensor<64x64xf32>, tensor<64x64xf32>, tensor<64x64xf32>,
      tensor<256x512xf32>, tensor<256x512xf32>, tensor<64x64xf32>
}
