//! The conversions to the llvm dialect, a file for each source dialect, and what they share.
//!
//! | Type | Becomes |
//! |---|---|
//! | `index` | `i64` |
//! | a float that LLVM lacks | the integer of its width, which can be moved but not computed with |
//! | a vector of any rank | one dimension of as many lanes, in row-major order |
//! | a memref | a pointer to its first element, in a struct with any dynamic sizes, strides and offset |
//! | a function | a pointer |

pub(super) mod arith;
mod buffer;
pub(super) mod cf;
pub(super) mod downhaul;
pub(super) mod func;
pub(super) mod lanes;
pub(super) mod libc;
pub(super) mod memref;
mod memref_atomic;
mod memref_views;
pub(super) mod number;
pub(super) mod ub;
pub(super) mod vector;
mod vector_memory;
mod vector_print;
mod vector_sums;
mod vector_transfer;

use downhaul_dialects::arith::{FastMath, Overflow, splat};
use downhaul_dialects::llvm;
use downhaul_ir::attr::AttrKind;
use downhaul_ir::lower::{Conversion, Lowered, Ops, Pattern, Sweep, TypeConverter};
use downhaul_ir::{Builder, NamedAttr, Op, OpDef, OpState, Type, TypeKind, ValueId};

/// A conversion that produces only llvm ops, and converts types as all the others do.
pub const fn conversion(name: &'static str, patterns: &'static [&'static [Pattern]]) -> Conversion {
    static TYPES: TypeConverter = TypeConverter(convert_type);
    const PRODUCES: &[Ops] = &[Ops::Dialect(&llvm::DIALECT)];
    Conversion { name, patterns, produces: PRODUCES, types: Some(&TYPES) }
}

/// Patterns for ops that each have a twin in the llvm dialect: `View => Twin,`.
macro_rules! twins {
    ($($view:path => $twin:path),* $(,)?) => {
        downhaul_ir::patterns![$(
            $view => |op, operands, cx| $crate::lower::to_llvm::twin(*op, operands, <$twin>::DEF, cx)
        ),*]
    };
}
pub(crate) use twins;

/// Builds the llvm op `def` in the place of an op of one result, with those of its flags that
/// `def` understands.
pub fn twin(op: Op<'_>, operands: &[ValueId], def: &'static OpDef, cx: &mut Sweep<'_>) -> Lowered {
    computable(op)?;
    let mut state = OpState::new(def).with_results(&[cx.convert(op.result(0).ty())?]);
    state.operands.extend_from_slice(operands);
    let attrs = op.attrs().iter().filter(|attr| op.def().attr(attr.name).is_some());
    state.attrs.extend(attrs.map(convert_flags).filter(|attr| def.attr(attr.name).is_some()));
    Ok(cx.create_value(state))
}

/// Refuses an op on floats that LLVM can only move.
pub fn computable(op: Op<'_>) -> Lowered<()> {
    let mut elements = op.operands().iter().chain(op.results()).map(|value| value.ty().element());
    match elements.find(|&element| element.is_float() && !llvm::is_float(element)) {
        Some(element) => Err(format!("LLVM cannot compute with {element}").into()),
        None => Ok(()),
    }
}

fn convert_flags(attr: &NamedAttr) -> NamedAttr {
    if let Some(flags) = FastMath::read(&attr.value) {
        let flags = llvm::FastMath::from_bits(flags.bits()).unwrap_or_default();
        NamedAttr { name: "fastmathFlags", value: llvm::FastMath::write(flags) }
    } else if let Some(flags) = Overflow::read(&attr.value) {
        let flags = llvm::Overflow::from_bits(flags.bits()).unwrap_or_default();
        NamedAttr { name: attr.name, value: llvm::Overflow::write(flags) }
    } else {
        attr.clone()
    }
}

/// A number, or a vector of them, in which every element has these bits.
pub fn constant(b: &mut Builder<'_>, bits: u64, ty: Type) -> ValueId {
    llvm::Constant::build(b, &splat(bits, ty), ty)
}

/// Truncates or extends integers, unless they have the type already.
fn resize(b: &mut Builder<'_>, value: ValueId, to: Type, signed: bool) -> ValueId {
    match b.ty(value).element().bits().cmp(&to.element().bits()) {
        std::cmp::Ordering::Equal => value,
        std::cmp::Ordering::Greater => llvm::Trunc::build(b, value, to),
        std::cmp::Ordering::Less if signed => llvm::SExt::build(b, value, to),
        std::cmp::Ordering::Less => llvm::ZExt::build(b, value, to),
    }
}

fn bitcast(op: Op<'_>, value: ValueId, cx: &mut Sweep<'_>) -> Lowered {
    let to = cx.convert(op.result(0).ty())?;
    Ok(if cx.ty(value) == to { value } else { llvm::Bitcast::build(cx, value, to) })
}

fn pack(b: &mut Builder<'_>, fields: &[ValueId]) -> ValueId {
    let ty = llvm::structure(&b.types(fields));
    let empty = llvm::Poison::build(b, ty);
    let fields = fields.iter().zip(0..);
    fields.fold(empty, |so_far, (&field, at)| llvm::InsertValue::build(b, so_far, field, &[at]))
}

fn convert_type(ty: Type) -> Result<Type, String> {
    // A shuffle spells out every lane.
    const MOST_LANES: i64 = 1 << 16;
    let converted = match *ty.kind() {
        TypeKind::Index => Type::I64,
        TypeKind::Integer { width, .. } => Type::int(width),
        TypeKind::Float(format) if !llvm::is_float(ty) => Type::int(format.bits()),
        TypeKind::Vector { element, .. } => match ty.element_count() {
            Some(lanes @ ..=MOST_LANES) => Type::vector(&[lanes], convert_type(element)?),
            _ => return Err(format!("{ty} has more than {MOST_LANES} lanes")),
        },
        TypeKind::MemRef { .. } | TypeKind::UnrankedMemRef { .. } => buffer::descriptor_type(ty)?,
        TypeKind::Function { .. } => llvm::ptr(),
        _ => ty,
    };
    llvm::is_sized(converted)
        .then_some(converted)
        .ok_or_else(|| format!("LLVM has no type for {ty}"))
}
