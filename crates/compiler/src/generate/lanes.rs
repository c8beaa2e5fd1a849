//! Chooses the width of the lanes that hold indices. 32 bits are twice as fast, and nearly always do.

use downhaul_dialects::arith::{self, CmpIPredicate};
use downhaul_dialects::scf;
use downhaul_ir::{Extent, Extents, Type, Values};

use super::values::Emitter;
use crate::nests::Scheduled;

/// Sums of indices below this stay within 32 bits.
const SMALL: i64 = 1 << 30;

impl Emitter<'_, '_, '_> {
    /// Emits `body`, which runs these nests. If open sizes decide the width, it does so for both.
    pub(super) fn with_lane_indices(&mut self, nests: &[Scheduled], body: impl Fn(&mut Self)) {
        let needs_them = |scheduled: &&Scheduled| {
            let vector = scheduled.vector;
            vector.is_some_and(|(number, _)| {
                self.formulas.has_lanes_of_indices(&scheduled.nest, number)
            })
        };
        let indices = nests
            .iter()
            .filter(needs_them)
            .flat_map(|scheduled| self.formulas.index_bounds(&scheduled.nest));
        let reach = |terms: &Extents, end: usize| {
            terms.iter().fold(0i64, |sum, term| sum.saturating_add(term.bounds()[end]))
        };
        let doubtful = Vec::from_iter(indices.filter(|terms| reach(terms, 1) >= SMALL));
        if doubtful.is_empty() || doubtful.iter().any(|terms| reach(terms, 0) >= SMALL) {
            self.lane_index = if doubtful.is_empty() { Type::I32 } else { Type::I64 };
            return body(self);
        }
        let mut greatest = self.index_constant(0);
        for terms in doubtful {
            let sum = self.index_constant(terms.iter().sum::<Extent>());
            greatest = arith::MaxSI::build(self.b, greatest, sum);
        }
        let limit = self.index_constant(SMALL);
        let is_small = arith::CmpI::build(self.b, greatest, limit, CmpIPredicate::Slt);
        let [narrow, wide] = [Type::I32, Type::I64].map(|ty| {
            self.lane_index = ty;
            self.fenced(|this| {
                body(this);
                Values::new()
            })
        });
        scf::If::build(self.b, is_small, narrow, wide);
    }
}
