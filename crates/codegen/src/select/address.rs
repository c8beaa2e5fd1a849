//! Turns a pointer into the address of an instruction.
//!
//! The offsets are read as a sum of multiples. Its constant becomes the displacement, what does not
//! change in the loop joins the base in front of it, and the rest is an index that accesses share.

use downhaul_dialects::llvm::{self, Add, GEP, GEPIndex, Mul, Shl, Sub};
use downhaul_ir::{self as ir, Type};
use smallvec::SmallVec;

use super::value::{Value, constant_lane, shape, shape_of};
use super::{Reason, Selector};
use crate::code::{Address, Anchor, Constant};
use crate::machine::Machine;
use crate::shape::{Element, Op, Shape, Sign};

/// How many ops are looked through, so that long chains take linear time.
const DEPTH: u32 = 24;

#[derive(Default)]
struct Sum<'m> {
    terms: SmallVec<[(ir::Value<'m>, i64); 6]>,
    constant: i64,
    steps: u32,
}

impl<'m> Sum<'m> {
    fn add(&mut self, value: ir::Value<'m>, factor: i64) {
        let number = |value| constant_lane(value, 0).map(|bits| bits as i64);
        if let Some(bits) = constant_lane(value, 0) {
            let number = shape(value).element.extend(bits, Sign::Signed) as i64;
            return self.constant = self.constant.wrapping_add(number.wrapping_mul(factor));
        }
        self.steps += 1;
        match value.op().filter(|_| self.steps <= DEPTH && value.ty() == Type::I64) {
            Some(op) if op.is::<Add>() || op.is::<Sub>() => {
                self.add(op.operand(0), factor);
                self.add(
                    op.operand(1),
                    if op.is::<Sub>() { factor.wrapping_neg() } else { factor },
                );
            }
            Some(op)
                if op.is::<Mul>()
                    && let Some(by) = number(op.operand(1)) =>
            {
                self.add(op.operand(0), factor.wrapping_mul(by));
            }
            Some(op)
                if op.is::<Shl>()
                    && let Some(by @ 0..64) = number(op.operand(1)) =>
            {
                self.add(op.operand(0), factor << by);
            }
            _ => match self.terms.iter_mut().find(|term| term.0 == value) {
                Some(term) => term.1 = term.1.wrapping_add(factor),
                None => self.terms.push((value, factor)),
            },
        }
    }
}

/// The distance between the elements of an array.
pub fn stride(ty: Type) -> Result<u32, Reason> {
    let shape = shape_of(ty)?;
    match shape.is_vector && !shape.element.is_whole() {
        true => Err("it keeps only whole bytes in the lanes of a vector in memory"),
        false => Ok(shape.bytes().next_power_of_two()),
    }
}

/// The only index, and the bytes that it counts in.
pub fn step(op: GEP<'_>) -> (GEPIndex<'_>, i64) {
    let checked = op.indices().next().zip(stride(op.elem_type()).ok());
    checked.map(|(index, bytes)| (index, bytes.into())).expect("the address was checked")
}

impl<'m, M: Machine> Selector<'m, M> {
    pub(super) fn check_address(&self, op: GEP<'m>) -> Result<(), Reason> {
        match (op.indices().count(), llvm::lanes(op.base().ty())) {
            (1, None) => stride(op.elem_type()).map(drop),
            _ => Err("it takes one pointer and one index"),
        }
    }

    /// The result of a `getelementptr`, as a number.
    pub(super) fn pointer(&mut self, value: ir::Value<'m>) -> Value {
        let shape = shape(value);
        if let Some(op) = value.producer::<GEP>().filter(|_| shape.is_vector) {
            let ([base, indices], bytes) = (self.operands(*op), step(op).1);
            let indices = self.resize(indices, Element::Int(64), Sign::Signed);
            let terms = [self.splat(shape, base), self.with(Op::Multiply, indices, bytes as u64)];
            return self.apply(Op::Add, &terms);
        }
        let address = self.address(value);
        let reg = self.machine.locate(address);
        self.single(shape, reg)
    }

    pub(super) fn address(&mut self, mut pointer: ir::Value<'m>) -> Address {
        let mut sum = Sum::default();
        while let Some(op) = pointer.producer::<GEP>() {
            match step(op) {
                (GEPIndex::Dynamic(index), bytes) => sum.add(index, bytes),
                (GEPIndex::Constant(index), bytes) => {
                    sum.constant = sum.constant.wrapping_add(index * bytes)
                }
            }
            pointer = op.base();
        }
        let mut base = self.value(pointer);
        // Half the range is left for the offsets of parts and of locals.
        if !(-1 << 30..1 << 30).contains(&sum.constant) {
            base = self.with(Op::Add, base, std::mem::take(&mut sum.constant) as u64);
        }
        let mut terms = SmallVec::<[(Value, i64); 6]>::new();
        for &(term, factor) in sum.terms.iter().filter(|term| term.1 != 0) {
            let term = self.value(term);
            terms.push((self.resize(term, Element::Int(64), Sign::Signed), factor));
        }
        terms.sort_by_key(|&(term, _)| self.part(term, 0));
        let is_base_fixed = self.is_invariant(base);
        terms.retain(|&mut (term, factor)| {
            let joins = is_base_fixed && self.is_invariant(term);
            if joins {
                base = self.add_multiple(base, term, factor);
            }
            !joins
        });
        let (base, offset) = (self.part(base, 0), sum.constant as i32);
        let address = match self.machine.builder().function.constant(base) {
            Some(&Constant::Local(local)) => Address::anchored(Anchor::Locals, local + offset),
            _ => Address::of(base).plus(offset),
        };
        if terms.is_empty() {
            return address;
        }
        let scale = 1i64 << terms.iter().fold(8, |all, term| all | term.1).trailing_zeros();
        let zero = self.uniform(Shape::I64, 0);
        let index = terms
            .iter()
            .fold(zero, |sum, &(term, factor)| self.add_multiple(sum, term, factor / scale));
        address.indexed(self.part(index, 0), scale as u8)
    }

    fn add_multiple(&mut self, sum: Value, term: Value, factor: i64) -> Value {
        let multiple = self.with(Op::Multiply, term, factor.unsigned_abs());
        self.apply(if factor < 0 { Op::Subtract } else { Op::Add }, &[sum, multiple])
    }

    fn is_invariant(&mut self, scalar: Value) -> bool {
        let reg = self.part(scalar, 0);
        let builder = self.machine.builder();
        builder.placement([reg]) != builder.current
    }
}
