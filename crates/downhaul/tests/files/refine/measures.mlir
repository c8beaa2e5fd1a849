// Measures of one value merge, the others stand together, and one that nothing needs goes. A check
// moves up to its symbols, but not out of its branch.
// run: opt %s --pass refine-shapes
func.func @main(%x: tensor<{n}xf32>, %k: tensor<i64>, %go: tensor<i1>) -> (tensor<{a}xf32>, tensor<{c}xf32>, tensor<2xf32>) {
  %twice = stablehlo.add %k, %k : tensor<i64>
  downhaul.measure %twice as {a}, "twice k"
  %again = stablehlo.add %k, %k : tensor<i64>
  downhaul.measure %again as {b}, "twice k"
  %square = stablehlo.multiply %k, %k : tensor<i64>
  downhaul.measure %square as {c}, "k squared"
  %negated = stablehlo.negate %k : tensor<i64>
  downhaul.measure %negated as {unused}, "minus k"
  %head = stablehlo.slice %x [0:{b}] : (tensor<{n}xf32>) -> tensor<{b}xf32>
  %same = downhaul.stretch %head : tensor<{b}xf32> to tensor<{a}xf32>
  %ramp = stablehlo.iota dim = 0 : tensor<{c}xf32>
  %ends = "stablehlo.if"(%go) ({
    %last = stablehlo.slice %x [{n - 2}:{n}] : (tensor<{n}xf32>) -> tensor<2xf32>
    stablehlo.return %last : tensor<2xf32>
  }, {
    %first = stablehlo.slice %x [0:1] : (tensor<{n}xf32>) -> tensor<1xf32>
    %both = stablehlo.concatenate %first, %first, dim = 0 : (tensor<1xf32>, tensor<1xf32>) -> tensor<2xf32>
    stablehlo.return %both : tensor<2xf32>
  }) : (tensor<i1>) -> tensor<2xf32>
  downhaul.expect 1 at_most {n}, "x is empty"
  return %same, %ramp, %ends : tensor<{a}xf32>, tensor<{c}xf32>, tensor<2xf32>
}
