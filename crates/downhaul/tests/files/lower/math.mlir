// run: run %s
// Vectors of any rank, a huge angle, half precision, and f64 functions from the C library.

func.func @main() -> (vector<2x2xf32>, vector<2xf16>, vector<2xf64>, f64) {
  %angles = arith.constant dense<[[0.0, 1.0], [-2.0, 1.0e30]]> : vector<2x2xf32>
  %sines = math.sin %angles : vector<2x2xf32>
  %halves = arith.constant dense<[0.0, 1.0]> : vector<2xf16>
  %powers = math.exp %halves : vector<2xf16>
  %doubles = arith.constant dense<[1.0, -8.0]> : vector<2xf64>
  %erf = math.erf %doubles : vector<2xf64>
  %four = arith.constant 4.0 : f64
  %half = math.rsqrt %four : f64
  return %sines, %powers, %erf, %half : vector<2x2xf32>, vector<2xf16>, vector<2xf64>, f64
}
