//! Runs an executable.

use std::ffi::c_void;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use downhaul::Tensor;

use crate::abi::{Field, Fields, In, Malformed, Skip};
use crate::buffer::{self, Buffer, Place};
use crate::client::require_one_device;
use crate::counters::Counter;
use crate::error::{Error, Result};
use crate::event::{self, Event};
use crate::executable::Handle;
use crate::foreign::{self, Context};
use crate::fork::Busy;
use crate::host::host;
use crate::layout::Layout;
use crate::program::Program;
use crate::{explain, profiler};

/// Watching for Ctrl-C takes a system call, which a program that is quicker than this is spared.
const QUICK: Duration = Duration::from_millis(1);

pub fn execute(
    handle: &Handle,
    RunOptions { undonated, callbacks }: RunOptions,
    Arguments { devices, buffers }: Arguments,
    results: &*mut Box<Buffer>,
    In(finished): In<*mut event::Shared>,
) -> Result<()> {
    let (_busy, program) = (Busy::new()?, &*handle.program);
    require_one_device(devices as u64, 1)?;
    if handle.is_deleted.load(Relaxed) {
        return Err(Error::invalid("the executable has been deleted"));
    }
    let signature = program.code.executable.signature();
    let mut inputs: Vec<Tensor> =
        buffers.iter().map(|buffer| buffer.row_major()).collect::<Result<_>>()?;
    let outputs = signature.outputs().iter().map(|output| Tensor::recycled(output.ty().clone()));
    let mut outputs: Vec<Tensor> = outputs.collect::<Result<_, _>>()?;
    // What is donated is now shared with nothing but views, so the run may write over it.
    for (index, (input, buffer)) in signature.inputs().iter().zip(buffers).enumerate() {
        if input.is_donated() && !undonated.contains(&index) {
            buffer::delete(buffer);
        }
    }
    let is_complete = foreign::during(program, callbacks, || {
        explain::if_asked(program, &inputs)?;
        run(program, &mut inputs, &mut outputs)
    })?;
    Counter::Runs.increment();
    drop(inputs);
    // An error would hide the exception that Python is about to raise, so the results carry it.
    let result = |(output, place): (Tensor, &Place)| {
        let client = Arc::clone(&program.client);
        if !is_complete {
            return Ok(Buffer::interrupted(client, output.ty().clone(), place.clone()));
        }
        let row_major = Layout::row_major(output.shape().len());
        Ok(Buffer::new(client, place.layout.arrange(output, &row_major)?, place.clone()))
    };
    let made =
        outputs.into_iter().zip(&program.outputs.places).map(result).collect::<Result<Vec<_>>>()?;
    // SAFETY: the caller has room for a buffer for each output, and for an event if it wants one.
    unsafe {
        made.into_iter().enumerate().for_each(|(index, buffer)| results.add(index).write(buffer));
        if !finished.is_null() {
            finished.write(Event::past());
        }
    }
    Ok(())
}

/// Whether the run came to its end.
fn run(program: &Program, inputs: &mut [Tensor], outputs: &mut Vec<Tensor>) -> Result<bool> {
    let (code, start, mut outcome) = (&program.code, Instant::now(), Ok(false));
    let mut until = |stop: &AtomicBool| {
        let ended = match profiler::is_recording() {
            true => profiler::run(program, inputs, outputs, stop),
            false => code.executable.run_reusing_until(inputs, outputs, stop).map_err(Into::into),
        };
        outcome = match ended {
            Err(_) if stop.load(Relaxed) => Ok(false),
            ended => ended.map(|()| true),
        };
    };
    match host().filter(|_| program.has_loop || !code.was_quick.load(Relaxed)) {
        Some(host) => host.interruptibly(&mut until),
        None => until(&AtomicBool::new(false)),
    }
    code.was_quick.store(start.elapsed() < QUICK, Relaxed);
    outcome
}

/// A pointer to a run's options.
pub struct RunOptions<'a> {
    /// The inputs that must survive although they are donated.
    undonated: &'a [usize],
    callbacks: &'a [*mut c_void],
}

impl Field for RunOptions<'_> {
    unsafe fn read(fields: &mut Fields) -> Result<Self, Malformed> {
        // SAFETY: the options begin with the callbacks for `send` and `recv`, and a launch's id.
        unsafe {
            let (_, _, undonated, In(context)): (Skip<4>, In<i32>, _, In<Option<&Context>>) =
                fields.follow()?;
            Ok(Self { undonated, callbacks: context.map_or(&[], |context| context.callbacks()) })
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
