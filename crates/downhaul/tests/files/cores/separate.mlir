// The weight crosses once, before the loop; the two products share a block; and the branch that
// yields a product transfers it, since the other branch makes the result vector.
// run: opt %s --pass separate-cores --pass verify-cores
// run: opt %s --pass separate-cores --generic | test - --engine reference
// run: opt %s --pass separate-cores | test -
// run: opt %s --pass verify-cores
func.func @step(%x: tensor<2xf32>, %w: tensor<2x2xf32>, %p: tensor<i1>) -> tensor<2xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %last:2 = stablehlo.while(%t = %zero, %h = %x) : tensor<i32>, tensor<2xf32>
  cond {
    %more = stablehlo.compare LE, %t, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %a = stablehlo.dot %w, %h : (tensor<2x2xf32>, tensor<2xf32>) -> tensor<2xf32>
    %t1 = stablehlo.add %t, %one : tensor<i32>
    %b = stablehlo.dot %w, %a : (tensor<2x2xf32>, tensor<2xf32>) -> tensor<2xf32>
    %h1 = "stablehlo.if"(%p) ({
      stablehlo.return %b : tensor<2xf32>
    }, {
      stablehlo.return %h : tensor<2xf32>
    }) : (tensor<i1>) -> tensor<2xf32>
    stablehlo.return %t1, %h1 : tensor<i32>, tensor<2xf32>
  }
  return %last#1 : tensor<2xf32>
}

func.func @main() {
  %x = stablehlo.constant dense<[1.0, 0.0]> : tensor<2xf32>
  %w = stablehlo.constant dense<[[1.0, 1.0], [1.0, 0.0]]> : tensor<2x2xf32>
  %p = stablehlo.constant dense<true> : tensor<i1>
  %y = call @step(%x, %w, %p) : (tensor<2xf32>, tensor<2x2xf32>, tensor<i1>) -> tensor<2xf32>
  check.expect_eq_const %y, dense<[5.0, 3.0]> : tensor<2xf32>
  return
}
