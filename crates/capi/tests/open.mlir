func.func @main(%x: tensor<?x2xf32> {downhaul.name = "x"}) -> tensor<?x2xf32> {
  %y = stablehlo.concatenate %x, %x, dim = 0 : (tensor<?x2xf32>, tensor<?x2xf32>) -> tensor<?x2xf32>
  return %y : tensor<?x2xf32>
}
