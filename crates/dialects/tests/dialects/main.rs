//! Tests of the dialects' constraints.

mod scalar_and_vector;
