//! Lets a formula be written as arithmetic: each operator appends one op.
//!
//! A quantity is a scalar or a vector, and a literal stands for itself in every lane. No op carries
//! a fast-math flag, so each rounds exactly as written.

use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Shl, Shr, Sub};

use downhaul_dialects::arith::{self, CmpFPredicate, CmpIPredicate};
use downhaul_dialects::{math, scf, vector};
use downhaul_ir::lower::Sweep;
use downhaul_ir::{Builder, Type, ValueId};

/// Where quantities append their ops. It is a trait object so that a quantity has a single
/// lifetime.
pub trait Workshop {
    fn with(&self, build: &mut dyn FnMut(&mut Sweep<'_>) -> ValueId) -> ValueId;
}

pub struct SweepWorkshop<'c, 's>(RefCell<&'c mut Sweep<'s>>);

impl<'c, 's> SweepWorkshop<'c, 's> {
    pub fn new(cx: &'c mut Sweep<'s>) -> Self {
        Self(RefCell::new(cx))
    }
}

impl Workshop for SweepWorkshop<'_, '_> {
    fn with(&self, build: &mut dyn FnMut(&mut Sweep<'_>) -> ValueId) -> ValueId {
        build(&mut self.0.borrow_mut())
    }
}

/// `KIND` keeps floats, their bits and conditions apart.
#[derive(Clone, Copy)]
pub struct Quantity<'t, const KIND: char> {
    workshop: &'t dyn Workshop,
    pub id: ValueId,
    ty: Type,
}

pub type Float<'t> = Quantity<'t, 'f'>;
pub type Bits<'t> = Quantity<'t, 'i'>;
pub type Mask<'t> = Quantity<'t, 'b'>;

/// A quantity, or a literal that can take a quantity's type.
pub trait Operand<'t, const KIND: char>: Copy {
    fn like(self, other: Quantity<'t, KIND>) -> Quantity<'t, KIND>;
}

impl<'t, const KIND: char> Operand<'t, KIND> for Quantity<'t, KIND> {
    fn like(self, _: Self) -> Self {
        self
    }
}

impl<'t> Operand<'t, 'f'> for f64 {
    fn like(self, other: Float<'t>) -> Float<'t> {
        other.then(|b| arith::Constant::float(b, self, other.ty))
    }
}

impl<'t> Operand<'t, 'i'> for i64 {
    fn like(self, other: Bits<'t>) -> Bits<'t> {
        other.then(|b| arith::Constant::int(b, self, other.ty))
    }
}

impl<'t, const KIND: char> Quantity<'t, KIND> {
    pub fn new(workshop: &'t dyn Workshop, id: ValueId) -> Self {
        Self { workshop, id, ty: Type::NONE }.then(|_| id)
    }

    /// The quantity that `build` appends.
    pub fn then<const NEXT: char>(
        self,
        mut build: impl FnMut(&mut Sweep<'_>) -> ValueId,
    ) -> Quantity<'t, NEXT> {
        let mut ty = self.ty;
        let id = self.workshop.with(&mut |cx| {
            let id = build(cx);
            ty = cx.ty(id);
            id
        });
        Quantity { workshop: self.workshop, id, ty }
    }

    fn binary<const NEXT: char>(
        self,
        other: impl Operand<'t, KIND>,
        build: impl Fn(&mut Builder<'_>, ValueId, ValueId) -> ValueId,
    ) -> Quantity<'t, NEXT> {
        let other = other.like(self);
        self.then(|b| build(b, self.id, other.id))
    }

    /// `other` where the condition holds, and this quantity elsewhere.
    pub fn unless(self, condition: Mask<'t>, other: impl Operand<'t, KIND>) -> Self {
        let other = other.like(self);
        self.then(|b| arith::Select::build(b, condition.id, other.id, self.id))
    }

    /// A literal of this quantity's type.
    pub fn literal(self, value: impl Operand<'t, KIND>) -> Self {
        value.like(self)
    }

    pub fn width(self) -> u32 {
        self.ty.element().bits().expect("quantities are numbers")
    }
}

macro_rules! operators {
    ($($kind:literal: $($operator:ident $method:ident $op:ident),*;)*) => {$($(
        impl<'t, Other: Operand<'t, $kind>> $operator<Other> for Quantity<'t, $kind> {
            type Output = Self;

            fn $method(self, other: Other) -> Self {
                self.binary(other, arith::$op::build)
            }
        }
    )*)*};
}

operators! {
    'f': Add add AddF, Sub sub SubF, Mul mul MulF, Div div DivF;
    'i': Add add AddI, Sub sub SubI, BitAnd bitand AndI, BitOr bitor OrI, Shl shl ShLI, Shr shr ShRUI;
    'b': BitAnd bitand AndI, BitOr bitor OrI;
}

impl Neg for Float<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.then(|b| arith::NegF::build(b, self.id))
    }
}

impl<'t> Float<'t> {
    pub fn compare(self, predicate: CmpFPredicate, other: impl Operand<'t, 'f'>) -> Mask<'t> {
        self.binary(other, |b, lhs, rhs| arith::CmpF::build(b, lhs, rhs, predicate))
    }

    /// `self * factor + addend`, rounded once.
    pub fn fma(self, factor: impl Operand<'t, 'f'>, addend: impl Operand<'t, 'f'>) -> Self {
        let (factor, addend) = (factor.like(self), addend.like(self));
        self.then(|b| math::Fma::build(b, self.id, factor.id, addend.id))
    }

    pub fn abs(self) -> Self {
        self.then(|b| math::AbsF::build(b, self.id))
    }

    pub fn round(self) -> Self {
        self.then(|b| math::RoundEven::build(b, self.id))
    }

    pub fn with_sign_of(self, other: Self) -> Self {
        self.binary(other, math::CopySign::build)
    }

    /// Keeps a NaN, and is one instruction on x86, which `arith.minimumf` is not.
    pub fn at_most(self, limit: f64) -> Self {
        self.unless(self.compare(CmpFPredicate::Ogt, limit), limit)
    }

    pub fn at_least(self, limit: f64) -> Self {
        self.unless(self.compare(CmpFPredicate::Olt, limit), limit)
    }

    /// A mask's own bits are a NaN, so this needs no blend.
    pub fn nan_if(self, condition: Mask<'t>) -> Self {
        self.bits().unless(condition, -1).float()
    }

    /// The polynomial with these coefficients, lowest first. A long one is split into even and odd
    /// powers, which halves its latency for one more multiplication.
    pub fn polynomial(self, coefficients: &[f64]) -> Self {
        let horner = |x: Self, first: usize, step: usize| {
            let mut rest = coefficients[first..].iter().step_by(step).rev();
            let highest = x.literal(*rest.next().expect("there is a coefficient"));
            rest.fold(highest, |sum, &coefficient| sum.fma(x, coefficient))
        };
        if coefficients.len() < 7 {
            return horner(self, 0, 1);
        }
        // The constant is added last and alone, so that only one rounding is at its scale.
        let square = self * self;
        horner(square, 2, 2).fma(self, horner(square, 1, 2)).fma(self, coefficients[0])
    }

    /// Extends or rounds to another float type.
    pub fn to(self, element: Type) -> Self {
        let ty = self.ty.with_element(element);
        match element.bits().cmp(&Some(self.width())) {
            std::cmp::Ordering::Equal => self,
            std::cmp::Ordering::Greater => self.then(|b| arith::ExtF::build(b, self.id, ty)),
            std::cmp::Ordering::Less => self.then(|b| arith::TruncF::build(b, self.id, ty)),
        }
    }

    pub fn bits(self) -> Bits<'t> {
        let ty = self.ty.with_element(Type::int(self.width()));
        self.then(|b| arith::Bitcast::build(b, self.id, ty))
    }

    pub fn truncated(self) -> Bits<'t> {
        let ty = self.ty.with_element(Type::int(self.width()));
        self.then(|b| arith::FPToSI::build(b, self.id, ty))
    }

    /// Of two values, the one for this quantity's precision.
    pub fn choose<T>(self, single: T, double: T) -> T {
        if self.width() == 32 { single } else { double }
    }

    /// The number of bits below the exponent.
    pub fn mantissa(self) -> i64 {
        self.choose(23, 52)
    }

    pub fn bias(self) -> i64 {
        self.choose(127, 1023)
    }

    /// The bits of the nearest float of this quantity's precision.
    pub fn bits_of(self, value: f64) -> i64 {
        self.choose((value as f32).to_bits().into(), value.to_bits() as i64)
    }

    /// Adding this to a small number rounds it to a whole one, which the sum's low bits then hold.
    pub fn rounder(self) -> f64 {
        (3i64 << (self.mantissa() - 1)) as f64
    }

    /// Like [`Self::unless`], but `other` is computed only if the condition holds in some lane.
    pub fn unless_rarely(
        self,
        condition: Mask<'t>,
        other: impl Fn(&mut Sweep<'_>) -> ValueId,
    ) -> Self {
        self.then(|cx| {
            let is_needed = match self.ty.is_vector() {
                true => vector::Reduction::build(cx, condition.id, None, vector::CombiningKind::Or),
                false => condition.id,
            };
            let [(rare, in_rare), (usual, in_usual)] = [(); 2].map(|()| cx.open_region(&[]));
            let outer = std::mem::replace(&mut cx.block, in_rare);
            let other = other(cx);
            let mixed = arith::Select::build(cx, condition.id, other, self.id);
            scf::Yield::build(cx, &[mixed]);
            cx.block = in_usual;
            scf::Yield::build(cx, &[self.id]);
            cx.block = outer;
            let choice = scf::If::build(cx, is_needed, rare, usual);
            cx.results(choice)[0]
        })
    }
}

impl<'t> Bits<'t> {
    fn float_type(self) -> Type {
        self.ty.with_element(if self.width() == 32 { Type::F32 } else { Type::F64 })
    }

    /// The float that has these bits.
    pub fn float(self) -> Float<'t> {
        self.then(|b| arith::Bitcast::build(b, self.id, self.float_type()))
    }

    /// The float that is nearest to this signed integer.
    pub fn converted(self) -> Float<'t> {
        self.then(|b| arith::SIToFP::build(b, self.id, self.float_type()))
    }

    pub fn has_sign(self) -> Mask<'t> {
        self.binary(0, |b, lhs, rhs| arith::CmpI::build(b, lhs, rhs, CmpIPredicate::Slt))
    }
}
