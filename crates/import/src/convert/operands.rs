//! Reads the operands that decide shapes.
//!
//! Each of their numbers is a constant, follows from open sizes, or depends on data. A size may be
//! any of these, but a rank has to be a constant.

use downhaul_dialects::downhaul::Relation;
use downhaul_ir::{Dense, Extent, Extents};

use super::Call;
use super::params::LIMIT;
use crate::Fault;
use crate::emit::Array;
use crate::error::{Outcome, ensure, refuse};

impl<'a> Call<'a> {
    /// The sizes in an operand, if it is given. The run fails if one is negative.
    pub(crate) fn sizes(&self, port: usize) -> Outcome<Option<Extents>> {
        let Some(operand) = self.optional(port) else { return Ok(None) };
        let what = format!("a size in operand {port}");
        let sizes = self.measured(port, "sizes", |number| number.measure(&what))?;
        for &size in &sizes[..] {
            operand.e.expect(0, Relation::AtMost, size, || format!("{what} is {{1}}"))?;
        }
        Ok(Some(sizes))
    }

    /// The one size in an operand, if it is given.
    pub(crate) fn size(&self, port: usize) -> Outcome<Option<Extent>> {
        let Some(operand) = self.optional(port) else { return Ok(None) };
        let (what, one) = (format!("the size in operand {port}"), operand.only()?);
        let size = self.once("size", operand, || operand.e.sizes(&[one.measure(&what)?]))?;
        let size = size.measure(&what)?;
        operand.e.expect(0, Relation::AtMost, size, || format!("{what} is {{1}}"))?;
        Ok(Some(size))
    }

    /// The numbers of either sign in an operand, if it is given.
    pub(crate) fn amounts(&self, port: usize) -> Outcome<Option<Extents>> {
        let what = format!("a number in operand {port}");
        let measure = |_| self.measured(port, "amounts", |number| number.measure_signed(&what));
        self.optional(port).map(measure).transpose()
    }

    /// Each integer of `numbers`, which are few, unless it depends on data.
    pub(crate) fn held(&self, numbers: Array<'_>) -> Outcome<Vec<Option<Extent>>> {
        ensure!(numbers.element().is_integer(), "expected integers, found {}", numbers.ty);
        if let Some(known) = numbers.known()? {
            return Ok(known.ints().map(|number| Some(number.into())).collect());
        }
        let Some(held) = numbers.held()? else {
            refuse!("{} decides a shape, so it needs a fixed size of at most 64", numbers.ty)
        };
        Ok(held.into_iter().map(|number| Some(self.simplified(number?))).collect())
    }

    /// The value of an operand that must be a constant, if it is given.
    pub(crate) fn known(&self, port: usize) -> Outcome<Option<Dense>> {
        let value = |operand: Array<'_>| operand.known()?.ok_or(Fault::DataDependent(port));
        self.optional(port).map(value).transpose()
    }

    /// Whether an operand is given, and is not a constant.
    pub(crate) fn is_variable(&self, port: usize) -> Outcome<bool> {
        self.optional(port).map_or(Ok(false), |operand| Ok(operand.known()?.is_none()))
    }

    /// The integers of an operand that must be a constant, if it is given. They fit in 32 bits.
    pub(crate) fn known_ints(&self, port: usize) -> Outcome<Option<Vec<i64>>> {
        let Some(dense) = self.known(port)? else { return Ok(None) };
        let ty = dense.ty();
        ensure!(ty.element().is_integer(), "operand {port}: expected integers, found {ty}");
        dense.ints().try_for_each(|number| check_width(port, number))?;
        Ok(Some(dense.ints().collect()))
    }

    /// An operand that must be given, as `get` reads it.
    pub(crate) fn given<T>(
        &self,
        port: usize,
        get: impl FnOnce(&Self, usize) -> Outcome<Option<T>>,
    ) -> Outcome<T> {
        get(self, port)?.ok_or(Fault::MissingOperand { port, producer: None })
    }

    /// `extent` without the cases that the checks so far rule out.
    pub(crate) fn simplified(&self, extent: Extent) -> Extent {
        self.conversion.output.simplified(extent)
    }

    /// What `work` makes of `source`, or has made of it before under the name `step`. Nodes that
    /// read the same size from data so get the same symbol.
    pub(crate) fn once(
        &self,
        step: &'static str,
        source: Array<'_>,
        work: impl FnOnce() -> Outcome<Array<'a>>,
    ) -> Outcome<Array<'a>> {
        self.conversion.output.once(step, source.id, work)
    }

    fn measured(
        &self,
        port: usize,
        step: &'static str,
        measure: impl Fn(Array<'a>) -> Outcome<Extent>,
    ) -> Outcome<Extents> {
        let operand = self.operand(port)?;
        let held = self.held(operand)?;
        held.iter()
            .filter_map(|&size| size?.known())
            .try_for_each(|size| check_width(port, size))?;
        if let Some(all) = held.iter().copied().collect() {
            return Ok(all);
        }
        let all = self.once(step, operand, || {
            let flat = operand.reshape(&[-1])?;
            let each = held.iter().zip(0..).map(|(size, at)| match size {
                Some(size) => Ok(*size),
                None => measure(flat.pick(0, at)?),
            });
            operand.e.sizes(&each.collect::<Outcome<Extents>>()?)
        })?;
        let sizes = self.held(all)?.into_iter().collect::<Option<Extents>>();
        sizes.ok_or_else(|| Fault::invalid("a size would be too long an expression"))
    }
}

fn check_width(port: usize, number: i64) -> Outcome<()> {
    ensure!((-LIMIT..=LIMIT).contains(&number), "operand {port} holds a number beyond 32 bits");
    Ok(())
}
