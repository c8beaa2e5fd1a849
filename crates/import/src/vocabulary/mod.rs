//! The ops of operator graphs, a file for each family.

mod layers;
mod math;
mod tensors;

use crate::registry::Table;

pub const TABLES: &[Table] = &[math::OPS, tensors::OPS, layers::OPS];
