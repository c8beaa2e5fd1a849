// run: run %s
// run: run %s --entry answer
// run: opt %s --to llvm | run - --entry answer
// run: run %s --entry twice
// run: run %s --engine reference

func.func @main() -> (index, vector<2x2xi1>, f16) {
  %size = arith.constant -3 : index
  %flags = arith.constant dense<[[true, false], [false, true]]> : vector<2x2xi1>
  %half = arith.constant 0.5 : f16
  return %size, %flags, %half : index, vector<2x2xi1>, f16
}

llvm.func fastcc @answer() -> i32 {
  %0 = llvm.mlir.constant(42 : i32) : i32
  llvm.return %0 : i32
}

func.func @twice(%x: i32) -> i32 {
  %0 = arith.addi %x, %x : i32
  return %0 : i32
}
