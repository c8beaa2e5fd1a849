//! What cannot be compiled is an error that points at the op.

use downhaul_target::{Isa, Target};

fn refusal(text: &str) -> String {
    downhaul_codegen::object(&crate::module(text), &Target::any(Isa::Avx2), 1)
        .unwrap_err()
        .to_string()
}

#[test]
fn each_refusal_names_its_op_and_its_cause() {
    let cases = [
        ("%r = llvm.intr.bswap(%n) : (i64) -> i64", "llvm.intr.bswap: it has no rule for this op"),
        ("%r = llvm.zext %n : i64 to i128", "llvm.zext: it takes only pointers"),
        ("%r = llvm.mlir.zero : vector<5000xi8>", "llvm.mlir.zero: a vector may have at most"),
        ("%r = llvm.load volatile %p : !llvm.ptr -> i64", "llvm.load: it has no volatile"),
        ("%r = llvm.load %p : !llvm.ptr -> i24", "llvm.load: an integer in memory"),
        ("%r = llvm.load %p : !llvm.ptr -> vector<8xi1>", "llvm.load: it keeps only whole bytes"),
        (
            "%r = llvm.alloca %n x i8 : (i64) -> !llvm.ptr",
            "llvm.alloca: it must have a constant size",
        ),
        ("%r = llvm.sitofp %n : i64 to f16", "llvm.sitofp: it reaches `f16` only through `f32`"),
        ("%r = llvm.fadd %h, %h : f16", "llvm.fadd: it does not compute in `f16`"),
        (
            "%r = llvm.extractelement %v[%n : i64] : vector<4xf32>",
            "llvm.extractelement: the lane must be",
        ),
        ("llvm.call %p() : !llvm.ptr, () -> ()", "llvm.call: it calls only by name"),
    ];
    for (op, expected) in cases {
        let parameters = "%p: !llvm.ptr, %n: i64, %h: f16, %v: vector<4xf32>";
        let found =
            refusal(&format!("llvm.func internal @f({parameters}) {{\n  {op}\n  llvm.return\n}}"));
        assert!(found.contains(expected) && found.contains("test.mlir:2:"), "{found}");
    }
}

#[test]
fn a_loop_with_two_entries_is_refused() {
    let text = "llvm.func @f(%n: i64) {
      %c = llvm.trunc %n : i64 to i1
      llvm.cond_br %c, ^one, ^two
    ^one:
      llvm.br ^two
    ^two:
      llvm.br ^one
    }";
    assert!(refusal(text).contains("its control flow is not structured"));
}
