//! The part of `vector-to-llvm` that combines lanes.
//!
//! All but a plain `vector.reduction` go one step of the reduction at a time, on as many lanes as
//! the result has.

use downhaul_dialects::llvm;
use downhaul_dialects::vector::{self, CombiningKind};
use downhaul_ir::lower::{Lowered, Pattern, Sweep};
use downhaul_ir::{Attr, Op, OpDef, Shape, Type, Value, ValueId, Values, patterns};
use smallvec::smallvec;

use super::number::Number;
use super::{computable, constant, lanes, resize, twin};
use crate::scalars::{cast, direct};

pub const PATTERNS: &[Pattern] = patterns![
    vector::Reduction => reduction,
    vector::MultiReduction => |op, _, cx| sum(*op, None, cx),
    vector::Contract => |op, _, cx| sum(*op, None, cx),
    vector::OuterProduct => |op, _, cx| sum(*op, None, cx),
    vector::Scan => scan,
];

/// The intrinsic that combines all lanes, and the op that combines two values.
fn ops(kind: CombiningKind, element: Type) -> [&'static OpDef; 2] {
    use llvm::*;
    match kind {
        CombiningKind::Add if element.is_float() => [VectorReduceFAdd::DEF, FAdd::DEF],
        CombiningKind::Mul if element.is_float() => [VectorReduceFMul::DEF, FMul::DEF],
        CombiningKind::Add => [VectorReduceAdd::DEF, Add::DEF],
        CombiningKind::Mul => [VectorReduceMul::DEF, Mul::DEF],
        CombiningKind::And => [VectorReduceAnd::DEF, And::DEF],
        CombiningKind::Or => [VectorReduceOr::DEF, Or::DEF],
        CombiningKind::Xor => [VectorReduceXor::DEF, XOr::DEF],
        CombiningKind::MinSI => [VectorReduceSMin::DEF, SMin::DEF],
        CombiningKind::MinUI => [VectorReduceUMin::DEF, UMin::DEF],
        CombiningKind::MaxSI => [VectorReduceSMax::DEF, SMax::DEF],
        CombiningKind::MaxUI => [VectorReduceUMax::DEF, UMax::DEF],
        CombiningKind::MinNumF => [VectorReduceFMin::DEF, MinNum::DEF],
        CombiningKind::MaxNumF => [VectorReduceFMax::DEF, MaxNum::DEF],
        CombiningKind::MinimumF => [VectorReduceFMinimum::DEF, Minimum::DEF],
        CombiningKind::MaximumF => [VectorReduceFMaximum::DEF, Maximum::DEF],
    }
}

/// The bits of the element that leaves any other as it is.
fn identity(kind: CombiningKind, element: Type) -> u64 {
    let top_bit = 1 << (element.bits().unwrap_or(1).min(64) - 1);
    let (float, integer) = match kind {
        CombiningKind::Mul => (1.0, 1),
        CombiningKind::And | CombiningKind::MinUI => (0.0, !0),
        CombiningKind::MinSI => (0.0, top_bit - 1),
        CombiningKind::MaxSI => (0.0, top_bit),
        CombiningKind::MinNumF | CombiningKind::MaxNumF => (f64::NAN, 0),
        CombiningKind::MinimumF => (f64::INFINITY, 0),
        CombiningKind::MaximumF => (f64::NEG_INFINITY, 0),
        _ => (-0.0, 0),
    };
    element.float_format().map_or(integer, |format| format.encode(float))
}

fn reduction(op: vector::Reduction<'_>, operands: &[ValueId], cx: &mut Sweep<'_>) -> Lowered {
    let (vector, acc, element) = (operands[0], operands.get(1).copied(), op.result().ty());
    let [reduce, combine] = ops(op.kind(), element);
    if reduce.operands.len() == 2 {
        let start = Attr::Float(identity(op.kind(), element), element);
        let start = acc.unwrap_or_else(|| llvm::Constant::build(cx, &start, element));
        return twin(*op, &[start, vector], reduce, cx);
    }
    let reduced = twin(*op, &[vector], reduce, cx)?;
    acc.map_or(Ok(reduced), |acc| twin(*op, &[acc, reduced], combine, cx))
}

/// One of the ops that combine an accumulator with elements or with products, under any mask.
pub fn sum(op: Op<'_>, mask: Option<ValueId>, cx: &mut Sweep<'_>) -> Lowered {
    computable(op)?;
    let sum = if let Some(op) = op.get::<vector::Contract>() {
        let ([lhs, rhs, kept], space) = (op.axes().expect("the op is verified"), op.space()?);
        Sum {
            space,
            factors: vec![(op.lhs(), lhs), (op.rhs(), rhs)],
            kept,
            acc: Some(op.acc()),
            kind: op.kind(),
        }
    } else if let Some(op) = op.get::<vector::OuterProduct>() {
        let (space, rank) = (op.result().shape().into(), op.result().rank());
        let factors = vec![(op.lhs(), vec![0]), (op.rhs(), Vec::from_iter(1..rank))];
        Sum { space, factors, kept: Vec::from_iter(0..rank), acc: op.acc(), kind: op.kind() }
    } else if let Some(op) = op.get::<vector::MultiReduction>() {
        let (source, rank) = (op.source(), op.source().rank());
        let kept =
            (0..rank).filter(|&axis| !op.reduction_dims().contains(&(axis as i64))).collect();
        Sum {
            space: source.shape().into(),
            factors: vec![(source, Vec::from_iter(0..rank))],
            kept,
            acc: Some(op.acc()),
            kind: op.kind(),
        }
    } else {
        let op: vector::Reduction = op.get().ok_or("the op under the mask has no lowering")?;
        let (mut operands, ty) = (cx.get_all(op.operands()), cx.convert(op.vector().ty())?);
        if ty.element().bits() > Some(64) {
            return Err(format!("it cannot reduce {} under a mask", ty.element()).into());
        }
        let neutral = constant(cx, identity(op.kind(), ty.element()), ty);
        operands[0] =
            mask.map_or(operands[0], |mask| llvm::Select::build(cx, mask, operands[0], neutral));
        return reduction(op, &operands, cx);
    };
    sum.build(cx.convert(op.result(0).ty())?, mask, cx)
}

struct Sum<'m> {
    /// The size of each dimension of the iteration.
    space: Shape,
    /// Each with its dimensions of the iteration.
    factors: Vec<(Value<'m>, Vec<usize>)>,
    kept: Vec<usize>,
    acc: Option<Value<'m>>,
    kind: CombiningKind,
}

impl Sum<'_> {
    fn build(&self, ty: Type, mask: Option<ValueId>, cx: &mut Sweep<'_>) -> Lowered {
        const MOST_POINTS: i64 = 1 << 22;
        if self
            .space
            .iter()
            .try_fold(1i64, |all, &size| all.checked_mul(size))
            .is_none_or(|all| all > MOST_POINTS)
        {
            return Err(format!("it combines more than {MOST_POINTS} elements").into());
        }
        let (element, all) = (ty.element(), Vec::from_iter(0..self.space.len()));
        let summed = Vec::from_iter(all.iter().copied().filter(|axis| !self.kept.contains(axis)));
        let sizes = |axes: &[usize]| Shape::from_iter(axes.iter().map(|&axis| self.space[axis]));
        let factors = self.factors.iter().map(|(factor, _)| widened(cx.get(*factor), element, cx));
        let factors = factors.collect::<Lowered<Values>>()?;
        let mut total = self.acc.map(|acc| as_vector(cx.get(acc), cx));
        for step in lanes::positions(&sizes(&summed)) {
            let pick = |cx: &mut Sweep<'_>, vector, axes: &[usize]| {
                let (shape, mut point) = (sizes(axes), self.space.clone());
                summed.iter().zip(&step).for_each(|(&axis, &index)| point[axis] = index);
                let lane = |at: Shape| {
                    self.kept.iter().zip(at).for_each(|(&axis, index)| point[axis] = index);
                    lanes::lane(&shape, axes.iter().map(|&axis| point[axis]))
                };
                lanes::pick(cx, vector, lanes::positions(&sizes(&self.kept)).map(lane))
            };
            let picked = Values::from_iter(
                factors.iter().zip(&self.factors).map(|(&it, (_, axes))| pick(cx, it, axes)),
            );
            let next = match (&picked[..], total) {
                (&[a, b], Some(total)) if self.kind == CombiningKind::Add && element.is_float() => {
                    llvm::FMulAdd::build(cx, a, b, total)
                }
                _ => {
                    let multiply = ops(CombiningKind::Mul, element)[1];
                    let term =
                        if picked.len() == 2 { direct(cx, multiply, &picked) } else { picked[0] };
                    total.map_or(term, |total| {
                        direct(cx, ops(self.kind, element)[1], &[total, term])
                    })
                }
            };
            total = Some(mask.zip(total).map_or(next, |(mask, total)| {
                let counts = pick(cx, mask, &all);
                llvm::Select::build(cx, counts, next, total)
            }));
        }
        let total = total.expect("a vector has a lane");
        Ok(if ty.is_vector() { total } else { lanes::get(cx, total, Number::Known(0)) })
    }
}

fn as_vector(value: ValueId, cx: &mut Sweep<'_>) -> ValueId {
    let ty = cx.ty(value);
    if ty.is_vector() { value } else { lanes::assemble(cx, &[value], Type::vector(&[1], ty)) }
}

fn widened(value: ValueId, element: Type, cx: &mut Sweep<'_>) -> Lowered {
    let vector = as_vector(value, cx);
    match cx.ty(vector).element() {
        own if own == element => Ok(vector),
        own if own.bits() >= element.bits() || own.is_float() != element.is_float() => {
            Err(format!("{own} does not widen to {element}").into())
        }
        own if own.is_float() => Ok(cast(cx, llvm::FPExt::DEF, vector, element)),
        _ => {
            let ty = cx.ty(vector).with_element(element);
            Ok(resize(cx, vector, ty, true))
        }
    }
}

fn scan(op: vector::Scan<'_>, operands: &[ValueId], cx: &mut Sweep<'_>) -> Lowered<Values> {
    computable(*op)?;
    let (shape, axis) = (op.source().shape(), op.reduction_dim() as usize);
    let (length, inner) = (shape[axis], shape[axis + 1..].iter().product::<i64>());
    let (count, combine) =
        (lanes::count(cx, operands[1]), ops(op.kind(), op.source().ty().element())[1]);
    let mut totals = Vec::from_iter((!op.inclusive()).then_some(operands[1]));
    for index in 0..length - totals.len() as i64 {
        let slice = lanes::pick(
            cx,
            operands[0],
            (0..count).map(|at| (at / inner * length + index) * inner + at % inner),
        );
        totals.push(totals.last().map_or(slice, |&total| direct(cx, combine, &[total, slice])));
    }
    let stacked = lanes::concatenate(cx, &totals);
    let origin =
        |lane| lane / inner % length * count + lane / inner / length * inner + lane % inner;
    Ok(smallvec![
        lanes::pick(cx, stacked, (0..count * length).map(origin)),
        totals[totals.len() - 1]
    ])
}
