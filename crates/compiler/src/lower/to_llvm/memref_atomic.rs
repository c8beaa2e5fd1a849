//! The part of `memref-to-llvm` that updates an element atomically.

use downhaul_dialects::llvm::{self, AtomicOrdering};
use downhaul_dialects::memref::{self, Update};
use downhaul_ir::lower::{Lowered, Pattern, Sweep};
use downhaul_ir::{Type, Value, ValueId, ValueList, patterns};

use super::buffer::Buffer;
use super::computable;
use super::number::Number;
use crate::lower::with_parent;
use crate::scalars::{cast, direct};

pub const PATTERNS: &[Pattern] = patterns![
    memref::AtomicRMW => update,
    memref::GenericAtomicRMW => |op, _, cx| {
        let place = place(op.memref(), op.indices(), cx)?;
        retry(cx, place, |cx, old| Ok(cx.inline_block(op.body().entry(), &[old])?[0]))
    },
    memref::AtomicYield => |_, _, _| with_parent(),
];

/// The address of the element, and its type.
fn place(
    memref: Value<'_>,
    indices: ValueList<'_>,
    cx: &mut Sweep<'_>,
) -> Lowered<(ValueId, Type)> {
    let buffer = Buffer::of(memref, cx)?;
    if !buffer.element.bits().is_some_and(|bits| bits >= 8 && bits.is_power_of_two()) {
        return Err(format!("{} cannot be updated atomically", memref.ty().element()).into());
    }
    Ok((buffer.address(&Number::all(cx, &cx.get_all(indices)), cx), buffer.element))
}

fn update(op: memref::AtomicRMW<'_>, operands: &[ValueId], cx: &mut Sweep<'_>) -> Lowered {
    computable(*op)?;
    let (place, value) = (place(op.memref(), op.indices(), cx)?, operands[0]);
    let combine = match op.kind() {
        Update::MaximumF => llvm::Maximum::DEF,
        Update::MinimumF => llvm::Minimum::DEF,
        Update::MulF => llvm::FMul::DEF,
        Update::MulI => llvm::Mul::DEF,
        kind => {
            let update = match kind {
                Update::AddF => llvm::Update::FAdd,
                Update::AddI => llvm::Update::Add,
                Update::AndI => llvm::Update::And,
                Update::OrI => llvm::Update::Or,
                Update::XOrI => llvm::Update::Xor,
                Update::MaxNumF => llvm::Update::FMax,
                Update::MinNumF => llvm::Update::FMin,
                Update::MaxS => llvm::Update::Max,
                Update::MaxU => llvm::Update::UMax,
                Update::MinS => llvm::Update::Min,
                Update::MinU => llvm::Update::UMin,
                _ => llvm::Update::Xchg,
            };
            return Ok(llvm::AtomicRMW::build(cx, place.0, value, update, AtomicOrdering::AcqRel));
        }
    };
    retry(cx, place, |cx, old| Ok(direct(cx, combine, &[old, value])))
}

/// Computes the new element from the old one until no other thread has come between.
fn retry(
    cx: &mut Sweep<'_>,
    (address, element): (ValueId, Type),
    compute: impl FnOnce(&mut Sweep<'_>, ValueId) -> Lowered,
) -> Lowered {
    let bits = Type::int(element.bits().unwrap_or(0));
    let (again, done) = (cx.new_block(&[bits]), cx.new_block(&[]));
    let guess = llvm::Load::build(cx, address, bits);
    llvm::Br::build(cx, &[guess], again);
    cx.enter(again);
    let expected = cx.arguments(again)[0];
    let old = cast(cx, llvm::Bitcast::DEF, expected, element);
    let new = compute(cx, old)?;
    let new = cast(cx, llvm::Bitcast::DEF, new, bits);
    let outcome = llvm::CmpXchg::build(
        cx,
        address,
        expected,
        new,
        AtomicOrdering::AcqRel,
        AtomicOrdering::Monotonic,
    );
    let [found, is_written] = [0, 1].map(|field| llvm::ExtractValue::build(cx, outcome, &[field]));
    llvm::CondBr::build(cx, is_written, &[], &[found], done, again);
    cx.enter(done);
    Ok(old)
}
