//! Reads the files in `cases/`, which hold a valid example of each op and the edits that break it.
//!
//! ```text
//! let NAME = text                  `$NAME` stands for the text, here and in later files
//! op stablehlo.a stablehlo.b       the ops that the example is for
//!   {attributes} : (A, B = 1) -> R their generic form after the operands; `= 1` makes a constant
//!   - C3: old => new ; old => new  replacing each `old` breaks exactly this constraint
//!   - C4 warning: old => new       the same, for a constraint that only warns
//!   - ok: old => new               the op stays valid
//! ```
//!
//! `tests/differential/verifier.py` reads the same files.

use std::fs;
use std::path::Path;

pub struct Case {
    pub op: String,
    /// `ok`, or a label, which `warning` may follow.
    pub verdict: String,
    pub program: String,
}

pub fn all() -> Vec<Case> {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/dialects/cases");
    let mut files: Vec<_> =
        fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    let mut text: String = files.iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    while let Some(definition) = text.lines().find(|line| line.starts_with("let ")) {
        let (name, value) = definition[4..].split_once(" = ").unwrap();
        text = text.replacen(definition, "", 1).replace(&format!("${name}"), value);
    }
    text.split("\nop ").skip(1).flat_map(example).collect()
}

fn example(text: &str) -> Vec<Case> {
    let mut lines = text.lines().map(str::trim).filter(|line| !line.starts_with("# "));
    let ops = lines.next().unwrap();
    let (edits, body): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with("- "));
    let body = body.join(" ");
    let mut variants = vec![("ok", body.clone())];
    for edit in edits {
        let (verdict, replacements) = edit[2..].split_once(": ").unwrap();
        let edited = replacements.split(" ; ").fold(body.clone(), |text, replacement| {
            let (old, new) = replacement.split_once(" =>").unwrap();
            assert!(text.contains(old), "{ops}: there is no `{old}` in {text}");
            text.replace(old, new.trim_start())
        });
        variants.push((verdict, edited));
    }
    let case = |op: &str, (verdict, body): &(&str, String)| Case {
        op: op.into(),
        verdict: verdict.to_string(),
        program: program(op, body),
    };
    ops.split(' ').flat_map(|op| variants.iter().map(move |variant| case(op, variant))).collect()
}

/// A function that holds the op, and a function for ops to name.
fn program(op: &str, body: &str) -> String {
    let (head, signature) = body.rsplit_once(": (").unwrap();
    let (operands, results) = signature.split_once(") ->").unwrap();
    let (mut arguments, mut constants) = (Vec::new(), String::new());
    let (mut names, mut types) = (Vec::new(), Vec::new());
    for (index, operand) in split_list(operands).enumerate() {
        let (ty, value) = operand.split_once(" = ").filter(|_| !operand.ends_with('>')).unzip();
        let ty = ty.unwrap_or(operand);
        match value {
            Some(value) => {
                constants += &format!("%v{index} = stablehlo.constant dense<{value}> : {ty}\n")
            }
            None => arguments.push(format!("%v{index}: {ty}")),
        }
        names.push(format!("%v{index}"));
        types.push(ty);
    }
    let [arguments, names, types] = [arguments.join(", "), names.join(", "), types.join(", ")];
    // The results that are written on a return are its function's.
    let (returns, results, end) =
        if op == "stablehlo.return" { (results, " ()", "") } else { (" ()", results, "return") };
    format!(
        "func.func private @callee(tensor<2xf32>) -> tensor<3xf32>\n\
         func.func @main({arguments}) ->{returns} {{\n{constants}\
         \"{op}\"({names}) {head}: ({types}) ->{results}\n{end}\n}}\n"
    )
}

/// Splits at the commas that are inside no bracket.
fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let items = list.split(move |c| {
        depth += i32::from("<[".contains(c)) - i32::from(">]".contains(c));
        c == ',' && depth == 0
    });
    items.map(str::trim).filter(|item| !item.is_empty())
}
