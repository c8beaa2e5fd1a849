//! Runs one program on both engines. The native engine runs in a process of its own, so that a
//! crash or a hang is a failure like any other.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::thread;
use std::time::{Duration, Instant};

use downhaul::{Engine, Module, Options, Tensor, read_tensors};
use downhaul_reference::Difference;
use tempfile::TempDir;

use super::generator::Program;
use crate::command::downhaul;

pub struct Trial {
    directory: TempDir,
}

pub struct Failure {
    /// What must stay the same while the program shrinks.
    pub kind: String,
    pub details: String,
}

const WRONG: &str = "a wrong result";
const PATIENCE: Duration = Duration::from_secs(30);

impl Trial {
    pub fn new() -> Self {
        Self { directory: tempfile::tempdir().unwrap() }
    }

    pub fn run(&self, program: &Program) -> Result<(), Failure> {
        let found = self.run_natively(program)?;
        let reference = Options::new().engine(Engine::Reference);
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

    fn run_natively(&self, program: &Program) -> Result<Vec<(String, Tensor)>, Failure> {
        let path = |name| self.directory.path().join(name);
        fs::write(path("program.mlir"), &program.text).unwrap();
        program.save_inputs(&path("in.safetensors"));
        let arguments = "run program.mlir --inputs in.safetensors --outputs out.safetensors";
        let mut command = downhaul(self.directory.path(), &Vec::from_iter(arguments.split(' ')));
        let mut child = command.stderr(File::create(path("stderr")).unwrap()).spawn().unwrap();
        let start = Instant::now();
        while child.try_wait().unwrap().is_none() && start.elapsed() < PATIENCE {
            thread::sleep(Duration::from_millis(1));
        }
        child.kill().unwrap();
        let status = child.wait().unwrap();
        if status.success() {
            return Ok(read_tensors(path("out.safetensors")).unwrap());
        }
        let stderr = fs::read_to_string(path("stderr")).unwrap();
        let kind = format!("{status}: {}", gist(&stderr));
        let head: Vec<&str> = stderr.lines().take(16).collect();
        Err(Failure { kind, details: format!("{status}\n{}", head.join("\n")) })
    }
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
