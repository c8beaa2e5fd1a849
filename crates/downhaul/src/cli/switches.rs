//! `--disable` and `--codegen`, which every command that compiles has.

use clap::builder::{PossibleValue, PossibleValuesParser};
use downhaul_compiler::switches;

use crate::{CodeGenerator, Options};

#[derive(clap::Args)]
pub struct Switches {
    /// Switch off optimisations: one by its name, those of a stage, or all
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = names())]
    #[arg(help_heading = "Tracing a wrong number")]
    disable: Vec<String>,

    /// What makes the machine code [default: builtin, for the processors that it knows]
    #[arg(long, value_name = "GENERATOR", help_heading = "Tracing a wrong number")]
    codegen: Option<CodeGenerator>,
}

impl Switches {
    /// The defaults, but for what these change.
    pub fn options(&self) -> Options {
        Options { code_generator: self.codegen, ..Options::new() }.disable(&self.disable)
    }
}

fn names() -> PossibleValuesParser {
    switches().into_iter().map(|switch| PossibleValue::new(switch.name).help(switch.summary)).into()
}
