//! What one call of a step costs. Each operand counts once, as far as it is used, however often
//! the caches have to fetch it.

use downhaul_dialects::kernel::Kernel;
use downhaul_ir::{Traits, ValueId};
use downhaul_runtime::{Axis, Contraction, Routine};
use foldhash::HashMap;

use super::steps::Step;
use crate::cost::{self, element_bytes, elements};
use crate::formula::{Dependencies, Formula, Nest, ON_TRIP, ROW};
use crate::nests;

/// The bytes read and written.
pub fn bytes(step: &Step<'_>) -> i64 {
    let Some(launch) = step.launch else {
        let ends = step.dispatch.inputs().iter().chain(step.dispatch.outputs());
        return ends.map(|memory| elements(memory.ty())).sum();
    };
    let reaches = match &step.routine {
        Some(Routine::Pipeline(pipeline)) => {
            [&reach(&pipeline.first)[..], &reach(&pipeline.second)[1..]].concat()
        }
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

pub fn kernel_operations(kernel: Kernel<'_>) -> f64 {
    let (formulas, nests) = nests::read(kernel);
    let counts = nests.iter().flat_map(|scheduled| {
        let is_arithmetic = |node: &_| {
            matches!(formulas.formula(*node), Formula::Apply(op, _) if !kernel.module.op(*op).has(Traits::MOVEMENT))
        };
        let nodes = formulas.nodes(&scheduled.nest).into_iter().filter(is_arithmetic);
        nodes.map(|node| evaluations(kernel, &scheduled.nest, formulas.dependencies(node)))
    });
    counts.fold(0, i64::saturating_add) as f64
}

/// The most elements that a contraction reads of each operand.
fn reach(dot: &Contraction) -> [i64; 2] {
    let axes = || [&dot.batch, &dot.rows, &dot.columns, &dot.depth].into_iter().flatten();
    let sides: [fn(&Axis) -> i64; 2] = [|axis| axis.lhs, |axis| axis.rhs];
    sides.map(|side| axes().filter(|axis| side(axis) != 0).map(|axis| axis.size as i64).product())
}

/// A lookup needs only what it finds, and an update in place leaves the rest alone.
pub fn kernel_bytes(kernel: Kernel<'_>) -> i64 {
    let ((formulas, nests), mut touched) =
        (nests::read(kernel), HashMap::<ValueId, i64>::default());
    for nest in nests.iter().map(|scheduled| &scheduled.nest) {
        let loads = formulas
            .loads(nest)
            .into_iter()
            .filter(|load| kernel.module.value(load.value).op().is_none());
        for access in loads.chain(nest.writes()) {
            let count = touched.entry(access.value).or_default();
            *count = count.saturating_add(evaluations(
                kernel,
                nest,
                formulas.index_dependencies(&access.address),
            ));
        }
    }
    let (tiles_in, tiles_out) = kernel.role().tile_arguments_and_results();
    let passed =
        kernel.arguments().iter().skip(tiles_in).chain(kernel.results().iter().skip(tiles_out));
    let used = passed.filter_map(|tensor| Some((tensor.ty(), *touched.get(&tensor.id)?)));
    used.map(|(ty, count)| count.min(elements(ty)) * element_bytes(ty)).sum()
}

/// How often a call computes something that depends on these.
fn evaluations(kernel: Kernel<'_>, nest: &Nest, dependencies: Dependencies) -> i64 {
    let loops = nest.extents().into_iter().zip(0..).chain(kernel.rows().map(|rows| (rows, ROW)));
    let needed = loops.filter(|&(_, number)| dependencies & (1 << number | ON_TRIP) != 0);
    needed.fold(1, |count, (extent, _)| count.saturating_mul(cost::guess(extent)))
}
