// MLIR compares only a `func.return` with the signature, so this is valid, but it cannot run.
// run: check %s
// run: run %s
// run: run %s --engine reference
func.func @main() -> tensor<9xi8> {
  %x = stablehlo.iota dim = 0 : tensor<8xi64>
  stablehlo.return %x : tensor<8xi64>
}
