// run: opt %s --pass refine-shapes
func.func @main(%x: tensor<5xf32>) {
  %two = stablehlo.constant dense<2> : tensor<i32>
  %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<5xf32>) -> tensor<i32>
  %ok = stablehlo.compare LE, %n, %two, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
  stablehlo.custom_call @shape_assertion(%ok, %n) {error_message = "n is {0}, but at most 2", has_side_effect = true} : (tensor<i1>, tensor<i32>) -> ()
  return
}
