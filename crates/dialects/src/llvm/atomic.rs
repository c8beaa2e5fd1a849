//! Accesses that other threads see whole, and the order in which they see them.

use downhaul_ir::attr::{AttrKind, I64, Str};
use downhaul_ir::decl::{AttrDef, Directive, one};
use downhaul_ir::text::{Draft, Parsed, Parser, Printer};
use downhaul_ir::{Attr, Check, Op, OpDef, Type, attrs, enum_attr, op, require};

use super::AtomicOrdering::{self, *};
use super::metadata::ALIASING;
use super::rules::*;
use super::{Flag, bits, is_float, is_integer, is_pointer, lane_type, structure};

pub(super) const ATOMICS: &[&OpDef] = &[AtomicRMW::DEF, CmpXchg::DEF, Fence::DEF];

/// The threads that an op is atomic for, if not for all.
pub(super) const SCOPE: &[AttrDef] = attrs! { syncscope: Str };

pub(super) const ATOMIC: &str = "An atomic access has an ordering that suits its direction, an \
    alignment, and a pointer or a number whose size is a power of two of bytes.";

const ORDERED: &str = "The ordering is one that the op can have.";

enum_attr! {
    /// What an `llvm.atomicrmw` makes of the old value and its operand.
    pub enum Update(i64) {
        Xchg = "xchg", Add = "add", Sub = "sub", And = "_and", Nand = "nand", Or = "_or",
        Xor = "_xor", Max = "max", Min = "min", UMax = "umax", UMin = "umin", FAdd = "fadd",
        FSub = "fsub", FMax = "fmax", FMin = "fmin", UIncWrap = "uinc_wrap", UDecWrap = "udec_wrap",
        USubCond = "usub_cond", USubSat = "usub_sat", FMaximum = "fmaximum", FMinimum = "fminimum",
    }
}

op! {
    /// Updates a value in memory, and returns the old one.
    "llvm.atomicrmw" AtomicRMW(ptr: POINTER, val: PRIMITIVE) {
        bin_op: Update,
        ordering: AtomicOrdering,
        alignment: I64 = 0,
        volatile_: Flag = false,
        ..SCOPE, ..ALIASING
    } -> (res: PRIMITIVE)
    syntax "$(volatile$volatile_)? $bin_op $ptr, $val $SYNCSCOPE $ordering $attrs \
        : $type(ptr), $type(val, res)"
    infer(|op| one(op.val().ty()))
    requires {
        alignment ALIGNMENT => |op| alignment(*op),
        ordering ORDERED => |op| among(op.ordering(), &[Monotonic, Acquire, Release, AcqRel, SeqCst]),
        value "The value suits the update, and its size is a power of two of bytes." => |op| {
            let (update, ty) = (op.bin_op().keyword(), op.val().ty());
            let suits = match op.bin_op() {
                Update::Xchg => !ty.is_vector(),
                _ if update.starts_with('f') => is_float(lane_type(ty)),
                _ => is_integer(ty),
            };
            require!(suits, "`{update}` cannot update {ty}").and(is_whole(ty))
        },
    }
    ensures { result_type "The result has the value's type." => |op| inferred_exactly(*op), }

    /// Writes `val` if memory holds `cmp`. Returns what it held, and whether it was written.
    "llvm.cmpxchg" CmpXchg(ptr: POINTER, cmp: PRIMITIVE, val: PRIMITIVE) {
        success_ordering: AtomicOrdering,
        failure_ordering: AtomicOrdering,
        alignment: I64 = 0,
        weak: Flag = false,
        volatile_: Flag = false,
        ..SCOPE, ..ALIASING
    } -> (res: SIZED)
    syntax "$(weak$weak)? $(volatile$volatile_)? $ptr, $cmp, $val $SYNCSCOPE $success_ordering \
        $failure_ordering $attrs : $type(ptr), $type(cmp, val)"
    infer(|op| one(structure(&[op.val().ty(), Type::I1])))
    requires {
        alignment ALIGNMENT => |op| alignment(*op),
        ordering ORDERED => |op| {
            among(op.success_ordering(), &[Monotonic, Acquire, Release, AcqRel, SeqCst])?;
            among(op.failure_ordering(), &[Monotonic, Acquire, SeqCst])
        },
        values "Both values are pointers, or integers of a power of two of bytes, of one type." => |op| {
            let ty = op.val().ty();
            same_types("`cmp` is", &[op.cmp().ty()], &[ty])?;
            require!(is_integer(ty) || is_pointer(ty), "they are {ty}").and(is_whole(ty))
        },
    }
    ensures {
        result_type "The result is a struct of the values' type and an i1." => |op| inferred_exactly(*op),
    }

    /// Orders the accesses around it.
    "llvm.fence" Fence() { ordering: AtomicOrdering, ..SCOPE } -> ()
    syntax "$SYNCSCOPE $ordering $attrs"
    requires {
        parent IN_CODE => |op| in_code(*op),
        ordering ORDERED => |op| among(op.ordering(), &[Acquire, Release, AcqRel, SeqCst]),
    }
}

fn among(ordering: AtomicOrdering, allowed: &[AtomicOrdering]) -> Check {
    require!(allowed.contains(&ordering), "it cannot be `{}`", ordering.keyword())
}

fn is_whole(ty: Type) -> Check {
    let is_whole = (PRIMITIVE.accepts)(ty) && bits(ty) >= 8 && bits(ty).is_power_of_two();
    require!(is_whole, "{ty} cannot be accessed atomically")
}

fn ordering(op: Op<'_>) -> AtomicOrdering {
    op.attr("ordering").and_then(AtomicOrdering::read).unwrap_or(NotAtomic)
}

/// Checks a load or a store.
pub(super) fn check_access(op: Op<'_>, ty: Type, one_sided: AtomicOrdering) -> Check {
    if ordering(op) == NotAtomic {
        return require!(op.attr("syncscope").is_none(), "it has a `syncscope`, but is not atomic");
    }
    among(ordering(op), &[Unordered, Monotonic, one_sided, SeqCst])?;
    require!(op.attr("alignment").is_some(), "there is no alignment")?;
    require!(!ty.is_vector(), "{ty} cannot be accessed atomically").and(is_whole(ty))
}

const SYNCSCOPE: Directive = Directive::new(parse_scope, print_scope).spelling(&["syncscope"]);

fn parse_scope<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    if p.eat("syncscope") {
        p.expect("(")?;
        draft.set_attr("syncscope", Attr::string(&p.string()?));
        p.expect(")")?;
    }
    Ok(())
}

fn print_scope(op: Op<'_>, p: &mut Printer) {
    op.attr("syncscope").into_iter().for_each(|scope| write!(p, "syncscope({scope}) "));
}

/// `atomic syncscope("name") acquire`, on a load or a store.
pub(super) const ORDERING: Directive =
    Directive::new(parse_ordering, print_ordering).spelling(&["ordering", "syncscope"]);

fn parse_ordering<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    if p.eat("atomic") {
        parse_scope(p, draft)?;
        draft.set_attr("ordering", AtomicOrdering::parse(p)?);
    }
    Ok(())
}

fn print_ordering(op: Op<'_>, p: &mut Printer) {
    if ordering(op) != NotAtomic {
        p.text("atomic ");
        print_scope(op, p);
        p.text(ordering(op).keyword());
    }
}
