//! Finds the op whose NaN or infinity reaches a result.
//!
//! An element that is not finite carries its cause along: the op that made it of finite numbers, or
//! the input or constant that held it. An infinity in a constant is there on purpose, as in a mask.
//! It has no cause until some op turns it into a NaN.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use downhaul_dialects::func::Func;
use downhaul_dialects::stablehlo::Select;
use downhaul_ir::{Diagnostic, Module, Op, OpId, Traits};
use downhaul_tensor::{ElementType, Tensor};

use super::Trail;
use crate::elements::{Elements, from_bits};
use crate::fault::Outcome;
use crate::index::index_at;
use crate::interpreter::Interpreter;
use crate::ops;
use crate::scalar::Scalar;
use crate::symbols::{input_name, result_name};
use crate::value::Value;

/// For each element of a tensor.
pub type Causes = Arc<[Option<Cause>]>;

#[derive(Clone)]
pub struct Cause {
    first: Element,
    /// Where an infinity became a NaN.
    turned: Option<Element>,
}

type Element = (Arc<Event>, usize);

/// One run of an op, or the arrival of an input.
struct Event {
    /// Counts up, on all devices.
    time: u64,
    maker: Maker,
    operands: Vec<Tensor>,
    result: Tensor,
    trail: Trail,
}

#[derive(Clone, Copy, PartialEq)]
enum Maker {
    Input(usize),
    Op(OpId),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Finite,
    Infinite,
    Nan,
}

/// What an element has from the operands: how far from finite they are, and why.
type Heritage = (Class, Option<Cause>);

pub fn of_input(number: usize, tensor: &Tensor) -> Value {
    let event = Event::new(Maker::Input(number), Vec::new(), tensor, &Trail::default());
    with_causes(tensor, |at, _| Some(Cause { first: (event.clone(), at), turned: None }))
}

/// Gives the `results` of an op that has run no function, branch or loop their causes.
pub fn follow(
    op: Op<'_>,
    operands: &[Value],
    results: &mut [Value],
    interpreter: &mut Interpreter<'_>,
) -> Outcome<()> {
    let mut tensors = Vec::new();
    operands.iter().for_each(|operand| operand.collect_tensors(&mut tensors));
    let mut alone = None;
    for (number, result) in results.iter_mut().enumerate() {
        let Some(tensor) = result.tensor().filter(|x| !is_finite(x)).cloned() else { continue };
        if alone.is_none() && !op.has(Traits::ELEMENTWISE) {
            alone = Some(each_cause_alone(op, operands, interpreter)?);
        }
        let event =
            Event::new(Maker::Op(op.id), tensors.clone(), &tensor, &interpreter.tracing.trail);
        *result = with_causes(&tensor, |at, class| {
            let (before, cause) = match &alone {
                _ if op.has(Traits::CONSTANT) => (Class::Infinite, None),
                Some(runs) => from_runs(runs, number, at, class),
                None => from_position(op, operands, at),
            };
            let here = (event.clone(), at);
            match cause {
                _ if class <= before => cause,
                Some(cause) => Some(Cause { turned: Some(here), ..cause }),
                None => Some(Cause { first: here, turned: None }),
            }
        });
    }
    Ok(())
}

fn from_position(op: Op<'_>, operands: &[Value], at: usize) -> Heritage {
    let chosen = operands[0]
        .tensor()
        .filter(|_| op.is::<Select>())
        .map(|condition| if condition.get(aligned(condition, at)).is_true() { 1..2 } else { 2..3 });
    let all = operands[chosen.unwrap_or(0..operands.len())].iter().filter_map(|operand| {
        let (tensor, at) = operand.tensor().map(|tensor| (tensor, aligned(tensor, at)))?;
        Some((class(tensor, at), cause_at(operand, at).cloned()))
    });
    all.min_by_key(|(class, cause)| (std::cmp::Reverse(*class), age(cause.as_ref())))
        .unwrap_or((Class::Finite, None))
}

/// What one op's elements, or the purposeful ones, do to an op's results on their own.
struct Alone {
    heritage: Heritage,
    /// `None` if that need not or cannot be tried.
    results: Option<Vec<Value>>,
}

/// Runs `op` again for each maker of its operands' bad elements, with the others made harmless.
fn each_cause_alone(
    op: Op<'_>,
    operands: &[Value],
    interpreter: &mut Interpreter<'_>,
) -> Outcome<Vec<Alone>> {
    let maker = |cause: Option<&Cause>| cause.map(|cause| cause.first.0.maker);
    let mut groups: Vec<Heritage> = Vec::new();
    for (operand, tensor) in operands.iter().filter_map(|x| Some((x, x.tensor()?))) {
        for (at, class) in not_finite(tensor) {
            let cause = cause_at(operand, at);
            match groups.iter_mut().find(|group| maker(group.1.as_ref()) == maker(cause)) {
                None => groups.push((class, cause.cloned())),
                Some(group) if (class, age(group.1.as_ref())) > (group.0, age(cause)) => {
                    *group = (class, cause.cloned());
                }
                Some(_) => {}
            }
        }
    }
    groups.sort_by_key(|(_, cause)| age(cause.as_ref()));
    let is_tried = groups.len() > 1 && op.is_pure();
    let alone = |heritage: Heritage| {
        let only_these = |operand: &Value| {
            let Some(tensor) = operand.tensor() else { return Ok(operand.clone()) };
            let (one, mut positions) = (Scalar::Int(1).encode(tensor.element_type()), 0..);
            let kept = from_bits(tensor.ty(), |_| {
                let at = positions.next().unwrap_or_default();
                let is_own = maker(cause_at(operand, at)) == maker(heritage.1.as_ref());
                if is_own || class(tensor, at) == Class::Finite { tensor.bits(at) } else { one }
            });
            kept.map(Value::Tensor)
        };
        let again = || {
            ops::compute(op, operands.iter().map(only_these).collect::<Outcome<_>>()?, interpreter)
        };
        Ok(Alone { results: is_tried.then(again).transpose()?, heritage })
    };
    groups.into_iter().map(alone).collect()
}

fn from_runs(runs: &[Alone], number: usize, at: usize, found: Class) -> Heritage {
    let reached = |run: &Alone| {
        let result = run.results.as_ref().and_then(|results| results[number].tensor());
        result.map_or(found, |tensor| class(tensor, at).min(found))
    };
    let furthest = runs.iter().min_by_key(|&run| std::cmp::Reverse(reached(run)));
    furthest
        .filter(|&run| reached(run) > Class::Finite)
        .map_or((Class::Finite, None), |run| run.heritage.clone())
}

/// The error for the earliest cause among the results of each device, if there is one.
pub fn verdict<'v>(
    function: Func<'_>,
    devices: impl Iterator<Item = &'v Vec<Value>>,
) -> Result<(), Diagnostic> {
    let spoiled =
        devices.flat_map(|results| results.iter().enumerate()).flat_map(|(number, value)| {
            let causes = if let Value::Spoiled(_, causes) = value { &causes[..] } else { &[] };
            causes
                .iter()
                .zip(0..)
                .filter_map(move |(cause, at)| Some((cause.as_ref()?, number, value.tensor()?, at)))
        });
    let Some((cause, number, tensor, at)) = spoiled.min_by_key(|found| age(Some(found.0))) else {
        return Ok(());
    };
    let ((event, position), module) = (&cause.first, function.module);
    let made = shown_at(&event.result, *position);
    let mut error = match event.maker {
        Maker::Input(number) => {
            let message = format!("the input `{}` holds {made}", input_name(function, number));
            function.error("not-finite", message)
        }
        Maker::Op(op) => event.blame(module.op(op), *position),
    };
    error.notes.extend(cause.turned.iter().filter_map(|(event, _)| event.turning(module)));
    let (name, found) = (result_name(function, number), shown_at(tensor, at));
    Err(error.note(format!("it reaches the result `{name}`, which has {found}")))
}

impl Event {
    fn new(maker: Maker, operands: Vec<Tensor>, result: &Tensor, trail: &Trail) -> Arc<Self> {
        static CLOCK: AtomicU64 = AtomicU64::new(0);
        let (time, result, trail) = (CLOCK.fetch_add(1, Relaxed), result.clone(), trail.clone());
        Arc::new(Self { time, maker, operands, result, trail })
    }

    fn blame(&self, op: Op<'_>, position: usize) -> Diagnostic {
        let verb = if op.has(Traits::CONSTANT) { "holds" } else { "makes" };
        let message = format!("{} {verb} {}", op.name(), shown_at(&self.result, position));
        let mut error = op.error("not-finite", message);
        error.notes.extend(self.operands.iter().enumerate().map(|(number, x)| {
            let is_aligned = op.has(Traits::ELEMENTWISE);
            let value = if is_aligned { shown(x, aligned(x, position)) } else { x.summary() };
            format!("operand {number} is {value}")
        }));
        error.notes.extend(self.trail.notes(op.module.source()));
        error
    }

    fn turning(&self, module: &Module) -> Option<String> {
        let Maker::Op(op) = self.maker else { return None };
        let place = module.op(op).error("", "");
        let line = place.position().map(|(_, line, _)| format!(" on line {line}"));
        let place = line.or_else(|| Some(format!(" {}", place.notes.first()?)));
        Some(format!("{}{} turns it into a NaN", module.op(op).name(), place.unwrap_or_default()))
    }
}

/// The first NaN of a tensor, with its index.
pub fn first_nan(tensor: &Tensor) -> Option<String> {
    not_finite(tensor).find(|found| found.1 == Class::Nan).map(|(at, _)| shown_at(tensor, at))
}

fn with_causes(tensor: &Tensor, mut cause: impl FnMut(usize, Class) -> Option<Cause>) -> Value {
    if is_finite(tensor) {
        return Value::Tensor(tensor.clone());
    }
    let causes = (0..tensor.count()).map(|at| match class(tensor, at) {
        Class::Finite => None,
        class => cause(at, class),
    });
    Value::Spoiled(tensor.clone(), causes.collect())
}

fn cause_at(value: &Value, at: usize) -> Option<&Cause> {
    if let Value::Spoiled(_, causes) = value { causes[at].as_ref() } else { None }
}

/// Earlier causes are less, and any is less than none.
fn age(cause: Option<&Cause>) -> u64 {
    cause.map_or(u64::MAX, |cause| cause.first.0.time)
}

/// The element of `operand` behind a position of an elementwise op's result.
fn aligned(operand: &Tensor, position: usize) -> usize {
    if operand.count() == 1 { 0 } else { position }
}

fn shown(tensor: &Tensor, position: usize) -> String {
    tensor.get(position).display(tensor.element_type()).to_string()
}

fn shown_at(tensor: &Tensor, position: usize) -> String {
    format!("{} at {:?}", shown(tensor, position), index_at(tensor.shape(), position))
}

fn is_finite(tensor: &Tensor) -> bool {
    not_finite(tensor).next().is_none()
}

fn not_finite(tensor: &Tensor) -> impl Iterator<Item = (usize, Class)> {
    let is_inexact = matches!(tensor.element_type().part(), ElementType::Float(_));
    let all = (0..if is_inexact { tensor.count() } else { 0 }).map(|at| (at, class(tensor, at)));
    all.filter(|&(_, class)| class > Class::Finite)
}

fn class(tensor: &Tensor, position: usize) -> Class {
    match tensor.get(position).complex() {
        value if value.is_nan() => Class::Nan,
        value if value.is_infinite() => Class::Infinite,
        _ => Class::Finite,
    }
}
