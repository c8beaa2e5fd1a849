//! Numerical routines that the standard library lacks.

pub mod complex;
pub mod counter;
pub mod product;
pub mod special;
