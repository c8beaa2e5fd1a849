//! Index expressions: sums of scaled counters, quotients, remainders and positions.

use downhaul_ir::attr::{Size, Sizes};
use downhaul_ir::decl::one;
use downhaul_ir::{Check, Extent, Op, Type, op, require};

use super::syntax::TERMS;
use super::{ELEMENT, INDEX, Kernel, MOST_INDEX, Nest};
use crate::rules::inside;

op! {
    /// The number of the current row.
    "kernel.row" Row() -> (row: INDEX)
    traits(PURE)
    syntax "$attrs"
    infer(|_| one(Type::INDEX))
    ensures {
        parent "It stands in a nest of a kernel that has rows." => |op| {
            in_nest(*op)?;
            let kernel = op.ancestors().find(|outer| outer.is::<Kernel>());
            require!(kernel.is_some_and(|kernel| kernel.attr("rows").is_some()), "there are no rows")
        },
    }

    /// `constant` plus each term times its scale.
    "kernel.index" Sum(terms: [INDEX]) { scales: Sizes, constant: Size } -> (sum: INDEX)
    traits(PURE)
    syntax "$TERMS $attrs"
    infer(|_| one(Type::INDEX))
    ensures {
        parent "It stands in a nest." => |op| in_nest(*op),
        scales "Each term has a scale." => |op| {
            require!(op.scales().len() == op.terms().len(), "they are {:?}", op.scales())
        },
    }

    /// The quotient, rounded down.
    "kernel.quotient" Quotient(dividend: INDEX) { divisor: Size } -> (quotient: INDEX)
    traits(PURE)
    syntax "$dividend by $divisor $attrs"
    infer(|_| one(Type::INDEX))
    ensures {
        parent "It stands in a nest." => |op| in_nest(*op),
        divisor "The divisor is from 1 to 2^56." => |op| is_positive(op.divisor()),
    }

    /// What a `kernel.quotient` leaves, which is never negative.
    "kernel.remainder" Remainder(dividend: INDEX) { divisor: Size } -> (remainder: INDEX)
    traits(PURE)
    syntax "$dividend by $divisor $attrs"
    infer(|_| one(Type::INDEX))
    ensures {
        parent "It stands in a nest." => |op| in_nest(*op),
        divisor "The divisor is from 1 to 2^56." => |op| is_positive(op.divisor()),
    }

    /// An element as an index, clamped to the range from `min` to `max`.
    "kernel.position" Position(element: ELEMENT) { min: Size, max: Size } -> (position: INDEX)
    traits(PURE)
    syntax "$element from $min to $max $attrs"
    infer(|_| one(Type::INDEX))
    ensures {
        parent "It stands in a nest." => |op| in_nest(*op),
        element "The element is an integer." => |op| {
            require!(op.element().ty().element().is_integer(), "it is {}", op.element().ty())
        },
        range "The range includes zero." => |op| {
            let excludes_zero = Extent::ZERO.is_below(op.min()) || op.max().is_below(0);
            require!(!excludes_zero, "it is from {} to {}", op.min(), op.max())
        },
    }

    /// An index as an element.
    "kernel.iota" Iota(index: INDEX) -> (element: ELEMENT)
    traits(PURE)
    syntax "$index $attrs : $type(element)"
    ensures {
        parent "It stands in a nest." => |op| in_nest(*op),
    }
}

pub(super) fn in_nest(op: Op<'_>) -> Check {
    inside(op, &[Nest::DEF])
}

/// An open number need be so only in the runs that reach it.
pub(super) fn is_positive(number: Extent) -> Check {
    require!(
        number.known().is_none_or(|number| (1..=MOST_INDEX).contains(&number)),
        "it is {number}"
    )
}
