// An unknown op may have another framework's name, be in the wrong dialect, or be misspelt.
// run: check %s

func.func @main(%x: tensor<2xf32>) {
  %0 = stablehlo.exp %x : tensor<2xf32>
  %1 = stablehlo.erf %x : tensor<2xf32>
  %2 = "torch.aten.sigmoid"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %3 = stablehlo.negat %x : tensor<2xf32>
  %4 = stablhlo.abs %x : tensor<2xf32>
  %5 = arith.sqrt %x : tensor<2xf32>
  %6 = stablehlo.gelu %x : tensor<2xf32>
  return
}
