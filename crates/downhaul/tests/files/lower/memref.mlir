// run: run %s

memref.global "private" constant @grid : memref<3x4xi32> =
    dense<[[0, 1, 2, 3], [10, 11, 12, 13], [20, 21, 22, 23]]> {alignment = 64 : i64}
memref.global @scratch : memref<2xi32> = uninitialized

!any = memref<?x?xi32, strided<[?, ?], offset: ?>>

func.func private @expect(%found: i32, %wanted: i32) {
  %same = arith.cmpi eq, %found, %wanted : i32
  cf.assert %same, "the numbers differ"
  return
}

// The elements in row-major order, as the digits of a number in base 100.
func.func private @digits(%buffer: !any) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %base = arith.constant 100 : i32
  %rows = call @size(%buffer, %c0) : (!any, index) -> index
  %columns = call @size(%buffer, %c1) : (!any, index) -> index
  %all = scf.for %i = %c0 to %rows step %c1 iter_args(%outer = %zero) -> (i32) {
    %row = scf.for %j = %c0 to %columns step %c1 iter_args(%inner = %outer) -> (i32) {
      %digit = memref.load %buffer[%i, %j] : !any
      %shifted = arith.muli %inner, %base : i32
      %next = arith.addi %shifted, %digit : i32
      scf.yield %next : i32
    }
    scf.yield %row : i32
  }
  return %all : i32
}

func.func private @size(%buffer: !any, %axis: index) -> index {
  %size = memref.dim %buffer, %axis : !any
  return %size : index
}

func.func private @windows(%c1: index, %c2: index) {
  %grid = memref.get_global @grid : memref<3x4xi32>
  %corners = memref.subview %grid[%c1, %c1] [%c2, %c2] [%c1, %c2] : memref<3x4xi32> to !any
  %found = call @digits(%corners) : (!any) -> i32
  %wanted = arith.constant 11132123 : i32
  call @expect(%found, %wanted) : (i32, i32) -> ()

  %heap = memref.alloc(%c2, %c2) {alignment = 128 : i64} : memref<?x?xi32>
  memref.copy %corners, %heap : !any to memref<?x?xi32>
  %stack = memref.alloca() : memref<2x2xi32>
  memref.copy %heap, %stack : memref<?x?xi32> to memref<2x2xi32>
  memref.dealloc %heap : memref<?x?xi32>
  %any = memref.cast %stack : memref<2x2xi32> to !any
  %copied = call @digits(%any) : (!any) -> i32
  call @expect(%copied, %wanted) : (i32, i32) -> ()

  %rows = memref.subview %grid[0, 2] [2, 2] [2, 1]
      : memref<3x4xi32> to memref<2x2xi32, strided<[8, 1], offset: 2>>
  memref.copy %rows, %stack : memref<2x2xi32, strided<[8, 1], offset: 2>> to memref<2x2xi32>
  %by_rows = call @digits(%any) : (!any) -> i32
  %by_rows_ = arith.constant 2032223 : i32
  call @expect(%by_rows, %by_rows_) : (i32, i32) -> ()

  %column = memref.subview %grid[0, 3] [3, 1] [1, 1]
      : memref<3x4xi32> to memref<3xi32, strided<[4], offset: 3>>
  %last = memref.load %column[%c2] : memref<3xi32, strided<[4], offset: 3>>
  %last_ = arith.constant 23 : i32
  call @expect(%last, %last_) : (i32, i32) -> ()
  return
}

// Each round reads the slot of the round before, so the two must not be the same.
func.func private @slots(%count: index) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %first = memref.alloca() : memref<i32>
  memref.store %zero, %first[] : memref<i32>
  %last = scf.for %i = %c0 to %count step %c1 iter_args(%before = %first) -> (memref<i32>) {
    %slot = memref.alloca() : memref<i32>
    memref.store %zero, %slot[] : memref<i32>
    %so_far = memref.load %before[] : memref<i32>
    %next = arith.addi %so_far, %one : i32
    memref.store %next, %slot[] : memref<i32>
    scf.yield %slot : memref<i32>
  }
  %result = memref.load %last[] : memref<i32>
  return %result : i32
}

func.func @main() -> i32 {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c7 = arith.constant 7 : index
  call @windows(%c1, %c2) : (index, index) -> ()
  %rounds = call @slots(%c7) : (index) -> i32
  %scratch = memref.get_global @scratch : memref<2xi32>
  memref.store %rounds, %scratch[%c1] : memref<2xi32>
  %result = memref.load %scratch[%c1] : memref<2xi32>
  return %result : i32
}
