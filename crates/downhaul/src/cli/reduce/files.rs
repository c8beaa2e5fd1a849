//! Writes a candidate, and its inputs beside it.

use std::path::{Path, PathBuf};

use downhaul_compiler::specialize::{Entry, flatten, input_names};
use downhaul_files::{can_hold, write_atomically, write_tensors};
use downhaul_ir::text::{Form, print};
use downhaul_reduce::Candidate;

use crate::{Error, Module, Result, Tensor};

/// The files that may hold the inputs of `program`. Neither format has all element types.
pub fn input_paths(program: &Path) -> [PathBuf; 2] {
    ["inputs.safetensors", "inputs.npz"].map(|extension| program.with_extension(extension))
}

/// Whether some file can hold the candidate's inputs.
pub fn is_storable(candidate: &Candidate) -> bool {
    input_path(candidate, Path::new("candidate")).is_some()
}

fn input_path(candidate: &Candidate, program: &Path) -> Option<PathBuf> {
    let holds = |path: &PathBuf| {
        inputs(candidate).all(|it| can_hold(path, it.element_type()).is_ok_and(|can| can))
    };
    input_paths(program).into_iter().find(holds)
}

/// Returns the path of the inputs, if there are any.
pub fn write(candidate: &Candidate, path: &Path) -> Result<Option<PathBuf>> {
    let (valid, mut saved) = (Module::verify(candidate.module.clone()).ok(), None);
    if let Some(module) = valid.as_ref().filter(|_| inputs(candidate).next().is_some()) {
        let entry = flatten(Entry::find(module.ir.clone(), candidate.entry.as_deref())?, false)?;
        let named = input_names(entry.function()).into_iter().zip(inputs(candidate).cloned());
        let file = input_path(candidate, path)
            .ok_or_else(|| Error::new("file", "no format holds all the inputs"))?;
        write_tensors(&file, &Vec::from_iter(named))?;
        saved = Some(file);
    }
    let text = print(&candidate.module, if valid.is_some() { Form::Custom } else { Form::Generic });
    write_atomically(path, |out| out.write_all(text.as_bytes()))?;
    Ok(saved)
}

fn inputs(candidate: &Candidate) -> impl Iterator<Item = &Tensor> {
    candidate.inputs.iter().flatten().flatten()
}
