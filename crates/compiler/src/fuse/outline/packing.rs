//! Packs an operand of bytes, and any that reaches the cube core before a loop. The panels are an
//! ordinary tensor, which the product reads in the operand's place.

use downhaul_dialects::downhaul::Launch;
use downhaul_dialects::routine::{Contract, Pack, Panels, Side};
use downhaul_dialects::stablehlo::While;
use downhaul_ir::{BlockId, Builder, OpId, OpState, ValueId, Values};
use downhaul_runtime::{Operand, Prepacked, Storage};
use foldhash::HashMap;

use super::Outliner;
use crate::analysis::loops::invariant_loops;
use crate::analysis::loops::trip_count;
use crate::cost::fusion::TRIPS_THAT_REPAY_PACKING;
use crate::cost::{elements, guess};
use crate::fuse::PACK_BEFORE_LOOPS;
use crate::fuse::product::Product;
use crate::routines;

/// The panels of a broadcast or a sliding window would be many times the size of their source.
const MOST_GROWTH: i64 = 2;

#[derive(Default)]
pub struct Packings {
    /// The new block that each piece of control flow goes to, once its regions are written.
    pub blocks: HashMap<OpId, BlockId>,
    panels: HashMap<(OpId, ValueId, Prepacked), ValueId>,
}

impl<'m> Outliner<'m> {
    /// The routine for a product, and its inputs in memory.
    pub(super) fn contraction(
        &mut self,
        b: &mut Builder<'_>,
        product: &Product<'m>,
    ) -> (OpState, Values) {
        let read = [product.lhs, product.rhs].into_iter().chain(product.groups.clone());
        let mut inputs = self.in_memory(b, read);
        if product.panels.is_some() {
            return (Contract::state("", &product.contraction, product.panels), inputs);
        }
        let mut sides = [(Operand::Rhs, Side::Rhs), (Operand::Lhs, Side::Lhs)].into_iter();
        let found = sides.find_map(|(operand, side)| Some((side, self.packing(product, operand)?)));
        let Some((side, (prepacked, before))) = found else {
            return (Contract::state("", &product.contraction, None), inputs);
        };
        let panels = Panels::plain(side, prepacked.elements() as i64);
        let input = &mut inputs[side as usize];
        let key = (before.unwrap_or(product.dot.id), *input, prepacked);
        *input = *self.packings.panels.entry(key).or_insert_with(|| {
            let block = before.map_or(b.block, |outermost| self.packings.blocks[&outermost]);
            let mut b = Builder::new(b, block);
            b.location = product.dot.location();
            let routine =
                self.routines.add(Pack::state("", &product.contraction, &panels), b.location);
            b.create_value(Launch::of_routine(
                &routine,
                &[*input],
                &[panels.ty(product.contraction.element)],
            ))
        });
        (Contract::state("", &product.contraction, Some(&panels)), inputs)
    }

    /// How an operand is packed, if it is, and before which loop.
    fn packing(
        &self,
        product: &Product<'m>,
        operand: Operand,
    ) -> Option<(Prepacked, Option<OpId>)> {
        let loops = invariant_loops(product.arrivals[operand as usize], product.dot);
        let loops: Vec<While<'_>> = loops.filter_map(|op| op.get()).collect();
        let is_hoistable = self.fusion.options.allows(&PACK_BEFORE_LOOPS)
            && product.slice_starts[operand as usize].is_empty()
            && !product.contraction.is_open();
        let before = loops.last().filter(|_| is_hoistable).map(|outermost| outermost.id);
        let contraction = routines::contraction(&product.contraction, &mut guess);
        if product.needs_panels() {
            return Some((Prepacked { contraction, operand, storage: Storage::Plain }, before));
        }
        let trips =
            loops.iter().map(|&repeat| trip_count(repeat).unwrap_or(TRIPS_THAT_REPAY_PACKING));
        before.filter(|_| trips.fold(1, i64::saturating_mul) >= TRIPS_THAT_REPAY_PACKING)?;
        let prepacked = Prepacked::if_faster(&contraction, operand, self.fusion.options.target)?;
        let source = [product.lhs, product.rhs][operand as usize];
        (prepacked.elements() as i64 <= MOST_GROWTH * elements(source.ty()))
            .then_some((prepacked, before))
    }
}
