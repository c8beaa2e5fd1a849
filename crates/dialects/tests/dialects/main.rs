//! Tests of the dialects' declarations, through the text that users write.

mod cases;
mod constraints;
mod routines;
mod scalar_and_vector;
