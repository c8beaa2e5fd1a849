//! Every constraint of the routines, of the ops that run them, and of shardings refuses some edit
//! of a valid module.

use downhaul_dialects::{downhaul, routine, sdy};

use crate::text::{assert_survives_printing, parse};

const VALID: [&str; 2] =
    [include_str!("fixtures/routines.mlir"), include_str!("fixtures/shardings.mlir")];

/// A line `// CODE: old => new ; old => new` edits the next line that is no comment.
fn edits(valid: &'static str) -> Vec<(&'static str, String)> {
    let lines = Vec::from_iter(valid.lines());
    let case = |(number, line): (usize, &&'static str)| {
        let (code, edits) = line.trim().strip_prefix("// ")?.split_once(": ")?;
        let target = (number..).find(|&at| !lines[at].trim().starts_with("//"))?;
        let edited = edits.split(" ; ").fold(lines[target].to_owned(), |line, edit| {
            let (old, new) = edit.split_once(" =>").unwrap();
            assert!(line.contains(old), "there is no `{old}` in {line}");
            line.replacen(old, new.trim_start(), 1)
        });
        Some((code, [&lines[..target], &[&*edited], &lines[target + 1..]].concat().join("\n")))
    };
    lines.iter().enumerate().filter_map(case).collect()
}

fn cases() -> Vec<(&'static str, String)> {
    VALID.into_iter().flat_map(edits).collect()
}

#[test]
fn each_edit_is_refused_under_its_code() {
    let mut failures = String::new();
    for (code, program) in cases() {
        let found = parse(&program).map_or_else(|errors| errors, |module| module.diagnose());
        if !found.0.iter().map(|error| &error.code).eq([code]) {
            failures += &format!("expected {code}, but:\n{found}\n");
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn each_constraint_has_a_case() {
    use downhaul::{Buffer, Call, Checkpoint, Dispatch, Launch, Prefetch, Table};
    let others = [
        Call::DEF,
        Launch::DEF,
        Dispatch::DEF,
        Table::DEF,
        Buffer::DEF,
        Prefetch::DEF,
        Checkpoint::DEF,
    ];
    let cases = cases();
    for def in routine::DIALECT.ops().chain(sdy::DIALECT.ops()).chain(others) {
        for code in def.constraints().map(|rule| format!("{}.{}", def.name, rule.label)) {
            assert!(cases.iter().any(|case| case.0 == code), "{code} has no case");
        }
    }
}

#[test]
fn the_valid_modules_survive_printing_in_both_forms() {
    for valid in VALID {
        let module = parse(valid).unwrap_or_else(|errors| panic!("{errors}"));
        assert!(module.diagnose().0.is_empty(), "{}", module.diagnose());
        assert_survives_printing(&module);
    }
}

/// A launch reads the symbols that it names, which may be invalid themselves.
#[test]
fn absurd_numbers_are_judged_without_a_panic() {
    VALID.into_iter().for_each(survives_absurd_numbers);
}

fn survives_absurd_numbers(valid: &str) {
    let program = Vec::from_iter(valid.lines().filter(|line| !line.contains("//"))).join("\n");
    let marks =
        ["= ", "\"=", ":(", ")", "->"].into_iter().flat_map(|mark| program.match_indices(mark));
    for start in marks.map(|(at, mark)| at + mark.len()) {
        let digits = program[start..].bytes().take_while(u8::is_ascii_digit).count();
        for absurd in ["-9223372036854775808", "9223372036854775807"].iter().filter(|_| digits > 0)
        {
            let edited = format!("{}{absurd}{}", &program[..start], &program[start + digits..]);
            let judged =
                std::panic::catch_unwind(|| parse(&edited).map(|module| module.diagnose()).is_ok());
            assert!(judged.is_ok(), "{edited}");
        }
    }
}
