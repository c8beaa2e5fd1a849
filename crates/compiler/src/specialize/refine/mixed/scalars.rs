//! `arith`, `math` and `affine`, on operands that broadcast to one shape.

use downhaul_dialects::arith::{self, CmpFPredicate, CmpIPredicate, Rounding};
use downhaul_dialects::stablehlo::{self as hlo, ComparisonDirection as Direction};
use downhaul_dialects::{affine, chlo, math};
use downhaul_ir::affine::{AffineExpr, AffineMap, Leaf, Operator};
use downhaul_ir::{Attr, Dense, Op, OpDef, Type};

use super::super::dynamic::only;
use super::super::output::{Array, Emitter, Refined};
use super::{as_tensor, unsupported};

/// How an op reads the bits of an integer.
#[derive(Clone, Copy)]
enum Reads {
    AsItIs,
    Signed,
    Unsigned,
}

macro_rules! counterparts {
    ($($reads:ident { $($dialect:ident::$from:ident $other:ident::$to:ident,)* })*) => {
        &[$($(($dialect::$from::DEF, $other::$to::DEF, Reads::$reads),)*)*]
    };
}

const COUNTERPARTS: &[(&OpDef, &OpDef, Reads)] = counterparts! {
    AsItIs {
        arith::AndI hlo::And, arith::OrI hlo::Or, arith::XOrI hlo::Xor, arith::AddF hlo::Add,
        arith::SubF hlo::Subtract, arith::MulF hlo::Multiply, arith::DivF hlo::Divide,
        arith::RemF hlo::Remainder, arith::MaximumF hlo::Maximum, arith::MinimumF hlo::Minimum,
        arith::NegF hlo::Negate, math::AbsF hlo::Abs, math::Sqrt hlo::Sqrt, math::Rsqrt hlo::Rsqrt,
        math::Cbrt hlo::Cbrt, math::Floor hlo::Floor, math::Ceil hlo::Ceil,
        math::Round hlo::RoundNearestAfz, math::RoundEven hlo::RoundNearestEven,
        math::Exp hlo::Exponential, math::ExpM1 hlo::ExponentialMinusOne, math::Log hlo::Log,
        math::Log1p hlo::LogPlusOne, math::Tanh hlo::Tanh, math::Sin hlo::Sine, math::Cos hlo::Cosine,
        math::Tan hlo::Tan, math::Erf chlo::Erf, math::Erfc chlo::Erfc, math::PowF hlo::Power,
        math::Asin chlo::Asin, math::Acos chlo::Acos, math::Atan chlo::Atan, math::Sinh chlo::Sinh,
        math::Cosh chlo::Cosh, math::Asinh chlo::Asinh, math::Acosh chlo::Acosh, math::Atanh chlo::Atanh,
        math::Exp2 hlo::Exp2, math::Log2 hlo::Log2, math::IsInf chlo::IsInf, math::IsFinite hlo::IsFinite,
        math::Atan2 hlo::Atan2, math::CountLeadingZeros hlo::CountLeadingZeros, math::CtPop hlo::Popcnt,
    }
    Signed {
        arith::AddI hlo::Add, arith::SubI hlo::Subtract, arith::MulI hlo::Multiply,
        arith::ShLI hlo::ShiftLeft, arith::ShRSI hlo::ShiftRightArithmetic, arith::DivSI hlo::Divide,
        arith::RemSI hlo::Remainder, arith::MaxSI hlo::Maximum, arith::MinSI hlo::Minimum,
        math::AbsI hlo::Abs,
    }
    Unsigned {
        arith::ShRUI hlo::ShiftRightLogical, arith::DivUI hlo::Divide, arith::RemUI hlo::Remainder,
        arith::MaxUI hlo::Maximum, arith::MinUI hlo::Minimum,
    }
};

pub fn translate<'e>(
    e: Emitter<'e>,
    op: Op<'_>,
    operands: &[Array<'e>],
) -> Refined<Vec<Array<'e>>> {
    let to = as_tensor(op.result(0).ty()).element();
    let is = |defs: &[&OpDef]| defs.contains(&op.def());
    let result = match *operands {
        _ if let Some(constant) = op.get::<arith::Constant>() => self::constant(e, constant)?,
        _ if let Some(map) = op
            .attr("map")
            .and_then(Attr::get::<AffineMap>)
            .filter(|_| op.def().dialect() == "affine") =>
        {
            let choose = if op.is::<affine::Min>() { hlo::Minimum::DEF } else { hlo::Maximum::DEF };
            let results =
                map.results.iter().map(|it| evaluate(e, it, map.dims, |at| Ok(operands[at])));
            results.reduce(|a, b| a?.binary(choose, b?)).expect("the map has a result")?
        }
        _ if let Some(&(_, def, reads)) = COUNTERPARTS.iter().find(|known| known.0 == op.def()) => {
            let first = reads.of(operands[0])?;
            match operands.get(1) {
                Some(&second) => first.binary(def, reads.of(second)?)?,
                None => first.unary(def)?,
            }
        }
        [x] if op
            .get::<arith::TruncF>()
            .is_some_and(|it| it.roundingmode() == Rounding::NearestEven) =>
        {
            x
        }
        [x] if is(&[arith::ExtF::DEF, arith::TruncI::DEF, arith::FPToSI::DEF]) => x,
        [x] if is(&[arith::ExtSI::DEF, arith::SIToFP::DEF, arith::IndexCast::DEF]) => signed(x)?,
        [x] if is(&[arith::ExtUI::DEF, arith::UIToFP::DEF, arith::IndexCastUI::DEF]) => {
            if x.element() == Type::I1 { x } else { unsigned(x)? }
        }
        [x] if op.is::<arith::FPToUI>() => x.cast(unsigned_type(to))?,
        [x] if op.is::<arith::Bitcast>() => bitcast(x, to)?,
        [x] if op.is::<math::Trunc>() => x.ceil()?.when(x.below(0.0)?, x.floor()?)?,
        [x] if op.is::<math::IsNaN>() => x.differs(x)?,
        [x] if op.is::<math::Log10>() => x.precisely(|x| x.log()?.over(std::f64::consts::LN_10))?,
        [x] if op.is::<math::CountTrailingZeros>() => {
            x.minus(1.0)?.and(x.inverted()?)?.unary(hlo::Popcnt::DEF)?
        }
        [a, b] if let Some(compare) = op.get::<arith::CmpI>() => {
            compare_integers(a, compare.predicate(), b)?
        }
        [a, b] if let Some(compare) = op.get::<arith::CmpF>() => {
            compare_floats(a, compare.predicate(), b)?
        }
        [a, b] if op.is::<arith::FloorDivSI>() => quotient(signed(a)?, signed(b)?, false)?,
        [a, b] if op.is::<arith::CeilDivSI>() => quotient(signed(a)?, signed(b)?, true)?,
        [a, b] if op.is::<arith::CeilDivUI>() => quotient(unsigned(a)?, unsigned(b)?, true)?,
        [a, b] if is(&[arith::MaxNumF::DEF, arith::MinNumF::DEF]) => {
            let chosen = if op.is::<arith::MaxNumF>() { a.max(b) } else { a.min(b) }?;
            b.when(a.differs(a)?, a.when(b.differs(b)?, chosen)?)?
        }
        [a, b] if op.is::<arith::AddUIExtended>() => {
            let sum = wrapped(unsigned(a)?.plus(unsigned(b)?)?, to)?;
            return Ok(vec![sum, unsigned(sum)?.below(unsigned(a)?)?]);
        }
        [a, b] if op.is::<arith::MulSIExtended>() => return full_product(a, b, Reads::Signed),
        [a, b] if op.is::<arith::MulUIExtended>() => return full_product(a, b, Reads::Unsigned),
        [a, b] if op.is::<math::CopySign>() => {
            let sign =
                b.widened().and_then(|b| bitcast(b, Type::int(b.element().bits().unwrap_or(0))))?;
            a.abs()?.negated()?.when(sign.below(0.0)?, a.abs()?)?
        }
        [x, power] if op.is::<math::FPowI>() => match only(power) {
            Some(exponent) if exponent == 2 => x.squared()?,
            _ => x.precisely(|x| x.pow(signed(power)?.cast(x.element())?))?,
        },
        [a, b, c] if op.is::<math::Fma>() => {
            let whole = a.plus(b)?.plus(c)?.extents();
            let [a, b, c] = [a, b, c].map(|x| x.broadcast(whole).map(|x| x.id));
            e.one(hlo::Fma::state(a?, b?, c?))?
        }
        [condition, yes, no] if op.is::<arith::Select>() => yes.when(condition, no)?,
        _ => {
            return Err(unsupported(
                op,
                "StableHLO has no such conversion, so it runs only in a program without tensors",
            ));
        }
    };
    Ok(vec![wrapped(result, to)?])
}

fn constant<'e>(e: Emitter<'e>, op: arith::Constant<'_>) -> Refined<Array<'e>> {
    let ty = as_tensor(op.result().ty());
    match op.value() {
        &Attr::Float(bits, _) => e.dense(Dense::from_bits(ty, [bits])),
        Attr::Dense(indices) if indices.ty() != ty => e.dense(Dense::from_ints(ty, indices.ints())),
        value => match value.as_int() {
            Some(number) => e.dense(Dense::from_ints(ty, [number])),
            None => e.one(hlo::Constant::state(value)),
        },
    }
}

/// The index that `expr` gives. `argument` gives its `dims` dimensions, and then its symbols.
pub fn evaluate<'e>(
    e: Emitter<'e>,
    expr: &AffineExpr,
    dims: usize,
    argument: impl Fn(usize) -> Refined<Array<'e>>,
) -> Refined<Array<'e>> {
    let leaf = |_: &mut (), leaf| match leaf {
        Leaf::Dim(dim) => argument(dim),
        Leaf::Symbol(symbol) => argument(dims + symbol),
        Leaf::Constant(value) => e.size(value, Type::I64),
    };
    expr.fold(&mut (), leaf, |_, operator, a, b| {
        let (a, b) = (a?, b?);
        match operator {
            Operator::Add => a.plus(b),
            Operator::Sub => a.minus(b),
            Operator::Mul => a.times(b),
            Operator::FloorDiv | Operator::CeilDiv => quotient(a, b, operator == Operator::CeilDiv),
            Operator::Mod => a.minus(quotient(a, b, false)?.times(b)?),
        }
    })
}

impl Reads {
    fn of(self, x: Array<'_>) -> Refined<Array<'_>> {
        match self {
            Self::AsItIs => Ok(x),
            Self::Signed => signed(x),
            Self::Unsigned => unsigned(x),
        }
    }
}

/// To StableHLO an i1 is a Boolean, but to `arith` it is 0 or -1.
pub fn signed(x: Array<'_>) -> Refined<Array<'_>> {
    if x.element() == Type::I1 { x.cast(Type::I8)?.negated() } else { Ok(x) }
}

pub fn unsigned(x: Array<'_>) -> Refined<Array<'_>> {
    x.cast(unsigned_type(x.element()))
}

fn unsigned_type(element: Type) -> Type {
    Type::unsigned(element.bits().filter(|&bits| bits > 1).unwrap_or(8))
}

/// Converts, and keeps the low bits of an integer.
pub fn wrapped(x: Array<'_>, to: Type) -> Refined<Array<'_>> {
    match to == Type::I1 && x.element() != to && x.element().is_integer() {
        true => x.and(1.0)?.cast(to),
        false => x.cast(to),
    }
}

fn bitcast(x: Array<'_>, to: Type) -> Refined<Array<'_>> {
    x.e.one(hlo::BitcastConvert::state(x.id, x.ty.with_element(to)))
}

/// Rounded up, or else down.
pub fn quotient<'e>(a: Array<'e>, b: Array<'e>, rounds_up: bool) -> Refined<Array<'e>> {
    if let (0, 0, Some(a_size), Some(b_size)) = (a.rank(), b.rank(), only(a), only(b))
        && a_size.is_open()
        && b_size.is_at_least(1)
    {
        let size = if rounds_up { a_size + b_size - 1 } else { a_size };
        return a.e.size(size.div_floor(b_size), a.element());
    }
    let (truncated, rest) = (a.over(b)?, a.modulo(b)?);
    let is_positive = rest.below(0.0)?.equals(b.below(0.0)?)?;
    let (is_short, step) =
        if rounds_up { (is_positive, 1.0) } else { (is_positive.inverted()?, -1.0) };
    truncated.plus(step)?.when(is_short.and(rest.differs(0.0)?)?, truncated)
}

/// The low half and the high one.
fn full_product<'e>(a: Array<'e>, b: Array<'e>, reads: Reads) -> Refined<Vec<Array<'e>>> {
    let (to, wide) = (a.element(), Type::unsigned(64));
    let (x, y) = (reads.of(a)?.cast(wide)?, reads.of(b)?.cast(wide)?);
    let above = |x: Array<'e>, bits: u32| x.binary(hlo::ShiftRightLogical::DEF, f64::from(bits));
    let low = x.times(y)?;
    let mut high = match to.bits().unwrap_or(64) {
        bits @ ..64 => return Ok(vec![wrapped(low, to)?, wrapped(above(low, bits)?, to)?]),
        _ => {
            let below = |x: Array<'e>| x.and(f64::from(u32::MAX));
            let first =
                above(x, 32)?.times(below(y)?)?.plus(above(below(x)?.times(below(y)?)?, 32)?)?;
            let second = below(x)?.times(above(y, 32)?)?.plus(below(first)?)?;
            above(x, 32)?.times(above(y, 32)?)?.plus(above(first, 32)?)?.plus(above(second, 32)?)?
        }
    };
    if let Reads::Signed = reads {
        high = high.minus(y.when(a.below(0.0)?, 0.0)?)?.minus(x.when(b.below(0.0)?, 0.0)?)?;
    }
    Ok(vec![low.cast(to)?, high.cast(to)?])
}

fn compare_integers<'e>(
    a: Array<'e>,
    predicate: CmpIPredicate,
    b: Array<'e>,
) -> Refined<Array<'e>> {
    use CmpIPredicate::*;
    let (direction, reads) = match predicate {
        Eq => (Direction::Eq, Reads::AsItIs),
        Ne => (Direction::Ne, Reads::AsItIs),
        Slt => (Direction::Lt, Reads::Signed),
        Sle => (Direction::Le, Reads::Signed),
        Sgt => (Direction::Gt, Reads::Signed),
        Sge => (Direction::Ge, Reads::Signed),
        Ult => (Direction::Lt, Reads::Unsigned),
        Ule => (Direction::Le, Reads::Unsigned),
        Ugt => (Direction::Gt, Reads::Unsigned),
        Uge => (Direction::Ge, Reads::Unsigned),
    };
    reads.of(a)?.compare(direction, reads.of(b)?)
}

fn compare_floats<'e>(a: Array<'e>, predicate: CmpFPredicate, b: Array<'e>) -> Refined<Array<'e>> {
    use CmpFPredicate::*;
    let opposite = |other| compare_floats(a, other, b)?.inverted();
    match predicate {
        Oeq => a.equals(b),
        Ogt => a.above(b),
        Oge => a.at_least(b),
        Olt => a.below(b),
        Ole => a.at_most(b),
        Une => a.differs(b),
        One => a.below(b)?.or(a.above(b)?),
        Ord => a.equals(a)?.and(b.equals(b)?),
        False => a.e.full(a.extents(), 0.0, Type::I1),
        Ueq => opposite(One),
        Ugt => opposite(Ole),
        Uge => opposite(Olt),
        Ult => opposite(Oge),
        Ule => opposite(Ogt),
        Uno => opposite(Ord),
        True => opposite(False),
    }
}
