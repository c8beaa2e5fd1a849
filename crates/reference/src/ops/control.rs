//! Calls, branches and loops, and the ops that only pass values on.

use downhaul_dialects::downhaul::{Transfer, Watch};
use downhaul_dialects::func::{Call, Func};
use downhaul_dialects::stablehlo::*;
use downhaul_ir::Op;

use super::Rules;
use crate::elements::Elements;
use crate::fault::Outcome;
use crate::interpreter::Interpreter;
use crate::trace::Visit;
use crate::value::Value;

pub const RULES: Rules = rules! {
    Values Call => |op: Call, arguments, interpreter| call(*op, op.callee(), arguments, interpreter),
    Values Composite => |op: Composite, arguments, interpreter| {
        call(*op, op.decomposition(), arguments, interpreter)
    },
    Values AsyncStart => |op: AsyncStart, operands, interpreter: &mut Interpreter| {
        Ok(vec![Value::Tuple(interpreter.run(op.body(), operands)?.into())])
    },
    Values AsyncDone => |_: AsyncDone, operands: Vec<Value>, _| Ok(members(&operands[0])?.to_vec()),
    Values If => branch_if,
    Values Case => case,
    Values While => loop_while,
    Values OptimizationBarrier => |_: OptimizationBarrier, operands, _| Ok(operands),
    Values Transfer => |_: Transfer, operands, _| Ok(operands),
    Values Watch => |op: Watch, operands: Vec<Value>, interpreter: &mut Interpreter| {
        let shown = operands[0].tensor().map_or(Ok(()), |tensor| interpreter.show(op, tensor));
        shown.map(|()| Vec::new())
    },
    Values Tuple => |_: Tuple, members: Vec<Value>, _| Ok(vec![Value::Tuple(members.into())]),
    Values GetTupleElement => |op: GetTupleElement, operands: Vec<Value>, _| {
        Ok(vec![members(&operands[0])?[op.index() as usize].clone()])
    },
};

pub fn call(
    op: Op,
    name: &str,
    arguments: Vec<Value>,
    interpreter: &mut Interpreter,
) -> Outcome<Vec<Value>> {
    let callee = function(op, name)?;
    interpreter
        .inside(op, Visit::Call(name.into()), |interpreter| interpreter.call(callee, arguments))
}

pub fn function<'m>(user: Op<'m>, name: &str) -> Outcome<Func<'m>> {
    Ok(user
        .symbol(name)
        .and_then(Op::get)
        .ok_or_else(|| format!("there is no function @{name}"))?)
}

fn branch_if(op: If, operands: Vec<Value>, interpreter: &mut Interpreter) -> Outcome<Vec<Value>> {
    let is_true = interpreter.turn(integer(&operands)? as usize)? != 0;
    interpreter.run(if is_true { op.true_branch() } else { op.false_branch() }, Vec::new())
}

/// An index out of range selects the last branch.
fn case(op: Case, operands: Vec<Value>, interpreter: &mut Interpreter) -> Outcome<Vec<Value>> {
    let last = op.regions().len() - 1;
    let taken = usize::try_from(integer(&operands)?).map_or(last, |index| index.min(last));
    let taken = interpreter.turn(taken)?;
    interpreter.run(op.region(taken), Vec::new())
}

fn loop_while(
    op: While,
    mut carried: Vec<Value>,
    interpreter: &mut Interpreter,
) -> Outcome<Vec<Value>> {
    for iteration in 0u64.. {
        let run = |region, arguments, interpreter: &mut Interpreter| {
            interpreter.inside(*op, Visit::Trip(iteration), |inner| inner.run(region, arguments))
        };
        let goes_on = integer(&run(op.cond(), carried.clone(), interpreter)?)?;
        if interpreter.turn(goes_on as usize)? == 0 {
            break;
        }
        carried = run(op.body(), carried, interpreter)?;
    }
    Ok(carried)
}

/// The value of the first of `values`, which is a tensor of rank 0.
fn integer(values: &[Value]) -> Outcome<i128> {
    Ok(values[0].clone().into_tensor()?.get(0).int())
}

fn members(tuple: &Value) -> Outcome<&[Value]> {
    match tuple {
        Value::Tuple(members) => Ok(members),
        _ => Err("expected a tuple".into()),
    }
}
