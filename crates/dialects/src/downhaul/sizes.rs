//! Sizes that are known only when a program runs.
//!
//! A symbol is bound by an argument of the entry function that has it as a dimension, by a
//! `downhaul.measure` or by a `downhaul.pin`. It may be used after that op, in its block.
//!
//! A value whose size differs between branches, or between trips of a loop, crosses with a `?` in
//! its type: `tensor.cast` makes it one, and `downhaul.pin` takes it back.

use downhaul_ir::attr::{Size, Sizes, Str};
use downhaul_ir::{Attr, Extent, Op, Type, TypeRule, enum_attr, op, require};

use super::primitives::TENSOR;
use crate::stablehlo::rules::{same_elements, same_rank};

const INTEGERS: TypeRule = TypeRule::new("a static tensor of integers", |ty| {
    ty.is_tensor() && ty.is_static() && ty.element().is_integer()
});
const SIZE: TypeRule = TypeRule::new("a `tensor<i64>`", |ty| ty == Type::tensor(&[], Type::I64));
const RANKED: TypeRule = TypeRule::new("a ranked tensor", Type::is_tensor);

enum_attr! {
    /// How the left size must stand to the right one.
    pub enum Relation(i64) {
        Equal = "equals",
        AtMost = "at_most",
        /// It is 1, or equal.
        Stretches = "stretches_to",
    }
}

op! {
    /// The values of extents, in row-major order.
    "downhaul.sizes" SizeValues() { extents: Sizes } -> (result: INTEGERS)
    traits(PURE)
    syntax "$extents $attrs : $type(result)"
    ensures {
        count "There is an extent for each element." => |op| {
            require!(op.result().ty().count() == op.extents().len() as i64, "there are {}", op.extents().len())
        },
    }

    /// Binds a symbol to a number from the data. The run fails unless that is from 0 to 2^48, and
    /// the message then says `what` it is.
    "downhaul.measure" Measure(size: SIZE) { extent: Size, what: Str } -> ()
    syntax "$size as $extent, $what $attrs"
    requires {
        symbol "The extent is a symbol." => |op| require!(op.extent().as_symbol().is_some(), "it is {}", op.extent()),
    }

    /// The same tensor, with a new symbol for each `?`.
    "downhaul.pin" Pin(operand: RANKED) -> (result: TENSOR)
    syntax "$operand $attrs : $type(operand) to $type(result)"
    ensures {
        types "The result has a symbol for each `?`, and is otherwise of the operand's type." => |op| {
            let (from, to) = (op.operand().ty(), op.result().ty());
            same_elements([from, to]).and(same_rank(from, to))?;
            let fits = |(&from, &to): (&Extent, &Extent)| match from {
                Extent::UNKNOWN => to.as_symbol().is_some(),
                _ => from == to,
            };
            require!(from.extents().iter().zip(to.extents()).all(fits), "{from} becomes {to}")
        },
    }

    /// Fails the run unless two sizes have this relation. In `message`, `{0}` and `{1}` stand for them.
    "downhaul.expect" Expect() { left: Size, relation: Relation, right: Size, message: Str } -> ()
    syntax "$left $relation $right, $message $attrs"

    /// Repeats the operand along each axis on which the result's extent is another. The operand's
    /// size there is 1 or the result's, and which of the two may differ from run to run.
    "downhaul.stretch" Stretch(operand: TENSOR) -> (result: TENSOR)
    traits(PURE, MOVEMENT)
    syntax "$operand $attrs : $type(operand) to $type(result)"
    ensures {
        types "The result has the operand's rank and element type." => |op| {
            let (from, to) = (op.operand().ty(), op.result().ty());
            same_elements([from, to]).and(same_rank(from, to))
        },
    }
}

impl Relation {
    /// Whether it holds in every run or in none, if that can be proved.
    pub fn decide(self, left: Extent, right: Extent) -> Option<bool> {
        let is_equal = || left.is_at_most(right) && left.is_at_least(right);
        let (holds, fails) = match self {
            Self::Equal => (is_equal(), left.always_differs(right)),
            Self::AtMost => (left.is_at_most(right), right.is_below(left)),
            Self::Stretches => {
                (left == 1 || is_equal(), left.always_differs(1) && left.always_differs(right))
            }
        };
        (holds || fails).then_some(holds)
    }
}

/// `message` with `{0}` and `{1}` filled in.
pub fn with_sizes(message: &str, left: Extent, right: Extent) -> String {
    message.replace("{0}", &left.to_string()).replace("{1}", &right.to_string())
}

/// `message` with what it follows from. Each fact is where a symbol comes from, and its value.
pub fn with_origins<'a>(message: &str, facts: impl Iterator<Item = (&'a str, i64)>) -> String {
    let facts = Vec::from_iter(facts.map(|(origin, value)| format!("{origin} is {value}")));
    if facts.is_empty() {
        message.into()
    } else {
        format!("{message}, where {}", facts.join(" and "))
    }
}

/// How [`with_origins`] names a symbol that an input binds.
pub fn input_origin(symbol: &str, input: &str, axis: usize) -> String {
    format!("dimension {axis} (`{symbol}`) of input `{input}`")
}

/// The symbols that an op binds.
pub fn bound_by(op: Op<'_>) -> Vec<Extent> {
    let Some(pin) = op.get::<Pin>() else { return Vec::from_iter(op.get().map(Measure::extent)) };
    let pairs = pin.operand().extents().iter().zip(pin.result().extents());
    pairs.filter(|pair| *pair.0 == Extent::UNKNOWN).map(|pair| *pair.1).collect()
}

/// The open extents in the types and attributes of an op, without those in its regions.
pub fn open_extents(op: Op<'_>) -> impl Iterator<Item = Extent> {
    let values = op.operands().iter().chain(op.results());
    let typed = values.filter(|value| value.ty().is_open()).flat_map(|value| value.extents());
    let stated = op.attrs().iter().flat_map(|attr| match &attr.value {
        Attr::Extent(extent) => std::slice::from_ref(extent),
        Attr::Extents(extents) => extents,
        _ => &[],
    });
    typed.chain(stated).copied().filter(|extent| extent.is_open())
}
