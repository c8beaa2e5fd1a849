//! Stands in for nodes that a lenient import could not convert.
//!
//! A placeholder is a `stablehlo.custom_call` with each operand in its position. A value whose type
//! is unknown, and an operand that is absent or no tensor, is a token.

use downhaul_builder::Emitter;
use downhaul_dialects::downhaul::UNCONVERTED;
use downhaul_dialects::stablehlo::{self as hlo, Token};
use downhaul_ir::{Attr, Type, ValueId};

use super::Scope;
use crate::emit::Array;
use crate::error::Outcome;
use crate::json::MAX_PORTS;
use crate::{Fault, Node};

/// `last_used` is the last output that another node takes.
pub fn stand_in<'e>(
    emitter: Emitter<'e, Fault>,
    node: &Node,
    last_used: Option<usize>,
    scope: &Scope<'_>,
) -> Outcome<Vec<Array<'e>>> {
    let token = Type::dialect(Token);
    let call = |operands: &[ValueId], op: &str, types: &[Type]| {
        let state = hlo::CustomCall::state(operands, &format!("{UNCONVERTED}{op}"), types)
            .with_attr("has_side_effect", Attr::Bool(true))
            .with_attr("backend_config", Attr::string(&node.id));
        emitter.many(state)
    };
    let operand =
        |port: &Option<_>| match port.as_ref().and_then(|port| scope.get(port)?.tensor().ok()) {
            Some(value) => Ok(value.id),
            None => call(&[], "absent", &[token]).map(|results| results[0].id),
        };
    let operands = node.operands.iter().map(operand).collect::<Outcome<Vec<_>>>()?;
    let count = node.names.as_ref().map_or(last_used.unwrap_or(0).min(MAX_PORTS) + 1, Vec::len);
    let ty = |output| node.declared.get(output).and_then(Option::as_ref).map_or(token, Type::from);
    call(&operands, &node.op, &Vec::from_iter((0..count.max(node.declared.len())).map(ty)))
}
