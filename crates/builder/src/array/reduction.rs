//! Reductions, running reductions and sorting, in the forms that JAX writes and the compiler fuses.

use downhaul_dialects::downhaul::{Relation, Scan};
use downhaul_dialects::stablehlo::{self as hlo, ComparisonDirection as Direction};
use downhaul_ir::{Dense, Extent, OpDef, RegionId, Type};

use super::Array;
use super::layout::distinct_axes;
use crate::Invalid;

impl<'e, E: From<Invalid>> Array<'e, E> {
    /// Reduces with `add`, `multiply`, `maximum` or `minimum`. The axes stay, with size 1.
    pub fn reduce(self, def: &'static OpDef, axes: &[i64]) -> Result<Self, E> {
        let axes = distinct_axes(axes, self.rank())?;
        if axes.is_empty() {
            return Ok(self);
        }
        self.precisely(|x| x.fold(def, x.neutral(def)?, &axes)?.unsqueeze(&axes))
    }

    /// Reduces with any binary op, from `init` and in this element type. The axes are dropped.
    pub fn fold(self, def: &'static OpDef, init: Self, axes: &[i64]) -> Result<Self, E> {
        self.e.one(hlo::Reduce::state(&[self.id], &[init.id], axes, self.combiner(def)?))
    }

    pub fn sum(self, axes: &[i64]) -> Result<Self, E> {
        self.reduce(hlo::Add::DEF, axes)
    }

    pub fn largest(self, axes: &[i64]) -> Result<Self, E> {
        self.reduce(hlo::Maximum::DEF, axes)
    }

    pub fn mean(self, axes: &[i64]) -> Result<Self, E> {
        let sizes = axes.iter().map(|&axis| self.extent(axis)).collect::<Result<Vec<_>, E>>()?;
        self.precisely(|x| x.sum(axes)?.over(sizes.iter().product::<Extent>()))
    }

    /// The mean squared distance from the mean.
    pub fn variance(self, axes: &[i64]) -> Result<Self, E> {
        self.precisely(|x| x.minus(x.mean(axes)?)?.squared()?.mean(axes))
    }

    /// The scalar that `def` leaves every value unchanged with.
    pub fn neutral(self, def: &'static OpDef) -> Result<Self, E> {
        let (element, is_maximum) = (self.element(), def == hlo::Maximum::DEF);
        if !is_maximum && def != hlo::Minimum::DEF {
            return self.number(if def == hlo::Multiply::DEF { 1.0 } else { 0.0 });
        }
        if !element.is_integer() {
            return self.number(if is_maximum { f64::NEG_INFINITY } else { f64::INFINITY });
        }
        let is_signed = !element.is_unsigned() && element != Type::I1;
        let lowest = u64::from(is_signed) << (element.bits().unwrap_or(1) - 1);
        let bits = if is_maximum { lowest } else { !lowest };
        self.e.dense(Dense::from_bits(Type::tensor(&[], element), [bits]))
    }

    /// A region that applies `def` to two scalars of this element type.
    pub fn combiner(self, def: &'static OpDef) -> Result<RegionId, E> {
        self.e.region(&[self.scalar_type(); 2], |pair| Ok(vec![pair[0].binary(def, pair[1])?]))
    }

    pub fn scalar_type(self) -> Type {
        Type::tensor(&[], self.element())
    }

    /// The first position of the greatest (`Gt`) or least (`Lt`) element along `axis`, as an i32.
    /// A NaN wins. The axis is dropped.
    pub fn position_of(self, better: Direction, axis: i64) -> Result<Self, E> {
        let at = self.axis(axis)?;
        let problem = || format!("axis {axis} of {} is empty or too long", self.ty);
        let others = self.extents().iter().enumerate().filter(|other| other.0 != at);
        let results: Extent = others.map(|other| other.1).product();
        self.e.expect(results.min(1), Relation::AtMost, self.extent(axis)?, problem)?;
        self.e.expect(self.extent(axis)?, Relation::AtMost, i64::from(i32::MAX), problem)?;
        let positions = self.e.iota(self.extents(), axis, Type::I32)?;
        let (worst, body) = self.contest(better, Type::I32)?;
        let (inits, axes) = ([worst.id, positions.number(0.0)?.id], [at as i64]);
        Ok(self.e.many(hlo::Reduce::state(&[self.id, positions.id], &inits, &axes, body))?[1])
    }

    /// The element that beats none, and a region that picks the `better` of two elements with their
    /// positions. Of equal ones it picks the first.
    pub fn contest(self, better: Direction, position: Type) -> Result<(Self, RegionId), E> {
        let worst = if better == Direction::Gt { hlo::Maximum::DEF } else { hlo::Minimum::DEF };
        let (worst, pair) =
            (self.neutral(worst)?, [self.scalar_type(), Type::tensor(&[], position)]);
        let body = self.e.region(&[pair, pair].concat(), |pairs| {
            let [value, position, rival, rival_position] = [0, 1, 2, 3].map(|at| pairs[at]);
            let wins = value.compare(better, rival)?.or(value.differs(value)?)?;
            let is_first = wins.or(value.equals(rival)?.and(position.below(rival_position)?)?)?;
            Ok(vec![value.when(wins, rival)?, position.when(is_first, rival_position)?])
        })?;
        Ok((worst, body))
    }

    /// The reduction of each element with those before it along `axis`, or else those after it.
    pub fn running(self, def: &'static OpDef, axis: i64, is_reversed: bool) -> Result<Self, E> {
        let (length, axis) = (self.extent(axis)?, self.axis(axis)?);
        let Extent::Known(length) = length else {
            // A window cannot have an open size.
            return self.precisely(|x| {
                x.e.one(Scan::state(
                    x.id,
                    x.neutral(def)?.id,
                    axis as i64,
                    is_reversed,
                    x.combiner(def)?,
                ))
            });
        };
        if length <= 1 {
            return Ok(self);
        }
        let (mut window, mut padding) = (vec![1; self.rank()], vec![[0, 0]; self.rank()]);
        window[axis] = length;
        padding[axis][usize::from(is_reversed)] = length - 1;
        self.precisely(|x| {
            let (init, body) = ([x.neutral(def)?.id], x.combiner(def)?);
            let padding = Some(padding);
            x.e.one(hlo::ReduceWindow::state(
                &[x.id],
                &init,
                &window,
                None,
                None,
                None,
                padding,
                body,
            ))
        })
    }

    /// Stand-ins whose total order ties the two zeros, and puts every NaN above all numbers.
    pub fn ranks(self) -> Result<Self, E> {
        if !self.element().is_float() {
            return Ok(self);
        }
        self.when(self.differs(0.0)?, 0.0)?.when(self.equals(self)?, f64::NAN)
    }

    /// The i32 positions that sort the [`ranks`](Self::ranks) stably along `axis`.
    pub fn ascending_order(self, axis: i64) -> Result<Self, E> {
        let problem = || format!("axis {axis} of {} is too long", self.ty);
        self.e.expect(self.extent(axis)?, Relation::AtMost, i64::from(i32::MAX), problem)?;
        let positions = self.e.iota(self.extents(), axis, Type::I32)?;
        let types = [[self.scalar_type(); 2], [positions.scalar_type(); 2]].concat();
        let order = self.element().is_float().then_some(hlo::ComparisonType::TotalOrder);
        let before = self.e.region(&types, |keys| {
            self.e.many(hlo::Compare::state(keys[0].id, keys[1].id, Direction::Lt, order))
        })?;
        let (inputs, axis) = ([self.ranks()?.id, positions.id], Some(self.axis(axis)? as i64));
        Ok(self.e.many(hlo::Sort::state(&inputs, axis, Some(true), before))?[1])
    }
}
