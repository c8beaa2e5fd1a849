//! Stack slots, addresses, loads and stores.
//!
//! Without an `alignment`, an access assumes its type's own, which for a vector is its whole size.

use downhaul_ir::attr::{AttrKind, I32s, I64, TypeAttr};
use downhaul_ir::decl::{AttrDef, Directive, Inferred, one};
use downhaul_ir::text::{Draft, Parsed, Parser, Printer};
use downhaul_ir::{Builder, Check, Op, OpDef, Type, Value, ValueId, attrs, op, require};

use super::AtomicOrdering::{self, Acquire, NotAtomic, Release};
use super::atomic::{ATOMIC, ORDERING, SCOPE, check_access};
use super::metadata::{ALIASING, Dereferenceable};
use super::rules::*;
use super::{Flag, LlvmType, NoWrap, is_pointer, is_sized, lanes, member, ptr};

pub(super) const MEMORY: &[&OpDef] = &[Alloca::DEF, GEP::DEF, Load::DEF, Store::DEF, VaArg::DEF];

const READABLE: &str = "Only a pointer is `dereferenceable`.";

op! {
    /// Reserves `arraySize` values of `elem_type` on the stack, until the function returns.
    "llvm.alloca" Alloca(arraySize: INTEGER) {
        elem_type: TypeAttr,
        alignment: I64 = 0,
        inalloca: Flag = false,
    } -> (res: POINTER)
    syntax "$(inalloca$inalloca)? $arraySize x $elem_type $attrs : $signature"
    infer(|_| one(ptr()))
    requires {
        element "`elem_type` has a size." => |op| sized(op.elem_type()),
        alignment ALIGNMENT => |op| if op.alignment() == 0 { Ok(()) } else { alignment(*op) },
    }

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
        invariantGroup: Flag = false,
        ordering: AtomicOrdering = NotAtomic,
        ..SCOPE, ..READING, ..ALIASING
    } -> (res: SIZED)
    syntax "$(volatile$volatile_)? $addr $ORDERING $(invariant$invariant)? \
        $(invariant_group$invariantGroup)? $DEREFERENCEABLE $attrs \
        : $type(addr) -> $type(res)"
    requires { alignment ALIGNMENT => |op| alignment(*op), }
    ensures {
        atomic ATOMIC => |op| check_access(*op, op.res().ty(), Acquire),
        dereferenceable READABLE => |op| check_readable(*op),
    }

    /// Writes a value to memory.
    "llvm.store" Store(value: SIZED, addr: POINTER) {
        alignment: I64 = 0,
        volatile_: Flag = false,
        nontemporal: Flag = false,
        invariantGroup: Flag = false,
        ordering: AtomicOrdering = NotAtomic,
        ..SCOPE, ..ALIASING
    } -> ()
    syntax "$(volatile$volatile_)? $value, $addr $ORDERING $(invariant_group$invariantGroup)? \
        $attrs : $type(value), $type(addr)"
    requires {
        alignment ALIGNMENT => |op| alignment(*op),
        atomic ATOMIC => |op| check_access(*op, op.value().ty(), Release),
    }

    /// Takes the next argument from the list of a variadic function.
    "llvm.va_arg" VaArg(arg: POINTER) -> (res: PRIMITIVE)
    syntax "$arg $attrs : $signature"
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

pub(super) const READING: &[AttrDef] = attrs! { dereferenceable: Dereferenceable };

fn check_readable(op: Op<'_>) -> Check {
    let ty = op.result(0).ty();
    require!(op.attr("dereferenceable").is_none() || is_pointer(ty), "the result is {ty}")
}

pub(super) const DEREFERENCEABLE: Directive = Directive::new(
    |p, draft| {
        if p.eat("dereferenceable") {
            draft.set_attr("dereferenceable", Dereferenceable::parse(p)?);
        }
        Ok(())
    },
    |op, p| {
        if let Some(attr) = op.attr("dereferenceable") {
            p.text("dereferenceable");
            Dereferenceable::print(attr, p);
        }
    },
)
.spelling(&["dereferenceable"]);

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
