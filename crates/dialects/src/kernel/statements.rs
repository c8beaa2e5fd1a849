//! What a nest reads and writes.

use downhaul_ir::attr::Size;
use downhaul_ir::decl::{Inferred, one};
use downhaul_ir::{Check, Type, Value, ValueList, op, require};

use super::indices::{in_nest, is_positive};
use super::{ELEMENT, INDEX, TENSOR, Tensor};
use crate::flags::Flag;
use crate::rules::same_types;
use crate::stablehlo::rules::inferred_exactly;

op! {
    /// An element of an argument, or of a tensor whose every store has come before.
    "kernel.load" Load(source: TENSOR, address: INDEX) -> (element: ELEMENT)
    traits(PURE)
    syntax "$source[$address] $attrs : $type(element)"
    infer(|op| element_of(op.source()))
    ensures {
        parent "It stands in a nest." => |op| in_nest(*op),
        element "The result is an element of the tensor." => |op| inferred_exactly(*op),
    }

    /// What a tensor that the nest is updating holds now, earlier trips included.
    "kernel.current" Current(target: TENSOR, address: INDEX) -> (element: ELEMENT)
    traits(PURE)
    syntax "$target[$address] $attrs : $type(element)"
    infer(|op| element_of(op.target()))
    ensures {
        parent "It stands in a nest." => |op| in_nest(*op),
        target "The target is a `kernel.tensor`." => |op| are_own(op.operands().slice(0..1)),
        element "The result is an element of the tensor." => |op| inferred_exactly(*op),
    }

    /// The state of the fold that computes `target`, before this trip.
    "kernel.accumulator" Accumulator(target: TENSOR) -> (element: ELEMENT)
    traits(PURE)
    syntax "$target $attrs : $type(element)"
    infer(|op| element_of(op.target()))
    ensures {
        parent "It stands in a nest." => |op| in_nest(*op),
        element "The result is an element of the tensor." => |op| inferred_exactly(*op),
    }

    /// Writes one element of each target.
    "kernel.store" Store(targets: [TENSOR], address: INDEX, elements: [ELEMENT]) -> ()
    syntax "$targets[$address] = $elements $attrs"
    ensures {
        parent "It stands in a nest." => |op| in_nest(*op),
        targets "There is a target, and each is a `kernel.tensor`." => |op| are_targets(op.targets()),
        elements "Each element fits its target." => |op| fit(op.elements(), op.targets()),
    }

    /// Starts accumulators at `inits`, and replaces them by `next` on each trip of the folded
    /// loops. They are stored at the end or, by a `scan`, after every trip.
    "kernel.fold" Fold(targets: [TENSOR], address: INDEX, inits: [ELEMENT], next: [ELEMENT])
        { scan: Flag = false } -> ()
    syntax "$(scan$scan)? $targets[$address] from $inits to $next $attrs"
    ensures {
        parent "It stands in a nest." => |op| in_nest(*op),
        targets "There is a target, and each is a `kernel.tensor`." => |op| are_targets(op.targets()),
        elements "Each element fits its target." => |op| {
            fit(op.inits(), op.targets()).and(fit(op.next(), op.targets()))
        },
    }

    /// Skips the trips on which a coordinate of the nest's one store is negative or not below
    /// `bound`. The address holds the coordinate `stride` times.
    "kernel.guard" Guard(coordinate: INDEX) { bound: Size, stride: Size } -> ()
    syntax "$coordinate below $bound stride $stride $attrs"
    ensures {
        parent "It stands in a nest." => |op| in_nest(*op),
        bound "The bound and the stride are positive, and their product is at most 2^56." => |op| {
            is_positive(op.bound()).and(is_positive(op.stride() * op.bound()))
        },
    }

    /// Shares ordered updates among threads: each owns a range of a guarded coordinate, reads every
    /// index, and applies the updates that land in its range. `ahead` is that coordinate for the
    /// update that the nest prefetches.
    "kernel.owner" Owner(coordinate: INDEX, ahead: INDEX?) -> ()
    syntax "$coordinate $(ahead $ahead)? $attrs"
    ensures {
        parent "It stands in a nest." => |op| in_nest(*op),
    }

    /// Starts to bring an element into the cache. The address may lie outside the tensor.
    "kernel.prefetch" Prefetch(source: TENSOR, address: INDEX) -> ()
    syntax "$source[$address] $attrs"
    ensures {
        parent "It stands in a nest." => |op| in_nest(*op),
    }
}

fn element_type(tensor: Value<'_>) -> Type {
    Type::tensor(&[], tensor.ty().element())
}

fn element_of(tensor: Value<'_>) -> Inferred {
    one(element_type(tensor))
}

fn fit(elements: ValueList<'_>, targets: ValueList<'_>) -> Check {
    same_types("they are", &elements.types(), &Vec::from_iter(targets.iter().map(element_type)))
}

fn are_targets(targets: ValueList<'_>) -> Check {
    require!(!targets.is_empty(), "there is none").and(are_own(targets))
}

/// A kernel only reads its arguments.
pub(super) fn are_own(tensors: ValueList<'_>) -> Check {
    let foreign = tensors.iter().position(|tensor| tensor.producer::<Tensor>().is_none());
    require!(foreign.is_none(), "number {} is not", foreign.unwrap_or(0))
}
