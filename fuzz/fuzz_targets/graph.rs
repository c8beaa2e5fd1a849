//! Operator graphs in JSON: the reader and every converter.

#![no_main]

use downhaul::graph::Importer;
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(|text: &[u8]| {
    if let Ok(graph) = downhaul_import::json::read(text) {
        downhaul_fuzz::examine(Importer::new().import(&graph).map_err(Into::into));
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    downhaul_fuzz::mutate_tokens(data, size, max_size, seed)
});
