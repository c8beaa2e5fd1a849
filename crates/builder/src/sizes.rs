//! Open sizes: checking them, reading them from data, and making them data.
//!
//! Ops need equal sizes to be spelled alike. Where two are equal only because a run would otherwise
//! be wrong, [`Emitter::agree`] has the run check that, and [`Array::conform`] respells one.

use downhaul_dialects::downhaul::{Expect, Measure, Pin, Relation, SizeValues, with_sizes};
use downhaul_dialects::{stablehlo as hlo, tensor};
use downhaul_ir::{Dense, Extent, Extents, Type};

use crate::invalid::{ensure, refuse};
use crate::{Array, Emitter, Invalid};

impl<'e, E: From<Invalid>> Emitter<'e, E> {
    /// Refuses now if the relation never holds, and fails a run in which it does not. In `problem`,
    /// `{0}` and `{1}` stand for the two sizes.
    pub fn expect(
        self,
        left: impl Into<Extent>,
        relation: Relation,
        right: impl Into<Extent>,
        problem: impl FnOnce() -> String,
    ) -> Result<(), E> {
        let (left, right) = (left.into(), right.into());
        match relation.decide(left, right) {
            Some(true) => Ok(()),
            Some(false) => refuse!("{}", with_sizes(&problem(), left, right)),
            None => self.expect_in_run(left, relation, right, &problem()),
        }
    }

    /// Apart, so that it is not compiled again for each caller's closure.
    #[inline(never)]
    fn expect_in_run(
        self,
        left: Extent,
        relation: Relation,
        right: Extent,
        problem: &str,
    ) -> Result<(), E> {
        let is_modest = left.weight().max(right.weight()) <= Extent::MOST_WEIGHT;
        ensure!(is_modest, "a size would be too long an expression");
        self.many(Expect::state(left, relation, right, &self.0.describe(problem))).map(drop)
    }

    /// The simpler of two sizes that must be equal.
    pub fn agree(
        self,
        a: Extent,
        b: Extent,
        problem: impl FnOnce() -> String,
    ) -> Result<Extent, E> {
        self.expect(a, Relation::Equal, b, problem)?;
        Ok(if b.weight() < a.weight() { b } else { a })
    }

    /// The size to which two broadcast.
    pub fn broadcast_sizes(self, a: Extent, b: Extent) -> Result<Extent, E> {
        let common = a.broadcast(b);
        for size in [a, b] {
            self.expect(size, Relation::Stretches, common, || {
                "the sizes {0} and {1} do not broadcast".into()
            })?;
        }
        Ok(common)
    }

    /// The shape that all of `shapes` broadcast to, aligned at the right.
    pub fn broadcast_shapes(self, shapes: &[&[Extent]]) -> Result<Extents, E> {
        let mut common =
            Extents::filled(1, shapes.iter().map(|shape| shape.len()).max().unwrap_or(0));
        for shape in shapes {
            for (common, &size) in common.iter_mut().rev().zip(shape.iter().rev()) {
                let clash = size.always_differs(*common)
                    && size.always_differs(1)
                    && common.always_differs(1);
                ensure!(!clash, "the shapes {shapes:?} do not broadcast");
                *common = self.broadcast_sizes(*common, size)?;
            }
        }
        Ok(common)
    }

    /// A vector of i64 that holds these sizes.
    pub fn sizes(self, extents: &[Extent]) -> Result<Array<'e, E>, E> {
        match Extents::known(extents) {
            Some(known) => self.ints(&known),
            None => {
                let ty = Type::tensor(&[extents.len() as i64], Type::I64);
                self.one(SizeValues::state(Extents::of(extents), ty))
            }
        }
    }

    /// A scalar that holds a size, converted to `element`.
    pub fn size(self, extent: impl Into<Extent>, element: Type) -> Result<Array<'e, E>, E> {
        match (extent.into(), Type::tensor(&[], Type::I64)) {
            (Extent::Known(size), _) if element.is_integer() && element != Type::I1 => {
                self.dense(Dense::from_ints(Type::tensor(&[], element), [size]))
            }
            (Extent::Known(size), _) => self.scalar(size as f64, element),
            (open, ty) => self.one(SizeValues::state(Extents::of(&[open]), ty))?.cast(element),
        }
    }

    /// One for each axis, which no other op of the module binds.
    fn new_symbol(self, axis: usize) -> Extent {
        Extent::symbol(&format!("size${}.{axis}", self.edit(|b| b.ops_created())))
    }
}

impl<'e, E: From<Invalid>> Array<'e, E> {
    /// The elements of a small integer tensor, as far as they follow from sizes and constants.
    pub fn held(self) -> Result<Option<Vec<Option<Extent>>>, E> {
        if !crate::Held::follows(self.ty) {
            return Ok(None);
        }
        let known = self.known()?.map(|known| known.ints().map(|size| Some(size.into())).collect());
        let unknown = || vec![None; self.ty.element_count().unwrap_or(0) as usize];
        Ok(Some(known.or_else(|| self.e.0.held(self.id)).unwrap_or_else(unknown)))
    }

    /// The one integer in this tensor, as a size. If it depends on data, this binds a new symbol,
    /// and a run fails if it is negative, with a message that says `what` it is.
    pub fn measure(self, what: &str) -> Result<Extent, E> {
        let is_integer = self.element().is_integer() && self.count() == 1;
        ensure!(is_integer, "expected one integer as {what}, found {}", self.ty);
        if let Some(&[Some(size)]) = self.held()?.as_deref() {
            return Ok(size);
        }
        let size = self.only()?.cast(Type::I64)?;
        let symbol = self.e.new_symbol(0);
        self.e.many(Measure::state(size.id, symbol, &self.e.0.describe(what)))?;
        Ok(symbol)
    }

    /// Like [`Self::measure`], for a number of either sign, which is clamped to 2^48 from zero.
    pub fn measure_signed(self, what: &str) -> Result<Extent, E> {
        if let Some(&[Some(number)]) = self.held()?.as_deref() {
            return Ok(number);
        }
        let (number, most) = (self.cast(Type::I64)?, Extent::MOST_SYMBOL as f64);
        let above =
            number.max(0.0)?.min(most)?.measure(&format!("the part above zero of {what}"))?;
        Ok(above
            - number
                .min(0.0)?
                .max(-most)?
                .negated()?
                .measure(&format!("the part below zero of {what}"))?)
    }

    /// The same tensor under extents that the caller has made to [`agree`](Emitter::agree) with its own.
    pub fn conform(self, shape: &[Extent]) -> Result<Self, E> {
        if shape == self.extents() {
            return Ok(self);
        }
        let (starts, strides) = (Extents::filled(0, shape.len()), vec![1; shape.len()]);
        self.e.one(hlo::Slice::state(self.id, starts, Extents::of(shape), &strides))
    }

    /// The same tensor with this size along `axis`, which must be its own.
    pub fn of_size(
        self,
        axis: i64,
        size: Extent,
        problem: impl FnOnce() -> String,
    ) -> Result<Self, E> {
        let mut shape = Extents::of(self.extents());
        self.e.expect(self.extent(axis)?, Relation::Equal, size, problem)?;
        shape[self.axis(axis)?] = size;
        self.conform(&shape)
    }

    /// Under a type with `?` for some sizes, for leaving a region.
    pub fn loosened(self, ty: Type) -> Result<Self, E> {
        if ty == self.ty { Ok(self) } else { self.e.one(tensor::Cast::state(self.id, ty)) }
    }

    /// With a new symbol for each `?`.
    pub fn pinned(self) -> Result<Self, E> {
        if self.ty.is_sized() || !self.ty.is_tensor() {
            return Ok(self);
        }
        let extent = |(axis, &extent)| {
            if extent == Extent::UNKNOWN { self.e.new_symbol(axis) } else { extent }
        };
        let shape: Extents = self.extents().iter().enumerate().map(extent).collect();
        self.e.one(Pin::state(self.id, Type::sized(&shape, self.element())))
    }
}
