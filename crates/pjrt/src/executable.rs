//! Executables, and what the caller asks about one before it runs it.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::abi::{Array, Out, Serialized};
use crate::device::Device;
use crate::layout::Layout;
use crate::program::{Boundary, Program};
use crate::shardings::Shardings;

/// PJRT's executables, loaded or not.
pub struct Handle {
    pub program: Arc<Program>,
    pub is_deleted: AtomicBool,
}

impl Handle {
    pub fn new(program: Arc<Program>) -> Box<Self> {
        Box::new(Self { program, is_deleted: false.into() })
    }
}

pub fn share(handle: &Handle, shared: Out<Box<Handle>>) {
    shared.set(Handle::new(Arc::clone(&handle.program)));
}

pub fn name(handle: &Handle, name: Out<Array<u8>>) {
    name.lend(&handle.program.name);
}

pub fn options(handle: &Handle, options: Out<Serialized>) {
    options.set(handle.program.origin.options.clone().into());
}

pub fn delete(handle: &Handle) {
    handle.is_deleted.store(true, Relaxed);
}

pub fn is_deleted(handle: &Handle, is_deleted: Out<bool>) {
    is_deleted.set(handle.is_deleted.load(Relaxed));
}

pub fn fingerprint(handle: &Handle, fingerprint: Out<Array<u8>>) {
    fingerprint.lend(&handle.program.code.fingerprint);
}

pub fn code_bytes(handle: &Handle, bytes: Out<i64>) {
    bytes.set(handle.program.code.executable.code_bytes() as i64);
}

pub fn replicas(handle: &Handle, count: Out<usize>) {
    count.set(handle.program.assignment.replicas);
}

pub fn partitions(handle: &Handle, count: Out<usize>) {
    count.set(handle.program.assignment.partitions);
}

pub fn devices(handle: &Handle, devices: Out<Array<*const Device>>) {
    devices.lend(&handle.program.assignment.own_devices);
}

/// The replica and the partition of each device.
pub fn logical_ids(handle: &Handle, ids: Out<Array<[i32; 2]>>) {
    ids.lend(&handle.program.assignment.own_places);
}

pub fn device_assignment(handle: &Handle, assignment: Out<Serialized>) {
    assignment.set(handle.program.assignment.serialized().into());
}

pub fn output_count(handle: &Handle, count: Out<usize>) {
    count.set(handle.program.outputs.types.len());
}

pub fn output_types(handle: &Handle, types: Out<Array<i32>>) {
    types.lend(&handle.program.outputs.types);
}

/// A count, and then two arrays that it indexes.
#[repr(C)]
pub struct Lists<A, B>(usize, *const A, *const B);

pub fn output_dimensions(handle: &Handle, shapes: Out<Lists<usize, usize>>) {
    let Boundary { ranks, sizes, .. } = &handle.program.outputs;
    shapes.set(Lists(ranks.len(), sizes.as_ptr(), ranks.as_ptr()));
}

pub fn input_memory_kinds(handle: &Handle, kinds: Out<Lists<&u8, usize>>) {
    kinds.set(memory_kinds(&handle.program.inputs));
}

pub fn output_memory_kinds(handle: &Handle, kinds: Out<Lists<&u8, usize>>) {
    kinds.set(memory_kinds(&handle.program.outputs));
}

fn memory_kinds(of: &Boundary) -> Lists<&'static u8, usize> {
    Lists(of.places.len(), of.memory_kinds.as_ptr(), of.memory_kind_lengths.as_ptr())
}

pub fn input_layouts(handle: &Handle, count: Out<usize>, layouts: Out<*const Box<Layout>>) {
    count.set(handle.program.inputs.layouts.len());
    layouts.set(handle.program.inputs.layouts.as_ptr());
}

pub fn output_layouts(handle: &Handle, count: Out<usize>, layouts: Out<*const Box<Layout>>) {
    count.set(handle.program.outputs.layouts.len());
    layouts.set(handle.program.outputs.layouts.as_ptr());
}

pub fn input_shardings(handle: &Handle, lists: Out<Lists<*const u8, usize>>) {
    lists.set(shardings(&handle.program, &handle.program.inputs));
}

pub fn output_shardings(handle: &Handle, lists: Out<Lists<*const u8, usize>>) {
    lists.set(shardings(&handle.program, &handle.program.outputs));
}

/// As with XLA, a program that is not partitioned has none.
fn shardings(program: &Program, of: &Boundary) -> Lists<*const u8, usize> {
    let Shardings { starts, lengths, .. } = &of.shardings;
    match program.assignment.partitions == 1 || starts.is_empty() {
        true => Lists(0, ptr::null(), ptr::null()),
        false => Lists(starts.len(), starts.as_ptr(), lengths.as_ptr()),
    }
}
