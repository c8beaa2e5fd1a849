// run: opt %s --pass verify-cores
func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %a = stablehlo.abs %x {downhaul.block = 0, downhaul.core = ["cube"]} : tensor<2x2xf32>
  %b = downhaul.transfer %a to cube {downhaul.block = 1} : tensor<2x2xf32>
  %c = stablehlo.dot %b, %b {downhaul.block = 0} : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %d = downhaul.transfer %c to vector : tensor<2x2xf32>
  %e = stablehlo.negate %d {downhaul.block = 0} : tensor<2x2xf32>
  return %e : tensor<2x2xf32>
}
