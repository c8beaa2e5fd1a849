//! Keeps a small kernel in a loop on one thread, if its results would only be fetched back.
//!
//! A loop that runs until convergence updates an array and then tests all of it. If threads share
//! the update but not the test, part of the array goes from core to core and back on every trip.

use downhaul_dialects::downhaul::{Buffer, Dispatch};
use downhaul_dialects::scf;
use downhaul_ir::{Op, OpId, Value};
use foldhash::HashMap;

use super::kernel::Range;
use crate::cost::bytes;

/// Sharing breaks even at about 4 between cores with a common cache, and later between others.
const WORK_PER_MOVED_BYTE: i64 = 6;
/// A kernel reads no more than this for each unit of its work, however large its arguments are.
const MOST_BYTES_PER_WORK: i64 = 4;
/// A larger tensor would not have stayed in one core's cache.
const MOST_CACHED_BYTES: i64 = 512 << 10;

/// A dispatch of a kernel without a routine.
pub struct Call<'m> {
    pub dispatch: Dispatch<'m>,
    pub range: Range,
}

/// The innermost loop around a dispatch, and the slot and offset of one of its buffers.
type Place = (OpId, i64, i64);

pub fn keep_local(calls: &mut [Call<'_>]) {
    let mut fetched: HashMap<Place, i64> = HashMap::default();
    for call in calls.iter().filter(|call| call.range.grain.is_none()) {
        let memory = call.dispatch.arguments().iter().chain(call.dispatch.kernel_outputs());
        for (place, size) in memory.filter_map(|it| call.cached(it)) {
            let most = fetched.entry(place).or_default();
            *most = size.min(call.range.work.saturating_mul(MOST_BYTES_PER_WORK)).max(*most);
        }
    }
    for call in calls {
        let results = call.dispatch.kernel_outputs().iter();
        let moved: i64 = results.filter_map(|it| fetched.get(&call.cached(it)?.0)).sum();
        if call.range.work < WORK_PER_MOVED_BYTE * moved {
            call.range.grain = None;
        }
    }
}

impl Call<'_> {
    /// The place and size of an argument that may stay in a cache from one trip to the next.
    fn cached(&self, argument: Value<'_>) -> Option<(Place, i64)> {
        let around = self.dispatch.ancestors().find(|it: &Op<'_>| it.is::<scf::While>())?;
        let (buffer, size) = (argument.op()?.get::<Buffer>()?, bytes(argument.ty()));
        let place = (around.id, buffer.slot(), buffer.offset().unwrap_or(0));
        (size <= MOST_CACHED_BYTES).then_some((place, size))
    }
}
