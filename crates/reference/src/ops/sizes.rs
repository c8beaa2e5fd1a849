//! Open sizes: binding their symbols, checking them, and making them data.

use downhaul_dialects::downhaul::{
    Expect, Measure, Pin, Relation, SizeValues, Stretch, with_sizes,
};
use downhaul_dialects::tensor::Cast;
use downhaul_ir::Extent;
use downhaul_tensor::Tensor;

use super::dynamic::gives;
use super::layout::broadcast_trailing;
use super::{Rules, Step, on_tensors};
use crate::elements::{Elements, dims, from_positions};
use crate::fault::Outcome;
use crate::interpreter::Interpreter;
use crate::value::Value;

pub const RULES: Rules = rules! {
    Stored SizeValues => |op: SizeValues, step: &Step| {
        let sizes = step.sizes(&op.extents())?;
        from_positions(step.result(), |position| sizes[position].into())
    },
    Stored Measure => measure,
    Stored Expect => expect,
    Stored Stretch => stretch,
    Values Cast => cast,
    Values Pin => pin,
};

fn measure(op: Measure, step: &mut Step) -> Outcome<Vec<Tensor>> {
    let size = step.operand(0).coordinate(0);
    if !(0..=Extent::MOST_SYMBOL).contains(&size) {
        let problem = if size < 0 { "is negative" } else { "would not fit in memory" };
        let message = format!("{} is {size}, a size that {problem}", op.what());
        return Err(op.error("size", message).into());
    }
    step.interpreter.symbols.bind(op.extent(), size, op.what());
    Ok(Vec::new())
}

fn expect(op: Expect, step: &Step) -> Outcome<Vec<Tensor>> {
    let symbols = &step.interpreter.symbols;
    let (left, right) = (symbols.value(op.left())?, symbols.value(op.right())?);
    let holds = match op.relation() {
        Relation::Equal => left == right,
        Relation::AtMost => left <= right,
        Relation::Stretches => left == 1 || left == right,
    };
    if holds {
        return Ok(Vec::new());
    }
    let message = with_sizes(op.message(), left.into(), right.into());
    Err(op.error("size", symbols.explain(&message, &[op.left(), op.right()])).into())
}

fn stretch(_: Stretch, step: &Step) -> Outcome<Tensor> {
    let (operand, to) = (step.operand(0), dims(step.result()));
    if operand.dims().iter().zip(&to).any(|(&own, &size)| own != 1 && own != size) {
        return Err(format!("{} does not stretch to {}", operand.ty(), step.result()).into());
    }
    broadcast_trailing(operand, &to)
}

fn cast(op: Cast, operands: Vec<Value>, interpreter: &mut Interpreter) -> Outcome<Vec<Value>> {
    if !op.dest().ty().is_sized() {
        return Ok(operands);
    }
    on_tensors(*op, operands, interpreter, false, &|step| {
        gives(step, step.operand(0).dims()).map(|()| step.operands.to_vec())
    })
}

fn pin(op: Pin, operands: Vec<Value>, interpreter: &mut Interpreter) -> Outcome<Vec<Value>> {
    let sizes = operands[0].clone().into_tensor()?.dims();
    let extents = op.operand().extents().iter().zip(op.result().extents());
    for (axis, ((&own, &symbol), size)) in extents.zip(sizes).enumerate() {
        if own == Extent::UNKNOWN {
            let what = format!("dimension {axis} of a value from a loop or a branch");
            interpreter.symbols.bind(symbol, size, &what);
        }
    }
    Ok(operands)
}
