//! `RNN`, `GRU` and `LSTM`. The inputs of all steps go through their weights in one product, so the
//! loop holds only what depends on the state.

use downhaul_builder::Trip;
use downhaul_ir::{Extent, Type};

use crate::emit::Array;
use crate::error::{Outcome, ensure, refuse};
use crate::nn::activation;
use crate::nn::product::{as_weights, matmul_transposed};
use crate::registry::Builtin::Many;
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("RNN", Many(|c| recur(c, RNN, [c.operand(1)?, c.operand(2)?], Ok))),
    ("GRU", Many(|c| recur(c, GRU, [c.operand(1)?, c.operand(2)?], Ok))),
    ("LSTM", Many(|c| recur(c, LSTM, [c.operand(1)?, c.operand(2)?], Ok))),
];

const RNN: Kind = Kind { gates: 1, states: 1, activations: &["Tanh"], step: plain };
const GRU: Kind = Kind { gates: 3, states: 1, activations: &["Sigmoid", "Tanh"], step: gru };
pub const LSTM: Kind =
    Kind { gates: 4, states: 2, activations: &["Sigmoid", "Tanh", "Tanh"], step: lstm };

/// What happens to an input or a state before weights multiply it.
type Prepare<'a> = fn(Array<'a>) -> Outcome<Array<'a>>;

pub struct Kind {
    gates: i64,
    states: usize,
    activations: &'static [&'static str],
    step: for<'a> fn(&Cell<'a>, Array<'a>, &[Array<'a>]) -> Outcome<Vec<Array<'a>>>,
}

/// What one direction of a layer uses in each step.
struct Cell<'a> {
    c: Site<'a>,
    size: Extent,
    /// The recurrent weights and their bias.
    weights: Array<'a>,
    bias: Option<Array<'a>>,
    peepholes: Option<Array<'a>>,
    activations: Vec<&'a str>,
    prepare: Prepare<'a>,
}

pub fn recur<'a>(
    c: Site<'a>,
    kind: Kind,
    [input_weights, weights]: [Array<'a>; 2],
    prepare: Prepare<'a>,
) -> Outcome<Vec<Array<'a>>> {
    let directions: &[bool] =
        match c.choice("direction", &["forward", "reverse", "bidirectional"])? {
            "forward" => &[false],
            "reverse" => &[true],
            _ => &[false, true],
        };
    let batch_axis = i64::from(!c.flag("layout", false)?);
    let x = c.x()?.move_axis(batch_axis, 1)?;
    let ([steps, batch, _], [_, _, size]) = (x.sizes()?, weights.sizes()?);
    let size = c.int("hidden_size")?.map_or(size, Extent::from);
    let (count, width) = (Extent::from(directions.len() as i64), size * kind.gates);
    let problem = || format!("the recurrent weights cannot be {}", weights.ty);
    let weights = weights
        .of_size(0, count, problem)?
        .of_size(1, width, problem)?
        .of_size(2, size, problem)?;
    let activations = match c.texts("activations")? {
        Some(names) => names.iter().map(String::as_str).collect(),
        None => kind.activations.repeat(directions.len()),
    };
    let each = kind.activations.len();
    ensure!(
        activations.len() >= each * directions.len(),
        "each direction needs {each} activations"
    );
    let lengths = c
        .optional(4)
        .map(|lengths| lengths.lengths(steps)?.cast(Type::I64)?.reshape(&[batch, Extent::ONE]));
    let lengths = lengths.transpose()?;

    let mut results = vec![Vec::new(); 1 + kind.states];
    for ((&is_reversed, activations), direction) in
        directions.iter().zip(activations.chunks(each)).zip(0i64..)
    {
        let own = |port| {
            c.optional(port).map(|array| array.pick(0, direction)?.precomputed()).transpose()
        };
        let bias =
            |half: i64| own(3)?.map(|biases| biases.narrow(0, width * half, width)).transpose();
        let cell = Cell {
            c,
            size,
            weights: weights.pick(0, direction)?,
            bias: bias(1)?,
            peepholes: if kind.states == 2 { own(7)? } else { None },
            activations: activations.into(),
            prepare,
        };
        let problem = || "the input weights do not fit the recurrent ones".into();
        let inputs = matmul_transposed(
            prepare(x)?,
            as_weights(input_weights.pick(0, direction)?.of_size(0, width, problem)?)?,
        )?;
        let inputs = inputs.maybe(Array::plus, bias(0)?)?;
        let initial = |port| match c.optional(port) {
            Some(given) => given.pick(1 - batch_axis, direction)?.broadcast(&[batch, size]),
            None => x.e.full(&[batch, size], 0.0, x.element()),
        };
        let initial = (5..5 + kind.states).map(initial).collect::<Outcome<Vec<_>>>()?;
        let done = x.e.repeat(steps, &initial, |step, state| {
            let time = if is_reversed { step.negated()?.plus(steps - 1)? } else { step };
            let mut next = (kind.step)(&cell, inputs.row(time)?, state)?;
            let mut output = next[0];
            if let Some(lengths) = lengths {
                let is_live = time.below(lengths)?;
                output = output.when(is_live, 0.0)?;
                for (new, &old) in next.iter_mut().zip(state) {
                    *new = new.when(is_live, old)?;
                }
            }
            Ok(Trip { state: next, rows: vec![output] })
        })?;
        let outputs = if is_reversed { done.rows[0].reverse(&[0])? } else { done.rows[0] };
        for (parts, part) in results.iter_mut().zip([outputs].into_iter().chain(done.state)) {
            parts.push(part.unsqueeze(&[-3])?);
        }
    }
    let laid_out = |parts: &Vec<_>| {
        let joined = Array::concat(parts, -3)?;
        if batch_axis == 0 { joined.move_axis(-2, 0) } else { Ok(joined) }
    };
    results.iter().map(laid_out).collect()
}

fn plain<'a>(cell: &Cell<'a>, input: Array<'a>, state: &[Array<'a>]) -> Outcome<Vec<Array<'a>>> {
    Ok(vec![cell.gate(0, input.plus(cell.recall(state[0], 0, 1)?)?)?])
}

fn gru<'a>(cell: &Cell<'a>, input: Array<'a>, state: &[Array<'a>]) -> Outcome<Vec<Array<'a>>> {
    let (hidden, resets_late) = (state[0], cell.c.flag("linear_before_reset", false)?);
    let recalled = cell.recall(hidden, 0, if resets_late { 3 } else { 2 })?;
    let gate = |number| cell.gate(0, cell.part(input, number)?.plus(cell.part(recalled, number)?)?);
    let (update, reset) = (gate(0)?, gate(1)?);
    let remembered = match resets_late {
        true => cell.part(recalled, 2)?.times(reset)?,
        false => cell.recall(hidden.times(reset)?, 2, 1)?,
    };
    let candidate = cell.gate(1, cell.part(input, 2)?.plus(remembered)?)?;
    Ok(vec![update.negated()?.plus(1.0)?.times(candidate)?.plus(update.times(hidden)?)?])
}

/// The gates are in the order input, output, forget, candidate.
fn lstm<'a>(cell: &Cell<'a>, input: Array<'a>, state: &[Array<'a>]) -> Outcome<Vec<Array<'a>>> {
    let sums = input.plus(cell.recall(state[0], 0, 4)?)?;
    let gate = |number, memory: Array<'a>| {
        let peek = cell
            .peepholes
            .map(|peepholes| cell.part(peepholes, number)?.times(memory))
            .transpose()?;
        cell.gate(0, cell.part(sums, number)?.maybe(Array::plus, peek)?)
    };
    let (admit, candidate) = (gate(0, state[1])?, cell.gate(1, cell.part(sums, 3)?)?);
    let keep = if cell.c.flag("input_forget", false)? {
        admit.negated()?.plus(1.0)?
    } else {
        gate(2, state[1])?
    };
    let memory = keep.times(state[1])?.plus(admit.times(candidate)?)?;
    Ok(vec![gate(1, memory)?.times(cell.activate(2, memory)?)?, memory])
}

impl<'a> Cell<'a> {
    /// The recurrent term of `count` gates, from gate `first` on.
    fn recall(&self, hidden: Array<'a>, first: i64, count: i64) -> Outcome<Array<'a>> {
        let rows =
            |all: Array<'a>| as_weights(all.narrow(0, self.size * first, self.size * count)?);
        matmul_transposed((self.prepare)(hidden)?, rows(self.weights)?)?
            .maybe(Array::plus, self.bias.map(rows).transpose()?)
    }

    fn part(&self, gates: Array<'a>, number: i64) -> Outcome<Array<'a>> {
        gates.narrow(-1, self.size * number, self.size)
    }

    /// Clips, then applies the activation with this number.
    fn gate(&self, number: usize, x: Array<'a>) -> Outcome<Array<'a>> {
        let clipped = self.c.float("clip")?.map_or(Ok(x), |limit| x.min(limit)?.max(-limit));
        self.activate(number, clipped?)
    }

    fn activate(&self, number: usize, x: Array<'a>) -> Outcome<Array<'a>> {
        match &*self.activations[number].to_ascii_lowercase() {
            "sigmoid" => x.sigmoid(),
            "tanh" => x.tanh(),
            "relu" => x.max(0.0),
            "softplus" => activation::softplus(x),
            "hardsigmoid" => activation::hard_sigmoid(x, 0.2, 0.5),
            _ => refuse!("the activation `{}` is not supported", self.activations[number]),
        }
    }
}
