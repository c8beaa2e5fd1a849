//! Custom calls, assertions and outfeeds become `downhaul.call`s of handlers, on plain tensors.
//!
//! Every such call is an effect, so it runs exactly when the reference engine would run it.

use downhaul_builder::expr::{Expr, ids, with_exprs};
use downhaul_calls::{CallSite, Config, Keys};
use downhaul_dialects::{downhaul, stablehlo as hlo};
use downhaul_ir::attr::{AttrKind, Str};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Builder, Dense, Extent, Location, Op, Type, Types, ValueId, Values};
use downhaul_reference::{Assertion, EXPECT, Expected, OUTFEED, call_site_with, host_type};
use downhaul_runtime::{DEVICE, EXCHANGE, Exchange, Party, REQUIRE};

use super::compound;
use crate::analysis::compounds::plain_type;
use crate::analysis::processes::Grid;
use crate::build;
use crate::routines;

/// `targets` are the names that have handlers.
pub fn rule(op: Op<'_>, targets: &[String]) -> Option<Rewrite> {
    if let Some(assertion) = Assertion::of(op) {
        return expect(op, &assertion);
    }
    if op.is::<hlo::Outfeed>() {
        let site = plain_site(op.location(), OUTFEED, &op.operands().types())?;
        return handled(op, site);
    }
    let call = op.get::<hlo::CustomCall>()?;
    match call.call_target_name() {
        "shape_assertion" if call.outputs().is_empty() => shape_assertion(op),
        name if targets.iter().any(|known| known == name) => {
            handled(op, call_site_with(call, &|ty| host_type(ty.emptied()))?)
        }
        _ => None,
    }
}

/// A site takes its open sizes from the values that [`invoke`] is given.
fn plain_site(location: Location, target: &str, operands: &[Type]) -> Option<CallSite> {
    let operands = Types::from_iter(operands.iter().copied().map(Type::emptied));
    downhaul_reference::plain_site(location, target, &operands, &[])
}

fn handled(op: Op<'_>, site: CallSite) -> Option<Rewrite> {
    let (operands, types) = (op.operands().to_ids(), op.results().types());
    Rewrite::with_all(move |b| invoke(b, site, &operands, &types))
}

/// Fails the run unless every one of `truths` is true. In `message`, `{0}`, `{1}`, ...
/// stand for `values`.
pub fn require<'t>(truths: Expr<'t>, code: &str, message: &str, values: &[Expr<'t>]) {
    let widened = values.iter().map(|value| match value.element() {
        element if element.is_float() => value.to(Type::F64),
        element if element.is_unsigned() => value.to(Type::unsigned(64)),
        _ => value.to(Type::I64),
    });
    let operands = ids(&Vec::from_iter([truths].into_iter().chain(widened)));
    let entries = [("code", code), ("message", message)];
    let entries = entries.map(|(name, text)| (name.into(), Config::String(text.into())));
    truths.with_builder(|b| {
        let site = plain_site(b.location, REQUIRE, &b.types(&operands));
        let site = site.expect("they are tensors");
        invoke(b, CallSite { config: Config::Dictionary(entries.into()), ..site }, &operands, &[]);
    });
}

/// Asks for the key from which this run draws its random numbers. The first device asks for all.
pub fn key_of_the_run(b: &mut Builder<'_>) -> ValueId {
    let (element, devices) = (Type::unsigned(64), Grid::of(b).devices());
    if devices == 1 {
        return ask(b, Keys::TARGET, element);
    }
    let number = device_number(b);
    with_exprs(b, &[number], |x| {
        let number = x[0].to(element);
        let drawn = Expr::when(number.eq(0), &[number], || {
            vec![number.build(|b| ask(b, Keys::TARGET, element))]
        });
        let parties = vec![Party { senders: vec![0], receivers: (0..devices).collect() }];
        vec![
            exchange(drawn[0], &Exchange { parties, deals: false }, &[])
                + number * Keys::DEVICE_STEP as i64,
        ]
    })[0]
}

/// As a `ui32`.
pub fn device_number(b: &mut Builder<'_>) -> ValueId {
    ask(b, DEVICE, Type::unsigned(32))
}

/// Calls a target that takes nothing, and gives a scalar.
fn ask(b: &mut Builder<'_>, target: &str, element: Type) -> ValueId {
    call_own(b, target, Config::None, &[], Type::tensor(&[], element))
}

/// What arrives, with this shape, when each device brings its `x`.
pub fn exchange<'t>(x: Expr<'t>, exchange: &Exchange, shape: &[Extent]) -> Expr<'t> {
    let ty = Type::sized(shape, x.element());
    x.build(|b| call_own(b, EXCHANGE, exchange.config(), &[x.id], ty))
}

/// Calls one of the runtime's targets, on static tensors.
fn call_own(
    b: &mut Builder<'_>,
    target: &str,
    config: Config,
    operands: &[ValueId],
    ty: Type,
) -> ValueId {
    let site = |types: &[Type]| plain_site(b.location, target, types).expect("they are tensors");
    let site = CallSite { config, results: site(&[ty]).operands, ..site(&b.types(operands)) };
    invoke(b, site, operands, &[ty])[0]
}

fn shape_assertion(op: Op<'_>) -> Option<Rewrite> {
    let is_scalar = |ty: Type| ty.element_count() == Some(1) && ty.element().is_integer();
    let is_well_formed =
        !op.operands().is_empty() && op.operands().types().into_iter().all(is_scalar);
    let message = op.attr("error_message").and_then(Str::read);
    let message = message.unwrap_or("a shape assertion failed").to_owned();
    let operands = is_well_formed.then(|| op.operands().to_ids())?;
    Rewrite::with_all(move |b| {
        with_exprs(b, &operands, |x| {
            let values = Vec::from_iter(x[1..].iter().map(|value| value.reshape(&[])));
            require(x[0].to(Type::I1), "shape-assertion", &message, &values);
            Vec::new()
        })
    })
}

fn expect(op: Op<'_>, assertion: &Assertion<'_>) -> Option<Rewrite> {
    let (actual, truths) = (assertion.actual, op.results().types());
    let (expected, ty) = match assertion.expected {
        Expected::Value(value) => (Ok(value.id), value.ty()),
        Expected::Constant(value) => (Err(value.clone()), actual.ty()),
    };
    let site = plain_site(op.location(), EXPECT, &[actual.ty(), ty])?;
    let (site, actual) = (CallSite { config: assertion.criterion.into(), ..site }, actual.id);
    Rewrite::with_all(move |b| {
        let expected = expected.unwrap_or_else(|value| hlo::Constant::build(b, &value));
        invoke(b, site, &[actual, expected], &[]);
        truths.iter().map(|&ty| build::constant(b, Dense::splat(ty, 1.0))).collect()
    })
}

/// Calls a handler on `operands`, and gives results of these types.
fn invoke(b: &mut Builder<'_>, site: CallSite, operands: &[ValueId], types: &[Type]) -> Values {
    let tensors = compound::tensors_in(b, operands);
    let written = routines::site(&site, &b.types(&tensors), &compound::tensor_types(types));
    let inputs = tensors.into_iter().zip(&site.operands).map(|(tensor, ty)| {
        let stored = hlo::Transpose::build(b, tensor, &ty.order());
        compound::to_plain(b, stored)
    });
    let inputs: Values = inputs.collect();
    let mut orders = site.results.iter().map(|ty| ty.order());
    let stored =
        compound::tensor_types(types).into_iter().zip(orders.clone()).map(|(ty, order)| {
            let shape = Vec::from_iter(order.iter().map(|&axis| ty.extents()[axis as usize]));
            plain_type(Type::sized(&shape, ty.element()))
        });
    let stored = Types::from_iter(stored);
    let call = downhaul::Call::build(b, &inputs, &site.target, &written, &stored);
    let mut outputs = b.results(call).into_iter();
    compound::made_of(b, types, &mut |b, ty| {
        let (output, order) =
            outputs.next().zip(orders.next()).expect("the site lists each tensor");
        let mut back = build::inverse(&order);
        // The halves of a complex number stay innermost.
        back.extend(back.len() as i64..b.ty(output).rank() as i64);
        let plain = hlo::Transpose::build(b, output, &back);
        compound::from_plain(b, plain, ty)
    })
}
