//! Adds up long sums of floats in blocks, so that their error does not grow with their length.
//!
//! An accumulator takes the terms of one block. Then it moves into a total, and starts the next
//! block with what that addition rounded away. A running sum is the total plus the accumulator, so
//! one of terms that are not negative never falls.

use downhaul_dialects::arith::{self, CmpFPredicate};
use downhaul_dialects::{scf, stablehlo as hlo};
use downhaul_ir::{Builder, Type, ValueId, Values};

use super::scalar;
use super::values::Emitter;
use crate::cost::SUM_BLOCK;
use crate::formula::{Fold, Formula, Formulas, LoopKind, Node, ON_TRIP};
use crate::nests::Scheduled;

/// The state of a nest that has these is its accumulators, and then a total for each of `sums`.
pub struct Blocks {
    /// The loop that is cut, and how many of its trips make a block.
    pub number: usize,
    trips: i64,
    /// The positions of the accumulators that are sums.
    sums: Vec<usize>,
}

impl Blocks {
    pub fn of(scheduled: &Scheduled, formulas: &mut Formulas<'_>) -> Option<Self> {
        let (nest, mut inside) = (&scheduled.nest, 1);
        let folded = (0..nest.loops.len()).rev();
        let number = folded.filter(|&number| nest.loops[number].kind == LoopKind::Folded).find(
            |&number| {
                let trips = scheduled.trips(number).bounds()[1].max(1);
                let fits = trips.saturating_mul(inside) <= SUM_BLOCK;
                inside *= if fits { trips } else { 1 };
                !fits
            },
        )?;
        let accumulators =
            nest.folds().flat_map(|fold| (0..fold.targets.len()).map(move |at| (fold, at)));
        let sums = accumulators.enumerate().filter(|&(_, (fold, at))| is_sum(fold, at, formulas));
        let sums = Vec::from_iter(sums.map(|(position, _)| position));
        (!sums.is_empty()).then_some(Self { number, trips: SUM_BLOCK / inside, sums })
    }

    /// Adds the totals to the accumulators of `state`.
    pub fn start(&self, b: &mut Builder<'_>, state: &mut Values) {
        for &position in &self.sums {
            let ty = b.ty(state[position]);
            state.push(arith::Constant::float(b, -0.0, ty));
        }
    }

    /// What the accumulator at `position` stands for, given that it holds `value`.
    pub fn whole(
        &self,
        b: &mut Builder<'_>,
        state: &[ValueId],
        position: usize,
        value: ValueId,
    ) -> ValueId {
        match self.sums.iter().position(|&sum| sum == position) {
            Some(sum) => arith::AddF::build(b, state[state.len() - self.sums.len() + sum], value),
            None => value,
        }
    }

    pub fn end_block(&self, b: &mut Builder<'_>, mut state: Values) -> Values {
        for (&position, total) in self.sums.iter().zip(state.len() - self.sums.len()..) {
            (state[total], state[position]) = two_sum(b, state[total], state[position]);
        }
        state
    }
}

/// Whether accumulator `at` of a fold only ever has floats added to it, and feeds no other.
fn is_sum(fold: &Fold, at: usize, formulas: &mut Formulas<'_>) -> bool {
    let accumulator = formulas.node(Formula::Accumulator(fold.targets[at]));
    let Formula::Apply(op, operands) = formulas.formula(fold.next[at]) else { return false };
    let mut varying =
        operands.iter().filter(|&&operand| formulas.dependencies(operand) & ON_TRIP != 0);
    let others = fold.next.iter().enumerate().filter(|other| other.0 != at).map(|other| *other.1);
    formulas.module.op(*op).is::<hlo::Add>()
        && [Type::F32, Type::F64].contains(&formulas.ty(accumulator))
        && (varying.next(), varying.next()) == (Some(&accumulator), None)
        && !formulas.reachable(others).contains(&accumulator)
}

/// A rounded sum and its error. Where that is zero or the sum is not finite,
/// the error is -0, which changes no number.
fn two_sum(b: &mut Builder<'_>, x: ValueId, y: ValueId) -> (ValueId, ValueId) {
    let ((sum, error), ty) = (scalar::sum_and_error(b, x, y), b.ty(x));
    let none = arith::Constant::float(b, -0.0, ty);
    let counts = arith::CmpF::build(b, error, none, CmpFPredicate::One);
    (sum, arith::Select::build(b, counts, error, none))
}

impl Emitter<'_, '_, '_> {
    /// Like [`Self::for_loop`] from zero to `end`, with a loop around it that ends each block.
    pub(super) fn for_each_block(
        &mut self,
        blocks: &Blocks,
        counter: Node,
        (end, step): (ValueId, i64),
        state: &[ValueId],
        body: impl FnOnce(&mut Self, ValueId, Values) -> Values,
    ) -> Values {
        let [zero, length] = [0, blocks.trips * step].map(|bound| self.index_constant(bound));
        let mut types = self.b.types(state);
        types.insert(0, Type::INDEX);
        let region = self.region(&types, 0, |this, arguments| {
            let next = arith::AddI::build(this.b, arguments[0], length);
            let range = [arguments[0], arith::MinSI::build(this.b, next, end)];
            let state = this.for_loop(counter, 0, range, step, &arguments[1..], body);
            blocks.end_block(this.b, state)
        });
        let op = scf::For::build(self.b, zero, end, length, state, region);
        self.b.results(op)
    }
}
