//! `downhaul-to-llvm`: tables of pointers, and calls into the runtime. What the runtime is
//! told besides the code, which is the [`Manifest`](crate::Manifest), leaves no trace.

use downhaul_dialects::downhaul::{Buffer, Checkpoint, Dispatch, Prefetch, Table};
use downhaul_dialects::llvm;
use downhaul_dialects::routine::{self, Signature};
use downhaul_ir::lower::{Conversion, Lowered, Sweep};
use downhaul_ir::{Op, Type, ValueId, Values, patterns};

use super::{constant, libc, resize};

pub static CONVERSION: Conversion = super::conversion(
    "downhaul-to-llvm",
    &[patterns![
        Buffer => |op, operands, cx| {
            let slot = advance(cx, operands[0], op.slot(), llvm::ptr());
            let start = llvm::Load::build(cx, slot, llvm::ptr());
            advance(cx, start, op.offset().unwrap_or(0), Type::I8)
        },
        Prefetch => |op, operands, cx| {
            // For reading, into every level of the data cache.
            let address = llvm::GEP::offset(cx, operands[0], operands[1], op.memory().ty().element());
            llvm::Prefetch::build(cx, address, 0, 3, 1)
        },
        Dispatch => dispatch,
        Checkpoint => |_, _, _| (),
        Table => |_, _, _| (),
        routine::Contract => |_, _, _| (),
        routine::Pack => |_, _, _| (),
        routine::Pipeline => |_, _, _| (),
        routine::Argsort => |_, _, _| (),
        routine::SortBy => |_, _, _| (),
        routine::Fourier => |_, _, _| (),
        routine::Copy => |_, _, _| (),
        routine::Fill => |_, _, _| (),
        routine::Lap => |_, _, _| (),
        routine::Call => |_, _, _| (),
    ]],
);

fn dispatch(op: Dispatch<'_>, operands: &[ValueId], cx: &mut Sweep<'_>) -> Lowered<()> {
    let (context, table) = (operands[0], operands[1]);
    let definition = op.routine().and_then(|name| op.symbol(name));
    let groups = [op.inputs(), op.outputs(), op.arguments(), op.kernel_outputs()];
    let mut memories: Values = groups.into_iter().flat_map(|group| cx.get_all(group)).collect();
    for (memory, slice) in op.starts().iter().zip(op.slices()) {
        let input = slice.input as usize;
        let moved = definition
            .and_then(Signature::of)
            .and_then(|signature| signature.inputs.get(input).copied());
        let moved = moved.filter(|_| input < op.inputs().len()).ok_or("a slice moves no input")?;
        let (ty, start) =
            (if memory.shape() == [4] { Type::I32 } else { Type::I64 }, cx.get(memory));
        let start = llvm::Load::build(cx, start, ty);
        let start = resize(cx, start, Type::I64, true);
        let [first, last, step] = [0, slice.last, slice.stride.wrapping_mul(moved.element_bytes())]
            .map(|number| constant(cx, number as u64, Type::I64));
        let start = llvm::SMax::build(cx, start, first);
        let start = llvm::SMin::build(cx, start, last);
        let bytes = llvm::Mul::build(cx, start, step);
        memories[input] = llvm::GEP::offset(cx, memories[input], bytes, Type::I8);
    }
    for (&memory, position) in memories.iter().zip(0..) {
        let slot = advance(cx, table, position, llvm::ptr());
        llvm::Store::build(cx, memory, slot);
    }
    let kernel = |cx: &mut Sweep<'_>| match op.kernel() {
        Some(name) => llvm::AddressOf::build(cx, name),
        None => llvm::Zero::build(cx, llvm::ptr()),
    };
    let number = |cx: &mut Sweep<'_>, value: i64| constant(cx, value as u64, Type::I64);
    let items = op.items().unwrap_or(1);
    if op.routine().is_some() {
        let routine = op.number().ok_or("it lacks the `number` that the stage `generate` gives")?;
        let own = advance(cx, table, (op.inputs().len() + op.outputs().len()) as i64, llvm::ptr());
        let arguments = [context, number(cx, routine), table, kernel(cx), own];
        let status = libc::call(cx, "downhaul_routine", &arguments, Some(Type::I32));
        if let Some(status) = status.filter(|_| definition.is_some_and(Op::is::<routine::Call>)) {
            return_unless_zero(cx, status);
        }
    } else if let Some(grain) = op.grain() {
        let arguments = [context, kernel(cx), table, number(cx, items), number(cx, grain)];
        libc::call(cx, "downhaul_parallel", &arguments, None);
    } else {
        let arguments = [table, number(cx, 0), number(cx, items)];
        llvm::Call::direct(cx, op.kernel().unwrap_or_default(), &arguments, None);
    }
    Ok(())
}

fn return_unless_zero(cx: &mut Sweep<'_>, status: ValueId) {
    let (failure, rest) = (cx.new_block(&[]), cx.new_block(&[]));
    let zero = constant(cx, 0, Type::I32);
    let is_zero = llvm::ICmp::build(cx, status, zero, llvm::ICmpPredicate::Eq);
    llvm::CondBr::build(cx, is_zero, &[], &[], rest, failure);
    cx.enter(failure);
    llvm::Return::build(cx, None);
    cx.enter(rest);
}

/// The address `count` elements further on.
fn advance(cx: &mut Sweep<'_>, pointer: ValueId, count: i64, element: Type) -> ValueId {
    if count == 0 {
        return pointer;
    }
    let count = constant(cx, count as u64, Type::I64);
    llvm::GEP::offset(cx, pointer, count, element)
}
