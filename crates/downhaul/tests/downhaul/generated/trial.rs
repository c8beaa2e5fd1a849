//! Runs one program on both engines, and judges the difference.

use std::collections::BTreeSet;

use downhaul::{Engine, Module, Options};
use downhaul_reference::Difference;

use super::generator::Program;
use super::worker::Worker;

pub struct Failure {
    /// What must stay the same while the program shrinks.
    pub kind: String,
    pub details: String,
}

const WRONG: &str = "a wrong result";

pub fn run(program: &Program, native: &mut Worker) -> Result<(), Failure> {
    let found = native.run(program).map_err(|(status, stderr)| {
        let head: Vec<&str> = stderr.lines().take(16).collect();
        let details = format!("{status}\n{}", head.join("\n"));
        Failure { kind: format!("{status}: {}", gist(&stderr)), details }
    })?;
    let reference = Options::new()
        .engine(Engine::Reference)
        .scatter_whole_windows(program.scatters_whole_windows);
    let expected = Module::parse(&program.text)
        .and_then(|module| module.compile(&reference)?.run(&program.inputs))
        .unwrap_or_else(|error| panic!("{error}\n{}", program.text));
    for (number, tolerance) in program.tolerances.iter().enumerate() {
        let name = format!("result{number}");
        let (_, native) = found.iter().find(|(found, _)| *found == name).unwrap();
        let difference = Difference::between(native, &expected[number]);
        if let Some(worst) = difference.filter(|worst| worst.distance > *tolerance) {
            let Difference { index, values: [native, reference], count, .. } = worst;
            let details = format!(
                "{name} at {index:?}: native {native}, reference {reference}; {count} elements \
                     differ, and rounding explains {tolerance:.1e}"
            );
            return Err(Failure { kind: WRONG.into(), details });
        }
    }
    Ok(())
}

/// What a message has in common with others of its cause: a panic's place, or an error's words.
fn gist(stderr: &str) -> String {
    let first = stderr.lines().find(|line| !line.is_empty()).unwrap_or_default();
    if let Some((_, place)) = first.split_once("panicked at ") {
        return place.into();
    }
    let words = first.split(' ').filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
    words.take(12).collect::<Vec<_>>().join(" ")
}

impl Failure {
    /// A guess that tells causes apart. Wrong results and crashes have only their ops to go by.
    pub fn cause(&self, shrunk: &Program) -> String {
        if self.kind.starts_with("exit") {
            return self.kind.clone();
        }
        let words = shrunk.text.split([' ', '"', '(']);
        let ops: BTreeSet<&str> =
            words.filter_map(|word| word.strip_prefix("stablehlo.")).collect();
        format!("{} with {ops:?}", self.kind)
    }
}
