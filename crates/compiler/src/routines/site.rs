//! What the `routine` dialect says of a custom call.

use downhaul_calls::{BufferType, CallSite, Config};
use downhaul_dialects::routine::{Site, SiteTensor};
use downhaul_ir::attr::{AttrKind, I64};
use downhaul_ir::{Attr, NamedAttr, Type, intern};

/// All but the target, which an op names, and the offset, which is the op's location. The
/// shapes come from the types, since they may be open.
pub fn site(call: &CallSite, operands: &[Type], results: &[Type]) -> Site {
    let mut results = Vec::from_iter(call.results.iter().zip(results).map(tensor));
    for &[result, operand] in &call.aliases {
        results[result].alias.get_or_insert(operand as i64);
    }
    let config = (call.config != Config::None).then(|| config(&call.config));
    Site { operands: call.operands.iter().zip(operands).map(tensor).collect(), results, config }
}

fn tensor((buffer, ty): (&BufferType, &Type)) -> SiteTensor {
    let is_row_major = buffer.layout.iter().rev().is_sorted();
    let layout = (!is_row_major).then(|| buffer.layout.iter().map(|&axis| axis as i64).collect());
    SiteTensor {
        r#type: Type::sized(ty.extents(), Type::from(&buffer.tensor).element()),
        layout,
        alias: None,
    }
}

fn config(value: &Config) -> Attr {
    match value {
        &Config::Bool(truth) => Attr::Bool(truth),
        &Config::Int(number) => I64::write(number),
        &Config::Float(bits) => Attr::Float(bits as u64, Type::F64),
        Config::String(text) => Attr::string(text),
        Config::Bytes(bytes) => Attr::Blob(bytes[..].into()),
        Config::List(items) => Attr::Array(items.iter().map(config).collect()),
        Config::Dictionary(entries) => {
            let entry = |(name, value): &(String, _)| NamedAttr {
                name: intern(name),
                value: config(value),
            };
            Attr::dict(entries.iter().map(entry).collect())
        }
        _ => Attr::Unit,
    }
}
