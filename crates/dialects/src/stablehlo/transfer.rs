//! Ops that pass tensors between two parties, and the tokens and futures that order them.

use downhaul_ir::attr::{Array, AttrKind, Bool, Str};
use downhaul_ir::decl::one;
use downhaul_ir::text::separated;
use downhaul_ir::{Attr, Check, Op, OpDef, Type, ValueList, op, require};

use super::rules::*;
use super::syntax::ONE_TYPE;
use super::types::*;
use super::{ChannelHandle, Matrix};

pub(super) const OPS: &[&OpDef] = &[
    CreateToken::DEF,
    AfterAll::DEF,
    Infeed::DEF,
    Outfeed::DEF,
    Send::DEF,
    Recv::DEF,
    CollectivePermute::DEF,
    AsyncStart::DEF,
    AsyncDone::DEF,
];

/// Declares an op under the constraints on `source_target_pairs`, ahead of its own.
macro_rules! pairing {
    ({ $($head:tt)* } $($own:tt)*) => {
        op! {
            $($head)*
            requires {
                C1 "`source_target_pairs` has two columns." => |op| pairs_have_two_columns(*op),
                C2 "No process is the source of two pairs." => |op| sources_are_distinct(*op),
                C3 "No process is the target of two pairs." => |op| targets_are_distinct(*op),
                C4 "No process has a negative id." => |op| pairs_are_not_negative(*op),
                C4 at_run_time "Every process that is named exists.",
            }
            $($own)*
        }
    };
}

pairing!({
    /// Sends the operand to the process that is paired with this one, and gives what arrives.
    "stablehlo.collective_permute" CollectivePermute(operand: TENSOR) {
        source_target_pairs: Matrix,
        channel_handle: ChannelHandle?,
    } -> (result: TENSOR)
    infer(|op| like_operands(*op))
}
    ensures {
        C5 "The result has the operand's type."
            => |op| inferred_elements(*op).and_then(|()| inferred_shapes(*op)),
    }
);

pairing!({
    /// Sends tensors over a channel.
    "stablehlo.send" Send(inputs: [ANY_TENSOR], token: TOKEN) {
        channel_handle: ChannelHandle,
        is_host_transfer: Bool = false,
        source_target_pairs: Matrix?,
    } -> (result: TOKEN)
    infer(|_| one(Token::ty()))
}
    requires {
        C5 "The channel's type is 2 (device to host) for a host transfer, and otherwise 1."
            => |op| has_type(op.channel_handle(), if op.is_host_transfer() { 2 } else { 1 }),
    }
);

pairing!({
    /// Receives tensors from a channel.
    "stablehlo.recv" Recv(token: TOKEN) {
        channel_handle: ChannelHandle,
        is_host_transfer: Bool = false,
        source_target_pairs: Matrix?,
    } -> (outputs: [STATIC_TENSOR_OR_TOKEN])
}
    requires {
        C5 "The channel's type is 3 (host to device) for a host transfer, and otherwise 1."
            => |op| has_type(op.channel_handle(), if op.is_host_transfer() { 3 } else { 1 }),
    }
    ensures {
        outputs "The results are tensors and then one token."
            => |op| ends_in_token(op.outputs()).and_then(|()| starts_with_tensors(op.outputs())),
    }
);

op! {
    /// A token that waits for nothing.
    "stablehlo.create_token" CreateToken() -> (output: TOKEN)
    traits(PURE)
    syntax "$attrs : $type(output)"
    infer(|_| one(Token::ty()))

    /// A token that waits for all of its operands.
    "stablehlo.after_all" AfterAll(inputs: [TOKEN]) -> (result: TOKEN)
    traits(PURE)
    syntax "$inputs $attrs : $ONE_TYPE"
    infer(|_| one(Token::ty()))

    /// Reads tensors that the host feeds in.
    "stablehlo.infeed" Infeed(token: TOKEN) { infeed_config: Str = "", layout: Array = &[] }
        -> (outputs: [STATIC_TENSOR_OR_TOKEN])
    ensures {
        C1 "There is at least one result." => |op| has_some("results", op.outputs()),
        C2 "All results but the last are tensors." => |op| starts_with_tensors(op.outputs()),
        C3 "The last result is a token." => |op| ends_in_token(op.outputs()),
        layout "`layout` holds a list of integers for each tensor." => |op| {
            let is_list = |attr| Array::read(attr).is_some_and(|array| array.iter().all(|n| n.as_int().is_some()));
            let fits = op.layout().len() + 1 == op.outputs().len() && op.layout().iter().all(is_list);
            require!(fits || op.attr("layout").is_none(), "it is {}", Attr::abridged(&Array::write(op.layout())))
        },
    }

    /// Writes tensors out to the host.
    "stablehlo.outfeed" Outfeed(inputs: [ANY_TENSOR], token: TOKEN) { outfeed_config: Str = "" }
        -> (result: TOKEN)
    infer(|_| one(Token::ty()))

    /// Starts the op in `body`, without waiting for it.
    "stablehlo.async_start" AsyncStart(operands: [TENSOR]) -> (result: FUTURE)
    regions(body)
    traits(ISOLATED, SINGLE_BLOCK)
    infer(|op| one(Type::dialect(Future(returned(op.body())))))
    requires {
        C1 "`body` holds one op and a return." => |op| {
            let count = op.body().entry().body().len();
            require!(count == 1, "it holds {count} ops before its return")
        },
        C2 "That op is a collective or a slice." => |op| {
            op.body().entry().body().try_for_each(|inner| require!(can_wait(inner), "it is {}", inner.name()))
        },
        C3 "`body` takes the operands' types." => |op| {
            let (taken, given) = (arguments(op.body()), op.operands().types());
            require!(taken == given, "it takes ({}), but gets ({})", separated(&taken), separated(&given))
        },
    }
    ensures {
        C4 "The result is a future of the one tensor that `body` returns."
            => |op| has_length("stablehlo.return", &returned(op.body()), 1).and(inferred_types(*op)),
    }

    /// Waits for a future, and gives its tensor.
    "stablehlo.async_done" AsyncDone(operand: FUTURE) -> (result: TENSOR)
    infer(|op| Ok(op.operand().ty().get().map(|Future(types)| types.clone()).unwrap_or_default()))
    ensures { C1 "The result has the type of the future's one tensor." => |op| inferred_types(*op), }
}

fn has_type(channel: &ChannelHandle, expected: i64) -> Check {
    require!(channel.r#type == expected, "its type is {}, but should be {expected}", channel.r#type)
}

fn starts_with_tensors(results: ValueList<'_>) -> Check {
    let mut leading = types_of(results).take(results.len().saturating_sub(1)).enumerate();
    leading.try_for_each(|(index, ty)| require!(ty.is_tensor(), "result {index} is {ty}"))
}

fn ends_in_token(results: ValueList<'_>) -> Check {
    let last = results.iter().next_back().ok_or("there is no result")?.ty();
    require!(last == Token::ty(), "the last result is {last}")
}

fn can_wait(op: Op<'_>) -> bool {
    use super::*;
    [
        AllGather::DEF,
        AllReduce::DEF,
        AllToAll::DEF,
        CollectiveBroadcast::DEF,
        CollectivePermute::DEF,
        CollectiveReduce::DEF,
        ReduceScatter::DEF,
        Slice::DEF,
        DynamicSlice::DEF,
        DynamicUpdateSlice::DEF,
    ]
    .contains(&op.def())
}
