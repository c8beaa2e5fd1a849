// run: opt %s --to llvm --plan
// run: opt %s --to llvm

func.func @divide(%x: i32) -> (i32, i32) {
  %zero = arith.constant 0 : i32
  %quotient = arith.divsi %x, %zero : i32
  %spoilt = arith.addi %quotient, %x : i32
  %guarded = arith.cmpi eq, %zero, %zero : i32
  %saved = arith.select %guarded, %x, %spoilt : i32
  return %spoilt, %saved : i32, i32
}
