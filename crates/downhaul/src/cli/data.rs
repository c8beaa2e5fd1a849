//! What a command reads beside its program, and which files all of it came from.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use downhaul_files::is_same_file;
use downhaul_ir::listed;
use downhaul_tensor::{Offered, Tensor};

use super::terminal;
use crate::options::read_offered;
use crate::{Error, Result};

#[derive(Default)]
pub struct Data {
    pub inputs: Vec<(String, Offered)>,
    pub weights: Vec<(String, Offered)>,
    files: Vec<(Content, PathBuf)>,
}

/// What a file that has been read holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    /// A program as MLIR text.
    Text,
    /// A program in any other form.
    Program,
    ExternalData,
    Inputs,
    Weights,
    ExpectedValues,
}

const KEEP_UNUSED: &str = "JAX drops the arguments that a function does not use, which shifts the \
    later ones; lower it with `jax.jit(f, keep_unused=True)`";

impl Data {
    pub fn read(inputs: Option<&Path>, weights: Option<&Path>) -> Result<Self> {
        let mut files = Vec::new();
        let mut read = |content, path: Option<&Path>| {
            files.extend(path.map(|path| (content, path.into())));
            path.map_or(Ok(Vec::new()), read_offered)
        };
        let (inputs, weights) = (read(Content::Inputs, inputs)?, read(Content::Weights, weights)?);
        Ok(Self { inputs, weights, files })
    }

    /// Notes that the command has read `file`. Standard input may be a file too.
    pub fn came_from(&mut self, content: Content, file: &Path) {
        self.files.push((content, if file == "-" { Path::new("/dev/stdin") } else { file }.into()));
    }

    /// Refuses an output that would replace a file which has been read, unless the output is a new
    /// version of what that file holds: the `renewed`.
    pub fn guard(&self, output: Option<&Path>, renewed: Option<Content>) -> Result<()> {
        let Some(output) = output.filter(|&path| path != "-") else { return Ok(()) };
        let mut kept = self.files.iter().filter(|(content, _)| Some(*content) != renewed);
        let Some((content, file)) = kept.find(|(_, file)| is_same_file(file, output)) else {
            return Ok(());
        };
        let content = match content {
            Content::Text | Content::Program => "the program",
            Content::ExternalData => "the model's external data",
            Content::Inputs => "the inputs",
            Content::Weights => "the weights",
            Content::ExpectedValues => "the expected values",
        };
        let (output, file) = (output.display(), file.display());
        let message = format!("cannot write {output}: that would overwrite {content} in {file}");
        Err(Error::noted("file", message, "name another file for the output"))
    }

    /// Like [`Self::guard`]. Results that have all the inputs' names are their next state.
    pub fn guard_results(&self, output: Option<&Path>, results: &[&str]) -> Result<()> {
        let renews = self.inputs.iter().all(|(name, _)| results.contains(&&**name));
        self.guard(output, renews.then_some(Content::Inputs))
    }

    /// The tensor for each argument of `entry`.
    pub fn arrange<'a>(
        &self,
        entry: &str,
        wanted: impl Iterator<Item = (&'a str, impl Display)> + Clone,
    ) -> Result<Vec<Tensor>> {
        let (found, ignored) = self.assign(entry, wanted.clone().map(|(name, _)| name))?;
        let input = |((name, expected), found): ((&str, _), Option<&Offered>)| match found {
            Some(tensor) => tensor.clone().map_err(|why| Error::new("file", why)),
            None => {
                let message = format!("input `{name}`: expected {expected}, found nothing");
                Err(Error::noted("input", message, self.contents()))
            }
        };
        let inputs = wanted.zip(found).map(input).collect::<Result<_>>()?;
        if !ignored.is_empty() {
            terminal::warn("input", no_argument(entry, &ignored));
        }
        Ok(inputs)
    }

    /// Finds each argument by its name, by its position, or as NumPy names it, and lists the
    /// tensors that are left. Fails if one of those has a position, since others may have shifted.
    pub fn assign<'a>(
        &self,
        entry: &str,
        arguments: impl Iterator<Item = &'a str>,
    ) -> Result<(Vec<Option<&Offered>>, Vec<&str>)> {
        let mut unused: HashMap<_, _> = self.inputs.iter().map(|(name, x)| (&**name, x)).collect();
        let found = Vec::from_iter(arguments.enumerate().map(|(number, name)| {
            let spellings = [name, &format!("arg{number}"), &format!("arr_{number}")];
            spellings.iter().find_map(|name| unused.remove(*name))
        }));
        let left = self.names().filter(|name| unused.contains_key(name));
        let (positional, named): (Vec<_>, Vec<_>) = left.partition(|name| is_positional(name));
        match positional.is_empty() {
            true => Ok((found, named)),
            false => Err(Error::noted("input", no_argument(entry, &positional), KEEP_UNUSED)),
        }
    }

    fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.inputs.iter().map(|(name, _)| &**name)
    }

    fn contents(&self) -> String {
        match self.files.iter().find(|(content, _)| *content == Content::Inputs) {
            None => "`--inputs` names a file of inputs".into(),
            Some((_, path)) if self.inputs.is_empty() => {
                format!("{} holds no tensors", path.display())
            }
            Some((_, path)) => format!("{} holds {}", path.display(), listed(self.names())),
        }
    }
}

fn is_positional(name: &str) -> bool {
    let number = name.strip_prefix("arg").or(name.strip_prefix("arr_"));
    number.is_some_and(|number| number.parse::<usize>().is_ok())
}

fn no_argument(entry: &str, names: &[&str]) -> String {
    format!("{entry} has no argument for {}", listed(names.iter().copied()))
}
