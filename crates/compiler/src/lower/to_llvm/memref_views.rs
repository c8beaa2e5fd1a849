//! The part of `memref-to-llvm` that only computes addresses, sizes and strides.

use downhaul_dialects::llvm::{self, ICmpPredicate};
use downhaul_dialects::memref::{self, groups, mixed, window};
use downhaul_ir::lower::{Lowered, Pattern, Sweep};
use downhaul_ir::{DYNAMIC, Op, Type, Values, patterns};

use super::buffer::{Buffer, MOST_AXES};
use super::number::{Number, Numbers};
use super::{libc, resize};

pub const PATTERNS: &[Pattern] = patterns![
    memref::Cast => |op, _, cx| view(*op, cx, |source, _| Ok(source)),
    memref::MemorySpaceCast => |_, operands, _| operands[0],
    memref::AssumeAlignment => |_, operands, _| operands[0],
    memref::DistinctObjects => |_, operands, _| Values::from_slice(operands),
    memref::SubView => |op, _, cx| view(*op, cx, |source, cx| Ok(part(op, source, cx))),
    memref::ReinterpretCast => |op, _, cx| view(*op, cx, |source, cx| {
        let [offset, sizes, strides] = window::lists(*op).map(|(known, rest)| Number::mixed(cx, known, rest));
        let back = source.offset.times(Number::Known(-1), cx);
        let distance = offset[0].plus(back, cx);
        Ok(Buffer { start: source.step(distance, cx), sizes, strides, offset: offset[0], ..source })
    }),
    memref::ExpandShape => |op, _, cx| view(*op, cx, |source, cx| Ok(expanded(op, source, cx))),
    memref::CollapseShape => |op, _, cx| view(*op, cx, |source, cx| Ok(collapsed(op, source, cx))),
    memref::Reshape => |op, _, cx| view(*op, cx, |source, cx| reshaped(op, source, cx)),
    memref::Transpose => |op, _, cx| view(*op, cx, |source, _| {
        let order = op.permutation().picked().expect("the op is verified");
        let [sizes, strides] = [&source.sizes, &source.strides].map(|list| order.iter().map(|&axis| list[axis]).collect());
        Ok(Buffer { sizes, strides, ..source })
    }),
    memref::View => |op, operands, cx| view(*op, cx, |source, cx| {
        let start = source.step(Number::of(cx, operands[1]), cx);
        let sizes = Number::mixed(cx, op.result().shape(), op.sizes());
        Ok(Buffer::new(start, cx.convert(op.result().ty().element())?, sizes, cx))
    }),
    memref::ExtractStridedMetadata => |op, _, cx| Buffer::of(op.source(), cx).map(|source| {
        let (base, numbers) = (source.base(cx), [source.offset].into_iter().chain(source.sizes).chain(source.strides));
        Values::from_iter([base].into_iter().chain(numbers.map(|number| number.value(cx))))
    }),
    memref::ExtractAlignedPointer => |op, _, cx| Buffer::of(op.source(), cx).map(|source| {
        let base = source.base(cx);
        llvm::PtrToInt::build(cx, base, Type::I64)
    }),
];

/// The result of an op, given what it makes of its first operand.
fn view(
    op: Op<'_>,
    cx: &mut Sweep<'_>,
    make: impl FnOnce(Buffer, &mut Sweep<'_>) -> Lowered<Buffer>,
) -> Lowered {
    make(Buffer::of(op.operand(0), cx)?, cx)?.pack(op.result(0).ty(), cx)
}

fn part(op: memref::SubView<'_>, source: Buffer, cx: &mut Sweep<'_>) -> Buffer {
    let [offsets, sizes, steps] =
        window::lists(*op).map(|(known, rest)| Number::mixed(cx, known, rest));
    let (axes, distance) =
        (op.kept_axes().expect("the op is verified"), Number::dot(&offsets, &source.strides, cx));
    Buffer {
        start: source.step(distance, cx),
        sizes: axes.iter().map(|&axis| sizes[axis]).collect(),
        strides: axes.iter().map(|&axis| source.strides[axis].times(steps[axis], cx)).collect(),
        offset: source.offset.plus(distance, cx),
        ..source
    }
}

fn expanded(op: memref::ExpandShape<'_>, source: Buffer, cx: &mut Sweep<'_>) -> Buffer {
    let (known, rest) = mixed::of(*op, "static_output_shape", "output_shape");
    let sizes = Number::mixed(cx, known, rest);
    let mut strides = Numbers::from_elem(Number::Known(1), sizes.len());
    for (group, &last) in groups::ranges(op.reassociation()).zip(&source.strides) {
        strides[group.end - 1] = last;
        for axis in group.skip(1).rev() {
            strides[axis - 1] = strides[axis].times(sizes[axis], cx);
        }
    }
    Buffer { sizes, strides, ..source }
}

/// A group has the stride of its last dimension whose size is not 1.
fn collapsed(op: memref::CollapseShape<'_>, source: Buffer, cx: &mut Sweep<'_>) -> Buffer {
    let (mut sizes, mut strides) = (Numbers::new(), Numbers::new());
    for group in groups::ranges(op.reassociation()) {
        sizes.push(
            group.clone().fold(Number::Known(1), |size, axis| size.times(source.sizes[axis], cx)),
        );
        let last = group.clone().skip(1).fold(source.strides[group.start], |outer, axis| {
            match source.sizes[axis] {
                Number::Known(1) => outer,
                Number::Known(_) => source.strides[axis],
                size => choose(
                    cx,
                    ICmpPredicate::Eq,
                    [size, Number::Known(1), outer, source.strides[axis]],
                ),
            }
        });
        strides.push(last);
    }
    Buffer { sizes, strides, ..source }
}

fn reshaped(op: memref::Reshape<'_>, source: Buffer, cx: &mut Sweep<'_>) -> Lowered<Buffer> {
    let (shape, to) = (Buffer::of(op.shape(), cx)?, op.result().ty());
    let (rank, one) = (shape.sizes[0], Number::Known(1));
    let declared = if to.is_memref() { to.shape() } else { &[DYNAMIC; MOST_AXES] };
    let mut spare = None;
    if !to.is_memref() {
        let [rank, most] = [rank, Number::Known(MOST_AXES as i64)].map(|number| number.value(cx));
        let fits = llvm::ICmp::build(cx, rank, most, ICmpPredicate::Sle);
        libc::abort_unless(cx, fits, &format!("memref.reshape: more than {MOST_AXES} dimensions"));
        // The sizes past the rank are read from here.
        spare = Some(cx.at_entry(|cx| {
            let (count, size) = (one.value(cx), super::constant(cx, 1, shape.element));
            let slot = llvm::Alloca::build(cx, count, shape.element);
            llvm::Store::build(cx, size, slot);
            slot
        }));
    }
    let size = |(&size, axis): (&i64, i64)| {
        if size != DYNAMIC {
            return Number::Known(size);
        }
        let mut address = shape.address(&[Number::Known(axis)], cx);
        if let Some(spare) = spare {
            let places = [Number::Known(axis), rank, Number::Value(address), Number::Value(spare)];
            address = choose(cx, ICmpPredicate::Slt, places).value(cx);
        }
        let size = llvm::Load::build(cx, address, shape.element);
        Number::Value(resize(cx, size, Type::I64, true))
    };
    let sizes = declared.iter().zip(0..).map(size).collect();
    Ok(Buffer { rank, ..Buffer::new(source.start, source.element, sizes, cx) })
}

/// `if a predicate b { then } else { otherwise }`
fn choose(cx: &mut Sweep<'_>, predicate: ICmpPredicate, numbers: [Number; 4]) -> Number {
    let [a, b, then, otherwise] = numbers.map(|number| number.value(cx));
    let holds = llvm::ICmp::build(cx, a, b, predicate);
    Number::Value(llvm::Select::build(cx, holds, then, otherwise))
}
