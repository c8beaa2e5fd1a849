//! Custom calls as XLA's handlers want them: with their tokens, and with the type of each number.
//!
//! [`Config`] keeps neither. So each such call is described beside the program, and tells its
//! handler only its number.

use downhaul_dialects::stablehlo::{CustomCall, Token, members};
use downhaul_ir::attr::{AttrKind, I64};
use downhaul_ir::{Attr, Dense, NamedAttr, Type, TypeKind};

use downhaul_reference::{call_site_with, host_type};

use crate::{Config, Error, Module, Options, Result, Tensor};

/// JAX keeps a dictionary under this name, and it takes precedence over `backend_config`.
const CONFIG: &str = "mhlo.backend_config";
const NUMBER: &str = "number";

pub struct Call {
    pub target: String,
    /// Sorted by name.
    pub attributes: Vec<(String, Attribute)>,
    /// For each operand, and then for each result, whether it is a token.
    pub tokens: [Vec<bool>; 2],
    /// Pairs of a result and the operand that it starts as, which count only tensors.
    pub aliases: Vec<[usize; 2]>,
}

pub enum Attribute {
    Scalar(Tensor),
    Array(Tensor),
    String(Vec<u8>),
    Dictionary(Vec<(String, Attribute)>),
}

/// Describes each custom call whose target `is_known`, unless `options` have a handler for it. The
/// others are `None`, so that the numbers do not depend on what is known.
pub fn number_calls(
    module: Module,
    options: &Options,
    is_known: &dyn Fn(&str) -> bool,
) -> Result<(Module, Vec<Option<Call>>)> {
    let mut found = Vec::new();
    module.ir.root().walk(&mut |op| found.extend(op.get::<CustomCall>()));
    if found.is_empty() {
        return Ok((module, Vec::new()));
    }
    let handlers = options.all_handlers();
    let is_foreign = |target| handlers.get(target).is_none() && is_known(target);
    let calls =
        found.iter().map(|&call| is_foreign(call.call_target_name()).then(|| describe(call)));
    let calls = calls.map(Option::transpose).collect::<Result<Vec<_>>>()?;
    if calls.iter().all(Option::is_none) {
        return Ok((module, calls));
    }
    let ops = Vec::from_iter(found.iter().map(|call| call.id));
    let mut ir = module.into_ir();
    for (number, &op) in ops.iter().enumerate().filter(|&(number, _)| calls[number].is_some()) {
        let entry = NamedAttr { name: NUMBER, value: I64::write(number as i64) };
        ir.set_attr(op, CONFIG, Some(Attr::dict(vec![entry])));
    }
    Ok((Module::verify(ir)?, calls))
}

/// The number of the call that has this configuration.
pub fn number_of(config: &Config) -> Option<usize> {
    config.get(NUMBER)?.as_int()?.try_into().ok()
}

fn describe(call: CustomCall<'_>) -> Result<Call> {
    let refusal = |problem| Error::from(call.error("custom-call", problem));
    let attributes = match call.attr(CONFIG).or(call.attr("backend_config")) {
        Some(Attr::Dict(entries)) => dictionary(entries).map_err(refusal)?,
        _ => Vec::new(),
    };
    let tokens = [call.inputs().types(), call.outputs().types()].map(|types| tokens_among(&types));
    let site = call_site_with(call, &|ty| host_type(ty.emptied()));
    let aliases = site.map(|site| site.aliases).unwrap_or_default();
    Ok(Call { target: call.call_target_name().into(), attributes, tokens, aliases })
}

fn tokens_among(types: &[Type]) -> Vec<bool> {
    let leaves = |&ty: &Type| match ty.kind() {
        TypeKind::Tuple(_) => tokens_among(members(ty)),
        _ => vec![ty.get::<Token>().is_some()],
    };
    types.iter().flat_map(leaves).collect()
}

fn dictionary(entries: &[NamedAttr]) -> Result<Vec<(String, Attribute)>, String> {
    let entry = |NamedAttr { name, value }: &NamedAttr| {
        let refusal = || format!("no handler can be given the attribute `{name}` = {value}");
        let numbers = |ty: Type, bits: &[i64]| {
            Dense::element_size(ty).ok_or_else(refusal)?;
            let ty = Type::tensor(&[bits.len() as i64], ty);
            Dense::from_bits(ty, bits.iter().map(|&bits| bits as u64)).to_tensor()
        };
        let attribute = match *value {
            Attr::Bool(truth) => Attribute::Scalar(numbers(Type::I1, &[truth.into()])?),
            Attr::Int(number, ty) => Attribute::Scalar(numbers(ty, &[number])?),
            Attr::Float(bits, ty) => Attribute::Scalar(numbers(ty, &[bits as i64])?),
            Attr::Ints(ty, ref items) => Attribute::Array(numbers(ty, items)?),
            Attr::Dense(ref dense) => Attribute::Array(dense.to_tensor()?),
            Attr::String(ref text) => Attribute::String(text.as_bytes().into()),
            Attr::Blob(ref bytes) => Attribute::String(bytes.to_vec()),
            Attr::Dict(ref entries) => Attribute::Dictionary(dictionary(entries)?),
            _ => return Err(refusal()),
        };
        Ok((String::from(*name), attribute))
    };
    entries.iter().map(entry).collect()
}
