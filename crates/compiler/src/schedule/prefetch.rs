//! Fetches what the processor's own prefetcher cannot foresee.

use downhaul_dialects::kernel::Kernel;
use downhaul_ir::Extent;
use downhaul_target::Target;

use crate::cost::caches::{is_streamed, most_prefetched_row_bytes, rows_side_by_side};
use crate::cost::{CACHE_LINE, bytes, element_bytes, guess};
use crate::formula::{Access, Formula, Formulas, Index, Loop, LoopKind, ON_NEST, ON_TRIP, ROW};
use crate::nests::Scheduled;

pub fn plan(
    kernel: Kernel<'_>,
    nests: &mut [Scheduled],
    formulas: &mut Formulas<'_>,
    target: &Target,
) {
    for nest in nests.iter_mut() {
        look_up_ahead(nest, formulas, target);
        transpose_ahead(nest, formulas, target);
    }
    overlap_passes(kernel, nests, formulas, target);
}

/// A gather or a scatter of rows fetches the row that it will look up a few trips later.
fn look_up_ahead(scheduled: &mut Scheduled, formulas: &mut Formulas<'_>, target: &Target) {
    /// Enough to cover the latency of main memory.
    const BYTES_AHEAD: i64 = 2 << 10;
    const MOST_ROWS_AHEAD: i64 = 16;
    /// An owner applies one update in so many.
    const EXPECTED_OWNERS: i64 = 4;
    let nest = &scheduled.nest;
    let Some((along @ 1.., lanes)) = scheduled.vector else { return };
    let mut looked_up = Vec::new();
    let mut row_bytes = 1;
    for node in formulas.nodes(nest) {
        let (Formula::Load(value, address) | Formula::Current(value, address)) =
            formulas.formula(node).clone()
        else {
            continue;
        };
        let ty = formulas.module.value(value).ty();
        let is_looked_up = address.terms().any(|(atom, _)| {
            matches!(formulas.formula(atom), Formula::Position { .. })
                && formulas.dependencies(atom) >> (along - 1) & 1 != 0
        });
        // An owner skips the updates of others, so to the processor its own are scattered too.
        if (is_looked_up || scheduled.owner.is_some())
            && is_streamed(target, bytes(ty))
            && formulas.stride(&address, along) == Some(1)
            && formulas.index_dependencies(&address) & (ON_NEST | ON_TRIP) == 0
        {
            row_bytes = row_bytes.max(guess(nest.loops[along].extent) * element_bytes(ty));
            looked_up.push(Access { value, address });
        }
    }
    // Half a line on each trip would ask for every line twice, and run a fifth slower.
    let Loop { extent, kind } = nest.loops[along];
    let extent = guess(extent);
    let is_narrow = lanes * row_bytes / extent < CACHE_LINE && 2 * lanes <= extent;
    if is_narrow && kind == LoopKind::Free && !looked_up.is_empty() {
        scheduled.vector = Some((along, 2 * lanes));
    }
    let skipped = if scheduled.owner.is_some() { EXPECTED_OWNERS } else { 1 };
    let rows = (BYTES_AHEAD * skipped / row_bytes).clamp(1, MOST_ROWS_AHEAD);
    if let Some(owner) = scheduled.owner.as_mut().filter(|_| !looked_up.is_empty()) {
        owner.ahead = Some(formulas.later(nest, &owner.coordinate, along - 1, rows));
    }
    for Access { value, address } in looked_up {
        let address = formulas.later(nest, &address, along - 1, rows);
        scheduled.prefetches.push(Access { value, address });
    }
}

/// A transpose reads and writes more streams than a processor follows. Each trip through a block
/// fetches a line of those that the block after next will read, and one that it will write.
fn transpose_ahead(scheduled: &mut Scheduled, formulas: &mut Formulas<'_>, target: &Target) {
    let nest = &scheduled.nest;
    let Some((along, lanes)) = scheduled.vector else { return };
    let Some(&Loop { extent: Extent::Known(block), kind: LoopKind::Free }) =
        nest.loops.get(along + 1)
    else {
        return;
    };
    let trip = Index::atom(formulas.counter(nest, along + 1));
    let (row, line) = formulas.divide(&trip, (block / lanes).max(1));
    for Access { value, address } in formulas.loads(nest).into_iter().chain(nest.writes()) {
        let ty = formulas.module.value(value).ty();
        let is_streamed =
            is_streamed(target, bytes(ty)) && formulas.index_dependencies(&address) >> ROW == 0;
        // Lines that are fetched into a crowded set would only evict those in use.
        let has_room = |far: i64| rows_side_by_side(far * element_bytes(ty), 2 * lanes) > lanes;
        let ahead = match [along, along + 1]
            .map(|number| formulas.exact_stride(&address, number)?.known())
        {
            [Some(1), Some(2..)] if is_streamed => Index::from(2 * lanes),
            [Some(far @ 2..), Some(1)] if is_streamed && has_room(far) => {
                (row.clone() + 2 * lanes) * far + line.clone() * lanes - trip.clone()
            }
            _ => continue,
        };
        scheduled.prefetches.push(Access { value, address: address + ahead });
    }
}

/// A row kernel's first pass over a row waits for memory and its last for the lines that it
/// writes, while the arithmetic in between leaves memory idle. So the busiest pass fetches the next
/// row's inputs and this row's outputs.
fn overlap_passes(
    kernel: Kernel<'_>,
    nests: &mut [Scheduled],
    formulas: &mut Formulas<'_>,
    target: &Target,
) {
    let busiest = (0..nests.len()).max_by_key(|&position| formulas.work(&nests[position].nest));
    let (Some(rows), Some(busiest)) = (kernel.rows(), busiest) else { return };
    let &[only] = &nests[busiest].nest.loops[..] else { return };
    let counter = Index::atom(formulas.counter(&nests[busiest].nest, 0));
    let here = formulas.variable(ROW, rows) * only.extent + counter;
    let (tiles_in, tiles_out) = kernel.role().tile_arguments_and_results();
    let read_before: Vec<Access> =
        nests[..busiest].iter().flat_map(|pass| formulas.loads(&pass.nest)).collect();
    let written_after: Vec<Access> =
        nests[busiest + 1..].iter().flat_map(|pass| pass.nest.writes()).collect();
    let inputs =
        kernel.arguments().iter().skip(tiles_in).map(|value| (value, &read_before, only.extent));
    let outputs =
        kernel.results().iter().skip(tiles_out).map(|value| (value, &written_after, Extent::ZERO));
    for (value, accesses, ahead) in inputs.chain(outputs) {
        let is_streamed = value.ty().count() == rows * only.extent
            && is_streamed(target, bytes(value.ty()))
            && bytes(value.ty()) / guess(rows) <= most_prefetched_row_bytes(target)
            && accesses.iter().any(|access| access.value == value.id && access.address == here);
        if is_streamed {
            nests[busiest]
                .prefetches
                .push(Access { value: value.id, address: here.clone() + ahead });
        }
    }
}
