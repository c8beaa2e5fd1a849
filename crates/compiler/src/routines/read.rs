//! The runtime's description of a valid op of the `routine` dialect.

use crate::cost::guess;
use downhaul_calls::{BufferType, CallSite};
use downhaul_dialects::routine::{self as ops, Side, Site, SiteTensor};
use downhaul_ir::{Extent, Location, Op, Type};
use downhaul_reference::config_of;
use downhaul_runtime::{
    Argsort, Axis, Blocks, Contraction, Element, Epilogue, Fourier, Key, Operand, Pipeline,
    Prepacked, Routine, Signal, SortBy, Storage,
};
use downhaul_tensor::TensorType;

/// What a description has for a size.
type Number<'a> = &'a mut dyn FnMut(Extent) -> i64;

/// With a guess for each open size.
pub fn read(op: Op<'_>) -> Routine {
    read_with(op, &mut guess)
}

pub fn is_open(op: Op<'_>) -> bool {
    let mut is_open = false;
    read_with(op, &mut |size| {
        is_open |= size.is_open();
        0
    });
    is_open
}

pub fn read_with(op: Op<'_>, number: Number<'_>) -> Routine {
    if let Some(op) = op.get::<ops::Contract>() {
        match op.panels() {
            Some(panels) => Routine::ContractPacked(prepacked(op.contraction(), panels, number)),
            None => Routine::Contract(contraction(op.contraction(), number)),
        }
    } else if let Some(op) = op.get::<ops::Pack>() {
        Routine::Pack(prepacked(op.contraction(), op.panels(), number))
    } else if let Some(op) = op.get::<ops::Pipeline>() {
        let [first, second] = [op.first(), op.second()].map(|half| contraction(half, number));
        Routine::Pipeline(Pipeline {
            first,
            second,
            spare_bytes: number(op.spare_bytes()) as usize,
        })
    } else if let Some(op) = op.get::<ops::Argsort>() {
        let key = if op.key().bits() == Some(64) { Key::U64 } else { Key::U32 };
        let [rows, length, keep] =
            [op.rows(), op.length(), op.keep()].map(|size| number(size) as usize);
        Routine::Argsort(Argsort { rows, length, keep, key })
    } else if let Some(op) = op.get::<ops::SortBy>() {
        Routine::SortBy(SortBy {
            rows: number(op.rows()) as usize,
            length: number(op.length()) as usize,
        })
    } else if let Some(op) = op.get() {
        Routine::Fourier(fourier(op, number))
    } else if let Some(op) = op.get::<ops::Copy>() {
        Routine::Copy { bytes: number(op.bytes()) as usize }
    } else if let Some(op) = op.get::<ops::Fill>() {
        Routine::Fill { bytes: number(op.bytes()) as usize, pattern: op.pattern() }
    } else if let Some(op) = op.get::<ops::Lap>() {
        Routine::Lap { counter: op.counter() as usize }
    } else {
        let op: ops::Call<'_> = op.get().expect("the op is a routine");
        Routine::Custom(call_site(op.target(), op.site(), op.location(), number))
    }
}

/// If the call fails, the error is at `location`.
fn call_site(target: &str, site: &Site, location: Location, number: Number<'_>) -> CallSite {
    let aliases = site.results.iter().enumerate();
    CallSite {
        target: target.into(),
        config: site.config.as_ref().map(config_of).unwrap_or_default(),
        operands: site.operands.iter().map(|tensor| buffer(tensor, number)).collect(),
        results: site.results.iter().map(|tensor| buffer(tensor, number)).collect(),
        aliases: aliases.filter_map(|(at, result)| Some([at, result.alias? as usize])).collect(),
        offset: location.offset,
    }
}

fn buffer(SiteTensor { r#type: ty, layout, .. }: &SiteTensor, number: Number<'_>) -> BufferType {
    BufferType {
        tensor: TensorType {
            element: ty.element().host_element().expect("a site holds tensors of numbers"),
            shape: ty.extents().iter().map(|&size| number(size) as usize).collect(),
        },
        layout: match layout {
            Some(axes) => axes.iter().map(|&axis| axis as usize).collect(),
            None => (0..ty.rank()).rev().collect(),
        },
    }
}

pub fn contraction(written: &ops::Contraction, number: Number<'_>) -> Contraction {
    let [lhs_offset, rhs_offset] = [written.lhs_offset, written.rhs_offset].map(&mut *number);
    let mut axis = |axis: &ops::Axis| {
        let [size, lhs, rhs, out] = [axis.size, axis.lhs, axis.rhs, axis.out].map(&mut *number);
        Axis { size: size as usize, lhs, rhs, out }
    };
    let mut axes = |axes: &[ops::Axis]| axes.iter().map(&mut axis).collect();
    Contraction {
        element: match written.element {
            ops::Element::F32 => Element::F32,
            ops::Element::F64 => Element::F64,
            ops::Element::I16Pairs => Element::I16Pair,
            ops::Element::Bf16Pairs => Element::Bf16Pair,
            ops::Element::U8 => Element::U8,
            ops::Element::I8 => Element::I8,
            ops::Element::ScaledI8 => Element::ScaledI8,
        },
        batch: axes(&written.batch),
        rows: axes(&written.rows),
        columns: axes(&written.columns),
        depth: axes(&written.depth),
        lhs_offset,
        rhs_offset,
        epilogue: match written.epilogue {
            None => Epilogue::None,
            Some(ops::Epilogue::Tiles) => Epilogue::Tiles,
            Some(ops::Epilogue::Rows) => Epilogue::Rows,
        },
        as_written: written.as_written,
    }
}

fn prepacked(written: &ops::Contraction, panels: &ops::Panels, number: Number<'_>) -> Prepacked {
    let operand = match panels.operand {
        Side::Lhs => Operand::Lhs,
        Side::Rhs => Operand::Rhs,
    };
    Prepacked { contraction: contraction(written, number), operand, storage: storage(panels) }
}

pub fn storage(panels: &ops::Panels) -> Storage {
    let (length, zero) = (panels.block.unwrap_or(0) as usize, panels.zero.map(|zero| zero as u8));
    match panels.narrow {
        None => Storage::Plain,
        Some(ops::Narrow::F16) => Storage::F16,
        Some(ops::Narrow::Bf16) => Storage::Bf16,
        Some(ops::Narrow::U4) => Storage::Blocks(Blocks { bits: 4, length, zero }),
        Some(ops::Narrow::U8) => Storage::Blocks(Blocks { bits: 8, length, zero }),
    }
}

fn fourier(op: ops::Fourier<'_>, number: Number<'_>) -> Fourier {
    let [outer, length, inner] =
        [op.outer(), op.length(), op.inner()].map(|size| number(size) as usize);
    let element = if op.element() == Type::F64 { Element::F64 } else { Element::F32 };
    let signal = match op.signal() {
        ops::Signal::Complex => Signal::Complex,
        ops::Signal::FromReal => Signal::FromReal,
        ops::Signal::FromRealToPairs => Signal::FromRealToPairs,
        ops::Signal::ToReal => Signal::ToReal,
    };
    Fourier { element, signal, outer, length, inner }
}
