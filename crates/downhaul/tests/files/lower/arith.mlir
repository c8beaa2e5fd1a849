// run: run %s
// Operands arrive as arguments, so that the conversions are tested and not the folds.

func.func private @expect(%found: vector<4xi8>, %wanted: vector<4xi8>) {
  %same = arith.cmpi eq, %found, %wanted : vector<4xi8>
  %all = vector.reduction <and>, %same : vector<4xi1> into i1
  cf.assert %all, "the lanes differ"
  return
}

func.func private @quotients(%a: vector<4xi8>, %b: vector<4xi8>) {
  %floor = arith.floordivsi %a, %b : vector<4xi8>
  %floor_ = arith.constant dense<[3, -4, -4, -64]> : vector<4xi8>
  call @expect(%floor, %floor_) : (vector<4xi8>, vector<4xi8>) -> ()
  %ceil = arith.ceildivsi %a, %b : vector<4xi8>
  %ceil_ = arith.constant dense<[4, -3, -3, -64]> : vector<4xi8>
  call @expect(%ceil, %ceil_) : (vector<4xi8>, vector<4xi8>) -> ()
  %up = arith.ceildivui %a, %b : vector<4xi8>
  %up_ = arith.constant dense<[4, 125, 1, 64]> : vector<4xi8>
  call @expect(%up, %up_) : (vector<4xi8>, vector<4xi8>) -> ()
  return
}

func.func private @extended(%a: vector<4xi8>, %b: vector<4xi8>) {
  %signed:2 = arith.mulsi_extended %a, %b : vector<4xi8>
  %low = arith.constant dense<[14, -14, -14, 0]> : vector<4xi8>
  call @expect(%signed#0, %low) : (vector<4xi8>, vector<4xi8>) -> ()
  %high = arith.constant dense<[0, -1, -1, -1]> : vector<4xi8>
  call @expect(%signed#1, %high) : (vector<4xi8>, vector<4xi8>) -> ()
  %unsigned:2 = arith.mului_extended %a, %b : vector<4xi8>
  %unsigned_high = arith.constant dense<[0, 1, 6, 1]> : vector<4xi8>
  call @expect(%unsigned#1, %unsigned_high) : (vector<4xi8>, vector<4xi8>) -> ()
  %sum, %carry = arith.addui_extended %a, %b : vector<4xi8>, vector<4xi1>
  %carried = arith.extui %carry : vector<4xi1> to vector<4xi8>
  %carried_ = arith.constant dense<[0, 0, 1, 0]> : vector<4xi8>
  call @expect(%carried, %carried_) : (vector<4xi8>, vector<4xi8>) -> ()
  return
}

// The two index casts differ by 256 for a negative byte.
func.func private @indices(%a: vector<4xi8>) {
  %signed = arith.index_cast %a : vector<4xi8> to vector<4xindex>
  %unsigned = arith.index_castui %a : vector<4xi8> to vector<4xindex>
  %gap = arith.subi %unsigned, %signed overflow<nsw> : vector<4xindex>
  %eight = arith.constant dense<8> : vector<4xindex>
  %pages = arith.shrui %gap, %eight exact : vector<4xindex>
  %found = arith.index_cast %pages : vector<4xindex> to vector<4xi8>
  %wanted = arith.constant dense<[0, 1, 0, 1]> : vector<4xi8>
  call @expect(%found, %wanted) : (vector<4xi8>, vector<4xi8>) -> ()
  return
}

func.func private @floats(%a: vector<4xi8>, %b: vector<4xi8>) {
  %x = arith.sitofp %a : vector<4xi8> to vector<4xf64>
  %y = arith.uitofp %b : vector<4xi8> to vector<4xf32>
  %narrow = arith.truncf %x : vector<4xf64> to vector<4xf32>
  %rest = arith.remf %narrow, %y : vector<4xf32>
  %flipped = arith.negf %rest fastmath<nnan,contract> : vector<4xf32>
  %half = arith.constant dense<0.5> : vector<4xf32>
  %least = arith.minimumf %flipped, %half : vector<4xf32>
  %twice = arith.addf %least, %least fastmath<fast> : vector<4xf32>
  %found = arith.fptosi %twice : vector<4xf32> to vector<4xi8>
  %wanted = arith.constant dense<[-2, 1, -14, 0]> : vector<4xi8>
  call @expect(%found, %wanted) : (vector<4xi8>, vector<4xi8>) -> ()
  return
}

func.func @main() -> i32 {
  %a = arith.constant dense<[7, -7, 7, -128]> : vector<4xi8>
  %b = arith.constant dense<[2, 2, -2, 2]> : vector<4xi8>
  call @quotients(%a, %b) : (vector<4xi8>, vector<4xi8>) -> ()
  call @extended(%a, %b) : (vector<4xi8>, vector<4xi8>) -> ()
  call @indices(%a) : (vector<4xi8>) -> ()
  %floats = func.constant @floats : (vector<4xi8>, vector<4xi8>) -> ()
  func.call_indirect %floats(%a, %b) : (vector<4xi8>, vector<4xi8>) -> ()
  %done = arith.constant 1 : i32
  return %done : i32
}
