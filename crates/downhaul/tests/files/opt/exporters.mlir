// Spellings that exporters use, old and new. Attributes of other dialects are kept.
// run: opt %s
// run: opt %s --generic | opt -
#loc1 = loc("x")
module @jit_f attributes {mhlo.num_replicas = 1 : i32, jax.uses_shape_polymorphism = false} {
  sdy.mesh @mesh = <["a"=2]>
  func.func public @main(
      %x: tensor<2x2xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"a"}, {}]>} loc(#loc1),
      %b: tensor<?xf32, #stablehlo.type_extensions<bounds = [4]>>) -> (tensor<2x2xf32> {jax.result_info = ""}) {
    %hex = stablehlo.constant dense<"0x0000803F000000400000404000008040"> : tensor<2x2xf32> loc(#loc2)
    %stored = stablehlo.constant dense_resource<weights> : tensor<2xf32>
    %elided = stablehlo.constant dense_resource<__elided__> : tensor<2x2xf32>
    %0 = "stablehlo.transpose"(%x) {permutation = dense<[1, 0]> : tensor<2xi64>, mhlo.sharding = "{replicated}"} : (tensor<2x2xf32>) -> tensor<2x2xf32>
    %1 = "stablehlo.slice"(%hex) {start_indices = dense<0> : tensor<2xi64>, limit_indices = dense<2> : tensor<2xi64>, strides = dense<1> : tensor<2xi64>} : (tensor<2x2xf32>) -> tensor<2x2xf32>
    return %1 : tensor<2x2xf32> loc(unknown)
  }
}
#loc2 = loc(callsite("f"("model.py":3:4 to :9) at fused["a", #loc1]))
{-#
  dialect_resources: { builtin: { weights: "0x040000000000803F00000040" } }
#-}
