// run: run %s

memref.global "private" @grid : memref<3x4xi32> =
    dense<[[0, 1, 2, 3], [10, 11, 12, 13], [20, 21, 22, 23]]>

func.func private @expect(%found: vector<6xi32>, %wanted: vector<6xi32>) {
  %same = arith.cmpi eq, %found, %wanted : vector<6xi32>
  %all = vector.reduction <and>, %same : vector<6xi1> into i1
  cf.assert %all, "the lanes differ"
  return
}

func.func private @expect_rows(%found: vector<3x2xi32>, %wanted: vector<6xi32>) {
  %flat = vector.shape_cast %found : vector<3x2xi32> to vector<6xi32>
  call @expect(%flat, %wanted) : (vector<6xi32>, vector<6xi32>) -> ()
  return
}

func.func private @lanes(%rows: vector<3x2xi32>, %c1: index, %c2: index) {
  %last = vector.extract %rows[%c2] : vector<2xi32> from vector<3x2xi32>
  %first = vector.extract %rows[0] : vector<2xi32> from vector<3x2xi32>
  %a = vector.insert %last, %rows[0] : vector<2xi32> into vector<3x2xi32>
  %b = vector.insert %first, %a[%c1] : vector<2xi32> into vector<3x2xi32>
  %four = vector.extract %rows[%c1, 1] : i32 from vector<3x2xi32>
  %c = vector.insert %four, %b[2, %c1] : i32 into vector<3x2xi32>
  %c_ = arith.constant dense<[5, 6, 1, 2, 5, 4]> : vector<6xi32>
  call @expect_rows(%c, %c_) : (vector<3x2xi32>, vector<6xi32>) -> ()

  %fours = vector.broadcast %four : i32 to vector<1x2xi32>
  %picked = vector.shuffle %fours, %rows [3, 0, 1] : vector<1x2xi32>, vector<3x2xi32>
  %picked_ = arith.constant dense<[5, 6, 4, 4, 1, 2]> : vector<6xi32>
  call @expect_rows(%picked, %picked_) : (vector<3x2xi32>, vector<6xi32>) -> ()

  %most = vector.reduction <maxsi>, %last, %four : vector<2xi32> into i32
  %product = vector.reduction <mul>, %first, %four : vector<2xi32> into i32
  %column = vector.from_elements %four, %most, %product : vector<3x1xi32>
  %stretched = vector.broadcast %column : vector<3x1xi32> to vector<3x2xi32>
  %stretched_ = arith.constant dense<[4, 4, 6, 6, 8, 8]> : vector<6xi32>
  call @expect_rows(%stretched, %stretched_) : (vector<3x2xi32>, vector<6xi32>) -> ()

  %wide = vector.bitcast %rows : vector<3x2xi32> to vector<3x1xi64>
  %half = arith.constant dense<32> : vector<3x1xi64>
  %shifted = arith.shrui %wide, %half : vector<3x1xi64>
  %high = vector.bitcast %shifted : vector<3x1xi64> to vector<3x2xi32>
  %high_ = arith.constant dense<[2, 0, 4, 0, 6, 0]> : vector<6xi32>
  call @expect_rows(%high, %high_) : (vector<3x2xi32>, vector<6xi32>) -> ()
  return
}

func.func private @memory(%c0: index, %c1: index, %mask: vector<6xi1>) {
  %grid = memref.get_global @grid : memref<3x4xi32>
  %tile = vector.load %grid[%c0, %c1] : memref<3x4xi32>, vector<3x2xi32>
  %tile_ = arith.constant dense<[1, 2, 11, 12, 21, 22]> : vector<6xi32>
  call @expect_rows(%tile, %tile_) : (vector<3x2xi32>, vector<6xi32>) -> ()
  vector.store %tile, %grid[%c0, %c0] : memref<3x4xi32>, vector<3x2xi32>

  %rest = arith.constant dense<-1> : vector<6xi32>
  %masked = vector.maskedload %grid[%c1, %c0], %mask, %rest
      : memref<3x4xi32>, vector<6xi1>, vector<6xi32> into vector<6xi32>
  %masked_ = arith.constant dense<[11, -1, 12, 13, -1, -1]> : vector<6xi32>
  call @expect(%masked, %masked_) : (vector<6xi32>, vector<6xi32>) -> ()

  %line = memref.alloca() : memref<7xi32>
  vector.store %rest, %line[%c0] : memref<7xi32>, vector<6xi32>
  vector.maskedstore %line[%c1], %mask, %tile_ : memref<7xi32>, vector<6xi1>, vector<6xi32>
  %backwards = arith.constant dense<[4, 99, 1, -1, 99, 99]> : vector<6xi32>
  vector.scatter %line[%c1] [%backwards], %mask, %masked
      : memref<7xi32>, vector<6xi32>, vector<6xi1>, vector<6xi32>
  %steps = vector.step : vector<6xindex>
  %all = arith.constant dense<true> : vector<6xi1>
  %gathered = vector.gather %line[%c0] [%steps], %all, %rest
      : memref<7xi32>, vector<6xindex>, vector<6xi1>, vector<6xi32> into vector<6xi32>
  %gathered_ = arith.constant dense<[13, 1, 12, 11, 12, 11]> : vector<6xi32>
  call @expect(%gathered, %gathered_) : (vector<6xi32>, vector<6xi32>) -> ()

  // Each i1 of a memref has a byte of its own.
  %flags = memref.alloca() : memref<6xi1>
  vector.store %mask, %flags[%c0] : memref<6xi1>, vector<6xi1>
  %true = memref.load %flags[%c0] : memref<6xi1>
  memref.store %true, %flags[%c1] : memref<6xi1>
  %read = vector.load %flags[%c0] : memref<6xi1>, vector<6xi1>
  %numbers = arith.extui %read : vector<6xi1> to vector<6xi32>
  %numbers_ = arith.constant dense<[1, 1, 1, 1, 0, 0]> : vector<6xi32>
  call @expect(%numbers, %numbers_) : (vector<6xi32>, vector<6xi32>) -> ()
  return
}

func.func private @floats(%x: vector<3xf32>, %start: f32) -> f32 {
  %squares = vector.fma %x, %x, %x : vector<3xf32>
  %sum = vector.reduction <add>, %squares, %start fastmath<reassoc> : vector<3xf32> into f32
  %least = vector.reduction <minimumf>, %x, %start : vector<3xf32> into f32
  %result = arith.subf %sum, %least : f32
  return %result : f32
}

func.func @main() -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %rows = arith.constant dense<[[1, 2], [3, 4], [5, 6]]> : vector<3x2xi32>
  call @lanes(%rows, %c1, %c2) : (vector<3x2xi32>, index, index) -> ()
  %mask = arith.constant dense<[true, false, true, true, false, false]> : vector<6xi1>
  call @memory(%c0, %c1, %mask) : (index, index, vector<6xi1>) -> ()
  %x = arith.constant dense<[1.0, -2.0, 3.0]> : vector<3xf32>
  %start = arith.constant 0.5 : f32
  %result = call @floats(%x, %start) : (vector<3xf32>, f32) -> f32
  return %result : f32
}
