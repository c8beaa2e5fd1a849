//! Packs an operand once, if it reaches the cube core before a loop. The panels are an ordinary
//! tensor, which the product reads in the operand's place.

use downhaul_dialects::downhaul::Launch;
use downhaul_dialects::routine::{Contract, Pack, Panels, Side};
use downhaul_dialects::stablehlo::While;
use downhaul_ir::{BlockId, Builder, Extent, OpId, OpState, Type, ValueId, Values};
use downhaul_runtime::{Operand, Prepacked};
use foldhash::HashMap;

use super::Outliner;
use crate::analysis::loops::invariant_loops;
use crate::analysis::loops::trip_count;
use crate::cost::elements;
use crate::cost::fusion::TRIPS_THAT_REPAY_PACKING;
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
        let mut inputs = self.in_memory(b, [product.lhs, product.rhs]);
        for (operand, side, source) in
            [(Operand::Rhs, Side::Rhs, product.rhs), (Operand::Lhs, Side::Lhs, product.lhs)]
        {
            let loops: Vec<While<'_>> =
                invariant_loops(product.arrivals[operand as usize], product.dot)
                    .filter_map(|op| op.get())
                    .collect();
            let trips =
                loops.iter().map(|&repeat| trip_count(repeat).unwrap_or(TRIPS_THAT_REPAY_PACKING));
            let target = self.fusion.options.target;
            if trips.fold(1, i64::saturating_mul) >= TRIPS_THAT_REPAY_PACKING
                && self.fusion.options.allows(&PACK_BEFORE_LOOPS)
                && product.slice_starts[operand as usize].is_empty()
                && let Some(outermost) = loops.last()
                && !product.contraction.is_open()
                && let contraction =
                    routines::contraction(&product.contraction, &mut Extent::estimate)
                && let Some(prepacked) = Prepacked::if_faster(&contraction, operand, target)
                && prepacked.elements() as i64 <= MOST_GROWTH * elements(source.ty())
            {
                let panels = Panels { operand: side, elements: prepacked.elements() as i64 };
                let input = &mut inputs[operand as usize];
                let key = (outermost.id, *input, prepacked);
                *input = *self.packings.panels.entry(key).or_insert_with(|| {
                    let mut b = Builder::new(b, self.packings.blocks[&outermost.id]);
                    b.location = product.dot.location();
                    let ty = Type::tensor(&[panels.elements], source.ty().element());
                    let routine = self
                        .routines
                        .add(Pack::state("", &product.contraction, &panels), b.location);
                    b.create_value(Launch::of_routine(&routine, &[*input], &[ty]))
                });
                return (Contract::state("", &product.contraction, Some(&panels)), inputs);
            }
        }
        (Contract::state("", &product.contraction, None), inputs)
    }
}
