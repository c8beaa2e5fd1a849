//! Shardy's `sdy` dialect: how values are spread over a mesh of devices.
//!
//! Outside a manual computation, a type is that of the whole value, and no op changes a value.

mod attrs;
mod bytecode;
pub mod collectives;
mod factors;
mod rules;

use downhaul_ir::attr::{Elements, I64, Str, SymbolName};
use downhaul_ir::decl::{Directive, one};
use downhaul_ir::text::{Draft, Parsed, Parser, Printer, RegionStyle};
use downhaul_ir::{Check, Dialect, Op, TypeRule, op, require};

pub use self::attrs::*;
pub use self::factors::Rule;
pub(crate) use self::rules::suit_signature;
use self::rules::{are_free, are_local, suit};
use crate::arith::rules::has_type;
use crate::rules::{inside, same_types};
use crate::stablehlo::{LITERAL, type_of_value};

/// The attribute that holds the sharding of a function's argument or result, or of an op's results.
pub const SHARDING: &str = "sdy.sharding";

pub static DIALECT: Dialect = Dialect {
    parse_attr: Some(attrs::parse),
    bytecode: bytecode::ENCODING,
    ..Dialect::new(
        "sdy",
        &[
            &[
                Mesh::DEF,
                Constant::DEF,
                ShardingConstraint::DEF,
                Reshard::DEF,
                DataFlowEdge::DEF,
                FuncDataFlowEdge::DEF,
                PropagationBarrier::DEF,
                ShardingGroup::DEF,
                ManualComputation::DEF,
                NamedComputation::DEF,
                Return::DEF,
            ],
            collectives::OPS,
        ],
    )
};

const ANY: TypeRule = TypeRule::ANY;
const TENSOR: TypeRule = TypeRule::new("a tensor", |ty| ty.is_tensor());

op! {
    /// Names a grid of devices.
    "sdy.mesh" Mesh() { sym_name: SymbolName, mesh: Short<Grid> } -> ()
    traits(SYMBOL)
    syntax "$sym_name = $mesh $attrs"
    requires {
        mesh "The axes have different names and positive sizes, and `device_ids` names each device once."
            => |op| op.mesh().check(),
    }

    /// A constant that each of its users may spread in its own way.
    "sdy.constant" Constant() { value: Elements } -> (output: TENSOR)
    traits(PURE)
    syntax "$_$LITERAL"
    infer(|op| type_of_value(op.value()))
    ensures {
        result "The result has the value's type."
            => |op| has_type(op.output(), type_of_value(op.value())?[0]),
    }

    /// Asks for `input` to be spread as `sharding` says.
    "sdy.sharding_constraint" ShardingConstraint(input: ANY) { sharding: Short<Sharding> } -> (result: ANY)
    traits(PURE)
    syntax "$input $sharding $attrs : $type(input, result)"
    infer(|op| one(op.input().ty()))
    requires { sharding "`sharding` suits the input." => |op| op.sharding().suits(op.input().ty(), *op), }
    ensures { result "The result has the input's type." => |op| keeps_type(*op), }

    /// Spreads `input` anew, as `sharding` says.
    "sdy.reshard" Reshard(input: ANY) { sharding: Short<Sharding> } -> (result: ANY)
    traits(PURE)
    syntax "$input $sharding $attrs : $type(input, result)"
    infer(|op| one(op.input().ty()))
    requires { sharding "`sharding` suits the input." => |op| op.sharding().suits(op.input().ty(), *op), }
    ensures { result "The result has the input's type." => |op| keeps_type(*op), }

    /// Holds the sharding that all the values which a loop or a branch passes on in one place share.
    "sdy.data_flow_edge" DataFlowEdge(input: TENSOR) { sharding: Short<Sharding>? } -> (result: TENSOR)
    traits(PURE)
    syntax "$input $(sharding=$sharding)? $attrs : $type(input, result)"
    infer(|op| one(op.input().ty()))
    requires {
        sharding "`sharding` suits the input."
            => |op| op.sharding().map_or(Ok(()), |sharding| sharding.suits(op.input().ty(), *op)),
    }
    ensures { result "The result has the input's type." => |op| keeps_type(*op), }

    /// Holds, as its `sdy.sharding`, what a function and its calls share for an argument or result.
    "sdy.func_data_flow_edge" FuncDataFlowEdge(input: TENSOR) {} -> (result: TENSOR)
    traits(PURE)
    syntax "$input $attrs : $type(input, result)"
    infer(|op| one(op.input().ty()))
    ensures { result "The result has the input's type." => |op| keeps_type(*op), }

    /// Lets shardings pass between `input` and the result in one direction only, or in none.
    "sdy.propagation_barrier" PropagationBarrier(input: TENSOR) { allowed_direction: Direction }
        -> (result: TENSOR)
    traits(PURE)
    syntax "$input allowed_direction=$allowed_direction $attrs : $type(input, result)"
    infer(|op| one(op.input().ty()))
    requires {
        direction "It bars some direction."
            => |op| require!(op.allowed_direction() != Direction::Both, "it allows both"),
    }
    ensures { result "The result has the input's type." => |op| keeps_type(*op), }

    /// Asks for all the values of a group to be spread alike.
    "sdy.sharding_group" ShardingGroup(input: TENSOR) { group_id: I64 } -> ()
    syntax "$input group_id=$group_id $attrs : $type(input)"

    /// Runs `body` on each device, with the part of every operand that the manual axes give it.
    "sdy.manual_computation" ManualComputation(tensors: [ANY]) {
        in_shardings: Short<Shardings>,
        out_shardings: Short<Shardings>,
        manual_axes: Short<ManualAxes>,
    } -> (outputs: [ANY])
    regions(body)
    traits(ISOLATED, SINGLE_BLOCK)
    syntax "($tensors) in_shardings=$in_shardings out_shardings=$out_shardings \
            manual_axes=$manual_axes $BODY $attrs : $signature"
    requires {
        in_shardings "There is a sharding that suits each operand." => |op| suit(*op, op.in_shardings(), op.tensors()),
        nesting "No enclosing computation has made one of `manual_axes` manual."
            => |op| are_free(&op.manual_axes().0.0, *op),
    }
    ensures {
        out_shardings "There is a sharding that suits each result." => |op| suit(*op, op.out_shardings(), op.outputs()),
        mesh "The shardings that have axes have the same mesh." => |op| {
            let all = op.in_shardings().0.iter().chain(&op.out_shardings().0);
            let mut grids = all.filter_map(|sharding| sharding.grid(*op)).filter(|grid| !grid.axes.is_empty());
            let first = grids.next();
            let other = grids.find(|&grid| Some(grid) != first);
            first.zip(other).map_or(Ok(()), |(first, other)| Err(format!("{first} is not {other}")))
        },
        body "`body` has an argument for each operand, and returns a value for each result." => |op| {
            let body = op.body().entry();
            returns(*op)?;
            let found = (body.arguments().len(), body.yielded().len());
            let wanted = (op.tensors().len(), op.outputs().len());
            require!(found == wanted, "the body takes {} values and returns {}", found.0, found.1)
        },
        parts "The manual axes come first in each dimension, and divide it into the body's size." => |op| {
            are_local(op, op.in_shardings(), op.tensors(), op.body().entry().arguments())?;
            are_local(op, op.out_shardings(), op.outputs(), op.body().entry().yielded())
        },
    }

    /// Runs `body` on the operands, as a call would.
    "sdy.named_computation" NamedComputation(tensors: [ANY]) {
        name: Str,
        in_shardings: Short<Shardings>?,
        out_shardings: Short<Shardings>?,
    } -> (outputs: [ANY])
    regions(body)
    traits(ISOLATED, SINGLE_BLOCK)
    syntax "<$name>($tensors) $(in_shardings=$in_shardings)? $(out_shardings=$out_shardings)? \
            $BODY $attrs : $signature"
    ensures {
        body "`body` takes the operands' types, and returns the results'." => |op| {
            returns(*op)?;
            same_types("the body takes", &op.body().entry().arguments().types(), &op.tensors().types())?;
            same_types("the body returns", &op.body().entry().yielded().types(), &op.outputs().types())
        },
        shardings "A list of shardings has one that suits each value." => |op| {
            op.in_shardings().map_or(Ok(()), |shardings| suit(*op, shardings, op.tensors()))?;
            op.out_shardings().map_or(Ok(()), |shardings| suit(*op, shardings, op.outputs()))
        },
    }

    /// Ends the body of a computation.
    "sdy.return" Return(values: [ANY]) -> ()
    traits(TERMINATOR)
    syntax "$attrs $($values : $type(values))?"
    requires {
        parent "It stands directly inside a computation of `sdy`."
            => |op| inside(*op, &[ManualComputation::DEF, NamedComputation::DEF]),
    }
}

fn keeps_type(op: Op<'_>) -> Check {
    has_type(op.result(0), op.operand(0).ty())
}

fn returns(op: Op<'_>) -> Check {
    let ends = op.region(0).entry().terminator().is_some_and(Op::is::<Return>);
    require!(ends, "the body does not end in sdy.return")
}

/// `(%argument: type, ...) { ops }`
const BODY: Directive = Directive::new(parse_body, print_body);

fn parse_body<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let arguments = p.list::<_, 4>("(", ")", Parser::argument)?;
    p.region(draft, &arguments).map(drop)
}

fn print_body(op: Op<'_>, p: &mut Printer) {
    p.text("(");
    p.each(op.region(0).entry().arguments(), |p, argument| p.argument(argument));
    p.text(") ");
    p.region(op.region(0), RegionStyle::BODY);
}
