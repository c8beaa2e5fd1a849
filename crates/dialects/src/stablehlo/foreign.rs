//! Recognises the relatives of StableHLO that people pass in its place.

/// What a program that has an op of this name is, and how to get StableHLO from it.
pub fn explain(name: &str) -> Option<&'static str> {
    Some(match name.split('.').next()? {
        "mhlo" => {
            "this is MHLO, XLA's own dialect. Convert it with `mlir-hlo-opt \
             --hlo-legalize-to-stablehlo`, or in JAX save `jax.jit(f).lower(*args).as_text()`"
        }
        "HloModule" | "ENTRY" => {
            "this is XLA's HLO text, not MLIR. Convert it with `hlo-translate --hlo-to-mlir`, or \
             in JAX save `jax.jit(f).lower(*args).as_text()`, without compiling first"
        }
        "vhlo" => {
            "this is VHLO as text. Give the portable artifact itself, or convert the text with \
             `stablehlo-opt --vhlo-to-version=target=current --vhlo-legalize-to-stablehlo`"
        }
        _ => return None,
    })
}
