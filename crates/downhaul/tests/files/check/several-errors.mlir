// run: check %s
// run: check %s missing.mlir --format json

func.func @returns_the_wrong_type(%x: tensor<2xf32>) -> tensor<3xf32> {
  return %x : tensor<2xf32>
}

func.func @calls_nothing() {
  call @absent() : () -> ()
  return
}
