// Each function's comment says what it must return.
// run: run %s --entry views
// run: run %s --entry transfers
// run: run %s --entry sums
// run: run %s --entry loops

memref.global "private" constant @count : memref<12xi32> = dense<[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]>

// 6, 7, 5 and 3
func.func @views() -> (i32, i32, index, index) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %two = arith.constant 2 : index
  %flat = memref.get_global @count : memref<12xi32>
  %table = memref.expand_shape %flat [[0, 1]] output_shape [3, 4] : memref<12xi32> into memref<3x4xi32>
  %turned = memref.transpose %table (i, j) -> (j, i) : memref<3x4xi32> to memref<4x3xi32, strided<[1, 4]>>
  %0 = memref.load %turned[%two, %one] : memref<4x3xi32, strided<[1, 4]>>
  %odd = memref.reinterpret_cast %flat to offset: [%one], sizes: [2, 3], strides: [6, 2] : memref<12xi32> to memref<2x3xi32, strided<[6, 2], offset: ?>>
  %1 = memref.load %odd[%one, %zero] : memref<2x3xi32, strided<[6, 2], offset: ?>>
  %part = memref.subview %table[%one, 1] [2, 3] [1, 1] : memref<3x4xi32> to memref<2x3xi32, strided<[4, 1], offset: ?>>
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %part : memref<2x3xi32, strided<[4, 1], offset: ?>> -> memref<i32>, index, index, index, index, index
  return %0, %1, %offset, %sizes#1 : i32, i32, index, index
}

// [[6, 10, -1], [7, 11, -1]] and [0, 1, 0, 1]
func.func @transfers() -> (vector<2x3xi32>, vector<4xi32>) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %two = arith.constant 2 : index
  %padding = arith.constant -1 : i32
  %flat = memref.get_global @count : memref<12xi32>
  %table = memref.expand_shape %flat [[0, 1]] output_shape [3, 4] : memref<12xi32> into memref<3x4xi32>
  %0 = vector.transfer_read %table[%one, %two], %padding {permutation_map = affine_map<(i, j) -> (j, i)>} : memref<3x4xi32>, vector<2x3xi32>
  %row = memref.alloca() : memref<4xi32>
  %first = vector.transfer_read %flat[%zero], %padding : memref<12xi32>, vector<4xi32>
  vector.transfer_write %first, %row[%zero] : vector<4xi32>, memref<4xi32>
  vector.transfer_write %first, %row[%two] : vector<4xi32>, memref<4xi32>
  %1 = vector.load %row[%zero] : memref<4xi32>, vector<4xi32>
  return %0, %1 : vector<2x3xi32>, vector<4xi32>
}

// [6, 13], [[2, 3], [5, 6]], [3, 4] and 3
func.func @sums() -> (vector<2xi32>, vector<2x2xi32>, vector<2xi32>, i32) {
  %a = arith.constant dense<[[1, 2], [3, 4]]> : vector<2x2xi32>
  %v = arith.constant dense<[1, 2]> : vector<2xi32>
  %0 = vector.contract {
    indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
    iterator_types = ["parallel", "reduction"]
  } %a, %v, %v : vector<2x2xi32>, vector<2xi32> into vector<2xi32>
  %ones = arith.constant dense<1> : vector<2xi32>
  %1 = vector.outerproduct %v, %ones, %a : vector<2xi32>, vector<2xi32>
  %2 = vector.multi_reduction <maxsi>, %a, %v [0] : vector<2x2xi32> to vector<2xi32>
  %mask = vector.constant_mask [1] : vector<2xi1>
  %3 = vector.mask %mask { vector.reduction <add>, %2 : vector<2xi32> into i32 } : vector<2xi1> -> i32
  return %0, %1, %2, %3 : vector<2xi32>, vector<2x2xi32>, vector<2xi32>, i32
}

// 9 and -4
func.func @loops() -> (i32, index) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %three = arith.constant 3 : index
  %total = memref.alloca() : memref<i32>
  %none = arith.constant 0 : i32
  memref.store %none, %total[] : memref<i32>
  scf.forall (%i, %j) in (3, 3) {
    %n = arith.index_cast %j : index to i32
    %old = memref.atomic_rmw addi %n, %total[] : (i32, memref<i32>) -> i32
  }
  %0 = memref.load %total[] : memref<i32>
  %1 = scf.parallel (%i) = (%zero) to (%three) step (%one) init (%zero) -> index {
    %term = affine.apply affine_map<(i) -> ((i - 3) floordiv 2)>(%i)
    scf.reduce(%term : index) {
    ^sum(%p: index, %q: index):
      %s = arith.addi %p, %q : index
      scf.reduce.return %s : index
    }
  }
  return %0, %1 : i32, index
}
