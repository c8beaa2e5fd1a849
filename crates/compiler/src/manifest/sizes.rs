//! Turns open extents into the steps by which the runtime computes them, each into a slot.

use downhaul_dialects::downhaul::{self as ops, Expect, Table};
use downhaul_ir::extent::{Factor, Operator};
use downhaul_ir::{Extent, Op};
use downhaul_runtime::{
    Operation, Origin, Place, Relation, Routine, Section, SizeCheck, Sizes, Step, Symbol,
};
use foldhash::{HashMap, HashSet};

use crate::routines;

/// The sizes of a placed module, and its routines, of which the open ones name slots.
pub fn of(table: Table<'_>) -> (Sizes, Vec<Routine>) {
    let written = Vec::from_iter(table.module.body().ops().filter_map(Op::get::<ops::Section>));
    let mut slots = Slots::listed_by(table);
    let symbols = symbols(table, &written, &slots);
    let numbers: HashMap<&str, usize> =
        symbols.iter().map(|symbol| &*symbol.name).zip(0..).collect();
    let mut sections = Vec::from_iter(written.iter().map(|&op| slots.section(op, table, &numbers)));
    let shapes = table.outputs().iter().map(|ty| if ty.is_open() { ty.extents() } else { &[] });
    let outputs =
        Vec::from_iter(shapes.map(|shape| shape.iter().map(|&size| slots.of(size)).collect()));
    let routines = routines::defined(table.module).map(|op| match routines::is_open(op) {
        true => Routine::Open(routines::read_with(op, &mut |size| slots.of(size) as i64).into()),
        false => routines::read(op),
    });
    let routines = routines.collect();
    let Some(first) = sections.first_mut() else { return (Sizes::default(), routines) };
    first.steps.splice(0..0, slots.constants);
    (
        Sizes {
            slots: slots.count,
            symbols,
            pointers: table.pointers() as usize,
            sections,
            outputs,
        },
        routines,
    )
}

fn symbols(table: Table<'_>, sections: &[ops::Section<'_>], slots: &Slots) -> Vec<Symbol> {
    let given = table.inputs().iter().enumerate().flat_map(|(input, ty)| {
        ty.extents()
            .iter()
            .enumerate()
            .map(move |(axis, &size)| (size, Origin::Input { input, axis }))
    });
    let measured =
        sections.iter().flat_map(|section| section.measured().into_iter().zip(section.meanings()));
    let measured = measured.map(|(size, what)| (size, Origin::Data { what: what.into() }));
    let mut seen = HashSet::default();
    let symbols = given.chain(measured).filter_map(|(size, origin)| {
        let name = size.as_symbol().filter(|&name| seen.insert(name))?;
        Some(Symbol { name: name.into(), slot: *slots.listed.get(&size)?, origin })
    });
    symbols.collect()
}

#[derive(Default)]
struct Slots {
    count: usize,
    /// Those that generated code knows by their positions.
    listed: HashMap<Extent, usize>,
    operations: HashMap<Operation, usize>,
    constants: Vec<Step>,
    /// Of the current section, which relies on no other but for constants.
    steps: Vec<Step>,
    computed: HashSet<usize>,
    extents: HashMap<Extent, usize>,
}

impl Slots {
    fn listed_by(table: Table<'_>) -> Self {
        let listed = table.sizes();
        Self {
            count: listed.len(),
            listed: listed.into_iter().zip(0..).collect(),
            ..Self::default()
        }
    }

    fn section(
        &mut self,
        op: ops::Section<'_>,
        table: Table<'_>,
        symbols: &HashMap<&str, usize>,
    ) -> Section {
        (self.computed, self.extents) = Default::default();
        let numbers = |sizes: &[Extent]| {
            let mut numbers = Vec::from_iter(
                sizes
                    .iter()
                    .flat_map(|size| size.symbols())
                    .filter_map(|name| symbols.get(name).copied()),
            );
            numbers.sort_unstable();
            numbers.dedup();
            numbers
        };
        let checks =
            op.body().entry().ops().filter_map(Op::get).map(|check: Expect<'_>| SizeCheck {
                relation: match check.relation() {
                    ops::Relation::Equal => Relation::Equal,
                    ops::Relation::AtMost => Relation::AtMost,
                    ops::Relation::Stretches => Relation::Stretches,
                },
                left: self.of(check.left()),
                right: self.of(check.right()),
                message: check.message().into(),
                symbols: numbers(&[check.left(), check.right()]),
            });
        let checks = checks.collect();
        let places = op.pointers().iter().zip(op.bytes());
        let places = places
            .map(|(&pointer, bytes)| Place { pointer: pointer as usize, bytes: self.of(bytes) });
        let places = places.collect();
        let outputs = Vec::from_iter(op.outputs().iter().map(|&output| output as usize));
        let shapes = outputs
            .iter()
            .filter_map(|&output| table.outputs().get(output))
            .flat_map(|ty| ty.extents());
        for size in op.needs().into_iter().chain(shapes.copied()) {
            let computed = self.of(size);
            if let Some(&slot) = self.listed.get(&size).filter(|&&slot| slot != computed) {
                self.steps.push(Step { slot, operation: Operation::Least(computed, computed) });
            }
        }
        let steps = std::mem::take(&mut self.steps);
        Section {
            measured: numbers(&op.measured()),
            steps,
            checks,
            memory: op.memory() as usize,
            places,
            appends: op.appends(),
            outputs,
        }
    }

    fn of(&mut self, size: Extent) -> usize {
        let polynomial = match size {
            Extent::Known(number) => return self.apply(Operation::Constant(number)),
            Extent::Open(polynomial) => polynomial,
        };
        if let Some(&slot) = self.extents.get(&size) {
            return slot;
        }
        let mut sum = None;
        for (factors, scale) in polynomial.terms() {
            let mut parts = Vec::from_iter(factors.iter().map(|&factor| self.factor(factor)));
            parts.extend((scale != 1 || factors.is_empty()).then(|| self.of(scale.into())));
            let term = parts.into_iter().reduce(|a, b| self.apply(Operation::Multiply(a, b)));
            sum = sum.into_iter().chain(term).reduce(|a, b| self.apply(Operation::Add(a, b)));
        }
        let slot = sum.expect("an open extent has a term");
        self.extents.insert(size, slot);
        slot
    }

    fn factor(&mut self, factor: Factor) -> usize {
        let Factor::Apply(operator, a, b) = factor else {
            // Only edited code can use a symbol that nothing binds.
            return self.listed.get(&factor.into()).copied().unwrap_or(usize::MAX);
        };
        let operation = match operator {
            Operator::Quotient => Operation::Quotient,
            Operator::Least => Operation::Least,
            Operator::Greatest => Operation::Greatest,
            Operator::Broadcast => Operation::Broadcast,
            Operator::Product => Operation::Multiply,
        };
        let operation = operation(self.of(a), self.of(b));
        self.apply(operation)
    }

    fn apply(&mut self, operation: Operation) -> usize {
        let slot = *self.operations.entry(operation).or_insert(self.count);
        let (step, is_new) = (Step { slot, operation }, slot == self.count);
        self.count += usize::from(is_new);
        match operation {
            Operation::Constant(_) => self.constants.extend(is_new.then_some(step)),
            _ => self.steps.extend(self.computed.insert(slot).then_some(step)),
        }
        slot
    }
}
