//! Decides which launches share their kernel among threads. A small kernel in a loop stays on one,
//! if its results would only be fetched back.
//!
//! A loop that runs until convergence updates an array and then tests all of it. If threads share
//! the update but not the test, part of the array goes from core to core and back on every trip.

use downhaul_dialects::downhaul::Launch;
use downhaul_dialects::func::Func;
use downhaul_dialects::stablehlo::While;
use downhaul_ir::attr::{AttrKind, I64};
use downhaul_ir::{Module, Op, OpId, Value, ValueId};
use downhaul_target::Target;
use foldhash::HashMap;

use super::Summary;
use crate::analysis::holder;
use crate::cost::{bytes, threads};

/// Each launch that is shared, with its grain.
pub fn grains(
    entry: Func<'_>,
    kernels: &HashMap<&str, Summary>,
    target: &Target,
) -> Vec<(OpId, i64)> {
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
            *most = threads::fetched_bytes(target, bytes(tensor.ty()), kernel.work).max(*most);
        }
    }
    let shared = launches.into_iter().filter_map(|(launch, kernel)| {
        let moved =
            launch.outputs().iter().filter_map(|result| fetched.get(&place(launch, result)?));
        Some((launch.id, kernel.grain.filter(|_| threads::sharing_pays(kernel.work, moved.sum()))?))
    });
    shared.collect()
}

pub fn set_grains(module: &mut Module, grains: Vec<(OpId, i64)>) {
    grains
        .into_iter()
        .for_each(|(launch, grain)| module.set_attr(launch, "grain", Some(I64::write(grain))));
}
