//! How extents are written: a number, or an expression in braces such as `{2 * n + min(m, 8)}`.

use std::fmt::{self, Debug, Display, Formatter};

use super::{Parsed, Parser, Spelling};
use crate::extent::{Factor, Operator};
use crate::{Extent, Extents};

impl Parser<'_> {
    pub fn extent(&mut self) -> Parsed<Extent> {
        if !self.eat("{") {
            return self.integer().map(Extent::from);
        }
        let sum = self.sum()?;
        self.expect("}").map(|()| sum)
    }

    /// `[1, {n}]`
    pub fn extents(&mut self) -> Parsed<Extents> {
        Ok(self.list::<_, 6>("[", "]", Self::extent)?.into_iter().collect())
    }

    fn sum(&mut self) -> Parsed<Extent> {
        let (start, mut sum) = (self.at, Extent::ZERO);
        loop {
            let mut term = if self.eat("-") { -self.factor()? } else { self.factor()? };
            while term.weight() <= Extent::MOST_WEIGHT && self.eat("*") {
                term *= self.factor()?;
            }
            sum += term;
            if sum.weight() > Extent::MOST_WEIGHT {
                return Err(self.error_at(start, "this size is too long an expression"));
            }
            if !self.eat("+") && !self.peek("-") {
                return Ok(sum);
            }
        }
    }

    fn factor(&mut self) -> Parsed<Extent> {
        if self.next_byte().is_ascii_digit() {
            return self.integer().map(Extent::from);
        }
        let (start, name) = (self.at, self.word_or_string()?);
        if !self.eat("(") {
            return Ok(Extent::symbol(&name));
        }
        let operator = Operator::ALL.into_iter().find(|operator| operator.name() == name);
        let operator =
            operator.ok_or_else(|| self.error_at(start, format!("no size has `{name}`")))?;
        let a = self.nested(Self::sum)?;
        self.expect(",")?;
        let b = self.nested(Self::sum)?;
        self.expect(")").map(|()| operator.apply(a, b))
    }
}

impl Extent {
    /// Without braces.
    pub fn expression(self) -> impl Display {
        fmt::from_fn(move |f| {
            let Self::Open(polynomial) = self else { return write!(f, "{self}") };
            for (number, (factors, scale)) in polynomial.terms().enumerate() {
                f.write_str([["", "-"], [" + ", " - "]][number.min(1)][usize::from(scale < 0)])?;
                let mut separator = "";
                if scale.unsigned_abs() != 1 || factors.is_empty() {
                    write!(f, "{}", scale.saturating_abs())?;
                    separator = " * ";
                }
                for factor in factors {
                    write!(f, "{}{factor}", std::mem::replace(&mut separator, " * "))?;
                }
            }
            Ok(())
        })
    }
}

impl Display for Factor {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Symbol(name) => Display::fmt(&Spelling::Name(name), f),
            Self::Apply(operator, a, b) => {
                write!(f, "{}({}, {})", operator.name(), a.expression(), b.expression())
            }
        }
    }
}

impl Display for Extent {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Known(size) => Display::fmt(&size, f),
            Self::Open(_) if self.weight() > Self::MOST_WEIGHT => f.write_str("{...}"),
            Self::Open(_) => write!(f, "{{{}}}", self.expression()),
        }
    }
}

impl Debug for Extent {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}
