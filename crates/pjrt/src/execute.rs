//! Runs an executable.

use std::ffi::c_void;
use std::slice;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use downhaul::xla::{self, Share, Team};
use downhaul::{Parameter, Tensor};

use crate::abi::{Field, Fields, In, Malformed, Skip};
use crate::buffer::{self, Buffer, Place};
use crate::counters::Counter;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::event::{self, Event};
use crate::executable::Handle;
use crate::foreign::{self, Context, Run};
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
    Arguments(lists): Arguments,
    In(results): In<*const *mut Box<Buffer>>,
    In(finished): In<*mut event::Shared>,
    In(chosen): In<Option<&Device>>,
) -> Result<()> {
    let (_busy, program) = (Busy::new()?, &*handle.program);
    let (own, given) = (program.assignment.own.len(), lists.len());
    if handle.is_deleted.load(Relaxed) {
        return Err(Error::invalid("the executable has been deleted"));
    } else if own != given {
        return Err(Error::invalid(format!(
            "the program runs on {own} devices here, not on {given}"
        )));
    } else if own == 0 {
        return Ok(());
    }
    let signature = xla::parts(&program.code.executable);
    let share = |buffers: &&[&Buffer]| {
        let outputs =
            signature.outputs().iter().map(|output| Tensor::recycled(output.ty().clone()));
        let inputs = buffers.iter().map(|buffer| buffer.row_major()).collect::<Result<_>>()?;
        Ok(Share { inputs, outputs: outputs.collect::<Result<_, _>>()? })
    };
    let mut shares = lists.iter().map(share).collect::<Result<Vec<_>>>()?;
    // What is donated is now shared with nothing but views, so the run may write over it.
    // JAX cannot tell which parts of sharded arrays are of use, and leaves that to us.
    for (index, input) in signature.inputs().iter().enumerate() {
        let is_as_large = |output: &Parameter| output.ty().byte_len() == input.ty().byte_len();
        let is_of_use = || signature.devices() == 1 || signature.outputs().iter().any(is_as_large);
        if input.is_donated() && is_of_use() && !undonated.contains(&index) {
            lists
                .iter()
                .filter_map(|buffers| buffers.get(index))
                .for_each(|one| buffer::delete(one));
        }
    }
    let context = Run::new(program, callbacks);
    let is_complete = context.during(|| {
        explain::if_asked(program, &shares)?;
        run(program, &context, &mut shares)
    })?;
    Counter::Runs.increment();
    let mut made = Vec::with_capacity(own * signature.outputs().len());
    for (position, Share { outputs, .. }) in shares.into_iter().enumerate() {
        let device = chosen.unwrap_or(&program.client.devices[program.assignment.own_id(position)]);
        for (output, place) in outputs.into_iter().zip(&program.outputs.places) {
            made.push(result(device, output, place, is_complete)?);
        }
    }
    let mut made = made.into_iter();
    // SAFETY: for each device, the caller has room for a buffer for each output, and for an event
    // if it wants those.
    unsafe {
        for position in 0..own {
            let buffers = (0..signature.outputs().len()).zip(&mut made);
            buffers.for_each(|(index, buffer)| (*results.add(position)).add(index).write(buffer));
            if !finished.is_null() {
                finished.add(position).write(Event::past());
            }
        }
    }
    Ok(())
}

/// An error would hide the exception that Python is about to raise, so the results carry it.
fn result(
    device: &Device,
    output: Tensor,
    place: &Place,
    is_complete: bool,
) -> Result<Box<Buffer>> {
    if !is_complete {
        return Ok(Buffer::interrupted(device, output.ty().clone(), place.clone()));
    }
    let row_major = Layout::row_major(output.shape().len());
    Ok(Buffer::new(device, place.layout.arrange(output, &row_major)?, place.clone()))
}

/// Whether the run came to its end.
fn run(program: &Program, context: &Run<'_>, shares: &mut [Share]) -> Result<bool> {
    let (code, start, mut outcome) = (&program.code, Instant::now(), Ok(false));
    let mut until = |stop: &AtomicBool| {
        let Share { inputs, outputs } = &mut shares[0];
        let ended = match profiler::is_recording() {
            _ if program.assignment.len() > 1 => run_team(program, context, shares, stop),
            true => profiler::run(program, inputs, outputs, stop),
            false => code.executable.run_reusing_until(inputs, outputs, stop).map_err(Into::into),
        };
        outcome = match ended {
            Err(_) if stop.load(Relaxed) => Ok(false),
            ended => ended.map(|()| true),
        };
    };
    let may_wait = program.has_loop || program.assignment.spans_processes();
    match host().filter(|_| may_wait || !code.was_quick.load(Relaxed)) {
        Some(host) => host.interruptibly(&mut until),
        None => until(&AtomicBool::new(false)),
    }
    code.was_quick.store(start.elapsed() < QUICK, Relaxed);
    outcome
}

fn run_team(
    program: &Program,
    context: &Run<'_>,
    shares: &mut [Share],
    stop: &AtomicBool,
) -> Result<()> {
    let Program { assignment, client, code, .. } = program;
    let team = Team {
        devices: &assignment.own,
        network: None,
        on_each_thread: &|work| context.during(work),
    };
    let mut run = |team: Team<'_>| Ok(xla::run_shares(&code.executable, team, shares, stop)?);
    match client.mpi.filter(|_| assignment.spans_processes()) {
        Some(_) if foreign::is_nested() => {
            Err(Error::invalid("a callback cannot run a program that spans processes"))
        }
        Some(mpi) => mpi
            .during(&assignment.addresses, |network| run(Team { network: Some(network), ..team })),
        None => run(team),
    }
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

/// A list for each device.
pub struct Arguments<'a>(Vec<&'a [&'a Buffer]>);

impl Field for Arguments<'_> {
    unsafe fn read(fields: &mut Fields) -> Result<Self, Malformed> {
        // SAFETY: there is a list for each device, and each has `count` buffers.
        unsafe {
            let (lists, In(count)) = fields.next::<(&[*const &Buffer], In<usize>)>()?;
            let list = |&start| if count == 0 { &[] } else { slice::from_raw_parts(start, count) };
            Ok(Self(lists.iter().map(list).collect()))
        }
    }
}
