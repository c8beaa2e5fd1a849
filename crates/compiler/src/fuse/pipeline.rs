//! Joins cube work with the vector work around it, so that tiles pass from one to the other in
//! cache: a kernel becomes the epilogue of the product that only it reads, and a second product of
//! its rows, as in attention, completes a pipeline.

use downhaul_runtime::Epilogue;

use super::Fusion;
use super::fit::stays_in_row;
use super::product::{Product, is_row_major, size};
use super::schedule::{Group, Schedule, Unit};
use crate::cost::{MOST_PIPELINE_WIDTH, element_bytes, elements};

/// Tiles of whole rows make each thread read all of the right operand. That is cheap if it stays
/// in L2, or if there are many rows to spread the cost over.
const SMALL_OPERAND_BYTES: i64 = 256 << 10;
const MANY_ROWS: i64 = 512;
/// With fewer rows, only the columns could keep the threads busy.
const FEWEST_WHOLE_ROWS: i64 = 8;
/// A narrower tile would leave most of a vector idle.
const FEWEST_COLUMNS: i64 = 8;

impl<'m> Fusion<'m> {
    pub(super) fn join_pipelines(&mut self, schedule: &mut Schedule<'m>) {
        // A pipeline ends only in a product without an epilogue, so the large ones choose first.
        self.join(schedule, true);
        self.join(schedule, false);
    }

    fn join(&mut self, schedule: &mut Schedule<'m>, only_large_pipelines: bool) {
        // Of two products that one kernel reads, the later one is still in cache.
        for position in (0..schedule.units.len()).rev() {
            let Some(Unit::Product(product)) = &schedule.units[position] else { continue };
            let Some(reader) = schedule.only_reader(product.result.id) else { continue };
            let Some(Unit::Kernel(group)) = &schedule.units[reader] else { continue };
            let second = continuation(schedule, product, group, reader);
            if only_large_pipelines && !second.as_ref().is_some_and(|it| saves_much(product, &it.1))
            {
                continue;
            }
            let Some(epilogue) = self.epilogue(product, group) else { continue };
            if second.is_none() && epilogue == Epilogue::Rows && !suits_whole_rows(product) {
                continue;
            }
            let (Some(Unit::Product(mut first)), Some(Unit::Kernel(group))) =
                (schedule.units[position].take(), schedule.units[reader].take())
            else {
                unreachable!("they were matched above");
            };
            first.plan.epilogue = epilogue;
            let (last, unit) = match second {
                Some((last, second)) => (last, Unit::Pipeline(first, group, second.into())),
                None => (reader, Unit::Epilogue(first, group)),
            };
            schedule.units[last] = Some(unit);
            (schedule.moved_to[position], schedule.moved_to[reader]) = (last, last);
        }
    }

    /// In what tiles a kernel can take a product's result, if in any.
    fn epilogue(&mut self, product: &Product<'m>, group: &Group<'m>) -> Option<Epilogue> {
        let (plan, rows) = (&product.plan, product.rows());
        let columns = size(&plan.columns);
        if !is_row_major([&plan.batch, &plan.rows, &plan.columns], |axis| axis.out)
            || columns < FEWEST_COLUMNS
            || group.fit.is_scalar
        {
            return None;
        }
        let ends_in_columns = group.fit.pointwise.as_ref().is_some_and(|loops| {
            loops.last() == Some(&columns) && loops.iter().product::<i64>() == rows * columns
        });
        if ends_in_columns && group.reads_in_step(product.result) {
            return Some(Epilogue::Tiles);
        }
        let stays = group.stages.iter().flat_map(|stage| &stage.nests).all(|(nest, loads)| {
            let mut of_tile = loads.iter().filter(|load| load.value == product.result.id);
            of_tile.all(|load| stays_in_row(&mut self.formulas, nest, load, rows))
        });
        (stays && group.fit.allows_rows(rows)).then_some(Epilogue::Rows)
    }
}

/// Whether keeping `first`'s result out of memory is worth more than an epilogue on `second`'s.
fn saves_much(first: &Product<'_>, second: &Product<'_>) -> bool {
    /// A smaller result stays in cache anyway.
    const FEWEST_BYTES: i64 = 4 << 20;
    const LEAST_RATIO: i64 = 4;
    let [between, out] = [first, second].map(|it| elements(it.result.ty()));
    first.rows() >= MANY_ROWS
        && between * element_bytes(first.result.ty()) >= FEWEST_BYTES
        && between >= LEAST_RATIO * out
}

fn suits_whole_rows(product: &Product<'_>) -> bool {
    let (plan, rows) = (&product.plan, product.rows());
    let operand_bytes = size(&plan.depth) * size(&plan.columns) * element_bytes(product.rhs.ty());
    rows >= MANY_ROWS || (rows >= FEWEST_WHOLE_ROWS && operand_bytes <= SMALL_OPERAND_BYTES)
}

/// The product, with its position, that alone consumes a kernel's result, row for row.
fn continuation<'m>(
    schedule: &Schedule<'m>,
    first: &Product<'m>,
    group: &Group<'m>,
    position: usize,
) -> Option<(usize, Product<'m>)> {
    let [transferred] = schedule.outputs(group, position)[..] else { return None };
    let last = schedule.only_reader(transferred.id)?;
    let Some(Unit::Product(second)) = &schedule.units[last] else { return None };
    let mut second = match [second.lhs, second.rhs].map(|operand| operand == transferred) {
        [true, false] => second.clone(),
        [false, true] => second.clone().exchanged(),
        _ => return None,
    };
    if !second.shifts[0].is_empty() {
        return None;
    }
    let plan = &mut second.plan;
    for axes in [&mut plan.batch, &mut plan.rows, &mut plan.depth] {
        axes.sort_by_key(|axis| -axis.lhs);
    }
    // The kernel rewrites the tile in place, which only its last stage may do.
    let rewriter = group.stages.last().filter(|stage| Some(stage.op) == transferred.op())?;
    let is_safe = matches!(&rewriter.nests[..], [(nest, _)] if nest.folds().next().is_none())
        && rewriter.reads_in_step(first.result);
    let fits = transferred.ty().element() == first.result.ty().element()
        && plan.element == first.plan.element
        && elements(transferred.ty()) == elements(first.result.ty())
        && is_row_major([&plan.batch, &plan.rows, &plan.depth], |axis| axis.lhs)
        && [size(&plan.batch), size(&plan.rows), size(&plan.depth)]
            == [&first.plan.batch, &first.plan.rows, &first.plan.columns].map(|axes| size(axes));
    // Deep products, such as a perceptron's, do better apart, each with its own blocking.
    let is_shallow = size(&first.plan.depth).max(size(&plan.columns)) <= MOST_PIPELINE_WIDTH;
    let pays = is_shallow && first.rows() >= FEWEST_WHOLE_ROWS;
    (is_safe && fits && pays && group.fit.allows_rows(first.rows())).then_some((last, second))
}
