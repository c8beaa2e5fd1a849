// Each of four devices adds its number to its rows, and passes them on. A sort needs them all.
// run: run %s
// run: run %s --threads 1
// run: run %s --engine reference
// run: opt %s --stop-after partition | run -
// run: opt %s --stop-after fuse | run -
// run: opt %s --stop-after place | run -
// run: run %s --entry along_an_axis
// run: run %s --entry foreign_group
// run: run %s --entry lonely
// run: run %s --entry lonely --engine reference
// run: compile %s --entry open --emit asm

sdy.mesh @mesh = <["i"=4]>

func.func @main() -> (tensor<8xi32>, tensor<8xi32>) {
  %x = stablehlo.constant dense<[10, 20, 30, 40, 50, 60, 70, 80]> : tensor<8xi32>
  %y = sdy.manual_computation(%x) in_shardings=[<@mesh, [{"i"}]>] out_shardings=[<@mesh, [{"i"}]>]
      manual_axes={"i"} (%own: tensor<2xi32>) {
    %id = stablehlo.partition_id : tensor<ui32>
    %number = stablehlo.convert %id : (tensor<ui32>) -> tensor<i32>
    %numbers = stablehlo.broadcast_in_dim %number, dims = [] : (tensor<i32>) -> tensor<2xi32>
    %sum = stablehlo.add %own, %numbers : tensor<2xi32>
    %passed = "stablehlo.collective_permute"(%sum) {channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>,
      source_target_pairs = dense<[[0, 1], [1, 2], [2, 3], [3, 0]]> : tensor<4x2xi64>} : (tensor<2xi32>) -> tensor<2xi32>
    sdy.return %passed : tensor<2xi32>
  } : (tensor<8xi32>) -> tensor<8xi32>
  %sorted = "stablehlo.sort"(%y) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %less = stablehlo.compare LT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }) {dimension = 0} : (tensor<8xi32>) -> tensor<8xi32>
  return %y, %sorted : tensor<8xi32>, tensor<8xi32>
}

func.func @foreign_group() -> tensor<4xi32> {
  %y = sdy.manual_computation() in_shardings=[] out_shardings=[<@mesh, [{"i"}]>] manual_axes={"i"} () {
    %own = stablehlo.constant dense<1> : tensor<1xi32>
    %passed = "stablehlo.collective_permute"(%own) {channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>,
      source_target_pairs = dense<[[0, 7]]> : tensor<1x2xi64>} : (tensor<1xi32>) -> tensor<1xi32>
    sdy.return %passed : tensor<1xi32>
  } : () -> tensor<4xi32>
  return %y : tensor<4xi32>
}

// Only the first device enters the collective.
func.func @lonely() -> tensor<4xi32> {
  %y = sdy.manual_computation() in_shardings=[] out_shardings=[<@mesh, [{"i"}]>] manual_axes={"i"} () {
    %id = stablehlo.partition_id : tensor<ui32>
    %number = stablehlo.convert %id : (tensor<ui32>) -> tensor<i32>
    %own = stablehlo.reshape %number : (tensor<i32>) -> tensor<1xi32>
    %found = "stablehlo.case"(%number) ({
      %passed = "stablehlo.collective_permute"(%own) {channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>,
        source_target_pairs = dense<[[1, 0]]> : tensor<1x2xi64>} : (tensor<1xi32>) -> tensor<1xi32>
      stablehlo.return %passed : tensor<1xi32>
    }, {
      stablehlo.return %own : tensor<1xi32>
    }) : (tensor<i32>) -> tensor<1xi32>
    sdy.return %found : tensor<1xi32>
  } : () -> tensor<4xi32>
  return %y : tensor<4xi32>
}

func.func @open(%x: tensor<?xi32>) -> tensor<?xi32> {
  %y = sdy.manual_computation(%x) in_shardings=[<@mesh, [{"i"}]>] out_shardings=[<@mesh, [{"i"}]>]
      manual_axes={"i"} (%own: tensor<?xi32>) {
    sdy.return %own : tensor<?xi32>
  } : (tensor<?xi32>) -> tensor<?xi32>
  return %y : tensor<?xi32>
}

func.func @along_an_axis() -> tensor<4xui32> {
  %y = sdy.manual_computation() in_shardings=[] out_shardings=[<@mesh, [{}]>] manual_axes={"i"} () {
    %id = stablehlo.partition_id : tensor<ui32>
    %own = stablehlo.reshape %id : (tensor<ui32>) -> tensor<1xui32>
    %all = "stablehlo.all_gather"(%own) {all_gather_dim = 0, use_global_device_ids,
      channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>,
      replica_groups = #stablehlo.replica_group_mesh_axes<mesh = @mesh, axes = [#stablehlo.axis_ref<name = "i">]>}
      : (tensor<1xui32>) -> tensor<4xui32>
    sdy.return %all : tensor<4xui32>
  } : () -> tensor<4xui32>
  return %y : tensor<4xui32>
}
