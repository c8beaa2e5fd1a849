//! What the command says about itself: `downhaul --version` and `downhaul completions`.

use clap::CommandFactory;
use clap_complete::Shell;
use downhaul_llvm::Llvm;

use super::{Cli, terminal};
use crate::{CodeGenerator, Cpu, Options, Result, VERSION};

/// Print a script that completes commands and options in a shell
///
/// For bash, add `source <(downhaul completions bash)` to ~/.bashrc.
#[derive(clap::Args)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        // The generator panics if it cannot write, so it writes to memory.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "downhaul", &mut script);
        terminal::write_with(None, |out| out.write_all(&script))
    }
}

pub fn version() -> Result<()> {
    let cpu = Cpu::host()?;
    let (isa, features) = (cpu.target().isa, cpu.features());
    let generator = match Options::new().generator_for(&cpu.target())? {
        CodeGenerator::Builtin => "builtin",
        CodeGenerator::Llvm => "llvm",
    };
    let llvm = match Llvm::load() {
        Ok(llvm) => format!("{} ({})", llvm.version(), llvm.path().display()),
        Err(_) if generator == "builtin" => {
            "not found; only `--emit llvm-ir|asm` and programs without tensors need it".into()
        }
        Err(problem) => format!("not found\n  {}", problem.to_string().replace('\n', "\n  ")),
    };
    terminal::print(&format!(
        "downhaul {VERSION}\ninstruction set: {isa} ({cpu}: {features})\n\
         code generator: {generator}\nLLVM: {llvm}\n"
    ))
}
