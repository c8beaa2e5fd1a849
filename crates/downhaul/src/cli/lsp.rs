//! `downhaul lsp`

use downhaul_compiler::internal;
use downhaul_lsp::{Knowledge, serve};

use crate::{Error, Result};

/// Serve an editor, by the Language Server Protocol on standard input and output
///
/// It shows what `check` finds while you type, and offers hover, navigation, completion and fixes.
#[derive(clap::Args)]
pub struct Lsp {
    /// Some editors pass this, and it changes nothing
    #[arg(long, hide = true)]
    stdio: bool,
}

impl Lsp {
    pub fn run(self) -> Result<()> {
        let knowledge = Knowledge { page: super::spec::page, check: internal::verify };
        serve(knowledge).map_err(|cause| Error::new("lsp", cause.to_string()))
    }
}
