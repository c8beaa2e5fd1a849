//! Moves vectors to and from memory. A lane that is masked off touches no memory.

use downhaul_ir::attr::{Bool, I64};
use downhaul_ir::decl::one;
use downhaul_ir::{Check, Op, OpDef, Type, TypeRule, Value, ValueList, op, require};

use super::{ROW, VECTOR};
use crate::arith::rules::{INDEX, has_type, is_integer_or_index, same_shape};
use crate::memref::{Layout, MEMREF, aligned, indexes};

pub(super) const MEMORY: &[&OpDef] =
    &[Load::DEF, Store::DEF, MaskedLoad::DEF, MaskedStore::DEF, Gather::DEF, Scatter::DEF];

const MASK: TypeRule =
    TypeRule::new("a vector of i1", |ty| ty.is_vector() && ty.element() == Type::I1);
const OFFSETS: TypeRule = TypeRule::new("a vector of signless integers or indices", |ty| {
    ty.is_vector() && is_integer_or_index(ty.element())
});

op! {
    /// Reads consecutive elements, starting at `indices`.
    "vector.load" Load(base: MEMREF, indices: [INDEX])
        { nontemporal: Bool = false, alignment: I64 = 0 } -> (result: VECTOR)
    syntax "$base[$indices] $attrs : $type(base), $type(result)"
    ensures {
        access "The indices, the elements and the alignment fit the memref." => |op| {
            accesses(*op, op.base(), op.indices(), op.result())
        },
        stride "The memref's last dimension has stride 1." => |op| consecutive(op.base(), op.result()),
    }

    /// Writes consecutive elements, starting at `indices`.
    "vector.store" Store(value: VECTOR, base: MEMREF, indices: [INDEX])
        { nontemporal: Bool = false, alignment: I64 = 0 } -> ()
    syntax "$value, $base[$indices] $attrs : $type(base), $type(value)"
    requires {
        access "The indices, the elements and the alignment fit the memref." => |op| {
            accesses(*op, op.base(), op.indices(), op.value())
        },
        stride "The memref's last dimension has stride 1." => |op| consecutive(op.base(), op.value()),
    }

    /// Reads consecutive elements where `mask` is set, and takes `pass_thru` elsewhere.
    "vector.maskedload" MaskedLoad(base: MEMREF, indices: [INDEX], mask: MASK, pass_thru: ROW)
        { alignment: I64 = 0 } -> (result: ROW)
    syntax "$base[$indices], $mask, $pass_thru $attrs : $type(base), $type(mask), $type(pass_thru) into $type(result)"
    infer(|op| one(op.pass_thru().ty()))
    ensures {
        access "The indices, the elements and the alignment fit the memref." => |op| {
            accesses(*op, op.base(), op.indices(), op.result())
        },
        lanes "`pass_thru` has the result's type, and the mask its shape." => |op| {
            has_type(op.pass_thru(), op.result().ty())?;
            same_lanes(&[op.mask()], op.result())
        },
    }

    /// Writes consecutive elements where `mask` is set.
    "vector.maskedstore" MaskedStore(base: MEMREF, indices: [INDEX], mask: MASK, value: ROW)
        { alignment: I64 = 0 } -> ()
    syntax "$base[$indices], $mask, $value $attrs : $type(base), $type(mask), $type(value)"
    requires {
        access "The indices, the elements and the alignment fit the memref." => |op| {
            accesses(*op, op.base(), op.indices(), op.value())
        },
        lanes "The mask has the value's shape." => |op| same_lanes(&[op.mask()], op.value()),
    }

    /// Reads the element `offsets[i]` places after `indices` where `mask` is set, and takes
    /// `pass_thru` elsewhere.
    "vector.gather" Gather(
        base: MEMREF,
        indices: [INDEX],
        offsets: OFFSETS,
        mask: MASK,
        pass_thru: ROW,
    ) { alignment: I64 = 0 } -> (result: ROW)
    syntax "$base[$indices] [$offsets], $mask, $pass_thru $attrs : $type(base), $type(offsets), $type(mask), $type(pass_thru) into $type(result)"
    infer(|op| one(op.pass_thru().ty()))
    ensures {
        access "The indices, the elements and the alignment fit the memref." => |op| {
            accesses(*op, op.base(), op.indices(), op.result())
        },
        lanes "`pass_thru` has the result's type, and the offsets and the mask its shape." => |op| {
            has_type(op.pass_thru(), op.result().ty())?;
            same_lanes(&[op.offsets(), op.mask()], op.result())
        },
    }

    /// Writes the element `offsets[i]` places after `indices` where `mask` is set.
    "vector.scatter" Scatter(base: MEMREF, indices: [INDEX], offsets: OFFSETS, mask: MASK, value: ROW)
        { alignment: I64 = 0 } -> ()
    syntax "$base[$indices] [$offsets], $mask, $value $attrs : $type(base), $type(offsets), $type(mask), $type(value)"
    requires {
        access "The indices, the elements and the alignment fit the memref." => |op| {
            accesses(*op, op.base(), op.indices(), op.value())
        },
        lanes "The offsets and the mask have the value's shape." => |op| {
            same_lanes(&[op.offsets(), op.mask()], op.value())
        },
    }
}

fn accesses(op: Op<'_>, base: Value<'_>, indices: ValueList<'_>, vector: Value<'_>) -> Check {
    indexes(base, indices)?;
    let (held, moved) = (base.ty().element(), vector.ty());
    require!(held == moved.element() || held == moved, "{} holds no {moved}", base.ty())?;
    aligned(op)
}

fn consecutive(base: Value<'_>, vector: Value<'_>) -> Check {
    let is_single = vector.ty().element_count() == Some(1);
    let is_unit = |layout: Layout| layout.strides.last().is_none_or(|&stride| stride == 1);
    require!(is_single || Layout::of(base.ty()).is_some_and(is_unit), "it is {}", base.ty())
}

fn same_lanes(others: &[Value<'_>], vector: Value<'_>) -> Check {
    others.iter().try_for_each(|other| same_shape(other.ty(), vector.ty()))
}
