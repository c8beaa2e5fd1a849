// run: opt %s --to llvm

func.func @add(%x: f8E4M3FN) -> f8E4M3FN {
  %sum = arith.addf %x, %x : f8E4M3FN
  return %sum : f8E4M3FN
}
