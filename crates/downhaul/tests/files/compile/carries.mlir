// The log is updated in place, even inside a branch, and is copied only once, from the argument.
// The state is read out of step, so it alternates between two buffers. The limit is not carried.
// run: opt %s --stop-after place
func.func @main(%log: tensor<100x512xf32>, %state: tensor<1x512xf32>, %limit: tensor<i32>, %keep: tensor<i1>) -> tensor<100x512xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:4 = stablehlo.while(%i = %zero, %n = %limit, %l = %log, %s = %state) : tensor<i32>, tensor<i32>, tensor<100x512xf32>, tensor<1x512xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %flipped = stablehlo.reverse %s, dims = [1] : tensor<1x512xf32>
    %next = stablehlo.subtract %s, %flipped : tensor<1x512xf32>
    %logged = "stablehlo.if"(%keep) ({
      %u = stablehlo.dynamic_update_slice %l, %next, %i, %zero : (tensor<100x512xf32>, tensor<1x512xf32>, tensor<i32>, tensor<i32>) -> tensor<100x512xf32>
      stablehlo.return %u : tensor<100x512xf32>
    }, {
      stablehlo.return %l : tensor<100x512xf32>
    }) : (tensor<i1>) -> tensor<100x512xf32>
    %j = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %j, %n, %logged, %next : tensor<i32>, tensor<i32>, tensor<100x512xf32>, tensor<1x512xf32>
  }
  return %r#2 : tensor<100x512xf32>
}
