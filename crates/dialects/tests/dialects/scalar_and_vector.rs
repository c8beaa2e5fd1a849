//! Every constraint of the scalar, vector and llvm dialects refuses some op, under its own code.

use downhaul_dialects::{arith, cf, func, llvm, math, memref, registry, scf, ub, vector};
use downhaul_ir::{Source, text};

const CASES: &str = concat!(
    include_str!("fixtures/invalid-scalar-and-vector.txt"),
    include_str!("fixtures/invalid-llvm.txt")
);

/// What each case may use.
const HEADER: &str = "func.func private @g(i32) -> i32
    func.func @f(%c: i1, %a: i32, %b: i64, %x: f32, %d: f64, %i: index, %v: vector<4xf32>,
        %w: vector<2x4xf32>, %k: vector<4xi1>, %h: vector<2xi1>, %o: vector<4xi32>,
        %m: memref<8xf32>, %s: memref<8xf32, strided<[2]>>, %p: (i32) -> i32) {";

fn cases() -> impl Iterator<Item = (&'static str, &'static str)> {
    CASES.lines().filter_map(|line| line.split_once(" | "))
}

#[test]
fn each_case_is_refused_under_its_code() {
    for (code, ops) in cases() {
        let source = Source::new("case.mlir", format!("{HEADER}\n{ops}\nreturn }}"));
        let found =
            text::parse(&source, registry()).map_or_else(Into::into, |module| module.diagnose());
        let codes: Vec<&str> = found.0.iter().map(|error| &*error.code).collect();
        assert_eq!(codes, [code], "{found}");
    }
}

/// Ops of one family share their constraints, so one case serves for all of them.
#[test]
fn each_constraint_has_a_case() {
    let dialects = [
        &arith::DIALECT,
        &cf::DIALECT,
        &func::DIALECT,
        &llvm::DIALECT,
        &math::DIALECT,
        &memref::DIALECT,
        &scf::DIALECT,
        &ub::DIALECT,
        &vector::DIALECT,
    ];
    for dialect in dialects {
        let rules: Vec<(String, &str)> = (dialect.ops())
            .flat_map(|def| {
                def.constraints().map(move |constraint| {
                    (format!("{def:?}.{}", constraint.label), constraint.text)
                })
            })
            .collect();
        let has_case = |code: &str| cases().any(|case| case.0 == code);
        for (code, text) in &rules {
            assert!(
                rules.iter().any(|rule| rule.1 == *text && has_case(&rule.0)),
                "{code} has no case"
            );
        }
    }
}
