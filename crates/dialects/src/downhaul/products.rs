//! Products of operands in the forms that the matrix library reads.

use downhaul_ir::attr::{Bool, I64, I64s};
use downhaul_ir::decl::{Inferred, one};
use downhaul_ir::{Check, Extents, Type, TypeRule, op, require};

use super::primitives::{FLOATS, TENSOR};
use crate::routine::{Element, GROUP, Panels};
use crate::stablehlo::attrs::record::Bare;
use crate::stablehlo::rules::{disjoint, exist, inferred_exactly, paired_sizes, same_length};
use crate::stablehlo::{DotDimensionNumbers, contracted};

const WORDS: TypeRule =
    TypeRule::new("a tensor of i32", |ty| (TENSOR.accepts)(ty) && ty.element() == Type::I32);
const BYTES: TypeRule = TypeRule::new("a tensor of i8 or ui8", |ty| {
    (TENSOR.accepts)(ty) && [Type::I8, Type::unsigned(8)].contains(&ty.element())
});
const ROWS: TypeRule = TypeRule::new("a tensor of f32, i8 or ui8", |ty| {
    (BYTES.accepts)(ty) || ((TENSOR.accepts)(ty) && ty.element() == Type::F32)
});

op! {
    /// A `dot_general` in which each element of an operand holds two `i16`, and a product is the
    /// sum of the low halves' product and the high halves'. Sums wrap.
    "downhaul.paired_dot" PairedDot(lhs: WORDS, rhs: WORDS) {
        dot_dimension_numbers: DotDimensionNumbers,
    } -> (result: WORDS)
    traits(PURE, CONTRACTION)
    syntax "$lhs, $rhs $attrs : $signature"
    infer(|op| contracted(op.lhs().ty(), op.rhs().ty(), op.dot_dimension_numbers()))
    requires {
        axes "The batching and contracting axes exist, are distinct, and pair up in size." => |op| {
            dot_axes([op.lhs().ty(), op.rhs().ty()], op.dot_dimension_numbers())
        },
        depth "Each sum has a term." => |op| has_terms(op.lhs().ty(), op.dot_dimension_numbers().depths()[0]),
    }
    ensures {
        result "The result has the shape of a `dot_general`'s." => |op| inferred_exactly(*op),
    }

    /// Like `downhaul.paired_dot`, with two `bf16` in each element and sums of `f32`.
    "downhaul.paired_bf16_dot" PairedBf16Dot(lhs: WORDS, rhs: WORDS) {
        dot_dimension_numbers: DotDimensionNumbers,
    } -> (result: FLOATS)
    traits(PURE, CONTRACTION)
    syntax "$lhs, $rhs $attrs : $signature"
    infer(|op| contracted(op.lhs().ty().with_element(Type::F32), op.rhs().ty(), op.dot_dimension_numbers()))
    requires {
        axes "The batching and contracting axes exist, are distinct, and pair up in size." => |op| {
            dot_axes([op.lhs().ty(), op.rhs().ty()], op.dot_dimension_numbers())
        },
        depth "Each sum has a term." => |op| has_terms(op.lhs().ty(), op.dot_dimension_numbers().depths()[0]),
    }
    ensures {
        result "The result has the shape of a `dot_general`'s." => |op| inferred_exactly(*op),
    }

    /// A `dot_general` of bytes, into sums of `i32` that wrap.
    "downhaul.byte_dot" ByteDot(lhs: BYTES, rhs: BYTES) {
        dot_dimension_numbers: DotDimensionNumbers,
    } -> (result: WORDS)
    traits(PURE, CONTRACTION)
    syntax "$lhs, $rhs $attrs : $signature"
    infer(|op| contracted(op.lhs().ty().with_element(Type::I32), op.rhs().ty(), op.dot_dimension_numbers()))
    requires {
        axes "The batching and contracting axes exist, are distinct, and pair up in size." => |op| {
            dot_axes([op.lhs().ty(), op.rhs().ty()], op.dot_dimension_numbers())
        },
        rhs "The right operand is a tensor of i8 whose sizes are constants." => |op| {
            require!(op.rhs().ty().is_static() && op.rhs().ty().element() == Type::I8, "it is {}", op.rhs().ty())
        },
        depth "The last axis of `lhs` is the last contracting one, and holds whole words." => |op| {
            let depth = op.dot_dimension_numbers().depths()[0];
            has_terms(op.lhs().ty(), depth).and(ends_in(op.lhs().ty(), depth, 4))
        },
    }
    ensures {
        result "The result has the shape of a `dot_general`'s." => |op| inferred_exactly(*op),
    }

    /// A `dot_general` with weights that are packed already: a matrix of `columns` for each index
    /// along `batch`. The last `depth` axes of `lhs` are summed. With `groups`, which are the scale
    /// and the sum of each 32 steps, bytes are multiplied by blocks of weights into sums of `f32`.
    /// `as_written` rules out Winograd's method.
    "downhaul.packed_dot" PackedDot(lhs: ROWS, weights: TENSOR, groups: [FLOATS]) {
        batch: I64s, depth: I64, columns: I64, panels: Bare<Panels>, as_written: Bool = false,
    } -> (result: TENSOR)
    traits(PURE, CONTRACTION)
    syntax "$lhs, $weights [$groups], batch = $batch, depth = $depth, columns = $columns, $panels $attrs : $signature"
    infer(infer_packed)
    requires {
        axes "There is a column, and `lhs` has the summed axes after any one batch axis." => |op| {
            let free = op.lhs().rank() as i64 - op.depth();
            let has_batch = op.batch().len() <= 1 && op.batch().iter().all(|axis| (0..free).contains(axis));
            require!(op.depth() > 0 && free >= 0 && has_batch && op.columns() > 0, "it is {}", op.lhs().ty())
        },
        depth "The sizes of the weights are constants, and bytes come in whole words." => |op| {
            let (lhs, depth) = (op.lhs().ty(), op.summed());
            let is_known = depth.iter().chain(op.batch()).all(|&axis| !lhs.extents()[axis as usize].is_open());
            require!(is_known, "it is {lhs}").and(has_terms(lhs, &depth))?;
            ends_in(lhs, &depth, if op.element() == Element::F32 { 1 } else { 4 })
        },
        weights "The weights are the tensor that the panels describe." => |op| {
            let is_sized = (1..1 << 48).contains(&op.panels().elements);
            require!(is_sized && op.weights().ty() == op.panels().ty(op.element()), "they are {}", op.weights().ty())
        },
        groups "Without a batch, rows of i8 may have two tensors with an f32 for each group." => |op| {
            let fits = |ty: Type| ty.element() == Type::F32 && ty.count() * GROUP == op.lhs().ty().count();
            let are_right = op.groups().len() == 2 && op.groups().types().into_iter().all(fits);
            let may_have = op.lhs().ty().element() == Type::I8 && op.batch().is_empty();
            require!(op.groups().is_empty() || (may_have && are_right), "the rows are {}", op.lhs().ty())
        },
    }
    ensures {
        result "The result has the batch, the other axes of `lhs`, and the columns." => |op| inferred_exactly(*op),
    }
}

impl PackedDot<'_> {
    pub fn element(self) -> Element {
        if self.groups().is_empty() {
            Element::of_rows(self.lhs().ty().element())
        } else {
            Element::ScaledI8
        }
    }

    /// The axes of `lhs` that are summed.
    pub fn summed(self) -> Vec<i64> {
        let rank = self.lhs().rank() as i64;
        (rank - self.depth()..rank).collect()
    }
}

fn infer_packed(op: PackedDot<'_>) -> Inferred {
    let free = (0..op.lhs().rank() as i64 - op.depth()).filter(|axis| !op.batch().contains(axis));
    let sizes =
        op.batch().iter().copied().chain(free).map(|axis| op.lhs().extents()[axis as usize]);
    let shape: Extents = sizes.chain([op.columns().into()]).collect();
    let is_exact = [Element::U8, Element::I8].contains(&op.element());
    one(Type::sized(&shape, if is_exact { Type::I32 } else { Type::F32 }))
}

fn dot_axes(types: [Type; 2], numbers: &DotDimensionNumbers) -> Check {
    let (batching, contracting) = (numbers.batching(), numbers.contracting());
    (0..2).try_for_each(|side| disjoint(batching[side], contracting[side]))?;
    [batching, contracting].into_iter().try_for_each(|[left, right]| {
        same_length(left, right).and(exist(left, types[0])).and(exist(right, types[1]))?;
        paired_sizes((types[0], left.1), (types[1], right.1))
    })
}

fn has_terms(lhs: Type, depth: &[i64]) -> Check {
    let is_empty = depth.iter().any(|&axis| lhs.shape()[axis as usize] == 0);
    require!(!is_empty, "a contracting axis of {lhs} is empty")
}

/// Whether the last of `depth` is the last axis, and a multiple of `unit`.
fn ends_in(lhs: Type, depth: &[i64], unit: i64) -> Check {
    let size = lhs.extents().last().and_then(|size| size.known());
    let is_last = depth.last() == Some(&(lhs.rank() as i64 - 1));
    require!(is_last && size.is_some_and(|size| size % unit == 0), "it is {lhs}")
}
