//! Ops that change the type of each element.

use downhaul_ir::decl::Directive;
use downhaul_ir::{Check, DYNAMIC, OpDef, Type, TypeKind, op, require};

use super::rules::*;
use super::syntax::{ONE_TYPE, parse_by_result, print_by_result};
use super::types::*;
use crate::quant::Quantized;

pub(super) const OPS: &[&OpDef] = &[
    Abs::DEF,
    Real::DEF,
    Imag::DEF,
    Complex::DEF,
    IsFinite::DEF,
    Convert::DEF,
    BitcastConvert::DEF,
    UniformQuantize::DEF,
    UniformDequantize::DEF,
];

/// Declares ops that give a real number for a real or complex one.
macro_rules! real_valued {
    ($($(#[$doc:meta])+ $name:literal $view:ident $operand:ident $result:ident;)*) => {$(
        op! {
            $(#[$doc])+
            $name $view(operand: $operand) -> (result: $result)
            traits(PURE, ELEMENTWISE)
            syntax "$operand $attrs : $ONE_TYPE"
            infer(|op| shaped_like_operands(*op, real_part(op.operand().ty())))
            ensures {
                C1 "The result has the operand's shape." => |op| inferred_shapes(*op),
                C2 "The result has the operand's element type, or that of a complex one's parts."
                    => |op| inferred_baselines(*op),
            }
        }
    )*};
}

real_valued! {
    /// The magnitude.
    "stablehlo.abs" Abs SIGNED_NUMBERS SIGNED_NUMBERS;
    /// The real part.
    "stablehlo.real" Real FLOATS_OR_COMPLEXES FLOATS;
    /// The imaginary part, which for a float is zero.
    "stablehlo.imag" Imag FLOATS_OR_COMPLEXES FLOATS;
}

op! {
    /// Pairs real parts with imaginary parts.
    "stablehlo.complex" Complex(lhs: COMPLEX_PARTS, rhs: COMPLEX_PARTS) -> (result: COMPLEXES)
    traits(PURE, ELEMENTWISE)
    syntax "$lhs, $rhs $attrs : $COMPLEX_TYPE"
    infer(|op| shaped_like_operands(*op, Type::new(TypeKind::Complex(op.lhs().ty().element()))))
    requires {
        C1 "The operands have one type." => |op| {
            same_elements(types_of(op.operands()))?;
            same_shapes(types_of(op.operands()))
        },
    }
    ensures {
        C2 "The result has the operands' shape." => |op| inferred_shapes(*op),
        C3 "The parts of the result's elements have the operands' element type."
            => |op| inferred_elements(*op),
    }

    /// Whether each element is neither infinite nor NaN.
    "stablehlo.is_finite" IsFinite(x: REALS) -> (y: BOOLS)
    traits(PURE, ELEMENTWISE)
    syntax "$x $attrs : $signature"
    infer(|op| shaped_like_operands(*op, Type::I1))
    ensures { C1 "The result has the operand's shape." => |op| inferred_shapes(*op), }

    /// Converts each element to the nearest value of another type.
    "stablehlo.convert" Convert(operand: PLAIN_TENSOR) -> (result: PLAIN_TENSOR)
    traits(PURE, ELEMENTWISE, MOVEMENT)
    syntax "$operand $attrs : $ONE_TYPE"
    ensures { C1 "The result has the operand's shape." => |op| same_shapes(all_types(*op)), }

    /// Reads the same bits as elements of another type, splitting or joining along a last axis.
    "stablehlo.bitcast_convert" BitcastConvert(operand: ANY_TENSOR) -> (result: ANY_TENSOR)
    traits(PURE)
    syntax "$operand $attrs : $signature"
    ensures {
        C2 "Either both element types are complex, or neither is." => |op| {
            let (from, to) = (op.operand().ty().element(), op.result().ty().element());
            require!(from.is_complex() == to.is_complex(), "it converts {from} to {to}")
        },
        C1 "The shapes are equal, except that narrower elements have one more axis, which holds \
            the bits of one wider element."
            => |op| same_bits(op.operand().ty(), op.result().ty()),
    }

    /// Quantizes floats, or changes the quantization of a quantized tensor.
    "stablehlo.uniform_quantize" UniformQuantize(operand: QUANTIZABLE) -> (result: QUANTIZED_TENSOR)
    traits(PURE, ELEMENTWISE)
    syntax "$operand $attrs : $ONE_TYPE"
    ensures {
        C1 "The result has the operand's shape." => |op| same_shapes(all_types(*op)),
        C2 "The result expresses the float type that the operand has or expresses." => |op| {
            let (from, to) = (expressed(op.operand().ty()), expressed(op.result().ty()));
            require!(from == to, "the operand stands for {from}, but the result for {to}")
        },
    }

    /// Gives the floats that a quantized tensor stands for.
    "stablehlo.uniform_dequantize" UniformDequantize(operand: QUANTIZED_TENSOR) -> (result: FLOATS)
    traits(PURE, ELEMENTWISE)
    syntax "$operand $attrs : $ONE_TYPE"
    infer(|op| shaped_like_operands(*op, expressed(op.operand().ty())))
    ensures {
        C1 "The result has the operand's shape." => |op| inferred_shapes(*op),
        C2 "The result's elements have the operand's expressed type." => |op| inferred_elements(*op),
    }
}

/// The type of the numbers that the elements stand for.
pub(super) fn expressed(ty: Type) -> Type {
    Quantized::of(ty).map_or(ty.element(), |quantized| quantized.expressed)
}

fn same_bits(operand: Type, result: Type) -> Check {
    let width = |ty: Type| {
        let stored = Quantized::of(ty).map_or(ty.element(), |quantized| quantized.storage);
        i128::from(stored.bits().unwrap_or(0))
    };
    if width(operand) == width(result) {
        return same_shapes([operand, result]);
    }
    let (narrow, wide) =
        if width(operand) < width(result) { (operand, result) } else { (result, operand) };
    let fits = dims(narrow).split_last().is_some_and(|(last, outer)| {
        meet_dims(outer, &dims(wide)).is_some()
            && (last.size() == DYNAMIC || i128::from(last.size()) * width(narrow) == width(wide))
    });
    require!(fits, "{narrow} does not hold the bits of {wide} along its last axis")
}

/// The result type alone, if the operands are its parts.
const COMPLEX_TYPE: Directive = Directive::new(
    |p, draft| {
        let start = p.offset();
        if !p.peek("(") && !p.ty()?.element().is_complex() {
            return Err(p.error_at(start, "expected a tensor of complex numbers"));
        }
        p.rewind(start);
        parse_by_result(p, draft, parts)
    },
    |op, p| print_by_result(op, p, parts),
);

fn parts(complex: Type) -> Type {
    complex.with_element(real_part(complex))
}
