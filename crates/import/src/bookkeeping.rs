//! What SKaiNET's tracer notes on a node about its operands and results. It changes nothing, but a
//! note that is untrue means that the graph is not the one that was traced.

use downhaul_ir::Type;

use crate::error::{Outcome, ensure};
use crate::json::{element_type, list};
use crate::registry::same_name;
use crate::{Fault, Param};

/// Whether `key` is one of the notes. If so, it has been checked.
pub fn check(key: &str, value: &Param, operands: &[Type], results: &[Type]) -> Outcome<bool> {
    let keys = ["inputShapes", "inputDTypes", "outputShapes", "outputDTypes"];
    let Some(at) = keys.iter().position(|known| same_name(known, key)) else { return Ok(false) };
    let (what, types) = [("operands", operands), ("results", results)][at / 2];
    let text = if let Param::Text(text) = value { &**text } else { "?" };
    let (expected, agrees) = match at % 2 {
        0 => {
            let agrees = |noted: Vec<Vec<i64>>| noted.iter().eq(types.iter().map(|ty| ty.shape()));
            ("a list of shapes such as [[1, 4]]", shapes(text).map(agrees))
        }
        _ => {
            let agrees =
                |noted: Vec<Type>| noted.into_iter().eq(types.iter().map(|ty| ty.element()));
            ("a list of types such as [FP32]", elements(text).map(agrees))
        }
    };
    let Some(agrees) = agrees else {
        let (name, expected) = (key.into(), expected.into());
        return Err(Fault::BadParameter { name, expected, found: value.to_string() });
    };
    let found = Vec::from_iter(types.iter().map(Type::to_string)).join(", ");
    ensure!(agrees, "`{key}` says {text}, but the {what} are ({found})");
    Ok(true)
}

fn shapes(text: &str) -> Option<Vec<Vec<i64>>> {
    serde_json::from_str(&text.replace('(', "[").replace(')', "]")).ok()
}

fn elements(text: &str) -> Option<Vec<Type>> {
    list::<String>(text)?.iter().map(|name| element_type(name).map(Type::from)).collect()
}
