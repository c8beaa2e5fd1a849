//! Ops whose meaning lies elsewhere: in the runtime, or in another function.

use downhaul_ir::attr::{AnyAttr, Array, Bool, I32, SymbolName, SymbolRef};
use downhaul_ir::{Attr, OpDef, op};

use super::types::*;
use super::{ListOf, OutputOperandAlias};

pub(super) const OPS: &[&OpDef] = &[CustomCall::DEF];

op! {
    /// Calls something that the implementation provides.
    "stablehlo.custom_call" CustomCall(inputs: [FOREIGN]) {
        call_target_name: SymbolName,
        has_side_effect: Bool = false,
        backend_config: AnyAttr = const { &Attr::Unit },
        api_version: I32 = 1,
        called_computations: ListOf<SymbolRef> = Vec::new(),
        operand_layouts: Array = &[],
        result_layouts: Array = &[],
        output_operand_aliases: ListOf<OutputOperandAlias> = Vec::new(),
        result_tilings: Array = &[],
    } -> (outputs: [FOREIGN])
    syntax "$call_target_name($inputs) $attrs : $signature"
}
