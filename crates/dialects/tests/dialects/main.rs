//! Tests of the dialects' declarations, through the text that users write.

mod cases;
mod constraints;
mod edits;
mod scalar_and_vector;
mod text;
