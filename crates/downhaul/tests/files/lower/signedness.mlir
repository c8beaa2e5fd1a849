// run: opt %s --to llvm --verify-each

func.func @switch() -> ui8 {
  %bytes = arith.constant dense<200> : vector<2xui8>
  %byte = vector.extract %bytes[1] : ui8 from vector<2xui8>
  cf.switch %byte : ui8, [default: ^other, 200: ^found]
^found:
  return %byte : ui8
^other:
  %none = ub.poison : ui8
  return %none : ui8
}
