// run: run %s

// A body on whole tensors is only a warning, so the compiler has to refuse it.
func.func @main() -> tensor<2xf32> {
  %x = stablehlo.iota dim = 0 : tensor<4xf32>
  %0 = "stablehlo.reduce_window"(%x, %x) ({
  ^bb0(%a: tensor<4xf32>, %b: tensor<4xf32>):
    stablehlo.return %a : tensor<4xf32>
  }) {window_dimensions = array<i64: 4>, padding = dense<[[1, 0]]> : tensor<1x2xi64>}
    : (tensor<4xf32>, tensor<4xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
