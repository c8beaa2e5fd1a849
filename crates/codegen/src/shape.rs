//! The types and the operations in which the selector speaks to a machine.

use downhaul_dialects::llvm::{FCmpPredicate, ICmpPredicate};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    /// Of so many bits, held in the next power of two of bytes. The bits above them are anything.
    /// Pointers and `f16` are integers here.
    Int(u32),
    F32,
    F64,
    /// A lane of a vector of booleans, which chooses among lanes of so many bytes.
    Mask(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub element: Element,
    pub lanes: u32,
    pub is_vector: bool,
}

/// What is done to each lane. The operands and the result have one shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Add,
    Subtract,
    Multiply,
    Abs,
    // These three take the bits of floats too.
    And,
    Or,
    Xor,
    /// `!a & b`, of masks.
    AndNot,

    ShiftLeft,
    ShiftRight(Sign),
    /// By a constant.
    RotateLeft,
    Min(Sign),
    Max(Sign),
    Quotient(Sign),
    Remainder(Sign),
    /// The upper half of the full product.
    MultiplyHigh(Sign),
    /// The full product of the unsigned lower halves.
    MultiplyHalves,
    CountOnes,
    LeadingZeros,

    Divide,
    Sqrt,
    Negate,
    CopySign,
    Round(Rounding),
    /// `a * b + c`
    MultiplyAdd,
    /// `a * b - c`
    MultiplySubtract,
    /// `c - a * b`
    SubtractProduct,
    /// `a < b ? a : b`, or the same with `>`.
    Pick(Extreme),
    /// Knows that -0 is less than 0. Of a NaN it makes anything.
    OfNumbers(Extreme),
    /// IEEE 754's `minimum` and `maximum`, which keep a NaN.
    Extremum(Extreme),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sign {
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extreme {
    Least,
    Greatest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    TiesToEven,
    TiesAway,
    Down,
    Up,
    TowardZero,
}

/// From one element type to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conversion {
    /// Between integers, or between masks.
    Resize(Sign),
    ToFloat(Sign),
    ToInteger(Sign),
    /// Between floats, of which `Int(16)` is one.
    Precision,
    /// Keeps the bits.
    Reinterpret,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Predicate {
    Int(ICmpPredicate),
    Float(FCmpPredicate),
}

impl Element {
    pub fn bytes(self) -> u32 {
        match self {
            Self::Mask(bytes) => bytes,
            _ => self.bits().div_ceil(8).next_power_of_two(),
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) => bits,
            Self::F32 => 32,
            Self::F64 => 64,
            Self::Mask(_) => 1,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn is_mask(self) -> bool {
        matches!(self, Self::Mask(_))
    }

    /// The integer that fills its bytes.
    pub fn container(self) -> Self {
        Self::Int(8 * self.bytes())
    }

    /// Whether it has neither spare bits nor a form of the machine's own.
    pub fn is_whole(self) -> bool {
        self.bits() == 8 * self.bytes()
    }

    /// The number whose bits are all set.
    pub fn ones(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// The number that its bits stand for, in 64.
    pub fn extend(self, bits: u64, sign: Sign) -> u64 {
        let is_negative = sign == Sign::Signed && bits & self.sign_bit() != 0;
        if is_negative { bits | !self.ones() } else { bits & self.ones() }
    }
}

impl Shape {
    pub const I1: Self = Self::scalar(Element::Int(1));
    pub const I32: Self = Self::scalar(Element::Int(32));
    pub const I64: Self = Self::scalar(Element::Int(64));

    pub const fn scalar(element: Element) -> Self {
        Self { element, lanes: 1, is_vector: false }
    }

    pub const fn vector(element: Element, lanes: u32) -> Self {
        Self { element, lanes, is_vector: true }
    }

    pub fn of(self, element: Element) -> Self {
        Self { element, ..self }
    }

    pub fn with_lanes(self, lanes: u32) -> Self {
        Self { lanes, ..self }
    }

    /// With the spare bits of an integer counted in.
    pub fn whole(self) -> Self {
        if let Element::Int(_) = self.element { self.of(self.element.container()) } else { self }
    }

    pub fn bytes(self) -> u32 {
        self.lanes * self.element.bytes()
    }

    /// The shape of a comparison of these, where it is not left in flags.
    pub fn mask(self) -> Self {
        Self::vector(Element::Mask(self.element.bytes()), self.lanes)
    }

    /// Whether it lives in a general register.
    pub fn is_general(self) -> bool {
        !self.is_vector && !self.element.is_float()
    }
}

impl Op {
    /// How narrow operands must be extended for this to work at a greater width, if that matters.
    pub fn extension(self) -> Option<Sign> {
        match self {
            Self::ShiftRight(sign) | Self::Min(sign) | Self::Max(sign) => Some(sign),
            Self::Quotient(sign) | Self::Remainder(sign) => Some(sign),
            Self::Abs => Some(Sign::Signed),
            Self::ShiftLeft | Self::CountOnes | Self::LeadingZeros => Some(Sign::Unsigned),
            _ => None,
        }
    }
}

impl Predicate {
    pub fn opposite(self) -> Self {
        fn other<T: Copy + PartialEq>(own: T, pairs: &[[T; 2]]) -> T {
            let position = pairs.as_flattened().iter().position(|&each| each == own);
            pairs.as_flattened()[position.expect("all are listed") ^ 1]
        }
        match self {
            Self::Int(own) => {
                use ICmpPredicate::*;
                Self::Int(other(own, &[[Eq, Ne], [Slt, Sge], [Sle, Sgt], [Ult, Uge], [Ule, Ugt]]))
            }
            Self::Float(own) => {
                use FCmpPredicate::*;
                let orders = [[Olt, Uge], [Ole, Ugt], [Ogt, Ule], [Oge, Ult]];
                let rest = [[Oeq, Une], [One, Ueq], [Ord, Uno], [False, True]];
                Self::Float(other(own, [orders, rest].as_flattened()))
            }
        }
    }
}
