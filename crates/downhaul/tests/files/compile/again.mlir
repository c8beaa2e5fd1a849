// What a stage prints can be compiled further, but cannot go back.
// run: opt %s --stop-after prepare | run -
// run: opt %s --stop-after fuse | opt - --stop-after place | run -
// run: opt %s --stop-after generate | opt - --to llvm | check -
// run: opt %s --stop-after specialize | run - --engine reference
// run: opt %s --stop-after fuse | run - --engine reference
// run: opt %s --stop-after fuse | opt - --stop-after prepare
// run: opt %s --stop-after fuse | explain -
// run: opt %s --stop-after fuse | run - --entry other
// run: opt %s --stop-after fuse | run - --scatter-whole-windows
func.func @main() -> (tensor<3xf32>, tensor<3xi32>) {
  %x = stablehlo.iota dim = 0 : tensor<5000xf32>
  %values, %positions = chlo.top_k(%x, k = 3) : tensor<5000xf32> -> (tensor<3xf32>, tensor<3xi32>)
  return %values, %positions : tensor<3xf32>, tensor<3xi32>
}
