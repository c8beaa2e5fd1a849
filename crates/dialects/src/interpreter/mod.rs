//! The `interpreter` dialect: what test programs ask of the reference interpreter itself.

use downhaul_ir::attr::{Str, SymbolRef};
use downhaul_ir::decl::one;
use downhaul_ir::{Dialect, Op, Type, Types, op, require};

use crate::func::Func;
use crate::rules::same_types;
use crate::stablehlo::ListOf;
use crate::stablehlo::types::{TENSOR, TENSOR_OR_TOKEN};

pub static DIALECT: Dialect =
    Dialect::new("interpreter", &[&[RunParallel::DEF, Print::DEF, Probe::DEF]]);

op! {
    /// Runs a grid of functions, replicas by partitions, as processes that can communicate. Each
    /// takes its share of the operands in row-major order, and the results are joined likewise.
    /// The functions in `infeed` supply, in order, what `stablehlo.infeed` reads.
    "interpreter.run_parallel" RunParallel(inputs: [TENSOR_OR_TOKEN]) {
        programs: ListOf<ListOf<SymbolRef>>,
        infeed: ListOf<SymbolRef> = Vec::new(),
    } -> (outputs: [TENSOR_OR_TOKEN])
    requires {
        grid "`programs` has rows of one length, and is not empty." => |op| {
            let lengths: Vec<usize> = op.programs().iter().map(Vec::len).collect();
            let is_grid = lengths.first().is_some_and(|&first| {
                first > 0 && lengths.iter().all(|&length| length == first)
            });
            require!(is_grid, "the rows have the lengths {lengths:?}")
        },
        infeed "Each function in `infeed` has no arguments." => |op| {
            let count = joined(*op, op.infeed(), Func::inputs)?.len();
            require!(count == 0, "they have {count} arguments")
        },
        operands "The operands have the types of the programs' arguments." => |op| {
            same_types("it passes", &op.inputs().types(), &joined(*op, op.programs().concat(), Func::inputs)?)
        },
    }
    ensures {
        results "The results have the types of the programs' results." => |op| {
            same_types("it expects", &op.outputs().types(), &joined(*op, op.programs().concat(), Func::outputs)?)
        },
    }

    /// Prints a summary of a tensor to standard error.
    "interpreter.print" Print(operand: TENSOR) -> ()
    syntax "$attrs $operand : $type(operand)"

    /// Records a tensor for `check.expect_serialized_eq`, and returns it.
    "interpreter.probe" Probe(operand: TENSOR) { probe_id: Str } -> (result: TENSOR)
    syntax "$operand, probe_id = $probe_id $attrs : $type(operand, result)"
    infer(|op| one(op.operand().ty()))
    ensures {
        types "The result has the operand's type."
            => |op| same_types("the result is", &[op.result().ty()], &[op.operand().ty()]),
    }
}

/// One side of the signatures of the named functions, end to end.
fn joined<'m>(
    op: Op<'m>,
    names: Vec<&str>,
    side: fn(Func<'m>) -> &'static [Type],
) -> Result<Types, String> {
    let mut types = Types::new();
    for name in names {
        let function = op.symbol(name).and_then(Op::get);
        types.extend_from_slice(side(function.ok_or(format!("there is no function @{name}"))?));
    }
    Ok(types)
}
