// Each `?` of an argument becomes a symbol, and a function that is called with one is inlined.
// run: opt %s --pass refine-shapes
func.func @main(%x: tensor<?x2xf32> {downhaul.name = "x"}, %y: tensor<?xf32, #stablehlo.bounds<8>>) -> tensor<?xf32> {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %b = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x2xf32>) -> tensor<i32>
  %ok = stablehlo.compare GE, %b, %one, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
  stablehlo.custom_call @shape_assertion(%ok, %b) {error_message = "b is {0}", has_side_effect = true} : (tensor<i1>, tensor<i32>) -> ()
  %flat = call @flat(%b, %x) : (tensor<i32>, tensor<?x2xf32>) -> tensor<?xf32>
  %sum = stablehlo.add %flat, %y : (tensor<?xf32>, tensor<?xf32, #stablehlo.bounds<8>>) -> tensor<?xf32>
  return %sum : tensor<?xf32>
}

func.func private @flat(%b: tensor<i32>, %x: tensor<?x2xf32>) -> tensor<?xf32> {
  %n = stablehlo.add %b, %b : tensor<i32>
  %shape = stablehlo.reshape %n : (tensor<i32>) -> tensor<1xi32>
  %flat = stablehlo.dynamic_reshape %x, %shape : (tensor<?x2xf32>, tensor<1xi32>) -> tensor<?xf32>
  return %flat : tensor<?xf32>
}
