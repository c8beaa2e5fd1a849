//! The `downhaul` dialect: what the compiler's own stages say that no other dialect can.

mod cores;
mod kernels;
mod primitives;

use downhaul_ir::Dialect;

pub use self::cores::*;
pub use self::kernels::*;
pub use self::primitives::*;

pub static DIALECT: Dialect = Dialect::new(
    "downhaul",
    &[
        &[Windows::DEF, Decay::DEF, Scan::DEF, Argsort::DEF, SortBy::DEF],
        &[Transfer::DEF],
        &[Kernel::DEF, Yield::DEF, Launch::DEF, Buffer::DEF, Prefetch::DEF, Dispatch::DEF],
    ],
);
