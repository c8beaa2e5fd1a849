module @jit_classify attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<3x3x1x16xf32>, %arg1: tensor<16xf32>, %arg2: tensor<3x3x16x32xf32>, %arg3: tensor<32xf32>, %arg4: tensor<128x10xf32>, %arg5: tensor<10xf32>, %arg6: tensor<10x8x8x1xf32>) -> (tensor<10xi32> {jax.result_info = "result[0]"}, tensor<10x10xf32> {jax.result_info = "result[1]"}) {
    %0 = stablehlo.convolution(%arg6, %arg0) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {stride = [1, 1], pad = [[1, 1], [1, 1]], lhs_dilate = [1, 1], rhs_dilate = [1, 1], reverse = [false, false]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64, precision_config = [#stablehlo<precision DEFAULT>, #stablehlo<precision DEFAULT>]} : (tensor<10x8x8x1xf32>, tensor<3x3x1x16xf32>) -> tensor<10x8x8x16xf32>
    %1 = stablehlo.broadcast_in_dim %arg1, dims = [3] : (tensor<16xf32>) -> tensor<1x1x1x16xf32>
    %2 = stablehlo.broadcast_in_dim %1, dims = [0, 1, 2, 3] : (tensor<1x1x1x16xf32>) -> tensor<10x8x8x16xf32>
    %3 = stablehlo.add %0, %2 : tensor<10x8x8x16xf32>
    %4 = call @relu(%3) : (tensor<10x8x8x16xf32>) -> tensor<10x8x8x16xf32>
    %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %5 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<f32>
    %6 = "stablehlo.reduce_window"(%4, %5) <{base_dilations = array<i64: 1, 1, 1, 1>, padding = dense<0> : tensor<4x2xi64>, window_dilations = array<i64: 1, 1, 1, 1>, window_dimensions = array<i64: 1, 2, 2, 1>, window_strides = array<i64: 1, 2, 2, 1>}> ({
    ^bb0(%arg7: tensor<f32>, %arg8: tensor<f32>):
      %31 = stablehlo.maximum %arg7, %arg8 : tensor<f32>
      stablehlo.return %31 : tensor<f32>
    }) : (tensor<10x8x8x16xf32>, tensor<f32>) -> tensor<10x4x4x16xf32>
    %7 = stablehlo.convolution(%6, %arg2) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {stride = [1, 1], pad = [[1, 1], [1, 1]], lhs_dilate = [1, 1], rhs_dilate = [1, 1], reverse = [false, false]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64, precision_config = [#stablehlo<precision DEFAULT>, #stablehlo<precision DEFAULT>]} : (tensor<10x4x4x16xf32>, tensor<3x3x16x32xf32>) -> tensor<10x4x4x32xf32>
    %8 = stablehlo.broadcast_in_dim %arg3, dims = [3] : (tensor<32xf32>) -> tensor<1x1x1x32xf32>
    %9 = stablehlo.broadcast_in_dim %8, dims = [0, 1, 2, 3] : (tensor<1x1x1x32xf32>) -> tensor<10x4x4x32xf32>
    %10 = stablehlo.add %7, %9 : tensor<10x4x4x32xf32>
    %11 = call @relu_0(%10) : (tensor<10x4x4x32xf32>) -> tensor<10x4x4x32xf32>
    %cst_0 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %12 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<f32>
    %13 = "stablehlo.reduce_window"(%11, %12) <{base_dilations = array<i64: 1, 1, 1, 1>, padding = dense<0> : tensor<4x2xi64>, window_dilations = array<i64: 1, 1, 1, 1>, window_dimensions = array<i64: 1, 2, 2, 1>, window_strides = array<i64: 1, 2, 2, 1>}> ({
    ^bb0(%arg7: tensor<f32>, %arg8: tensor<f32>):
      %31 = stablehlo.maximum %arg7, %arg8 : tensor<f32>
      stablehlo.return %31 : tensor<f32>
    }) : (tensor<10x4x4x32xf32>, tensor<f32>) -> tensor<10x2x2x32xf32>
    %14 = stablehlo.reshape %13 : (tensor<10x2x2x32xf32>) -> tensor<10x128xf32>
    %15 = stablehlo.dot_general %14, %arg4, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<10x128xf32>, tensor<128x10xf32>) -> tensor<10x10xf32>
    %16 = stablehlo.broadcast_in_dim %arg5, dims = [1] : (tensor<10xf32>) -> tensor<1x10xf32>
    %17 = stablehlo.broadcast_in_dim %16, dims = [0, 1] : (tensor<1x10xf32>) -> tensor<10x10xf32>
    %18 = stablehlo.add %15, %17 : tensor<10x10xf32>
    %19 = call @argmax(%18) : (tensor<10x10xf32>) -> tensor<10xi32>
    %cst_1 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %20 = stablehlo.reduce(%18 init: %cst_1) applies stablehlo.maximum across dimensions = [1] : (tensor<10x10xf32>, tensor<f32>) -> tensor<10xf32>
    %cst_2 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %21 = stablehlo.broadcast_in_dim %cst_2, dims = [] : (tensor<f32>) -> tensor<10xf32>
    %22 = stablehlo.maximum %21, %20 : tensor<10xf32>
    %23 = stablehlo.broadcast_in_dim %22, dims = [0] : (tensor<10xf32>) -> tensor<10x1xf32>
    %24 = stablehlo.broadcast_in_dim %23, dims = [0, 1] : (tensor<10x1xf32>) -> tensor<10x10xf32>
    %25 = stablehlo.subtract %18, %24 : tensor<10x10xf32>
    %26 = stablehlo.exponential %25 : tensor<10x10xf32>
    %cst_3 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %27 = stablehlo.reduce(%26 init: %cst_3) applies stablehlo.add across dimensions = [1] : (tensor<10x10xf32>, tensor<f32>) -> tensor<10xf32>
    %28 = stablehlo.broadcast_in_dim %27, dims = [0] : (tensor<10xf32>) -> tensor<10x1xf32>
    %29 = stablehlo.broadcast_in_dim %28, dims = [0, 1] : (tensor<10x1xf32>) -> tensor<10x10xf32>
    %30 = stablehlo.divide %26, %29 : tensor<10x10xf32>
    return %19, %30 : tensor<10xi32>, tensor<10x10xf32>
  }
  func.func private @relu(%arg0: tensor<10x8x8x16xf32>) -> tensor<10x8x8x16xf32> {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<10x8x8x16xf32>
    %1 = stablehlo.maximum %arg0, %0 : tensor<10x8x8x16xf32>
    return %1 : tensor<10x8x8x16xf32>
  }
  func.func private @relu_0(%arg0: tensor<10x4x4x32xf32>) -> tensor<10x4x4x32xf32> {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<10x4x4x32xf32>
    %1 = stablehlo.maximum %arg0, %0 : tensor<10x4x4x32xf32>
    return %1 : tensor<10x4x4x32xf32>
  }
  func.func private @argmax(%arg0: tensor<10x10xf32>) -> tensor<10xi32> {
    %0 = stablehlo.iota dim = 1 : tensor<10x10xi32>
    %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %c = stablehlo.constant dense<0> : tensor<i32>
    %1:2 = stablehlo.reduce(%arg0 init: %cst), (%0 init: %c) across dimensions = [1] : (tensor<10x10xf32>, tensor<10x10xi32>, tensor<f32>, tensor<i32>) -> (tensor<10xf32>, tensor<10xi32>)
     reducer(%arg1: tensor<f32>, %arg3: tensor<f32>) (%arg2: tensor<i32>, %arg4: tensor<i32>)  {
      %2 = stablehlo.compare GT, %arg1, %arg3, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %3 = stablehlo.compare NE, %arg1, %arg1, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %4 = stablehlo.or %2, %3 : tensor<i1>
      %5 = stablehlo.compare EQ, %arg1, %arg3, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %6 = stablehlo.compare LT, %arg2, %arg4, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      %7 = stablehlo.and %5, %6 : tensor<i1>
      %8 = stablehlo.or %4, %7 : tensor<i1>
      %9 = stablehlo.select %4, %arg1, %arg3 : tensor<i1>, tensor<f32>
      %10 = stablehlo.select %8, %arg2, %arg4 : tensor<i1>, tensor<i32>
      stablehlo.return %9, %10 : tensor<f32>, tensor<i32>
    }
    return %1#1 : tensor<10xi32>
  }
}
