// The weights of an LSTM are packed once, before the loop, and each step reads the panels.
// run: opt %s --stop-after fuse
// run: opt %s --stop-after fuse --generic | check -
// run: explain %s
func.func @main(%xs: tensor<32x4x64xf32>, %weights: tensor<512x192xf32>, %h0: tensor<4x128xf32>, %c0: tensor<4x128xf32>) -> tensor<4x128xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %steps = stablehlo.constant dense<32> : tensor<i32>
  %last:4 = stablehlo.while(%t = %zero, %w = %weights, %h = %h0, %c = %c0) : tensor<i32>, tensor<512x192xf32>, tensor<4x128xf32>, tensor<4x128xf32>
  cond {
    %more = stablehlo.compare LT, %t, %steps : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %step = stablehlo.dynamic_slice %xs, %t, %zero, %zero, sizes = [1, 4, 64] : (tensor<32x4x64xf32>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<1x4x64xf32>
    %x = stablehlo.reshape %step : (tensor<1x4x64xf32>) -> tensor<4x64xf32>
    %xh = stablehlo.concatenate %x, %h, dim = 1 : (tensor<4x64xf32>, tensor<4x128xf32>) -> tensor<4x192xf32>
    %wt = stablehlo.transpose %w, dims = [1, 0] : (tensor<512x192xf32>) -> tensor<192x512xf32>
    %gates = stablehlo.dot_general %xh, %wt, contracting_dims = [1] x [0] : (tensor<4x192xf32>, tensor<192x512xf32>) -> tensor<4x512xf32>
    %i = stablehlo.slice %gates [0:4, 0:128] : (tensor<4x512xf32>) -> tensor<4x128xf32>
    %f = stablehlo.slice %gates [0:4, 128:256] : (tensor<4x512xf32>) -> tensor<4x128xf32>
    %g = stablehlo.slice %gates [0:4, 256:384] : (tensor<4x512xf32>) -> tensor<4x128xf32>
    %o = stablehlo.slice %gates [0:4, 384:512] : (tensor<4x512xf32>) -> tensor<4x128xf32>
    %input = stablehlo.logistic %i : tensor<4x128xf32>
    %forget = stablehlo.logistic %f : tensor<4x128xf32>
    %candidate = stablehlo.tanh %g : tensor<4x128xf32>
    %output = stablehlo.logistic %o : tensor<4x128xf32>
    %kept = stablehlo.multiply %forget, %c : tensor<4x128xf32>
    %added = stablehlo.multiply %input, %candidate : tensor<4x128xf32>
    %c1 = stablehlo.add %kept, %added : tensor<4x128xf32>
    %squashed = stablehlo.tanh %c1 : tensor<4x128xf32>
    %h1 = stablehlo.multiply %output, %squashed : tensor<4x128xf32>
    %t1 = stablehlo.add %t, %one : tensor<i32>
    stablehlo.return %t1, %w, %h1, %c1 : tensor<i32>, tensor<512x192xf32>, tensor<4x128xf32>, tensor<4x128xf32>
  }
  return %last#2 : tensor<4x128xf32>
}
