downhaul.checkpoint after "place" { func.func private @main(tensor<4xf32>) -> tensor<4xf32> }
routine.contract @square <element = f32, rows = [<size = 2, lhs = 2, out = 2>], columns = [<size = 2, rhs = 1, out = 1>], depth = [<size = 2, lhs = 1, rhs = 2>]>
routine.copy @copy bytes = 16
downhaul.table arena = 128, buffers = (tensor<4xf32>) -> tensor<4xf32>, constants = [dense<1> : tensor<16xi8>]
func.func @downhaul_main(%context: !llvm.ptr, %table: !llvm.ptr) {
  %room = memref.alloca() : memref<4xi64>
  %x = downhaul.buffer %table[1] : memref<16xi8>
  %y = downhaul.buffer %table[2] : memref<16xi8>
  %constant = downhaul.buffer %table[3] : memref<16xi8>
  %flag = downhaul.buffer %table[3] : memref<i8>
  %home = downhaul.buffer %table[0] : memref<16xi8>
  %spare = downhaul.buffer %table[0] + 64 : memref<16xi8>
  downhaul.dispatch %context, %room routine @copy(%x) -> (%home)
  %byte = memref.load %flag[] : memref<i8>
  %once = arith.trunci %byte : i8 to i1
  %ends:3 = scf.while (%first = %home, %second = %spare, %goes_on = %once) : (memref<16xi8>, memref<16xi8>, i1) -> (memref<16xi8>, memref<16xi8>, i1) {
    scf.condition(%goes_on) %first, %second, %goes_on : memref<16xi8>, memref<16xi8>, i1
  } do {
  ^bb0(%a: memref<16xi8>, %b: memref<16xi8>, %went_on: i1):
    downhaul.dispatch %context, %room routine @square(%a, %a) -> (%b)
    %true = arith.constant true
    %again = arith.xori %went_on, %true : i1
    scf.yield %b, %a, %again : memref<16xi8>, memref<16xi8>, i1
  }
  memref.copy %spare, %home : memref<16xi8> to memref<16xi8>
  memref.copy %home, %y : memref<16xi8> to memref<16xi8>
  return
}
