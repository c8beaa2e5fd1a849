// run: opt %s --to llvm --verify-each
// Each message gets a symbol of its own, and is never read as a format.

func.func @message0(%holds: i1) {
  cf.assert %holds, "100%s \"sure\""
  return
}

func.func @message3(%holds: i1) {
  cf.assert %holds, "second"
  cf.assert %holds, "third"
  return
}
