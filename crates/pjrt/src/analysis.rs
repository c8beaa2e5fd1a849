//! What a user may ask about a compiled function: its text, its cost and its memory.

use std::slice;

use downhaul::{Parameter, xla};

use crate::abi::{Array, Field, Fields, In, Malformed, Out};
use crate::attribute::Attribute;
use crate::error::{Error, Result};
use crate::executable::Handle;
use crate::fork::Busy;
use crate::program::{Parsed, Program};

/// A pointer to a program that is to be filled in.
pub struct Blank<'a> {
    /// Null if the caller wants to know how much room the code needs.
    code: *mut u8,
    room: Out<'a, usize>,
    format: Out<'a, Array<u8>>,
}

impl Field for Blank<'_> {
    unsafe fn read(fields: &mut Fields) -> Result<Self, Malformed> {
        // SAFETY: guaranteed by the caller.
        let (In(code), room, format) = unsafe { fields.follow()? };
        Ok(Self { code, room, format })
    }
}

/// The program of one device, which the caller prints as HLO. What it has become has no such form.
pub fn program(handle: &Handle, Blank { code, room, format }: Blank) -> Result<()> {
    let (_busy, program) = (Busy::new()?, &handle.program);
    let source = match program.partitioned.get() {
        _ if program.assignment.partitions == 1 => &program.origin.source[..],
        Some(text) => text.as_bytes(),
        None => {
            let Parsed { module, options, .. } = program.parse()?;
            let text = xla::partitioned(&module, &options)?;
            program.partitioned.get_or_init(|| text).as_bytes()
        }
    };
    format.lend("mlir");
    if code.is_null() {
        room.set(source.len());
        return Ok(());
    }
    // SAFETY: with a destination, the caller has given its size.
    let room = unsafe { slice::from_raw_parts_mut(code, room.given()) };
    let room = room
        .get_mut(..source.len())
        .ok_or_else(|| Error::invalid("there is no room for the program"))?;
    room.copy_from_slice(source);
    Ok(())
}

pub fn cost(handle: &Handle, count: Out<usize>, figures: Out<*const Attribute>) -> Result<()> {
    let (_busy, program) = (Busy::new()?, &handle.program);
    let known = match program.cost.get() {
        Some(known) => known,
        None => {
            let Parsed { module, options, .. } = program.parse()?;
            let xla::Cost { operations, bytes } = xla::cost(&module, &options)?;
            let figures = [("flops", operations), ("bytes accessed", bytes)];
            program
                .cost
                .get_or_init(|| figures.map(|(name, value)| Attribute::float(name, value as f32)))
        }
    };
    count.set(known.len());
    figures.set(known.as_ptr());
    Ok(())
}

/// In bytes.
#[derive(Default)]
#[repr(C)]
pub struct Usage {
    code: usize,
    arguments: usize,
    outputs: usize,
    /// Of the arguments, those that are donated.
    aliased: usize,
    temporaries: usize,
}

pub fn memory(
    handle: &Handle,
    device: Out<Usage>,
    host: Out<Usage>,
    peak: Out<usize>,
    total: Out<usize>,
) {
    let Program { code, inputs, outputs, .. } = &*handle.program;
    let (signature, temporaries) = (xla::parts(&code.executable), xla::arena_bytes(&code.saved));
    let mut usage = [
        Usage { code: code.executable.code_bytes(), temporaries, ..Usage::default() },
        Usage::default(),
    ];
    let bytes = |parameter: &Parameter| parameter.ty().byte_len().unwrap_or(0);
    for (input, place) in signature.inputs().iter().zip(&inputs.places) {
        let usage = &mut usage[usize::from(place.memory.is_of_the_host())];
        usage.arguments += bytes(input);
        usage.aliased += if input.is_donated() { bytes(input) } else { 0 };
    }
    for (output, place) in signature.outputs().iter().zip(&outputs.places) {
        usage[usize::from(place.memory.is_of_the_host())].outputs += bytes(output);
    }
    let all = temporaries
        + signature.inputs().iter().chain(signature.outputs()).map(bytes).sum::<usize>();
    let [on_the_device, on_the_host] = usage;
    device.set(on_the_device);
    host.set(on_the_host);
    peak.set(all);
    total.set(all);
}
