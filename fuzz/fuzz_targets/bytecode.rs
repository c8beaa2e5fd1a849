//! MLIR bytecode, portable artifacts and `jax.export` files.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

fuzz_target!(|bytes: &[u8]| downhaul_fuzz::examine(downhaul::Module::from_bytes("input", bytes)));

// Sections state their lengths, so a change of length rarely gets past the container.
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut rng = fastrand::Rng::with_seed(seed.into());
    if size == 0 || rng.bool() {
        return fuzzer_mutate(data, size, max_size);
    }
    // An odd byte is a whole integer.
    let byte = &mut data[rng.usize(..size)];
    *byte = if rng.bool() { byte.wrapping_add_signed(2 * rng.i8(-4..=4)) } else { rng.u8(..) | 1 };
    size
});
