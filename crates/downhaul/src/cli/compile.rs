//! `downhaul compile`

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::ValueEnum;

use super::switches::Switches;
use super::{job, progress, terminal};
use crate::compile::codegen::{Lowered, with_lowered};
use crate::compile::generator::{llvm, llvm_error};
use crate::{CodeGenerator, Cpu, Error, Options, Result, cpu};

/// Compile a program to a file that runs without the compiler, or write out its code
///
/// A compiled program (.dhl) holds code, signature and constants. With --weights it holds those
/// too; without, the weights that the program names are given to `run`. Dynamic dimensions stay open,
/// unless --inputs or --dim fixes them.
#[derive(clap::Args)]
pub struct Compile {
    #[command(flatten)]
    program: job::Program,

    /// What to write
    #[arg(long, value_enum, default_value_t)]
    emit: Emit,

    /// The processor to compile for: host, x86-64, x86-64-v3, x86-64-v4, aarch64, or a model such
    /// as skylake or znver4 [default: host]
    #[arg(long, value_parser = parse_cpu)]
    cpu: Option<Cpu>,

    #[command(flatten)]
    arithmetic: job::Arithmetic,

    /// A custom call target whose handler the program that loads the file will register
    #[arg(long = "custom-call", value_name = "TARGET")]
    custom_calls: Vec<String>,

    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    #[command(flatten)]
    switches: Switches,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Emit {
    /// A compiled program
    #[default]
    Program,
    /// One ELF object, in which matrix products and sorts are calls into the runtime
    Object,
    /// The same functions as LLVM IR
    LlvmIr,
    /// The assembly that LLVM makes of them; `explain` shows the built-in generator's
    Asm,
}

impl Compile {
    pub fn run(self) -> Result<()> {
        let output = self.output.as_deref().filter(|&path| path != "-");
        let is_binary = matches!(self.emit, Emit::Program | Emit::Object);
        if is_binary && output.is_none() && io::stdout().is_terminal() {
            return Err(Error::new("file", "the output is binary; name a file for it with `-o`"));
        }
        let mut options =
            self.arithmetic.apply(Options { cpu: self.cpu, ..self.switches.options() });
        for target in &self.custom_calls {
            options = options.custom_call(target, |_| Err("compiling runs nothing".into()));
        }
        let mut data = self.program.read_data()?;
        let module = self.program.open(&mut data)?.module(&self.program.file)?;
        data.guard(output, None)?;
        let job::Job { module, options, .. } =
            self.program.job_for_compiling(module, &data, options)?;
        progress::show("compiling");
        if self.emit == Emit::Program {
            let program = module.precompile(&options)?;
            progress::show("writing");
            terminal::write_with(output, |out| program.write(out))?;
            if !program.weights().is_empty() {
                terminal::log(
                    "the compiled program does not hold its weights; it needs `--weights`",
                );
            }
            return Ok(());
        }
        let target = self.cpu.map_or_else(cpu::default_target, |cpu| Ok(cpu.target()))?;
        let known = options.known_for_saving();
        let code = with_lowered(&module, known, target, &options, |_, Lowered { module, .. }| {
            let code = match self.emit {
                Emit::LlvmIr => llvm()?.llvm_ir(&module, &target).map(String::into_bytes),
                Emit::Asm => llvm()?.assembly(&module, &target).map(String::into_bytes),
                _ if options.generator_for(&target)? == CodeGenerator::Llvm => {
                    llvm()?.object(&module, &target)
                }
                _ => Ok(downhaul_codegen::object(&module, &target, options.thread_count())?),
            };
            code.map_err(llvm_error)
        })?;
        terminal::write_with(output, |out| out.write_all(&code))
    }
}

fn parse_cpu(name: &str) -> Result<Cpu, String> {
    name.parse().map_err(|error: Error| error.diagnostics()[0].message().to_owned())
}
