// What cannot be compiled is named, with its line.
// run: compile %s --emit asm --entry foreign
// run: compile %s --emit asm --entry recursive
func.func @foreign(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = stablehlo.custom_call @vendor.blur(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

func.func @recursive(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = call @recursive(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
