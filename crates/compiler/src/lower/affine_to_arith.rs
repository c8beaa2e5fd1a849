//! `affine-to-arith`

use downhaul_dialects::{affine, arith};
use downhaul_ir::affine::{AffineExpr, AffineMap, Leaf, Operator};
use downhaul_ir::lower::{Conversion, Ops, Sweep};
use downhaul_ir::{Builder, OpDef, Type, ValueId, patterns};

use crate::scalars::direct;

pub static CONVERSION: Conversion = Conversion {
    name: "affine-to-arith",
    patterns: &[patterns![
        affine::Apply => |op, x, cx| evaluate(cx, &op.map().results[0], op.map().dims, x),
        affine::Min => |op, x, cx| extreme(op.map(), x, arith::MinSI::DEF, cx),
        affine::Max => |op, x, cx| extreme(op.map(), x, arith::MaxSI::DEF, cx),
    ]],
    produces: &[
        Ops::Op(arith::Constant::DEF),
        Ops::Op(arith::AddI::DEF),
        Ops::Op(arith::SubI::DEF),
        Ops::Op(arith::MulI::DEF),
        Ops::Op(arith::FloorDivSI::DEF),
        Ops::Op(arith::CeilDivSI::DEF),
        Ops::Op(arith::MinSI::DEF),
        Ops::Op(arith::MaxSI::DEF),
    ],
    types: None,
};

fn extreme(
    map: &AffineMap,
    operands: &[ValueId],
    choose: &'static OpDef,
    cx: &mut Sweep<'_>,
) -> ValueId {
    let results = Vec::from_iter(map.results.iter().map(|it| evaluate(cx, it, map.dims, operands)));
    results.into_iter().reduce(|a, b| direct(cx, choose, &[a, b])).expect("the map has a result")
}

/// The index that an expression gives for these dimensions, which its symbols follow.
fn evaluate(b: &mut Builder<'_>, expr: &AffineExpr, dims: usize, operands: &[ValueId]) -> ValueId {
    let leaf = |b: &mut Builder<'_>, leaf| match leaf {
        Leaf::Dim(dim) => operands[dim],
        Leaf::Symbol(symbol) => operands[dims + symbol],
        Leaf::Constant(value) => arith::Constant::int(b, value, Type::INDEX),
    };
    expr.fold(b, leaf, |b, operator, x, y| match operator {
        Operator::Add => arith::AddI::build(b, x, y),
        Operator::Sub => arith::SubI::build(b, x, y),
        Operator::Mul => arith::MulI::build(b, x, y),
        Operator::FloorDiv => arith::FloorDivSI::build(b, x, y),
        Operator::CeilDiv => arith::CeilDivSI::build(b, x, y),
        Operator::Mod => {
            let quotient = arith::FloorDivSI::build(b, x, y);
            let whole = arith::MulI::build(b, quotient, y);
            arith::SubI::build(b, x, whole)
        }
    })
}
