// Upstream accepts a `stablehlo.return` with operands at the end of a function without results.
// run: check %s
func.func @main() -> tensor<9xi8> {
  %x = stablehlo.iota dim = 0 : tensor<8xi64>
  stablehlo.return %x : tensor<8xi64>
}

func.func @nothing(%x: tensor<8xi64>) {
  stablehlo.return %x : tensor<8xi64>
}
