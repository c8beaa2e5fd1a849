//! Everything that the commands write goes through here, so that none of it can panic.

use std::io::{self, Write};
use std::path::Path;

use anstream::{AutoStream, ColorChoice};
use downhaul_ir as ir;

use crate::{Diagnostic, Error, Result};

/// Writes to standard output. A reader that has closed its pipe wants no more, which is no error.
pub fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new("file", format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes the file that `-o` names, whole or not at all. Without one, or for `-`, prints.
pub fn write_output(path: Option<&Path>, text: &str) -> Result<()> {
    match path.filter(|&path| path != "-") {
        Some(path) => {
            Ok(downhaul_tensor::write_atomically(path, |out| out.write_all(text.as_bytes()))?)
        }
        None => print(text),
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
    let warning = ir::Diagnostic::error(code, message);
    report(&[Diagnostic(ir::Diagnostic { severity: ir::Severity::Warning, ..warning })]);
}

/// Writes a line to standard error.
pub fn log(line: &str) {
    // There is nowhere left to report a failure, and the exit status still tells.
    let _ = writeln!(io::stderr().lock(), "{line}");
}
