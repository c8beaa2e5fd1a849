//! The native engine in a process of its own, so that a crash or a hang is a failure like any other.
//!
//! The process is this test program again. It serves one program after another from a folder, with
//! guard pages around every buffer, and is replaced when it dies.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, thread};

use downhaul::{CodeGenerator, Cpu, Module, Options, Tensor, read_tensors, write_tensors};
use downhaul_ir::Dense;
use downhaul_runtime::Isa;
use tempfile::TempDir;

use super::program::Program;

/// Set in the process that is to [`serve`].
pub const SERVES: &str = "SERVES";
const DONE: &str = "done";
const PATIENCE: Duration = Duration::from_secs(120);

pub type Named = Vec<(String, Tensor)>;

pub struct Worker {
    pub environment: [(&'static str, &'static str); 3],
    directory: TempDir,
    /// The process, and a message for each program that it has finished.
    process: Option<(Child, Receiver<()>)>,
}

impl Worker {
    pub fn new(isa: Isa, guard: &'static str, disabled: &'static str) -> Self {
        let environment = [
            ("DOWNHAUL_ISA", isa.name()),
            ("DOWNHAUL_GUARD", guard),
            ("DOWNHAUL_DISABLE", disabled),
        ];
        Self { environment, directory: tempfile::tempdir().unwrap(), process: None }
    }

    /// The named results of each run, or else how the process ended and its standard error.
    pub fn run(&mut self, program: &Program) -> Result<Vec<Named>, (String, String)> {
        let (mut child, finished) = self.process.take().unwrap_or_else(|| self.start());
        let path = |name: &str| self.directory.path().join(name);
        fs::write(path("program.mlir"), &program.text).unwrap();
        let runs = 0..program.runs.len();
        runs.clone()
            .for_each(|run| program.save_inputs(run, &path(&format!("in{run}.safetensors"))));
        writeln!(child.stdin.as_mut().unwrap(), "{} {}", runs.end, program.scatters_whole_windows)
            .unwrap();
        match finished.recv_timeout(PATIENCE) {
            Ok(()) => {
                self.process = Some((child, finished));
                return Ok(runs
                    .map(|run| read_tensors(path(&format!("out{run}.safetensors"))).unwrap())
                    .collect());
            }
            Err(mpsc::RecvTimeoutError::Timeout) => child.kill().unwrap(),
            Err(mpsc::RecvTimeoutError::Disconnected) => {}
        }
        Err((child.wait().unwrap().to_string(), fs::read_to_string(path("stderr")).unwrap()))
    }

    fn start(&self) -> (Child, Receiver<()>) {
        let test = thread::current().name().expect("a test's thread has its name").to_owned();
        let mut command = Command::new(env::current_exe().unwrap());
        command.args([&test, "--exact", "--nocapture"]).envs(self.environment).env(SERVES, "1");
        command.stderr(File::create(self.directory.path().join("stderr")).unwrap());
        command.current_dir(self.directory.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let (mut child, (sender, finished)) = (command.spawn().unwrap(), mpsc::channel());
        let lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        thread::spawn(move || {
            lines.filter(|line| line.ends_with(DONE)).try_for_each(|_| sender.send(()))
        });
        (child, finished)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Waiting closes the process's input, which ends it.
        if let Some((mut child, _)) = self.process.take() {
            child.wait().unwrap();
        }
    }
}

/// For each line of input, compiles the program in the current folder once and does its runs.
/// Where the built-in generator makes the code, LLVM's must give the same bits.
pub fn serve() {
    let run = |runs: usize, options: Options| -> downhaul::Result<()> {
        let module = Module::load("program.mlir")?;
        let executable = module.compile(&options)?;
        let has_two_generators = matches!(Cpu::host()?, Cpu::X86_64V3 | Cpu::X86_64V4)
            && env::var("LLVM").as_deref() != Ok("off");
        let oracle = has_two_generators
            .then(|| module.compile(&options.code_generator(CodeGenerator::Llvm)));
        let oracle = oracle.transpose()?;
        (0..runs).try_for_each(|run| {
            let mut inputs = read_tensors(format!("in{run}.safetensors"))?;
            inputs.sort_by_key(|(name, _)| (name.len(), name.clone()));
            let inputs = Vec::from_iter(inputs.into_iter().map(|(_, tensor)| tensor));
            let outputs = executable.run(&inputs)?;
            if let Some(oracle) = &oracle {
                outputs
                    .iter()
                    .zip(oracle.run(&inputs)?)
                    .for_each(|(ours, llvm)| assert_same_bits(ours, &llvm));
            }
            let names = (0..).map(|number| format!("result{number}"));
            Ok(write_tensors(format!("out{run}.safetensors"), &Vec::from_iter(names.zip(outputs)))?)
        })
    };
    for line in io::stdin().lines().map(Result::unwrap) {
        let (runs, whole_windows) = line.split_once(' ').unwrap();
        if let Err(error) = run(
            runs.parse().unwrap(),
            Options::new().scatter_whole_windows(whole_windows == "true"),
        ) {
            eprintln!("{error}");
            std::process::exit(1);
        }
        println!("{DONE}");
    }
}

/// But for those of a NaN, which depend on the order of an instruction's operands.
fn assert_same_bits(ours: &Tensor, llvm: &Tensor) {
    if ours.bytes() == llvm.bytes() {
        return;
    }
    let [ours, llvm] = [ours, llvm].map(Dense::from_tensor);
    let format = ours.ty().element().float_format();
    let is_nan = |bits| format.is_some_and(|format| format.decode(bits).is_nan());
    for at in 0..ours.len() {
        let (ours, llvm) = (ours.bits(at), llvm.bits(at));
        let are_same = ours == llvm || is_nan(ours) && is_nan(llvm);
        assert!(are_same, "element {at} has the bits {ours:#x}, but from LLVM {llvm:#x}");
    }
}
