//! The part of `vector-to-llvm` that reads and writes memory.
//!
//! An access assumes only its element's alignment. LLVM packs the lanes of a vector such as
//! `vector<8xi1>` into bits, whereas a memref gives each element whole bytes, so those are widened.

use downhaul_dialects::{llvm, vector};
use downhaul_ir::attr::{AttrKind, I64};
use downhaul_ir::lower::{Lowered, Pattern, Sweep};
use downhaul_ir::{Op, OpState, Type, Value, ValueId, ValueList, patterns};

use super::buffer::{Buffer, size_of};
use super::memref::{declared_alignment, with_hints};
use super::number::{Number, Numbers};
use super::vector_transfer::Window;
use super::{lanes, resize};

pub const PATTERNS: &[Pattern] = patterns![
    vector::Load => |op, _, cx| load(op, cx),
    vector::Store => |op, _, cx| store(op, cx),
    vector::MaskedLoad => |op, _, cx| {
        if op.result().rank() > 1 {
            return Window::masked(op.base(), op.indices(), op.mask(), cx)?.read(cx.get(op.pass_thru()), cx);
        }
        let Masked { address, mask, data, alignment, stored, ty } =
            Masked::new(*op, None, cx)?;
        let read = llvm::MaskedLoad::build(cx, address, mask, Some(data), alignment, stored);
        Ok(resize(cx, read, ty, false))
    },
    vector::MaskedStore => |op, _, cx| {
        if op.value().rank() > 1 {
            return Window::masked(op.base(), op.indices(), op.mask(), cx)?.write(cx.get(op.value()), cx);
        }
        let Masked { address, mask, data, alignment, .. } = Masked::new(*op, None, cx)?;
        llvm::MaskedStore::build(cx, data, address, mask, alignment);
        Ok(())
    },
    vector::ExpandLoad => |op, _, cx| Masked::new(*op, None, cx).map(|masked| {
        let read = llvm::ExpandLoad::build(cx, masked.address, masked.mask, masked.data);
        resize(cx, read, masked.ty, false)
    }),
    vector::CompressStore => |op, _, cx| Masked::new(*op, None, cx).map(|masked| {
        llvm::CompressStore::build(cx, masked.data, masked.address, masked.mask)
    }),
    vector::TypeCast => |op, operands, cx| {
        for memref in [op.memref().ty(), op.result().ty()].into_iter().filter(|it| it.element().is_vector()) {
            let held = cx.convert(memref.element())?;
            let is_unpadded = memref.rank() == 0 || size_of(held)? == held.shape()[0] * size_of(held.element())?;
            if !is_unpadded || stored(held.shape()[0], held.element())? != held {
                return Err(format!("the lanes in {memref} do not lie as scalars do").into());
            }
        }
        Lowered::Ok(operands[0])
    },
    vector::Gather => |op, _, cx| gather(op, None, cx),
    vector::Scatter => |op, _, cx| Masked::new(*op, Some(op.offsets()), cx).map(|masked| {
        llvm::MaskedScatter::build(cx, masked.data, masked.address, masked.mask, masked.alignment)
    }),
];

pub fn gather(op: vector::Gather<'_>, outer_mask: Option<ValueId>, cx: &mut Sweep<'_>) -> Lowered {
    let Masked { address, mask, data, alignment, stored, ty } =
        Masked::new(*op, Some(op.offsets()), cx)?;
    let mask = lanes::both(cx, Some(mask), outer_mask).unwrap_or(mask);
    let read = llvm::MaskedGather::build(cx, address, mask, Some(data), alignment, stored);
    Ok(resize(cx, read, ty, false))
}

fn load(op: vector::Load<'_>, cx: &mut Sweep<'_>) -> Lowered {
    let ty = cx.convert(op.result().ty())?;
    let Rows { addresses, stored, alignment } =
        Rows::new(op.base(), op.indices(), op.result(), cx)?;
    let states = addresses
        .iter()
        .enumerate()
        .map(|(row, &address)| Rows::hint(*op, row, llvm::Load::state(address, stored), alignment));
    let rows: Vec<ValueId> = states.map(|state| cx.create_value(state)).collect();
    let whole = lanes::concatenate(cx, &rows);
    Ok(resize(cx, whole, ty, false))
}

fn store(op: vector::Store<'_>, cx: &mut Sweep<'_>) -> Lowered<()> {
    let Rows { addresses, stored, alignment } = Rows::new(op.base(), op.indices(), op.value(), cx)?;
    let (value, length) = (cx.get(op.value()), stored.shape()[0]);
    for (row, address) in addresses.into_iter().enumerate() {
        let first = row as i64 * length;
        let data = lanes::pick(cx, value, first..first + length);
        let data = resize(cx, data, stored, false);
        cx.create(Rows::hint(*op, row, llvm::Store::state(data, address), alignment));
    }
    Ok(())
}

/// The contiguous pieces of an access.
struct Rows {
    addresses: Vec<ValueId>,
    /// The type of each piece in memory.
    stored: Type,
    alignment: i64,
}

impl Rows {
    fn new(
        base: Value<'_>,
        indices: ValueList<'_>,
        vector: Value<'_>,
        cx: &mut Sweep<'_>,
    ) -> Lowered<Self> {
        let (buffer, first) = (Buffer::of(base, cx)?, Number::all(cx, &cx.get_all(indices)));
        let alignment = size_of(buffer.element.element())?;
        if buffer.element.is_vector() {
            let addresses = vec![buffer.address(&first, cx)];
            return Ok(Self { addresses, stored: buffer.element, alignment });
        }
        let (&length, leading) = vector.shape().split_last().unwrap_or((&1, &[]));
        let address = |mut row: i64| {
            let mut indices: Numbers = first.clone();
            for (index, size) in indices.iter_mut().rev().skip(1).zip(leading.iter().rev()) {
                *index = index.plus(Number::Known(row % size), cx);
                row /= size;
            }
            buffer.address(&indices, cx)
        };
        let addresses = (0..leading.iter().product()).map(address).collect();
        Ok(Self { addresses, stored: stored(length, buffer.element)?, alignment })
    }

    /// The op's own alignment describes only the first row.
    fn hint(op: Op<'_>, row: usize, access: OpState, alignment: i64) -> OpState {
        let access = with_hints(op, access, Some(alignment));
        if row == 0 { access } else { access.with_attr("alignment", I64::write(alignment)) }
    }
}

/// The operands of a masked access, whose last two are the mask and the data.
struct Masked {
    /// One pointer, or one for each lane.
    address: ValueId,
    mask: ValueId,
    data: ValueId,
    ty: Type,
    stored: Type,
    alignment: i64,
}

impl Masked {
    fn new(op: Op<'_>, offsets: Option<Value<'_>>, cx: &mut Sweep<'_>) -> Lowered<Self> {
        let (buffer, operands) = (Buffer::of(op.operand(0), cx)?, cx.get_all(op.operands()));
        let is_dense = buffer.strides.last().is_none_or(|&stride| stride == Number::Known(1));
        if !is_dense || buffer.element.is_vector() {
            return Err("the memref's last dimension must hold consecutive scalars".into());
        }
        let mut address = buffer.address(&Number::all(cx, &operands[1..=buffer.sizes.len()]), cx);
        if let Some(offsets) = offsets.map(|offsets| cx.get(offsets)) {
            address = llvm::GEP::offset(cx, address, offsets, buffer.element);
        }
        let (mask, data) = (operands[operands.len() - 2], operands[operands.len() - 1]);
        let (ty, stored) = (cx.ty(data), stored(lanes::count(cx, data), buffer.element)?);
        let alignment = declared_alignment(op).unwrap_or(size_of(buffer.element)?);
        Ok(Self { address, mask, data: resize(cx, data, stored, false), ty, stored, alignment })
    }
}

/// The vector whose lanes lie as `length` elements of a memref do.
pub fn stored(length: i64, element: Type) -> Lowered<Type> {
    let lane = if element.is_integer() { Type::int(8 * size_of(element)? as u32) } else { element };
    Ok(Type::vector(&[length], lane))
}
