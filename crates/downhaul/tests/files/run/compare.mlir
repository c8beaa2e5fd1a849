// run: run %s
// run: run %s --compare

func.func @main() -> (tensor<3xi32> {downhaul.name = "squares"}, tuple<tensor<3xi32>, tuple<tensor<f32>>>) {
  %x = stablehlo.iota dim = 0 : tensor<3xi32>
  %squares = stablehlo.multiply %x, %x : tensor<3xi32>
  %half = stablehlo.constant dense<0.5> : tensor<f32>
  %inner = stablehlo.tuple %half : tuple<tensor<f32>>
  %outer = stablehlo.tuple %x, %inner : tuple<tensor<3xi32>, tuple<tensor<f32>>>
  return %squares, %outer : tensor<3xi32>, tuple<tensor<3xi32>, tuple<tensor<f32>>>
}
