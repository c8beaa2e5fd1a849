//! Which optimisations the options and the environment switch off.

use std::env;

use downhaul_compiler::switches;
use downhaul_ir::closest;

use crate::{Error, Options, Result};

/// Holds what [`Options::disable`] takes, with commas between the names.
const VARIABLE: &str = "DOWNHAUL_DISABLE";
/// With the value `off`, disables `pipelines`.
const PIPELINES_VARIABLE: &str = "DOWNHAUL_PIPELINES";

/// The names of single optimisations.
pub fn optimizations(options: &Options) -> Result<Vec<&'static str>> {
    let mut disabled = Vec::new();
    for name in &options.disabled {
        disabled.extend(named(name, "")?);
    }
    let listed = env::var_os(VARIABLE).unwrap_or_default();
    for name in listed.to_string_lossy().split(',').map(str::trim).filter(|name| !name.is_empty()) {
        disabled.extend(named(name, &format!("{VARIABLE}: "))?);
    }
    if env::var_os(PIPELINES_VARIABLE).is_some_and(|value| value == "off") {
        disabled.push("pipelines");
    }
    Ok(disabled)
}

fn named(name: &str, origin: &str) -> Result<Vec<&'static str>> {
    let switches = switches();
    if let Some(switch) = switches.iter().find(|switch| switch.name == name) {
        return Ok(switch.optimizations.clone());
    }
    let names = Vec::from_iter(switches.iter().map(|switch| switch.name));
    let note = match closest(name, names.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("the names are {}", names.join(", ")),
    };
    Err(Error::noted("disable", format!("{origin}there is no optimisation `{name}`"), note))
}
