//! Every constraint of StableHLO and CHLO has a case that breaks it and nothing else.

use std::collections::HashSet;
use std::sync::LazyLock;

use downhaul_dialects::registry;
use downhaul_ir::decl::Enforcement;
use downhaul_ir::{OpDef, Severity};

use crate::cases::{self, Case};
use crate::text::{assert_survives_printing, parse};

static CASES: LazyLock<Vec<Case>> = LazyLock::new(cases::all);

fn covered_ops() -> impl Iterator<Item = &'static OpDef> {
    registry().ops().filter(|def| ["stablehlo", "chlo"].contains(&def.dialect()))
}

#[test]
fn each_case_breaks_exactly_its_constraint() {
    let mut failures = String::new();
    for Case { op, verdict, program } in &*CASES {
        let found = parse(program).map_or_else(|errors| errors, |module| module.diagnose());
        let codes = found.0.iter().map(|diagnostic| match diagnostic.severity {
            Severity::Error => diagnostic.code.clone(),
            Severity::Warning => format!("{} warning", diagnostic.code),
        });
        if !codes.eq((verdict != "ok").then(|| format!("{op}.{verdict}"))) {
            failures += &format!("{op} should be {verdict}, but:\n{found}\n");
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn each_op_has_an_example_and_each_constraint_a_case() {
    let tested: HashSet<_> = CASES.iter().map(|case| (&*case.op, case.verdict.clone())).collect();
    let needed = covered_ops().flat_map(|def| {
        let verdicts = def.constraints().filter_map(|constraint| match constraint.enforcement {
            Enforcement::Error(_) => Some(constraint.label.to_owned()),
            Enforcement::Warning(_) => Some(format!("{} warning", constraint.label)),
            Enforcement::AtRunTime => None,
        });
        verdicts.chain(["ok".to_owned()]).map(|verdict| (def.name, verdict))
    });
    let missing: Vec<_> = needed.filter(|case| !tested.contains(case)).collect();
    assert!(missing.is_empty(), "no case for {missing:?}");
}

#[test]
fn every_op_of_the_specification_is_declared() {
    let count = |dialect| covered_ops().filter(|def| def.dialect() == dialect).count();
    assert_eq!((count("stablehlo"), count("chlo")), (121, 51));
}

#[test]
fn valid_cases_survive_printing_in_both_forms() {
    for case in
        CASES.iter().filter(|case| case.verdict == "ok" || case.verdict.ends_with("warning"))
    {
        let Ok(module) = parse(&case.program) else { continue };
        assert_survives_printing(&module);
    }
}

/// Accessors and inference assume what earlier constraints have checked, so a missing check shows
/// as a panic here.
#[test]
fn absurd_numbers_are_judged_without_a_panic() {
    let mut tried = HashSet::new();
    for case in CASES.iter().filter(|case| case.verdict == "ok") {
        // Ops that share an example share their rules.
        let program = &case.program;
        if !tried.insert(program.replace(&case.op, "")) {
            continue;
        }
        let start = program.find("@main").unwrap();
        let is_number = |&at: &usize| {
            let [before, digit] = [at - 1, at].map(|at| program.as_bytes()[at]);
            digit.is_ascii_digit() && b" [<x".contains(&before)
        };
        for at in (start..program.len()).filter(is_number) {
            let end = at + program[at..].find(|c: char| !c.is_ascii_digit()).unwrap();
            // A size must change in every mention of its type.
            let mention =
                program[..at].rfind("tensor<").filter(|_| program[end..].starts_with('x'));
            for absurd in ["0", "-9223372036854775808", "9223372036854775807"] {
                let edited = match mention {
                    Some(from) => program
                        .replace(&program[from..=end], &format!("{}{absurd}x", &program[from..at])),
                    None => format!("{}{absurd}{}", &program[..at], &program[end..]),
                };
                let judged = std::panic::catch_unwind(|| {
                    parse(&edited).map(|module| module.diagnose()).is_ok()
                });
                assert!(judged.is_ok(), "{edited}");
            }
        }
    }
}
