//! What the stages read besides the program.

use downhaul_target::Target;

#[derive(Clone, Debug)]
pub struct Options {
    pub target: Target,
    /// The names of the optimisations that are switched off.
    pub disabled: Vec<&'static str>,
    /// Whether each launch lists the ops that it computes, which only `explain` reads.
    pub lists_sources: bool,
    /// Whether a scatter drops all of a window that is partly out of bounds.
    pub whole_windows: bool,
    /// The custom call targets that will have handlers.
    pub handled: Vec<String>,
    /// Those among them whose handlers are downhaul's own.
    pub built_in: Vec<String>,
    /// How many threads may pack weights. The result is the same with any number.
    pub threads: usize,
}

/// A choice that a program is right without.
#[derive(Clone, Copy, Debug)]
pub struct Optimization {
    pub name: &'static str,
    pub summary: &'static str,
}

impl Options {
    pub fn new(target: Target) -> Self {
        let (disabled, handled, built_in) = Default::default();
        Self {
            target,
            disabled,
            lists_sources: false,
            whole_windows: false,
            handled,
            built_in,
            threads: 1,
        }
    }

    pub fn allows(&self, optimization: &Optimization) -> bool {
        !self.disabled.contains(&optimization.name)
    }
}
