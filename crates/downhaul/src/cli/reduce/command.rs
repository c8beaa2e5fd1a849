//! Runs the user's test on a candidate.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use downhaul_reduce::Candidate;
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;

use super::files;
use super::symptom::Limits;
use crate::{Error, Result};

/// How much of what a test prints is shown, from its end.
const SHOWN_LINES: usize = 10;

pub struct TestCommand {
    /// The path is the script's argument, so the shell never reads it as code.
    script: OsString,
    folder: TempDir,
}

impl TestCommand {
    pub fn new(command: &OsStr) -> Result<Self> {
        let script = [command, OsStr::new(" \"$1\"")].into_iter().collect();
        Ok(Self { script, folder: tempfile::tempdir().map_err(failed)? })
    }

    /// A test that exceeds the limits is killed, with all that it has started.
    pub fn run(&self, candidate: &Candidate, limits: &Limits) -> Result<ExitStatus> {
        let path = self.folder.path().join("candidate.mlir");
        let inputs = files::write(candidate, &path)?;
        let run = || {
            let (log, mut shell) =
                (File::create(self.folder.path().join("log"))?, Command::new("sh"));
            shell.arg("-c").arg(&self.script).arg("sh").arg(&path).process_group(0);
            shell.env("DOWNHAUL_INPUTS", inputs.unwrap_or_default());
            let mut child =
                shell.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()?;
            let start = Instant::now();
            while child.try_wait()?.is_none() {
                if limits.are_passed(start) {
                    kill_process_group(Pid::from_child(&child), Signal::KILL)?;
                    break;
                }
                thread::sleep((start.elapsed() / 16).min(Duration::from_millis(20)));
            }
            child.wait()
        };
        run().map_err(failed)
    }

    /// The end of what the last test printed.
    pub fn printed(&self) -> Vec<String> {
        let log = fs::read(self.folder.path().join("log")).unwrap_or_default();
        let lines = Vec::from_iter(
            String::from_utf8_lossy(&log).lines().map(|line| format!("{line:.200}")),
        );
        lines[lines.len().saturating_sub(SHOWN_LINES)..].to_vec()
    }
}

fn failed(error: io::Error) -> Error {
    Error::new("run", format!("cannot run the test: {error}"))
}
