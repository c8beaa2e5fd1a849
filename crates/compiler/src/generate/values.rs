//! Emits formulas. Each node is computed once, in the outermost loop whose counters it needs, and
//! as a scalar unless it varies along the vector loop.
//!
//! A loop's op is appended to its block only after its body is complete. Until then, whatever is
//! appended to that block precedes the loop, which is all that hoisting takes.

use downhaul_dialects::downhaul::UNROUNDED;
use downhaul_dialects::kernel::Kernel;
use downhaul_dialects::{arith, math, scf, stablehlo as hlo, vector};
use downhaul_ir::{BlockId, Builder, Dense, Extent, OpId, RegionId, Type, ValueId, Values};
use foldhash::{HashMap, HashSet};

use super::memory::Memory;
use super::scalar::{self, Operand, with_lanes};
use super::sizes::Sizes;
use crate::formula::{Access, Dependencies, Formula, Formulas, Index, Node, ON_TRIP, ROW};
use crate::nests::{Registers, Scheduled};

pub struct Emitter<'a, 'b, 'm> {
    pub b: &'a mut Builder<'b>,
    pub formulas: &'a mut Formulas<'m>,
    pub memory: HashMap<ValueId, Memory>,
    pub registers: Registers,
    /// The current row of a kernel that has rows.
    pub row: Index,
    pub vector_loop: Option<usize>,
    /// What the current nest loads of the kernel's arguments.
    pub argument_loads: HashSet<Access>,
    /// The type of each lane of a vector of indices: `i32` unless an index is too large.
    pub lane_index: Type,
    pub sizes: Sizes<'a>,
    /// Outermost first.
    scopes: Vec<Scope>,
    /// The scope that has found the open loops to make a trip. No formula is computed outside it.
    floor: usize,
}

struct Scope {
    block: BlockId,
    binds: Dependencies,
    /// By node and lanes. With one lane, a node that varies has its value in the first.
    known: HashMap<(Node, i64), ValueId>,
}

impl<'a, 'b, 'm> Emitter<'a, 'b, 'm> {
    pub fn new(
        b: &'a mut Builder<'b>,
        formulas: &'a mut Formulas<'m>,
        kernel: Kernel<'m>,
        nests: &[Scheduled],
    ) -> Self {
        Self {
            scopes: vec![Scope { block: b.block, binds: 0, known: HashMap::default() }],
            memory: HashMap::default(),
            sizes: Sizes::default(),
            floor: 0,
            registers: Registers::of(nests, formulas),
            row: formulas.variable(ROW, kernel.rows().unwrap_or(Extent::ONE)),
            vector_loop: None,
            argument_loads: HashSet::default(),
            lane_index: Type::I32,
            b,
            formulas,
        }
    }

    /// Runs `body` in a scope of its own, which continues the current block.
    pub fn scoped<T>(&mut self, binds: Dependencies, body: impl FnOnce(&mut Self) -> T) -> T {
        self.scopes.push(Scope { block: self.b.block, binds, known: HashMap::default() });
        let result = body(self);
        self.scopes.pop();
        result
    }

    /// A region that yields what `body` returns.
    pub fn region(
        &mut self,
        arguments: &[Type],
        binds: Dependencies,
        body: impl FnOnce(&mut Self, &[ValueId]) -> Values,
    ) -> RegionId {
        let (region, block) = self.b.open_region(arguments);
        let outer = std::mem::replace(&mut self.b.block, block);
        let arguments = self.b.arguments(block);
        let yielded = self.scoped(binds, |this| body(this, &arguments));
        scf::Yield::build(self.b, &yielded);
        self.b.block = outer;
        region
    }

    /// Like [`Self::region`], for code that would be unsafe to hoist out of it.
    pub fn fenced(&mut self, body: impl FnOnce(&mut Self) -> Values) -> RegionId {
        let outer = std::mem::replace(&mut self.floor, self.scopes.len());
        let region = self.region(&[], 0, |this, _| body(this));
        self.floor = outer;
        region
    }

    fn depth(&self, dependencies: Dependencies) -> usize {
        match dependencies & ON_TRIP {
            0 => self.scopes.iter().rposition(|scope| scope.binds & dependencies != 0).unwrap_or(0),
            _ => self.scopes.len() - 1,
        }
    }

    pub fn varies(&self, node: Node) -> bool {
        self.vector_loop
            .is_some_and(|number| self.formulas.dependencies(node) & (1 << number | ON_TRIP) != 0)
    }

    pub fn remember(&mut self, node: Node, lanes: i64, value: ValueId) {
        let depth = self.depth(self.formulas.dependencies(node)).max(self.floor);
        self.scopes[depth].known.insert((node, lanes), value);
    }

    /// A scalar for one lane, and otherwise a vector.
    pub fn value(&mut self, node: Node, lanes: i64) -> ValueId {
        let outermost = self.depth(self.formulas.dependencies(node));
        let depth = outermost.max(self.floor);
        let mut scopes = self.scopes[outermost..=depth].iter();
        if let Some(&known) = scopes.find_map(|scope| scope.known.get(&(node, lanes))) {
            return known;
        }
        let current = std::mem::replace(&mut self.b.block, self.scopes[depth].block);
        let value = match self.formulas.formula(node).clone() {
            Formula::Constant(bits, ty) => scalar::constant(self.b, bits, ty, lanes),
            _ if lanes > 1 && !self.varies(node) => self.splat(node, lanes),
            formula => self.evaluate(node, formula, lanes),
        };
        self.b.block = current;
        self.scopes[depth].known.insert((node, lanes), value);
        value
    }

    fn splat(&mut self, node: Node, lanes: i64) -> ValueId {
        let mut value = self.value(node, 1);
        if self.b.ty(value) == Type::INDEX {
            value = arith::IndexCast::build(self.b, value, self.lane_index);
        }
        let ty = with_lanes(self.b.ty(value), lanes);
        vector::Broadcast::build(self.b, value, ty)
    }

    fn evaluate(&mut self, node: Node, formula: Formula, lanes: i64) -> ValueId {
        match formula {
            Formula::Variable { .. } => {
                debug_assert!(lanes > 1, "a loop binds its counter");
                let (first, steps) = (self.splat(node, lanes), self.steps(1, lanes));
                arith::AddI::build(self.b, first, steps)
            }
            Formula::Quotient(ref index, divisor) | Formula::Remainder(ref index, divisor) => {
                let (index, divisor) = (self.index(index, lanes), self.number(divisor, lanes));
                match formula {
                    Formula::Quotient(..) => arith::DivUI::build(self.b, index, divisor),
                    _ => arith::RemUI::build(self.b, index, divisor),
                }
            }
            Formula::Position { element, min, max } => {
                let (value, ty) = (self.value(element, lanes), self.formulas.ty(element));
                // A bound that the type meets by itself costs nothing.
                let [least, most] = scalar::integer_range(ty);
                let min = min.known().is_none_or(|min| i128::from(min) > least).then_some(min);
                let max = max.known().is_none_or(|max| i128::from(max) < most).then_some(max);
                let bounds = [min, max].map(|bound| Some(self.number(bound?, lanes)));
                let index = if lanes == 1 { Type::INDEX } else { self.lane_index };
                scalar::position(self.b, value, ty, bounds, index)
            }
            Formula::Sum(index) => self.sum(&index, lanes),
            Formula::Iota(index, ty) => {
                let (mut value, mut from) = (self.index(&index, lanes), self.lane_index);
                if lanes == 1 {
                    (value, from) = (arith::IndexCast::build(self.b, value, Type::I64), Type::I64);
                }
                scalar::convert(self.b, value, from, ty)
            }
            Formula::Load(source, address) | Formula::Current(source, address) => {
                self.load(source, &address, lanes)
            }
            Formula::Apply(op, ref operands)
                if let Some(sum) = self.multiply_add(op, operands, lanes) =>
            {
                sum
            }
            Formula::Apply(op, operands) => {
                let operands = operands.iter().map(|&operand| Operand {
                    value: self.value(operand, lanes),
                    constant: self.formulas.constant(operand),
                });
                let operands: Vec<Operand> = operands.collect();
                scalar::apply(self.b, self.formulas.module.op(op), &operands)
            }
            Formula::Constant(..) | Formula::Accumulator(_) => {
                unreachable!("these are known beforehand")
            }
        }
    }

    /// If `op` is the sum that takes an [`UNROUNDED`] product: the two as one.
    fn multiply_add(&mut self, op: OpId, operands: &[Node], lanes: i64) -> Option<ValueId> {
        let module = self.formulas.module;
        let (side, [x, y]) = operands.iter().enumerate().find_map(|(side, &operand)| {
            let Formula::Apply(product, factors) = self.formulas.formula(operand) else {
                return None;
            };
            module.op(*product).attr(UNROUNDED).map(|_| (side, [factors[0], factors[1]]))
        })?;
        let mut values = [x, y, operands[1 - side]].map(|node| self.value(node, lanes));
        if module.op(op).is::<hlo::Subtract>() {
            let subtracted = &mut values[if side == 0 { 2 } else { 0 }];
            *subtracted = arith::NegF::build(self.b, *subtracted);
        }
        Some(math::Fma::build(self.b, values[0], values[1], values[2]))
    }

    /// Applies a pointwise op to values.
    pub fn combine(&mut self, op: OpId, values: &[ValueId]) -> ValueId {
        let operands: Vec<Operand> =
            values.iter().map(|&value| Operand { value, constant: None }).collect();
        scalar::apply(self.b, self.formulas.module.op(op), &operands)
    }

    pub fn index(&mut self, index: &Index, lanes: i64) -> ValueId {
        let node =
            index.as_atom().unwrap_or_else(|| self.formulas.node(Formula::Sum(index.clone())));
        self.value(node, lanes)
    }

    /// Adds the innermost term to the rest, which outer loops can compute. The constant comes last
    /// of all, where an address can absorb it.
    fn sum(&mut self, index: &Index, lanes: i64) -> ValueId {
        let innermost =
            index.terms().max_by_key(|&(atom, _)| self.depth(self.formulas.dependencies(atom)));
        let Some((atom, scale)) = innermost else { return self.number(index.constant, lanes) };
        let (last, added) = match index.constant.constant_term() {
            0 => (Index::atom(atom) * scale, None),
            constant => (constant.into(), Some(self.number(constant.into(), lanes))),
        };
        if last == *index {
            let (atom, scale) = (self.value(atom, lanes), self.number(scale, lanes));
            return arith::MulI::build(self.b, atom, scale);
        }
        let rest = self.index(&(index.clone() - last.clone()), lanes);
        let last = added.unwrap_or_else(|| self.index(&last, lanes));
        arith::AddI::build(self.b, rest, last)
    }

    /// A size as an index, or as one in each lane.
    fn number(&mut self, size: Extent, lanes: i64) -> ValueId {
        match (size, lanes) {
            (Extent::Known(number), 1) => arith::Constant::int(self.b, number, Type::INDEX),
            (Extent::Known(number), _) => {
                arith::Constant::int(self.b, number, with_lanes(self.lane_index, lanes))
            }
            (_, 1) => {
                let current = std::mem::replace(&mut self.b.block, self.scopes[0].block);
                let value = self.sizes.value(self.b, size);
                self.b.block = current;
                value
            }
            _ => self.index(&size.into(), lanes),
        }
    }

    /// The vector `0, stride, 2 * stride, ...`.
    pub fn steps(&mut self, stride: i64, lanes: i64) -> ValueId {
        let steps = Dense::from_ints(
            with_lanes(self.lane_index, lanes),
            (0..lanes).map(|lane| lane * stride),
        );
        arith::Constant::build(self.b, &steps.into())
    }

    pub fn index_constant(&mut self, value: impl Into<Extent>) -> ValueId {
        self.index(&Index::from(value.into()), 1)
    }

    pub fn scale(&mut self, index: ValueId, factor: Extent) -> ValueId {
        if factor == 1 {
            return index;
        }
        let factor = self.index_constant(factor);
        arith::MulI::build(self.b, index, factor)
    }
}
