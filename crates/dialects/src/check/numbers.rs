//! The numbers that bound an assertion. Custom syntax writes them without their types.

use downhaul_ir::attr::AttrKind;
use downhaul_ir::text::{Parsed, Parser, Printer};
use downhaul_ir::{Attr, Type};

pub struct Tolerance;

impl AttrKind for Tolerance {
    type Value<'a> = f64;
    const DESCRIPTION: &'static str = "a finite float of type f64 that is not negative";

    fn read(attr: &Attr) -> Option<f64> {
        let is_valid = |value: &f64| (0.0..f64::INFINITY).contains(value);
        attr.as_float().filter(is_valid).filter(|_| attr.ty() == Some(Type::F64))
    }

    fn write(value: f64) -> Attr {
        Attr::float(value, Type::F64)
    }

    fn parse(p: &mut Parser<'_>) -> Parsed<Attr> {
        p.float().map(Self::write)
    }

    fn print(attr: &Attr, printer: &mut Printer) {
        let text = attr.to_string();
        printer.text(text.split(' ').next().unwrap_or_default());
    }
}

/// An unsigned integer of `BITS` bits.
pub struct Count<const BITS: u32>;

impl<const BITS: u32> AttrKind for Count<BITS> {
    type Value<'a> = u64;
    const DESCRIPTION: &'static str = "an unsigned integer";

    fn read(attr: &Attr) -> Option<u64> {
        attr.as_int().filter(|_| attr.ty() == Some(Type::unsigned(BITS))).map(|count| count as u64)
    }

    fn write(count: u64) -> Attr {
        Attr::int(count as i64, Type::unsigned(BITS))
    }

    fn parse(p: &mut Parser<'_>) -> Parsed<Attr> {
        p.scalar_bits(Type::unsigned(BITS)).map(Self::write)
    }

    fn print(attr: &Attr, printer: &mut Printer) {
        write!(printer, "{}", Self::read(attr).unwrap_or_default());
    }
}
