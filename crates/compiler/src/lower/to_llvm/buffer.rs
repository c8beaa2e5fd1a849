//! How a memref is held: as a pointer to its first element, followed in a struct by the sizes and
//! then the strides that its type leaves open. With none of those, the pointer stands alone.

use downhaul_dialects::llvm;
use downhaul_dialects::memref::Layout;
use downhaul_ir::lower::{Lowered, Sweep};
use downhaul_ir::{Builder, DYNAMIC, Type, TypeKind, Types, Value, ValueId, Values};

use super::number::{Number, Numbers};

/// A memref taken apart.
pub struct Buffer {
    pub start: ValueId,
    pub element: Type,
    pub sizes: Numbers,
    pub strides: Numbers,
}

pub fn descriptor_type(memref: Type) -> Result<Type, String> {
    if matches!(memref.kind(), TypeKind::MemRef { space: Some(_), .. }) {
        return Err(format!("{memref} is not in the default memory space"));
    }
    let layout =
        Layout::of(memref).ok_or_else(|| format!("the layout of {memref} is not strided"))?;
    let open = memref.shape().iter().chain(&layout.strides).filter(|&&number| number == DYNAMIC);
    let fields: Types = [llvm::ptr()].into_iter().chain(open.map(|_| Type::I64)).collect();
    Ok(if fields.len() == 1 { fields[0] } else { llvm::structure(&fields) })
}

impl Buffer {
    /// Takes a value of the old module apart.
    pub fn of(memref: Value<'_>, cx: &mut Sweep<'_>) -> Lowered<Self> {
        let (held, element) = (cx.get(memref), cx.convert(memref.ty().element())?);
        let mut field = 0;
        let mut read = |&number: &i64| match number {
            DYNAMIC => {
                field += 1;
                Number::Value(llvm::ExtractValue::build(cx, held, &[field]))
            }
            _ => Number::Known(number),
        };
        let sizes = memref.shape().iter().map(&mut read).collect();
        let strides = layout(memref.ty()).strides.iter().map(read).collect();
        let start = if field == 0 { held } else { llvm::ExtractValue::build(cx, held, &[0]) };
        Ok(Self { start, element, sizes, strides })
    }

    /// The value that stands for this buffer under the type `memref`.
    pub fn pack(&self, memref: Type, b: &mut Builder<'_>) -> ValueId {
        let declared = memref.shape().iter().copied().chain(layout(memref).strides);
        let open =
            declared.zip(self.sizes.iter().chain(&self.strides)).filter(|pair| pair.0 == DYNAMIC);
        let fields: Values =
            [self.start].into_iter().chain(open.map(|pair| pair.1.value(b))).collect();
        if fields.len() == 1 { self.start } else { super::pack(b, &fields) }
    }

    pub fn address(&self, indices: &[Number], b: &mut Builder<'_>) -> ValueId {
        match Number::dot(indices, &self.strides, b) {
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

fn layout(memref: Type) -> Layout {
    Layout::of(memref).expect("the type has been converted")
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
