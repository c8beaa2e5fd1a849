//! Everything that the commands write goes through here, so that none of it can panic.

use std::io::{self, Write};
use std::path::Path;

use anstream::{AutoStream, ColorChoice};
use downhaul_ir as ir;

use super::progress;
use crate::{Diagnostic, Error, Result};

/// Writes to standard output.
pub fn print(text: &str) -> Result<()> {
    write_output(None, text)
}

/// Writes the file that `-o` names, whole or not at all. Without one, or for `-`, prints.
pub fn write_output(path: Option<&Path>, text: &str) -> Result<()> {
    write_with(path, |out| out.write_all(text.as_bytes()))
}

/// Like [`write_output`]. A reader that has closed its pipe wants no more, which is no error.
pub fn write_with(
    path: Option<&Path>,
    contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    if let Some(path) = path.filter(|&path| path != "-") {
        return Ok(downhaul_files::write_atomically(path, contents)?);
    }
    let mut out = io::stdout().lock();
    match progress::around(|| contents(&mut out).and_then(|()| out.flush())) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new("file", format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes diagnostics to standard error, in colour on a terminal unless `NO_COLOR` is set.
pub fn report(diagnostics: &[Diagnostic]) {
    let colour = AutoStream::choice(&io::stderr()) != ColorChoice::Never;
    for diagnostic in diagnostics {
        log(&diagnostic.0.render(colour));
    }
}

pub fn warn(code: &str, message: String) {
    warn_of(Diagnostic(ir::Diagnostic::error(code, message)));
}

pub fn warn_of(found: Diagnostic) {
    report(&[Diagnostic(ir::Diagnostic { severity: ir::Severity::Warning, ..found.0 })]);
}

/// Writes a line to standard error.
pub fn log(line: &str) {
    // There is nowhere left to report a failure, and the exit status still tells.
    let _ = progress::around(|| writeln!(io::stderr().lock(), "{line}"));
}
