//! Sequences and optionals. A sequence stays a plain list as long as every position is a constant.

use downhaul_dialects::downhaul::Relation;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Extent, Extents, Type};

use crate::Call;
use crate::compound::{MOST_LISTED, Stack, Value, crossing, tensors, values};
use crate::emit::Array;
use crate::error::{Outcome, ensure, refuse};
use crate::registry::Builtin::Any;
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("SequenceEmpty", Any(empty)),
    ("SequenceConstruct", Any(|c| Ok(vec![Value::list(c.operands_from(0)?)?]))),
    ("SequenceLength", Any(|c| one(c.emitter().size(length(&c.value(0)?)?, Type::I64)?))),
    ("SequenceAt", Any(|c| one(item(&c.value(0)?, c.operand(1)?)?))),
    ("SequenceInsert", Any(|c| Ok(vec![insert(&c.value(0)?, c.operand(1)?, c.optional(2))?]))),
    ("SequenceErase", Any(erase)),
    ("SequenceMap", Any(map)),
    ("SplitToSequence", Any(|c| Ok(vec![split(c)?]))),
    ("ConcatFromSequence", Any(concatenate)),
    ("Optional", Any(optional)),
    ("OptionalHasElement", Any(has_element)),
    ("OptionalGetElement", Any(get_element)),
    ("Identity", Any(|c| Ok(vec![c.value(0)?]))),
];

fn one(array: Array<'_>) -> Outcome<Vec<Value<'_>>> {
    Ok(vec![Value::Tensor(array)])
}

/// It takes the type of the first tensor that is put in.
fn empty(c: Site<'_>) -> Outcome<Vec<Value<'_>>> {
    c.allow("dtype");
    Ok(vec![Value::list(Vec::new())?])
}

fn length(sequence: &Value<'_>) -> Outcome<Extent> {
    match sequence {
        Value::List(items) => Ok((items.len() as i64).into()),
        _ => Ok(sequence.stack()?.len()),
    }
}

/// The tensors of a list and a position among them, if both are known. It may lie `beyond` the last.
fn listed<'a>(
    sequence: &Value<'a>,
    position: Array<'a>,
    beyond: i64,
) -> Outcome<Option<(Vec<Array<'a>>, usize)>> {
    let (Value::List(items), Some(known)) = (sequence, position.only()?.known()?) else {
        return Ok(None);
    };
    ensure!(
        position.element().is_integer(),
        "expected an integer as position, found {}",
        position.ty
    );
    let (count, position) = (items.len() as i64, known.ints().sum::<i64>());
    ensure!(
        (-count..count + beyond).contains(&position),
        "the position {position} is out of range for a sequence of {count}"
    );
    Ok(Some((items.to_vec(), if position < 0 { position + count } else { position } as usize)))
}

fn item<'a>(sequence: &Value<'a>, position: Array<'a>) -> Outcome<Array<'a>> {
    match listed(sequence, position, 0)? {
        Some((items, at)) => Ok(items[at]),
        None => sequence.stack()?.at(position),
    }
}

fn insert<'a>(
    sequence: &Value<'a>,
    new: Array<'a>,
    position: Option<Array<'a>>,
) -> Outcome<Value<'a>> {
    let place = position.map_or_else(|| new.e.size(length(sequence)?, Type::I64), Ok)?;
    if let Some((mut items, at)) = listed(sequence, place, 1)? {
        items.insert(at, new);
        return Value::list(items);
    }
    if length(sequence)? == 0 {
        place.within(0..1, "the position {0} is out of range for an empty sequence")?;
        return Value::list(vec![new]);
    }
    Ok(Value::Stack(sequence.stack()?.with(new, position)?))
}

fn erase(c: Site<'_>) -> Outcome<Vec<Value<'_>>> {
    let (sequence, position) =
        (c.value(0)?, c.optional(1).map_or_else(|| c.emitter().ints(&[-1]), Ok)?);
    let Some((mut items, at)) = listed(&sequence, position, 0)? else {
        return Ok(vec![Value::Stack(sequence.stack()?.without(position)?)]);
    };
    items.remove(at);
    Ok(vec![Value::list(items)?])
}

/// The body takes a tensor of each sequence, and the operands that are tensors as they are.
fn map<'a>(c: Site<'a>) -> Outcome<Vec<Value<'a>>> {
    let (body, operands, e) = (c.required("body", Call::graph)?, c.values_from(0)?, c.emitter());
    let count = length(&c.value(0)?)?;
    for sequence in operands.iter().filter(|operand| !matches!(operand, Value::Tensor(_))) {
        e.agree(count, length(sequence)?, || "its sequences have the lengths {0} and {1}".into())?;
    }
    let apply = |step: Array<'a>, so_far: &[Value<'a>]| {
        let given =
            operands.iter().map(|operand| operand.tensor().or_else(|_| item(operand, step)));
        let results =
            c.subgraph(body, Some(step), &values(&given.collect::<Outcome<Vec<_>>>()?))?;
        let grown = so_far.iter().zip(tensors(&results)?).map(|(all, new)| insert(all, new, None));
        grown.collect::<Outcome<Vec<_>>>()
    };
    let empty = vec![Value::list(Vec::new())?; body.results.len()];
    if let Some(count) = count.known().filter(|&count| count <= MOST_LISTED as i64) {
        return (0..count).try_fold(empty, |so_far, at| apply(e.size(at, Type::I64)?, &so_far));
    }
    let goes_on = |step: Array<'a>, _: &[Value<'a>]| step.below(count);
    let round = |step, so_far: &[Value<'a>]| Ok((apply(step, so_far)?, Vec::new()));
    Ok(crossing::iterate(e, Some(count), &empty, goes_on, round)?.0)
}

fn split(c: Site<'_>) -> Outcome<Value<'_>> {
    let (x, e, keeps_axis) = (c.x()?, c.emitter(), c.flag("keepdims", true)?);
    let axis = x.axis(c.int_or("axis", 0)?)? as i64;
    let total = x.extent(axis)?;
    let few = |count: Extent| count.known().filter(|&count| count <= MOST_LISTED as i64);
    let lengths = match c.optional(1) {
        None => {
            let rows = x.move_axis(axis, 0)?;
            let stack =
                Stack::of_rows(if keeps_axis { rows.unsqueeze(&[axis + 1])? } else { rows });
            let Some(count) = few(total) else { return Ok(Value::Stack(stack)) };
            let piece = |at| if keeps_axis { x.narrow(axis, at, 1) } else { x.pick(axis, at) };
            return Value::list((0..count).map(piece).collect::<Outcome<_>>()?);
        }
        Some(size) if size.rank() == 0 => {
            let size = c.given(1, Call::size)?;
            e.expect(1, Relation::AtMost, size, || "cannot split into pieces of size 0".into())?;
            let count = total.div_ceil(size);
            if let Some(count) = few(count) {
                let sizes = Extents::from_iter((0..count).map(|at| (total - size * at).min(size)));
                return Value::list(x.split(axis, &sizes)?);
            }
            e.iota(&[count], 0, Type::I64)?.times(size)?.negated()?.plus(total)?.min(size)?
        }
        Some(sizes) if sizes.count().is_at_most(64) && !sizes.count().is_open() => {
            return Value::list(x.split(axis, &c.given(1, Call::sizes)?)?);
        }
        Some(sizes) => sizes.reshape(&[-1])?.lengths(total)?.cast(Type::I64)?,
    };
    lengths.sum(&[0])?.equals(total)?.require(&format!("the pieces do not make up axis {axis}"))?;
    let widest = lengths.largest(&[0])?.max(0.0)?.measure("the size of a piece")?;
    let starts = lengths.running(hlo::Add::DEF, 0, false)?.minus(lengths)?.unsqueeze(&[1])?;
    let positions = starts.plus(e.iota(&[widest], 0, Type::I64)?)?.min(total - 1)?;
    let mut stack = Stack::of_rows(x.take_within(axis, positions)?.move_axis(axis, 0)?);
    stack.lengths[axis as usize] = Some(lengths);
    Ok(Value::Stack(stack))
}

fn concatenate<'a>(c: Site<'a>) -> Outcome<Vec<Value<'a>>> {
    let (axis, is_new) = (c.required("axis", Call::int)?, c.flag("new_axis", false)?);
    let Value::List(items) = c.value(0)? else {
        return one(c.value(0)?.stack()?.concatenated(axis, is_new)?);
    };
    let part = |item: &Array<'a>| if is_new { item.unsqueeze(&[axis]) } else { Ok(*item) };
    one(Array::concat(&items.iter().map(part).collect::<Outcome<Vec<_>>>()?, axis)?)
}

fn optional(c: Site<'_>) -> Outcome<Vec<Value<'_>>> {
    // This says only what an absent value would have been.
    c.allow("type");
    Ok(vec![c.optional_value(0).unwrap_or(Value::Absent)])
}

fn has_element(c: Site<'_>) -> Outcome<Vec<Value<'_>>> {
    one(match c.optional_value(0) {
        Some(Value::Maybe(is_there, _)) => is_there,
        Some(Value::Absent) | None => c.emitter().scalar(0.0, Type::I1)?,
        Some(_) => c.emitter().scalar(1.0, Type::I1)?,
    })
}

fn get_element(c: Site<'_>) -> Outcome<Vec<Value<'_>>> {
    const PROBLEM: &str = "the optional holds nothing";
    match c.value(0)? {
        Value::Maybe(is_there, value) => is_there.require(PROBLEM).map(|()| vec![(*value).clone()]),
        Value::Absent => refuse!("{PROBLEM}"),
        value => Ok(vec![value]),
    }
}
