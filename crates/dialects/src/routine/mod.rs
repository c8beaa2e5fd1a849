//! The `routine` dialect: what a program asks of the runtime's library.
//!
//! A routine is a symbol that holds every size and stride. It says what it reads, writes and calls
//! back through its [`Signature`], to which `downhaul.launch` and `downhaul.dispatch` hold their
//! operands.

mod arrays;
mod contractions;
mod signature;
mod site;

use downhaul_ir::attr::AttrKind;
use downhaul_ir::text::{Parsed, Parser};
use downhaul_ir::{Attr, Dialect};

pub use self::arrays::*;
pub use self::contractions::*;
pub use self::signature::*;
pub use self::site::*;
use crate::stablehlo::attrs::record;

pub static DIALECT: Dialect = Dialect {
    parse_attr: Some(parse_attr),
    ..Dialect::new(
        "routine",
        &[
            &[Contract::DEF, Pack::DEF, Pipeline::DEF],
            &[Argsort::DEF, SortBy::DEF, Fourier::DEF, Copy::DEF, Fill::DEF, Lap::DEF],
            &[Call::DEF],
        ],
    )
};

/// No size, stride or offset is further from zero, so no address can overflow.
const MOST_ELEMENTS: i64 = 1 << 48;

fn parse_attr(p: &mut Parser<'_>, mnemonic: &str) -> Parsed<Option<Attr>> {
    Ok(Some(match mnemonic {
        "contraction" => record::parse::<Contraction>(p)?,
        "panels" => record::parse::<Panels>(p)?,
        "site" => record::parse::<Site>(p)?,
        "signal" => Signal::parse(p)?,
        _ => return Ok(None),
    }))
}
