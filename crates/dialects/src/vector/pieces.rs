//! Ops that cut vectors into pieces, put pieces in, or weave them together.

use downhaul_ir::attr::{ArrayOf, I64, I64s};
use downhaul_ir::decl::one;
use downhaul_ir::{Attr, Check, OpDef, Shape, Type, TypeRule, op, require};
use smallvec::smallvec;

use super::VECTOR;
use crate::arith::rules::has_type;
use crate::rules::{is_permutation, same_types};

pub(super) const PIECES: &[&OpDef] = &[
    ToElements::DEF,
    Transpose::DEF,
    ExtractStridedSlice::DEF,
    InsertStridedSlice::DEF,
    Interleave::DEF,
    Deinterleave::DEF,
];

const WINDOW: &str =
    "The lists suit the ranks, every stride is 1, and the slice lies within the whole.";

op! {
    /// The lanes as scalars, in row-major order.
    "vector.to_elements" ToElements(source: VECTOR) -> (elements: [TypeRule::ANY])
    traits(PURE)
    syntax "$source $attrs : $type(source)"
    infer(|op| op.scalars())
    ensures {
        elements "There is one result of the element type for each lane." => |op| {
            same_types("the results are", &op.elements().types(), &op.scalars()?)
        },
    }

    /// Dimension `i` of the result is dimension `permutation[i]` of the source.
    "vector.transpose" Transpose(source: VECTOR) { permutation: I64s } -> (result: VECTOR)
    traits(PURE)
    syntax "$source, $permutation $attrs : $type(source) to $type(result)"
    ensures {
        result "The result has the source's dimensions, in the order of the permutation." => |op| {
            let from = op.source().ty();
            is_permutation(op.permutation(), from.rank())?;
            let shape: Shape = op.permutation().iter().map(|&axis| from.shape()[axis as usize]).collect();
            has_type(op.result(), Type::vector(&shape, from.element()))
        },
    }

    /// A window of the leading dimensions.
    "vector.extract_strided_slice" ExtractStridedSlice(source: VECTOR) {
        offsets: ArrayOf<I64>,
        sizes: ArrayOf<I64>,
        strides: ArrayOf<I64>,
    } -> (result: VECTOR)
    traits(PURE)
    syntax "$source $attrs : $type(source) to $type(result)"
    ensures {
        window WINDOW => |op| {
            let (from, mut sizes) = (op.source().ty(), numbers(op.sizes()));
            let counts = [op.offsets().len(), op.strides().len()];
            require!(counts == [sizes.len(); 2] && sizes.len() <= from.rank(), "the lists do not suit {from}")?;
            within(from, op.offsets(), &sizes, op.strides())?;
            sizes.extend_from_slice(&from.shape()[sizes.len()..]);
            has_type(op.result(), Type::vector(&sizes, from.element()))
        },
    }

    /// `dest` with `value` in a window of its last dimensions.
    "vector.insert_strided_slice" InsertStridedSlice(value: VECTOR, dest: VECTOR) {
        offsets: ArrayOf<I64>,
        strides: ArrayOf<I64>,
    } -> (result: VECTOR)
    traits(PURE)
    syntax "$value, $dest $attrs : $type(value) into $type(dest, result)"
    infer(|op| one(op.dest().ty()))
    ensures {
        window WINDOW => |op| {
            let (slice, whole) = (op.value().ty(), op.dest().ty());
            let fits = op.offsets().len() == whole.rank() && op.strides().len() == slice.rank()
                && slice.rank() <= whole.rank() && slice.element() == whole.element();
            require!(fits, "it inserts {slice} into {whole}")?;
            within(whole, op.offsets(), &op.sizes(), op.strides()).and(has_type(op.result(), whole))
        },
    }

    /// The lanes of `lhs` and `rhs` in turn, along the last dimension.
    "vector.interleave" Interleave(lhs: VECTOR, rhs: VECTOR) -> (result: VECTOR)
    traits(PURE)
    syntax "$lhs, $rhs $attrs : $type(lhs, rhs) -> $type(result)"
    ensures {
        halves HALVES => |op| are_halves([op.lhs().ty(), op.rhs().ty()], op.result().ty()),
    }

    /// The even and the odd lanes along the last dimension.
    "vector.deinterleave" Deinterleave(source: VECTOR) -> (even: VECTOR, odd: VECTOR)
    traits(PURE)
    syntax "$source $attrs : $type(source) -> $type(even, odd)"
    ensures {
        halves HALVES => |op| are_halves([op.even().ty(), op.odd().ty()], op.source().ty()),
    }
}

const HALVES: &str =
    "Both halves have one type, which is the whole's with half its last dimension.";

impl ToElements<'_> {
    fn scalars(self) -> downhaul_ir::decl::Inferred {
        const MOST: i64 = 1 << 16;
        let ty = self.source().ty();
        let count = ty.element_count().filter(|&count| count <= MOST);
        Ok(
            smallvec![ty.element(); count.ok_or_else(|| format!("{ty} has more than {MOST} lanes"))? as usize],
        )
    }
}

impl InsertStridedSlice<'_> {
    /// The window's size in each dimension of `dest`.
    pub fn sizes(self) -> Shape {
        let ones = std::iter::repeat_n(1, self.dest().rank() - self.value().rank());
        ones.chain(self.value().shape().iter().copied()).collect()
    }
}

pub fn numbers(list: &[Attr]) -> Shape {
    list.iter().filter_map(Attr::as_int).collect()
}

fn within(whole: Type, offsets: &[Attr], sizes: &[i64], strides: &[Attr]) -> Check {
    require!(numbers(strides).iter().all(|&stride| stride == 1), "a stride is not 1")?;
    numbers(offsets).iter().zip(sizes).zip(whole.shape()).try_for_each(
        |((&first, &size), &extent)| {
            let fits = (0..extent).contains(&first) && (1..=extent - first).contains(&size);
            require!(fits, "{size} lanes from {first} on are not among {extent}")
        },
    )
}

fn are_halves([one, other]: [Type; 2], whole: Type) -> Check {
    let (last, leading) = one.shape().split_last().unwrap_or((&1, &[]));
    let doubled = Type::vector(&[leading, &[last.saturating_mul(2)]].concat(), one.element());
    require!(one == other && doubled == whole, "{one} and {other} do not make {whole}")
}
