// A size that comes out of a function with no dynamic type of its own.
// run: test %s --engine reference
func.func @main() {
  %six = stablehlo.constant dense<6> : tensor<1xi32>
  %three = call @half(%six) : (tensor<1xi32>) -> tensor<1xi32>
  %ramp = stablehlo.dynamic_iota %three, dim = 0 : (tensor<1xi32>) -> tensor<?xi32>
  %known = tensor.cast %ramp : tensor<?xi32> to tensor<3xi32>
  check.expect_eq_const %known, dense<[0, 1, 2]> : tensor<3xi32>
  return
}

func.func private @half(%n: tensor<1xi32>) -> tensor<1xi32> {
  %two = stablehlo.constant dense<2> : tensor<1xi32>
  %half = stablehlo.divide %n, %two : tensor<1xi32>
  return %half : tensor<1xi32>
}
