//! The part of `vector-to-llvm` that moves windows of any dimensions, under masks.
//!
//! A window whose rows lie in memory as they do in the vector goes row by row, and any other by a
//! gather or a scatter.

use downhaul_dialects::llvm;
use downhaul_dialects::vector::{self, Transfer};
use downhaul_ir::attr::{AttrKind, I64};
use downhaul_ir::lower::{Lowered, Pattern, Sweep};
use downhaul_ir::{Op, Shape, Type, Value, ValueId, ValueList, patterns};

use super::buffer::{Buffer, size_of};
use super::number::{Number, Numbers};
use super::vector_memory::stored;
use super::{constant, lanes, resize};

pub const PATTERNS: &[Pattern] = patterns![
    vector::TransferRead => |op, _, cx| read(*op, None, cx),
    vector::TransferWrite => |op, _, cx| write(*op, None, cx),
];

pub fn read(op: Op<'_>, mask: Option<ValueId>, cx: &mut Sweep<'_>) -> Lowered {
    let ty = cx.convert(op.result(0).ty())?;
    let (window, padding) = (Window::transferred(op, mask, cx)?, cx.get(op.operand_group(2).at(0)));
    let padding = match cx.ty(padding).shape() {
        &[count] => lanes::pick(cx, padding, (0..ty.shape()[0]).map(|lane| lane % count)),
        _ => lanes::repeat(cx, padding, ty),
    };
    window.read(padding, cx)
}

pub fn write(op: Op<'_>, mask: Option<ValueId>, cx: &mut Sweep<'_>) -> Lowered<()> {
    Window::transferred(op, mask, cx)?.write(cx.get(op.operand(0)), cx)
}

pub struct Window {
    buffer: Buffer,
    first: Numbers,
    shape: Shape,
    /// The buffer's stride for each dimension that its elements lack.
    strides: Numbers,
    mask: Option<ValueId>,
}

impl Window {
    /// The window that runs along the buffer's last dimensions, wherever `mask` is set.
    pub fn masked(
        base: Value<'_>,
        indices: ValueList<'_>,
        mask: Value<'_>,
        cx: &mut Sweep<'_>,
    ) -> Lowered<Self> {
        let buffer = Buffer::of(base, cx)?;
        let skipped = base.rank().checked_sub(mask.rank()).filter(|_| !buffer.element.is_vector());
        let strides = buffer.strides
            [skipped.ok_or("the vector has more dimensions than the memref")?..]
            .into();
        let first = Number::all(cx, &cx.get_all(indices));
        Ok(Self { buffer, first, shape: mask.shape().into(), strides, mask: Some(cx.get(mask)) })
    }

    fn transferred(op: Op<'_>, outer_mask: Option<ValueId>, cx: &mut Sweep<'_>) -> Lowered<Self> {
        let transfer = Transfer::of(op);
        let (held, shape) = (transfer.base.ty().element(), transfer.vector.shape());
        if held.element() != transfer.vector.element() || !shape.ends_with(held.shape()) {
            return Err(format!("{} is not made of {held}", transfer.vector).into());
        }
        let (buffer, first) =
            (Buffer::of(transfer.base, cx)?, Number::all(cx, &cx.get_all(transfer.indices)));
        let mask_axes = transfer.mask_axes();
        let mask_shape = Shape::from_iter(mask_axes.iter().map(|&axis| shape[axis]));
        let given = transfer.mask.map(|mask| cx.get(mask));
        let given = lanes::both(cx, given, outer_mask).map(|mask| {
            let lane = |at: Shape| lanes::lane(&mask_shape, mask_axes.iter().map(|&axis| at[axis]));
            lanes::pick(cx, mask, lanes::positions(shape).map(lane))
        });
        let open = transfer.axes().enumerate().filter(|&(axis, _)| !transfer.is_in_bounds(axis));
        let room = open.filter_map(|(axis, of)| {
            let used = first[of?].times(Number::Known(-1), cx);
            Some((axis, buffer.sizes[of?].plus(used, cx)))
        });
        let room = Vec::from_iter(room);
        let within = lanes::below(cx, shape, &room);
        let strides = transfer
            .axes()
            .map(|of| of.map_or(Number::Known(0), |of| buffer.strides[of]))
            .collect();
        Ok(Self {
            buffer,
            first,
            shape: shape.into(),
            strides,
            mask: lanes::both(cx, given, within),
        })
    }

    /// The lanes that the mask leaves out are those of `padding`.
    pub fn read(&self, padding: ValueId, cx: &mut Sweep<'_>) -> Lowered {
        let ty = cx.ty(padding);
        let rows = self.each_piece(padding, cx, |cx, address, mask, rest, alignment| {
            let stored = cx.ty(rest);
            match mask {
                Some(mask) if cx.ty(address).is_vector() => {
                    llvm::MaskedGather::build(cx, address, mask, Some(rest), alignment, stored)
                }
                Some(mask) => {
                    llvm::MaskedLoad::build(cx, address, mask, Some(rest), alignment, stored)
                }
                None => cx.create_value(
                    llvm::Load::state(address, stored)
                        .with_attr("alignment", I64::write(alignment)),
                ),
            }
        })?;
        let whole = lanes::concatenate(cx, &rows);
        Ok(resize(cx, whole, ty, false))
    }

    pub fn write(&self, value: ValueId, cx: &mut Sweep<'_>) -> Lowered<()> {
        let written = self.each_piece(value, cx, |cx, address, mask, data, alignment| match mask {
            Some(mask) if cx.ty(address).is_vector() => {
                llvm::MaskedScatter::build(cx, data, address, mask, alignment)
            }
            Some(mask) => llvm::MaskedStore::build(cx, data, address, mask, alignment),
            None => cx.create(
                llvm::Store::state(data, address).with_attr("alignment", I64::write(alignment)),
            ),
        });
        written.map(drop)
    }

    /// Gives `access` the address or addresses of each piece, its mask, its lanes of `data` as
    /// memory holds them, and its alignment.
    fn each_piece<T>(
        &self,
        data: ValueId,
        cx: &mut Sweep<'_>,
        access: impl Fn(&mut Sweep<'_>, ValueId, Option<ValueId>, ValueId, i64) -> T,
    ) -> Lowered<Vec<T>> {
        let (held, total) = (self.buffer.element, lanes::count(cx, data));
        let alignment = size_of(held.element())?;
        let data =
            if held.is_vector() { data } else { resize(cx, data, stored(total, held)?, false) };
        let origin = Buffer { start: self.buffer.address(&self.first, cx), ..self.buffer.clone() };
        let leading = match self.strides.split_last() {
            _ if held.is_vector() => &self.strides[..],
            Some((Number::Known(1), leading)) => leading,
            None => &[],
            Some(_) => {
                let addresses = self.addresses(origin.start, cx);
                let mask =
                    self.mask.unwrap_or_else(|| constant(cx, 1, Type::vector(&[total], Type::I1)));
                return Ok(vec![access(cx, addresses, Some(mask), data, alignment)]);
            }
        };
        let (rows, length) =
            (&self.shape[..leading.len()], self.shape[leading.len()..].iter().product::<i64>());
        if self.mask.is_some() && held.is_vector() && stored(length, held.element())? != held {
            return Err(format!("a {held} in memory cannot be masked").into());
        }
        let row = |(at, row): (Shape, i64)| {
            let distance =
                Number::dot(&Numbers::from_iter(at.into_iter().map(Number::Known)), leading, cx);
            let (address, own) = (origin.step(distance, cx), row * length..(row + 1) * length);
            let (mask, data) = (
                self.mask.map(|mask| lanes::pick(cx, mask, own.clone())),
                lanes::pick(cx, data, own),
            );
            access(cx, address, mask, data, alignment)
        };
        Ok(lanes::positions(rows).zip(0..).map(row).collect())
    }

    /// The address of each lane.
    fn addresses(&self, origin: ValueId, cx: &mut Sweep<'_>) -> ValueId {
        self.strides.iter().enumerate().fold(origin, |so_far, (axis, stride)| {
            let (indices, stride) = (lanes::indices(cx, &self.shape, axis), stride.value(cx));
            let ty = cx.ty(indices);
            let strides = lanes::repeat(cx, stride, ty);
            let distances = llvm::Mul::build(cx, indices, strides);
            llvm::GEP::offset(cx, so_far, distances, self.buffer.element)
        })
    }
}
