//! Tells the caller how a program's arguments and results lie, as XLA's `OpSharding`.

use downhaul::Parameter;
use downhaul::xla::{self, Tiling};
use prost::Message;

/// The kinds of sharding, and of a last dimension of its devices.
const REPLICATED: i32 = 0;
const TILED: i32 = 3;
const UNREDUCED: i32 = 6;

#[derive(Message)]
struct OpSharding {
    #[prost(int32, tag = 1)]
    kind: i32,
    #[prost(uint64, repeated, tag = 3)]
    counts: Vec<u64>,
    #[prost(uint64, repeated, tag = 4)]
    devices: Vec<u64>,
    #[prost(bool, tag = 6)]
    ends_in_copies: bool,
    #[prost(int32, repeated, tag = 8)]
    last_kinds: Vec<i32>,
}

/// One for each parameter, in the arrays that PJRT wants to borrow.
pub struct Shardings {
    _messages: Vec<Vec<u8>>,
    pub starts: Vec<*const u8>,
    pub lengths: Vec<usize>,
}

// SAFETY: it points only to its own messages, which never change.
unsafe impl Send for Shardings {}
// SAFETY: as for `Send`.
unsafe impl Sync for Shardings {}

impl Shardings {
    pub fn of(parameters: &[Parameter]) -> Self {
        let message =
            |parameter| xla::tiling(parameter).map(tiled).unwrap_or_default().encode_to_vec();
        let messages = Vec::from_iter(parameters.iter().map(message));
        Self {
            starts: messages.iter().map(Vec::as_ptr).collect(),
            lengths: messages.iter().map(Vec::len).collect(),
            _messages: messages,
        }
    }
}

/// The devices are listed by tile, then by copy, and then by term.
fn tiled(Tiling { counts, terms, places }: &Tiling) -> OpSharding {
    let mut copies = vec![0; places.len()];
    let mut key = |(device, &place): (u64, &usize)| {
        copies[place] += 1;
        (place / terms, copies[place], place % terms, device)
    };
    let mut devices = Vec::from_iter((0..).zip(places).map(&mut key));
    devices.sort_unstable();
    let last =
        [(REPLICATED, copies[0]), (UNREDUCED, *terms)].into_iter().filter(|&(_, count)| count > 1);
    OpSharding {
        kind: TILED,
        counts: counts
            .iter()
            .copied()
            .chain(last.clone().map(|(_, count)| count))
            .map(|count| count as u64)
            .collect(),
        devices: devices.into_iter().map(|(.., device)| device).collect(),
        ends_in_copies: *terms == 1 && copies[0] > 1,
        last_kinds: last.filter(|_| *terms > 1).map(|(kind, _)| kind).collect(),
    }
}
