//! `If`, `Loop` and `Scan`.

use std::cell::Cell;

use downhaul_builder::Trip;
use downhaul_ir::{Extent, Type};

use crate::compound::crossing::{self, Round};
use crate::compound::{Value, tensors, values};
use crate::emit::Array;
use crate::error::{Outcome, ensure};
use crate::registry::Builtin::{Any, Many};
use crate::registry::{Site, Table};
use crate::{Call, Fault};

pub const OPS: Table = &[("If", Any(branch)), ("Loop", Any(repeat)), ("Scan", Many(scan))];

/// The most trips that are written out. More would cost more to compile than lists save.
const MOST_UNROLLED: i64 = 32;

fn branch(c: Site<'_>) -> Outcome<Vec<Value<'_>>> {
    let (yes, no) =
        (c.required("then_branch", Call::graph)?, c.required("else_branch", Call::graph)?);
    crossing::choose(c.x()?, |truth| c.subgraph(if truth { yes } else { no }, None, &[]))
}

/// Converts the body, and parts its results into the next state and the rows to collect.
fn round<'a>(
    c: Site<'a>,
    step: Array<'a>,
    given: &[Value<'a>],
    carried: usize,
) -> Outcome<Round<'a>> {
    let mut results = c.subgraph(c.required("body", Call::graph)?, Some(step), given)?;
    ensure!(results.len() >= carried, "its body has fewer results than the {carried} it carries");
    let rows = tensors(&results.split_off(carried))?;
    Ok((results, rows))
}

/// The condition is carried first, before the loop's own state.
fn repeat<'a>(c: Site<'a>) -> Outcome<Vec<Value<'a>>> {
    let scalar = |port| c.optional(port).map(|array| array.only()).transpose();
    let (limit, condition, yes) = (scalar(0)?, scalar(1)?, c.emitter().scalar(1.0, Type::I1)?);
    ensure!(limit.is_none_or(|limit| limit.element() == Type::I64), "its trip count is no i64");
    ensure!(limit.is_some() || condition.is_some(), "it has neither a trip count nor a condition");
    let starts = condition.unwrap_or(yes);
    starts.truth()?;
    let state = [vec![Value::Tensor(starts)], c.values_from(2)?].concat();

    if let Some(limit) = limit
        && let Some(results) = unrolled(c, limit, condition.is_some(), &state)?
    {
        return Ok(results);
    }

    // Only the body tells whether the trips can be counted beforehand, which fixes the rows' size.
    // Its last form is built before the test is, and nothing has been emitted by then.
    let is_countable = Cell::new(false);
    let attempt = |trips: Option<Extent>| {
        let goes_on = |step: Array<'a>, state: &[Value<'a>]| {
            if is_countable.get() && trips.is_none() {
                return Err(Fault::Inside);
            }
            state[0].tensor()?.maybe(Array::and, limit.map(|limit| step.below(limit)).transpose()?)
        };
        crossing::iterate(c.emitter(), trips, &state, goes_on, |step, carried| {
            is_countable.set(false);
            // Inside the body, the condition is known to hold.
            let given = [&values(&[step, yes]), &carried[1..state.len()]].concat();
            let (mut next, rows) = round(c, step, &given, state.len())?;
            let goes_on = if condition.is_some() { next[0].tensor()?.only()? } else { yes };
            let never_breaks = goes_on.truth()? == Some(true);
            is_countable.set(limit.is_some() && never_breaks && !rows.is_empty());
            next[0] = Value::Tensor(goes_on);
            Ok((next, rows))
        })
    };
    let (finals, rows) = match (attempt(None), limit) {
        (Err(_), Some(limit)) if is_countable.get() => {
            attempt(Some(limit.max(0.0)?.when(starts, 0.0)?.measure("its trip count")?))?
        }
        (outcome, _) => outcome?,
    };
    Ok([&finals[1..], &values(&rows)].concat())
}

/// A short loop that carries a list is written out, so that the list stays one. Gives nothing
/// unless the number of trips is known.
fn unrolled<'a>(
    c: Site<'a>,
    limit: Array<'a>,
    has_condition: bool,
    state: &[Value<'a>],
) -> Outcome<Option<Vec<Value<'a>>>> {
    let carries_list = state.iter().any(|value| matches!(value, Value::List(_)));
    let only_carries = c.required("body", Call::graph)?.results.len() == state.len();
    let trips = limit.known()?.map(|known| known.ints().sum::<i64>());
    let Some(trips) = trips.filter(|&trips| trips <= MOST_UNROLLED && carries_list && only_carries)
    else {
        return Ok(None);
    };
    let mut state = state.to_vec();
    for step in 0..trips {
        match if has_condition { state[0].tensor()?.only()?.truth()? } else { Some(true) } {
            Some(true) => {}
            Some(false) => break,
            None => return Ok(None),
        }
        let (step, yes) = (limit.e.size(step, Type::I64)?, limit.e.scalar(1.0, Type::I1)?);
        state = round(c, step, &[&values(&[step, yes]), &state[1..]].concat(), state.len())?.0;
    }
    Ok(Some(state.split_off(1)))
}

fn scan(c: Site<'_>) -> Outcome<Vec<Array<'_>>> {
    let is_batched = c.version() < 9;
    let (mut state, count) =
        (c.operands_from(is_batched.into())?, c.required("num_scan_inputs", Call::int)?);
    ensure!((1..=state.len() as i64).contains(&count), "it has no {count} operands to scan");
    let mut inputs = state.split_off(state.len() - count as usize);
    if is_batched {
        return scan_each(c, &state, &inputs);
    }
    for (at, input) in inputs.iter_mut().enumerate() {
        *input = input.move_axis(setting(c, "scan_input_axes", at)?, 0)?;
    }
    let Trip { state: mut results, rows } = scan_rows(c, &state, inputs, "scan_input_directions")?;
    c.allow("scan_output_axes/scan_output_directions");
    for (at, stack) in rows.into_iter().enumerate() {
        let is_reversed = setting(c, "scan_output_directions", at)? != 0;
        let stack = if is_reversed { stack.reverse(&[0])? } else { stack };
        results.push(stack.move_axis(0, setting(c, "scan_output_axes", at)?)?);
    }
    Ok(results)
}

fn setting(c: Site<'_>, names: &'static str, at: usize) -> Outcome<i64> {
    Ok(c.ints(names)?.and_then(|list| list.get(at).copied()).unwrap_or(0))
}

/// Scans along the first axis of `inputs`.
fn scan_rows<'a>(
    c: Site<'a>,
    state: &[Array<'a>],
    mut inputs: Vec<Array<'a>>,
    directions: &'static str,
) -> Outcome<Trip<'a, Fault>> {
    let steps = inputs[0].extent(0)?;
    for (at, input) in inputs.iter_mut().enumerate() {
        *input = input.of_size(0, steps, || "its sequences differ in length".into())?;
        if setting(c, directions, at)? != 0 {
            *input = input.reverse(&[0])?;
        }
    }
    c.emitter().repeat(steps, state, |step, carried| {
        let rows = inputs.iter().map(|input| input.row(step)).collect::<Outcome<Vec<_>>>()?;
        let (next, rows) = round(c, step, &values(&[carried, &rows].concat()), carried.len())?;
        Ok(Trip { state: tensors(&next)?, rows })
    })
}

/// In opset 8, everything had a batch axis in front, and each sequence could have its own length.
fn scan_each<'a>(
    c: Site<'a>,
    state: &[Array<'a>],
    inputs: &[Array<'a>],
) -> Outcome<Vec<Array<'a>>> {
    let (batch, room) = (inputs[0].extent(0)?, inputs[0].extent(1)?);
    let lengths = c.optional(0).map(|lengths| lengths.lengths(room)).transpose()?;
    for all in state.iter().chain(inputs).chain(&lengths) {
        all.of_size(0, batch, || "its operands have batches of {0} and {1}".into())?;
    }
    let done = c.emitter().repeat(batch, &[], |entry, _| {
        let length = lengths.map(|lengths| lengths.row(entry)?.measure("a length")).transpose()?;
        let cut = |input: &Array<'a>| match length {
            Some(length) => input.row(entry)?.narrow(0, 0, length),
            None => input.row(entry),
        };
        let own = state.iter().map(|all| all.row(entry)).collect::<Outcome<Vec<_>>>()?;
        let inputs = inputs.iter().map(cut).collect::<Outcome<_>>()?;
        let Trip { state: mut results, rows } = scan_rows(c, &own, inputs, "directions")?;
        for stack in rows {
            results.push(stack.pad(
                0,
                [Extent::ZERO, room - stack.extent(0)?],
                stack.number(0.0)?,
            )?);
        }
        Ok(Trip { state: Vec::new(), rows: results })
    })?;
    Ok(done.rows)
}
