//! Conversions between types. All but `bitcast` work lane by lane.

use downhaul_ir::{Check, OpDef, Type, op, require};

use super::memory::{DEREFERENCEABLE, READING};
use super::rules::*;
use super::{Flag, Instruction, Overflow, address_space, bits, lane_type};

macro_rules! casts {
    ($($attrs:tt $syntax:literal {$(
        $(#[$doc:meta])* $name:literal $view:ident($from:ident -> $to:ident)
        $($label:ident $text:literal => $check:expr)?,
    )*})*) => {
        pub(super) const CASTS: &[&OpDef] = &[$($($view::DEF,)*)* Bitcast::DEF];
        op! {$($(
            $(#[$doc])*
            $name $view(arg: $from) $attrs -> (res: $to)
            traits(PURE)
            implements(Instruction::Cast)
            syntax $syntax
            ensures {
                lanes "Both types are scalars, or vectors of one length." => |op| {
                    same_lanes(op.arg().ty(), op.res().ty())
                },
                $($label $text => |op| $check(op.arg().ty().element(), op.res().ty().element()),)?
            }
        )*)*}
    };
}

casts! {
    { overflowFlags: Overflow = Overflow::NONE }
    "$arg $(overflow<$overflowFlags>)? $attrs : $type(arg) to $type(res)" {
        /// Keeps an integer's low bits.
        "llvm.trunc" Trunc(INTEGERS -> INTEGERS) width "The result is narrower." => narrows,
    }
    { nonNeg: Flag = false } "$(nneg$nonNeg)? $arg $attrs : $type(arg) to $type(res)" {
        /// Widens an integer with zeros.
        "llvm.zext" ZExt(INTEGERS -> INTEGERS) width "The result is wider." => widens,
        /// Rounds an unsigned integer to the nearest float.
        "llvm.uitofp" UIToFP(INTEGERS -> FLOATS),
    }
    { ..READING } "$arg $DEREFERENCEABLE $attrs : $type(arg) to $type(res)" {
        /// The pointer to an address.
        "llvm.inttoptr" IntToPtr(INTEGERS -> POINTERS),
    }
    {} "$arg $attrs : $type(arg) to $type(res)" {
        /// Widens an integer with its sign.
        "llvm.sext" SExt(INTEGERS -> INTEGERS) width "The result is wider." => widens,
        /// Widens a float.
        "llvm.fpext" FPExt(FLOATS -> FLOATS) width "The result is wider." => widens,
        /// Rounds a float to a narrower type.
        "llvm.fptrunc" FPTrunc(FLOATS -> FLOATS) width "The result is narrower." => narrows,
        /// Rounds a signed integer to the nearest float.
        "llvm.sitofp" SIToFP(INTEGERS -> FLOATS),
        /// Truncates a float to a signed integer, or to poison if that does not fit.
        "llvm.fptosi" FPToSI(FLOATS -> INTEGERS),
        /// Truncates a float to an unsigned integer, or to poison if that does not fit.
        "llvm.fptoui" FPToUI(FLOATS -> INTEGERS),
        /// A pointer's address.
        "llvm.ptrtoint" PtrToInt(POINTERS -> INTEGERS),
        /// Moves a pointer to another address space.
        "llvm.addrspacecast" AddrSpaceCast(POINTERS -> POINTERS)
        address_space "The address spaces differ." => differ,
    }
}

op! {
    /// Reads the same bits as another type.
    "llvm.bitcast" Bitcast(arg: PRIMITIVE) -> (res: PRIMITIVE)
    traits(PURE)
    implements(Instruction::Cast)
    syntax "$arg $attrs : $type(arg) to $type(res)"
    ensures {
        pointers "Pointers are cast only to pointers, in the same address space and lanes." => |op| {
            let (from, to) = (op.arg().ty(), op.res().ty());
            let spaces = [from, to].map(|ty| address_space(lane_type(ty)));
            require!(spaces == [None; 2] || from == to, "{from} cannot be cast to {to}")
        },
        size "Both types have the same number of bits." => |op| {
            let (from, to) = (op.arg().ty(), op.res().ty());
            require!(bits(from) == bits(to), "{from} has {} bits, but {to} has {}", bits(from), bits(to))
        },
    }
}

fn widens(from: Type, to: Type) -> Check {
    require!(to.bits() > from.bits(), "{to} is not wider than {from}")
}

fn narrows(from: Type, to: Type) -> Check {
    require!(to.bits() < from.bits(), "{to} is not narrower than {from}")
}

fn differ(from: Type, to: Type) -> Check {
    require!(from != to, "both types are {from}")
}
