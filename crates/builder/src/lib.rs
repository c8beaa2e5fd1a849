//! Builds StableHLO, for the importer and for the compiler's rewrites. Internal to downhaul: there
//! is no stable API.
//!
//! An [`Array`] is a value with methods that append ops, in the manner of NumPy. They go to a
//! [`Sink`], which may refuse one, so every method can fail. A rewrite starts from a valid program
//! and cannot fail, so [`expr::Expr`] gives the same methods as a notation with operators.
//! [`shorthands`] are for a rewrite that holds a plain `Builder`.

mod array;
mod emitter;
pub mod expr;
mod held;
mod invalid;
pub mod shorthands;
mod sizes;

pub use self::array::{Array, Operand, Trip, distinct_axes, ids};
pub use self::emitter::{Cursor, Emitter, Sink};
pub use self::held::Held;
pub use self::invalid::Invalid;
