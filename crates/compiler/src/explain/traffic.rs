//! What one call of a step costs. Each operand counts once, as far as it is used, however often
//! the caches have to fetch it.

use downhaul_dialects::downhaul::{IN_PLACE, Kernel, STAGE};
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Op, Traits, Value, ValueId};
use downhaul_runtime::{Axis, Contraction, Routine};
use foldhash::HashMap;

use super::steps::Step;
use crate::cost::{self, element_bytes, elements};

/// The bytes read and written.
pub fn bytes(step: &Step<'_>) -> i64 {
    let Some(launch) = step.launch else {
        let ends = step.dispatch.inputs().iter().chain(step.dispatch.outputs());
        return ends.map(|memory| elements(memory.ty())).sum();
    };
    let reaches = match &step.routine {
        Some(Routine::Pipeline(it)) => [&reach(&it.first)[..], &reach(&it.second)[1..]].concat(),
        other => other.iter().flat_map(Routine::contractions).flat_map(reach).collect(),
    };
    let inputs = launch.inputs().iter().enumerate().map(|(position, input)| {
        let reach = reaches.get(position).copied().unwrap_or(i64::MAX);
        elements(input.ty()).min(reach) * element_bytes(input.ty())
    });
    let results = launch.outputs().iter().take(step.library_results());
    let library: i64 = inputs.chain(results.map(|result| cost::bytes(result.ty()))).sum();
    library + launch.definition().map_or(0, kernel_bytes)
}

/// Multiplications and additions in products, and one for each element of any other arithmetic.
pub fn operations(step: &Step<'_>) -> f64 {
    let products = step.routine.iter().flat_map(Routine::contractions).map(Contraction::products);
    let kernel = step.launch.and_then(|launch| launch.definition());
    products.fold(kernel.map_or(0.0, kernel_operations), |sum, products| sum + 2.0 * products)
}

fn kernel_operations(kernel: Kernel<'_>) -> f64 {
    let demands = demands(kernel);
    let counts = kernel.body().entry().body().map(|op| {
        if op.has(Traits::ELEMENTWISE) && !op.has(Traits::MOVEMENT) {
            demands[&op.result(0).id]
        } else if op.regions().len() > 0 {
            elements(update(op).unwrap_or(op.operand(0)).ty())
        } else {
            0
        }
    });
    counts.fold(0, i64::saturating_add) as f64
}

/// The most elements that a contraction reads of each operand.
fn reach(it: &Contraction) -> [i64; 2] {
    let axes = || [&it.batch, &it.rows, &it.columns, &it.depth].into_iter().flatten();
    let sides: [fn(&Axis) -> i64; 2] = [|axis| axis.lhs, |axis| axis.rhs];
    sides.map(|side| axes().filter(|axis| side(axis) != 0).map(|axis| axis.size as i64).product())
}

fn kernel_bytes(kernel: Kernel<'_>) -> i64 {
    let (body, demands) = (kernel.body().entry(), demands(kernel));
    let (tiles_in, tiles_out) = kernel.role().tile_arguments_and_results();
    let read = body.arguments().iter().skip(tiles_in).map(|it| (it, demands[&it.id]));
    let written = body.yielded().iter().skip(tiles_out).map(|result| {
        let changed = result.op().filter(|op| op.attr(IN_PLACE).is_some()).and_then(update);
        (result, elements(changed.unwrap_or(result).ty()))
    });
    read.chain(written).map(|(value, count)| count * element_bytes(value.ty())).sum()
}

/// How many elements of each value a kernel needs. A lookup needs only what it finds, and an update
/// in place leaves the rest alone.
fn demands(kernel: Kernel<'_>) -> HashMap<ValueId, i64> {
    let lookups = [hlo::DynamicSlice::DEF, hlo::Gather::DEF];
    let body = kernel.body().entry();
    let mut demands = HashMap::from_iter(body.arguments().ids.iter().map(|&it| (it, 0)));
    for op in body.body().rev() {
        let own = demands.entry(op.result(0).id).or_default();
        if op.attr(STAGE).is_some() {
            *own = elements(op.result(0).ty());
        }
        let own = *own;
        for (position, operand) in op.operands().iter().enumerate() {
            let all = elements(operand.ty());
            let needed = match position {
                0 if op.attr(IN_PLACE).is_some() => 0,
                0 if lookups.contains(&op.def()) || op.has(Traits::MOVEMENT) => own,
                _ if op.has(Traits::ELEMENTWISE) => own,
                _ => all,
            };
            let demand = demands.entry(operand.id).or_default();
            *demand = all.min(*demand + needed);
        }
    }
    demands
}

/// The new elements, if `op` writes some into a tensor.
fn update(op: Op<'_>) -> Option<Value<'_>> {
    let scattered = op.get::<hlo::Scatter>().and_then(|_| op.operands().iter().last());
    scattered.or(op.get().map(hlo::DynamicUpdateSlice::update))
}
