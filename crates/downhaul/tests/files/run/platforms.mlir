// An export for `cuda` and `cpu`. Only a run for the first needs its kernel.
// run: run %s --entry on_cpu
// run: run %s --entry on_cpu --engine reference
// run: run %s --entry on_cuda
// run: run %s --entry on_cuda --engine reference

func.func @on_cuda() -> tensor<2xf32> {
  %index = stablehlo.constant dense<0> : tensor<i32>
  %0 = call @exported(%index) : (tensor<i32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

func.func @on_cpu() -> tensor<2xf32> {
  %index = stablehlo.constant dense<1> : tensor<i32>
  %0 = call @exported(%index) : (tensor<i32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

func.func private @exported(%platform: tensor<i32> {jax.global_constant = "_platform_index"}) -> tensor<2xf32> {
  %x = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %rule = "stablehlo.case"(%platform) ({
    %c = stablehlo.constant dense<1> : tensor<i32>
    stablehlo.return %c : tensor<i32>
  }, {
    %c = stablehlo.constant dense<0> : tensor<i32>
    stablehlo.return %c : tensor<i32>
  }) : (tensor<i32>) -> tensor<i32>
  %0 = "stablehlo.case"(%rule) ({
    %y = stablehlo.negate %x : tensor<2xf32>
    stablehlo.return %y : tensor<2xf32>
  }, {
    %y = func.call @on_device(%x) : (tensor<2xf32>) -> tensor<2xf32>
    stablehlo.return %y : tensor<2xf32>
  }) : (tensor<i32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

func.func private @on_device(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.custom_call @cuda_negate(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
