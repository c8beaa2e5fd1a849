//! Every constraint of the dialects that come from MLIR itself refuses some op, under its own code.

use downhaul_dialects::registry;
use downhaul_ir::{Source, text};

const CASES: &str = concat!(
    include_str!("fixtures/invalid-scalar-and-vector.txt"),
    include_str!("fixtures/invalid-llvm.txt"),
    include_str!("fixtures/invalid-on-tensors.txt")
);

/// What each case may use.
const HEADER: &str = "func.func private @g(i32) -> i32
    func.func @f(%c: i1, %a: i32, %b: i64, %x: f32, %d: f64, %i: index, %v: vector<4xf32>,
        %w: vector<2x4xf32>, %k: vector<4xi1>, %h: vector<2xi1>, %o: vector<4xi32>,
        %m: memref<8xf32>, %s: memref<8xf32, strided<[2]>>, %p: (i32) -> i32,
        %row: tensor<4xf32>, %table: tensor<2x4xf32>, %ptr: !llvm.ptr) {";

fn cases() -> impl Iterator<Item = (&'static str, &'static str)> {
    CASES.lines().filter_map(|line| line.split_once(" | "))
}

#[test]
fn each_case_is_refused_under_its_code() {
    let mut failures = String::new();
    for (code, ops) in cases() {
        let source = Source::new("case.mlir", format!("{HEADER}\n{ops}\nreturn }}"));
        let found =
            text::parse(&source, registry()).map_or_else(Into::into, |module| module.diagnose());
        let codes: Vec<&str> = found.0.iter().map(|error| &*error.code).collect();
        if codes != [code] {
            failures += &format!("{code} | {ops}\n{found}\n");
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

/// Ops of one family share their constraints, so one case serves for all of them.
#[test]
fn each_constraint_has_a_case() {
    let dialects = "affine arith cf func linalg llvm math memref scf shape tensor ub vector";
    let mut missing = String::new();
    for dialect in dialects.split(' ').map(|name| registry().dialect(name).unwrap()) {
        let rules: Vec<(String, &str)> = (dialect.ops())
            .flat_map(|def| {
                def.constraints().map(move |constraint| {
                    (format!("{def:?}.{}", constraint.label), constraint.text)
                })
            })
            .collect();
        let has_case = |code: &str| cases().any(|case| case.0 == code);
        for (code, text) in &rules {
            if !rules.iter().any(|rule| rule.1 == *text && has_case(&rule.0)) {
                missing += &format!("{code}: {text}\n");
            }
        }
    }
    assert!(missing.is_empty(), "these have no case:\n{missing}");
}
