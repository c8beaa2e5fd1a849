//! Windows of tensors, and tensors as windows of larger ones. A slice may leave out dimensions of
//! size 1.

use downhaul_ir::attr::{I32s, I64s};
use downhaul_ir::decl::{Directive, one};
use downhaul_ir::{Check, Op, OpDef, Shape, Type, op, require};

use super::{BODY, RANKED, sum, yields_elements};
use crate::arith::rules::{INDEX, has_type};
use crate::flags::Flag;
use crate::memref::mixed;
use crate::memref::window::{self, COMPLETE, OFFSETS, SIZES, STRIDES, WITHIN};
use crate::rules::{compatible, inside};
use crate::scf::InParallel;

pub(super) const SLICES: &[&OpDef] =
    &[ExtractSlice::DEF, InsertSlice::DEF, ParallelInsertSlice::DEF, Pad::DEF];

pub(super) const LIKE_DEST: &str = "The result has the type of `dest`.";
const SLICE: &str = "The slice has the window's sizes and the whole's element type.";

const LOW: Directive = mixed::list!("static_low", "low");
const HIGH: Directive = mixed::list!("static_high", "high");

op! {
    /// A strided window of a tensor.
    "tensor.extract_slice" ExtractSlice(source: RANKED, offsets: [INDEX], sizes: [INDEX], strides: [INDEX]) {
        static_offsets: I64s,
        static_sizes: I64s,
        static_strides: I64s,
        operandSegmentSizes: I32s,
    } -> (result: RANKED)
    traits(PURE, MOVEMENT)
    syntax "$source$OFFSETS $SIZES $STRIDES $attrs : $type(source) to $type(result)"
    requires {
        window COMPLETE => |op| window::check_complete(*op, op.source().ty()),
        bounds WITHIN => |op| window::check_within(*op, op.source().ty()),
    }
    ensures { slice SLICE => |op| is_slice(*op, op.result().ty(), op.source().ty()), }

    /// `dest` with `source` in a strided window.
    "tensor.insert_slice" InsertSlice(
        source: RANKED, dest: RANKED, offsets: [INDEX], sizes: [INDEX], strides: [INDEX],
    ) {
        static_offsets: I64s,
        static_sizes: I64s,
        static_strides: I64s,
        operandSegmentSizes: I32s,
    } -> (result: RANKED)
    traits(PURE, MOVEMENT)
    syntax "$source into $dest$OFFSETS $SIZES $STRIDES $attrs : $type(source) into $type(dest, result)"
    infer(|op| one(op.dest().ty()))
    requires {
        window COMPLETE => |op| window::check_complete(*op, op.dest().ty()),
        bounds WITHIN => |op| window::check_within(*op, op.dest().ty()),
        slice SLICE => |op| is_slice(*op, op.source().ty(), op.dest().ty()),
    }
    ensures { result LIKE_DEST => |op| has_type(op.result(), op.dest().ty()), }

    /// Puts `source` into a window of a tensor that the rounds of an `scf.forall` share.
    "tensor.parallel_insert_slice" ParallelInsertSlice(
        source: RANKED, dest: RANKED, offsets: [INDEX], sizes: [INDEX], strides: [INDEX],
    ) {
        static_offsets: I64s,
        static_sizes: I64s,
        static_strides: I64s,
        operandSegmentSizes: I32s,
    } -> ()
    traits(PURE)
    syntax "$source into $dest$OFFSETS $SIZES $STRIDES $attrs : $type(source) into $type(dest)"
    requires {
        parent "It stands directly inside an `scf.forall.in_parallel`." => |op| inside(*op, &[InParallel::DEF]),
        window COMPLETE => |op| window::check_complete(*op, op.dest().ty()),
        bounds WITHIN => |op| window::check_within(*op, op.dest().ty()),
        slice SLICE => |op| is_slice(*op, op.source().ty(), op.dest().ty()),
    }

    /// `source`, with `low` elements before it and `high` after it in each dimension. The body
    /// gives each of those.
    "tensor.pad" Pad(source: RANKED, low: [INDEX], high: [INDEX]) {
        static_low: I64s,
        static_high: I64s,
        nofold: Flag = false,
        operandSegmentSizes: I32s,
    } -> (result: RANKED)
    regions(body)
    traits(PURE, MOVEMENT, SINGLE_BLOCK)
    syntax "$source $(nofold$nofold)? low$LOW high$HIGH $body $attrs : $type(source) to $type(result)"
    ensures {
        result "The result has the source's sizes with the padding." => |op| {
            let (from, to) = (op.source().ty(), op.result().ty());
            mixed::check(op.static_low(), op.low()).and(mixed::check(op.static_high(), op.high()))?;
            let padding = op.static_low().iter().zip(op.static_high());
            let shape: Shape = from.shape().iter().zip(padding).map(|(&size, (&low, &high))| sum(size, sum(low, high))).collect();
            let has_ranks = [op.static_low().len(), op.static_high().len()] == [from.rank(); 2];
            require!(has_ranks && compatible(&shape, to.shape()) && from.element() == to.element(), "it pads {from} to {to}")
        },
        body BODY => |op| yields_elements(*op),
    }
}

/// The window's axis for each of the slice's.
pub fn kept_axes(op: Op<'_>, slice: Type) -> Option<Vec<usize>> {
    let [_, (sizes, _), _] = window::lists(op);
    window::kept_axes(
        sizes.iter().map(|&size| (size, ())),
        slice.shape().iter().map(|&size| (size, ())),
    )
}

fn is_slice(op: Op<'_>, slice: Type, whole: Type) -> Check {
    let fits = slice.element() == whole.element() && kept_axes(op, slice).is_some();
    require!(fits, "this window of {whole} is not a {slice}")
}
