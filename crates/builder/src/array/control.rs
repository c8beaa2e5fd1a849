//! Branches and loops. A size may differ between branches, and from one trip to the next.

use downhaul_dialects::downhaul::bound_by;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Extent, Extents, RegionId, Type};

use super::{Array, ids};
use crate::invalid::{ensure, refuse};
use crate::{Emitter, Invalid};

/// What one trip of a loop hands on.
pub struct Trip<'e, E> {
    pub state: Vec<Array<'e, E>>,
    /// Values that are collected from every trip, along a new first axis.
    pub rows: Vec<Array<'e, E>>,
}

type Test<'f, 'e, E> = dyn FnOnce(Array<'e, E>, &[Array<'e, E>]) -> Result<Array<'e, E>, E> + 'f;
type Body<'f, 'e, E> = dyn FnMut(Array<'e, E>, &[Array<'e, E>]) -> Result<Trip<'e, E>, E> + 'f;

impl<'e, E: From<Invalid>> Emitter<'e, E> {
    /// Runs `body` `trips` times, and gives it the trip's number, an i64, and the state.
    pub fn repeat(
        self,
        trips: impl Into<Extent>,
        state: &[Array<'e, E>],
        mut body: impl FnMut(Array<'e, E>, &[Array<'e, E>]) -> Result<Trip<'e, E>, E>,
    ) -> Result<Trip<'e, E>, E> {
        let trips = trips.into();
        self.build_loop(Some(trips), state, Box::new(|step, _| step.below(trips)), &mut body)
    }

    /// Runs `body` while `goes_on`. Unless the number of `trips` is given, the rows grow with each.
    /// `body` is built again whenever a size of the state turns out to change.
    pub fn iterate(
        self,
        trips: Option<Extent>,
        state: &[Array<'e, E>],
        goes_on: impl FnOnce(Array<'e, E>, &[Array<'e, E>]) -> Result<Array<'e, E>, E>,
        mut body: impl FnMut(Array<'e, E>, &[Array<'e, E>]) -> Result<Trip<'e, E>, E>,
    ) -> Result<Trip<'e, E>, E> {
        self.build_loop(trips, state, Box::new(goes_on), &mut body)
    }

    /// It is long, so it is not generic over the closures of its many callers.
    fn build_loop(
        self,
        trips: Option<Extent>,
        state: &[Array<'e, E>],
        goes_on: Box<Test<'_, 'e, E>>,
        body: &mut Body<'_, 'e, E>,
    ) -> Result<Trip<'e, E>, E> {
        let mut initial = [&[self.scalar(0.0, Type::I64)?], state].concat();
        let mut carried = types(&initial);
        let (region, step, next) = loop {
            let (region, (step, next)) = self.open_region(&carried, |given| {
                Ok((given[0], body(given[0], &pinned(&given[1..])?)?))
            })?;
            let Some(joined) = either(&carried[1..], &types(&next.state)) else {
                refuse!("its state changes from {:?} to {:?}", types(state), types(&next.state))
            };
            if joined == carried[1..] {
                break (region, step, next);
            }
            carried.splice(1.., joined);
        };
        let region = self.close_region(region, |block| {
            let mut yielded =
                [vec![step.plus(1.0)?], loosened(&next.state, &carried[1..])?].concat();
            for &row in &next.rows {
                let ty = self.stack_type(trips, row, region);
                let stack = self.array(self.edit(|b| b.add_argument(block, ty)));
                yielded.push(match trips {
                    Some(Extent::ZERO) => stack,
                    Some(_) if ty.is_sized() => stack.with_row(step, row)?,
                    _ => stack.pinned()?.with_last_row(row)?.loosened(ty)?,
                });
            }
            carried.extend(types(&yielded[carried.len()..]));
            Ok(yielded)
        })?;
        for ty in &carried[initial.len()..] {
            let shape = ty.extents().iter().map(|&size| match size {
                Extent::UNKNOWN => Extent::ZERO,
                _ => size,
            });
            initial.push(self.full(&Extents::from_iter(shape), 0.0, ty.element())?);
        }
        let test =
            self.region(&carried, |given| Ok(vec![goes_on(given[0], &pinned(&given[1..])?)?]))?;
        let finals =
            self.many(hlo::While::state(&ids(&loosened(&initial, &carried)?), test, region))?;
        let mut state = pinned(&finals[1..])?;
        Ok(Trip { rows: state.split_off(next.state.len()), state })
    }

    /// The results of `yes` if a scalar `condition` holds when the program runs, or else of `no`.
    pub fn branch(
        self,
        condition: Array<'e, E>,
        yes: impl FnOnce() -> Result<Vec<Array<'e, E>>, E>,
        no: impl FnOnce() -> Result<Vec<Array<'e, E>>, E>,
    ) -> Result<Vec<Array<'e, E>>, E> {
        let (yes, no) = (self.open_region(&[], |_| yes()), self.open_region(&[], |_| no()));
        let (yes, no) = (yes?, no?);
        let joined = either(&types(&yes.1), &types(&no.1));
        // Where the types have nothing in common, the op's own constraint says so.
        let [yes, no] = [yes, no].map(|(region, results)| {
            self.close_region(region, |_| {
                loosened(&results, joined.as_deref().unwrap_or(&types(&results)))
            })
        });
        pinned(&self.many(hlo::If::state(condition.id, yes?, no?))?)
    }

    /// What holds the rows. If a size of theirs is bound in the loop's `body`, it has to grow with
    /// each, as it does when the number of trips is not known.
    fn stack_type(self, trips: Option<Extent>, row: Array<'e, E>, body: RegionId) -> Type {
        let bound = self.edit(|b| Vec::from_iter(b.region(body).entry().ops().flat_map(bound_by)));
        let is_inside = |size: Extent| {
            size.symbols().iter().any(|&symbol| bound.contains(&Extent::symbol(symbol)))
        };
        let outside = |&size: &Extent| if is_inside(size) { Extent::UNKNOWN } else { size };
        let mut shape = Extents::from_iter(row.extents().iter().map(outside));
        let count = trips.filter(|_| !shape.contains(&Extent::UNKNOWN));
        shape.insert(0, count.unwrap_or(Extent::UNKNOWN));
        Type::sized(&shape, row.element())
    }
}

impl<E: From<Invalid>> Array<'_, E> {
    /// The value of a Boolean with one element, if it is the same in every run.
    pub fn truth(self) -> Result<Option<bool>, E> {
        let is_flag = self.element() == Type::I1 && self.count() == 1;
        ensure!(is_flag, "expected one Boolean, found {}", self.ty);
        Ok(self.held()?.and_then(|held| held[0]?.known()).map(|truth| truth != 0))
    }

    /// These rows and one more. Unless there are none yet, they must have its size.
    fn with_last_row(self, row: Self) -> Result<Self, E> {
        let (count, problem) =
            (self.extents()[0], || "the rows that it collects differ in size".into());
        for (&old, &new) in self.extents()[1..].iter().zip(row.extents()) {
            self.e.agree(count * old, count * new, problem)?;
        }
        let rows = self.reshape(&[&[count], row.extents()].concat())?;
        Self::concat(&[rows, row.unsqueeze(&[0])?], 0)
    }
}

fn types<E>(arrays: &[Array<'_, E>]) -> Vec<Type> {
    arrays.iter().map(|array| array.ty).collect()
}

/// The types with a `?` wherever their sizes differ, unless they differ in more.
fn either(a: &[Type], b: &[Type]) -> Option<Vec<Type>> {
    let join = |(&a, &b): (&Type, &Type)| {
        let sizes = a.extents().iter().zip(b.extents());
        let shape: Extents =
            sizes.map(|(&a, &b)| if a == b { a } else { Extent::UNKNOWN }).collect();
        let are_alike = a.element() == b.element() && a.rank() == b.rank();
        are_alike.then(|| if a == b { a } else { Type::sized(&shape, a.element()) })
    };
    (a.len() == b.len()).then(|| a.iter().zip(b).map(join).collect())?
}

fn loosened<'e, E: From<Invalid>>(
    arrays: &[Array<'e, E>],
    types: &[Type],
) -> Result<Vec<Array<'e, E>>, E> {
    arrays.iter().zip(types).map(|(array, &ty)| array.loosened(ty)).collect()
}

fn pinned<'e, E: From<Invalid>>(arrays: &[Array<'e, E>]) -> Result<Vec<Array<'e, E>>, E> {
    arrays.iter().map(|array| array.pinned()).collect()
}
