//! Whatever the verifier accepts, the compiler must compile or refuse. Nothing is run.

#![no_main]

use std::num::NonZeroUsize;

use downhaul::{Module, Options};
use libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target};

fuzz_target!(|text: &str| -> Corpus {
    let Ok(module) = Module::parse(text) else { return Corpus::Reject };
    if let Err(error) = module.compile(&Options::new().threads(NonZeroUsize::MIN)) {
        let is_ours = error.diagnostics().iter().any(|diagnostic| diagnostic.code().starts_with("internal"));
        assert!(!is_ours, "{error}");
    }
    Corpus::Keep
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    downhaul_fuzz::mutate_tokens(data, size, max_size, seed)
});
