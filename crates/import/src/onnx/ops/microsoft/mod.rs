//! The ops of ONNX Runtime's own domain, `com.microsoft`, which its optimiser, its quantiser and its
//! builder of language models write. Each becomes plain StableHLO.

mod attention;
mod blocks;
mod fused;
mod grouped;
mod norm;
mod quantized;

use crate::registry::Table;

pub const TABLES: &[Table] =
    &[attention::OPS, blocks::OPS, fused::OPS, grouped::OPS, norm::OPS, quantized::OPS];
