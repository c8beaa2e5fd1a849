//! Computes open sizes at the start of a kernel, from the symbols in the table of sizes.

use downhaul_dialects::arith::{self, CmpIPredicate};
use downhaul_dialects::memref;
use downhaul_ir::extent::{Factor, Operator};
use downhaul_ir::{Builder, Extent, Type, ValueId};
use foldhash::HashMap;

#[derive(Default)]
pub struct Sizes<'a> {
    /// What the table starts with.
    pub listed: &'a [Extent],
    pub table: Option<ValueId>,
    known: HashMap<Extent, ValueId>,
}

impl Sizes<'_> {
    /// As an index. The builder must stand in the function's own block.
    pub fn value(&mut self, b: &mut Builder<'_>, size: Extent) -> ValueId {
        if let Some(&known) = self.known.get(&size) {
            return known;
        }
        let value = match (size, size.as_factor()) {
            (Extent::Known(number), _) => arith::Constant::int(b, number, Type::INDEX),
            (_, Some(Factor::Symbol(_))) => self.load(b, size),
            (_, Some(Factor::Apply(operator, x, y))) => self.apply(b, operator, x, y),
            (Extent::Open(polynomial), None) => {
                let mut sum = None;
                for (factors, scale) in polynomial.terms() {
                    let scale = (scale != 1 || factors.is_empty()).then_some(scale.into());
                    let parts = factors.iter().map(|&factor| factor.into()).chain(scale);
                    let parts = Vec::from_iter(parts.map(|part| self.value(b, part)));
                    let term = parts.into_iter().reduce(|x, y| arith::MulI::build(b, x, y));
                    sum = sum.into_iter().chain(term).reduce(|x, y| arith::AddI::build(b, x, y));
                }
                sum.expect("an open extent has a term")
            }
        };
        self.known.insert(size, value);
        value
    }

    fn load(&mut self, b: &mut Builder<'_>, symbol: Extent) -> ValueId {
        let position = self.listed.iter().position(|&listed| listed == symbol);
        let (table, position) = self.table.zip(position).expect("the table has every symbol");
        let position = self.value(b, (position as i64).into());
        let loaded = memref::Load::build(b, table, &[position]);
        arith::IndexCast::build(b, loaded, Type::INDEX)
    }

    fn apply(
        &mut self,
        b: &mut Builder<'_>,
        operator: Operator,
        left: Extent,
        right: Extent,
    ) -> ValueId {
        let [x, y, zero, one] =
            [left, right, Extent::ZERO, Extent::ONE].map(|size| self.value(b, size));
        match operator {
            Operator::Least => arith::MinSI::build(b, x, y),
            Operator::Greatest => arith::MaxSI::build(b, x, y),
            Operator::Product => arith::MulI::build(b, x, y),
            Operator::Broadcast => {
                let is_one = arith::CmpI::build(b, x, one, CmpIPredicate::Eq);
                arith::Select::build(b, is_one, y, x)
            }
            Operator::Quotient if left.is_at_least(0) && right.is_at_least(1) => {
                arith::DivUI::build(b, x, y)
            }
            Operator::Quotient => {
                let is_zero = arith::CmpI::build(b, y, zero, CmpIPredicate::Eq);
                let divisor = arith::Select::build(b, is_zero, one, y);
                let quotient = arith::FloorDivSI::build(b, x, divisor);
                arith::Select::build(b, is_zero, zero, quotient)
            }
        }
    }
}
