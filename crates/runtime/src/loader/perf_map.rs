//! Tells profilers the names of loaded functions, through the file that `perf` reads for code
//! without one: `/tmp/perf-PID.map`, with a line `ADDRESS SIZE NAME` for each function.
//!
//! The file has to outlive the process, so it is written only when someone is going to read it.

use std::fmt::Write as _;
use std::fs::{File, OpenOptions};
use std::io::{self, Write as _};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::LazyLock;
use std::{env, process};

const VARIABLE: &str = "DOWNHAUL_PERF_MAP";
/// `perf` sets this for the command that it starts.
const UNDER_PERF: &str = "PERF_BUILDID_DIR";

pub struct Function<'a> {
    pub address: usize,
    pub bytes: u64,
    pub name: &'a [u8],
}

pub fn is_wanted() -> bool {
    static IS_WANTED: LazyLock<bool> = LazyLock::new(|| {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        variable(VARIABLE).map_or_else(|| variable(UNDER_PERF).is_some(), |value| value == "1")
    });
    *IS_WANTED
}

/// Adds to this process's map. A program runs as well without names, so a failure is only a warning.
pub fn append<'a>(functions: impl Iterator<Item = Function<'a>>) {
    // `perf` looks nowhere else, whatever `TMPDIR` says. A forked child has a map of its own.
    let path = format!("/tmp/perf-{}.map", process::id());
    // One write, since other threads and other compilers in this process append too.
    let text = lines(functions);
    if let Err(error) = open(path.as_ref()).and_then(|mut file| file.write_all(text.as_bytes())) {
        _ = writeln!(io::stderr(), "warning: cannot name kernels in {path}: {error}");
    }
}

fn lines<'a>(functions: impl Iterator<Item = Function<'a>>) -> String {
    let mut text = String::new();
    for Function { address, bytes, name } in functions {
        _ = writeln!(text, "{address:x} {bytes:x} {}", name.escape_ascii());
    }
    text
}

/// Anyone can put a link, a pipe or a file of their own at so predictable a path.
fn open(path: &Path) -> io::Result<File> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let file =
        OpenOptions::new().append(true).create(true).mode(0o600).custom_flags(flags).open(path)?;
    let found = file.metadata()?;
    // SAFETY: the call has no precondition.
    let is_ours = found.uid() == unsafe { libc::geteuid() };
    match is_ours && found.is_file() && found.nlink() == 1 {
        true => Ok(file),
        false => Err(io::Error::other("it is not a plain file of this user's")),
    }
}
