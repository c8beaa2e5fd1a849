//! The one-line description of a tensor that is shown to people.

use std::fmt;

use crate::{ElementType, Tensor};

/// Displays as `tensor<100xf32> [0.5, 1.0, ...] min 0.5, max 9.0, mean 4.25, 2 NaN`.
pub(crate) struct Summary<'a>(pub &'a Tensor);

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let element = self.0.element_type();
        let numbers = element.parts_in(self.0.bytes()).map(|bits| Number::decode(element, bits));
        let count = self.0.bytes().len() / element.size();
        let shown = count.min(match element {
            ElementType::Complex(_) => 2,
            ElementType::Float(_) | ElementType::Bool => 4,
            ElementType::Signed(_) | ElementType::Unsigned(_) => 12,
        });

        write!(f, "{} [", self.0.ty())?;
        let parts = element.size() / element.part().size();
        let first: Vec<Number> = numbers.clone().take(shown * parts).collect();
        for (index, value) in first.chunks(parts).enumerate() {
            f.write_str(if index == 0 { "" } else { ", " })?;
            match value {
                [real, imaginary] => write!(f, "({real}, {imaginary})")?,
                _ => write!(f, "{}", value[0])?,
            }
        }
        if shown == count {
            return f.write_str("]");
        }
        f.write_str(", ...]")?;

        match element {
            ElementType::Bool => {
                write!(f, " {} true", numbers.filter(|&n| n == Number::Bool(true)).count())
            }
            ElementType::Complex(_) => {
                f.write_str(" magnitude:")?;
                let (real, imaginary) = (numbers.clone().step_by(2), numbers.skip(1).step_by(2));
                write_statistics(f, real.zip(imaginary).map(Number::magnitude))
            }
            _ => write_statistics(f, numbers),
        }
    }
}

/// Writes the range and mean of the numbers that are not NaN, then how many are.
fn write_statistics(
    f: &mut fmt::Formatter<'_>,
    numbers: impl Iterator<Item = Number>,
) -> fmt::Result {
    // Dividing by a power of two is exact, and keeps the sum of large finite values finite.
    let scale = numbers.size_hint().0.next_power_of_two() as f64;
    let (mut range, mut scaled_sum, mut count, mut nans) = (None, 0.0, 0usize, 0usize);
    numbers.for_each(|number| {
        if number.is_nan() {
            return nans += 1;
        }
        let (min, max) = range.get_or_insert((number, number));
        if number < *min {
            *min = number;
        } else if number > *max {
            *max = number;
        }
        scaled_sum += number.to_f64() / scale;
        count += 1;
    });
    let Some((min, max)) = range else {
        return write!(f, " {nans} NaN");
    };
    let mean = scaled_sum / count as f64 * scale;
    write!(f, " min {min}, max {max}, mean {}", Number::Float(mean))?;
    if nans > 0 { write!(f, ", {nans} NaN") } else { Ok(()) }
}

/// An element, or one part of a complex element, held exactly.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Number {
    Bool(bool),
    Integer(i128),
    Float(f64),
}

impl Number {
    fn decode(element: ElementType, bits: u64) -> Self {
        match element {
            ElementType::Bool => Self::Bool(bits != 0),
            ElementType::Signed(_) => {
                let unused = 128 - element.bits();
                Self::Integer(i128::from(bits) << unused >> unused)
            }
            ElementType::Unsigned(_) => Self::Integer(bits.into()),
            ElementType::Float(format) | ElementType::Complex(format) => {
                Self::Float(format.decode(bits))
            }
        }
    }

    fn magnitude((real, imaginary): (Self, Self)) -> Self {
        // `hypot` would hide a NaN that is paired with an infinity.
        let is_nan = real.is_nan() || imaginary.is_nan();
        Self::Float(if is_nan { f64::NAN } else { real.to_f64().hypot(imaginary.to_f64()) })
    }

    fn is_nan(self) -> bool {
        matches!(self, Self::Float(value) if value.is_nan())
    }

    fn to_f64(self) -> f64 {
        match self {
            Self::Bool(value) => value.into(),
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Bool(value) => write!(f, "{value}"),
            Self::Integer(value) => write!(f, "{value}"),
            Self::Float(value) => {
                // Round to six digits, then let `Debug` drop zeros and choose the notation.
                let rounded: f64 = format!("{value:.5e}").parse().map_err(|_| fmt::Error)?;
                write!(f, "{rounded:?}")
            }
        }
    }
}
