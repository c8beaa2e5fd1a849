// run: run %s --find-nan
// run: run %s --find-nan --entry masked

func.func @main() -> tensor<2xf32> {
  %start = stablehlo.constant dense<[100.0, 2.0]> : tensor<2xf32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %five = stablehlo.constant dense<5> : tensor<i32>
  %trips, %end = stablehlo.while(%i = %zero, %x = %start) : tensor<i32>, tensor<2xf32>
  cond {
    %more = stablehlo.compare LT, %i, %five : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = func.call @step(%x) : (tensor<2xf32>) -> tensor<2xf32>
    %j = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %j, %next : tensor<i32>, tensor<2xf32>
  }
  return %end : tensor<2xf32>
}

func.func private @step(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = stablehlo.log %x : tensor<2xf32> loc("step/log"("model.py":7:11))
  return %y : tensor<2xf32>
}

// An infinity that is there on purpose is no finding.
func.func @masked() -> tensor<2xf32> {
  %mask = stablehlo.constant dense<[0.0, 0xFF800000]> : tensor<2xf32>
  %twice = stablehlo.add %mask, %mask : tensor<2xf32>
  %weights = stablehlo.exponential %twice : tensor<2xf32>
  return %weights : tensor<2xf32>
}
