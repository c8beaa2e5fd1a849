//! The type rules and checks that the dialect's ops share.

use downhaul_ir::attr::{AttrKind, I32s};
use downhaul_ir::builtin::ModuleOp;
use downhaul_ir::decl::{Inferred, one};
use downhaul_ir::text::separated;
use downhaul_ir::{Check, Op, Traits, Type, TypeRule, require};

use super::types::*;
use super::{Func, Linkage};
pub use crate::rules::same_types;
pub use crate::stablehlo::rules::inferred_exactly;

pub const SIZED: TypeRule = TypeRule::new("an LLVM type with a size", is_sized);
pub const PRIMITIVE: TypeRule =
    TypeRule::new("a number, a pointer or a vector of either", is_primitive);
pub const BOOL: TypeRule = TypeRule::new("i1", |ty| ty == Type::I1);
pub const WORD: TypeRule = TypeRule::new("i32", |ty| ty == Type::I32);
pub const INTEGER: TypeRule = TypeRule::new("a signless integer", is_integer);
pub const FLOAT: TypeRule = TypeRule::new("f16, bf16, f32, f64, f80 or f128", is_float);
pub const POINTER: TypeRule = TypeRule::new("a pointer", is_pointer);
pub const LOCAL: TypeRule = TypeRule::new("!llvm.ptr", |ty| ty == ptr());
pub const BOOLS: TypeRule = TypeRule::new("i1 or a vector of it", |ty| lane_type(ty) == Type::I1);
pub const MASK: TypeRule =
    TypeRule::new("a 1-D vector of i1", |ty| lanes(ty).is_some() && ty.element() == Type::I1);
pub const INTEGERS: TypeRule =
    TypeRule::new("a signless integer or a 1-D vector of them", |ty| is_integer(lane_type(ty)));
pub const FLOATS: TypeRule =
    TypeRule::new("a float that LLVM has, or a 1-D vector of them", |ty| is_float(lane_type(ty)));
pub const POINTERS: TypeRule =
    TypeRule::new("a pointer or a 1-D vector of them", |ty| is_pointer(lane_type(ty)));
pub const VECTOR: TypeRule = TypeRule::new("a 1-D vector of numbers or pointers", |ty| {
    lanes(ty).is_some() && is_primitive(ty)
});

pub fn like_first(op: Op<'_>) -> Inferred {
    one(op.operand(0).ty())
}

pub fn same_operands(op: Op<'_>) -> Check {
    let first = op.operand(0).ty();
    let are_equal = op.operands().iter().all(|operand| operand.ty() == first);
    require!(are_equal, "the operands are ({})", separated(&op.operands().types()))
}

pub fn same_lanes(first: Type, second: Type) -> Check {
    require!(lanes(first) == lanes(second), "{first} and {second} differ in their lanes")
}

pub const ALIGNMENT: &str = "An alignment is a power of two, at most 2^32.";

/// Checks the `alignment` attribute, if there is one.
pub fn alignment(op: Op<'_>) -> Check {
    op.attr("alignment").and_then(|attr| attr.as_int()).map_or(Ok(()), valid_alignment)
}

pub fn valid_alignment(bytes: i64) -> Check {
    require!(
        (bytes as u64).is_power_of_two() && bytes as u64 <= 1 << 32,
        "the alignment is {bytes}"
    )
}

pub const IN_CODE: &str = "It does not stand directly inside a module.";

/// Ops without operands check this, which leaves no operands for the others.
pub fn in_code(op: Op<'_>) -> Check {
    let is_loose = op.parent().is_some_and(|parent| parent.has(Traits::SYMBOL_TABLE));
    require!(!is_loose, "it stands outside every function")
}

pub fn no_intrinsic(name: &str) -> Check {
    require!(!name.starts_with("llvm."), "@{name} is reached by its op, or by llvm.call_intrinsic")
}

pub const IN_MODULE: &str = "It stands directly inside a module.";

pub fn in_module(op: Op<'_>) -> Check {
    op.parent().map_or(Ok(()), |_| crate::rules::inside(op, &[ModuleOp::DEF]))
}

pub const WEIGHTS: &str = "There is a weight for each target, or none at all.";

pub fn weights(op: Op<'_>) -> Check {
    let count = op.attr("branch_weights").and_then(I32s::read).map_or(0, <[_]>::len);
    require!(count == 0 || count == op.successors().len(), "there are {count} weights")
}

pub const SYMBOL: &str = "It stands in a module, has a name that LLVM allows, and has no \
    attribute that translation would lose.";

/// Checks what functions and globals have in common.
pub fn symbol(op: Op<'_>, name: &str) -> Check {
    in_module(op)?;
    require!(!name.is_empty() && !name.contains('\0'), "the name is {name:?}")?;
    let is_list = op.attr("linkage").and_then(Linkage::read) == Some(Linkage::Appending);
    // MLIR's importer keeps the declarations of the intrinsics that it calls by name.
    let is_declaration = op.is::<Func>() && op.region(0).is_empty();
    let is_list = is_list && !matches!(name, "llvm.global_ctors" | "llvm.global_dtors");
    let is_free = !name.starts_with("llvm.") || is_list || is_declaration;
    require!(is_free, "names that start with `llvm.` are reserved")?;
    // A name with a dot belongs to some dialect, and means nothing to the op itself.
    let mut names = op.attrs().iter().map(|attr| attr.name);
    let unknown = names.find(|name| !name.contains('.') && op.def().attr(name).is_none());
    unknown.map_or(Ok(()), |name| Err(format!("the attribute `{name}` is not supported")))
}
