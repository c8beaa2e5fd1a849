// A generic op is classified by its body: a copy is movement, and a sum of products is cube work.
// run: opt %s --pass separate-cores --pass verify-cores

func.func @main(%a: tensor<8x8xf32>, %n: index) -> (tensor<8x8xf32>, tensor<8x8xf32>) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %r:2 = scf.for %i = %zero to %n step %one iter_args(%p = %a, %q = %a) -> (tensor<8x8xf32>, tensor<8x8xf32>) {
    %nought = arith.constant 0.0 : f32
    %empty = tensor.empty() : tensor<8x8xf32>
    %start = linalg.fill ins(%nought : f32) outs(%empty : tensor<8x8xf32>) -> tensor<8x8xf32>
    %turned = linalg.generic {indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      ins(%q : tensor<8x8xf32>) outs(%empty : tensor<8x8xf32>) {
    ^body(%x: f32, %unused: f32):
      linalg.yield %x : f32
    } -> tensor<8x8xf32>
    %product = linalg.generic {
      indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
      iterator_types = ["parallel", "parallel", "reduction"]
    } ins(%p, %turned : tensor<8x8xf32>, tensor<8x8xf32>) outs(%start : tensor<8x8xf32>) {
    ^body(%x: f32, %y: f32, %sum: f32):
      %term = arith.mulf %x, %y : f32
      %next = arith.addf %sum, %term : f32
      linalg.yield %next : f32
    } -> tensor<8x8xf32>
    %bent = linalg.map { math.tanh } ins(%product : tensor<8x8xf32>) outs(%q : tensor<8x8xf32>)
    scf.yield %product, %bent : tensor<8x8xf32>, tensor<8x8xf32>
  }
  return %r#0, %r#1 : tensor<8x8xf32>, tensor<8x8xf32>
}
