//! Arithmetic on indices that builds no op for what is known already. LLVM runs no passes that
//! would remove an addition of 0 or a product with 1.

use downhaul_dialects::llvm;
use downhaul_dialects::memref::mixed::{self, Entry};
use downhaul_ir::lower::Sweep;
use downhaul_ir::{Builder, Type, ValueId, ValueList};
use smallvec::SmallVec;

pub type Numbers = SmallVec<[Number; 4]>;

/// An `i64`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Number {
    Known(i64),
    Value(ValueId),
}

impl Number {
    pub fn of(b: &Builder<'_>, value: ValueId) -> Self {
        let known = b
            .value(value)
            .producer::<llvm::Constant>()
            .and_then(|constant| constant.value().as_int());
        known.map_or(Self::Value(value), Self::Known)
    }

    pub fn all(b: &Builder<'_>, values: &[ValueId]) -> Numbers {
        values.iter().map(|&value| Self::of(b, value)).collect()
    }

    /// The entries of a list such as `[1, %i]`.
    pub fn mixed(cx: &Sweep<'_>, numbers: &[i64], values: ValueList<'_>) -> Numbers {
        let convert = |entry| match entry {
            Entry::Number(number) => Self::Known(number),
            Entry::Value(value) => Self::of(cx, cx.get(value)),
        };
        mixed::entries(numbers, values).map(convert).collect()
    }

    pub fn value(self, b: &mut Builder<'_>) -> ValueId {
        match self {
            Self::Known(number) => llvm::Constant::int(b, number, Type::I64),
            Self::Value(value) => value,
        }
    }

    pub fn plus(self, other: Self, b: &mut Builder<'_>) -> Self {
        match (self, other) {
            (Self::Known(x), Self::Known(y)) => Self::Known(x.wrapping_add(y)),
            (Self::Known(0), only) | (only, Self::Known(0)) => only,
            _ => {
                let (x, y) = (self.value(b), other.value(b));
                Self::Value(llvm::Add::build(b, x, y))
            }
        }
    }

    pub fn times(self, other: Self, b: &mut Builder<'_>) -> Self {
        match (self, other) {
            (Self::Known(x), Self::Known(y)) => Self::Known(x.wrapping_mul(y)),
            (Self::Known(0), _) | (_, Self::Known(0)) => Self::Known(0),
            (Self::Known(1), only) | (only, Self::Known(1)) => only,
            _ => {
                let (x, y) = (self.value(b), other.value(b));
                Self::Value(llvm::Mul::build(b, x, y))
            }
        }
    }

    /// The sum of products. The known part is added last, where it can join an address.
    pub fn dot(indices: &[Self], strides: &[Self], b: &mut Builder<'_>) -> Self {
        let (mut known, mut unknown) = (Self::Known(0), Self::Known(0));
        for (index, &stride) in indices.iter().zip(strides) {
            let term = index.times(stride, b);
            let sum = if matches!(term, Self::Known(_)) { &mut known } else { &mut unknown };
            *sum = sum.plus(term, b);
        }
        unknown.plus(known, b)
    }
}
