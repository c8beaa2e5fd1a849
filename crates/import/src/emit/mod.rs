//! Builds StableHLO in the manner of NumPy: a [`Term`] is a value with methods that append ops.
//!
//! Every op is checked against its constraints as it is built, so a converter cannot make an
//! invalid one, and every shape is static and below [`MAX_ELEMENTS`]. Axes may count from the end.

mod control;
mod elementwise;
mod external;
mod fold;
mod indexing;
mod layout;
mod reduction;

use std::cell::{Cell, RefCell};

use downhaul_dialects::downhaul::NAME;
use downhaul_dialects::func::{self, Func};
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{
    Attr, BlockId, Builder, Dense, Location, Module, NamedAttr, OpState, Origin, RegionId, Source,
    Type, ValueId, Verified, rewrite,
};
use downhaul_tensor::Tensor;
use foldhash::{HashMap, HashSet};

pub use self::control::Trip;
pub use self::elementwise::Operand;
pub use self::external::externalize;
pub use self::layout::{broadcast_shapes, distinct_axes, normalize_axis, product};
use crate::error::{Outcome, ensure};
use crate::{Fault, Node};

const MAX_ELEMENTS: i64 = 1 << 40;
const MAX_RANK: usize = 32;
/// The most entries of a table that is computed during the import.
pub const MAX_TABLE: i64 = 1 << 24;

pub struct Emitter {
    module: RefCell<Module>,
    main: (RegionId, BlockId),
    block: Cell<BlockId>,
    location: Cell<Location>,
    /// What an error at run time calls the node that is being converted.
    subject: RefCell<String>,
    /// The values that depend on no argument, with their contents once someone has asked.
    fixed: RefCell<HashMap<ValueId, Option<Dense>>>,
    globals: RefCell<HashSet<String>>,
}

#[derive(Clone, Copy)]
pub struct Term<'e> {
    pub e: &'e Emitter,
    pub id: ValueId,
    pub ty: Type,
}

impl Emitter {
    pub fn new(name: &str) -> Self {
        let mut module = Module::new(Source::new(name, String::new()));
        let main = Builder::at_top(&mut module).open_region(&[]);
        let (location, subject, fixed, globals) = Default::default();
        Self {
            module: module.into(),
            main,
            block: main.1.into(),
            location,
            subject,
            fixed,
            globals,
        }
    }

    pub fn argument(&self, ty: Type) -> Outcome<ValueId> {
        check_size(ty)?;
        Ok(self.module.borrow_mut().add_argument(self.main.1, ty))
    }

    /// Makes what has been built into `@main`, without the ops that only served to find shapes.
    pub fn define_main(&self, inputs: &[&str], outputs: &[&str], results: &[ValueId]) {
        let module = &mut *self.module.borrow_mut();
        let mut b = Builder::new(module, self.main.1);
        func::Return::build(&mut b, results);
        let signature = Type::function(&b.types(&b.arguments(self.main.1)), &b.types(results));
        let mut state = Func::state("main", signature, None, self.main.0);
        for (key, names) in [("arg_attrs", inputs), ("res_attrs", outputs)] {
            let named =
                |name: &&str| Attr::dict(vec![NamedAttr { name: NAME, value: Attr::string(name) }]);
            if !names.is_empty() {
                state = state.with_attr(key, Attr::Array(names.iter().map(named).collect()));
            }
        }
        let main = Builder::at_top(module).create(state);
        rewrite::remove_dead_ops(module, main);
    }

    pub fn finish(self) -> Outcome<Verified> {
        downhaul_ir::verify(self.module.into_inner()).map_err(Fault::invalid)
    }

    /// Locates the next ops at a node, and returns what to [`restore`](Self::restore).
    pub fn attribute_to(&self, node: &Node) -> (Location, String) {
        let origin = self.module.borrow_mut().new_origin(Origin::Named(node.id.clone(), None));
        let location = self.location.replace(Location { offset: None, origin: Some(origin) });
        (location, self.subject.replace(format!("node `{}` ({})", node.id, node.op)))
    }

    pub fn restore(&self, (location, subject): (Location, String)) {
        self.location.set(location);
        self.subject.replace(subject);
    }

    pub fn term(&self, id: ValueId) -> Term<'_> {
        Term { e: self, id, ty: self.module.borrow().value(id).ty() }
    }

    /// Appends an op, unless it breaks one of its constraints.
    pub fn many(&self, state: OpState) -> Outcome<Vec<Term<'_>>> {
        let module = &mut *self.module.borrow_mut();
        let mut builder = Builder::new(module, self.block.get());
        builder.location = self.location.get();
        let op = builder.try_create(state).map_err(|broken| Fault::Invalid(broken.message))?;
        let op = module.op(op);
        op.results().iter().try_for_each(|result| check_size(result.ty()))?;
        fold::note(op, &mut self.fixed.borrow_mut());
        Ok(op.results().iter().map(|it| Term { e: self, id: it.id, ty: it.ty() }).collect())
    }

    pub fn one(&self, state: OpState) -> Outcome<Term<'_>> {
        Ok(self.many(state)?[0])
    }

    /// A region that returns what `fill` makes of its arguments.
    pub fn region<'e>(
        &'e self,
        arguments: &[Type],
        fill: impl FnOnce(&[Term<'e>]) -> Outcome<Vec<Term<'e>>>,
    ) -> Outcome<RegionId> {
        let (region, entry) = Builder::at_top(&mut self.module.borrow_mut()).open_region(arguments);
        let arguments = self.module.borrow().block(entry).arguments().to_ids();
        let outer = self.block.replace(entry);
        let results = fill(&Vec::from_iter(arguments.iter().map(|&id| self.term(id))));
        self.block.set(outer);
        let mut module = self.module.borrow_mut();
        let mut builder = Builder::new(&mut module, entry);
        builder.location = self.location.get();
        hlo::Return::build(&mut builder, &ids(&results?));
        Ok(region)
    }

    pub fn dense(&self, value: Dense) -> Outcome<Term<'_>> {
        self.one(hlo::Constant::state(&value.into()))
    }

    pub fn tensor(&self, value: &Tensor) -> Outcome<Term<'_>> {
        check_size(value.ty().into())?;
        self.dense(Dense::from_tensor(value))
    }

    pub fn scalar(&self, value: f64, element: Type) -> Outcome<Term<'_>> {
        ensure!(!element.is_complex(), "complex numbers are not supported");
        self.dense(Dense::splat(Type::tensor(&[], element), value))
    }

    pub fn full(&self, shape: &[i64], value: f64, element: Type) -> Outcome<Term<'_>> {
        self.scalar(value, element)?.broadcast(shape)
    }

    /// A vector of i64.
    pub fn ints(&self, values: &[i64]) -> Outcome<Term<'_>> {
        let ty = Type::tensor(&[values.len() as i64], Type::I64);
        self.dense(Dense::from_ints(ty, values.iter().copied()))
    }

    /// A vector of `values`, converted to `element`.
    pub fn vector(&self, values: &[f64], element: Type) -> Outcome<Term<'_>> {
        // Rounding here spares the usual type a trip through the interpreter.
        let (direct, bits): (_, fn(&f64) -> u64) = match element == Type::F32 {
            true => (Type::F32, |&value| (value as f32).to_bits().into()),
            false => (Type::F64, |value| value.to_bits()),
        };
        let ty = Type::tensor(&[values.len() as i64], direct);
        self.dense(Dense::from_bits(ty, values.iter().map(bits)))?.cast(element)?.precomputed()
    }

    /// The position of each element along `axis`.
    pub fn iota(&self, shape: &[i64], axis: i64, element: Type) -> Outcome<Term<'_>> {
        let axis = normalize_axis(axis, shape.len())? as i64;
        self.one(hlo::Iota::state(axis, tensor_type(shape, element)?))
    }
}

impl Term<'_> {
    pub fn shape(self) -> &'static [i64] {
        self.ty.shape()
    }

    pub fn rank(self) -> usize {
        self.ty.rank()
    }

    pub fn element(self) -> Type {
        self.ty.element()
    }

    pub fn count(self) -> i64 {
        self.ty.element_count().unwrap_or(0)
    }

    pub fn axis(self, axis: i64) -> Outcome<usize> {
        normalize_axis(axis, self.rank())
    }

    pub fn size(self, axis: i64) -> Outcome<i64> {
        Ok(self.shape()[self.axis(axis)?])
    }

    /// The shape, which must have rank `N`.
    pub fn sizes<const N: usize>(self) -> Outcome<[i64; N]> {
        let wrong = |_| Fault::Invalid(format!("expected a tensor of rank {N}, found {}", self.ty));
        self.shape().try_into().map_err(wrong)
    }

    /// The axes from `first` on.
    pub fn axes_from(self, first: usize) -> Vec<i64> {
        (first as i64..self.rank() as i64).collect()
    }
}

pub fn ids(terms: &[Term<'_>]) -> Vec<ValueId> {
    terms.iter().map(|term| term.id).collect()
}

pub fn tensor_type(shape: &[i64], element: Type) -> Outcome<Type> {
    check_shape(shape)?;
    Ok(Type::tensor(shape, element))
}

fn check_size(ty: Type) -> Outcome<()> {
    if ty.is_tensor() { check_shape(ty.shape()) } else { Ok(()) }
}

fn check_shape(shape: &[i64]) -> Outcome<()> {
    ensure!(shape.len() <= MAX_RANK, "a tensor would have more than {MAX_RANK} axes");
    ensure!(shape.iter().all(|&size| size >= 0), "the shape {shape:?} has a negative size");
    let nonzero = shape.iter().fold(1i64, |count, &size| count.saturating_mul(size.max(1)));
    ensure!(nonzero <= MAX_ELEMENTS, "the shape {shape:?} has more than 2^40 elements");
    Ok(())
}
