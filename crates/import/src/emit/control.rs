//! Branches and loops. What a loop carries keeps its type from one trip to the next.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::Type;

use super::{Emitter, Term, ids, tensor_type};
use crate::error::{Outcome, ensure, refuse};

/// What one trip of a loop hands on.
pub struct Trip<'e> {
    pub state: Vec<Term<'e>>,
    /// Values that are collected from every trip, along a new first axis.
    pub rows: Vec<Term<'e>>,
}

impl Emitter {
    /// Runs `body` `trips` times, and gives it the trip's number, an i64, and the state.
    pub fn repeat<'e>(
        &'e self,
        trips: i64,
        state: &[Term<'e>],
        body: impl FnOnce(Term<'e>, &[Term<'e>]) -> Outcome<Trip<'e>>,
    ) -> Outcome<Trip<'e>> {
        self.iterate(Some(trips), state, |step, _| step.below(trips as f64), body)
    }

    /// Runs `body` while `goes_on`. Rows can be collected only if the number of `trips` is known.
    pub fn iterate<'e>(
        &'e self,
        trips: Option<i64>,
        state: &[Term<'e>],
        goes_on: impl FnOnce(Term<'e>, &[Term<'e>]) -> Outcome<Term<'e>>,
        body: impl FnOnce(Term<'e>, &[Term<'e>]) -> Outcome<Trip<'e>>,
    ) -> Outcome<Trip<'e>> {
        let types = |terms: &[Term<'_>]| Vec::from_iter(terms.iter().map(|term| term.ty));
        let mut initial = [&[self.scalar(0.0, Type::I64)?], state].concat();
        let mut stacks = Vec::new();
        let body = self.region(&types(&initial), |carried| {
            let (step, Trip { state: next, rows }) = (carried[0], body(carried[0], &carried[1..])?);
            let (before, after) = (types(state), types(&next));
            ensure!(before == after, "its state changes from {before:?} to {after:?}");
            let mut yielded = [vec![step.plus(1.0)?], next].concat();
            for row in rows {
                let Some(trips) = trips else {
                    refuse!("the shape of its result depends on how often it runs")
                };
                let ty = tensor_type(&[&[trips], row.shape()].concat(), row.element())?;
                let stack = self.module.borrow_mut().add_argument(self.block.get(), ty);
                let stack = self.term(stack);
                yielded.push(if trips == 0 { stack } else { stack.with_row(step, row)? });
                stacks.push(ty);
            }
            Ok(yielded)
        })?;
        for ty in stacks {
            initial.push(self.full(ty.shape(), 0.0, ty.element())?);
        }
        let test = |carried: &[Term<'e>]| Ok(vec![goes_on(carried[0], &carried[1..])?]);
        let test = self.region(&types(&initial), test)?;
        let finals = self.many(hlo::While::state(&ids(&initial), test, body))?;
        let (state, rows) = finals[1..].split_at(state.len());
        Ok(Trip { state: state.into(), rows: rows.into() })
    }

    /// The results of `branch(truth)`, for the truth of a Boolean with one element.
    pub fn choose<'e>(
        &'e self,
        condition: Term<'e>,
        branch: impl Fn(bool) -> Outcome<Vec<Term<'e>>>,
    ) -> Outcome<Vec<Term<'e>>> {
        let condition = condition.reshape(&[])?;
        if let Some(truth) = condition.truth()? {
            return branch(truth);
        }
        let [yes, no] = [true, false].map(|truth| self.region(&[], |_| branch(truth)));
        self.many(hlo::If::state(condition.id, yes?, no?))
    }
}

impl Term<'_> {
    /// The value of a Boolean with one element, unless it depends on an argument.
    pub fn truth(self) -> Outcome<Option<bool>> {
        let is_flag = self.element() == Type::I1 && self.count() == 1;
        ensure!(is_flag, "expected one Boolean, found {}", self.ty);
        Ok(self.known()?.map(|value| value.bits(0) != 0))
    }
}
