//! Where ops go, and the values that need no operand.

use std::cell::{Cell, RefCell};

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{
    BlockId, Builder, Dense, Extent, Extents, Location, Module, OpState, RegionId, Type, ValueId,
    Values,
};
use downhaul_tensor::Tensor;

use crate::array::normalize_axis;
use crate::invalid::ensure;
use crate::{Array, Invalid, ids};

/// A position in a module, and its owner's say in what may be built there.
pub trait Sink<E> {
    /// Lends the builder, which keeps any change of its position.
    fn edit(&self, work: &mut dyn FnMut(&mut Builder<'_>));

    /// Appends an op, and gives its results.
    fn append(&self, state: OpState) -> Result<Values, E>;

    /// Is asked before a tensor type is made.
    fn check_shape(&self, _: &[Extent]) -> Result<(), E> {
        Ok(())
    }

    /// The contents of a value, if they can be had now.
    fn known(&self, _: ValueId) -> Result<Option<Dense>, E> {
        Ok(None)
    }

    /// What is known of each element of a small integer tensor: see [`Held`](crate::Held).
    fn held(&self, _: ValueId) -> Option<Vec<Option<Extent>>> {
        None
    }

    /// The message with which a run fails, because of `problem` with what is being built.
    fn describe(&self, problem: &str) -> String {
        problem.into()
    }
}

/// Makes arrays in a sink.
pub struct Emitter<'e, E>(pub &'e dyn Sink<E>);

impl<E> Clone for Emitter<'_, E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<E> Copy for Emitter<'_, E> {}

impl<'e, E: From<Invalid>> Emitter<'e, E> {
    /// `work` must not use any array's methods.
    pub fn edit<T>(self, work: impl FnOnce(&mut Builder<'_>) -> T) -> T {
        let (mut work, mut outcome) = (Some(work), None);
        self.0.edit(&mut |b| outcome = work.take().map(|work| work(b)));
        outcome.expect("a sink lends its builder once")
    }

    pub fn array(self, id: ValueId) -> Array<'e, E> {
        Array { e: self, id, ty: self.edit(|b| b.ty(id)) }
    }

    pub fn many(self, state: OpState) -> Result<Vec<Array<'e, E>>, E> {
        Ok(self.0.append(state)?.into_iter().map(|id| self.array(id)).collect())
    }

    pub fn one(self, state: OpState) -> Result<Array<'e, E>, E> {
        Ok(self.array(self.0.append(state)?[0]))
    }

    /// A region that returns what `fill` makes of its arguments.
    pub fn region(
        self,
        arguments: &[Type],
        fill: impl FnOnce(&[Array<'e, E>]) -> Result<Vec<Array<'e, E>>, E>,
    ) -> Result<RegionId, E> {
        let (region, results) = self.open_region(arguments, fill)?;
        self.close_region(region, |_| Ok(results))
    }

    /// A region that `fill` has begun. It must be closed before an op takes it.
    pub(crate) fn open_region<T>(
        self,
        arguments: &[Type],
        fill: impl FnOnce(&[Array<'e, E>]) -> Result<T, E>,
    ) -> Result<(RegionId, T), E> {
        let (region, _) = self.edit(|b| b.open_region(arguments));
        Ok((region, self.inside(region, fill)?))
    }

    /// Appends what `finish` builds to a region, and returns its values from there.
    pub(crate) fn close_region(
        self,
        region: RegionId,
        finish: impl FnOnce(BlockId) -> Result<Vec<Array<'e, E>>, E>,
    ) -> Result<RegionId, E> {
        self.inside(region, |_| {
            let results = finish(self.edit(|b| b.block))?;
            self.edit(|b| hlo::Return::build(b, &ids(&results)));
            Ok(region)
        })
    }

    fn inside<T>(
        self,
        region: RegionId,
        work: impl FnOnce(&[Array<'e, E>]) -> Result<T, E>,
    ) -> Result<T, E> {
        let (outer, arguments) = self.edit(|b| {
            let entry = b.region(region).entry().id;
            (std::mem::replace(&mut b.block, entry), b.arguments(entry))
        });
        let outcome = work(&Vec::from_iter(arguments.iter().map(|&id| self.array(id))));
        self.edit(|b| b.block = outer);
        outcome
    }

    pub fn tensor_type(self, shape: &[impl Into<Extent> + Copy], element: Type) -> Result<Type, E> {
        self.0.check_shape(&Extents::of(shape))?;
        Ok(Type::sized(shape, element))
    }

    pub fn dense(self, value: Dense) -> Result<Array<'e, E>, E> {
        self.one(hlo::Constant::state(&value.into()))
    }

    pub fn tensor(self, value: &Tensor) -> Result<Array<'e, E>, E> {
        self.0.check_shape(Type::from(value.ty()).extents())?;
        self.dense(Dense::from_tensor(value))
    }

    pub fn scalar(self, value: f64, element: Type) -> Result<Array<'e, E>, E> {
        ensure!(!element.is_complex(), "complex numbers are not supported");
        self.dense(Dense::splat(Type::tensor(&[], element), value))
    }

    pub fn full(
        self,
        shape: &[impl Into<Extent> + Copy],
        value: f64,
        element: Type,
    ) -> Result<Array<'e, E>, E> {
        self.scalar(value, element)?.broadcast(shape)
    }

    /// A vector of i64.
    pub fn ints(self, values: &[i64]) -> Result<Array<'e, E>, E> {
        let ty = Type::tensor(&[values.len() as i64], Type::I64);
        self.dense(Dense::from_ints(ty, values.iter().copied()))
    }

    /// A vector of `values`, converted to `element`.
    pub fn vector(self, values: &[f64], element: Type) -> Result<Array<'e, E>, E> {
        // Rounding here spares the usual type a trip through the interpreter.
        let (direct, bits): (_, fn(&f64) -> u64) = match element == Type::F32 {
            true => (Type::F32, |&value| (value as f32).to_bits().into()),
            false => (Type::F64, |value| value.to_bits()),
        };
        let ty = Type::tensor(&[values.len() as i64], direct);
        self.dense(Dense::from_bits(ty, values.iter().map(bits)))?.cast(element)?.precomputed()
    }

    /// The position of each element along `axis`.
    pub fn iota(
        self,
        shape: &[impl Into<Extent> + Copy],
        axis: i64,
        element: Type,
    ) -> Result<Array<'e, E>, E> {
        let axis = normalize_axis(axis, shape.len())? as i64;
        self.one(hlo::Iota::state(axis, self.tensor_type(shape, element)?))
    }
}

/// The module of a [`Sink`] that owns one, and where in it the next op goes.
pub struct Cursor {
    pub module: RefCell<Module>,
    pub block: Cell<BlockId>,
    pub location: Cell<Location>,
}

impl Cursor {
    pub fn new(module: Module, block: BlockId) -> Self {
        Self { module: module.into(), block: block.into(), location: Cell::default() }
    }

    /// As [`Sink::edit`].
    pub fn edit(&self, work: &mut dyn FnMut(&mut Builder<'_>)) {
        let module = &mut *self.module.borrow_mut();
        let mut builder = Builder::new(module, self.block.get());
        builder.location = self.location.get();
        work(&mut builder);
        self.block.set(builder.block);
    }
}
