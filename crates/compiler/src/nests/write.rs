//! Writes nests as the body of a kernel. The text depends on the nests alone, not on the order in
//! which their formulas were made, so that equal kernels compare equal.

use std::cmp::Reverse;

use downhaul_dialects::downhaul::{BLOCK, CORE, UNROUNDED};
use downhaul_dialects::{kernel, stablehlo as hlo};
use downhaul_ir::attr::{AttrKind, I64s};
use downhaul_ir::{
    Attr, BlockId, Builder, Dense, Extent, Extents, OpId, OpState, Type, ValueId, Values,
};
use foldhash::HashMap;
use smallvec::SmallVec;

use super::Scheduled;
use crate::formula::{Formula, Formulas, Index, Node, ROW, Statement};

pub struct Writer<'a, 'm> {
    formulas: &'a Formulas<'m>,
    body: BlockId,
    /// What each tensor that the formulas name has become.
    tensors: HashMap<ValueId, ValueId>,
    /// What each argument stands for.
    arguments: Vec<ValueId>,
    /// These three are of the current nest.
    counters: Values,
    nodes: HashMap<Node, ValueId>,
    sums: HashMap<Index, ValueId>,
}

impl<'a, 'm> Writer<'a, 'm> {
    /// `body` is the kernel's block, which is still empty.
    pub fn new(formulas: &'a Formulas<'m>, body: BlockId) -> Self {
        let (tensors, arguments, counters, nodes, sums) = Default::default();
        Self { formulas, body, tensors, arguments, counters, nodes, sums }
    }

    /// Adds the argument that loads of `source` read. A tensor that is loaded without having been
    /// declared gets one too.
    pub fn argument(&mut self, b: &mut Builder<'_>, source: ValueId) {
        let position = self.destination(b, source);
        self.tensors.insert(source, b.block(self.body).arguments().ids[position]);
    }

    /// Adds an argument that nothing loads, for a result to start out as. Returns its position.
    pub fn destination(&mut self, b: &mut Builder<'_>, source: ValueId) -> usize {
        b.add_argument(self.body, self.formulas.module.value(source).ty());
        self.arguments.push(source);
        self.arguments.len() - 1
    }

    /// Declares a tensor that the nests write.
    pub fn tensor(&mut self, b: &mut Builder<'_>, target: ValueId, ty: Type) {
        self.tensors.insert(target, kernel::Tensor::build(b, ty));
    }

    /// Ends the body, and returns what the arguments stand for.
    pub fn finish(self, b: &mut Builder<'_>, results: &[ValueId]) -> Vec<ValueId> {
        kernel::Return::build(b, &Values::from_iter(results.iter().map(|id| self.tensors[id])));
        self.arguments
    }

    pub fn nest(&mut self, b: &mut Builder<'_>, scheduled: &Scheduled) {
        let nest = &scheduled.nest;
        self.nodes.clear();
        self.sums.clear();
        let body = b.build_region(&vec![Type::INDEX; nest.loops.len()], |b, counters| {
            self.counters = counters.into();
            for guard in &nest.guards {
                let coordinate = self.index(b, &guard.coordinate);
                kernel::Guard::build(b, coordinate, guard.bound, guard.stride);
            }
            if let Some(owner) = &scheduled.owner {
                let coordinate = self.index(b, &owner.coordinate);
                let ahead = owner.ahead.as_ref().map(|ahead| self.index(b, ahead));
                kernel::Owner::build(b, coordinate, ahead);
            }
            for access in &scheduled.prefetches {
                let (source, address) =
                    (self.source(b, access.value), self.index(b, &access.address));
                kernel::Prefetch::build(b, source, address);
            }
            nest.statements.iter().for_each(|statement| self.statement(b, statement));
        });
        let kinds = Vec::from_iter(nest.loops.iter().map(|each| each.kind as i64));
        let shared = scheduled.shared.map(|number| number as i64);
        let mut state = kernel::Nest::state(nest.extents(), &kinds, shared, body);
        if let Some((number, lanes)) = scheduled.vector {
            state = state.with_attr("vector", I64s::write(&[number as i64, lanes]));
        }
        b.create(state);
    }

    fn statement(&mut self, b: &mut Builder<'_>, statement: &Statement) {
        match statement {
            Statement::Store(store) => {
                let (targets, elements): (Values, Values) = (store.writes.iter())
                    .map(|&(target, node)| (self.tensors[&target], self.node(b, node)))
                    .unzip();
                let address = self.index(b, &store.address);
                kernel::Store::build(b, &targets, address, &elements);
            }
            Statement::Fold(fold) => {
                let targets = Values::from_iter(fold.targets.iter().map(|id| self.tensors[id]));
                let [inits, next] = [&fold.inits, &fold.next].map(|nodes| self.all(b, nodes));
                let address = self.index(b, &fold.address);
                let op = kernel::Fold::build(b, &targets, address, &inits, &next);
                b.set_attr(op, "scan", fold.is_scan.then_some(Attr::Unit));
            }
        }
    }

    fn source(&mut self, b: &mut Builder<'_>, source: ValueId) -> ValueId {
        if !self.tensors.contains_key(&source) {
            self.argument(b, source);
        }
        self.tensors[&source]
    }

    fn all(&mut self, b: &mut Builder<'_>, nodes: &[Node]) -> Values {
        nodes.iter().map(|&node| self.node(b, node)).collect()
    }

    fn node(&mut self, b: &mut Builder<'_>, node: Node) -> ValueId {
        if let Some(&known) = self.nodes.get(&node) {
            return known;
        }
        let element = |ty: Type| Type::tensor(&[], ty);
        let formula = self.formulas.formula(node);
        let index = formula.index().map(|index| self.index(b, index));
        let index = || index.expect("this formula has an index");
        let value = match *formula {
            Formula::Variable { number: ROW, .. } => kernel::Row::build(b),
            Formula::Variable { number, .. } => self.counters[number as usize],
            Formula::Quotient(_, divisor) => kernel::Quotient::build(b, index(), divisor),
            Formula::Remainder(_, divisor) => kernel::Remainder::build(b, index(), divisor),
            Formula::Position { element, min, max } => {
                let element = self.node(b, element);
                kernel::Position::build(b, element, min, max)
            }
            Formula::Sum(_) => index(),
            Formula::Constant(bits, ty) => {
                hlo::Constant::build(b, &Dense::from_bits(element(ty), [bits]).into())
            }
            Formula::Iota(_, ty) => kernel::Iota::build(b, index(), element(ty)),
            Formula::Load(source, _) => {
                let source = self.source(b, source);
                kernel::Load::build(b, source, index())
            }
            Formula::Current(target, _) => {
                kernel::Current::build(b, self.tensors[&target], index())
            }
            Formula::Accumulator(target) => kernel::Accumulator::build(b, self.tensors[&target]),
            Formula::Apply(op, ref operands) => {
                let operands = self.all(b, operands);
                self.apply(b, op, operands)
            }
        };
        self.nodes.insert(node, value);
        value
    }

    fn apply(&self, b: &mut Builder<'_>, op: OpId, operands: Values) -> ValueId {
        let op = self.formulas.module.op(op);
        // A product that is stored has been rounded, for its readers in this kernel as for others.
        let is_stored = || self.tensors.contains_key(&op.result(0).id);
        let is_dropped = |name| [CORE, BLOCK].contains(&name) || (name == UNROUNDED && is_stored());
        let attrs = op.attrs().iter().filter(|attr| !is_dropped(attr.name)).cloned().collect();
        let state = OpState { operands, attrs, ..OpState::new(op.def()) };
        let outer = std::mem::replace(&mut b.location, op.location());
        let element = Type::tensor(&[], op.result(0).ty().element());
        let result = b.create_value(state.with_results(&[element]));
        b.location = outer;
        result
    }

    fn index(&mut self, b: &mut Builder<'_>, index: &Index) -> ValueId {
        if let Some(atom) = index.as_atom() {
            return self.node(b, atom);
        }
        if let Some(&known) = self.sums.get(index) {
            return known;
        }
        let mut terms: SmallVec<[(Node, Extent); 4]> = index.terms().collect();
        terms.sort_by_key(|&(atom, scale)| {
            (Reverse(scale.magnitude()), self.formulas.dependencies(atom))
        });
        let (atoms, scales): (Values, SmallVec<[Extent; 4]>) =
            terms.into_iter().map(|(atom, scale)| (self.node(b, atom), scale)).unzip();
        let sum = kernel::Sum::build(b, &atoms, Extents::of(&scales), index.constant);
        self.sums.insert(index.clone(), sum);
        sum
    }
}
