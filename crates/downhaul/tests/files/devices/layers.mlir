// The batch is divided along "data", and both weights along "model". One sum joins the halves.
// run: opt %s --stop-after partition

sdy.mesh @mesh = <["data"=2, "model"=2]>

func.func @main(
    %x: tensor<8x6xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"data"}, {}]>},
    %up: tensor<6x20xf32> {sdy.sharding = #sdy.sharding<@mesh, [{}, {"model"}]>},
    %down: tensor<20x3xf32>) -> tensor<8x3xf32> {
  %wide = stablehlo.dot %x, %up : (tensor<8x6xf32>, tensor<6x20xf32>) -> tensor<8x20xf32>
  %active = stablehlo.abs %wide : tensor<8x20xf32>
  %y = stablehlo.dot %active, %down : (tensor<8x20xf32>, tensor<20x3xf32>) -> tensor<8x3xf32>
  return %y : tensor<8x3xf32>
}
