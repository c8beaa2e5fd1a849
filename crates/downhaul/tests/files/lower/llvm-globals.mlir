// run: run %s
// The two functions land in different objects. The result is 100 * 30 + 7.

llvm.mlir.global private constant @table(dense<[10, 20, 30]> : tensor<3xi32>) : !llvm.array<3 x i32>
llvm.mlir.global internal @record() : !llvm.struct<(i32, ptr)> {
  %0 = llvm.mlir.poison : !llvm.struct<(i32, ptr)>
  %1 = llvm.mlir.constant(7 : i32) : i32
  %2 = llvm.mlir.addressof @table : !llvm.ptr
  %3 = llvm.insertvalue %1, %0[0] : !llvm.struct<(i32, ptr)>
  %4 = llvm.insertvalue %2, %3[1] : !llvm.struct<(i32, ptr)>
  llvm.return %4 : !llvm.struct<(i32, ptr)>
}

llvm.func internal @"pick one"(%first: i1, %a: i32, %b: i32) -> i32 {
  llvm.cond_br %first, ^join(%a : i32), ^join(%b : i32)
^join(%picked: i32):
  %hundred = llvm.mlir.constant(100 : i32) : i32
  %0 = llvm.mul %picked, %hundred : i32
  llvm.return %0 : i32
}

llvm.func @main() -> i32 attributes {no_inline, optimize_none} {
  %0 = llvm.mlir.addressof @record : !llvm.ptr
  %record = llvm.load %0 : !llvm.ptr -> !llvm.struct<(i32, ptr)>
  %seven = llvm.extractvalue %record[0] : !llvm.struct<(i32, ptr)>
  %table = llvm.extractvalue %record[1] : !llvm.struct<(i32, ptr)>
  %last = llvm.getelementptr %table[2] : (!llvm.ptr) -> !llvm.ptr, i32
  %thirty = llvm.load %last : !llvm.ptr -> i32
  %false = llvm.mlir.constant(false) : i1
  %1 = llvm.call @"pick one"(%false, %seven, %thirty) : (i1, i32, i32) -> i32
  %2 = llvm.add %1, %seven : i32
  llvm.return %2 : i32
}
