func.func @main() -> tensor<2xf64> {
  %low = stablehlo.constant dense<0.0> : tensor<f64>
  %high = stablehlo.constant dense<1.0> : tensor<f64>
  %shape = stablehlo.constant dense<2> : tensor<1xi64>
  %0 = stablehlo.rng %low, %high, %shape, distribution = UNIFORM : (tensor<f64>, tensor<f64>, tensor<1xi64>) -> tensor<2xf64>
  return %0 : tensor<2xf64>
}
