// run: opt %s --to arith,func,math,ub,vector

func.func @outside(%v: vector<4xf32>, %x: f32) -> (f32, vector<4xf32>, f32) {
  %four = arith.constant 4 : index
  %read = vector.extract %v[%four] : f32 from vector<4xf32>
  %root = math.sqrt %read : f32
  %written = vector.insert %x, %v[-1] : f32 into vector<4xf32>
  %sum = vector.reduction <add>, %written : vector<4xf32> into f32
  return %root, %written, %sum : f32, vector<4xf32>, f32
}

// Only the first shift is poison in every lane.
func.func @shifts(%v: vector<2xi8>) -> (vector<2xi8>, vector<2xi8>) {
  %eight = arith.constant 8 : i8
  %all = vector.broadcast %eight : i8 to vector<2xi8>
  %some = arith.constant dense<[8, 1]> : vector<2xi8>
  %0 = arith.shli %v, %all : vector<2xi8>
  %1 = arith.shli %v, %some : vector<2xi8>
  return %0, %1 : vector<2xi8>, vector<2xi8>
}

// One poison lane leaves the others their values.
func.func @lanes(%x: index) -> (vector<2xindex>, vector<2xindex>) {
  %lane = ub.poison : index
  %all = ub.poison <#ub.poison> : vector<2xindex>
  %0 = vector.insert %x, %all[0] : index into vector<2xindex>
  %1 = vector.from_elements %lane, %x : vector<2xindex>
  return %0, %1 : vector<2xindex>, vector<2xindex>
}

func.func @casts() -> (i64, i64, i1) {
  %byte = arith.constant -1 : i8
  %signed = arith.extsi %byte : i8 to i64
  %unsigned = arith.extui %byte : i8 to i64
  %less = arith.cmpi ult, %signed, %unsigned : i64
  return %signed, %unsigned, %less : i64, i64, i1
}
