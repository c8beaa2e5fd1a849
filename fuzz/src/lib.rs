//! What the fuzz targets share: the claims that they test, and a mutator that knows tokens.

mod tokens;

pub use tokens::mutate_tokens;

/// An error must print. A program must print as text that reads back as a valid program.
#[cfg(feature = "compiler")]
pub fn examine(outcome: downhaul::Result<downhaul::Module>) {
    match outcome {
        Err(error) => assert!(!error.to_string().is_empty()),
        Ok(module) => {
            let text = module.to_string();
            if let Err(error) = downhaul::Module::parse(&text) {
                let is_limit = |code| matches!(code, "syntax.nesting" | "syntax.size");
                let past_limit = error.diagnostics().iter().any(|diagnostic| is_limit(diagnostic.code()));
                assert!(past_limit, "a printed program is refused:\n{error}");
            }
        }
    }
}
