//! `downhaul check`

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::{Value, json};

use super::data::Data;
use super::source::{Dims, Opened};
use super::{Format, exit_status, terminal};
use crate::Diagnostic;

/// Verify programs without running them
///
/// Reports each op that breaks a constraint of its specification, with its line. A valid program
/// gives no output. A compiled program is compared with its checksums, weights included.
#[derive(clap::Args)]
pub struct Check {
    /// The programs; `-` is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    #[command(flatten)]
    dims: Dims,

    /// How to write the diagnostics
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Check {
    pub fn run(self) -> ExitCode {
        let (mut all_valid, mut entries) = (true, Vec::new());
        for (index, file) in self.files.iter().enumerate() {
            let opened = self.dims.open(file, &mut Data::default());
            all_valid &= opened.is_ok();
            let found = match opened {
                Ok(Opened::Compiled(_)) => Vec::new(),
                // Exiting frees the last module faster than dropping its ops one by one.
                Ok(Opened::Module(module)) if index + 1 == self.files.len() => {
                    ManuallyDrop::new(module).warnings()
                }
                Ok(Opened::Module(module)) => module.warnings(),
                Err(error) => error.diagnostics().to_vec(),
            };
            match self.format {
                Format::Text => terminal::report(&found),
                Format::Json => entries.extend(found.iter().map(|one| to_json(one, file))),
            }
        }
        let written = match self.format {
            Format::Text => Ok(()),
            Format::Json => terminal::print(&format!("{:#}\n", json!({ "diagnostics": entries }))),
        };
        let status = exit_status(written);
        if all_valid { status } else { ExitCode::FAILURE }
    }
}

/// A problem with the file as a whole is placed at its start.
fn to_json(diagnostic: &Diagnostic, file: &Path) -> Value {
    let whole = file.to_string_lossy();
    let (file, line, column) = diagnostic.position().unwrap_or((&whole, 1, 1));
    json!({
        "severity": diagnostic.severity().to_string(),
        "code": diagnostic.code(),
        "message": diagnostic.message(),
        "notes": diagnostic.notes(),
        "file": file,
        "line": line,
        "column": column,
    })
}
