// Three equal layers fold into one row, and a lookup counts only the rows that it finds.
// run: explain %s
!x = tensor<32x64xf32>
!w = tensor<64x64xf32>
func.func private @layer(%x: !x, %w: !w) -> !x {
  %wt = stablehlo.transpose %w, dims = [1, 0] : (!w) -> !w
  %product = stablehlo.dot_general %x, %wt, contracting_dims = [1] x [0] : (!x, !w) -> !x
  %y = stablehlo.tanh %product : !x
  return %y : !x
}

func.func @main(%table: tensor<1000x64xf32>, %at: tensor<i32>, %w0: !w, %w1: !w, %w2: !w) -> !x {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %found = stablehlo.dynamic_slice %table, %at, %zero, sizes = [32, 64] : (tensor<1000x64xf32>, tensor<i32>, tensor<i32>) -> !x
  %x0 = stablehlo.abs %found : !x
  %x1 = call @layer(%x0, %w0) : (!x, !w) -> !x
  %x2 = call @layer(%x1, %w1) : (!x, !w) -> !x
  %x3 = call @layer(%x2, %w2) : (!x, !w) -> !x
  return %x3 : !x
}
