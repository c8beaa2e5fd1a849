//! Tests of the dialects' declarations, through the text that users write.

mod cases;
mod constraints;
mod edits;
mod mlir_dialects;
mod text;
