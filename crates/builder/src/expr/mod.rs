//! Arrays that cannot fail, with operators, so that a decomposition reads like its formula.
//!
//! Every method appends ordinary StableHLO, which the rules then visit in turn. A formula may thus
//! use complex numbers, or an op that has a decomposition of its own.

mod axes;

use std::cell::RefCell;
use std::ops;

use downhaul_dialects::quant::Quantized;
use downhaul_dialects::stablehlo::{self as hlo, ComparisonDirection};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Builder, Dense, Extent, Op, OpDef, OpState, Type, TypeKind, ValueId, Values};

pub use self::axes::resized;
use crate::shorthands::{self, part_type};
use crate::{Array, Emitter, Invalid, Sink};

#[derive(Clone, Copy)]
pub struct Expr<'t> {
    e: Emitter<'t, Invalid>,
    pub id: ValueId,
}

/// Takes every op on trust. Only builds with assertions check it.
impl Sink<Invalid> for RefCell<&mut Builder<'_>> {
    fn edit(&self, work: &mut dyn FnMut(&mut Builder<'_>)) {
        work(&mut self.borrow_mut());
    }

    fn append(&self, state: OpState) -> Result<Values, Invalid> {
        let mut builder = self.borrow_mut();
        let op = builder.create(state);
        Ok(builder.results(op))
    }
}

/// A rewrite builds only what is valid, so a refusal is its own bug.
#[track_caller]
fn surely<T>(built: Result<T, Invalid>) -> T {
    built.expect("a rewrite builds valid ops")
}

impl<'t> From<Array<'t, Invalid>> for Expr<'t> {
    fn from(Array { e, id, .. }: Array<'t, Invalid>) -> Self {
        Self { e, id }
    }
}

/// Replaces the only result of `op` by a formula of its operands, converted to the result's type.
pub fn formula(
    op: Op<'_>,
    compute: impl for<'t> FnOnce(&[Expr<'t>]) -> Expr<'t> + 'static,
) -> Option<Rewrite> {
    formulas(op, |operands| vec![compute(operands)])
}

/// Like [`formula`], for any number of results.
pub fn formulas(
    op: Op<'_>,
    compute: impl for<'t> FnOnce(&[Expr<'t>]) -> Vec<Expr<'t>> + 'static,
) -> Option<Rewrite> {
    let (operands, types) = (op.operands().to_ids(), op.results().types());
    Rewrite::with_all(move |b| {
        let results = with_exprs(b, &operands, compute).into_iter().zip(types);
        results.map(|(result, ty)| shorthands::convert(b, result, ty.element())).collect()
    })
}

pub fn with_exprs(
    b: &mut Builder<'_>,
    values: &[ValueId],
    compute: impl for<'t> FnOnce(&[Expr<'t>]) -> Vec<Expr<'t>>,
) -> Values {
    let sink = RefCell::new(b);
    ids(&compute(&Vec::from_iter(values.iter().map(|&id| Expr { e: Emitter(&sink), id }))))
}

pub fn ids(exprs: &[Expr<'_>]) -> Values {
    exprs.iter().map(|expr| expr.id).collect()
}

/// Real or complex, as `element` is, with parts no narrower than the float `least`.
fn at_least(least: Type, element: Type) -> Type {
    let part = if part_type(element) == Type::F64 { Type::F64 } else { least };
    if element.is_complex() { Type::new(TypeKind::Complex(part)) } else { part }
}

/// The narrowest of f32, f64 and their complex types that holds all of `elements`, unless they are
/// all integers.
pub fn common_float(elements: &[Type]) -> Option<Type> {
    let part = elements.iter().fold(Type::F32, |least, &ty| at_least(least, part_type(ty)));
    let inexact = elements.iter().filter(|ty| !ty.is_integer()).max_by_key(|ty| ty.is_complex());
    Some(at_least(part, *inexact?))
}

/// An expression, or a number that stands for a tensor full of it.
pub trait Operand<'t>: Copy {
    fn like(self, other: Expr<'t>) -> Expr<'t>;
}

impl<'t> Operand<'t> for Expr<'t> {
    fn like(self, _: Self) -> Self {
        self
    }
}

impl<'t> Operand<'t> for f64 {
    fn like(self, other: Expr<'t>) -> Expr<'t> {
        other.full(other.extents(), other.element(), self)
    }
}

impl<'t> Operand<'t> for i64 {
    fn like(self, other: Expr<'t>) -> Expr<'t> {
        debug_assert!(other.element().is_integer());
        other.build(|b| shorthands::splat_bits(b, self as u64, other.id))
    }
}

impl<'t> Operand<'t> for Extent {
    fn like(self, other: Expr<'t>) -> Expr<'t> {
        match self {
            Extent::Known(size) if other.element().is_integer() => size.like(other),
            Extent::Known(size) => (size as f64).like(other),
            Extent::Open(_) => other
                .build(|b| shorthands::size(b, self))
                .to(other.element())
                .spread(other.extents()),
        }
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident,)*) => {$(
        impl<'t, T: Operand<'t>> ops::$trait<T> for Expr<'t> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(hlo::$op::DEF, other)
            }
        }

        impl<'t> ops::$trait<Expr<'t>> for f64 {
            type Output = Expr<'t>;

            fn $method(self, other: Expr<'t>) -> Expr<'t> {
                self.like(other).binary(hlo::$op::DEF, other)
            }
        }
    )*};
}

operators! {
    Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, Rem rem Remainder,
    BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor,
    Shl shl ShiftLeft, Shr shr ShiftRightLogical,
}

impl ops::Neg for Expr<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(hlo::Negate::DEF)
    }
}

impl ops::Not for Expr<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(hlo::Not::DEF)
    }
}

macro_rules! methods {
    (unary: $($unary:ident $op:ident),*; binary: $($binary:ident $pair:ident),*;
        compare: $($compare:ident $direction:ident),*;
    ) => {
        $(pub fn $unary(self) -> Self {
            self.unary(hlo::$op::DEF)
        })*
        $(pub fn $binary(self, other: impl Operand<'t>) -> Self {
            self.binary(hlo::$pair::DEF, other)
        })*
        $(pub fn $compare(self, other: impl Operand<'t>) -> Self {
            let other = other.like(self).array();
            self.through(|x| x.compare(ComparisonDirection::$direction, other))
        })*
    };
}

impl<'t> Expr<'t> {
    methods! {
        unary: abs Abs, sqrt Sqrt, exp Exponential, exp_m1 ExponentialMinusOne, ln Log,
            ln_1p LogPlusOne, sin Sine, cos Cosine, floor Floor, round RoundNearestEven,
            re Real, im Imag;
        binary: max Maximum, min Minimum, pow Power, atan2 Atan2, complex Complex;
        compare: lt Lt, le Le, gt Gt, ge Ge, eq Eq, ne Ne;
    }

    pub fn with_builder<T>(self, work: impl FnOnce(&mut Builder<'_>) -> T) -> T {
        self.e.edit(work)
    }

    fn array(self) -> Array<'t, Invalid> {
        self.e.array(self.id)
    }

    /// What a method of [`Array`] makes of this.
    #[track_caller]
    fn through(
        self,
        method: impl FnOnce(Array<'t, Invalid>) -> Result<Array<'t, Invalid>, Invalid>,
    ) -> Self {
        surely(method(self.array())).into()
    }

    /// Another value of the same function.
    pub fn sibling(self, id: ValueId) -> Self {
        Self { id, ..self }
    }

    pub fn siblings(self, ids: &[ValueId]) -> Vec<Self> {
        ids.iter().map(|&id| self.sibling(id)).collect()
    }

    /// `create` must not use any expression's methods.
    pub fn build(self, create: impl FnOnce(&mut Builder<'_>) -> ValueId) -> Self {
        self.sibling(self.with_builder(create))
    }

    pub fn ty(self) -> Type {
        self.array().ty
    }

    pub fn extents(self) -> &'static [Extent] {
        self.ty().extents()
    }

    pub fn element(self) -> Type {
        self.ty().element()
    }

    pub fn constant(self, dense: Dense) -> Self {
        self.through(|x| x.e.dense(dense))
    }

    pub fn full(self, shape: &[Extent], element: Type, number: f64) -> Self {
        let real =
            Quantized::of(element).map_or(part_type(element), |quantized| quantized.expressed);
        let splat = Dense::splat(Type::tensor(&[], real), number);
        self.build(|b| shorthands::full(b, splat, Type::sized(shape, real))).to(element)
    }

    /// An op that infers its result's type.
    pub fn apply(self, def: &'static OpDef, operands: &[Self]) -> Self {
        self.through(|x| x.e.one(OpState { operands: ids(operands), ..OpState::new(def) }))
    }

    pub fn unary(self, def: &'static OpDef) -> Self {
        self.apply(def, &[self])
    }

    pub fn binary(self, def: &'static OpDef, other: impl Operand<'t>) -> Self {
        self.apply(def, &[self, other.like(self)])
    }

    /// `other` where `condition` holds, and this elsewhere.
    pub fn except(self, condition: Self, other: impl Operand<'t>) -> Self {
        self.apply(hlo::Select::DEF, &[condition, other.like(self), self])
    }

    pub fn to(self, element: Type) -> Self {
        self.through(|x| x.cast(element))
    }

    /// In a float type, real or complex, that is no narrower than `least`.
    pub fn widened(self, least: Type) -> Self {
        self.to(at_least(least, self.element()))
    }

    /// To a type of the same width.
    pub fn bitcast(self, element: Type) -> Self {
        let ty = self.ty().with_element(element);
        self.build(|b| hlo::BitcastConvert::build(b, self.id, ty))
    }

    pub fn is_nan(self) -> Self {
        self.ne(self)
    }

    pub fn is_infinite(self) -> Self {
        self.abs().eq(f64::INFINITY)
    }

    /// For f32 and f64.
    pub fn copysign(self, sign: Self) -> Self {
        let width = if self.element() == Type::F64 { 64 } else { 32 };
        let [magnitude, sign] = [self.abs(), sign].map(|part| part.bitcast(Type::int(width)));
        (magnitude | sign & (-1i64 << (width - 1))).bitcast(self.element())
    }

    pub fn conj(self) -> Self {
        if self.element().is_complex() { self.re().complex(-self.im()) } else { self }
    }

    /// With the coefficient of the highest power first.
    pub fn polynomial(self, coefficients: &[f64]) -> Self {
        coefficients[1..].iter().fold(coefficients[0].like(self), |sum, &next| sum * self + next)
    }
}
