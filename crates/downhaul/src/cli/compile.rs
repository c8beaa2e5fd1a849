//! `downhaul compile`

use std::path::PathBuf;

use clap::ValueEnum;

use super::{job, terminal};
use crate::entry::Entry;
use crate::native::{self, Machine};
use crate::{Options, Result};

/// Compile a program for this processor and write out the generated code
///
/// The code holds the kernels and the function `downhaul_main` that calls them. Matrix products
/// and sorts appear as calls into the runtime.
#[derive(clap::Args)]
pub struct Compile {
    #[command(flatten)]
    program: job::Program,

    /// What to write
    #[arg(long, value_enum)]
    emit: Emit,

    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Emit {
    /// LLVM IR as text
    LlvmIr,
    /// Assembly
    Asm,
}

impl Compile {
    pub fn run(self) -> Result<()> {
        let (module, options) = self.program.load_for_compiling(Options::new())?;
        let machine = Machine::chosen()?;
        let (lowered, _) = machine.lower(&Entry::prepare(&module, &options)?)?;
        let text = match self.emit {
            Emit::LlvmIr => native::llvm()?.llvm_ir(&lowered, &machine.target),
            Emit::Asm => native::llvm()?.assembly(&lowered, &machine.target),
        };
        terminal::write_output(self.output.as_deref(), &text.map_err(native::llvm_error)?)
    }
}
