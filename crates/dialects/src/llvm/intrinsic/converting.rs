//! Intrinsics whose operands and result differ in type.

use downhaul_ir::attr::I32;
use downhaul_ir::decl::Slot::{Operand, Result as Output};
use downhaul_ir::decl::{Slot, one};
use downhaul_ir::{OpDef, Type, op, require};

use super::Intrinsic;
use crate::llvm::rules::*;
use crate::llvm::{FastMath, member, structure};

pub(in crate::llvm) const CONVERTING_INTRINSICS: &[&OpDef] = &[
    Lround::DEF,
    Llround::DEF,
    Lrint::DEF,
    Llrint::DEF,
    SCmp::DEF,
    UCmp::DEF,
    IsFPClass::DEF,
    Ldexp::DEF,
    Frexp::DEF,
    SinCos::DEF,
    PtrMask::DEF,
    ActiveLaneMask::DEF,
];

const LANES: &str = "The operands and the result have the same lanes.";
const RESULT_AND_FIRST: &[Slot] = &[Output(0), Operand(0)];

macro_rules! roundings {
    ($($(#[$doc:meta])* $name:literal $view:ident($from:ident),)*) => {
        op! {$(
            $(#[$doc])*
            $name $view(val: $from) -> (res: INTEGERS)
            traits(PURE)
            implements(Intrinsic::new($name, RESULT_AND_FIRST))
            syntax "($val) $attrs : $signature"
            ensures { lanes LANES => |op| same_lanes(op.val().ty(), op.res().ty()), }
        )*}
    };
}

roundings! {
    /// The nearest integer, with ties away from zero, as C's `lround`.
    "llvm.intr.lround" Lround(FLOATS),
    /// The nearest integer, with ties away from zero, as C's `llround`.
    "llvm.intr.llround" Llround(FLOAT),
    /// An integer in the current rounding mode, as C's `lrint`.
    "llvm.intr.lrint" Lrint(FLOATS),
    /// An integer in the current rounding mode, as C's `llrint`.
    "llvm.intr.llrint" Llrint(FLOATS),
}

macro_rules! comparisons {
    ($($(#[$doc:meta])* $name:literal $view:ident,)*) => {
        op! {$(
            $(#[$doc])*
            $name $view(a: INTEGERS, b: INTEGERS) -> (res: INTEGERS)
            traits(PURE)
            implements(Intrinsic::new($name, RESULT_AND_FIRST))
            syntax "($a, $b) $attrs : $signature"
            requires { operands "The operands have one type." => |op| same_operands(*op), }
            ensures {
                lanes LANES => |op| same_lanes(op.a().ty(), op.res().ty()),
                width "The result has at least two bits." => |op| {
                    require!(op.res().ty().element() != Type::I1, "it is {}", op.res().ty())
                },
            }
        )*}
    };
}

comparisons! {
    /// -1, 0 or 1, as the signed integer `a` is below, at or above `b`.
    "llvm.intr.scmp" SCmp,
    /// -1, 0 or 1, as the unsigned integer `a` is below, at or above `b`.
    "llvm.intr.ucmp" UCmp,
}

op! {
    /// Whether a float is of one of the ten classes in `bit`, from signalling NaN to infinity.
    "llvm.intr.is.fpclass" IsFPClass(val: FLOATS) { bit: I32 } -> (res: BOOLS)
    traits(PURE)
    implements(Intrinsic::on_first("llvm.is.fpclass").passing(&[(1, "bit")]))
    infer(|op| one(op.val().ty().with_element(Type::I1)))
    requires {
        classes "`bit` has only its lowest ten bits." => |op| {
            require!((0..1 << 10).contains(&op.bit()), "it is {}", op.bit())
        },
    }
    ensures { lanes LANES => |op| same_lanes(op.val().ty(), op.res().ty()), }

    /// `val` times 2 to a power.
    "llvm.intr.ldexp" Ldexp(val: FLOATS, power: INTEGERS) { fastmathFlags: FastMath = FastMath::NONE }
        -> (res: FLOATS)
    traits(PURE)
    implements(Intrinsic::new("llvm.ldexp", &[Operand(0), Operand(1)]))
    syntax "($val, $power) $attrs : $signature"
    infer(|op| like_first(*op))
    ensures { result_type "The result has the type of `val`." => |op| inferred_exactly(*op), }

    /// A fraction and an exponent of 2, whose product is `val`.
    "llvm.intr.frexp" Frexp(val: FLOATS) { fastmathFlags: FastMath = FastMath::NONE } -> (res: SIZED)
    traits(PURE)
    implements(Intrinsic::new("llvm.frexp", &[Output(0)]))
    syntax "($val) $attrs : $signature"
    ensures {
        result_type "The result is a struct of the operand's type and as many integers." => |op| {
            let (ty, found) = (op.val().ty(), op.res().ty());
            let exponent = member(found, 1).filter(|&it| (INTEGERS.accepts)(it)).unwrap_or(Type::I32);
            same_types("the result is", &[found], &[structure(&[ty, ty.with_element(exponent.element())])])
        },
    }

    /// The sine and the cosine.
    "llvm.intr.sincos" SinCos(val: FLOATS) { fastmathFlags: FastMath = FastMath::NONE } -> (res: SIZED)
    traits(PURE)
    implements(Intrinsic::on_first("llvm.sincos"))
    syntax "($val) $attrs : $signature"
    infer(|op| one(structure(&[op.val().ty(); 2])))
    ensures { result_type "The result is a struct of the operand's type, twice." => |op| inferred_exactly(*op), }

    /// Clears the bits of an address that are clear in `mask`.
    "llvm.intr.ptrmask" PtrMask(ptr: POINTERS, mask: INTEGERS) -> (res: POINTERS)
    traits(PURE)
    implements(Intrinsic::new("llvm.ptrmask", &[Operand(0), Operand(1)]))
    syntax "$ptr, $mask $attrs : $signature"
    infer(|op| like_first(*op))
    requires {
        mask "The mask has an i64 for each pointer." => |op| {
            same_types("the mask is", &[op.mask().ty()], &[op.ptr().ty().with_element(Type::I64)])
        },
    }
    ensures { result_type "The result has the operand's type." => |op| inferred_exactly(*op), }

    /// Whether `base` plus the number of each lane is below `n`.
    "llvm.intr.get.active.lane.mask" ActiveLaneMask(base: INTEGER, n: INTEGER) -> (res: MASK)
    traits(PURE)
    implements(Intrinsic::new("llvm.get.active.lane.mask", RESULT_AND_FIRST))
    syntax "$base, $n $attrs : $type(base), $type(n) to $type(res)"
    requires { operands "The operands have one type." => |op| same_operands(*op), }
}
