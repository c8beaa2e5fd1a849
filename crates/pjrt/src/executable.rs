//! Executables: running one, and what the caller may ask about it.

use std::slice;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use downhaul::{Executable, Parameter, Tensor};

use crate::abi::{Array, Field, Fields, In, Malformed, Out, Serialized, Skip};
use crate::buffer::{self, Buffer};
use crate::client::{Client, MEMORY_KIND, require_one_device};
use crate::counters::Counter;
use crate::element;
use crate::error::{Error, Result};
use crate::event::{self, Event};

/// PJRT's executables, loaded or not.
pub struct Handle {
    client: Arc<Client>,
    program: Arc<Program>,
    is_deleted: AtomicBool,
}

/// A compiled program, and its signature in the arrays that PJRT wants to borrow.
pub struct Program {
    executable: Executable,
    fingerprint: String,
    output_types: Vec<i32>,
    output_ranks: Vec<usize>,
    /// The outputs' shapes, end to end.
    output_sizes: Vec<usize>,
    /// As many as there are inputs or outputs.
    memory_kinds: Vec<&'static u8>,
    memory_kind_lengths: Vec<usize>,
}

impl Handle {
    pub fn new(client: &Client, program: Arc<Program>) -> Box<Self> {
        Box::new(Self { client: client.share(), program, is_deleted: false.into() })
    }
}

impl Program {
    pub fn new(executable: Executable, fingerprint: String) -> Result<Self> {
        let signature = executable.signature();
        let outputs = || signature.outputs().iter().map(Parameter::ty);
        let most = signature.inputs().len().max(signature.outputs().len());
        Ok(Self {
            fingerprint,
            output_types: outputs()
                .map(|ty| element::number_of(ty.element))
                .collect::<Result<_>>()?,
            output_ranks: outputs().map(|ty| ty.shape.len()).collect(),
            output_sizes: outputs().flat_map(|ty| ty.shape.iter().copied()).collect(),
            memory_kinds: vec![&MEMORY_KIND.as_bytes()[0]; most],
            memory_kind_lengths: vec![MEMORY_KIND.len(); most],
            executable,
        })
    }
}

pub fn execute(
    handle: &Handle,
    Undonated(undonated): Undonated,
    Arguments { devices, buffers }: Arguments,
    results: &*mut Box<Buffer>,
    In(finished): In<*mut event::Shared>,
) -> Result<()> {
    require_one_device(devices as u64, 1)?;
    let (executable, signature) =
        (&handle.program.executable, handle.program.executable.signature());
    if handle.is_deleted.load(Relaxed) {
        return Err(Error::invalid("the executable has been deleted"));
    }
    let mut inputs: Vec<Tensor> =
        buffers.iter().map(|buffer| buffer.tensor()).collect::<Result<_>>()?;
    let outputs = signature.outputs().iter().map(|output| Tensor::recycled(output.ty().clone()));
    let mut outputs: Vec<Tensor> = outputs.collect::<Result<_, _>>()?;
    // What is donated is now shared with nothing but views, so the run may write over it.
    for (index, (input, buffer)) in signature.inputs().iter().zip(buffers).enumerate() {
        if input.is_donated() && !undonated.contains(&index) {
            buffer::delete(buffer);
        }
    }
    executable.run_reusing(&mut inputs, &mut outputs)?;
    Counter::Runs.increment();
    drop(inputs);
    // SAFETY: the caller has room for a buffer for each output, and for an event if it wants one.
    unsafe {
        for (index, output) in outputs.into_iter().enumerate() {
            results.add(index).write(Buffer::new(Arc::clone(&handle.client), output));
        }
        if !finished.is_null() {
            finished.write(Event::past());
        }
    }
    Ok(())
}

/// A pointer to a run's options, read as the inputs that must survive although they are donated.
pub struct Undonated<'a>(&'a [usize]);

impl Field for Undonated<'_> {
    unsafe fn read(fields: &mut Fields) -> Result<Self, Malformed> {
        // SAFETY: the options begin with the callbacks for `send` and `recv`, and a launch's id.
        unsafe {
            let (_, _, indices): (Skip<4>, In<i32>, _) = fields.follow()?;
            Ok(Self(indices))
        }
    }
}

/// The first device's list of arguments.
pub struct Arguments<'a> {
    devices: usize,
    buffers: &'a [&'a Buffer],
}

impl Field for Arguments<'_> {
    unsafe fn read(fields: &mut Fields) -> Result<Self, Malformed> {
        // SAFETY: there is a list for each device, and each has `count` buffers.
        unsafe {
            match fields.next::<(&[*const &Buffer], In<usize>)>()? {
                ([], _) => Err("a run needs a device"),
                (lists, In(0)) => Ok(Self { devices: lists.len(), buffers: &[] }),
                (lists, In(count)) => Ok(Self {
                    devices: lists.len(),
                    buffers: slice::from_raw_parts(lists[0], count),
                }),
            }
        }
    }
}

pub fn share(handle: &Handle, shared: Out<Box<Handle>>) {
    shared.set(Handle::new(&handle.client, Arc::clone(&handle.program)));
}

pub fn delete(handle: &Handle) {
    handle.is_deleted.store(true, Relaxed);
}

pub fn is_deleted(handle: &Handle, is_deleted: Out<bool>) {
    is_deleted.set(handle.is_deleted.load(Relaxed));
}

pub fn fingerprint(handle: &Handle, fingerprint: Out<Array<u8>>) {
    fingerprint.lend(&handle.program.fingerprint);
}

pub fn code_bytes(handle: &Handle, bytes: Out<i64>) {
    bytes.set(handle.program.executable.code_bytes() as i64);
}

/// The number of replicas, or of partitions.
pub fn one(_: Skip, count: Out<usize>) {
    count.set(1);
}

pub fn devices(handle: &Handle, devices: Out<Array<*const Client>>) {
    devices.lend(&handle.client.itself);
}

/// The replica and the partition of each device.
pub fn logical_ids(_: Skip, ids: Out<Array<[i32; 2]>>) {
    ids.lend(&[[0, 0]]);
}

pub fn device_assignment(_: Skip, assignment: Out<Serialized>) {
    // A `DeviceAssignmentProto`: one replica, one computation, and the list that holds device 0.
    assignment.set(vec![0x08, 1, 0x10, 1, 0x1A, 3, 0x0A, 1, 0].into());
}

pub fn output_count(handle: &Handle, count: Out<usize>) {
    count.set(handle.program.output_types.len());
}

pub fn output_types(handle: &Handle, types: Out<Array<i32>>) {
    types.lend(&handle.program.output_types);
}

/// A count, and then two arrays that it indexes.
#[repr(C)]
pub struct Lists<A, B>(usize, *const A, *const B);

pub fn output_dimensions(handle: &Handle, shapes: Out<Lists<usize, usize>>) {
    let Program { output_ranks, output_sizes, .. } = &*handle.program;
    shapes.set(Lists(output_ranks.len(), output_sizes.as_ptr(), output_ranks.as_ptr()));
}

pub fn input_memory_kinds(handle: &Handle, kinds: Out<Lists<&u8, usize>>) {
    kinds.set(handle.program.memory_kinds(handle.program.executable.signature().inputs()));
}

pub fn output_memory_kinds(handle: &Handle, kinds: Out<Lists<&u8, usize>>) {
    kinds.set(handle.program.memory_kinds(handle.program.executable.signature().outputs()));
}

impl Program {
    fn memory_kinds(&self, of: &[Parameter]) -> Lists<&'static u8, usize> {
        Lists(of.len(), self.memory_kinds.as_ptr(), self.memory_kind_lengths.as_ptr())
    }
}
