//! Elementwise functions beyond those of StableHLO.

use downhaul_ir::decl::Directive;
use downhaul_ir::text::separated;
use downhaul_ir::{OpDef, Type, TypeRule, op};

use crate::stablehlo::rules::*;
use crate::stablehlo::types::{INTEGERS, class, maybe_unranked};

pub(super) const FLOATS: TypeRule = maybe_unranked::<{ class::FLOAT }>("a tensor of floats");
pub(super) const BOOLS: TypeRule = maybe_unranked::<{ class::BOOL }>("a tensor of i1");
pub(super) const COMPLEXES: TypeRule =
    maybe_unranked::<{ class::COMPLEX }>("a tensor of complex numbers");
const INEXACT: TypeRule =
    maybe_unranked::<{ class::FLOAT | class::COMPLEX }>("a tensor of floats or complex numbers");

/// Declares functions whose operands and result have one type, and the list of their definitions.
macro_rules! functions {
    ($list:ident; $(
        $(#[$doc:meta])+ $name:literal $view:ident($($operand:ident),+) $rule:ident $($extra:ident)?;
    )*) => {
        pub(super) const $list: &[&OpDef] = &[$($view::DEF),*];
        $(op! {
            $(#[$doc])+
            concat!("chlo.", $name) $view($($operand: $rule),+) -> (result: $rule)
            traits(PURE, ELEMENTWISE $(, $extra)?)
            syntax "$FUNCTION"
            infer(|op| like_operands(*op))
            ensures { types "Operands and result have one type." => |op| one_type(*op), }
        })*
    };
}

functions! { UNARY;
    /// The step that the complex inverse sine and cosine share.
    "_asin_acos_kernel" AsinAcosKernel(operand) COMPLEXES;
    /// The inverse cosine.
    "acos" Acos(operand) INEXACT;
    /// The inverse hyperbolic cosine.
    "acosh" Acosh(operand) INEXACT;
    /// The inverse sine.
    "asin" Asin(operand) INEXACT;
    /// The inverse hyperbolic sine.
    "asinh" Asinh(operand) INEXACT;
    /// The inverse tangent.
    "atan" Atan(operand) INEXACT;
    /// The inverse hyperbolic tangent.
    "atanh" Atanh(operand) INEXACT;
    /// The modified Bessel function of order 1, times `e^-|x|`.
    "bessel_i1e" BesselI1e(operand) INEXACT;
    /// The complex conjugate.
    "conj" Conj(operand) INEXACT;
    /// The hyperbolic cosine.
    "cosh" Cosh(operand) INEXACT;
    /// The derivative of `lgamma`.
    "digamma" Digamma(operand) FLOATS;
    /// The error function.
    "erf" Erf(operand) FLOATS;
    /// The inverse of the error function.
    "erf_inv" ErfInv(operand) FLOATS;
    /// `1 - erf(x)`, accurate for large `x`.
    "erfc" Erfc(operand) FLOATS;
    /// The logarithm of the gamma function's magnitude.
    "lgamma" Lgamma(operand) FLOATS;
    /// The hyperbolic sine.
    "sinh" Sinh(operand) INEXACT;
    /// `x * x`.
    "square" Square(operand) INEXACT;
    /// The tangent.
    "tan" Tan(operand) INEXACT;
}

functions! { BINARY;
    /// The upper half of the full product.
    "mulhi" Mulhi(lhs, rhs) INTEGERS COMMUTATIVE;
    /// The float next to `x` in the direction of `y`.
    "next_after" NextAfter(x, y) FLOATS;
    /// The `n`-th derivative of `digamma` at `x`.
    "polygamma" Polygamma(n, x) FLOATS;
    /// The Hurwitz zeta function.
    "zeta" Zeta(x, q) FLOATS;
}

/// Declares tests of floats, and the list of their definitions.
macro_rules! tests {
    ($($(#[$doc:meta])+ $name:literal $view:ident;)*) => {
        pub(super) const TESTS: &[&OpDef] = &[$($view::DEF),*];
        $(op! {
            $(#[$doc])+
            $name $view(operand: FLOATS) -> (result: BOOLS)
            traits(PURE, ELEMENTWISE)
            syntax "$FUNCTION"
            infer(|op| shaped_like_operands(*op, Type::I1))
            ensures { shape "The result has the operand's shape." => |op| inferred_shapes(*op), }
        })*
    };
}

tests! {
    /// Whether each element is infinite.
    "chlo.is_inf" IsInf;
    /// Whether each element is negative infinity.
    "chlo.is_neg_inf" IsNegInf;
    /// Whether each element is positive infinity.
    "chlo.is_pos_inf" IsPosInf;
}

/// `%a, %b {attributes} : A, B -> R`
const FUNCTION: Directive = Directive::new(
    |p, draft| {
        p.operands(draft, 0)?;
        p.op_attrs(draft)?;
        p.expect(":")?;
        let types = p.types()?;
        p.expect("->")?;
        draft.set_results(&[p.ty()?]);
        p.type_operands(draft, None, &types)
    },
    |op, p| {
        p.values(op.operands());
        p.attrs_unless(op, "", |_| false);
        let types = separated(op.operands().types());
        write!(p, " : {types} -> {}", op.result(0).ty());
    },
);
