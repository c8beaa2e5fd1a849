//! Tokens, channels, the infeed and outfeed, and the op that starts a grid of processes.

use std::thread;

use downhaul_calls::Keys;
use downhaul_dialects::func::Func;
use downhaul_dialects::interpreter::RunParallel;
use downhaul_dialects::stablehlo::{
    AfterAll, CreateToken, Ids, Infeed, Matrix, Outfeed, Recv, Send, channel,
};
use downhaul_ir::Op;
use downhaul_ir::attr::AttrKind;
use downhaul_ir::text::separated;
use downhaul_tensor::Tensor;

use super::Rules;
use super::control::{call, function};
use super::custom::show;
use crate::Settings;
use crate::fault::{Outcome, on_line};
use crate::grid::{Grid, Process, Queue};
use crate::interpreter::{Interpreter, join, spawn};
use crate::value::{Value, host_type, tensors, values};

pub const RULES: Rules = rules! {
    Values CreateToken => |_: CreateToken, _, _| Ok(vec![Value::Token]),
    Values AfterAll => |_: AfterAll, _, _| Ok(vec![Value::Token]),
    Values Infeed => |op: Infeed, _, interpreter: &mut Interpreter| received(*op, interpreter.process.take(Queue::Infeed)?),
    Values Outfeed => |_: Outfeed, operands, _| Ok(show("outfeed", &payload(operands)?).map(|()| vec![Value::Token])?),
    Values Send => send,
    Values Recv => recv,
    Values RunParallel => run_parallel,
};

fn send(op: Send, operands: Vec<Value>, interpreter: &mut Interpreter) -> Outcome<Vec<Value>> {
    let message = payload(operands)?;
    for queue in queues(*op, &interpreter.process, 0)? {
        interpreter.process.post(queue, message.clone());
    }
    Ok(vec![Value::Token])
}

/// A process that is the target of no pair receives zeros.
fn recv(op: Recv, _: Vec<Value>, interpreter: &mut Interpreter) -> Outcome<Vec<Value>> {
    let message = match queues(*op, &interpreter.process, 1)?.first() {
        Some(&queue) => interpreter.process.take(queue)?,
        None => {
            let types = op.outputs().iter().filter_map(|output| host_type(output.ty()));
            types.map(Tensor::zeroed).collect::<Result<_, _>>()?
        }
    };
    received(*op, message)
}

/// The queues of the pairs in which `process` is at this `end`, or else the channel's own.
fn queues(op: Op, process: &Process, end: usize) -> Outcome<Vec<Queue>> {
    let channel = channel(op);
    let pairs = op.attr("source_target_pairs").and_then(Matrix::read).unwrap_or_default();
    if pairs.is_empty() {
        return Ok(vec![Queue::Channel(channel)]);
    }
    let pairs = Ids::Processes.groups(&pairs, process.grid.shape())?.into_iter();
    let mine = pairs.filter(|pair| pair[end] == process.id);
    Ok(mine.map(|pair| Queue::Transfer { channel, from: pair[0], to: pair[1] }).collect())
}

/// The operands before the token.
fn payload(mut operands: Vec<Value>) -> Outcome<Vec<Tensor>> {
    operands.pop();
    tensors(operands)
}

/// The results of an op that has received `message`: its tensors, and a token.
fn received(op: Op, message: Vec<Tensor>) -> Outcome<Vec<Value>> {
    let declared = op.results().slice(0..op.results().len() - 1).types();
    if !declared.iter().map(|&ty| host_type(ty)).eq(message.iter().map(|x| Some(x.ty().clone()))) {
        let (expected, found) = (separated(declared), separated(message.iter().map(Tensor::ty)));
        return Err(format!("expected ({expected}), but received ({found})").into());
    }
    Ok([values(&message), vec![Value::Token]].concat())
}

/// Each process takes a thread.
const MAX_PROCESSES: usize = 1024;

fn run_parallel(
    op: RunParallel,
    operands: Vec<Value>,
    interpreter: &mut Interpreter,
) -> Outcome<Vec<Value>> {
    let rows = op.programs();
    let programs = rows.concat().into_iter().map(|name| function(*op, name));
    let programs = programs.collect::<Outcome<Vec<Func>>>()?;
    if interpreter.is_on_grid || programs.len() > MAX_PROCESSES {
        return Err(format!(
            "a grid has at most {MAX_PROCESSES} processes, and none starts another"
        )
        .into());
    }
    let infeed =
        op.infeed().into_iter().map(|name| tensors(call(*op, name, Vec::new(), interpreter)?));
    let grid = Grid::new(rows.len(), rows[0].len(), infeed.collect::<Outcome<_>>()?);

    let mut operands = operands.into_iter();
    let share = |&program| (program, operands.by_ref().take(Func::inputs(program).len()).collect());
    let results =
        run_grid(*op, &grid, programs.iter().map(share), interpreter.settings, interpreter.key)?;
    Ok(results.into_iter().flatten().collect())
}

/// Runs a function on its arguments as each process. `op` is what has started them.
pub fn run_grid<'m>(
    op: Op<'m>,
    grid: &Grid,
    calls: impl Iterator<Item = (Func<'m>, Vec<Value>)>,
    settings: &Settings,
    key: u64,
) -> Outcome<Vec<Vec<Value>>> {
    let outcomes = thread::scope(|scope| {
        let start = |(id, (program, arguments))| {
            let mut member =
                Interpreter::new(grid.process(id), settings, Keys::of_device(key, id as u64));
            member.is_on_grid = true;
            spawn(scope, move || {
                let results = member.call(program, arguments);
                results.map_err(|fault| (member.process.is_stuck(), id, fault))
            })
        };
        let threads: Vec<_> = calls.enumerate().map(start).collect();
        threads.into_iter().map(|thread| thread.map(join)).collect::<Outcome<Vec<_>>>()
    })?;
    // A process that fails leaves the others stuck, and it is the cause that should be reported.
    let failures = outcomes.iter().filter_map(|outcome| outcome.as_ref().err());
    match failures.min_by_key(|(is_stuck, id, _)| (is_stuck, id)) {
        Some((_, id, fault)) => {
            let line = on_line(op.module.source(), op.location().offset);
            Err(fault.clone().noted(Some(format!("in process {id} of the grid{line}"))))
        }
        None => Ok(outcomes.into_iter().flatten().collect()),
    }
}
