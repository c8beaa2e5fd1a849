//! Follows the arithmetic by which programs compute shapes, in extents.
//!
//! The ops stay in the program. Those that only served to find a shape are dead afterwards.

use downhaul_dialects::downhaul::SizeValues;
use downhaul_dialects::stablehlo::{self as hlo, ComparisonDirection as Direction};
use downhaul_ir::{Dense, Extent, Op, OpDef, Traits, Type, Value, ValueId};
use foldhash::HashMap;

/// A tensor that describes a shape has at most two elements for each axis.
const MOST_ELEMENTS: i64 = 64;

/// A longer expression is read from the data instead, and so starts again as one symbol.
const MOST_WEIGHT: u32 = 200;

/// Row-major. An element that depends on data is `None`.
type Elements = Vec<Option<Extent>>;

/// What is known of the elements of small integer tensors that are not constants.
#[derive(Default)]
pub struct Held(HashMap<ValueId, Elements>);

impl Held {
    /// Whether tensors of this type could take part in computing a shape.
    pub fn follows(ty: Type) -> bool {
        let is_integer = ty.element().is_integer() || ty.element() == Type::INDEX;
        is_integer && ty.element_count().is_some_and(|count| count <= MOST_ELEMENTS)
    }

    pub fn get(&self, value: ValueId) -> Option<&[Option<Extent>]> {
        self.0.get(&value).map(Vec::as_slice)
    }

    /// Puts an equal extent in the place of each that `value` holds.
    pub fn respell(&mut self, value: ValueId, mut spell: impl FnMut(Extent) -> Extent) {
        let elements = self.0.get_mut(&value).into_iter().flatten().flatten();
        elements.for_each(|extent| *extent = spell(*extent));
    }

    /// Is told of each new op. `constant` gives the contents of a value that depends on nothing.
    pub fn note(&mut self, op: Op<'_>, mut constant: impl FnMut(Value<'_>) -> Option<Dense>) {
        let Some(result) = op.results().first().filter(|result| Self::follows(result.ty())) else {
            return;
        };
        let mut elements = |operand: Value<'_>| {
            let count = operand.ty().element_count().filter(|_| Self::follows(operand.ty()))?;
            let known = || Some(constant(operand)?.ints().map(|size| Some(size.into())).collect());
            let held = self.0.get(&operand.id).cloned().or_else(known);
            Some(held.unwrap_or_else(|| vec![None; count as usize]))
        };
        let found = match (op.get::<SizeValues>(), op.get::<hlo::GetDimensionSize>()) {
            (Some(sizes), _) => Some(sizes.extents().into_iter().map(Some).collect()),
            (_, Some(size)) => {
                let extent = size.operand().extents()[size.dimension() as usize];
                Some(vec![Some(extent).filter(|&extent| extent != Extent::UNKNOWN)])
            }
            _ => op
                .operands()
                .iter()
                .map(&mut elements)
                .collect::<Option<Vec<_>>>()
                .and_then(|all| compute(op, &all)),
        };
        let is_kept = |extent: &Extent| {
            extent.weight() <= MOST_WEIGHT && fits(*extent, result.ty().element())
        };
        let found = Elements::from_iter(found.into_iter().flatten().map(|one| one.filter(is_kept)));
        if found.iter().any(Option::is_some) {
            self.0.insert(result.id, found);
        }
    }
}

/// Whether an element holds this without wrapping. One of 32 bits is trusted with any open size:
/// a shape whose computation wraps is no program's intent.
fn fits(extent: Extent, element: Type) -> bool {
    let ([least, most], bits) = (extent.bounds(), element.bits().unwrap_or(64));
    let is_signed = !element.is_unsigned() && element != Type::I1;
    let limit = (1i128 << (bits - u32::from(is_signed))).min(i64::MAX.into()) as i64;
    match extent {
        Extent::Open(_) if bits >= 32 => is_signed || extent.is_at_least(0),
        Extent::Open(_) if element == Type::I1 => true,
        _ if bits == 64 => is_signed || least >= 0,
        _ => least >= if is_signed { -limit } else { 0 } && most < limit,
    }
}

fn compute(op: Op<'_>, operands: &[Elements]) -> Option<Elements> {
    let count = op.result(0).ty().element_count()? as usize;
    if op.has(Traits::ELEMENTWISE) {
        let element = |at: usize| {
            elementwise(op, &Vec::from_iter(operands.iter().map(|all| all[at % all.len()])))
        };
        return Some((0..count).map(element).collect());
    }
    if let Some(reduce) = op.get::<hlo::Reduce>().filter(|_| count == 1 && operands.len() == 2) {
        let body = reduce.body().entry();
        let combine =
            body.yielded().at(0).op().filter(|op| op.operands().ids == body.arguments().ids)?;
        let total = operands[0]
            .iter()
            .fold(operands[1][0], |total, &next| elementwise(combine, &[total, next]));
        return Some(vec![total]);
    }
    moved(op, operands)
}

/// For an op that only moves elements: lets the interpreter move their numbers.
fn moved(op: Op<'_>, operands: &[Elements]) -> Option<Elements> {
    let moving = match () {
        () if op.is::<hlo::Concatenate>() || op.is::<hlo::Pad>() => operands.len(),
        () if op.is::<hlo::DynamicUpdateSlice>() => 2,
        () if op.is::<hlo::Gather>() || op.is::<hlo::DynamicSlice>() => 1,
        () if op.has(Traits::MOVEMENT)
            && operands.len() == 1
            && !op.is::<hlo::BitcastConvert>() =>
        {
            1
        }
        () => return None,
    };
    let (table, element) = (operands[..moving].concat(), op.result(0).ty().element());
    if op.is::<hlo::Reshape>() || table.iter().all(Option::is_none) {
        return op.is::<hlo::Reshape>().then_some(table);
    }
    // A narrow element cannot number the table, so each bit of the numbers is moved by itself.
    let planes = if element.bits()? >= 32 { 1 } else { usize::BITS - table.len().leading_zeros() };
    let mut numbers = vec![0; op.result(0).ty().element_count()? as usize];
    for plane in 0..planes {
        let mut next = 0..;
        let mut given = |(position, elements): (usize, &Elements)| {
            let mut number = |element: &Option<Extent>| match position < moving {
                true => {
                    next.next().map(|number| if planes == 1 { number } else { number >> plane & 1 })
                }
                false => (*element)?.known(),
            };
            let numbers = elements.iter().map(&mut number).collect::<Option<Vec<i64>>>()?;
            Dense::from_ints(op.operand(position).ty(), numbers).to_tensor().ok()
        };
        let given = operands.iter().enumerate().map(&mut given).collect::<Option<Vec<_>>>()?;
        let result = Dense::from_tensor(downhaul_reference::evaluate(op, &given).ok()?.first()?);
        numbers.iter_mut().zip(result.ints()).for_each(|(number, part)| *number |= part << plane);
    }
    Some(numbers.into_iter().map(|number| *table.get(number as usize)?).collect())
}

/// A Boolean is 0 or 1.
fn elementwise(op: Op<'_>, operands: &[Option<Extent>]) -> Option<Extent> {
    let is = |def: &'static OpDef| op.def() == def;
    if let (true, &[condition, yes, no]) = (is(hlo::Select::DEF), operands) {
        return match condition? {
            Extent::Known(truth) => {
                if truth != 0 {
                    yes
                } else {
                    no
                }
            }
            flag => Some(flag * yes? + (Extent::ONE - flag) * no?),
        };
    }
    let operands = operands.iter().copied().collect::<Option<Vec<_>>>()?;
    let is_boolean = op.result(0).ty().element() == Type::I1;
    let found = match operands[..] {
        [a] if is(hlo::Convert::DEF) => {
            if is_boolean {
                a.max(-a).is_positive_flag()
            } else {
                a
            }
        }
        [a] if is(hlo::Not::DEF) && is_boolean => Extent::ONE - a,
        [a, b] if let Some(compare) = op.get::<hlo::Compare>() => {
            compared(a, compare.comparison_direction(), b)
        }
        [a, b] if is(hlo::Minimum::DEF) || (is(hlo::And::DEF) && is_boolean) => a.min(b),
        [a, b] if is(hlo::Maximum::DEF) || (is(hlo::Or::DEF) && is_boolean) => a.max(b),
        [a, b] if is(hlo::Xor::DEF) && is_boolean => compared(a, Direction::Ne, b),
        _ if is_boolean => return None,
        [a] if is(hlo::Negate::DEF) => -a,
        [a] if is(hlo::Abs::DEF) => a.max(-a),
        [a] if is(hlo::Sign::DEF) => a.clamp(-1, 1),
        [a, b] if is(hlo::Add::DEF) => a + b,
        [a, b] if is(hlo::Subtract::DEF) => a - b,
        [a, b] if is(hlo::Multiply::DEF) => a * b,
        [a, b] if is(hlo::Divide::DEF) => truncated_quotient(a, b)?,
        [a, b] if is(hlo::Remainder::DEF) => a - truncated_quotient(a, b)? * b,
        [low, a, high] if is(hlo::Clamp::DEF) => a.clamp(low, high),
        _ => return None,
    };
    // Where extents saturate, elements wrap.
    let has_saturated =
        [i64::MAX, i64::MIN].iter().any(|&end| found == end) && !operands.contains(&found);
    (!has_saturated).then_some(found)
}

fn compared(a: Extent, direction: Direction, b: Extent) -> Extent {
    let above = |a: Extent, b: Extent| match () {
        () if b.is_below(a) => Extent::ONE,
        () if a.is_at_most(b) => Extent::ZERO,
        () => (a - b).is_positive_flag(),
    };
    match direction {
        Direction::Gt => above(a, b),
        Direction::Lt => above(b, a),
        Direction::Le => Extent::ONE - above(a, b),
        Direction::Ge => Extent::ONE - above(b, a),
        Direction::Ne => above(a, b) + above(b, a),
        Direction::Eq => Extent::ONE - above(a, b) - above(b, a),
    }
}

fn truncated_quotient(a: Extent, b: Extent) -> Option<Extent> {
    if b.is_below(0) {
        return truncated_quotient(-a, -b);
    }
    let halves = || a.max(0).div_floor(b) - (-a).max(0).div_floor(b);
    (b != 0 && b.is_at_least(0)).then(|| a.div_exact(b).unwrap_or_else(halves))
}
