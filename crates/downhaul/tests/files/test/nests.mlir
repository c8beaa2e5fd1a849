// linalg and tensor ops, as written and with their cores separated.
// run: test %s --engine reference
// run: test %s
// run: opt %s --pass separate-cores --pass verify-cores | test -

func.func @products() {
  %a = arith.constant dense<[[1, -2], [3, 4]]> : tensor<2x2xi8>
  %v = arith.constant dense<[100, 100]> : tensor<2xi8>
  %ones = arith.constant dense<1> : tensor<2xi32>
  %0 = linalg.matvec ins(%a, %v : tensor<2x2xi8>, tensor<2xi8>) outs(%ones : tensor<2xi32>) -> tensor<2xi32>
  check.expect_eq_const %0, dense<[-99, 701]> : tensor<2xi32>
  %zeros = arith.constant dense<0> : tensor<2x2xi32>
  %1 = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>} ins(%a, %a : tensor<2x2xi8>, tensor<2x2xi8>) outs(%zeros : tensor<2x2xi32>) -> tensor<2x2xi32>
  check.expect_eq_const %1, dense<[[763, 1270], [15, 778]]> : tensor<2x2xi32>
  // The square of %1, transposed.
  %2 = linalg.generic {
    indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (j, i)>],
    iterator_types = ["parallel", "parallel", "reduction"]
  } ins(%1, %1 : tensor<2x2xi32>, tensor<2x2xi32>) outs(%zeros : tensor<2x2xi32>) {
  ^body(%x: i32, %y: i32, %sum: i32):
    %term = arith.muli %x, %y : i32
    %next = arith.addi %sum, %term : i32
    linalg.yield %next : i32
  } -> tensor<2x2xi32>
  check.expect_eq_const %2, dense<[[601219, 23115], [1957070, 624334]]> : tensor<2x2xi32>
  return
}

func.func @windows() {
  %x = arith.constant dense<[[[[1.0], [2.0], [3.0], [4.0], [5.0]]]]> : tensor<1x1x5x1xf32>
  %w = arith.constant dense<[[[[1.0]], [[10.0]]]]> : tensor<1x2x1x1xf32>
  %start = arith.constant dense<3.5> : tensor<1x1x2x1xf32>
  %0 = linalg.conv_2d_nhwc_hwcf {strides = dense<[1, 2]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}
    ins(%x, %w : tensor<1x1x5x1xf32>, tensor<1x2x1x1xf32>) outs(%start : tensor<1x1x2x1xf32>) -> tensor<1x1x2x1xf32>
  check.expect_eq_const %0, dense<[[[[34.5], [56.5]]]]> : tensor<1x1x2x1xf32>
  %window = tensor.empty() : tensor<1x2xf32>
  %1 = linalg.pooling_nhwc_max {strides = dense<[1, 2]> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
    ins(%x, %window : tensor<1x1x5x1xf32>, tensor<1x2xf32>) outs(%start : tensor<1x1x2x1xf32>) -> tensor<1x1x2x1xf32>
  check.expect_eq_const %1, dense<[[[[3.5], [4.0]]]]> : tensor<1x1x2x1xf32>
  return
}

func.func @moves_and_sums() {
  %a = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  %tall = tensor.empty() : tensor<3x2xi32>
  %0 = linalg.transpose ins(%a : tensor<2x3xi32>) outs(%tall : tensor<3x2xi32>) permutation = [1, 0]
  %start = arith.constant dense<[10, 20, 30]> : tensor<3xi32>
  %1 = linalg.reduce { arith.addi } ins(%0 : tensor<3x2xi32>) outs(%start : tensor<3xi32>) dimensions = [1]
  %2 = linalg.broadcast ins(%1 : tensor<3xi32>) outs(%a : tensor<2x3xi32>) dimensions = [0]
  %3 = linalg.map { arith.subi } ins(%2, %a : tensor<2x3xi32>, tensor<2x3xi32>) outs(%a : tensor<2x3xi32>)
  check.expect_eq_const %3, dense<[[14, 25, 36], [11, 22, 33]]> : tensor<2x3xi32>
  return
}

// Neither body is a plain sum, so the order of the elements shows.
func.func @ordered() {
  %a = arith.constant dense<[3, 9, 9, 1]> : tensor<4xi32>
  %none = arith.constant dense<0> : tensor<i32>
  %0:3 = linalg.generic {
    indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>, affine_map<(i) -> ()>, affine_map<(i) -> ()>],
    iterator_types = ["reduction"]
  } ins(%a : tensor<4xi32>) outs(%none, %none, %none : tensor<i32>, tensor<i32>, tensor<i32>) {
  ^body(%x: i32, %best: i32, %where: i32, %digits: i32):
    %i = linalg.index 0 : index
    %at = arith.index_cast %i : index to i32
    %wins = arith.cmpi sgt, %x, %best : i32
    %b = arith.select %wins, %x, %best : i32
    %w = arith.select %wins, %at, %where : i32
    %ten = arith.constant 10 : i32
    %shifted = arith.muli %digits, %ten : i32
    %d = arith.addi %shifted, %x : i32
    linalg.yield %b, %w, %d : i32, i32, i32
  } -> (tensor<i32>, tensor<i32>, tensor<i32>)
  check.expect_eq_const %0#1, dense<1> : tensor<i32>
  check.expect_eq_const %0#2, dense<3991> : tensor<i32>
  return
}

// The body reads a product, which has to cross between the cores before the nest.
func.func @lookup() {
  %a = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %table = stablehlo.dot %a, %a : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %rows = arith.constant dense<[1, 0]> : tensor<2xindex>
  %out = tensor.empty() : tensor<2xf32>
  %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
    ins(%rows : tensor<2xindex>) outs(%out : tensor<2xf32>) {
  ^body(%row: index, %unused: f32):
    %column = linalg.index 0 : index
    %x = tensor.extract %table[%row, %column] : tensor<2x2xf32>
    linalg.yield %x : f32
  } -> tensor<2xf32>
  check.expect_eq_const %0, dense<[15.0, 10.0]> : tensor<2xf32>
  return
}

func.func @pieces() {
  %count = tensor.generate {
  ^body(%i: index, %j: index):
    %n = affine.apply affine_map<(i, j) -> (3 * i + j)>(%i, %j)
    %x = arith.index_cast %n : index to i32
    tensor.yield %x : i32
  } : tensor<2x3xi32>
  %flat = tensor.collapse_shape %count [[0, 1]] : tensor<2x3xi32> into tensor<6xi32>
  %odd = tensor.extract_slice %flat[1] [3] [2] : tensor<6xi32> to tensor<3xi32>
  %nine = arith.constant 9 : i32
  %padded = tensor.pad %odd low[1] high[2] {
  ^body(%i: index):
    tensor.yield %nine : i32
  } : tensor<3xi32> to tensor<6xi32>
  %mixed = tensor.insert_slice %odd into %padded[0] [3] [2] : tensor<3xi32> into tensor<6xi32>
  %both = tensor.concat dim(0) %mixed, %odd : (tensor<6xi32>, tensor<3xi32>) -> tensor<9xi32>
  %square = tensor.expand_shape %both [[0, 1]] output_shape [3, 3] : tensor<9xi32> into tensor<3x3xi32>
  check.expect_eq_const %square, dense<[[1, 1, 3], [5, 5, 9], [1, 3, 5]]> : tensor<3x3xi32>
  return
}
