//! The `complex` dialect, as far as CHLO uses it: the attribute that holds a complex number.

use std::fmt;

use downhaul_ir::text::{Parsed, Parser};
use downhaul_ir::{Attr, Dialect, Type, TypeKind};

use crate::stablehlo::Float64;

pub static DIALECT: Dialect =
    Dialect { parse_attr: Some(parse_attr), ..Dialect::new("complex", &[]) };

/// `#complex.number<:f32 1.0, 2.0>`
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Number {
    /// The float type of each part.
    pub part: Type,
    pub real: Float64,
    pub imaginary: Float64,
}

impl Number {
    pub fn ty(&self) -> Type {
        Type::new(TypeKind::Complex(self.part))
    }
}

fn parse_attr(p: &mut Parser<'_>, mnemonic: &str) -> Parsed<Option<Attr>> {
    if mnemonic != "number" {
        return Ok(None);
    }
    p.expect("<")?;
    p.expect(":")?;
    let (start, part) = (p.offset(), p.ty()?);
    let format = part.float_format().ok_or_else(|| p.error_at(start, "expected a float type"))?;
    let real = Float64::new(format.decode(p.scalar_bits(part)?));
    p.expect(",")?;
    let number =
        Number { part, real, imaginary: Float64::new(format.decode(p.scalar_bits(part)?)) };
    p.expect(">")?;
    if p.eat(":") && p.ty()? != number.ty() {
        return Err(p.error_at(start, format!("this number's type is {}", number.ty())));
    }
    Ok(Some(Attr::dialect(number)))
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [real, imaginary] = [self.real, self.imaginary].map(|value| {
            let typed = Attr::float(value.get(), self.part).to_string();
            typed.split(' ').next().unwrap_or_default().to_owned()
        });
        write!(f, "#complex.number<:{} {real}, {imaginary}> : {}", self.part, self.ty())
    }
}
