// run: check %s
func.func @main(%x: tensor<2xi32>) -> tensor<2xi1> {
  %0 = stablehlo.compare LT, %x, %x, UNSIGNED : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi1>
  return %0 : tensor<2xi1>
}
