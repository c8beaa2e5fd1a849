//! Tests of the compiler's stages, from outside the crate.

mod folds;
mod planner;
