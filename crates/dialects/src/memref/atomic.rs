//! Updates of one element that other threads see whole.

use downhaul_ir::decl::one;
use downhaul_ir::{Op, OpDef, TypeRule, enum_attr, op, require};

use super::MEMREF;
use crate::arith::rules::{INDEX, has_type, is_signless};
use crate::rules::{INDICES, ends_in, indexes, inside, takes};

pub(super) const ATOMICS: &[&OpDef] = &[AtomicRMW::DEF, GenericAtomicRMW::DEF, AtomicYield::DEF];

const NUMBER: TypeRule =
    TypeRule::new("a signless integer or a float", |ty| is_signless(ty) || ty.is_float());

enum_attr! {
    /// Named for the op of `arith` that combines the old value with the new.
    pub enum Update(i64) {
        AddF = "addf", AddI = "addi", AndI = "andi", Assign = "assign", MaximumF = "maximumf",
        MaxNumF = "maxnumf", MaxS = "maxs", MaxU = "maxu", MinimumF = "minimumf",
        MinNumF = "minnumf", MinS = "mins", MinU = "minu", MulF = "mulf", MulI = "muli",
        OrI = "ori", XOrI = "xori",
    }
}

op! {
    /// Combines an element with `value`, and returns what it was.
    "memref.atomic_rmw" AtomicRMW(value: NUMBER, memref: MEMREF, indices: [INDEX]) { kind: Update }
        -> (result: NUMBER)
    syntax "$kind $value, $memref[$indices] $attrs : ($type(value), $type(memref)) -> $type(result)"
    infer(|op| one(op.value().ty()))
    requires { indices INDICES => |op| indexes(op.memref(), op.indices()), }
    ensures {
        element "The value and the result have the element type, which suits `kind`." => |op| {
            let (kind, element) = (op.kind().keyword(), op.memref().ty().element());
            has_type(op.value(), element).and(has_type(op.result(), element))?;
            let suits = op.kind() == Update::Assign || kind.ends_with('f') == element.is_float();
            require!(suits, "`{kind}` cannot combine {element}")
        },
    }

    /// Replaces an element with what `body` makes of it, and returns what it was. The body may run
    /// several times.
    "memref.generic_atomic_rmw" GenericAtomicRMW(memref: MEMREF, indices: [INDEX]) -> (result: NUMBER)
    regions(body)
    traits(SINGLE_BLOCK)
    syntax "$memref[$indices] : $type(memref) $body $attrs"
    infer(|op| one(op.memref().ty().element()))
    requires { indices INDICES => |op| indexes(op.memref(), op.indices()), }
    ensures {
        body "The body takes and yields an element, as the result is, and has no effects." => |op| {
            let element = op.memref().ty().element();
            has_type(op.result(), element)?;
            takes(op.body(), &[element]).and_then(|()| ends_in(op.body(), AtomicYield::DEF, &[element]))?;
            require!(op.body().entry().body().all(Op::is_pure), "it has an effect")
        },
    }

    /// Ends the body of `memref.generic_atomic_rmw`.
    "memref.atomic_yield" AtomicYield(value: TypeRule::ANY) -> ()
    traits(TERMINATOR)
    syntax "$value $attrs : $type(value)"
    requires {
        parent "It stands directly inside a `memref.generic_atomic_rmw`." => |op| inside(*op, &[GenericAtomicRMW::DEF]),
    }
}
