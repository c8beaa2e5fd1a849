//! Runs one program on both engines, and judges the results.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use downhaul::{Engine, Executable, Module, Options, Tensor};
use downhaul_ir::Dense;
use downhaul_reference::Difference;

use super::program::{Expected, Program};
use super::reals::Intervals;
use super::worker::{Named, Worker};

pub struct Failure {
    /// What must stay the same while the program shrinks.
    pub kind: String,
    pub details: String,
}

pub const WRONG: &str = "a wrong result";
/// The reference engine takes quadratic time for a running sum.
const MOST_REFERENCE_BYTES: usize = 1000;

pub fn run(program: &Program, native: &mut Worker) -> Result<(), Failure> {
    let found = results(program, native)?;
    // A long program on real floats is judged without it.
    let oracle = LazyCell::new(|| reference(program, Options::new()));
    let problem = found.iter().zip(&program.runs).enumerate().find_map(|(run, (found, inputs))| {
        let problem = judge(program, inputs, found, || oracle.run(inputs).unwrap())?;
        Some(format!("in run {run}, {problem}"))
    });
    problem.map_or(Ok(()), |details| Err(Failure { kind: WRONG.into(), details }))
}

/// Those of each run on the native engine.
pub fn results(program: &Program, native: &mut Worker) -> Result<Vec<Vec<Tensor>>, Failure> {
    let found = native.run(program).map_err(|(status, stderr)| {
        let head: Vec<&str> = stderr.lines().take(16).collect();
        let details = format!("{status}\n{}", head.join("\n"));
        Failure { kind: format!("{status}: {}", gist(&stderr)), details }
    })?;
    let in_order = |found: &Named| {
        let named = |name: String| found.iter().find(|entry| entry.0 == name).unwrap().1.clone();
        (0..found.len()).map(|number| named(format!("result{number}"))).collect()
    };
    Ok(found.iter().map(in_order).collect())
}

fn judge(
    program: &Program,
    inputs: &[Tensor],
    found: &[Tensor],
    reference: impl Fn() -> Vec<Tensor>,
) -> Option<String> {
    match &program.expected {
        Expected::Near(tolerances) => difference(found, &reference(), tolerances),
        Expected::Within(intervals) => stray("native", found, intervals).or_else(|| {
            let is_quick = inputs.iter().all(|input| input.bytes().len() <= MOST_REFERENCE_BYTES);
            is_quick.then(|| stray("reference", &reference(), intervals))?
        }),
    }
}

pub fn reference(program: &Program, options: Options) -> Executable {
    let options =
        options.engine(Engine::Reference).scatter_whole_windows(program.scatters_whole_windows);
    Module::parse(program.unsharded.as_ref().unwrap_or(&program.text))
        .and_then(|module| module.compile(&options))
        .unwrap_or_else(|error| panic!("{error}\n{}", program.text))
}

pub fn difference(native: &[Tensor], reference: &[Tensor], tolerances: &[f64]) -> Option<String> {
    tolerances.iter().enumerate().find_map(|(number, tolerance)| {
        let [found, wanted] = [native, reference].map(|results| results[number].ty());
        if found != wanted {
            return Some(format!("result{number} is a {found}, but should be a {wanted}"));
        }
        let worst = Difference::between(&native[number], &reference[number])?;
        let Difference { index, values: [native, reference], count, distance, .. } = worst;
        (distance > *tolerance).then(|| {
            format!(
                "result{number} at {index:?}: native {native}, reference {reference}; {count} \
                 elements differ, and rounding explains {tolerance:.1e}"
            )
        })
    })
}

/// The first element that lies outside its interval.
fn stray(engine: &str, results: &[Tensor], expected: &[Intervals]) -> Option<String> {
    expected.iter().enumerate().find_map(|(number, intervals)| {
        let found = Dense::from_tensor(&results[number]);
        let format = found.ty().element().float_format().unwrap();
        intervals.iter().enumerate().find_map(|(at, interval)| {
            let element = format.decode(found.bits(at));
            (!interval.allows(element)).then(|| {
                format!("element {at} of the {engine} result{number} is {element:e}, not in {interval:?}")
            })
        })
    })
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
