//! `If`, `Loop` and `Scan`, wherever shapes do not depend on the way that they go.

use downhaul_builder::Trip;
use downhaul_ir::Type;

use crate::emit::Array;
use crate::error::{Outcome, ensure};
use crate::registry::Builtin::Many;
use crate::registry::{Site, Table};
use crate::{Call, Fault};

pub const OPS: Table = &[("If", Many(branch)), ("Loop", Many(repeat)), ("Scan", Many(scan))];

fn branch(c: Site<'_>) -> Outcome<Vec<Array<'_>>> {
    let (yes, no) =
        (c.required("then_branch", Call::graph)?, c.required("else_branch", Call::graph)?);
    c.emitter().choose(c.x()?, |truth| c.subgraph(if truth { yes } else { no }, &[]))
}

/// Parts the results of a body into the next state and the rows to collect.
fn trip(mut results: Vec<Array<'_>>, carried: usize) -> Outcome<Trip<'_, Fault>> {
    ensure!(results.len() >= carried, "its body has fewer results than the {carried} it carries");
    let rows = results.split_off(carried);
    Ok(Trip { state: results, rows })
}

/// The condition is carried first, before the loop's own state.
fn repeat(c: Site<'_>) -> Outcome<Vec<Array<'_>>> {
    let (body, e) = (c.required("body", Call::graph)?, c.emitter());
    let scalar = |port| c.optional(port).map(|array| array.only()).transpose();
    let (limit, condition, yes) = (scalar(0)?, scalar(1)?, e.scalar(1.0, Type::I1)?);
    ensure!(limit.is_some() || condition.is_some(), "it has neither a trip count nor a condition");
    let state = [vec![condition.unwrap_or(yes)], c.operands_from(2)?].concat();
    let known_limit = limit.map(Array::known).transpose()?.flatten();
    let starts = state[0].truth()?;
    let trips = known_limit
        .zip(starts)
        .map(|(it, starts)| it.ints().sum::<i64>().max(0) * i64::from(starts));
    let done = e.iterate(
        trips.map(Into::into),
        &state,
        |step, state| state[0].maybe(Array::and, limit.map(|limit| step.below(limit)).transpose()?),
        |step, carried| {
            // Inside the body, the condition is known to hold.
            let given = [&[step, yes], &carried[1..state.len()]].concat();
            let mut trip = trip(c.subgraph(body, &given)?, state.len())?;
            trip.state[0] = if condition.is_some() { trip.state[0].only()? } else { yes };
            let is_counted = trip.rows.is_empty() || trip.state[0].truth()? == Some(true);
            ensure!(is_counted, "the shape of its result depends on how often it runs");
            Ok(trip)
        },
    )?;
    Ok([&done.state[1..], &done.rows].concat())
}

fn scan(c: Site<'_>) -> Outcome<Vec<Array<'_>>> {
    ensure!(c.version() >= 9, "the form that it had in opset 8 is not supported");
    let (body, count) =
        (c.required("body", Call::graph)?, c.required("num_scan_inputs", Call::int)?);
    let mut state = c.operands_from(0)?;
    ensure!((1..=state.len() as i64).contains(&count), "it has no {count} operands to scan");
    let mut inputs = state.split_off(state.len() - count as usize);
    let setting = |names, at: usize| {
        Outcome::Ok(c.ints(names)?.and_then(|list| list.get(at).copied()).unwrap_or(0))
    };
    for (at, input) in inputs.iter_mut().enumerate() {
        *input = input.move_axis(setting("scan_input_axes", at)?, 0)?;
        if setting("scan_input_directions", at)? != 0 {
            *input = input.reverse(&[0])?;
        }
    }
    let steps = inputs[0].shape()[0];
    ensure!(inputs.iter().all(|input| input.shape()[0] == steps), "its sequences differ in length");
    let Trip { state: mut results, rows } =
        c.emitter().repeat(steps, &state, |step, carried| {
            let rows = inputs.iter().map(|input| input.row(step)).collect::<Outcome<Vec<_>>>()?;
            trip(c.subgraph(body, &[carried, &rows].concat())?, carried.len())
        })?;
    c.allow("scan_output_axes/scan_output_directions");
    for (at, stack) in rows.into_iter().enumerate() {
        let stack =
            if setting("scan_output_directions", at)? != 0 { stack.reverse(&[0])? } else { stack };
        results.push(stack.move_axis(0, setting("scan_output_axes", at)?)?);
    }
    Ok(results)
}
