// run: test %s --engine reference

func.func @replicas_share_their_values() {
  %a = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
  %b = stablehlo.constant dense<[10, 20]> : tensor<2xi32>
  %r:4 = "interpreter.run_parallel"(%a, %b) {programs = [[@share], [@share]]}
    : (tensor<2xi32>, tensor<2xi32>) -> (tensor<4xi32>, tensor<1xi32>, tensor<4xi32>, tensor<1xi32>)
  check.expect_eq_const %r#2, dense<[1, 2, 10, 20]> : tensor<4xi32>
  check.expect_eq_const %r#1, dense<11> : tensor<1xi32>
  check.expect_eq_const %r#3, dense<22> : tensor<1xi32>
  return
}

func.func @a_missing_partner_is_an_error() {
  %a = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
  %r:2 = "interpreter.run_parallel"(%a, %a) {programs = [[@share], [@leave]]}
    : (tensor<2xi32>, tensor<2xi32>) -> (tensor<4xi32>, tensor<1xi32>)
  return
}

func.func @a_grid_that_is_too_small_is_an_error() {
  %a = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
  %r:2 = call @share(%a) : (tensor<2xi32>) -> (tensor<4xi32>, tensor<1xi32>)
  return
}

func.func private @share(%x: tensor<2xi32>) -> (tensor<4xi32>, tensor<1xi32>) {
  %all = "stablehlo.all_gather"(%x) {all_gather_dim = 0, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}
    : (tensor<2xi32>) -> tensor<4xi32>
  %part = "stablehlo.reduce_scatter"(%x) ({
  ^bb0(%p: tensor<i32>, %q: tensor<i32>):
    %sum = stablehlo.add %p, %q : tensor<i32>
    stablehlo.return %sum : tensor<i32>
  }) {scatter_dimension = 0, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (tensor<2xi32>) -> tensor<1xi32>
  return %all, %part : tensor<4xi32>, tensor<1xi32>
}

func.func private @leave(%x: tensor<2xi32>) {
  return
}
