//! Factorisations, solvers and Fourier transforms, over the last axes of a batch.

use downhaul_ir::attr::{Bool, I64s};
use downhaul_ir::decl::{Inferred, one};
use downhaul_ir::{Check, OpDef, Type, TypeKind, op, require};

use super::rules::*;
use super::syntax::ONE_TYPE;
use super::types::*;
use super::{FftType, Transposition};

pub(super) const OPS: &[&OpDef] = &[Cholesky::DEF, TriangularSolve::DEF, Fft::DEF];

op! {
    /// The triangular factor of each symmetric positive definite matrix.
    "stablehlo.cholesky" Cholesky(a: INEXACT) { lower: Bool = false } -> (result: INEXACT)
    traits(PURE)
    syntax "$a$(, lower = $lower)? $attrs : $ONE_TYPE"
    infer(|op| like_operands(*op))
    requires {
        C2 "The operand has at least two axes." => |op| holds_matrices(op.a().ty()),
        C3 "The last two axes have the same size." => |op| is_square(op.a().ty()),
    }
    ensures {
        C1 "The result has the operand's type, apart from quantization parameters."
            => |op| one_type(*op),
    }

    /// Solves `a x = b`, or `x a = b`, for each triangular matrix `a`.
    "stablehlo.triangular_solve" TriangularSolve(a: FLOATS_OR_COMPLEXES, b: FLOATS_OR_COMPLEXES) {
        left_side: Bool,
        lower: Bool,
        unit_diagonal: Bool,
        transpose_a: Transposition,
    } -> (result: FLOATS_OR_COMPLEXES)
    traits(PURE)
    infer(|op| one(op.b().ty()))
    requires {
        C1 "The operands have one element type." => |op| same_baselines(types_of(op.operands())),
        C2 "The operands have one rank, of at least 2."
            => |op| holds_matrices(op.a().ty()).and(same_rank(op.a().ty(), op.b().ty())),
        C3 "The batches agree, and `a` is square with the size of the side of `b` that it meets." => |op| {
            let (a, b, last) = (op.a().ty(), op.b().ty(), op.a().rank() as i64 - 1);
            let batch: Vec<i64> = (0..last - 1).collect();
            is_square(a)?;
            paired_sizes((a, &batch), (b, &batch))?;
            paired_sizes((a, &[last]), (b, &[last - i64::from(op.left_side())]))
        },
        transpose "`transpose_a` is valid."
            => |op| require!(op.transpose_a() != Transposition::Invalid, "it is TRANSPOSE_INVALID"),
    }
    ensures { C4 "The result has the type of `b`." => |op| inferred_types(*op), }

    /// A Fourier transform over the last axes, forward or inverse, of real or complex numbers.
    "stablehlo.fft" Fft(operand: FLOATS_OR_COMPLEXES) { fft_type: FftType, fft_length: I64s }
        -> (result: FLOATS_OR_COMPLEXES)
    traits(PURE)
    syntax "$operand, type = $fft_type, length = $fft_length $attrs : $signature"
    infer(transformed)
    requires {
        C3 "The transform has one, two or three axes." => |op| {
            require!(matches!(op.fft_length().len(), 1..=3), "`fft_length` is {:?}", op.fft_length())
        },
        C1 "The operand has at least as many axes as the transform." => |op| {
            let (count, operand) = (op.fft_length().len(), op.operand().ty());
            require!(count <= operand.rank(), "it transforms {count} axes of {operand}")
        },
    }
    ensures {
        C2 "RFFT takes f32 or f64 and gives complex numbers of those, IRFFT does the reverse, and \
            the others keep a complex type." => |op| {
            let (operand, is_real) = (op.operand().ty(), op.fft_type() == FftType::Rfft);
            let rule = if is_real { COMPLEX_PARTS } else { COMPLEXES };
            require!((rule.accepts)(operand), "{} cannot take {operand}", op.fft_type().keyword())?;
            same_elements([op.result().ty(), transformed_element(op)])
        },
        C4 "The last sizes of a real operand or result are `fft_length`." => |op| {
            let lengths = op.fft_length();
            at_least("fft_length", lengths, 0)?;
            all_types(*op).filter(|ty| ty.element().is_float()).try_for_each(|real| {
                let mut pairs = real.shape().iter().rev().zip(lengths.iter().rev());
                let agree = pairs.all(|(&size, &length)| sizes_agree(size, length));
                require!(agree, "`fft_length` is {lengths:?} for {real}")
            })
        },
        C5 "The result has the operand's shape, except that the complex side of a real transform \
            has a last size of `n / 2 + 1`, or 0 if `n` is." => |op| {
            if op.fft_type() == FftType::Irfft {
                let (operand, lengths) = (op.operand().ty(), op.fft_length());
                let mut sizes = operand.shape().iter().rev().zip(lengths.iter().rev()).enumerate();
                let agree = sizes.all(|(i, (&size, &n))| sizes_agree(size, if i == 0 { spectrum(n) } else { n }));
                require!(agree, "{operand} is not the spectrum of real data of lengths {lengths:?}")?;
            }
            inferred_shapes(*op)
        },
    }
}

fn holds_matrices(ty: Type) -> Check {
    require!(ty.rank() >= 2, "{ty} has rank {}", ty.rank())
}

fn is_square(ty: Type) -> Check {
    let last = ty.rank() as i64 - 1;
    paired_sizes((ty, &[last - 1]), (ty, &[last]))
}

/// How many frequencies describe this many real samples.
fn spectrum(length: i64) -> i64 {
    if length == 0 { 0 } else { length / 2 + 1 }
}

fn transformed_element(op: Fft<'_>) -> Type {
    let part = real_part(op.operand().ty());
    if op.fft_type() == FftType::Irfft { part } else { Type::new(TypeKind::Complex(part)) }
}

fn transformed(op: Fft<'_>) -> Inferred {
    let mut all = dims(op.operand().ty());
    if let (Some(last), Some(&length)) = (all.last_mut(), op.fft_length().last()) {
        match op.fft_type() {
            FftType::Rfft => *last = Dim::Static(spectrum(length)),
            FftType::Irfft => *last = Dim::Static(length),
            FftType::Fft | FftType::Ifft => {}
        }
    }
    one(tensor_of(&all, transformed_element(op)))
}
