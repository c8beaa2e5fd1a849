//! The runtime's description of a valid op of the `routine` dialect.

use downhaul_calls::{BufferType, CallSite};
use downhaul_dialects::routine::{self as ops, Side, Site, SiteTensor};
use downhaul_ir::{Location, Op, Type};
use downhaul_reference::config_of;
use downhaul_runtime::{
    Argsort, Axis, Contraction, Element, Epilogue, Fourier, Key, Operand, Pipeline, Prepacked,
    Routine, Signal, SortBy,
};

pub fn read(op: Op<'_>) -> Routine {
    if let Some(op) = op.get::<ops::Contract>() {
        match op.panels() {
            Some(panels) => Routine::ContractPacked(prepacked(op.contraction(), panels)),
            None => Routine::Contract(contraction(op.contraction())),
        }
    } else if let Some(op) = op.get::<ops::Pack>() {
        Routine::Pack(prepacked(op.contraction(), op.panels()))
    } else if let Some(op) = op.get::<ops::Pipeline>() {
        let [first, second] = [op.first(), op.second()].map(contraction);
        Routine::Pipeline(Pipeline { first, second, spare_bytes: op.spare_bytes() as usize })
    } else if let Some(op) = op.get::<ops::Argsort>() {
        let key = if op.key().bits() == Some(64) { Key::U64 } else { Key::U32 };
        let [rows, length, keep] = [op.rows(), op.length(), op.keep()].map(|size| size as usize);
        Routine::Argsort(Argsort { rows, length, keep, key })
    } else if let Some(op) = op.get::<ops::SortBy>() {
        Routine::SortBy(SortBy { rows: op.rows() as usize, length: op.length() as usize })
    } else if let Some(op) = op.get() {
        Routine::Fourier(fourier(op))
    } else if let Some(op) = op.get::<ops::Copy>() {
        Routine::Copy { bytes: op.bytes() as usize }
    } else if let Some(op) = op.get::<ops::Fill>() {
        Routine::Fill { bytes: op.bytes() as usize, pattern: op.pattern() }
    } else if let Some(op) = op.get::<ops::Lap>() {
        Routine::Lap { counter: op.counter() as usize }
    } else {
        let op: ops::Call<'_> = op.get().expect("the op is a routine");
        Routine::Custom(call_site(op.target(), op.site(), op.location()))
    }
}

/// If the call fails, the error is at `location`.
pub fn call_site(target: &str, site: &Site, location: Location) -> CallSite {
    let aliases = site.results.iter().enumerate();
    CallSite {
        target: target.into(),
        config: site.config.as_ref().map(config_of).unwrap_or_default(),
        operands: site.operands.iter().map(buffer).collect(),
        results: site.results.iter().map(buffer).collect(),
        aliases: aliases.filter_map(|(at, result)| Some([at, result.alias? as usize])).collect(),
        offset: location.offset,
    }
}

fn buffer(SiteTensor { r#type: ty, layout, .. }: &SiteTensor) -> BufferType {
    BufferType {
        tensor: ty.host_tensor().expect("a site holds static tensors of numbers"),
        layout: match layout {
            Some(axes) => axes.iter().map(|&axis| axis as usize).collect(),
            None => (0..ty.rank()).rev().collect(),
        },
    }
}

fn contraction(written: &ops::Contraction) -> Contraction {
    let axis = |&ops::Axis { size, lhs, rhs, out }: &_| Axis { size: size as usize, lhs, rhs, out };
    let axes = |axes: &[ops::Axis]| axes.iter().map(axis).collect();
    Contraction {
        element: match written.element {
            ops::Element::F32 => Element::F32,
            ops::Element::F64 => Element::F64,
            ops::Element::I16Pairs => Element::I16Pair,
            ops::Element::Bf16Pairs => Element::Bf16Pair,
        },
        batch: axes(&written.batch),
        rows: axes(&written.rows),
        columns: axes(&written.columns),
        depth: axes(&written.depth),
        lhs_offset: written.lhs_offset,
        rhs_offset: written.rhs_offset,
        epilogue: match written.epilogue {
            None => Epilogue::None,
            Some(ops::Epilogue::Tiles) => Epilogue::Tiles,
            Some(ops::Epilogue::Rows) => Epilogue::Rows,
        },
        as_written: written.as_written,
    }
}

fn prepacked(written: &ops::Contraction, panels: &ops::Panels) -> Prepacked {
    let operand = match panels.operand {
        Side::Lhs => Operand::Lhs,
        Side::Rhs => Operand::Rhs,
    };
    Prepacked { contraction: contraction(written), operand }
}

fn fourier(op: ops::Fourier<'_>) -> Fourier {
    let [outer, length, inner] = [op.outer(), op.length(), op.inner()].map(|size| size as usize);
    let element = if op.element() == Type::F64 { Element::F64 } else { Element::F32 };
    let signal = match op.signal() {
        ops::Signal::Complex => Signal::Complex,
        ops::Signal::FromReal => Signal::FromReal,
        ops::Signal::ToReal => Signal::ToReal,
    };
    Fourier { element, signal, outer, length, inner }
}
