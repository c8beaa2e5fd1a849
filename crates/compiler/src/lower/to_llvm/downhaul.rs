//! `downhaul-to-llvm`: tables of pointers, and calls into the runtime.

use downhaul_dialects::downhaul::{Buffer, Dispatch, Prefetch};
use downhaul_dialects::llvm;
use downhaul_ir::lower::{Conversion, Sweep};
use downhaul_ir::{Type, ValueId, Values, patterns};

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
    ]],
);

fn dispatch(op: Dispatch<'_>, operands: &[ValueId], cx: &mut Sweep<'_>) {
    let (context, table) = (operands[0], operands[1]);
    let (starts, memories) = operands[2..].split_at(op.shifts().len() / 3);
    let mut memories = Values::from_slice(memories);
    for ((&start, memory), shift) in starts.iter().zip(op.inputs()).zip(op.shifts().chunks(3)) {
        let ty = if memory.shape() == [4] { Type::I32 } else { Type::I64 };
        let start = llvm::Load::build(cx, start, ty);
        let start = resize(cx, start, Type::I64, true);
        let [first, last, step] =
            [0, shift[1], shift[2]].map(|it| constant(cx, it as u64, Type::I64));
        let start = llvm::SMax::build(cx, start, first);
        let start = llvm::SMin::build(cx, start, last);
        let (bytes, moved) = (llvm::Mul::build(cx, start, step), &mut memories[shift[0] as usize]);
        *moved = llvm::GEP::offset(cx, *moved, bytes, Type::I8);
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
    if let Some(routine) = op.routine() {
        let own = advance(cx, table, (op.inputs().len() - starts.len()) as i64, llvm::ptr());
        let arguments = [context, number(cx, routine), table, kernel(cx), own];
        let status = libc::call(cx, "downhaul_routine", &arguments, Some(Type::I32));
        if let Some(status) = status.filter(|_| op.may_fail()) {
            return_unless_zero(cx, status);
        }
    } else if let Some(grain) = op.grain() {
        let arguments = [context, kernel(cx), table, number(cx, items), number(cx, grain)];
        libc::call(cx, "downhaul_parallel", &arguments, None);
    } else {
        let arguments = [table, number(cx, 0), number(cx, items)];
        llvm::Call::direct(cx, op.kernel().unwrap_or_default(), &arguments, None);
    }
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
