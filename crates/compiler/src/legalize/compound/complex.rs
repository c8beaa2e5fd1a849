//! Arithmetic on complex tensors, in terms of their real and imaginary parts.

use downhaul_builder::expr::{Expr, formula, ids};
use downhaul_builder::shorthands::part_type;
use downhaul_dialects::chlo;
use downhaul_dialects::stablehlo::{self as hlo, ComparisonDirection};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Extent, Op, OpState, Traits};

use super::{complex_functions, part_by_part};
use crate::build;
use crate::legalize::contractions;

pub fn compute(op: Op<'_>) -> Option<Rewrite> {
    let linear = [hlo::Add::DEF, hlo::Subtract::DEF, hlo::Negate::DEF, hlo::Select::DEF];
    let bilinear = [hlo::DotGeneral::DEF, hlo::Convolution::DEF];
    match op.def() {
        def if linear.contains(&def) => part_by_part(op),
        def if bilinear.contains(&def) => contraction(op),
        def if def == hlo::Dot::DEF => contractions::dot(op),
        def if def == hlo::Convert::DEF => convert(op),
        def if def == hlo::Iota::DEF => iota(op.get()?),
        def if def == chlo::Conj::DEF => formula(op, |x| x[0].conj()),
        def if def == hlo::Maximum::DEF => formula(op, |x| extreme(x[0], x[1], x[0].gt(x[1]))),
        def if def == hlo::Minimum::DEF => formula(op, |x| extreme(x[0], x[1], x[0].lt(x[1]))),
        def if def == hlo::Clamp::DEF => {
            formula(op, |x| x[1].max(x[0].spread(x[1].extents())).min(x[2].spread(x[1].extents())))
        }
        def if def == hlo::Compare::DEF => {
            let direction = op.get::<hlo::Compare>()?.comparison_direction();
            formula(op, move |x| compare(x[0], direction, x[1]))
        }
        _ if op.has(Traits::ELEMENTWISE) => complex_functions::compute(op),
        _ => None,
    }
}

fn convert(op: Op<'_>) -> Option<Rewrite> {
    let to = op.result(0).ty().element();
    match (op.operand(0).ty().element().is_complex(), to.is_complex()) {
        (true, true) => part_by_part(op),
        (true, false) => formula(op, |x| x[0].re()),
        (false, _) => formula(op, move |x| x[0].to(part_type(to)).complex(0.0)),
    }
}

fn iota(op: hlo::Iota<'_>) -> Option<Rewrite> {
    let (axis, ty) = (op.iota_dimension(), op.output().ty());
    Rewrite::with(move |b| {
        let real = hlo::Iota::build(b, axis, ty.with_element(part_type(ty.element())));
        build::convert(b, real, ty.element())
    })
}

/// By real part, and then by imaginary part.
fn compare<'t>(x: Expr<'t>, direction: ComparisonDirection, y: Expr<'t>) -> Expr<'t> {
    let holds = |x: Expr<'t>, y: Expr<'t>| x.build(|b| build::compare(b, x.id, direction, y.id));
    holds(x.re(), y.re()).except(x.re().eq(y.re()), holds(x.im(), y.im()))
}

/// Where the two have no order, the one with a NaN wins.
fn extreme<'t>(x: Expr<'t>, y: Expr<'t>, x_wins: Expr<'t>) -> Expr<'t> {
    y.except(x_wins | x.is_nan() & !(x.lt(y) | x.ge(y)), x)
}

/// Four real contractions, unless one loop over complex products is less code.
fn contraction(op: Op<'_>) -> Option<Rewrite> {
    if op.get().is_some_and(is_one_loop) {
        return contractions::dot_general(op);
    }
    let summed = contractions::sum_type(op);
    let part = part_type(summed);
    let state = OpState::like(op, &[]).with_results(&[op.result(0).ty().with_element(part)]);
    formula(op, move |operands| {
        let [x, y] = [0, 1].map(|side| operands[side].to(summed));
        let product = |left, right| {
            x.build(|b| b.create_value(OpState { operands: ids(&[left, right]), ..state.clone() }))
        };
        let re = product(x.re(), y.re()) - product(x.im(), y.im());
        re.complex(product(x.re(), y.im()) + product(x.im(), y.re()))
    })
}

/// Whether a dot has few terms in each batch, or uses none of them twice.
fn is_one_loop(op: hlo::DotGeneral<'_>) -> bool {
    const FEW_TERMS: i64 = 512;
    let numbers = op.dot_dimension_numbers();
    let depth: Extent =
        numbers.depths()[0].iter().map(|&axis| op.lhs().extents()[axis as usize]).product();
    let outputs: Extent = op.result().extents()[numbers.batches()[0].len()..].iter().product();
    depth.is_at_most(1) || outputs == 1 || (depth * outputs).is_at_most(FEW_TERMS)
}
