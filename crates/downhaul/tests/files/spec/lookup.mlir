// run: spec stablehlo.reverse
// run: spec stablehlo.gather.C13
// run: spec stablehlo.convolution.C27 --format json
// run: spec stablehlo.all_to_all.C6
// run: spec stablehlo.gather.C99
// run: spec stablehlo.gahter
// run: spec gather
