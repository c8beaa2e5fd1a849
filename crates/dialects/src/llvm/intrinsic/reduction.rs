//! Intrinsics that combine the lanes of a vector.

use downhaul_ir::decl::{Slot, one};
use downhaul_ir::{OpDef, TypeRule, op};

use super::Intrinsic;
use crate::llvm::rules::*;
use crate::llvm::{FastMath, is_float, is_integer, lanes};

const INTEGER_VECTOR: TypeRule = TypeRule::new("a 1-D vector of signless integers", |ty| {
    lanes(ty).is_some() && is_integer(ty.element())
});
const FLOAT_VECTOR: TypeRule =
    TypeRule::new("a 1-D vector of floats", |ty| lanes(ty).is_some() && is_float(ty.element()));

const ELEMENT: &str = "The result has the vector's element type.";

macro_rules! reductions {
    (
        integers { $($(#[$int_doc:meta])* $int_name:literal $int:ident,)* }
        floats { $($(#[$float_doc:meta])* $float_name:literal $float:ident,)* }
        accumulating { $($(#[$doc:meta])* $name:literal $view:ident,)* }
    ) => {
        pub(in crate::llvm) const REDUCTIONS: &[&OpDef] =
            &[$($int::DEF,)* $($float::DEF,)* $($view::DEF,)*];
        op! {
            $(
                $(#[$int_doc])*
                $int_name $int(input: INTEGER_VECTOR) -> (res: INTEGER)
                traits(PURE)
                implements(Intrinsic::on_first($int_name))
                infer(|op| one(op.input().ty().element()))
                ensures { result_type ELEMENT => |op| inferred_exactly(*op), }
            )*
            $(
                $(#[$float_doc])*
                $float_name $float(input: FLOAT_VECTOR) { fastmathFlags: FastMath = FastMath::NONE }
                    -> (res: FLOAT)
                traits(PURE)
                implements(Intrinsic::on_first($float_name))
                syntax "($input) $attrs : $signature"
                infer(|op| one(op.input().ty().element()))
                ensures { result_type ELEMENT => |op| inferred_exactly(*op), }
            )*
            $(
                $(#[$doc])*
                $name $view(start_value: FLOAT, input: FLOAT_VECTOR) {
                    fastmathFlags: FastMath = FastMath::NONE,
                } -> (res: FLOAT)
                traits(PURE)
                implements(Intrinsic::new($name, &[Slot::Operand(1)]))
                infer(|op| like_first(*op))
                requires {
                    start "The start has the vector's element type." => |op| {
                        let element = op.input().ty().element();
                        same_types("the start is", &[op.start_value().ty()], &[element])
                    },
                }
                ensures { result_type ELEMENT => |op| inferred_exactly(*op), }
            )*
        }
    };
}

reductions! {
    integers {
        /// The sum of the lanes.
        "llvm.intr.vector.reduce.add" VectorReduceAdd,
        /// The product of the lanes.
        "llvm.intr.vector.reduce.mul" VectorReduceMul,
        /// The bitwise and of the lanes.
        "llvm.intr.vector.reduce.and" VectorReduceAnd,
        /// The bitwise or of the lanes.
        "llvm.intr.vector.reduce.or" VectorReduceOr,
        /// The bitwise exclusive or of the lanes.
        "llvm.intr.vector.reduce.xor" VectorReduceXor,
        /// The largest lane, as a signed integer.
        "llvm.intr.vector.reduce.smax" VectorReduceSMax,
        /// The smallest lane, as a signed integer.
        "llvm.intr.vector.reduce.smin" VectorReduceSMin,
        /// The largest lane, as an unsigned integer.
        "llvm.intr.vector.reduce.umax" VectorReduceUMax,
        /// The smallest lane, as an unsigned integer.
        "llvm.intr.vector.reduce.umin" VectorReduceUMin,
    }
    floats {
        /// The largest lane, ignoring NaN.
        "llvm.intr.vector.reduce.fmax" VectorReduceFMax,
        /// The smallest lane, ignoring NaN.
        "llvm.intr.vector.reduce.fmin" VectorReduceFMin,
        /// The largest lane, or NaN if any is.
        "llvm.intr.vector.reduce.fmaximum" VectorReduceFMaximum,
        /// The smallest lane, or NaN if any is.
        "llvm.intr.vector.reduce.fminimum" VectorReduceFMinimum,
    }
    accumulating {
        /// Adds the lanes to `start_value`: in order, unless the flags hold `reassoc`.
        "llvm.intr.vector.reduce.fadd" VectorReduceFAdd,
        /// Multiplies `start_value` by the lanes: in order, unless the flags hold `reassoc`.
        "llvm.intr.vector.reduce.fmul" VectorReduceFMul,
    }
}
