// Sizes that a later check shows to be equal get one spelling, so only the small mask is stretched.
// run: opt %s --pass refine-shapes
!scores = tensor<{n}x{past + n}xf32>
!sum = tensor<{n}x{broadcast(min(m, past + n), past + n)}xf32>
func.func @main(%mask: tensor<{m}xf32>, %q: tensor<{n}x4xf32>, %cache: tensor<{past}x4xf32>) -> tensor<{n}x4xf32> {
  %keys = stablehlo.concatenate %cache, %q, dim = 0 : (tensor<{past}x4xf32>, tensor<{n}x4xf32>) -> tensor<{past + n}x4xf32>
  %scores = stablehlo.dot_general %q, %keys, contracting_dims = [1] x [1] : (tensor<{n}x4xf32>, tensor<{past + n}x4xf32>) -> !scores
  %cut = stablehlo.slice %mask [0:{min(m, past + n)}] : (tensor<{m}xf32>) -> tensor<{min(m, past + n)}xf32>
  %row = downhaul.stretch %cut : tensor<{min(m, past + n)}xf32> to tensor<{broadcast(min(m, past + n), past + n)}xf32>
  %rows = stablehlo.broadcast_in_dim %row, dims = [1] : (tensor<{broadcast(min(m, past + n), past + n)}xf32>) -> !sum
  %wide = downhaul.stretch %scores : !scores to !sum
  %sum = stablehlo.add %wide, %rows : !sum
  downhaul.expect {broadcast(min(m, past + n), past + n)} equals {past + n}, "the product's sizes are {0} and {1}"
  %weights = stablehlo.slice %sum [0:{n}, 0:{past + n}] : (!sum) -> !scores
  %y = stablehlo.dot %weights, %keys : (!scores, tensor<{past + n}x4xf32>) -> tensor<{n}x4xf32>
  return %y : tensor<{n}x4xf32>
}
