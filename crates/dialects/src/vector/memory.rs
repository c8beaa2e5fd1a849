//! Moves vectors to and from memory. A lane that is masked off touches no memory.

use downhaul_ir::attr::{Bool, I64};
use downhaul_ir::decl::one;
use downhaul_ir::{Check, Op, OpDef, Type, TypeRule, Value, ValueList, op, require};

use super::{MASK, Maskable, SHAPED, UPDATED, VECTOR, updated};
use crate::arith::rules::{INDEX, has_type, is_integer_or_index, same_shape};
use crate::memref::{Layout, MEMREF, aligned, beside, is_plain};
use crate::rules::{indexes, same_types};
use crate::tensor::RANKED;

pub(super) const MEMORY: &[&OpDef] = &[
    Load::DEF,
    Store::DEF,
    MaskedLoad::DEF,
    MaskedStore::DEF,
    ExpandLoad::DEF,
    CompressStore::DEF,
    Gather::DEF,
    Scatter::DEF,
    TypeCast::DEF,
];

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
        stride "The memref has the vector's dimensions, the last with stride 1." => |op| consecutive(op.base(), op.result()),
    }

    /// Writes consecutive elements, starting at `indices`.
    "vector.store" Store(value: VECTOR, base: MEMREF, indices: [INDEX])
        { nontemporal: Bool = false, alignment: I64 = 0 } -> ()
    syntax "$value, $base[$indices] $attrs : $type(base), $type(value)"
    requires {
        access "The indices, the elements and the alignment fit the memref." => |op| {
            accesses(*op, op.base(), op.indices(), op.value())
        },
        stride "The memref has the vector's dimensions, the last with stride 1." => |op| consecutive(op.base(), op.value()),
    }

    /// Reads the element `offsets[i]` places after `indices` where `mask` is set, and takes
    /// `pass_thru` elsewhere.
    "vector.gather" Gather(
        base: SHAPED,
        indices: [INDEX],
        offsets: OFFSETS,
        mask: MASK,
        pass_thru: VECTOR,
    ) { alignment: I64 = 0 } -> (result: VECTOR)
    implements(Maskable(|op| op.result(0).shape().into()))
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
    "vector.scatter" Scatter(base: SHAPED, indices: [INDEX], offsets: OFFSETS, mask: MASK, value: VECTOR)
        { alignment: I64 = 0 } -> (result: RANKED?)
    syntax "$base[$indices] [$offsets], $mask, $value $attrs : $type(base), $type(offsets), $type(mask), $type(value) $(-> $type(result))?"
    infer(|op| Ok(updated(op.base())))
    requires {
        access "The indices, the elements and the alignment fit the memref." => |op| {
            accesses(*op, op.base(), op.indices(), op.value())
        },
        lanes "The offsets and the mask have the value's shape." => |op| {
            same_lanes(&[op.offsets(), op.mask()], op.value())
        },
    }
    ensures { result UPDATED => |op| same_types("the results are", &op.results().types(), &updated(op.base())), }

    /// The same memory, with the last dimensions inside vectors.
    "vector.type_cast" TypeCast(memref: MEMREF) -> (result: MEMREF)
    traits(PURE)
    syntax "$memref $attrs : $type(memref) to $type(result)"
    ensures {
        types "Both types are static and row-major, with the same scalars under the same sizes." => |op| {
            let scalars = |ty: Type| {
                let is_dense = is_plain(ty) || Layout::of(ty) == Some(Layout::row_major(ty.shape()));
                let shape = [ty.shape(), ty.element().shape()].concat();
                (is_dense && ty.is_static()).then(|| beside(ty, &shape, ty.element().element()))
            };
            let (from, to) = (op.memref().ty(), op.result().ty());
            require!(scalars(from).is_some() && scalars(from) == scalars(to), "it casts {from} to {to}")
        },
    }
}

/// Declares loads and stores that differ only in which elements the set lanes stand for.
macro_rules! masked {
    ($(#[doc = $reads:literal] $load_name:literal $load:ident,
       #[doc = $writes:literal] $store_name:literal $store:ident;)*
    ) => {op! {$(
        #[doc = $reads]
        $load_name $load(base: MEMREF, indices: [INDEX], mask: MASK, pass_thru: VECTOR)
            { alignment: I64 = 0 } -> (result: VECTOR)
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

        #[doc = $writes]
        $store_name $store(base: MEMREF, indices: [INDEX], mask: MASK, value: VECTOR)
            { alignment: I64 = 0 } -> ()
        syntax "$base[$indices], $mask, $value $attrs : $type(base), $type(mask), $type(value)"
        requires {
            access "The indices, the elements and the alignment fit the memref." => |op| {
                accesses(*op, op.base(), op.indices(), op.value())
            },
            lanes "The mask has the value's shape." => |op| same_lanes(&[op.mask()], op.value()),
        }
    )*}};
}

masked! {
    /// Reads consecutive elements where `mask` is set, and takes `pass_thru` elsewhere.
    "vector.maskedload" MaskedLoad,
    /// Writes consecutive elements where `mask` is set.
    "vector.maskedstore" MaskedStore;

    /// Reads consecutive elements into the lanes where `mask` is set, and takes `pass_thru` elsewhere.
    "vector.expandload" ExpandLoad,
    /// Writes the lanes where `mask` is set to consecutive elements.
    "vector.compressstore" CompressStore;
}

fn accesses(op: Op<'_>, base: Value<'_>, indices: ValueList<'_>, vector: Value<'_>) -> Check {
    indexes(base, indices)?;
    let (held, moved) = (base.ty().element(), vector.ty());
    require!(held == moved.element() || held == moved, "{} holds no {moved}", base.ty())?;
    aligned(op)
}

fn consecutive(base: Value<'_>, vector: Value<'_>) -> Check {
    let has_room = base.ty().element().is_vector() || vector.rank() <= base.rank();
    require!(has_room, "{} has fewer dimensions than {}", base.ty(), vector.ty())?;
    let is_single = vector.ty().element_count() == Some(1);
    let is_unit = |layout: Layout| layout.strides.last().is_none_or(|&stride| stride == 1);
    require!(is_single || Layout::of(base.ty()).is_some_and(is_unit), "it is {}", base.ty())
}

fn same_lanes(others: &[Value<'_>], vector: Value<'_>) -> Check {
    others.iter().try_for_each(|other| same_shape(other.ty(), vector.ty()))
}
