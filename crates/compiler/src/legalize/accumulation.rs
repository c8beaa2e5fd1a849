//! Keeps long runs of arithmetic accurate. A running sum stops growing once its terms fall below
//! its last bit: in `bf16`, a sum of ones stops at 256.
//!
//! These rules give accumulators a wider type or shorter runs. Plain sums and running sums of `f32`
//! and `f64` need neither, because their loops are generated in blocks.

use downhaul_builder::expr::{Expr, formula, ids, resized};
use downhaul_dialects::downhaul::{MOST_REPEATS, Scan, WIDENED};
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{
    Attr, Block, BlockId, Builder, Extents, Mapping, Op, OpDef, OpId, OpState, RegionId,
};
use downhaul_ir::{Extent, Traits, Type, Types, ValueId, Values};
use downhaul_reference::{MOST_PLAIN_TERMS, most_repeats};

use crate::analysis::reductions::{reduced_count, window_sizes};
use crate::build;
use crate::cost::{SUM_BLOCK, elements};
use crate::formula::commutative_op;

const SUMS: [&OpDef; 2] = [hlo::Add::DEF, hlo::Subtract::DEF];

/// Many floats narrower than `f32` are added and multiplied up in `f32`, and rounded at the end.
pub fn widen_narrow(op: Op<'_>) -> Option<Rewrite> {
    let is_narrow = |ty: Type| ty.float_format().is_some_and(|format| format.bits() < 32);
    let body = (terms(op)? > MOST_PLAIN_TERMS).then(|| op.region(0).entry())?;
    let rounds =
        computes(body, &SUMS, is_narrow) || computes(body, &[hlo::Multiply::DEF], is_narrow);
    rounds.then(|| widen(op, is_narrow, Type::F32, None))?
}

/// A scatter cannot add in blocks, since its indices decide which terms meet. If many may, it adds
/// in `f64`. That halves the speed of vectors, so rows that are likely to spread out tolerate more.
pub fn widen_long_scatter(op: Op<'_>) -> Option<Rewrite> {
    /// As many as one pass of a matrix product adds up.
    const MOST_TERMS: i64 = 1024;
    const MOST_SPREAD_ROWS: i64 = 1 << 16;
    const SHORTEST_ROW: i64 = 8;
    let op = op.get::<hlo::Scatter>()?;
    let [places, updates] =
        [op.result(0), op.updates().at(0)].map(|value| elements(value.ty()).max(1));
    let has_rows = window_sizes(op).iter().product::<Extent>().is_at_least(SHORTEST_ROW);
    let most = if has_rows && updates / places < SUM_BLOCK { MOST_SPREAD_ROWS } else { MOST_TERMS };
    // Widening takes a pass over the operand, which few updates do not repay.
    let is_long = terms(*op)? / (places / updates).max(1) > most;
    let is_single = |ty: Type| ty == Type::F32;
    (is_long && computes(op.update_computation().entry(), &SUMS, is_single))
        .then(|| widen(*op, is_single, Type::F64, Some(WIDENED)))?
}

/// How many terms may go into one result of an op that combines them by its region. An open size
/// may be any.
fn terms(op: Op<'_>) -> Option<i64> {
    if let Some(op) = op.get::<hlo::Scatter>() {
        let most = op.scatter_indices().extents().iter().map(|size| size.bounds()[1]);
        let possible = most_repeats(op, &Vec::from_iter(most));
        return Some(
            possible.min(op.attr(MOST_REPEATS).and_then(Attr::as_int).unwrap_or(possible)),
        );
    }
    let scanned = || op.get::<Scan>().map(|op| op.input().extents()[op.dimension() as usize]);
    Some(op.get().map(reduced_count).or_else(scanned)?.bounds()[1])
}

/// Whether a formula of scalars holds one of `ops` on such elements, and never looks at their bits.
fn computes(body: Block<'_>, ops: &[&OpDef], is_element: fn(Type) -> bool) -> bool {
    body.body().any(|op| ops.contains(&op.def()) && is_element(op.result(0).ty().element()))
        && !body.body().any(Op::is::<hlo::BitcastConvert>)
        && build::is_scalar_block(body)
}

/// The same op with `wide` for every narrow element, in its body too.
fn widen(
    op: Op<'_>,
    is_narrow: fn(Type) -> bool,
    wide: Type,
    mark: Option<&'static str>,
) -> Option<Rewrite> {
    let widening = Widening { is_narrow, wide };
    let (mut state, types) = (OpState::like(op, op.operands().ids), op.results().types());
    if let Some(mark) = mark {
        state = state.with_attr(mark, Attr::Unit);
    }
    let body = op.region(0).entry().id;
    Rewrite::with_all(move |b| {
        state.operands = widening.values(b, &state.operands);
        state.regions.push(widening.region(b, body));
        let widened = b.create(state.with_results(&widening.types(&types)));
        let results = b.results(widened).into_iter().zip(types);
        results.map(|(result, ty)| build::convert(b, result, ty.element())).collect()
    })
}

#[derive(Clone, Copy)]
struct Widening {
    is_narrow: fn(Type) -> bool,
    wide: Type,
}

impl Widening {
    fn types(self, types: &[Type]) -> Types {
        let widen = |&ty: &Type| match (self.is_narrow)(ty.element()) {
            true => ty.with_element(self.wide),
            false => ty,
        };
        types.iter().map(widen).collect()
    }

    fn values(self, b: &mut Builder<'_>, values: &[ValueId]) -> Values {
        let pairs = values.iter().zip(self.types(&b.types(values)));
        pairs.map(|(&value, ty)| build::convert(b, value, ty.element())).collect()
    }

    /// Constants and captured values are converted where they are used.
    fn region(self, b: &mut Builder<'_>, block: BlockId) -> RegionId {
        let (old, mut mapping) = (b.arguments(block), Mapping::default());
        b.build_region(&self.types(&b.types(&old)), |b, arguments| {
            mapping.insert_all(&old, arguments);
            for op in b.block(block).ops().map(|op| op.id).collect::<Vec<OpId>>() {
                if b.op(op).has(Traits::CONSTANT) {
                    b.duplicate(op, &mut mapping);
                    continue;
                }
                let operands = mapping.get_all(b.op(op).operands().ids);
                let (operands, types) = (self.values(b, &operands), b.op(op).results().types());
                let state = OpState::like(b.op(op), &operands).with_results(&self.types(&types));
                let copy = b.create(state);
                mapping.insert_all(&b.results(op), &b.results(copy));
            }
        })
    }
}

/// A long scan by a formula that adds, such as a running `logsumexp`: each block is scanned by
/// itself, and then joined to the scan of the blocks before it.
pub fn scan_in_blocks(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<Scan>()?;
    let (axis, reverse, body) = (op.dimension() as usize, op.reverse(), op.body());
    let length = op.input().extents()[axis];
    if length.is_at_most(SUM_BLOCK)
        || commutative_op(body.entry()).is_some()
        || !computes(body.entry(), &SUMS, Type::is_float)
    {
        return None;
    }
    let (blocks, block, body) = (length.div_ceil(SUM_BLOCK), body.entry().id, body.id);
    formula(*op, move |operands| {
        let (input, init) = (operands[0], operands[1].id);
        let scan = |x: Expr<'_>, axis: usize| {
            x.with_builder(|b| {
                let body = build::copy_region(b, body);
                Scan::build(b, x.id, init, axis as i64, reverse, body)
            })
        };
        let pad = |x: Expr<'_>, ends: [Extent; 2]| {
            let none = vec![0; x.rank()];
            let [low, high] = ends.map(|amount| resized(&Extents::of(&none), axis, amount));
            x.with_builder(|b| hlo::Pad::build(b, x.id, init, low, high, &none))
        };
        let padded = input.sibling(pad(input, [Extent::ZERO, blocks * SUM_BLOCK - length]));
        let mut shape = resized(input.extents(), axis, blocks);
        shape.insert(axis + 1, SUM_BLOCK.into());
        let within = input.sibling(scan(padded.reshape(&shape), axis + 1));
        let (end, shift) = if reverse { (0, [-1, 1]) } else { (SUM_BLOCK - 1, [1, -1]) };
        let totals = input.sibling(scan(within.slice(axis + 1, end..end + 1), axis));
        let before = input.sibling(pad(totals, shift.map(Extent::from))).spread(&shape);
        let pair = ids(&if reverse { [within, before] } else { [before, within] });
        let joined = input.build(|b| build::lift_results(b, block, &pair)[0]);
        joined.reshape(padded.extents()).slice(axis, Extent::ZERO..length)
    })
}
