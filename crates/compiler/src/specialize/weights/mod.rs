//! The weights that a program names. Those that are given become constants. Those that are
//! deferred become arguments, which loading binds.

mod arguments;
mod constants;

use downhaul_dialects::stablehlo::Constant;
use downhaul_dialects::util::{Global, GlobalLoad};
use downhaul_ir::{Attr, Op};

pub use self::arguments::{Deferred, defer};
pub use self::constants::bind;

enum Source<'m> {
    Weight(&'m str),
    /// A constant attribute, which may name a resource that the module holds.
    Value(&'m Attr),
}

/// Where the value of `op` comes from, if not from the op itself.
fn source(op: Op<'_>) -> Option<Source<'_>> {
    let value = match op.get::<GlobalLoad>() {
        Some(load) => {
            let global: Global = op.symbol(load.global())?.get()?;
            if let Some(name) = global.weight() {
                return Some(Source::Weight(name));
            }
            global.initial_value()?
        }
        None => Some(op.get::<Constant>()?.value())
            .filter(|value| matches!(value, Attr::Resource(_)))?,
    };
    Some(match value {
        Attr::Resource(name) if !op.module.resources.contains_key(&name.0) => {
            Source::Weight(&name.0)
        }
        _ => Source::Value(value),
    })
}
