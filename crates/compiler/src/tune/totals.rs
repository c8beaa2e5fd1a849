//! Lets a loop carry a total instead of its terms. The gradient of a batched loop adds up a matrix
//! for each member of the batch, and only afterwards sums over the batch.

use downhaul_dialects::stablehlo::{self as hlo, DotDimensionNumbers, While};
use downhaul_ir::attr::AttrKind;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Builder, Module, Op, OpId, OpState, Type, Uses, Value, ValueId};
use foldhash::{HashMap, HashSet};

use crate::analysis::constants::number_of;
use crate::analysis::is_control_flow;
use crate::formula::commutative_op;
use crate::rules::{self, Survey};
use crate::{Optimization, build};

pub const CARRY_TOTALS: Optimization = Optimization {
    name: "carry-totals",
    summary: "Sum inside a loop what it would only add up for a sum afterwards",
};

/// The values that lead to one sum through additions, loops and branches, and nowhere else.
pub struct Web {
    sum: OpId,
    axes: Vec<i64>,
    members: HashSet<ValueId>,
    /// The operands through which other values enter.
    terms: Vec<(OpId, usize)>,
}

pub fn webs(survey: &Survey<'_>) -> Vec<Web> {
    survey.ops.iter().filter_map(|op| Web::of(op.get()?, &survey.uses)).collect()
}

impl Web {
    fn of(sum: hlo::Reduce<'_>, uses: &Uses) -> Option<Self> {
        let root = sum.inputs().at(0);
        commutative_op(sum.body().entry())?.get::<hlo::Add>()?;
        let is_plain = [Type::F32, Type::F64].contains(&root.ty().element())
            && root.ty().is_static()
            && number_of(sum.init_values().at(0)) == Some(0.0);
        let (mut members, mut terms) = (HashSet::default(), Vec::new());
        let mut used: HashMap<ValueId, usize> = HashMap::default();
        let (mut pending, mut has_loop) = (Vec::from_iter(is_plain.then_some((*sum, 0))), false);
        while let Some((user, position)) = pending.pop() {
            let value = user.operand(position);
            let Some((same, sources)) = sources(value, uses) else {
                terms.push((user.id, position));
                continue;
            };
            *used.entry(value.id).or_default() += 1;
            if !members.contains(&value.id) {
                has_loop |= same.len() > 1;
                members.extend(same.iter().map(|value| value.id));
                pending.extend(sources);
            }
        }
        let is_closed =
            |id: &ValueId| uses.count(sum.module.value(*id)) == *used.get(id).unwrap_or(&0);
        let axes = sum.dimensions().to_vec();
        (has_loop && members.iter().all(is_closed)).then_some(Self {
            sum: sum.id,
            axes,
            members,
            terms,
        })
    }
}

/// An op, and the position of one of its operands.
type Operand<'m> = (Op<'m>, usize);

/// The values that share a type with `value`, itself included, and the operands that it is the sum
/// of or one of.
fn sources<'m>(value: Value<'m>, uses: &Uses) -> Option<(Vec<Value<'m>>, Vec<Operand<'m>>)> {
    let (op, position) = (value.op().or_else(|| value.block()?.parent())?, value.position());
    if let Some(repeat) = op.get::<While>() {
        let [cond, body] = [repeat.cond().entry(), repeat.body().entry()];
        let same =
            vec![op.result(position), cond.arguments().at(position), body.arguments().at(position)];
        Some((same, vec![(op, position), (body.terminator()?, position)]))
    } else if is_control_flow(op) {
        let yields = op.regions().filter_map(|region| region.entry().terminator());
        Some((vec![value], yields.map(|end| (end, position)).collect()))
    } else {
        let is_step = (op.is::<hlo::Add>() || op.is::<hlo::Subtract>()) && uses.count(value) == 1;
        is_step.then(|| (vec![value], vec![(op, 0), (op, 1)]))
    }
}

/// Sums each term where it enters, which leaves nothing for the sum at the end.
pub fn carry(module: &mut Module, function: OpId, webs: &[Web]) {
    let mut entering: HashMap<OpId, Vec<(usize, &Web)>> = HashMap::default();
    for web in webs {
        web.terms
            .iter()
            .for_each(|&(user, position)| entering.entry(user).or_default().push((position, web)));
    }
    let mut blocks = Vec::new();
    module.op(function).walk(&mut |op| blocks.extend(op.regions().map(|region| region.entry().id)));
    for block in blocks {
        for op in module.take_ops(block) {
            for (position, web) in entering.remove(&op).unwrap_or_default() {
                let (term, mut b) =
                    (module.op(op).operand(position).id, Builder::new(module, block));
                b.location = b.op(web.sum).location();
                let total = total(&mut b, term, &web.axes);
                module.operands_mut(op)[position] = total;
            }
            module.append(block, op);
        }
    }
    for web in webs {
        let ty = module.op(web.sum).result(0).ty();
        web.members.iter().for_each(|&member| module.set_type(member, ty));
    }
    let sums: HashSet<OpId> = webs.iter().map(|web| web.sum).collect();
    rules::sweep(module, function, &mut |op| {
        Rewrite::to(sums.contains(&op.id).then(|| op.operand(0).id)?)
    });
}

/// A product takes a sum over its batch axes into its own.
fn total(b: &mut Builder<'_>, term: ValueId, axes: &[i64]) -> ValueId {
    let dot = b.value(term).producer::<hlo::DotGeneral>();
    let batches = dot.map_or(0, |dot| dot.dot_dimension_numbers().batches()[0].len() as i64);
    let Some(dot) = dot.filter(|_| axes.iter().all(|&axis| axis < batches)) else {
        let zero = build::scalar(b, 0.0, b.ty(term).element());
        return build::reduce(b, hlo::Add::DEF, term, zero, axes);
    };
    let old = dot.dot_dimension_numbers();
    let [
        [lhs_batching_dimensions, lhs_contracting_dimensions],
        [rhs_batching_dimensions, rhs_contracting_dimensions],
    ] = [0, 1].map(|side| {
        let pick = |summed| {
            (0..)
                .zip(old.batches()[side])
                .filter(move |own| axes.contains(&own.0) == summed)
                .map(|own| *own.1)
        };
        [pick(false).collect(), pick(true).chain(old.depths()[side].iter().copied()).collect()]
    });
    let numbers = DotDimensionNumbers {
        lhs_batching_dimensions,
        rhs_batching_dimensions,
        lhs_contracting_dimensions,
        rhs_contracting_dimensions,
    };
    let shape = build::dot::result_shape([dot.lhs().extents(), dot.rhs().extents()], &numbers);
    let state = OpState::like(*dot, dot.operands().ids)
        .with_results(&[Type::sized(&shape, b.ty(term).element())]);
    b.create_value(state.with_attr("dot_dimension_numbers", DotDimensionNumbers::write(&numbers)))
}
