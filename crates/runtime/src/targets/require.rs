//! The target by which generated code fails a run.

use downhaul_calls::{Buffer, CallError, CallResult, CustomCall};

/// Takes Booleans that must all be true, and then tensors of `i64`, `ui64` or `f64`. Its
/// configuration holds the error's `code` and its `message`, in which `{0}`, `{1}`, ... stand for
/// those tensors.
pub const REQUIRE: &str = "downhaul.require";

pub fn require(call: CustomCall<'_, '_>) -> CallResult {
    let (conditions, values) = call.operands.split_first().ok_or("there is no condition")?;
    if !conditions.as_slice::<bool>()?.contains(&false) {
        return Ok(());
    }
    let text =
        |name| call.config.get(name).and_then(|value| value.as_str()).unwrap_or(name).to_owned();
    let mut message = text("message");
    for (number, value) in values.iter().enumerate() {
        message = message.replace(&format!("{{{number}}}"), &shown(value));
    }
    Err(Box::new(CallError { code: text("code"), message, notes: Vec::new() }))
}

/// A scalar as a number, and anything else as a list.
fn shown(value: &Buffer<'_, &[u8]>) -> String {
    let list = (value.as_slice::<i64>().map(|values| format!("{values:?}")))
        .or_else(|_| value.as_slice::<u64>().map(|values| format!("{values:?}")))
        .or_else(|_| value.as_slice::<f64>().map(|values| format!("{values:?}")))
        .unwrap_or_else(|_| value.ty().to_string());
    if value.ty().shape.is_empty() { list.trim_matches(['[', ']']).into() } else { list }
}
