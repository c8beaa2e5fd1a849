//! Decides which launches share their kernel among threads. A small kernel in a loop stays on one,
//! if its results would only be fetched back.
//!
//! A loop that runs until convergence updates an array and then tests all of it. If threads share
//! the update but not the test, part of the array goes from core to core and back on every trip.

use downhaul_dialects::downhaul::Launch;
use downhaul_dialects::func::Func;
use downhaul_dialects::stablehlo::While;
use downhaul_ir::{Extent, Op, OpId, Value, ValueId};
use foldhash::HashMap;

use super::SHARE_KERNELS;
use crate::Options;
use crate::analysis::holder;
use crate::cost::{bytes, threads};

#[derive(Clone, Copy)]
pub struct Summary {
    /// Of one whole call of a kernel.
    pub work: i64,
    /// The fewest items that a thread should take, if the kernel is worth sharing.
    pub grain: Option<Extent>,
}

/// Each launch of a kernel alone, with its grain if it is shared.
pub fn grains(
    entry: Func<'_>,
    kernels: &HashMap<&str, Summary>,
    options: &Options,
) -> Vec<(OpId, Option<Extent>)> {
    let (mut launches, mut carries) = (Vec::new(), HashMap::<ValueId, ValueId>::default());
    entry.walk(&mut |op| {
        let launch = op.get::<Launch>().filter(|launch| launch.routine().is_none());
        launches.extend(launch.and_then(|launch| Some((launch, kernels[launch.kernel()?]))));
        let Some(repeat) = op.get::<While>() else { return };
        let (test, body) = (repeat.cond().entry(), repeat.body().entry());
        for arguments in [test.arguments(), body.arguments()] {
            carries.extend(
                arguments
                    .iter()
                    .zip(body.yielded())
                    .map(|(carry, next)| (carry.id, holder(next).id)),
            );
        }
    });
    // A tensor within one loop. A carry is what the trip before has yielded.
    let place = |launch: Launch<'_>, tensor: Value<'_>| {
        let (around, id) = (launch.ancestors().find(|&op| Op::is::<While>(op))?, holder(tensor).id);
        Some((around.id, carries.get(&id).copied().unwrap_or(id)))
    };
    let mut fetched: HashMap<(OpId, ValueId), i64> = HashMap::default();
    for &(launch, kernel) in launches.iter().filter(|(_, kernel)| kernel.grain.is_none()) {
        for tensor in launch.arguments() {
            let Some(place) = place(launch, tensor) else { continue };
            let most = fetched.entry(place).or_default();
            *most =
                threads::fetched_bytes(&options.target, bytes(tensor.ty()), kernel.work).max(*most);
        }
    }
    let grains = launches.into_iter().map(|(launch, kernel)| {
        let moved =
            launch.outputs().iter().filter_map(|result| fetched.get(&place(launch, result)?));
        let is_shared =
            options.allows(&SHARE_KERNELS) && threads::sharing_pays(kernel.work, moved.sum());
        (launch.id, kernel.grain.filter(|_| is_shared))
    });
    grains.collect()
}
