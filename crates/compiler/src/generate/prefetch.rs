//! Overlaps the phases of a row kernel. Its first pass over a row waits for memory and its last for
//! the lines that it writes, while the arithmetic in between leaves memory idle. So the busiest
//! pass fetches the next row's inputs and this row's outputs.

use downhaul_dialects::downhaul::Kernel;

use super::plan::Scheduled;
use crate::cost::{bytes, elements};
use crate::formula::{Access, Formulas, Index, ROW};

/// A smaller tensor is likely to be in L2 already.
const FEWEST_BYTES: i64 = 1 << 20;
/// A longer row would leave L1 before it is used.
const MOST_ROW_BYTES: i64 = 8 << 10;

pub fn plan(kernel: Kernel<'_>, nests: &mut [Scheduled], formulas: &mut Formulas<'_>) {
    let busiest = (0..nests.len()).max_by_key(|&position| formulas.work(&nests[position].nest));
    let (Some(rows), Some(busiest)) = (kernel.rows(), busiest) else { return };
    let &[only] = &nests[busiest].nest.loops[..] else { return };
    let counter = Index::atom(formulas.counter(&nests[busiest].nest, 0));
    let here = formulas.variable(ROW, rows) * only.extent + counter;
    let (body, (tiles_in, tiles_out)) =
        (kernel.body().entry(), kernel.role().tile_arguments_and_results());
    let read_before: Vec<Access> =
        nests[..busiest].iter().flat_map(|it| formulas.loads(&it.nest)).collect();
    let written_after: Vec<Access> =
        nests[busiest + 1..].iter().flat_map(|it| it.nest.writes()).collect();
    let inputs =
        body.arguments().iter().skip(tiles_in).map(|value| (value, &read_before, only.extent));
    let outputs = body.yielded().iter().skip(tiles_out).map(|value| (value, &written_after, 0));
    for (value, accesses, ahead) in inputs.chain(outputs) {
        let is_streamed = elements(value.ty()) == rows * only.extent
            && (FEWEST_BYTES..=rows * MOST_ROW_BYTES).contains(&bytes(value.ty()))
            && accesses.iter().any(|access| access.value == value.id && access.address == here);
        if is_streamed {
            nests[busiest]
                .prefetches
                .push(Access { value: value.id, address: here.clone() + ahead });
        }
    }
}
