// run: check %s --format json
// run: opt %s --generic
// run: opt %s --generic | opt -

func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = call @identity(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

func.func private @identity(%x: tensor<2xf32>) -> tensor<2xf32> {
  return %x : tensor<2xf32>
}
