//! Custom calls, assertions, and the ops that show or record a value in a test.

use std::io::Write;

use downhaul_calls::{BoundCall, CallSite, Handler, Handlers, OneThread};
use downhaul_dialects::check::*;
use downhaul_dialects::interpreter::{Print, Probe};
use downhaul_dialects::stablehlo::{CustomCall, Token};
use downhaul_ir::attr::{AttrKind, Str};
use downhaul_ir::{Diagnostic, Op, Type, TypeKind};
use downhaul_tensor::{Tensor, TensorType};

use super::functions::named;
use super::layout::transpose;
use super::{Kernel, Rules, Step, constant, on_tensors};
use crate::assertion::{Assertion, Criterion, EXPECT, Expected, expect};
use crate::elements::{Elements, from_positions};
use crate::fault::Outcome;
use crate::interpreter::Interpreter;
use crate::trace::shaken;
use crate::value::Value;
use crate::{call_site_with, host_type};

pub const RULES: Rules = rules! {
    Values CustomCall => custom_call,
    Stored ExpectEq => |_: ExpectEq, step| assert(step),
    Stored ExpectEqConst => |_: ExpectEqConst, step| assert(step),
    Stored ExpectAlmostEq => |_: ExpectAlmostEq, step| assert(step),
    Stored ExpectAlmostEqConst => |_: ExpectAlmostEqConst, step| assert(step),
    Stored ExpectClose => |_: ExpectClose, step| assert(step),
    Stored ExpectSerializedEq => expect_serialized_eq,
    Stored Probe => probe,
    Stored Print => |_: Print, step: &Step| Outcome::Ok(show("print", step.operands).map(|()| Vec::new())?),
};

enum Target<'a> {
    Known(fn(&Step) -> Outcome<Vec<Tensor>>),
    Function(Kernel),
    Handled(&'a Handler, CallSite),
}

fn target<'a>(
    call: CustomCall,
    handlers: &'a Handlers,
    host: &dyn Fn(Type) -> Option<TensorType>,
) -> Outcome<Target<'a>> {
    let is_identity = call.inputs().types() == call.outputs().types();
    Ok(match call.call_target_name() {
        _ if Assertion::of(*call).is_some() => Target::Known(assert),
        "shape_assertion" if call.outputs().is_empty() => Target::Known(shape_assertion),
        name if let Some((handler, site)) = handlers.get(name).zip(call_site_with(call, host)) => {
            Target::Handled(handler, site)
        }
        _ if let Some(function) = call.named_function() => Target::Function(named(function)),
        // These only tell a compiler for several devices where data should live.
        "Sharding" | "LayoutConstraint" | "annotate_device_placement" if is_identity => {
            Target::Known(|step| Ok(step.operands.to_vec()))
        }
        name => return Err(format!("there is no target @{name} with this signature").into()),
    })
}

/// Whether the call means nothing unless a handler serves it.
pub fn needs_handler(call: CustomCall) -> bool {
    check_target(*call, &Handlers::default()).is_err()
}

/// Fails if `op` is a custom call to an unknown target.
pub fn check_target(op: Op, handlers: &Handlers) -> Outcome<()> {
    let host = |ty: Type| host_type(ty.emptied());
    op.get().map_or(Ok(()), |call| target(call, handlers, &host).map(drop))
}

fn custom_call(
    call: CustomCall,
    operands: Vec<Value>,
    interpreter: &mut Interpreter,
) -> Outcome<Vec<Value>> {
    let host = |ty| interpreter.symbols.held_as(ty).ok();
    let (handler, site) = match target(call, &interpreter.settings.handlers, &host)? {
        Target::Known(run) => {
            return on_tensors(*call, operands, interpreter, false, &|call| run(call));
        }
        Target::Function(kernel) => {
            let run = |step: &mut Step| Ok(vec![kernel.apply(step.operands, step.result())?]);
            return on_tensors(*call, operands, interpreter, true, &run);
        }
        Target::Handled(handler, site) => (handler, site),
    };
    let mut given = Vec::new();
    operands.iter().for_each(|operand| operand.collect_tensors(&mut given));
    let outputs =
        shaken(*call, &given, interpreter, |given, _| invoke(call, handler, &site, given))?;
    let mut tensors = outputs.iter().zip(&site.results).map(|(x, ty)| {
        let mut back = Vec::from_iter(0..ty.layout.len() as i64);
        back.sort_by_key(|&axis| ty.order()[axis as usize]);
        transpose(x, &back)
    });
    call.outputs().iter().map(|output| assemble(output.ty(), &mut tensors)).collect()
}

/// The results are in the layouts that the call states.
fn invoke(
    call: CustomCall,
    handler: &Handler,
    site: &CallSite,
    given: &[Tensor],
) -> Outcome<Vec<Tensor>> {
    let inputs = given.iter().zip(&site.operands).map(|(x, ty)| transpose(x, &ty.order()));
    let inputs = inputs.collect::<Outcome<Vec<_>>>()?;
    let outputs = site.results.iter().map(|ty| Tensor::zeroed(ty.as_stored()));
    let mut outputs = outputs.collect::<Result<Vec<_>, _>>()?;
    let operands = site.operands.iter().zip(&inputs).map(|(ty, x)| ty.holding(x.bytes()));
    let results = site.results.iter().zip(&mut outputs).map(|(ty, x)| ty.holding(x.bytes_mut()));
    BoundCall::new(site.clone(), handler)
        .invoke(&Vec::from_iter(operands), &mut Vec::from_iter(results), &OneThread)
        .map_err(|error| Diagnostic {
            notes: error.notes,
            ..call.error(&error.code, error.message)
        })?;
    Ok(outputs)
}

/// A value of type `ty`, of the next of `tensors`.
fn assemble(ty: Type, tensors: &mut dyn Iterator<Item = Outcome<Tensor>>) -> Outcome<Value> {
    Ok(match ty.kind() {
        TypeKind::Tuple(members) => Value::Tuple(
            members.iter().map(|&member| assemble(member, tensors)).collect::<Outcome<_>>()?,
        ),
        _ if ty.get::<Token>().is_some() => Value::Token,
        _ => Value::Tensor(tensors.next().ok_or("a result is missing")??),
    })
}

fn assert(step: &Step) -> Outcome<Vec<Tensor>> {
    let assertion = Assertion::of(step.op).ok_or("it is not an assertion")?;
    let expected = match assertion.expected {
        Expected::Value(_) => step.operand(1).clone(),
        Expected::Constant(value) => constant(step.op, value)?,
    };
    assertion.criterion.judge(step.op, step.operand(0), &expected)?;
    step.results.iter().map(|ty| from_positions(ty, |_| true.into())).collect()
}

/// JAX's check on the sizes of a shape-polymorphic program: a condition, and then the values that
/// `{0}`, `{1}`, ... stand for in the message.
fn shape_assertion(step: &Step) -> Outcome<Vec<Tensor>> {
    if step.operands.is_empty() || step.operands.iter().any(|operand| operand.count() != 1) {
        return Err("@shape_assertion takes a condition and scalars".into());
    }
    if step.operand(0).get(0).is_true() {
        return Ok(Vec::new());
    }
    let template = step.op.attr("error_message").and_then(Str::read);
    let mut message = template.unwrap_or("a shape assertion failed").to_owned();
    for (number, value) in step.operands[1..].iter().enumerate() {
        message = message.replace(&format!("{{{number}}}"), &value.get(0).int().to_string());
    }
    Err(step.op.error("shape-assertion", message).into())
}

fn probe(op: Probe, step: &mut Step) -> Outcome<Tensor> {
    let seen = step.operand(0);
    step.interpreter.probes.entry(op.probe_id().into()).or_default().push(seen.clone());
    Ok(seen.clone())
}

fn expect_serialized_eq(op: ExpectSerializedEq, step: &Step) -> Outcome<Vec<Tensor>> {
    let (id, iteration) = (op.probe_id(), op.iteration());
    let recorded = step.interpreter.probes.get(id).and_then(|seen| seen.get(iteration as usize));
    let recorded = recorded.ok_or_else(|| format!("probe {id:?} has no iteration {iteration}"))?;
    Criterion::Equal.judge(*op, recorded, step.operand(0))?;
    Ok(Vec::new())
}

/// The target by which generated code shows the operands of an `outfeed`.
pub const OUTFEED: &str = "downhaul.outfeed";

/// The handlers of [`EXPECT`] and [`OUTFEED`], which the native engine shares with this one.
pub fn host_targets() -> Handlers {
    let mut handlers = Handlers::default();
    handlers.insert(EXPECT, expect);
    handlers.insert(OUTFEED, |call| {
        let tensors = call
            .operands
            .iter()
            .map(|operand| operand.to_tensor())
            .collect::<Result<Vec<_>, _>>()?;
        Ok(show("outfeed", &tensors)?)
    });
    handlers
}

/// Writes to standard error, because standard output may be carrying results.
pub fn show(label: &str, tensors: &[Tensor]) -> Result<(), String> {
    let mut out = std::io::stderr().lock();
    let written =
        tensors.iter().try_for_each(|tensor| writeln!(out, "{label}: {}", tensor.summary()));
    written.map_err(|error| format!("cannot write to standard error: {error}"))
}
