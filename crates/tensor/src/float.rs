//! The floating-point formats, and conversion between their bit patterns and `f64`.
//!
//! One table describes every format. `f64` holds all their values exactly, so decoding is exact
//! and encoding rounds once.

use std::fmt;

macro_rules! formats {
    ($($(#[$doc:meta])* $variant:ident = $name:literal, $exponent:literal, $mantissa:literal, $bias:literal, $specials:ident;)*) => {
        /// A binary floating-point format.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub enum FloatFormat {
            $($(#[$doc])* $variant,)*
        }

        impl FloatFormat {
            /// Every format, narrowest first.
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];
        }

        const LAYOUTS: &[Layout] = &[$(Layout {
            name: $name,
            exponent_bits: $exponent,
            mantissa_bits: $mantissa,
            bias: $bias,
            specials: Specials::$specials,
        }),*];
    };
}

// Columns: name, exponent bits, mantissa bits, bias, special values.
formats! {
    /// 4 bits, with neither infinity nor NaN.
    F4E2M1FN = "f4E2M1FN", 2, 1, 1, Finite;
    /// 6 bits, 2 of them exponent, with neither infinity nor NaN.
    F6E2M3FN = "f6E2M3FN", 2, 3, 1, Finite;
    /// 6 bits, 3 of them exponent, with neither infinity nor NaN.
    F6E3M2FN = "f6E3M2FN", 3, 2, 3, Finite;
    /// 8 bits, 3 of them exponent, in the manner of IEEE 754.
    F8E3M4 = "f8E3M4", 3, 4, 3, Ieee;
    /// 8 bits, 4 of them exponent, in the manner of IEEE 754.
    F8E4M3 = "f8E4M3", 4, 3, 7, Ieee;
    /// 8 bits, 4 of them exponent, with no infinity.
    F8E4M3FN = "f8E4M3FN", 4, 3, 7, NanIsAllOnes;
    /// 8 bits, 4 of them exponent, with neither infinity nor negative zero.
    F8E4M3FNUZ = "f8E4M3FNUZ", 4, 3, 8, NanIsNegativeZero;
    /// Like [`F8E4M3FNUZ`](Self::F8E4M3FNUZ), with a bias of 11.
    F8E4M3B11FNUZ = "f8E4M3B11FNUZ", 4, 3, 11, NanIsNegativeZero;
    /// 8 bits, 5 of them exponent, in the manner of IEEE 754.
    F8E5M2 = "f8E5M2", 5, 2, 15, Ieee;
    /// 8 bits, 5 of them exponent, with neither infinity nor negative zero.
    F8E5M2FNUZ = "f8E5M2FNUZ", 5, 2, 16, NanIsNegativeZero;
    /// 8 bits, 5 of them exponent, with neither sign nor infinity.
    F8E5M3FNU = "f8E5M3FNU", 5, 3, 15, Unsigned;
    /// An 8-bit power of two, or NaN. It has no sign, zero or infinity.
    F8E8M0FNU = "f8E8M0FNU", 8, 0, 127, PowerOfTwo;
    /// bfloat16: the upper half of an `f32`.
    BF16 = "bf16", 8, 7, 127, Ieee;
    /// IEEE 754 binary16.
    F16 = "f16", 5, 10, 15, Ieee;
    /// TensorFloat-32: 19 bits, with the range of `f32` and the precision of `f16`.
    TF32 = "tf32", 8, 10, 127, Ieee;
    /// IEEE 754 binary32.
    F32 = "f32", 8, 23, 127, Ieee;
    /// IEEE 754 binary64.
    F64 = "f64", 11, 52, 1023, Ieee;
}

struct Layout {
    name: &'static str,
    exponent_bits: u32,
    mantissa_bits: u32,
    bias: i32,
    specials: Specials,
}

/// Which bit patterns are not ordinary numbers.
#[derive(Clone, Copy)]
enum Specials {
    /// The largest exponent holds the infinities and NaNs.
    Ieee,
    /// Every bit set, with either sign, is NaN.
    NanIsAllOnes,
    /// The sign bit alone is NaN.
    NanIsNegativeZero,
    /// There are none.
    Finite,
    /// Every bit set is NaN, and there is no sign bit.
    Unsigned,
    /// Every bit set is NaN. There is no sign bit, and exponent 0 is an ordinary exponent.
    PowerOfTwo,
}

const F64_MANTISSA_BITS: u32 = FloatFormat::F64.mantissa_bits();
const F64_BIAS: i32 = FloatFormat::F64.bias();

impl FloatFormat {
    /// The name in MLIR, such as `f8E4M3FN`.
    pub const fn name(self) -> &'static str {
        self.layout().name
    }

    /// The format that has this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().rfind(|format| format.name() == name)
    }

    /// The width of a value, sign included.
    #[inline]
    pub const fn bits(self) -> u32 {
        self.has_sign() as u32 + self.magnitude_bits()
    }

    /// The width of the exponent field.
    pub const fn exponent_bits(self) -> u32 {
        self.layout().exponent_bits
    }

    /// The width of the mantissa field, without the implicit leading one.
    pub const fn mantissa_bits(self) -> u32 {
        self.layout().mantissa_bits
    }

    /// The exponent field of 1.0.
    pub const fn bias(self) -> i32 {
        self.layout().bias
    }

    /// Whether the format has infinities.
    pub const fn has_infinity(self) -> bool {
        matches!(self.layout().specials, Specials::Ieee)
    }

    /// Whether the format has a NaN.
    pub const fn has_nan(self) -> bool {
        !matches!(self.layout().specials, Specials::Finite)
    }

    /// Whether the format tells -0.0 from 0.0.
    pub const fn has_negative_zero(self) -> bool {
        self.has_sign() && !matches!(self.layout().specials, Specials::NanIsNegativeZero)
    }

    /// Whether the format has a sign bit.
    pub const fn has_sign(self) -> bool {
        !matches!(self.layout().specials, Specials::Unsigned | Specials::PowerOfTwo)
    }

    /// Whether the format has zero and subnormals.
    pub const fn has_zero(self) -> bool {
        !matches!(self.layout().specials, Specials::PowerOfTwo)
    }

    /// The largest finite value.
    pub fn max_finite(self) -> f64 {
        self.decode(self.max_finite_bits())
    }

    /// The value of a bit pattern. Bits above [`bits`](Self::bits) are ignored.
    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
            _ => self.decode_by_layout(bits),
        }
    }

    /// The bit pattern nearest to `value`, with ties to even.
    ///
    /// A value too large becomes infinity if the format has it, else NaN, else the largest value.
    /// A NaN keeps its sign and the top of its payload where there is room; in a format without
    /// NaN it becomes a zero. In a format without a sign, a negative value becomes NaN. In
    /// `f8E8M0FNU`, zero becomes the least value.
    #[inline]
    pub fn encode(self, value: f64) -> u64 {
        match self {
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits(),
            _ => self.encode_by_layout(value),
        }
    }

    fn decode_by_layout(self, bits: u64) -> f64 {
        let negative = bits & self.sign_bit() != 0;
        let magnitude = bits & ones(self.magnitude_bits());
        let exponent = (magnitude >> self.mantissa_bits()) as i32;
        let mantissa = magnitude & ones(self.mantissa_bits());
        let wide_mantissa = mantissa << (F64_MANTISSA_BITS - self.mantissa_bits());

        let value = if magnitude > self.max_finite_bits() && self.has_infinity() {
            f64::from_bits(f64::INFINITY.to_bits() | wide_mantissa)
        } else if magnitude > self.max_finite_bits()
            || (negative && magnitude == 0 && !self.has_negative_zero())
        {
            f64::NAN
        } else if exponent == 0 && self.has_zero() {
            mantissa as f64 * power_of_two(self.min_exponent() - self.mantissa_bits() as i32)
        } else {
            f64::from_bits(power_of_two(exponent - self.bias()).to_bits() | wide_mantissa)
        };
        if negative { -value } else { value }
    }

    fn encode_by_layout(self, value: f64) -> u64 {
        let sign = if value.is_sign_negative() { self.sign_bit() } else { 0 };
        if value.is_nan() || (value < 0.0 && !self.has_sign()) {
            return self.nan_bits(sign, value);
        }
        let magnitude = if value.is_finite() { self.round(value.abs()) } else { u64::MAX };
        if magnitude > self.max_finite_bits() {
            return match self.layout().specials {
                Specials::Ieee => sign | (self.max_finite_bits() + 1),
                Specials::Finite => sign | self.max_finite_bits(),
                _ => self.nan_bits(sign, value),
            };
        }
        if magnitude == 0 && !self.has_negative_zero() { 0 } else { sign | magnitude }
    }

    /// The bits of a finite, non-negative value, as if the exponent field had no upper end.
    fn round(self, value: f64) -> u64 {
        let mantissa_bits = self.mantissa_bits() as i32;
        let exponent = (value.to_bits() >> F64_MANTISSA_BITS) as i32 - F64_BIAS;
        let exponent = exponent.clamp(self.min_exponent(), F64_BIAS - 1);
        // Scaling by a power of two is exact. A carry out of the mantissa raises the exponent.
        let significand = (value * power_of_two(mantissa_bits - exponent)).round_ties_even() as i64;
        let binade_below = i64::from(exponent + self.bias() - 1) << mantissa_bits;
        (binade_below + significand).max(0) as u64
    }

    fn nan_bits(self, sign: u64, source: f64) -> u64 {
        let all_ones = ones(self.magnitude_bits());
        match self.layout().specials {
            Specials::Ieee => {
                let width = self.mantissa_bits();
                let payload = (source.to_bits() >> (F64_MANTISSA_BITS - width)) & ones(width);
                sign | (all_ones & !ones(width - 1)) | payload
            }
            Specials::NanIsAllOnes | Specials::Unsigned | Specials::PowerOfTwo => sign | all_ones,
            Specials::NanIsNegativeZero => self.sign_bit(),
            // No standard covers this case. ml_dtypes, and so JAX, gives the zero of the other sign.
            Specials::Finite => sign ^ self.sign_bit(),
        }
    }

    const fn max_finite_bits(self) -> u64 {
        let all_ones = ones(self.magnitude_bits());
        match self.layout().specials {
            Specials::Ieee => all_ones - (1 << self.mantissa_bits()),
            Specials::NanIsAllOnes | Specials::Unsigned | Specials::PowerOfTwo => all_ones - 1,
            Specials::NanIsNegativeZero | Specials::Finite => all_ones,
        }
    }

    /// The exponent of the least normal value.
    const fn min_exponent(self) -> i32 {
        self.has_zero() as i32 - self.bias()
    }

    const fn magnitude_bits(self) -> u32 {
        self.exponent_bits() + self.mantissa_bits()
    }

    const fn sign_bit(self) -> u64 {
        (self.has_sign() as u64) << self.magnitude_bits()
    }

    const fn layout(self) -> &'static Layout {
        &LAYOUTS[self as usize]
    }
}

impl fmt::Display for FloatFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

const fn ones(count: u32) -> u64 {
    (1 << count) - 1
}

/// Two to an exponent in the normal range of `f64`.
const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + F64_BIAS) as u64) << F64_MANTISSA_BITS)
}
