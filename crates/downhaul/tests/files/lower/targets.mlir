// run: opt %s --to cf,arith,func,memref --plan
// run: opt %s --to cf,arith,func,memref
// run: opt %s --to llvm --verify-each --print-after scf-to-cf
// run: opt %s --to cf,arith,func

func.func private @sum(%rows: memref<4x8xf32>, %count: index) -> f32 attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %sum = scf.for %i = %c0 to %count step %c1 iter_args(%so_far = %zero) -> (f32) {
    %slot = memref.alloca() {alignment = 64 : i64} : memref<f32>
    %x = memref.load %rows[%c0, %i] : memref<4x8xf32>
    memref.store %x, %slot[] : memref<f32>
    %next = arith.addf %so_far, %x fastmath<reassoc,nsz> : f32
    scf.yield %next : f32
  }
  return %sum : f32
}
