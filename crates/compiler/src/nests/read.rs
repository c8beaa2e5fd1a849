//! Reads the nests of a valid kernel. What several nests compute alike becomes one formula.

use downhaul_dialects::kernel::{self, Kernel};
use downhaul_ir::{Extent, NamedAttr, Op, OpDef, Type, Value, ValueId, ValueList};
use foldhash::HashMap;
use smallvec::SmallVec;

use super::{Owner, Scheduled};
use crate::analysis::constants::splat_of;
use crate::formula::{
    Access, Fold, Formula, Formulas, Guard, Index, Loop, Nest, Node, ROW, Statement, Store,
};

pub fn read(kernel: Kernel<'_>) -> (Formulas<'_>, Vec<Scheduled>) {
    let mut reader = Reader::new(kernel);
    let nests = kernel.nests().map(|nest| reader.nest(nest)).collect();
    (reader.formulas, nests)
}

/// All that decides the result of an elementwise op.
type Application<'m> = (&'static OpDef, &'m [NamedAttr], Type, SmallVec<[Node; 4]>);

pub(super) struct Reader<'m> {
    pub formulas: Formulas<'m>,
    row: Index,
    indices: HashMap<ValueId, Index>,
    elements: HashMap<ValueId, Node>,
    applications: HashMap<Application<'m>, Node>,
}

impl<'m> Reader<'m> {
    pub fn new(kernel: Kernel<'m>) -> Self {
        let mut formulas = Formulas::new(kernel.module);
        let row = formulas.variable(ROW, kernel.rows().unwrap_or(Extent::ONE));
        let (indices, elements, applications) = Default::default();
        Self { formulas, row, indices, elements, applications }
    }

    pub fn nest(&mut self, op: kernel::Nest<'m>) -> Scheduled {
        let (body, mut nest) = (op.body().entry(), Nest::default());
        for ((counter, extent), kind) in
            body.arguments().iter().zip(op.extents()).zip(op.loop_kinds())
        {
            let variable = self.formulas.variable(nest.loops.len() as u32, extent);
            self.indices.insert(counter.id, variable);
            nest.loops.push(Loop { extent, kind });
        }
        let mut scheduled = Scheduled {
            vector: op.vector().first_chunk().map(|&[number, lanes]| (number as usize, lanes)),
            shared: op.shared().map(|number| number as usize),
            ..nest.into()
        };
        for op in body.ops() {
            match op.results().first() {
                None => self.statement(op, &mut scheduled),
                Some(result) if result.ty() == Type::INDEX => {
                    let index = self.evaluate_index(op);
                    self.indices.insert(result.id, index);
                }
                Some(result) => {
                    let element = self.evaluate_element(op);
                    self.elements.insert(result.id, element);
                }
            }
        }
        scheduled
    }

    pub fn index(&self, value: Value<'_>) -> Index {
        self.indices[&value.id].clone()
    }

    fn all<T: FromIterator<Node>>(&self, elements: ValueList<'_>) -> T {
        elements.ids.iter().map(|element| self.elements[element]).collect()
    }

    fn statement(&self, op: Op<'m>, scheduled: &mut Scheduled) {
        if let Some(op) = op.get::<kernel::Store>() {
            let targets = op.targets().ids.iter().copied();
            let writes = targets.zip(self.all::<Vec<_>>(op.elements())).collect();
            let store = Store { address: self.index(op.address()), writes };
            scheduled.nest.statements.push(Statement::Store(store));
        } else if let Some(op) = op.get::<kernel::Fold>() {
            scheduled.nest.statements.push(Statement::Fold(Fold {
                address: self.index(op.address()),
                targets: op.targets().ids.to_vec(),
                inits: self.all(op.inits()),
                next: self.all(op.next()),
                is_scan: op.scan(),
            }));
        } else if let Some(op) = op.get::<kernel::Guard>() {
            let coordinate = self.index(op.coordinate());
            scheduled.nest.guards.push(Guard {
                coordinate,
                bound: op.bound(),
                stride: op.stride(),
            });
        } else if let Some(op) = op.get::<kernel::Owner>() {
            let ahead = op.ahead().map(|ahead| self.index(ahead));
            scheduled.owner = Some(Owner { coordinate: self.index(op.coordinate()), ahead });
        } else {
            let op: kernel::Prefetch<'_> = op.get().expect("there is no other statement");
            let address = self.index(op.address());
            scheduled.prefetches.push(Access { value: op.source().id, address });
        }
    }

    fn evaluate_index(&mut self, op: Op<'m>) -> Index {
        if let Some(op) = op.get::<kernel::Sum>() {
            let terms = op.terms().iter().zip(op.scales());
            terms.fold(op.constant().into(), |sum: Index, (term, scale)| {
                sum + self.index(term) * scale
            })
        } else if let Some(op) = op.get::<kernel::Quotient>() {
            self.formulas.divide(&self.indices[&op.dividend().id], op.divisor()).0
        } else if let Some(op) = op.get::<kernel::Remainder>() {
            self.formulas.divide(&self.indices[&op.dividend().id], op.divisor()).1
        } else if let Some(op) = op.get::<kernel::Position>() {
            self.formulas.position(self.elements[&op.element().id], op.min(), op.max())
        } else {
            debug_assert!(op.is::<kernel::Row>(), "{} is no index", op.name());
            self.row.clone()
        }
    }

    fn evaluate_element(&mut self, op: Op<'m>) -> Node {
        let ty = op.result(0).ty().element();
        let formula = if let Some(op) = op.get::<kernel::Load>() {
            Formula::Load(op.source().id, self.index(op.address()))
        } else if let Some(op) = op.get::<kernel::Current>() {
            Formula::Current(op.target().id, self.index(op.address()))
        } else if let Some(op) = op.get::<kernel::Accumulator>() {
            Formula::Accumulator(op.target().id)
        } else if let Some(op) = op.get::<kernel::Iota>() {
            return self.formulas.iota(self.index(op.index()), ty);
        } else if let Some(constant) = splat_of(op.result(0)) {
            Formula::Constant(constant.bits(0), ty)
        } else {
            let application = (op.def(), op.attrs(), ty, self.all(op.operands()));
            return *self.applications.entry(application).or_insert_with_key(|(.., operands)| {
                self.formulas.node(Formula::Apply(op.id, operands.clone()))
            });
        };
        self.formulas.node(formula)
    }
}
