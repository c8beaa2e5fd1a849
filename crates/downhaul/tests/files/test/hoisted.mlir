// As written, the compiler folds all of this. Hoisted, every op is left to compiled code.
// run: test %s
// run: opt %s --pass hoist-constants
func.func @main() {
  %x = call @number() : () -> tensor<f32>
  %0 = stablehlo.cosine %x : tensor<f32>
  check.expect_almost_eq_const %0, dense<1.0> : tensor<f32>
  %q = stablehlo.constant() {value = dense<0> : tensor<i8>} : () -> tensor<!quant.uniform<i8:f32, 0.5>>
  %1 = stablehlo.tanh %q : tensor<!quant.uniform<i8:f32, 0.5>>
  check.expect_eq %1, %q : tensor<!quant.uniform<i8:f32, 0.5>>
  %yes = stablehlo.constant dense<true> : tensor<i1>
  %2 = "stablehlo.if"(%yes) ({
    %y = func.call @number() : () -> tensor<f32>
    %sine = stablehlo.sine %y : tensor<f32>
    stablehlo.return %sine : tensor<f32>
  }, {
    stablehlo.return %x : tensor<f32>
  }) : (tensor<i1>) -> tensor<f32>
  check.expect_almost_eq_const %2, dense<0.0> : tensor<f32>
  return
}
func.func @number() -> tensor<f32> {
  %0 = stablehlo.constant dense<0.0> : tensor<f32>
  return %0 : tensor<f32>
}
