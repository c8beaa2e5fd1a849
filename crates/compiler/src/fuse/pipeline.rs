//! Joins cube work with the vector work around it, so that tiles pass from one to the other in
//! cache: a kernel becomes the epilogue of the product that only it reads, and a second product of
//! its rows, as in attention, completes a pipeline.

use std::cmp::Reverse;

use downhaul_dialects::routine::{Epilogue, trips};
use downhaul_ir::Extent;

use super::Fusion;
use super::fit::stays_in_row;
use super::group::{Group, Sequence, Unit};
use super::product::{Product, is_row_major};

use crate::cost::fusion::FEWEST_IN_A_VECTOR;

impl<'m> Fusion<'m> {
    pub(super) fn join_pipelines(&mut self, sequence: &mut Sequence<'m>) {
        // A pipeline ends only in a product without an epilogue, so those that gain more go first.
        self.join(sequence, true);
        self.join(sequence, false);
    }

    fn join(&mut self, sequence: &mut Sequence<'m>, only_better_pipelines: bool) {
        let target = &self.options.target;
        // Of two products that one kernel reads, the later one is still in cache.
        for position in (0..sequence.units.len()).rev() {
            let Some(Unit::Product(product)) = &sequence.units[position] else { continue };
            let Some(reader) = sequence.only_reader(product.result.id) else { continue };
            let Some(Unit::Kernel(group)) = &sequence.units[reader] else { continue };
            let second = continuation(sequence, product, group, reader).filter(|(_, second)| {
                let [first, second] = [product, second].map(Product::matrices);
                let rival = first.epilogue_gain(target) + second.epilogue_gain(target);
                first
                    .pipeline_gain(&second, target)
                    .is_some_and(|gain| !only_better_pipelines || gain > rival)
            });
            if only_better_pipelines && second.is_none() {
                continue;
            }
            let Some(epilogue) = self.epilogue(product, group) else { continue };
            // Without columns there is no tile, but the kernel may still have a result for each row.
            let has_tiles = trips(&product.contraction.columns).is_at_least(1);
            if second.is_none()
                && epilogue == Epilogue::Rows
                && !(has_tiles && product.matrices().suits_whole_rows(target))
            {
                continue;
            }
            let (Some(Unit::Product(mut first)), Some(Unit::Kernel(group))) =
                (sequence.units[position].take(), sequence.units[reader].take())
            else {
                unreachable!("they were matched above");
            };
            first.contraction.epilogue = Some(epilogue);
            let (last, unit) = match second {
                Some((last, second)) => (last, Unit::Pipeline(first, group, second.into())),
                None => (reader, Unit::Epilogue(first, group)),
            };
            sequence.units[last] = Some(unit);
            (sequence.moved_to[position], sequence.moved_to[reader]) = (last, last);
        }
    }

    /// In what tiles a kernel can take a product's result, if in any.
    fn epilogue(&mut self, product: &Product<'m>, group: &Group<'m>) -> Option<Epilogue> {
        let (contraction, rows) = (&product.contraction, product.rows());
        let columns = trips(&contraction.columns);
        if !is_row_major([&contraction.batch, &contraction.rows, &contraction.columns], |axis| {
            axis.out
        }) || columns.is_below(FEWEST_IN_A_VECTOR)
            || group.fit.is_scalar
        {
            return None;
        }
        let ends_in_columns = group.fit.pointwise.as_ref().is_some_and(|loops| {
            loops.last() == Some(&columns) && loops.iter().product::<Extent>() == rows * columns
        });
        if ends_in_columns && group.reads_in_step(product.result) {
            return Some(Epilogue::Tiles);
        }
        let stays = group.roots.iter().flat_map(|root| &root.nests).all(|(nest, loads)| {
            let mut of_tile = loads.iter().filter(|load| load.value == product.result.id);
            of_tile.all(|load| stays_in_row(&mut self.formulas, nest, load, rows))
        });
        (stays && group.fit.allows_rows(rows)).then_some(Epilogue::Rows)
    }
}

/// The product, with its position, that alone consumes a kernel's result, row for row.
fn continuation<'m>(
    sequence: &Sequence<'m>,
    first: &Product<'m>,
    group: &Group<'m>,
    position: usize,
) -> Option<(usize, Product<'m>)> {
    let [transferred] = sequence.outputs(group, position)[..] else { return None };
    let last = sequence.only_reader(transferred.id)?;
    let Some(Unit::Product(second)) = &sequence.units[last] else { return None };
    let mut second = match [second.lhs, second.rhs].map(|operand| operand == transferred) {
        [true, false] => second.clone(),
        [false, true] => second.clone().exchanged(),
        _ => return None,
    };
    if !second.slice_starts[0].is_empty() || first.needs_panels() || second.needs_panels() {
        return None;
    }
    let contraction = &mut second.contraction;
    for axes in [&mut contraction.batch, &mut contraction.rows, &mut contraction.depth] {
        axes.sort_by_key(|axis| Reverse(axis.lhs.magnitude()));
    }
    // The kernel rewrites the tile in place, which only its last root may do.
    let rewriter = group.roots.last().filter(|root| Some(root.op) == transferred.op())?;
    let is_safe = matches!(&rewriter.nests[..], [(nest, _)] if nest.folds().next().is_none())
        && rewriter.reads_in_step(first.result);
    let fits = transferred.ty().element() == first.result.ty().element()
        && contraction.element == first.contraction.element
        && transferred.ty().count() == first.result.ty().count()
        && is_row_major([&contraction.batch, &contraction.rows, &contraction.depth], |axis| {
            axis.lhs
        })
        && [trips(&contraction.batch), trips(&contraction.rows), trips(&contraction.depth)]
            == [&first.contraction.batch, &first.contraction.rows, &first.contraction.columns]
                .map(trips);
    (is_safe && fits && group.fit.allows_rows(first.rows())).then_some((last, second))
}
