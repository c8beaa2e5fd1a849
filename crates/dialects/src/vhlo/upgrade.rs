//! Brings the attributes of a versioned op, of any version, to the form that today's op declares.
//!
//! VHLO stores every attribute, each field of a record as one of its own, and symbols as strings.
//! A later version of an op only ever adds attributes whose defaults mean what the earlier one did.

use downhaul_ir::attr::{AttrKind, Bool, I64, I64s, TypeAttr, lookup};
use downhaul_ir::{Attr, Check, NamedAttr, OpDef, OpState, Type};

use crate::func;
use crate::stablehlo::attrs::compression::from_dictionary;
use crate::stablehlo::bytecode::{self as shared, Fields};
use crate::stablehlo::{self as hlo, ChannelHandle, ComparisonType, Precision, ResultAccuracy};

pub fn upgrade(op: &mut OpState, parent: &'static OpDef) -> Check {
    if op.def == hlo::Return::DEF && parent == func::Func::DEF {
        op.def = func::Return::DEF;
    }
    if op.attrs.is_empty() {
        return Ok(());
    }
    gather_records(op)?;
    let has_layouts = ["operand_layouts", "result_layouts"]
        .iter()
        .any(|name| matches!(lookup(&op.attrs, name), Some(Attr::Array(all)) if !all.is_empty()));
    op.attrs.retain_mut(|NamedAttr { name, value }| {
        // What the op does not declare is its writer's own business.
        let Some(declared) = op.def.attr(name) else { return true };
        match *name {
            "callee" | "decomposition" | "called_computations" => *value = as_symbols(value),
            "use_global_device_ids" | "has_dynamic_root" if *value == Attr::Bool(true) => {
                *value = Attr::Unit;
            }
            // These two are given together or not at all.
            "operand_layouts" | "result_layouts" => return has_layouts,
            _ => {}
        }
        declared.required || !is_default(name, value)
    });
    Ok(())
}

/// A string as a symbol, and the same for each item of an array.
pub fn as_symbols(attr: &Attr) -> Attr {
    match attr {
        Attr::String(name) => Attr::Symbol(name.clone()),
        Attr::Array(items) => Attr::Array(items.iter().map(as_symbols).collect()),
        other => other.clone(),
    }
}

fn gather_records(op: &mut OpState) -> Check {
    let (def, mut loose) = (op.def, Loose(&mut op.attrs));
    match def.name {
        "stablehlo.convolution" => {
            loose.gather("dimension_numbers", shared::convolution_dimensions)
        }
        "stablehlo.dynamic_conv" => {
            // The first version had this beside the operand that overrides it.
            loose.remove("padding");
            loose.gather("dimension_numbers", shared::convolution_dimensions)
        }
        "stablehlo.dot_general" => {
            loose.gather("dot_dimension_numbers", shared::dot_dimensions)?;
            // What is absent, such as each field of an algorithm, is the type `none`.
            loose.0.retain(|attr| attr.value != Attr::Type(Type::NONE) || attr.name.contains('.'));
            for name in ["block_scaling_config", "sparsity_config"] {
                if lookup(loose.0, name).is_some() {
                    loose.gather(name, |loose| {
                        loose.take(name, |attr| from_dictionary(name, attr))
                    })?;
                }
            }
            match lookup(loose.0, "accumulation_type") {
                Some(_) => loose.gather("algorithm", shared::dot_algorithm),
                None => Ok(()),
            }
        }
        "stablehlo.gather" | "stablehlo.dynamic_gather" => {
            loose.gather("dimension_numbers", shared::gather_dimensions)
        }
        "stablehlo.scatter" => {
            loose.gather("scatter_dimension_numbers", shared::scatter_dimensions)
        }
        "stablehlo.send" | "stablehlo.recv" => {
            loose.gather("channel_handle", shared::channel_handle)
        }
        _ if def.attr("channel_handle").is_some() => match loose.int("channel_id")? {
            0 => Ok(()),
            handle => loose.gather("channel_handle", |_| {
                Ok(Attr::dialect(ChannelHandle { handle, r#type: 0 }))
            }),
        },
        _ => Ok(()),
    }
}

/// Whether an optional attribute says no more than its absence would.
fn is_default(name: &str, value: &Attr) -> bool {
    let is_all = |number| matches!(value, Attr::Dense(it) if it.is_splat() && it.bits(0) == number);
    match (name, value) {
        ("window_strides" | "lhs_dilation" | "rhs_dilation", _) => is_all(1),
        ("base_dilations" | "window_dilations", _) => is_all(1),
        ("padding" | "window_reversal", _) => is_all(0),
        ("window_dimensions", _) => false,
        ("precision_config", Attr::Array(items)) => {
            items.iter().all(|item| item.get() == Some(&Precision::Default))
        }
        ("compare_type", _) => value.get() == Some(&ComparisonType::NoType),
        ("result_accuracy", _) => value.get() == Some(&ResultAccuracy::DEFAULT),
        ("api_version", _) => value.as_int() == Some(1),
        ("version", _) => value.as_int() == Some(0),
        ("dimension", _) => value.as_int() == Some(-1),
        (_, Attr::Bool(flag)) => !flag,
        (_, Attr::String(text)) => text.is_empty(),
        (_, Attr::Array(items)) => items.is_empty(),
        (_, Attr::Dict(entries)) => entries.is_empty(),
        (_, Attr::Dense(dense)) => dense.is_empty(),
        _ => false,
    }
}

/// An op's attributes, from which the fields of records are taken.
struct Loose<'a>(&'a mut Vec<NamedAttr>);

impl Loose<'_> {
    fn gather(
        &mut self,
        name: &'static str,
        assemble: impl FnOnce(&mut Self) -> Result<Attr, String>,
    ) -> Check {
        assemble(self).map(|value| self.0.push(NamedAttr { name, value }))
    }

    fn remove(&mut self, name: &str) -> Option<Attr> {
        let position = self.0.iter().position(|attr| attr.name == name)?;
        Some(self.0.swap_remove(position).value)
    }

    fn take<T>(&mut self, name: &str, read: impl Fn(&Attr) -> Option<T>) -> Result<T, String> {
        let attr = self.remove(name).ok_or_else(|| format!("`{name}` is missing"))?;
        read(&attr).ok_or_else(|| format!("`{name}` cannot be {}", attr.abridged()))
    }
}

impl Fields for Loose<'_> {
    type Error = String;

    fn int(&mut self, name: &str) -> Result<i64, String> {
        self.take(name, I64::read)
    }

    fn ints(&mut self, name: &str) -> Result<Vec<i64>, String> {
        // Gather and scatter gained these in their second versions.
        if name.ends_with("_batching_dims") && lookup(self.0, name).is_none() {
            return Ok(Vec::new());
        }
        self.take(name, |attr| Some(I64s::read(&I64s::upgrade(attr)?)?.to_vec()))
    }

    fn flag(&mut self, name: &str) -> Result<bool, String> {
        self.take(name, Bool::read)
    }

    fn precision(&mut self, name: &str) -> Result<Type, String> {
        self.take(name, TypeAttr::read)
    }
}
