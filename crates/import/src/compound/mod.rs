//! The values of a graph: tensors, and ONNX's sequences and optionals, which are made of tensors.
//!
//! An optional that is known to hold something is just that thing, as ONNX's ops take either.

pub mod crossing;
mod stack;

use std::rc::Rc;

use downhaul_builder::Emitter;
use downhaul_ir::ValueId;

pub use self::stack::Stack;
use crate::Fault;
use crate::emit::Array;
use crate::error::{Outcome, ensure, refuse};

/// The most tensors of a [`Value::List`].
pub const MOST_LISTED: usize = 4096;

#[derive(Clone)]
pub enum Value<'e> {
    Tensor(Array<'e>),
    /// A sequence whose tensors are known during the import.
    List(Rc<[Array<'e>]>),
    /// Any other sequence.
    Stack(Stack<'e>),
    /// An optional that holds nothing.
    Absent,
    /// An optional that holds the value if the Boolean is true.
    Maybe(Array<'e>, Rc<Value<'e>>),
}

impl<'e> Value<'e> {
    pub fn list(items: Vec<Array<'e>>) -> Outcome<Self> {
        ensure!(items.len() <= MOST_LISTED, "it lists more than {MOST_LISTED} tensors");
        if let Some(odd) = items.iter().find(|item| item.element() != items[0].element()) {
            refuse!("a sequence cannot hold both {} and {}", items[0].ty, odd.ty)
        }
        Ok(Self::List(items.into()))
    }

    pub fn tensor(&self) -> Outcome<Array<'e>> {
        match self {
            Self::Tensor(array) => Ok(*array),
            _ => refuse!("expected a tensor, found {}", self.kind()),
        }
    }

    /// This sequence in the form that can be indexed by data. It must not be an empty list.
    pub fn stack(&self) -> Outcome<Stack<'e>> {
        match self {
            Self::List(items) => Stack::of(items),
            Self::Stack(stack) => Ok(stack.clone()),
            _ => refuse!("expected a sequence, found {}", self.kind()),
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Tensor(_) => "a tensor",
            Self::List(_) | Self::Stack(_) => "a sequence",
            Self::Absent | Self::Maybe(..) => "an optional",
        }
    }

    /// The same value, for as long as `e` lives.
    pub fn rebound<'f>(&self, e: Emitter<'f, Fault>) -> Value<'f> {
        let one = |&Array { id, ty, .. }: &Array<'e>| Array { e, id, ty };
        match self {
            Self::Tensor(array) => Value::Tensor(one(array)),
            Self::List(items) => Value::List(items.iter().map(one).collect()),
            Self::Stack(Stack { items, lengths }) => Value::Stack(Stack {
                items: one(items),
                lengths: lengths.iter().map(|along| along.as_ref().map(one)).collect(),
            }),
            Self::Absent => Value::Absent,
            Self::Maybe(is_there, value) => Value::Maybe(one(is_there), value.rebound(e).into()),
        }
    }

    /// The results by which a program returns this under `name`.
    pub fn results(&self, name: &str) -> Outcome<Vec<(String, ValueId)>> {
        let items = match self {
            Self::Tensor(array) => return Ok(vec![(name.into(), array.id)]),
            Self::List(items) => items.to_vec(),
            Self::Stack(stack) => match stack.listed()? {
                Some(items) => items,
                None => refuse!(
                    "output `{name}` is a sequence of open length, but a program returns a fixed \
                     number of tensors"
                ),
            },
            Self::Absent | Self::Maybe(..) => {
                refuse!("output `{name}` may be absent, but a program returns only tensors")
            }
        };
        ensure!(
            !items.is_empty(),
            "output `{name}` is an empty sequence, so no tensor stands for it"
        );
        Ok(items.iter().zip(0..).map(|(item, at)| (format!("{name}.{at}"), item.id)).collect())
    }
}

pub fn tensors<'e>(values: &[Value<'e>]) -> Outcome<Vec<Array<'e>>> {
    values.iter().map(Value::tensor).collect()
}

pub fn values<'e>(arrays: &[Array<'e>]) -> Vec<Value<'e>> {
    arrays.iter().copied().map(Value::Tensor).collect()
}
