//! The CRC-32 of data that may take gigabytes.

use std::sync::OnceLock;

use crc32fast::Hasher;
use downhaul_runtime::Pool;

/// A thread takes longer over this much than it takes to start.
const PIECE_BYTES: usize = 4 << 20;

/// The checksum of `parts`, end to end. Each core takes pieces, so it also shares the page faults
/// of a mapped file.
pub fn of<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> u32 {
    let pieces = Vec::from_iter(parts.into_iter().flat_map(|part| part.chunks(PIECE_BYTES)));
    let threads = match pieces.iter().map(|piece| piece.len()).sum::<usize>() / PIECE_BYTES {
        ..=1 => 1,
        most => most.min(Pool::default_threads()),
    };
    // The checksum of each run of pieces is kept at the run's start.
    let runs = vec![OnceLock::new(); pieces.len()];
    Pool::new(threads).for_ranges(pieces.len(), 1, |run| {
        runs[run.start].get_or_init(|| {
            let mut hasher = Hasher::new();
            pieces[run.clone()].iter().for_each(|piece| hasher.update(piece));
            hasher
        });
    });
    let mut whole = Hasher::new();
    runs.iter().filter_map(OnceLock::get).for_each(|run| whole.combine(run));
    whole.finalize()
}
