//! MLIR text: the parser, the verifier, diagnostics and the printer.

#![no_main]

use downhaul_fuzz::{examine, mutate_tokens};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(|text: &str| examine(downhaul::Module::parse(text)));

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    match seed % 4 {
        0 => mutate_tokens(data, size, max_size, seed),
        _ => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
});
