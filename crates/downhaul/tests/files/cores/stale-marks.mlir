// The compiler works the cores out again, so an old mark does not stay on an op that it rewrites.
// run: opt %s --stop-after prepare
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = stablehlo.tanh %x {downhaul.block = 0, downhaul.core = ["cube"]} : tensor<4xf32>
  return %y : tensor<4xf32>
}
