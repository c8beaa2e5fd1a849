//! Constants. In LLVM IR they are no instructions, but are written where they are used.

use downhaul_ir::attr::{AnyAttr, AttrKind, SymbolRef};
use downhaul_ir::decl::one;
use downhaul_ir::{Attr, Builder, Check, Dense, Op, OpDef, Type, ValueId, op, require};

use super::metadata::{PoisonAttr, UndefAttr, ZeroAttr};
use super::rules::*;
use super::{
    Alias, Func, Global, IFunc, Linkage, LlvmType, address_space, array, is_integer, lane_type,
    lanes, member, member_count, ptr, structure,
};

pub(super) const CONSTANTS: &[&OpDef] =
    &[Constant::DEF, Zero::DEF, Undef::DEF, Poison::DEF, AddressOf::DEF, LocalAddressOf::DEF];

pub(super) const CONTENT: &str = "The value is a number for a number, a string for an array of \
    as many bytes, a dense constant for a vector or array of as many numbers, or a list of members.";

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
    ensures { value CONTENT => |op| check_content(*op, op.value(), op.res().ty()), }

    /// The address of a global or a function.
    "llvm.mlir.addressof" AddressOf() { global_name: SymbolRef } -> (res: POINTER)
    traits(PURE)
    syntax "$global_name $attrs : $type(res)"
    infer(|_| one(ptr()))
    requires { parent IN_CODE => |op| in_code(*op), }
    ensures {
        symbol "The symbol is a global or a function, in the result's address space." => |op| {
            let name = op.global_name();
            let space = op.symbol(name).filter(|it| it.is_well_formed()).and_then(space_of);
            let space = space.ok_or_else(|| format!("there is no llvm.mlir.global or llvm.func @{name}"))?;
            no_intrinsic(name)?;
            let is_there = address_space(op.res().ty()).map(i64::from) == Some(space);
            require!(is_there, "@{name} is in address space {space}")
        },
    }

    /// The address of a function, or of a stub for it, within this program or library.
    "llvm.dso_local_equivalent" LocalAddressOf() { function_name: SymbolRef } -> (res: LOCAL)
    traits(PURE)
    syntax "$function_name $attrs : $type(res)"
    infer(|_| one(ptr()))
    requires {
        parent IN_CODE => |op| in_code(*op),
        function "The symbol is a function that is not `extern_weak`." => |op| {
            let function = op.symbol(op.function_name()).and_then(Op::get::<Func>);
            let fits = function.is_some_and(|it| it.linkage() != Linkage::ExternWeak);
            require!(fits, "@{} is no such function", op.function_name())
        },
    }
}

/// Whether the op is no instruction, but is written wherever its result is used.
pub fn is_constant(op: Op<'_>) -> bool {
    CONSTANTS.contains(&op.def()) || op.is::<super::BlockAddress>()
}

fn space_of(symbol: Op<'_>) -> Option<i64> {
    if let Some(alias) = symbol.get::<Alias>() {
        let address = alias.initializer().entry().yielded().first()?;
        return address_space(address.ty()).map(i64::from);
    }
    let is_function = symbol.is::<Func>() || symbol.is::<IFunc>();
    symbol.get().map(Global::addr_space).or(is_function.then_some(0))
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

/// LLVM's word for an attribute that fills any type.
pub fn filler(value: &Attr) -> Option<&'static str> {
    let words =
        [ZeroAttr::read(value).map(|_| "zeroinitializer"), UndefAttr::read(value).map(|_| "undef")];
    words.into_iter().flatten().next().or(PoisonAttr::read(value).map(|_| "poison"))
}

/// The elements of a `dense_resource`, if the module has them.
pub fn resource(op: Op<'_>, value: &Attr) -> Option<Dense> {
    let Attr::Resource(resource) = value else { return None };
    Dense::new(resource.1, op.module.resources.get(&resource.0)?.clone())
}

pub(super) fn check_content(op: Op<'_>, value: &Attr, ty: Type) -> Check {
    // A splat is short in MLIR however long it is, but LLVM IR spells out every element.
    const LONGEST_SPLAT: u64 = 1 << 26;
    if let Some(bytes) = string_bytes(value) {
        return same_types("a string's type is", &[ty], &[array(bytes.len() as u64, Type::I8)]);
    }
    let (given, wanted) = match value {
        Attr::Bool(_) => (Type::I1, ty),
        Attr::Int(_, given) | Attr::Float(_, given) => (*given, ty),
        Attr::Wide(wide) if wide.ty == wide.ty.element() => (wide.ty, ty),
        Attr::Dense(dense) if dense.ty().element().is_complex() && !dense.is_empty() => {
            let (pair, count) = flattened(ty);
            let fits = pair == structure(&[dense.scalar(0).ty().unwrap_or(ty); 2])
                && count == dense.len() as u64;
            return require!(fits && count <= LONGEST_SPLAT, "{} cannot fill {ty}", dense.ty());
        }
        Attr::Dense(_) | Attr::Wide(_) => {
            let given = value.ty().expect("a constant has a type");
            let (length, (scalar, count)) =
                (given.element_count().unwrap_or(0) as u64, flattened(ty));
            require!(scalar != ty, "{ty} is no vector or array")?;
            require!(length == count, "the value has {length} elements, but {ty} has {count}")?;
            let is_short = count <= LONGEST_SPLAT
                || matches!(value, Attr::Dense(dense) if !dense.is_splat() || dense.bits(0) == 0);
            require!(is_short, "a splat other than zero has at most {LONGEST_SPLAT} elements")?;
            require!(
                given.element().bits() == scalar.bits() || given.element() == Type::INDEX,
                "{given} cannot fill {ty}"
            )?;
            (given.element(), scalar)
        }
        Attr::Resource(_) => {
            let dense = resource(op, value)
                .ok_or_else(|| format!("the module lacks the data of {value}"))?;
            return check_content(op, &dense.into(), ty);
        }
        Attr::Array(items) => {
            let count = items.len() as u64;
            require!(member_count(ty) == Some(count), "{count} members cannot fill {ty}")?;
            let is_array = matches!(ty.get(), Some(LlvmType::Array { .. }));
            return items.iter().zip(0..).try_for_each(|(item, index)| {
                let member = member(ty, index).expect("the index is in range");
                let is_number = member_count(member).is_none() && !member.is_vector();
                let is_listed =
                    !is_array || matches!(item, Attr::Array(_)) || filler(item).is_some();
                require!(
                    is_listed && is_number != is_array,
                    "a list fills a struct of numbers, or arrays of such"
                )?;
                filler(item).map_or_else(|| check_content(op, item, member), |_| Ok(()))
            });
        }
        _ if filler(value).is_some() && op.is::<Global>() => return Ok(()),
        _ => return Err("the value is no number, string or dense constant".into()),
    };
    // A float may be held in an integer of its width, as those that LLVM lacks must be.
    let is_bits = given.is_float() && given.bits() == wanted.bits();
    let is_whole = !matches!(value, Attr::Wide(_)) || given.bits() == wanted.bits();
    let fits_integer = given.is_integer() && is_whole || given == Type::INDEX || is_bits;
    require!(given == wanted || is_integer(wanted) && fits_integer, "{given} cannot fill {ty}")
}
