//! `ub-to-llvm`

use downhaul_dialects::{llvm, ub};
use downhaul_ir::lower::Conversion;
use downhaul_ir::patterns;

pub static CONVERSION: Conversion = super::conversion(
    "ub-to-llvm",
    &[patterns![
        ub::Poison => |op, _, cx| cx.convert(op.result().ty()).map(|ty| llvm::Poison::build(cx, ty)),
    ]],
);
