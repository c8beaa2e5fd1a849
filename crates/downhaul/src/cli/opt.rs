//! `downhaul opt`

use std::path::PathBuf;

use downhaul_ir::text::{self, Form};

use super::passes::{self, Pass};
use super::{load, terminal};
use crate::{Module, Result};

/// Transform a program and print it as MLIR text
///
/// The program is verified before the first pass and after the last. With no pass, it is printed
/// as it was read.
#[derive(clap::Args)]
pub struct Opt {
    /// The program; `-` is standard input
    file: PathBuf,

    /// Run a pass; repeat the option to run several in order
    #[arg(long = "pass", value_name = "NAME", value_parser = passes::parser())]
    passes: Vec<&'static Pass>,

    /// Print every op in MLIR's generic form
    #[arg(long)]
    generic: bool,

    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
}

impl Opt {
    pub fn run(self) -> Result<()> {
        let mut ir = load(&self.file)?.into_ir();
        for pass in &self.passes {
            (pass.run)(&mut ir)?;
        }
        let module = Module::verify(ir)?;
        let form = if self.generic { Form::Generic } else { Form::Custom };
        terminal::write_output(self.output.as_deref(), &text::print(&module.ir, form))
    }
}
