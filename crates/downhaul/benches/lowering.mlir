func.func @kernel(%in: memref<64x256xf32>, %out: memref<64x256xf32>, %counts: memref<64xi32>,
                  %scale: f32, %limit: i32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %c256 = arith.constant 256 : index
  %three = arith.constant 3 : i32
  %zero = arith.constant 0.0 : f32
  %zeros = arith.constant dense<0.0> : vector<8xf32>
  %halves = arith.constant dense<0.5> : vector<8xf32>
  %scales = vector.broadcast %scale : f32 to vector<8xf32>
  %total = scf.for %i = %c0 to %c64 step %c1 iter_args(%so_far = %zero) -> (f32) {
    %sums = scf.for %j = %c0 to %c256 step %c8 iter_args(%partial = %zeros) -> (vector<8xf32>) {
      %x = vector.load %in[%i, %j] : memref<64x256xf32>, vector<8xf32>
      %y = vector.load %out[%i, %j] : memref<64x256xf32>, vector<8xf32>
      %0 = arith.mulf %x, %scales : vector<8xf32>
      %1 = arith.addf %0, %y : vector<8xf32>
      %2 = arith.cmpf ogt, %1, %zeros : vector<8xf32>
      %3 = arith.mulf %1, %halves : vector<8xf32>
      %4 = arith.select %2, %1, %3 : vector<8xi1>, vector<8xf32>
      %5 = math.absf %4 : vector<8xf32>
      %6 = math.sqrt %5 : vector<8xf32>
      %7 = arith.subf %6, %x : vector<8xf32>
      %8 = arith.maximumf %7, %y : vector<8xf32>
      %capped = arith.minimumf %8, %scales : vector<8xf32>
      %9 = arith.negf %capped : vector<8xf32>
      vector.store %9, %out[%i, %j] : memref<64x256xf32>, vector<8xf32>
      %next = vector.fma %9, %9, %partial : vector<8xf32>
      scf.yield %next : vector<8xf32>
    }
    %sum = vector.reduction <add>, %sums : vector<8xf32> into f32
    %count = memref.load %counts[%i] : memref<64xi32>
    %row = arith.index_cast %i : index to i32
    %10 = arith.muli %count, %three : i32
    %11 = arith.addi %10, %row : i32
    %12 = arith.shrsi %11, %three : i32
    %masked = arith.andi %12, %limit : i32
    %13 = arith.xori %masked, %count : i32
    %over = arith.cmpi sgt, %13, %limit : i32
    %share = scf.if %over -> (f32) {
      %14 = arith.sitofp %13 : i32 to f32
      %15 = arith.divf %sum, %14 : f32
      scf.yield %15 : f32
    } else {
      %16 = arith.subi %limit, %13 : i32
      %17 = arith.minsi %16, %count : i32
      memref.store %17, %counts[%i] : memref<64xi32>
      %18 = vector.extract %sums[3] : f32 from vector<8xf32>
      scf.yield %18 : f32
    }
    %more = arith.addf %so_far, %share : f32
    scf.yield %more : f32
  }
  return %total : f32
}
