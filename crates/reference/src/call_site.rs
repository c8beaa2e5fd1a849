//! Describes a `stablehlo.custom_call` without the IR, for its handler on either engine.

use downhaul_calls::{BufferType, CallSite, Config};
use downhaul_dialects::stablehlo::{CustomCall, members};
use downhaul_ir::{Attr, Dense, Location, Type, TypeKind};
use downhaul_tensor::TensorType;

use crate::host_type;

type Host<'a> = &'a dyn Fn(Type) -> Option<TensorType>;

/// A longer splat stays text, since a few bytes of it could claim any amount of memory.
const LONGEST_SPLAT: usize = 1 << 16;

/// `None` if an operand or a result is not made of static tensors and tokens.
pub fn call_site(call: CustomCall<'_>) -> Option<CallSite> {
    call_site_with(call, &host_type)
}

/// The same, where `host` gives the tensor for a type whose sizes may be open.
pub fn call_site_with(call: CustomCall<'_>, host: Host<'_>) -> Option<CallSite> {
    let (inputs, outputs) = (call.inputs().types(), call.outputs().types());
    // Result layouts and aliases see through a single tuple.
    let results = match outputs[..] {
        [only] if is_tuple(only) => members(only),
        _ => &outputs,
    };
    let aliases = call.output_operand_aliases().into_iter().flat_map(|alias| {
        let path = [&[alias.operand_index], &alias.operand_tuple_indices[..]].concat();
        let (operand, count) = locate(&inputs, &path);
        let (result, _) = locate(results, &alias.output_tuple_indices);
        (0..count).map(move |at| [result + at, operand + at])
    });
    // JAX keeps a dictionary under this name, beside an empty string.
    let config = call.attr("mhlo.backend_config").or(call.attr("backend_config"));
    Some(CallSite {
        config: config.map_or(Config::None, config_of),
        aliases: aliases.collect(),
        operands: buffers(&inputs, &call.operand_layouts(), host)?,
        results: buffers(results, &call.result_layouts(), host)?,
        ..plain_site(call.location(), call.call_target_name(), &[], &[])?
    })
}

/// A call of `target` without results or configuration.
pub fn plain_site(
    location: Location,
    target: &str,
    operands: &[Type],
    layouts: &[&Dense],
) -> Option<CallSite> {
    Some(CallSite {
        target: target.into(),
        config: Config::None,
        operands: buffers(operands, layouts, &host_type)?,
        results: Vec::new(),
        aliases: Vec::new(),
        offset: location.offset,
    })
}

fn is_tuple(ty: Type) -> bool {
    matches!(ty.kind(), TypeKind::Tuple(_))
}

/// What `ty` is made of, but for tokens.
fn leaves(ty: Type) -> Vec<Type> {
    match ty.get::<downhaul_dialects::stablehlo::Token>() {
        None if !is_tuple(ty) => vec![ty],
        _ => members(ty).iter().copied().flat_map(leaves).collect(),
    }
}

/// How many leaves of `types` precede the part at `path`, and how many that has.
fn locate(types: &[Type], path: &[i64]) -> (usize, usize) {
    let count = |types: &[Type]| types.iter().map(|&ty| leaves(ty).len()).sum();
    let Some((&first, rest)) = path.split_first() else { return (0, count(types)) };
    let (before, part) = (count(&types[..first as usize]), types[first as usize]);
    let (inside, length) =
        if rest.is_empty() { (0, count(&[part])) } else { locate(members(part), rest) };
    (before + inside, length)
}

fn buffers(types: &[Type], layouts: &[&Dense], host: Host<'_>) -> Option<Vec<BufferType>> {
    let all = types.iter().enumerate().flat_map(|(number, &ty)| {
        leaves(ty).into_iter().map(move |leaf| {
            let layout = match layouts.get(number) {
                Some(given) => given.ints().map(|axis| axis as usize).collect(),
                None => (0..leaf.rank()).rev().collect(),
            };
            Some(BufferType { tensor: host(leaf)?, layout })
        })
    });
    all.collect()
}

/// What a handler sees of an attribute.
pub fn config_of(attr: &Attr) -> Config {
    match attr {
        Attr::Unit => Config::None,
        &Attr::Bool(value) => Config::Bool(value),
        &Attr::Int(value, _) => Config::Int(value),
        Attr::Float(..) => attr.as_float().map_or(Config::None, Config::from),
        Attr::String(text) => Config::String(text.to_string()),
        Attr::Blob(bytes) => Config::Bytes(bytes.to_vec()),
        Attr::Array(items) => Config::List(items.iter().map(config_of).collect()),
        Attr::Ints(ty, items) => {
            let item = |&bits: &i64| match ty.is_float() {
                true => Attr::Float(bits as u64, *ty),
                false => Attr::int(bits, *ty),
            };
            Config::List(items.iter().map(|bits| config_of(&item(bits))).collect())
        }
        Attr::Dense(dense) if !dense.is_splat() || dense.len() <= LONGEST_SPLAT => {
            let parts = dense.len() * if dense.ty().element().is_complex() { 2 } else { 1 };
            Config::List((0..parts).map(|at| config_of(&dense.scalar(at))).collect())
        }
        Attr::Dict(entries) => Config::Dictionary(
            entries.iter().map(|entry| (entry.name.to_owned(), config_of(&entry.value))).collect(),
        ),
        _ => Config::String(attr.to_string()),
    }
}
