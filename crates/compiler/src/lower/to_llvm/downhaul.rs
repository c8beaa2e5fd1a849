//! `downhaul-to-llvm`: tables of pointers, and calls into the runtime. What the runtime is
//! told besides the code, which is the [`Manifest`](crate::Manifest), leaves no trace.

use downhaul_dialects::downhaul::{
    Buffer, Checkpoint, Dispatch, Enter, Expect, Part, Poll, Prefetch, Section, Table,
};
use downhaul_dialects::llvm;
use downhaul_dialects::routine::{self, Signature};
use downhaul_ir::lower::{Conversion, Lowered, Sweep};
use downhaul_ir::{Extent, Op, Type, ValueId, Values, patterns};

use super::{constant, libc, resize};
use crate::manifest::table_of;
use crate::routines;

pub static CONVERSION: Conversion = super::conversion(
    "downhaul-to-llvm",
    &[patterns![
        Buffer => |op, operands, cx| {
            let slot = advance(cx, operands[0], op.slot(), llvm::ptr());
            let start = llvm::Load::build(cx, slot, llvm::ptr());
            advance(cx, start, op.offset().unwrap_or(0), Type::I8)
        },
        Part => |op, operands, cx| advance(cx, operands[0], op.offset(), Type::I8),
        Prefetch => |op, operands, cx| {
            // For reading, into every level of the data cache.
            let address = llvm::GEP::offset(cx, operands[0], operands[1], op.memory().ty().element());
            llvm::Prefetch::build(cx, address, 0, 3, 1)
        },
        Dispatch => dispatch,
        Enter => |op, operands, cx| {
            let arguments = [operands[0], constant(cx, op.number() as u64, Type::I64)];
            let status = libc::call(cx, "downhaul_section", &arguments, Some(Type::I32));
            status.into_iter().for_each(|status| return_unless_zero(cx, status))
        },
        Poll => |_, operands, cx| {
            let address = llvm::Load::build(cx, operands[0], llvm::ptr());
            let flag = llvm::Load::build(cx, address, Type::I8);
            return_unless_zero(cx, flag)
        },
        Section => |_, _, _| (),
        Expect => expect,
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
    let groups = [op.inputs(), op.outputs(), op.arguments(), op.kernel_outputs(), op.sizes()];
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
        let [first, last, stride] =
            [size(op, Extent::ZERO, cx)?, size(op, slice.last, cx)?, size(op, slice.stride, cx)?];
        let start = llvm::SMax::build(cx, start, first);
        let start = llvm::SMin::build(cx, start, last);
        let elements = llvm::Mul::build(cx, start, stride);
        let element = Type::int(8 * moved.element_bytes() as u32);
        memories[input] = llvm::GEP::offset(cx, memories[input], elements, element);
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
    let items = op.items().unwrap_or(Extent::ONE);
    if op.routine().is_some() {
        let routine = op.number().ok_or("it lacks the `number` that the stage `generate` gives")?;
        let own = advance(cx, table, (op.inputs().len() + op.outputs().len()) as i64, llvm::ptr());
        let arguments = [context, number(cx, routine), table, kernel(cx), own];
        let status = libc::call(cx, "downhaul_routine", &arguments, Some(Type::I32));
        let may_fail = |routine: Op<'_>| {
            routine.is::<routine::Call>() || (!op.sizes().is_empty() && routines::is_open(routine))
        };
        if let Some(status) = status.filter(|_| definition.is_some_and(may_fail)) {
            return_unless_zero(cx, status);
        }
    } else if let Some(grain) = op.grain() {
        let arguments = [context, kernel(cx), table, size(op, items, cx)?, size(op, grain, cx)?];
        libc::call(cx, "downhaul_parallel", &arguments, None);
    } else {
        let arguments = [table, number(cx, 0), size(op, items, cx)?];
        llvm::Call::direct(cx, op.kernel().unwrap_or_default(), &arguments, None);
    }
    Ok(())
}

fn expect(op: Expect<'_>, _: &[ValueId], _: &mut Sweep<'_>) -> Lowered<()> {
    match op.parent().is_some_and(Op::is::<Section>) {
        true => Ok(()),
        false => Err("only a `downhaul.section` can make this check".into()),
    }
}

/// A size of a dispatch. One that is open comes from the table of sizes.
fn size(op: Dispatch<'_>, size: Extent, cx: &mut Sweep<'_>) -> Lowered<ValueId> {
    if let Some(number) = size.known() {
        return Ok(constant(cx, number as u64, Type::I64));
    }
    let position =
        table_of(op.module).and_then(|table| table.sizes().iter().position(|&own| own == size));
    let (sizes, position) =
        op.sizes().first().zip(position).ok_or("no table has one of its sizes")?;
    let sizes = cx.get(sizes);
    let address = advance(cx, sizes, position as i64, Type::I64);
    Ok(llvm::Load::build(cx, address, Type::I64))
}

fn return_unless_zero(cx: &mut Sweep<'_>, status: ValueId) {
    let (failure, rest) = (cx.new_block(&[]), cx.new_block(&[]));
    let ty = cx.ty(status);
    let zero = constant(cx, 0, ty);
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
