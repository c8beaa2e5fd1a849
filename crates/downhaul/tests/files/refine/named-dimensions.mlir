// `--dim` takes JAX's name of a dimension, or its argument and axis. The others stay open.
// run: opt %s --dim batch=3
// run: opt %s --dim batch=3 --dim arg0.1=2
// run: opt %s --dim bacth=3
// run: opt %s --dim batch=3 --dim arg1.0=4

func.func @main(%x: tensor<?x?xf32>, %y: tensor<?xf32>) -> tensor<?x?xf32> {
  %rows = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x?xf32>) -> tensor<i32>
  %length = stablehlo.get_dimension_size %y, dim = 0 : (tensor<?xf32>) -> tensor<i32>
  %agree = stablehlo.compare EQ, %length, %rows : (tensor<i32>, tensor<i32>) -> tensor<i1>
  stablehlo.custom_call @shape_assertion(%agree) {error_message = "the batches differ", has_side_effect = true} : (tensor<i1>) -> ()
  %0 = call @scale(%rows, %x, %y) : (tensor<i32>, tensor<?x?xf32>, tensor<?xf32>) -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}

func.func private @scale(%batch: tensor<i32> {jax.global_constant = "batch"}, %x: tensor<?x?xf32>, %y: tensor<?xf32>) -> tensor<?x?xf32> {
  %shape = shape.shape_of %x : tensor<?x?xf32> -> tensor<2xindex>
  %wide = stablehlo.dynamic_broadcast_in_dim %y, %shape, dims = [0] : (tensor<?xf32>, tensor<2xindex>) -> tensor<?x?xf32>
  %0 = stablehlo.multiply %x, %wide : tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}
