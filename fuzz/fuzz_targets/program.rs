//! The header and the description of a compiled program. Its code is never loaded.

#![no_main]

use downhaul::CompiledProgram;
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

const HEADER: usize = 48;

fuzz_target!(|file: &[u8]| {
    examine(file);
    if let Some(sealed) = sealed(file) {
        examine(&sealed);
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    downhaul_fuzz::mutate_tokens(data, size, max_size, seed)
});

/// An error must print, and a program must be written as bytes that read back.
fn examine(file: &[u8]) {
    match CompiledProgram::from_bytes(file).and_then(|program| program.to_bytes()) {
        Ok(written) => drop(CompiledProgram::from_bytes(written).unwrap()),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
}

/// The file with the sizes, padding and checksums that let a changed description be read. The
/// description is taken to end where the first ELF object starts.
fn sealed(file: &[u8]) -> Option<Vec<u8>> {
    let size_at = |at: usize| Some(usize::from_le_bytes(*file.get(at..)?.first_chunk()?));
    let rest = file.get(HEADER..)?;
    let description = rest.windows(4).position(|window| window == b"\x7FELF")?;
    let code_end = (HEADER + description).checked_add(size_at(24)?)?;
    let data = &file[file.len().checked_sub(size_at(32)?)?..];

    let mut sealed = file.get(..code_end)?.to_vec();
    sealed.resize(code_end.next_multiple_of(64), 0);
    sealed[16..24].copy_from_slice(&description.to_le_bytes());
    sealed[40..44].copy_from_slice(&crc32fast::hash(data).to_le_bytes());
    let checksum = crc32fast::hash(&sealed[16..]);
    sealed[12..16].copy_from_slice(&checksum.to_le_bytes());
    sealed.extend_from_slice(data);
    Some(sealed)
}
