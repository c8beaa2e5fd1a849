// run: run %s
// run: run %s --entry recurce
// run: run %s --entry needs_input
// run: run %s --engine reference --entry recurse
// run: run %s --engine reference --entry enormous
// run: run %s --engine reference --entry foreign

func.func @needs_input(%x: tensor<2xf32> {downhaul.name = "pixels"}) -> tensor<2xf32> {
  return %x : tensor<2xf32>
}

func.func @recurse() {
  call @recurse() : () -> ()
  return
}

func.func @enormous() {
  %x = stablehlo.iota dim = 0 : tensor<1000000000x1000000000xf32>
  return
}

func.func @foreign() {
  stablehlo.custom_call @launch() : () -> ()
  return
}
