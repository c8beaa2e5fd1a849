downhaul.checkpoint after "schedule" {
  func.func private @main(tensor<8xf32>) -> tensor<8xf32>
}
// Divides each of two rows by its sum.
kernel.func @kernel_shares loops rows = 2 {
^bb0(%x: tensor<8xf32>):
  %sums = kernel.tensor : tensor<2xf32>
  %shares = kernel.tensor : tensor<8xf32>
  kernel.nest (folded %j < 4 lanes 2) {
    %row = kernel.row
    %at = kernel.index 4 * %row + %j
    %term = kernel.load %x[%at] : tensor<f32>
    %zero = stablehlo.constant dense<0.0> : tensor<f32>
    %sum = kernel.accumulator %sums : tensor<f32>
    %next = stablehlo.add %sum, %term : tensor<f32>
    kernel.fold %sums[%row] from %zero to %next
  }
  kernel.nest (free %k < 4 lanes 4) {
    %row = kernel.row
    %place = kernel.index 4 * %row + %k
    %part = kernel.load %x[%place] : tensor<f32>
    %whole = kernel.load %sums[%row] : tensor<f32>
    %share = stablehlo.divide %part, %whole : tensor<f32>
    kernel.store %shares[%place] = %share
  }
  kernel.return %shares : tensor<8xf32>
}
// Adds 1 to the pairs 0, 2 and 4, of which the last does not exist.
kernel.func @kernel_scatter loops items = 2 {
^bb0(%old: tensor<8xf32>):
  %new = kernel.tensor : tensor<8xf32>
  kernel.nest (ordered %update < 3, free %column < 2 lanes 2) {
    %twice = kernel.index 2 * %update
    %wanted = kernel.iota %twice : tensor<i32>
    %pair = kernel.position %wanted from -4 to 4
    kernel.guard %pair below 4 stride 2
    kernel.owner %pair
    %target = kernel.index 2 * %pair + %column
    %before = kernel.current %new[%target] : tensor<f32>
    %one = stablehlo.constant dense<1.0> : tensor<f32>
    %after = stablehlo.add %before, %one : tensor<f32>
    kernel.store %new[%target] = %after
  }
  kernel.return %new : tensor<8xf32>
}
// Transposes 2 x 4.
kernel.func @kernel_transpose loops items = 4 {
^bb0(%matrix: tensor<8xf32>):
  %turned = kernel.tensor : tensor<8xf32>
  kernel.nest (free %i < 8 shared) {
    %q = kernel.quotient %i by 2
    %r = kernel.remainder %i by 2
    %from = kernel.index 4 * %r + %q
    kernel.prefetch %matrix[%from]
    %moved = kernel.load %matrix[%from] : tensor<f32>
    kernel.store %turned[%i] = %moved
  }
  kernel.return %turned : tensor<8xf32>
}
func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = downhaul.launch kernel @kernel_shares(%x) grain = 1 : (tensor<8xf32>) -> tensor<8xf32>
  %1 = downhaul.launch kernel @kernel_scatter(%0) grain = 0 updates [[0, 0]] : (tensor<8xf32>) -> tensor<8xf32>
  %2 = downhaul.launch kernel @kernel_transpose(%1) grain = 1 : (tensor<8xf32>) -> tensor<8xf32>
  return %2 : tensor<8xf32>
}
