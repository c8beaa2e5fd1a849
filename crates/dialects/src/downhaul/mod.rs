//! The `downhaul` dialect: what the compiler's own stages say that no other dialect can.

mod checkpoint;
mod cores;
mod launches;
mod memory;
mod primitives;
mod products;
mod sizes;
mod watch;

use downhaul_ir::attr::AttrKind;
use downhaul_ir::text::{Parsed, Parser};
use downhaul_ir::{Attr, Dialect};

pub use self::checkpoint::*;
pub use self::cores::*;
pub use self::launches::*;
pub use self::memory::*;
pub use self::primitives::*;
pub use self::products::*;
pub use self::sizes::*;
pub use self::watch::*;
use crate::stablehlo::attrs::record;

/// Names an argument, a result, or a constant that holds a weight.
pub const NAME: &str = "downhaul.name";

/// On a module for several devices, the number of its replicas and of its partitions.
pub const GRID: &str = "downhaul.grid";

/// On an argument or a result in a checkpoint, two arrays: how many parts each dimension has, and
/// then how many terms; and for each device, the number of the one that it holds.
pub const TILING: &str = "downhaul.tiling";

/// How the target of a custom call starts if it stands in for what an import could not convert.
pub const UNCONVERTED: &str = "downhaul.unconverted.";

pub static DIALECT: Dialect = Dialect {
    parse_attr: Some(parse_attr),
    ..Dialect::new(
        "downhaul",
        &[
            &[
                Windows::DEF,
                ExpNonpositive::DEF,
                Greater::DEF,
                Scan::DEF,
                Argsort::DEF,
                SortBy::DEF,
                Fourier::DEF,
                Call::DEF,
            ],
            &[SizeValues::DEF, Measure::DEF, Pin::DEF, Expect::DEF, Stretch::DEF],
            &[PairedDot::DEF, PairedBf16Dot::DEF, ByteDot::DEF, PackedDot::DEF],
            &[Transfer::DEF],
            &[Launch::DEF, Dispatch::DEF],
            &[Table::DEF, Buffer::DEF, Part::DEF, Prefetch::DEF, Put::DEF, Take::DEF],
            &[Section::DEF, Enter::DEF, Poll::DEF],
            &[Checkpoint::DEF, Watch::DEF],
        ],
    )
};

fn parse_attr(p: &mut Parser<'_>, mnemonic: &str) -> Parsed<Option<Attr>> {
    Ok(Some(match mnemonic {
        "core" => Core::parse(p)?,
        "start" => record::parse::<DynamicStart>(p)?,
        _ => return Ok(None),
    }))
}
