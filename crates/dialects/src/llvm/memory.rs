//! Stack slots, addresses, loads and stores.
//!
//! Without an `alignment`, an access assumes its type's own, which for a vector is its whole size.

use downhaul_ir::attr::{AttrKind, I32s, I64, TypeAttr};
use downhaul_ir::decl::{Directive, Inferred, one};
use downhaul_ir::text::{Draft, Parsed, Parser, Printer};
use downhaul_ir::{Builder, Check, Op, OpDef, Type, Value, ValueId, op, require};

use super::AtomicOrdering::{self, Acquire, Monotonic, NotAtomic, Release, SeqCst, Unordered};
use super::rules::*;
use super::{Flag, LlvmType, NoWrap, is_pointer, is_sized, lanes, member, ptr};

pub(super) const MEMORY: &[&OpDef] = &[Alloca::DEF, GEP::DEF, Load::DEF, Store::DEF];

const ATOMIC: &str = "An atomic access has an ordering that suits its direction, an alignment, \
    and a pointer or a number whose size is a power of two of bytes.";

op! {
    /// Reserves `arraySize` values of `elem_type` on the stack, until the function returns.
    "llvm.alloca" Alloca(arraySize: INTEGER) { elem_type: TypeAttr, alignment: I64 = 0 }
        -> (res: POINTER)
    syntax "$arraySize x $elem_type $attrs : $signature"
    infer(|_| one(ptr()))
    requires {
        element "`elem_type` has a size." => |op| sized(op.elem_type()),
        alignment ALIGNMENT => |op| alignment(*op),
    }
    ensures { result_type "The result is in the default address space." => |op| inferred_exactly(*op), }

    /// The address of a member of an array of `elem_type` that starts at `base`.
    "llvm.getelementptr" GEP(base: POINTERS, dynamicIndices: [INTEGERS]) {
        rawConstantIndices: I32s,
        elem_type: TypeAttr,
        noWrapFlags: NoWrap = NoWrap::NONE,
    } -> (res: POINTERS)
    traits(PURE)
    syntax "$($noWrapFlags)? $base$INDICES $attrs : $signature, $elem_type"
    infer(infer_address)
    requires {
        element "`elem_type` has a size." => |op| sized(op.elem_type()),
        operands "There is one operand for each dynamic index." => |op| {
            let marks = op.rawConstantIndices().iter().filter(|&&raw| raw == GEP::DYNAMIC).count();
            let given = op.dynamicIndices().len();
            require!(marks == given, "{marks} indices are dynamic, but there are {given} operands")
        },
        path "Each index after the first enters an array, or a struct by a constant." => check_path,
        lanes "All vector operands have one length." => |op| infer_address(op).map(drop),
    }
    ensures {
        result_type "The result is in the base's address space, and is a vector if any operand is."
            => |op| inferred_exactly(*op),
    }

    /// Reads a value from memory.
    "llvm.load" Load(addr: POINTER) {
        alignment: I64 = 0,
        volatile_: Flag = false,
        nontemporal: Flag = false,
        invariant: Flag = false,
        ordering: AtomicOrdering = NotAtomic,
    } -> (res: SIZED)
    syntax "$(volatile$volatile_)? $addr $ORDERING $(invariant$invariant)? $attrs \
        : $type(addr) -> $type(res)"
    requires { alignment ALIGNMENT => |op| alignment(*op), }
    ensures { atomic ATOMIC => |op| check_atomic(*op, op.res().ty(), Acquire), }

    /// Writes a value to memory.
    "llvm.store" Store(value: SIZED, addr: POINTER) {
        alignment: I64 = 0,
        volatile_: Flag = false,
        nontemporal: Flag = false,
        ordering: AtomicOrdering = NotAtomic,
    } -> ()
    syntax "$(volatile$volatile_)? $value, $addr $ORDERING $attrs : $type(value), $type(addr)"
    requires {
        alignment ALIGNMENT => |op| alignment(*op),
        atomic ATOMIC => |op| check_atomic(*op, op.value().ty(), Release),
    }
}

#[derive(Clone, Copy)]
pub enum GEPIndex<'m> {
    Constant(i64),
    Dynamic(Value<'m>),
}

impl<'m> GEP<'m> {
    /// The entry of `rawConstantIndices` that stands for the next operand.
    pub const DYNAMIC: i64 = i32::MIN as i64;

    /// Appends the address that lies `index` values of `element` after `base`.
    pub fn offset(b: &mut Builder<'_>, base: ValueId, index: ValueId, element: Type) -> ValueId {
        Self::build(b, base, &[index], &[Self::DYNAMIC], element)
    }

    pub fn indices(self) -> impl Iterator<Item = GEPIndex<'m>> {
        let mut operands = self.dynamicIndices().iter();
        self.rawConstantIndices().iter().filter_map(move |&raw| match raw {
            Self::DYNAMIC => operands.next().map(GEPIndex::Dynamic),
            _ => Some(GEPIndex::Constant(raw)),
        })
    }
}

pub(super) fn sized(ty: Type) -> Check {
    require!(is_sized(ty), "{ty} is not {}", SIZED.description)
}

fn infer_address(op: GEP<'_>) -> Inferred {
    let mut vectors = op.operands().iter().map(Value::ty).filter(|ty| ty.is_vector());
    let Some(first) = vectors.next() else { return like_first(*op) };
    vectors.try_for_each(|other| same_lanes(first, other))?;
    one(first.with_element(op.base().ty().element()))
}

fn check_path(op: GEP<'_>) -> Check {
    let enter = |ty: Type, index| match (ty.get(), index) {
        (Some(LlvmType::Array { element, .. }), _) => Ok(*element),
        (Some(LlvmType::Struct { .. }), GEPIndex::Constant(field)) => {
            member(ty, field as u64).ok_or_else(|| format!("{ty} has no member {field}"))
        }
        (Some(LlvmType::Struct { .. }), _) => Err(format!("the index into {ty} is not constant")),
        _ if lanes(ty).is_some() => Ok(ty.element()),
        _ => Err(format!("{ty} cannot be indexed")),
    };
    op.indices().skip(1).try_fold(op.elem_type(), enter).map(drop)
}

fn ordering(op: Op<'_>) -> AtomicOrdering {
    op.attr("ordering").and_then(AtomicOrdering::read).unwrap_or(NotAtomic)
}

fn check_atomic(op: Op<'_>, ty: Type, one_sided: AtomicOrdering) -> Check {
    let ordering = ordering(op);
    if ordering == NotAtomic {
        return Ok(());
    }
    let suits = [Unordered, Monotonic, one_sided, SeqCst].contains(&ordering);
    require!(suits, "{} cannot be `{}`", op.name(), ordering.keyword())?;
    require!(op.attr("alignment").is_some(), "there is no alignment")?;
    let is_whole = ty.bits().is_some_and(|bits| bits >= 8 && bits.is_power_of_two());
    require!(is_whole || is_pointer(ty), "{ty} cannot be accessed atomically")
}

const ORDERING: Directive = Directive::new(parse_ordering, print_ordering).spelling(&["ordering"]);

fn parse_ordering<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    if p.eat("atomic") {
        draft.set_attr("ordering", AtomicOrdering::parse(p)?);
    }
    Ok(())
}

fn print_ordering(op: Op<'_>, p: &mut Printer) {
    if ordering(op) != NotAtomic {
        write!(p, "atomic {}", ordering(op).keyword());
    }
}

const INDICES: Directive =
    Directive::new(parse_indices, print_indices).spelling(&["rawConstantIndices"]);

fn parse_indices<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let group = draft.group("dynamicIndices");
    let raw = p.list::<_, 4>("[", "]", |p| match p.peek("%") {
        true => p.operand(draft, group).map(|()| GEP::DYNAMIC),
        false => p.scalar_bits(Type::I32).map(|bits| bits as i64),
    })?;
    draft.set_attr("rawConstantIndices", I32s::write(&raw));
    Ok(())
}

fn print_indices(op: Op<'_>, p: &mut Printer) {
    p.text("[");
    p.each(op.get().into_iter().flat_map(GEP::indices), |p, index| match index {
        GEPIndex::Constant(index) => write!(p, "{index}"),
        GEPIndex::Dynamic(index) => p.value(index),
    });
    p.text("]");
}
