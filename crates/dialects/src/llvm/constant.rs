//! Constants. In LLVM IR they are no instructions, but are written where they are used.

use downhaul_ir::attr::{AnyAttr, SymbolRef};
use downhaul_ir::decl::one;
use downhaul_ir::{Attr, Builder, Check, OpDef, Type, ValueId, op, require};

use super::rules::*;
use super::{Func, Global, LlvmType, address_space, array, is_integer, lane_type, lanes, ptr};

pub(super) const CONSTANTS: &[&OpDef] =
    &[Constant::DEF, Zero::DEF, Undef::DEF, Poison::DEF, AddressOf::DEF];

pub(super) const CONTENT: &str = "The value is a number for a number, a string for an array of \
    as many bytes, or a dense constant for a vector or array of as many numbers.";

macro_rules! typed_constants {
    ($($(#[$doc:meta])* $name:literal $view:ident,)*) => {
        op! {$(
            $(#[$doc])*
            $name $view() -> (res: SIZED)
            traits(PURE)
            syntax "$attrs : $type(res)"
            requires { parent IN_CODE => |op| in_code(*op), }
        )*}
    };
}

typed_constants! {
    /// The value whose bits are all zero.
    "llvm.mlir.zero" Zero,
    /// A value that may differ at every use.
    "llvm.mlir.undef" Undef,
    /// A value that spoils whatever is computed from it.
    "llvm.mlir.poison" Poison,
}

op! {
    /// A number, or a vector or array of them. Integers wrap to the result's width.
    "llvm.mlir.constant" Constant() { value: AnyAttr } -> (res: SIZED)
    traits(PURE)
    syntax "($value) $attrs : $type(res)"
    requires { parent IN_CODE => |op| in_code(*op), }
    ensures { value CONTENT => |op| check_content(op.value(), op.res().ty()), }

    /// The address of a global or a function.
    "llvm.mlir.addressof" AddressOf() { global_name: SymbolRef } -> (res: POINTER)
    traits(PURE)
    syntax "$global_name $attrs : $type(res)"
    infer(|_| one(ptr()))
    requires { parent IN_CODE => |op| in_code(*op), }
    ensures {
        symbol "The symbol is a global or a function, in the result's address space." => |op| {
            let name = op.global_name();
            let space = op.symbol(name).and_then(|target| match target.get::<Global>() {
                Some(global) => Some(global.addr_space()),
                None => target.is::<Func>().then_some(0),
            });
            let space = space.ok_or(format!("there is no llvm.mlir.global or llvm.func @{name}"))?;
            let is_there = address_space(op.res().ty()).map(i64::from) == Some(space);
            require!(is_there, "@{name} is in address space {space}")
        },
    }
}

impl Constant<'_> {
    /// Appends a constant of the integer type `ty`.
    pub fn int(b: &mut Builder<'_>, value: i64, ty: Type) -> ValueId {
        Self::build(b, &Attr::int(value, ty), ty)
    }
}

/// The type inside any arrays and a vector, and how many of it there are.
pub fn flattened(ty: Type) -> (Type, u64) {
    match ty.get() {
        Some(LlvmType::Array { length, element }) => {
            let (scalar, count) = flattened(*element);
            (scalar, count.saturating_mul(*length))
        }
        _ => (lane_type(ty), lanes(ty).unwrap_or(1).into()),
    }
}

/// The bytes of a string attribute.
pub fn string_bytes(attr: &Attr) -> Option<&[u8]> {
    match attr {
        Attr::String(text) => Some(text.as_bytes()),
        Attr::Blob(bytes) => Some(bytes),
        _ => None,
    }
}

pub(super) fn check_content(value: &Attr, ty: Type) -> Check {
    // A splat is short in MLIR however long it is, but LLVM IR spells out every element.
    const LONGEST_SPLAT: u64 = 1 << 26;
    if let Some(bytes) = string_bytes(value) {
        return same_types("a string's type is", &[ty], &[array(bytes.len() as u64, Type::I8)]);
    }
    let (given, wanted) = match value {
        Attr::Bool(_) => (Type::I1, ty),
        Attr::Int(_, given) | Attr::Float(_, given) => (*given, ty),
        Attr::Dense(dense) => {
            let (given, (scalar, count)) = (dense.len() as u64, flattened(ty));
            require!(scalar != ty, "{ty} is no vector or array")?;
            require!(given == count, "the value has {given} elements, but {ty} has {count}")?;
            let is_short = count <= LONGEST_SPLAT || !dense.is_splat() || dense.bits(0) == 0;
            require!(is_short, "a splat other than zero has at most {LONGEST_SPLAT} elements")?;
            (dense.ty().element(), scalar)
        }
        _ => return Err("the value is no number, string or dense constant".into()),
    };
    // A float that LLVM lacks, such as an 8-bit one, is held in an integer of its width.
    let is_bits = given.is_float() && !super::is_float(given) && given.bits() == wanted.bits();
    let fits_integer = given.is_integer() || given == Type::INDEX || is_bits;
    require!(given == wanted || is_integer(wanted) && fits_integer, "{given} cannot fill {ty}")
}
