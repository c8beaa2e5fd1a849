//! Ops that pass compound values through regions pass their parts instead.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{BlockId, Builder, Op, OpState, RegionId, Type, Types, ValueId, Values};

use super::{join, split};
use crate::analysis::compounds::parts;
use crate::analysis::reductions::combiners;
use crate::formula::is_pointwise;

pub fn flatten(op: Op<'_>) -> Option<Rewrite> {
    let variadic = [
        hlo::While::DEF,
        hlo::If::DEF,
        hlo::Case::DEF,
        hlo::Reduce::DEF,
        hlo::ReduceWindow::DEF,
        hlo::Scatter::DEF,
        hlo::Sort::DEF,
        hlo::OptimizationBarrier::DEF,
    ];
    if !variadic.contains(&op.def()) {
        return None;
    }
    let blocks: Vec<BlockId> = op.regions().map(|region| region.entry().id).collect();
    let (mut state, types) = (OpState::like(op, op.operands().ids), op.results().types());
    // A comparator takes the two elements of each input side by side.
    let ways = if op.is::<hlo::Sort>() { 2 } else { 1 };
    Rewrite::with_all(move |b| {
        state.operands = split_all(b, &state.operands);
        state.regions = blocks.into_iter().map(|block| flat_region(b, block, ways)).collect();
        let flat = b.create(state.with_results(&part_types(&types)));
        let mut results = b.results(flat).into_iter();
        types.iter().map(|&ty| join_next(b, &mut results, ty)).collect()
    })
}

/// A reduction whose results do not depend on each other, as the halves of a complex running sum
/// do not, becomes one for each. Those can be vectorised, and recognised as running sums.
pub fn separate(op: Op<'_>) -> Option<Rewrite> {
    let count = op.results().len();
    if count < 2 || !(op.is::<hlo::Reduce>() || op.is::<hlo::ReduceWindow>()) {
        return None;
    }
    let (body, whole) = (op.region(0).entry(), OpState::like(op, op.operands().ids));
    // Sums side by side vectorise as they are, and read what their terms share only once.
    if op.is::<hlo::Reduce>() && combiners(body).is_some_and(|ops| ops[0].is::<hlo::Add>()) {
        return None;
    }
    let combiners = body.yielded().iter().enumerate().map(|(number, yielded)| {
        let own = [number, count + number].map(|at| body.arguments().ids[at]);
        let combiner = yielded
            .op()
            .filter(|producer| producer.operands().ids == own && is_pointwise(*producer))?;
        Some((OpState::like(combiner, &[]), yielded.ty(), op.result(number).ty()))
    });
    let combiners = combiners.collect::<Option<Vec<_>>>().filter(|_| op.is_pure())?;
    Rewrite::with_all(move |b| {
        let one = |(number, (combiner, scalar, result)): (usize, (OpState, Type, Type))| {
            let mut state = whole.clone().with_results(&[result]);
            state.operands = [number, count + number].map(|at| whole.operands[at])[..].into();
            state.regions.push(b.build_region(&[scalar; 2], |b, pair| {
                let combined = b.create_value(OpState { operands: pair.into(), ..combiner });
                hlo::Return::build(b, &[combined]);
            }));
            b.create_value(state)
        };
        combiners.into_iter().enumerate().map(one).collect()
    })
}

/// The arguments of `block` come in runs of `ways` of one type, and so will their parts.
fn flat_region(b: &mut Builder<'_>, block: BlockId, ways: usize) -> RegionId {
    let types: Types = b.block(block).arguments().types().into_iter().step_by(ways).collect();
    let flat: Types = part_types(&types).into_iter().flat_map(|ty| vec![ty; ways]).collect();
    b.build_region(&flat, |b, flat| {
        let mut streams: Vec<_> =
            (0..ways).map(|way| flat.iter().copied().skip(way).step_by(ways)).collect();
        let mut arguments = Values::new();
        for &ty in &types {
            arguments.extend(streams.iter_mut().map(|stream| join_next(b, stream, ty)));
        }
        let yielded = b.inline(block, &arguments);
        let yielded = split_all(b, &yielded);
        hlo::Return::build(b, &yielded);
    })
}

fn part_types(types: &[Type]) -> Types {
    types.iter().copied().flat_map(parts).collect()
}

fn split_all(b: &mut Builder<'_>, values: &[ValueId]) -> Values {
    values.iter().flat_map(|&value| split(b, value)).collect()
}

fn join_next(b: &mut Builder<'_>, flat: &mut impl Iterator<Item = ValueId>, ty: Type) -> ValueId {
    join(b, &Values::from_iter(flat.take(parts(ty).len())), ty)
}
