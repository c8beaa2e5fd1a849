// A program shaped like those of `jax.export`: sizes are read, checked and passed along as values.
// run: opt %s --pass refine-shapes
// run: opt %s --pass refine-shapes | test - --engine reference
func.func @main() {
  %x = stablehlo.constant dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]> : tensor<3x2xf32>
  %any = tensor.cast %x : tensor<3x2xf32> to tensor<?x2xf32>
  %y = call @entry(%any) : (tensor<?x2xf32>) -> tensor<?xf32>
  %known = tensor.cast %y : tensor<?xf32> to tensor<7xf32>
  check.expect_eq_const %known, dense<[0.0, 4.0, 9.0, 14.0, 19.0, 24.0, 29.0]> : tensor<7xf32>
  return
}

func.func private @entry(%x: tensor<?x2xf32>) -> tensor<?xf32> {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %b = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x2xf32>) -> tensor<i32>
  %ok = stablehlo.compare GE, %b, %one, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
  stablehlo.custom_call @shape_assertion(%ok, %b) {error_message = "b is {0}", has_side_effect = true} : (tensor<i1>, tensor<i32>) -> ()
  %y = call @body(%b, %x) : (tensor<i32>, tensor<?x2xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

func.func private @body(%b: tensor<i32>, %x: tensor<?x2xf32>) -> tensor<?xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %two = stablehlo.constant dense<2> : tensor<i32>
  %n = stablehlo.multiply %b, %two : tensor<i32>
  %shape = stablehlo.reshape %n : (tensor<i32>) -> tensor<1xi32>
  %flat = stablehlo.dynamic_reshape %x, %shape : (tensor<?x2xf32>, tensor<1xi32>) -> tensor<?xf32>
  %loop:3 = stablehlo.while(%i = %zero, %size = %shape, %v = %flat) : tensor<i32>, tensor<1xi32>, tensor<?xf32>
  cond {
    %more = stablehlo.compare LT, %i, %two, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<i32>
    %twice = stablehlo.add %v, %v : tensor<?xf32>
    stablehlo.return %next, %size, %twice : tensor<i32>, tensor<1xi32>, tensor<?xf32>
  }
  %ramp = stablehlo.dynamic_iota %loop#1, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>
  %sum = stablehlo.add %loop#2, %ramp : tensor<?xf32>
  %fill = stablehlo.constant dense<0.0> : tensor<f32>
  %low = stablehlo.constant dense<1> : tensor<1xi32>
  %none = stablehlo.constant dense<0> : tensor<1xi32>
  %y = stablehlo.dynamic_pad %sum, %fill, %low, %none, %none : (tensor<?xf32>, tensor<f32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
