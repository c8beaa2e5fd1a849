//! Tests of the compiler's stages, from outside the crate.

mod attention;
mod cores;
mod folds;
mod planner;
