//! The options of `downhaul run` that look for the cause of a wrong number.

use std::path::{Path, PathBuf};

use downhaul_files::{can_hold, is_same_file, write_tensors};
use downhaul_reference::{Difference, convert, first_nan};

use super::data::{Content, Data};
use super::job::{self, Execution, Job};
use super::{progress, terminal};
use crate::options::read_offered;
use crate::trace::{Agreement, Case, Oracle, watches};
use crate::{ElementType, Engine, Error, Executable, Options, Result, Tensor};

#[derive(clap::Args)]
#[group(multiple = false)]
#[command(next_help_heading = "Tracing a wrong number")]
pub struct Tracing {
    /// Save every value by its name to this .safetensors or .npz file. They are the reference
    /// engine's, unless --engine says otherwise
    #[arg(long, value_name = "FILE")]
    save_values: Option<PathBuf>,

    /// Fail at the first op whose result differs from the one of its name in this file by more
    /// than rounding explains
    #[arg(long, value_name = "FILE")]
    expect: Option<PathBuf>,

    /// Run both engines. If their results differ, fail at the first op that does, and name the
    /// optimisation that is the cause
    #[arg(long, conflicts_with = "engine")]
    compare: bool,

    /// Fail at the op whose NaN or infinity reaches a result
    #[arg(long)]
    find_nan: bool,
}

impl Tracing {
    pub fn is_on(&self) -> bool {
        self.needs_names() || self.find_nan
    }

    pub fn needs_names(&self) -> bool {
        self.save_values.is_some() || self.expect.is_some() || self.compare
    }

    pub fn options(&self, execution: &Execution) -> Result<Options> {
        let options = Options { find_nan: self.find_nan, ..execution.options() };
        match execution.engine {
            Some(Engine::Native) if self.find_nan || self.expect.is_some() => {
                let message = "only the reference engine can follow each op";
                Err(Error::noted("engine", message, "`--compare` holds the native engine to it"))
            }
            None if self.is_on() && !self.compare => Ok(options.engine(Engine::Reference)),
            _ => Ok(options),
        }
    }

    /// After a run in which no NaN has reached a result.
    pub fn warn_of_inputs(&self, executable: &Executable, inputs: &[Tensor]) {
        for (input, tensor) in executable.signature().inputs().iter().zip(inputs) {
            if let Some(found) = self.find_nan.then(|| first_nan(tensor)).flatten() {
                let message =
                    format!("the input `{}` holds {found}, which reaches no result", input.name());
                terminal::warn("not-finite", message);
            }
        }
    }

    /// Runs a program that has watches on its values.
    pub fn run(&self, job: Job, mut data: Data, outputs: Option<&Path>) -> Result<()> {
        let watched = Case::new(job.module, job.options, job.inputs)?;
        let plain = Case { module: watches::only(&watched.module, |_| false)?, ..watched.clone() };
        self.expect.iter().for_each(|file| data.came_from(Content::ExpectedValues, file));
        progress::show("compiling");
        let executable = plain.module.compile(&plain.options)?;
        job::guard(&data, outputs, &executable)?;
        progress::show("running");
        if let Some(file) = &self.save_values {
            data.guard(Some(file), None)?;
            return job::deliver(outputs, &executable, save_values(&watched, file, outputs)?);
        }
        if let Some(file) = &self.expect {
            expect(&watched, file)?;
            let save = |path| job::save(path, &executable, executable.run(&plain.inputs)?);
            return outputs.map_or(Ok(()), save);
        }

        let results = executable.run(&plain.inputs)?;
        let mut oracle = Oracle::new(plain, None)?;
        let names = Vec::from_iter(executable.signature().outputs().iter().map(|it| it.name()));
        let lines = names.iter().zip(results.iter().zip(&oracle.results));
        let lines = lines
            .map(|(name, (native, reference))| format!("{name}: {}\n", compare(native, reference)));
        outputs.map_or(Ok(()), |path| job::save(path, &executable, results.clone()))?;
        terminal::print(&lines.collect::<String>())?;
        progress::show("looking for the cause");
        oracle.check(&results, &names, &watched)
    }
}

/// Returns the results of the run. If that fails, the values up to there are still saved.
fn save_values(case: &Case, file: &Path, outputs: Option<&Path>) -> Result<Vec<Tensor>> {
    if outputs.is_some_and(|outputs| is_same_file(outputs, file)) {
        return Err(Error::new("file", "the values and the outputs need a file each"));
    }
    can_hold(file, ElementType::F32)?;
    let (values, results) = case.values(None);
    let widened = |(name, tensor): (String, Tensor)| {
        let wide = match tensor.element_type() {
            own if can_hold(file, own)? => own,
            ElementType::Float(_) => ElementType::F32,
            ElementType::Signed(_) | ElementType::Unsigned(_) => ElementType::I64,
            other => other,
        };
        Ok((name, convert(&tensor, wide)?))
    };
    let named = values.into_named()?.into_iter().map(widened).collect::<Result<Vec<_>>>()?;
    if results.is_ok() || !named.is_empty() {
        write_tensors(file, &named)?;
    }
    results
}

fn expect(case: &Case, file: &Path) -> Result<()> {
    let sides = ["the program", &file.display().to_string()];
    let Agreement { compared, magnified, unknown } = case.expect(read_offered(file)?, sides)?;
    unknown.into_iter().for_each(|message| terminal::warn("input", message));
    magnified.into_iter().for_each(terminal::warn_of);
    terminal::print(&match compared {
        1 => "the value agrees within rounding\n".into(),
        _ => format!("all {compared} values agree within rounding\n"),
    })
}

fn compare(native: &Tensor, reference: &Tensor) -> String {
    if native.ty() != reference.ty() {
        return format!(
            "{} on the native engine, but {} on the reference engine",
            native.ty(),
            reference.ty()
        );
    }
    let Some(Difference { index, values, distance, scale, count }) =
        Difference::between(native, reference)
    else {
        return format!("{} is the same on both engines", native.ty());
    };
    let [on_native, on_reference] = values;
    format!(
        "{} differs most at {index:?}, by {distance:.2e}: native {on_native}, reference \
         {on_reference} ({count} differ; the largest magnitude is {scale:.2e})",
        native.ty()
    )
}
