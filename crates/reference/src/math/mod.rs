//! Numerical routines that the standard library lacks.

pub mod complex;
pub mod product;
pub mod special;
