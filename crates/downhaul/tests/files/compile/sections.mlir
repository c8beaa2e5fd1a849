// What is born after a size has been measured lies in that section, and so does the output.
// The third section takes over the memory of the first.
// run: opt %s --stop-after place
func.func @main(%x: tensor<{n}x8xf32>, %w: tensor<8x8xf32>, %count: tensor<i64>, %again: tensor<i64>) -> tensor<{last}x8xf32> {
  %a = stablehlo.dot %x, %w : (tensor<{n}x8xf32>, tensor<8x8xf32>) -> tensor<{n}x8xf32>
  downhaul.measure %count as {kept}, "the number of rows"
  %rows = stablehlo.slice %a [0:{kept}, 0:8] : (tensor<{n}x8xf32>) -> tensor<{kept}x8xf32>
  %b = stablehlo.dot %rows, %w : (tensor<{kept}x8xf32>, tensor<8x8xf32>) -> tensor<{kept}x8xf32>
  %c = stablehlo.dot %b, %w : (tensor<{kept}x8xf32>, tensor<8x8xf32>) -> tensor<{kept}x8xf32>
  downhaul.measure %again as {last}, "the number of results"
  %few = stablehlo.slice %c [0:{last}, 0:8] : (tensor<{kept}x8xf32>) -> tensor<{last}x8xf32>
  %d = stablehlo.dot %few, %w : (tensor<{last}x8xf32>, tensor<8x8xf32>) -> tensor<{last}x8xf32>
  %e = stablehlo.dot %d, %w : (tensor<{last}x8xf32>, tensor<8x8xf32>) -> tensor<{last}x8xf32>
  return %e : tensor<{last}x8xf32>
}
