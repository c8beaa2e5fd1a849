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

use downhaul::{Module, Options, Tensor, read_tensors, write_tensors};
use downhaul_runtime::Isa;
use tempfile::TempDir;

use super::generator::Program;

/// Set in the process that is to [`serve`].
pub const SERVES: &str = "SERVES";
const DONE: &str = "done";
const PATIENCE: Duration = Duration::from_secs(120);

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

    /// The named results, or else how the process ended and its standard error.
    pub fn run(&mut self, program: &Program) -> Result<Vec<(String, Tensor)>, (String, String)> {
        let (mut child, finished) = self.process.take().unwrap_or_else(|| self.start());
        let path = |name| self.directory.path().join(name);
        fs::write(path("program.mlir"), &program.text).unwrap();
        program.save_inputs(&path("in.safetensors"));
        writeln!(child.stdin.as_mut().unwrap(), "{}", program.scatters_whole_windows).unwrap();
        match finished.recv_timeout(PATIENCE) {
            Ok(()) => {
                self.process = Some((child, finished));
                return Ok(read_tensors(path("out.safetensors")).unwrap());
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

/// Runs the program in the current folder once for each line of input.
pub fn serve() {
    let run = |options: Options| -> downhaul::Result<()> {
        let mut inputs = read_tensors("in.safetensors")?;
        inputs.sort_by_key(|(name, _)| (name.len(), name.clone()));
        let inputs = Vec::from_iter(inputs.into_iter().map(|(_, tensor)| tensor));
        let outputs = Module::load("program.mlir")?.compile(&options)?.run(&inputs)?;
        let names = (0..).map(|number| format!("result{number}"));
        Ok(write_tensors("out.safetensors", &Vec::from_iter(names.zip(outputs)))?)
    };
    for whole_windows in io::stdin().lines().map(|line| line.unwrap() == "true") {
        if let Err(error) = run(Options::new().scatter_whole_windows(whole_windows)) {
            eprintln!("{error}");
            std::process::exit(1);
        }
        println!("{DONE}");
    }
}
