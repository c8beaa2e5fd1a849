// `scf` round StableHLO and linalg, as written and with its cores separated.
// run: test %s --engine reference
// run: test %s
// run: opt %s --pass separate-cores --pass verify-cores | test -

func.func @for_and_if() {
  %a = arith.constant dense<[[1.0, 1.0], [0.0, 1.0]]> : tensor<2x2xf32>
  %from = arith.constant -2 : index
  %to = arith.constant 5 : index
  %step = arith.constant 2 : index
  %power, %sum = scf.for %i = %from to %to step %step iter_args(%p = %a, %s = %from) -> (tensor<2x2xf32>, index) {
    %skips = arith.cmpi eq, %i, %step : index
    %q = scf.if %skips -> tensor<2x2xf32> {
      scf.yield %p : tensor<2x2xf32>
    } else {
      %m = stablehlo.dot %p, %a : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
      scf.yield %m : tensor<2x2xf32>
    }
    %t = arith.addi %s, %i : index
    scf.yield %q, %t : tensor<2x2xf32>, index
  }
  check.expect_eq_const %power, dense<[[1.0, 4.0], [0.0, 1.0]]> : tensor<2x2xf32>
  %whole = arith.index_cast %sum : index to i32
  %held = tensor.from_elements %whole : tensor<i32>
  check.expect_eq_const %held, dense<2> : tensor<i32>
  return
}

func.func @while_with_other_results() {
  %start = arith.constant 1.5 : f32
  %limit = arith.constant 20.0 : f32
  %r = scf.while (%x = %start) : (f32) -> tensor<2xf32> {
    %more = arith.cmpf olt, %x, %limit : f32
    %both = tensor.splat %x : tensor<2xf32>
    scf.condition(%more) %both : tensor<2xf32>
  } do {
  ^body(%both: tensor<2xf32>):
    %one = arith.constant 1 : index
    %x = tensor.extract %both[%one] : tensor<2xf32>
    %twice = arith.addf %x, %x : f32
    scf.yield %twice : f32
  }
  check.expect_eq_const %r, dense<24.0> : tensor<2xf32>
  return
}

func.func @switch() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %four = arith.constant 4 : index
  %empty = arith.constant dense<0> : tensor<4xi32>
  %r = scf.for %i = %zero to %four step %one iter_args(%t = %empty) -> tensor<4xi32> {
    %chosen = scf.index_switch %i -> i32
    case 3 {
      %c = arith.constant 30 : i32
      scf.yield %c : i32
    }
    case 1 {
      %c = scf.execute_region -> i32 {
        %ten = arith.constant 10 : i32
        scf.yield %ten : i32
      }
      scf.yield %c : i32
    }
    default {
      %c = arith.constant -1 : i32
      scf.yield %c : i32
    }
    %u = tensor.insert %chosen into %t[%i] : tensor<4xi32>
    scf.yield %u : tensor<4xi32>
  }
  check.expect_eq_const %r, dense<[-1, 10, -1, 30]> : tensor<4xi32>
  return
}

func.func @parallel() {
  %a = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %two = arith.constant 2 : index
  %three = arith.constant 3 : index
  %start = arith.constant 100 : i32
  %sum = scf.parallel (%i, %j) = (%zero, %zero) to (%two, %three) step (%one, %two) init (%start) -> i32 {
    %x = tensor.extract %a[%i, %j] : tensor<2x3xi32>
    scf.reduce(%x : i32) {
    ^sum(%p: i32, %q: i32):
      %s = arith.addi %p, %q : i32
      scf.reduce.return %s : i32
    }
  }
  %held = tensor.from_elements %sum : tensor<i32>
  check.expect_eq_const %held, dense<114> : tensor<i32>
  return
}

// The last tile is shorter.
func.func @tiled_product() {
  %a = arith.constant dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]> : tensor<3x2xf32>
  %b = arith.constant dense<[[1.0, 0.0], [10.0, -1.0]]> : tensor<2x2xf32>
  %half = arith.constant 0.5 : f32
  %empty = tensor.empty() : tensor<3x2xf32>
  %start = linalg.fill ins(%half : f32) outs(%empty : tensor<3x2xf32>) -> tensor<3x2xf32>
  %r = scf.forall (%i) = (0) to (3) step (2) shared_outs(%out = %start) -> tensor<3x2xf32> {
    %n = affine.min affine_map<(d0) -> (2, 3 - d0)>(%i)
    %rows = tensor.extract_slice %a[%i, 0] [%n, 2] [1, 1] : tensor<3x2xf32> to tensor<?x2xf32>
    %sums = tensor.extract_slice %out[%i, 0] [%n, 2] [1, 1] : tensor<3x2xf32> to tensor<?x2xf32>
    %tile = linalg.matmul ins(%rows, %b : tensor<?x2xf32>, tensor<2x2xf32>) outs(%sums : tensor<?x2xf32>) -> tensor<?x2xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %tile into %out[%i, 0] [%n, 2] [1, 1] : tensor<?x2xf32> into tensor<3x2xf32>
    }
  }
  check.expect_eq_const %r, dense<[[21.5, -1.5], [43.5, -3.5], [65.5, -5.5]]> : tensor<3x2xf32>
  return
}
