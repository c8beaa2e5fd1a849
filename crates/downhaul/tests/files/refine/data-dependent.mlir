// A size that depends on data crosses with a `?`: in a loop that grows, and branches that disagree.
// run: opt %s --pass refine-shapes
func.func @main(%x: tensor<2xf32>, %go: tensor<i1>) -> (tensor<?xf32>, tensor<?xf32>, tensor<?xf32>) {
  %any = stablehlo.convert %x : (tensor<2xf32>) -> tensor<?xf32>
  %loop:2 = stablehlo.while(%grows = %any, %stays = %any) : tensor<?xf32>, tensor<?xf32>
  cond {
    stablehlo.return %go : tensor<i1>
  } do {
    %longer = stablehlo.concatenate %grows, %stays, dim = 0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    stablehlo.return %longer, %stays : tensor<?xf32>, tensor<?xf32>
  }
  %either = "stablehlo.if"(%go) ({
    stablehlo.return %any : tensor<?xf32>
  }, {
    %both = stablehlo.concatenate %any, %any, dim = 0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    stablehlo.return %both : tensor<?xf32>
  }) : (tensor<i1>) -> tensor<?xf32>
  return %loop#0, %loop#1, %either : tensor<?xf32>, tensor<?xf32>, tensor<?xf32>
}
