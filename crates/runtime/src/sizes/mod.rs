//! Sizes that are known only at run time: how a program computes them, and what it gives them.
//!
//! A run has a table of `i64`, and a **slot** is an index into it. What is described here is plain
//! data that compiled programs store, so nothing is renamed or changes its meaning.

mod enter;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub(crate) use self::enter::{SectionMemory, Tables};

/// The open sizes of a program. The default has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sizes {
    /// The length of the table of sizes.
    pub slots: usize,
    pub symbols: Vec<Symbol>,
    /// How many pointers the sections' places have between them.
    pub pointers: usize,
    /// The runtime enters the first before it calls the entry, which enters the others.
    pub sections: Vec<Section>,
    /// For each output, the slot of each of its dimensions; empty if the whole output is static.
    pub outputs: Vec<Vec<usize>>,
}

/// A size that is not computed from others.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Symbol {
    pub name: String,
    pub slot: usize,
    pub origin: Origin,
}

/// Where the value of a [`Symbol`] comes from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    /// A dimension of an input, which the runtime writes.
    Input { input: usize, axis: usize },
    /// The program's data, from which the entry writes it. Errors call it `what`.
    Data { what: String },
}

/// What follows from some symbols once they are known. Entering it does each of these in turn.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Section {
    /// The numbers of the symbols that the entry has just written. Each must be in `0..=2^48`.
    pub measured: Vec<usize>,
    pub steps: Vec<Step>,
    pub checks: Vec<SizeCheck>,
    /// The block of memory that holds the places. What it held before is lost.
    pub memory: usize,
    /// They lie one after another, each aligned to 64 bytes.
    pub places: Vec<Place>,
    /// Whether, instead, the first place keeps the bytes that it had, and the others follow at once.
    #[serde(default)]
    pub appends: bool,
    /// The outputs whose sizes are now known, and which get their memory.
    pub outputs: Vec<usize>,
}

/// Computes one slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub slot: usize,
    pub operation: Operation,
}

/// Arithmetic on the values of slots. An overflow is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operation {
    Constant(i64),
    Add(usize, usize),
    Multiply(usize, usize),
    /// Rounded down; 0 if the divisor is 0.
    Quotient(usize, usize),
    Least(usize, usize),
    Greatest(usize, usize),
    /// The second if the first is 1, else the first.
    Broadcast(usize, usize),
}

/// What the program needs of two slots.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SizeCheck {
    pub relation: Relation,
    pub left: usize,
    pub right: usize,
    /// The error, in which `{0}` and `{1}` stand for the two values.
    pub message: String,
    /// The numbers of the symbols that the two depend on.
    pub symbols: Vec<usize>,
}

/// How the left of a [`SizeCheck`] must compare with the right.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Relation {
    Equal,
    AtMost,
    /// It is 1, or equal.
    Stretches,
}

/// Memory of an open size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// Which of [`Sizes::pointers`] points at it.
    pub pointer: usize,
    /// A slot. A negative value counts as 0.
    pub bytes: usize,
}

impl Sizes {
    /// Whether the program has no table of sizes.
    pub fn is_static(&self) -> bool {
        self.slots == 0
    }

    /// Whether a section gives this output its memory.
    pub fn is_open(&self, output: usize) -> bool {
        self.outputs.get(output).is_some_and(|slots| !slots.is_empty())
    }

    /// Checks that every number names something.
    pub(crate) fn validate(&self) -> Result<(), &'static str> {
        let sections = || self.sections.iter();
        let checks = || sections().flat_map(|section| &section.checks);
        let places = || sections().flat_map(|section| &section.places);
        let steps = || sections().flat_map(|section| &section.steps);
        let mut slots = (self.symbols.iter().map(|symbol| symbol.slot))
            .chain(self.outputs.iter().flatten().copied())
            .chain(steps().map(|step| step.slot))
            .chain(steps().filter_map(|step| step.operation.operands()).flatten())
            .chain(checks().flat_map(|check| [check.left, check.right]))
            .chain(places().map(|place| place.bytes));
        let mut symbols = (sections().flat_map(|section| &section.measured))
            .chain(checks().flat_map(|check| &check.symbols));
        if slots.any(|slot| slot >= self.slots) {
            Err("a slot is out of range")
        } else if symbols.any(|&symbol| symbol >= self.symbols.len()) {
            Err("a symbol is out of range")
        } else if places().any(|place| place.pointer >= self.pointers) {
            Err("a pointer is out of range")
        } else if self.is_static() && self.pointers > 0 {
            Err("there are pointers but no slots")
        } else {
            Ok(())
        }
    }
}

impl Operation {
    /// The slots that it reads, unless it is a constant.
    pub fn operands(self) -> Option<[usize; 2]> {
        match self {
            Operation::Constant(_) => None,
            Operation::Add(left, right)
            | Operation::Multiply(left, right)
            | Operation::Quotient(left, right)
            | Operation::Least(left, right)
            | Operation::Greatest(left, right)
            | Operation::Broadcast(left, right) => Some([left, right]),
        }
    }
}
