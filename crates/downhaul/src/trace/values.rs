//! The values of one run, and how a file holds them.
//!
//! A value that is computed several times has a row for each time, on a new first axis. If its
//! shape changes, each time has a tensor of its own, such as `x@0`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use downhaul_calls::Config;
use downhaul_compiler::specialize::specialize;
use downhaul_dialects::downhaul::Watch;
use downhaul_dialects::stablehlo::CustomCall;
use downhaul_ir::{self as ir, Attr, NamedAttr, OpState, rewrite};
use downhaul_reference::{Reaction, Sight, Trace};
use downhaul_tensor::{BytesMut, Offered, TensorError, TensorType, Weights};

use super::Case;
use crate::{Engine, Module, Options, Result, Tensor};

/// Native code shows a value by a custom call of this.
const TARGET: &str = "downhaul.watch";

/// Each value in the order in which it was first computed, with all that it has held.
#[derive(Default)]
pub struct Values {
    all: Vec<Series>,
    positions: HashMap<String, usize>,
}

struct Series {
    name: String,
    repeats: bool,
    tensors: Vec<Tensor>,
}

type Shared = Arc<Mutex<Values>>;

impl Case {
    /// Runs the watched program on the engine that the options name. After a failure, the values
    /// are those up to there.
    pub fn values(&self, most_turns: Option<usize>) -> (Values, Result<Vec<Tensor>>) {
        let (values, is_native) = (Shared::default(), self.options.engine == Engine::Native);
        let shared = values.clone();
        let outcome = if is_native {
            self.run_showing(shared)
        } else {
            let see = move |Sight { watch, tensor, .. }: Sight<'_>| {
                record(&shared, watch.value_name(), watch.repeats().is_some(), tensor.clone());
                Reaction::GoOn
            };
            self.interpret(Trace { watcher: Some(Box::new(see)), most_turns, ..Trace::default() })
        };
        (std::mem::take(&mut values.lock().unwrap_or_else(PoisonError::into_inner)), outcome)
    }

    fn run_showing(&self, values: Shared) -> Result<Vec<Tensor>> {
        // Only tensors are left after this.
        let entry = specialize(&self.module.ir, self.options.known())?;
        let mut calling = ir::Module::clone(entry.module());
        rewrite::replace(&mut calling, |b, op| {
            let state = as_call(b.op(op).get()?);
            b.create(state);
            Some(ir::Values::new())
        });
        let options = Options { weights: Weights::default(), ..self.options.clone() };
        let options = options.entry(entry.function().sym_name()).custom_call(TARGET, move |call| {
            let name = call.config.get("name").and_then(Config::as_str).ok_or("it has no name")?;
            record(
                &values,
                name,
                call.config.get("repeats").is_some(),
                call.operands[0].to_tensor()?,
            );
            Ok(())
        });
        Module::verify(calling)?.compile(&options)?.run(&self.inputs)
    }
}

fn as_call(watch: Watch<'_>) -> OpState {
    let mut config = vec![NamedAttr { name: "name", value: Attr::string(watch.value_name()) }];
    config.extend(watch.repeats().map(|()| NamedAttr { name: "repeats", value: Attr::Bool(true) }));
    CustomCall::state(watch.operands().ids, TARGET, &[])
        .with_attr("has_side_effect", Attr::Bool(true))
        .with_attr("api_version", Attr::Int(4, ir::Type::I32))
        .with_attr("backend_config", Attr::dict(config))
}

fn record(values: &Shared, name: &str, repeats: bool, tensor: Tensor) {
    let Values { all, positions } = &mut *values.lock().unwrap_or_else(PoisonError::into_inner);
    let position = positions.get(name).copied().unwrap_or_else(|| {
        all.push(Series { name: name.into(), repeats, tensors: Vec::new() });
        positions.insert(name.into(), all.len() - 1);
        all.len() - 1
    });
    all[position].tensors.push(tensor);
}

impl Values {
    /// Each name with what the value held first.
    pub fn firsts(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        self.all.iter().map(|series| (&*series.name, &series.tensors[0]))
    }

    /// As a file holds them.
    pub fn into_named(self) -> Result<Vec<(String, Tensor)>> {
        let mut named = Vec::new();
        for Series { name, repeats, mut tensors } in self.all {
            if tensors.len() == 1 {
                named.push((name, tensors.remove(0)));
            } else if repeats && tensors.iter().all(|tensor| tensor.ty() == tensors[0].ty()) {
                named.push((name, stacked(&tensors)?));
            } else {
                named.extend((0..).map(|time| format!("{name}@{time}")).zip(tensors));
            }
        }
        Ok(named)
    }
}

fn stacked(rows: &[Tensor]) -> Result<Tensor, TensorError> {
    let length = rows[0].bytes().len();
    let mut data = BytesMut::zeroed(rows.len() * length)?;
    for (at, row) in rows.iter().enumerate() {
        data[at * length..][..length].copy_from_slice(row.bytes());
    }
    let shape = [&[rows.len()], rows[0].shape()].concat();
    Tensor::new(TensorType::new(rows[0].element_type(), shape), data.into())
}

/// The tensors of a file, by their names.
pub struct Given(pub HashMap<String, Offered>);

/// What a file has for one time that a value is computed.
pub struct Entry {
    pub key: String,
    pub tensor: Offered,
    /// Of the file's tensor, if this is one of them.
    pub rows: Option<usize>,
}

impl Given {
    /// For the value of `name`, when it is computed for the `time`th time and has this `rank`.
    pub fn find(&self, name: &str, repeats: bool, time: usize, rank: usize) -> Option<Entry> {
        let single = format!("{name}@{time}");
        if let Some(tensor) = self.0.get(&single) {
            return Some(Entry { key: single, tensor: tensor.clone(), rows: None });
        }
        let (key, whole) = (name.into(), self.0.get(name)?);
        match whole {
            Ok(stack) if repeats && stack.shape().len() == rank + 1 => {
                let (&rows, shape) =
                    stack.shape().split_first().filter(|(rows, _)| time < **rows)?;
                let (length, ty) =
                    (stack.bytes().len() / rows, TensorType::new(stack.element_type(), shape));
                let row = Tensor::new(ty, stack.data().slice(time * length..(time + 1) * length));
                Some(Entry {
                    key,
                    tensor: row.map_err(|error| error.to_string()),
                    rows: Some(rows),
                })
            }
            _ => (time == 0).then(|| Entry { key, tensor: whole.clone(), rows: None }),
        }
    }

    /// The value that `key` is about, if it names one time of it.
    pub fn value_of(key: &str) -> Option<&str> {
        key.rsplit_once('@').filter(|(_, time)| time.parse::<usize>().is_ok()).map(|(name, _)| name)
    }
}
