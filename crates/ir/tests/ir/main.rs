//! Tests of the IR on a dialect of its own, so that none depends on a real one.

mod editing;
mod refusals;
mod text;
mod toy;
