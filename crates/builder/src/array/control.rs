//! Branches and loops. What a loop carries keeps its type from one trip to the next.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::Type;

use super::{Array, ids};
use crate::invalid::{ensure, refuse};
use crate::{Emitter, Invalid};

/// What one trip of a loop hands on.
pub struct Trip<'e, E> {
    pub state: Vec<Array<'e, E>>,
    /// Values that are collected from every trip, along a new first axis.
    pub rows: Vec<Array<'e, E>>,
}

impl<'e, E: From<Invalid>> Emitter<'e, E> {
    /// Runs `body` `trips` times, and gives it the trip's number, an i64, and the state.
    pub fn repeat(
        self,
        trips: i64,
        state: &[Array<'e, E>],
        body: impl FnOnce(Array<'e, E>, &[Array<'e, E>]) -> Result<Trip<'e, E>, E>,
    ) -> Result<Trip<'e, E>, E> {
        self.iterate(Some(trips), state, |step, _| step.below(trips as f64), body)
    }

    /// Runs `body` while `goes_on`. Rows can be collected only if the number of `trips` is known.
    pub fn iterate(
        self,
        trips: Option<i64>,
        state: &[Array<'e, E>],
        goes_on: impl FnOnce(Array<'e, E>, &[Array<'e, E>]) -> Result<Array<'e, E>, E>,
        body: impl FnOnce(Array<'e, E>, &[Array<'e, E>]) -> Result<Trip<'e, E>, E>,
    ) -> Result<Trip<'e, E>, E> {
        let types = |arrays: &[Array<'e, E>]| Vec::from_iter(arrays.iter().map(|array| array.ty));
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
                let ty = self.tensor_type(&[&[trips], row.shape()].concat(), row.element())?;
                let stack = self.edit(|b| {
                    let body = b.block;
                    b.add_argument(body, ty)
                });
                let stack = self.array(stack);
                yielded.push(if trips == 0 { stack } else { stack.with_row(step, row)? });
                stacks.push(ty);
            }
            Ok(yielded)
        })?;
        for ty in stacks {
            initial.push(self.full(ty.shape(), 0.0, ty.element())?);
        }
        let test = |carried: &[Array<'e, E>]| Ok(vec![goes_on(carried[0], &carried[1..])?]);
        let test = self.region(&types(&initial), test)?;
        let finals = self.many(hlo::While::state(&ids(&initial), test, body))?;
        let (state, rows) = finals[1..].split_at(state.len());
        Ok(Trip { state: state.into(), rows: rows.into() })
    }

    /// The results of `branch(truth)`, for the truth of a Boolean with one element.
    pub fn choose(
        self,
        condition: Array<'e, E>,
        branch: impl Fn(bool) -> Result<Vec<Array<'e, E>>, E>,
    ) -> Result<Vec<Array<'e, E>>, E> {
        let condition = condition.reshape(&[])?;
        if let Some(truth) = condition.truth()? {
            return branch(truth);
        }
        self.branch(condition, || branch(true), || branch(false))
    }

    /// The results of `yes` if a scalar `condition` holds when the program runs, or else of `no`.
    pub fn branch(
        self,
        condition: Array<'e, E>,
        yes: impl FnOnce() -> Result<Vec<Array<'e, E>>, E>,
        no: impl FnOnce() -> Result<Vec<Array<'e, E>>, E>,
    ) -> Result<Vec<Array<'e, E>>, E> {
        let (yes, no) = (self.region(&[], |_| yes()), self.region(&[], |_| no()));
        self.many(hlo::If::state(condition.id, yes?, no?))
    }
}

impl<E: From<Invalid>> Array<'_, E> {
    /// The value of a Boolean with one element, unless it depends on an argument.
    pub fn truth(self) -> Result<Option<bool>, E> {
        let is_flag = self.element() == Type::I1 && self.count() == 1;
        ensure!(is_flag, "expected one Boolean, found {}", self.ty);
        Ok(self.known()?.map(|value| value.bits(0) != 0))
    }
}
