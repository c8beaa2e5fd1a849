//! The op of the `routine` dialect for one of the runtime's descriptions.

use downhaul_calls::{BufferType, CallSite, Config};
use downhaul_dialects::routine::{self as ops, Side, Site, SiteTensor};
use downhaul_ir::attr::{AttrKind, I64};
use downhaul_ir::{Attr, NamedAttr, OpState, Type, intern};
use downhaul_runtime::{
    Argsort, Axis, Contraction, Element, Epilogue, Fourier, Key, Operand, Pipeline, Prepacked,
    Routine, Signal, SortBy,
};

pub fn definition(name: &str, routine: &Routine) -> OpState {
    match routine {
        Routine::Contract(product) => ops::Contract::state(name, &contraction(product), None),
        Routine::ContractPacked(packed) => {
            ops::Contract::state(name, &contraction(&packed.contraction), Some(&panels(packed)))
        }
        Routine::Pack(packed) => {
            ops::Pack::state(name, &contraction(&packed.contraction), &panels(packed))
        }
        Routine::Pipeline(Pipeline { first, second, spare_bytes }) => {
            let state = ops::Pipeline::state(name, &contraction(first), &contraction(second));
            match *spare_bytes as i64 {
                0 => state,
                bytes => state.with_attr("spare_bytes", I64::write(bytes)),
            }
        }
        &Routine::Argsort(Argsort { rows, length, keep, key }) => {
            let key = Type::unsigned(if key == Key::U64 { 64 } else { 32 });
            ops::Argsort::state(name, key, rows as i64, length as i64, keep as i64)
        }
        &Routine::SortBy(SortBy { rows, length }) => {
            ops::SortBy::state(name, rows as i64, length as i64)
        }
        &Routine::Fourier(Fourier { element, signal, outer, length, inner }) => {
            let element = if element == Element::F64 { Type::F64 } else { Type::F32 };
            let signal = match signal {
                Signal::Complex => ops::Signal::Complex,
                Signal::FromReal => ops::Signal::FromReal,
                Signal::ToReal => ops::Signal::ToReal,
            };
            ops::Fourier::state(name, signal, element, outer as i64, length as i64, inner as i64)
        }
        &Routine::Copy { bytes } => ops::Copy::state(name, bytes as i64),
        &Routine::Fill { bytes, pattern } => ops::Fill::state(name, bytes as i64, pattern),
        &Routine::Lap { counter } => ops::Lap::state(name, counter as i64),
        Routine::Custom(call) => ops::Call::state(name, &call.target, &site(call)),
        Routine::Open(_) => unreachable!("no stage makes an open routine"),
    }
}

/// All but the target, which an op names, and the offset, which is the op's location.
pub fn site(call: &CallSite) -> Site {
    let mut results = Vec::from_iter(call.results.iter().map(tensor));
    for &[result, operand] in &call.aliases {
        results[result].alias.get_or_insert(operand as i64);
    }
    let config = (call.config != Config::None).then(|| config(&call.config));
    Site { operands: call.operands.iter().map(tensor).collect(), results, config }
}

fn tensor(buffer: &BufferType) -> SiteTensor {
    let is_row_major = buffer.layout.iter().rev().is_sorted();
    let layout = (!is_row_major).then(|| buffer.layout.iter().map(|&axis| axis as i64).collect());
    SiteTensor { r#type: Type::from(&buffer.tensor), layout, alias: None }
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

fn contraction(product: &Contraction) -> ops::Contraction {
    let axis = |&Axis { size, lhs, rhs, out }: &_| ops::Axis { size: size as i64, lhs, rhs, out };
    let axes = |axes: &[Axis]| axes.iter().map(axis).collect();
    ops::Contraction {
        element: match product.element {
            Element::F32 => ops::Element::F32,
            Element::F64 => ops::Element::F64,
            Element::I16Pair => ops::Element::I16Pairs,
            Element::Bf16Pair => ops::Element::Bf16Pairs,
        },
        batch: axes(&product.batch),
        rows: axes(&product.rows),
        columns: axes(&product.columns),
        depth: axes(&product.depth),
        lhs_offset: product.lhs_offset,
        rhs_offset: product.rhs_offset,
        epilogue: match product.epilogue {
            Epilogue::None => None,
            Epilogue::Tiles => Some(ops::Epilogue::Tiles),
            Epilogue::Rows => Some(ops::Epilogue::Rows),
        },
        as_written: product.as_written,
    }
}

fn panels(packed: &Prepacked) -> ops::Panels {
    let operand = match packed.operand {
        Operand::Lhs => Side::Lhs,
        Operand::Rhs => Side::Rhs,
    };
    ops::Panels { operand, elements: packed.elements() as i64 }
}
