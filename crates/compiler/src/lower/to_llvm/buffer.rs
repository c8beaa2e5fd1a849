//! How a memref is held: as a pointer to its first element, followed in a struct by the sizes, the
//! strides and the offset that its type leaves open. With none of those, the pointer stands alone.
//!
//! An unranked memref is held as if it had [`MOST_AXES`] dimensions, the last of them of size 1,
//! and its rank comes last. All memory spaces are the one that a processor has.

use downhaul_dialects::llvm;
use downhaul_dialects::memref::Layout;
use downhaul_ir::lower::{Lowered, Sweep};
use downhaul_ir::{Builder, DYNAMIC, Shape, Type, Types, Value, ValueId, Values};

use super::number::{Number, Numbers};

/// A memref taken apart.
#[derive(Clone)]
pub struct Buffer {
    pub start: ValueId,
    pub element: Type,
    pub sizes: Numbers,
    pub strides: Numbers,
    /// How many elements of the allocation come before `start`.
    pub offset: Number,
    pub rank: Number,
}

pub const MOST_AXES: usize = 16;

/// The sizes, the strides, the offset and the rank, as far as the type knows them.
fn declared(memref: Type) -> Result<Shape, String> {
    if !memref.is_memref() {
        return Ok(Shape::from_elem(DYNAMIC, 2 * MOST_AXES + 2));
    }
    let layout =
        Layout::of(memref).ok_or_else(|| format!("the layout of {memref} is not strided"))?;
    let ends = [layout.offset, memref.rank() as i64];
    Ok(memref.shape().iter().copied().chain(layout.strides).chain(ends).collect())
}

pub fn descriptor_type(memref: Type) -> Result<Type, String> {
    let open = declared(memref)?.into_iter().filter(|&number| number == DYNAMIC);
    let fields: Types = [llvm::ptr()].into_iter().chain(open.map(|_| Type::I64)).collect();
    Ok(if fields.len() == 1 { fields[0] } else { llvm::structure(&fields) })
}

impl Buffer {
    /// A whole allocation, in row-major order.
    pub fn new(start: ValueId, element: Type, sizes: Numbers, b: &mut Builder<'_>) -> Self {
        let (strides, rank) = (row_major(&sizes, b).0, Number::Known(sizes.len() as i64));
        Self { start, element, sizes, strides, offset: Number::Known(0), rank }
    }

    /// Takes a value of the old module apart.
    pub fn of(memref: Value<'_>, cx: &mut Sweep<'_>) -> Lowered<Self> {
        let (held, element) = (cx.get(memref), cx.convert(memref.ty().element())?);
        let mut field = 0;
        let read = |number| match number {
            DYNAMIC => {
                field += 1;
                Number::Value(llvm::ExtractValue::build(cx, held, &[field]))
            }
            _ => Number::Known(number),
        };
        let numbers = Vec::from_iter(declared(memref.ty())?.into_iter().map(read));
        let (lists, &[offset, rank]) = numbers.split_last_chunk().expect("both are declared");
        let (sizes, strides) = lists.split_at(lists.len() / 2);
        let start = if field == 0 { held } else { llvm::ExtractValue::build(cx, held, &[0]) };
        Ok(Self { start, element, sizes: sizes.into(), strides: strides.into(), offset, rank })
    }

    /// The value that stands for this buffer under the type `memref`.
    pub fn pack(mut self, memref: Type, b: &mut Builder<'_>) -> Lowered {
        if !memref.is_memref() && self.sizes.len() > MOST_AXES {
            return Err(format!("an unranked memref has at most {MOST_AXES} dimensions").into());
        }
        self.resize(if memref.is_memref() { memref.rank() } else { MOST_AXES });
        let numbers = self.sizes.into_iter().chain(self.strides).chain([self.offset, self.rank]);
        let open = declared(memref)?.into_iter().zip(numbers).filter(|pair| pair.0 == DYNAMIC);
        let fields: Values =
            [self.start].into_iter().chain(open.map(|pair| pair.1.value(b))).collect();
        Ok(if fields.len() == 1 { self.start } else { super::pack(b, &fields) })
    }

    /// Adds or drops last dimensions of size 1.
    pub fn resize(&mut self, rank: usize) {
        self.sizes.resize(rank, Number::Known(1));
        self.strides.resize(rank, Number::Known(1));
    }

    /// The start of the allocation.
    pub fn base(&self, b: &mut Builder<'_>) -> ValueId {
        let back = self.offset.times(Number::Known(-1), b);
        self.step(back, b)
    }

    pub fn address(&self, indices: &[Number], b: &mut Builder<'_>) -> ValueId {
        let distance = Number::dot(indices, &self.strides, b);
        self.step(distance, b)
    }

    /// The address that lies some elements after the first.
    pub fn step(&self, elements: Number, b: &mut Builder<'_>) -> ValueId {
        match elements {
            Number::Known(0) => self.start,
            Number::Known(near) if near.unsigned_abs() < 1 << 28 => {
                // MLIR keeps only 29 bits of a constant index.
                llvm::GEP::build(b, self.start, &[], &[near], self.element)
            }
            offset => {
                let offset = offset.value(b);
                llvm::GEP::offset(b, self.start, offset, self.element)
            }
        }
    }
}

/// The strides of a row-major buffer, and how many elements it has.
pub fn row_major(sizes: &[Number], b: &mut Builder<'_>) -> (Numbers, Number) {
    let (mut strides, mut count) = (Numbers::from_slice(sizes), Number::Known(1));
    for slot in strides.iter_mut().rev() {
        (*slot, count) = (count, count.times(*slot, b));
    }
    (strides, count)
}

/// The bytes from one element of an LLVM type to the next, which is also their alignment.
pub fn size_of(element: Type) -> Lowered<i64> {
    let lane =
        if llvm::is_pointer(element.element()) { Some(64) } else { element.element().bits() };
    let lane = lane
        .filter(|&bits| bits <= 128)
        .ok_or_else(|| format!("a memref cannot hold {element}"))?;
    let bits = u64::from(lane) * u64::from(llvm::lanes(element).unwrap_or(1));
    Ok(bits.div_ceil(8).next_power_of_two() as i64)
}
