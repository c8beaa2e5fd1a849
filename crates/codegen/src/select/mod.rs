//! Chooses the instructions of a function, op by op, for any [`Machine`].
//!
//! `rules` says what each op becomes. It works on a [`Value`] of any length and element type, which
//! is cut into registers here, and what the machine lacks is composed from what it has. A rule may
//! look through its operands to the ops that made them, since whatever then goes unused is removed.

mod address;
mod arithmetic;
mod calls;
mod conditions;
mod conversions;
mod division;
mod floats;
mod integers;
mod lanes;
mod memory;
mod round_trips;
mod rules;
mod truths;
mod value;

use downhaul_dialects::llvm::{Br, Call, CondBr, ICmpPredicate};
use downhaul_ir::{self as ir, IdVec, ValueId, ValueList};
use foldhash::{HashMap, HashMapExt};

use self::division::Division;
use self::truths::{Truth, TruthId};
use self::value::{Value, shape_of};
use crate::code::{Address, Function, Reg, Symbol};
use crate::flow::{Flow, Label, Task};
use crate::machine::Machine;
use crate::shape::{Predicate, Shape};
use crate::{Refusal, refuse};

/// Why an op cannot be compiled.
type Reason = &'static str;

struct Selector<'m, M> {
    machine: M,
    values: HashMap<ValueId, Value>,
    /// The registers of every [`Value`], in turn.
    parts: Vec<Reg>,
    truths: IdVec<TruthId, Truth<'m>>,
    /// Those that this block has computed.
    quotients: HashMap<Division, Value>,
    /// Where the vectors lie that this block has loaded since its last store, by their first parts.
    loaded: HashMap<u32, Address>,
    symbols: IdVec<Symbol, &'m str>,
    numbers: HashMap<&'m str, Symbol>,
    /// The block that is being selected.
    block: Option<ir::Block<'m>>,
    /// Where the caller wants the vector that the function returns.
    result_pointer: Option<Reg>,
}

type Selected<'m, O> = (Function<O>, IdVec<Symbol, &'m str>);

pub fn select<'m, M: Machine>(
    mut machine: M,
    tasks: &IdVec<Label, Task<'m>>,
) -> Result<Selected<'m, M::Opcode>, Refusal> {
    let size = |task: &Task| if let Task::Body(block) = task { block.ops().len() } else { 0 };
    let ops = tasks.values().map(size).sum();
    machine.builder().reserve(ops);
    let mut selector = Selector {
        machine,
        values: HashMap::with_capacity(ops),
        parts: Vec::with_capacity(4 * ops),
        truths: IdVec::default(),
        quotients: HashMap::default(),
        loaded: HashMap::default(),
        symbols: IdVec::default(),
        numbers: HashMap::default(),
        block: None,
        result_pointer: None,
    };
    for label in tasks.ids() {
        selector.machine.builder().current = label;
        selector.loaded.clear();
        selector.quotients.clear();
        match tasks[label] {
            Task::Body(block) => selector.body(block, label == Flow::entry())?,
            Task::Case(value, number) => {
                let value = selector.value(value);
                let number = selector.uniform(value.shape, number as u64);
                let equals = selector.ask(Predicate::Int(ICmpPredicate::Eq), [value, number]);
                selector.branch(equals);
            }
            Task::Edge(values) => selector.pass(values),
        }
    }
    Ok((selector.machine.into_function(), selector.symbols))
}

impl<'m, M: Machine> Selector<'m, M> {
    fn body(&mut self, block: ir::Block<'m>, is_entry: bool) -> Result<(), Refusal> {
        self.block = Some(block);
        let received = if is_entry { self.receive(block) } else { self.parameters(block) };
        received.map_err(|reason| refuse(block.parent().expect("it is in a function"), reason))?;
        for op in block.ops() {
            self.op(op).map_err(|reason| refuse(op, reason))?;
        }
        Ok(())
    }

    fn op(&mut self, op: ir::Op<'m>) -> Result<(), Reason> {
        op.results().iter().try_for_each(|result| shape_of(result.ty()).map(drop))?;
        if let Some(value) = self.by_rule(op)? {
            self.values.insert(op.result(0).id, value);
        }
        // Only these can write to memory.
        if op.results().is_empty() || op.is::<Call>() {
            self.loaded.clear();
        }
        Ok(())
    }

    fn parameters(&mut self, block: ir::Block<'m>) -> Result<(), Reason> {
        for argument in block.arguments() {
            let value = self.build(shape_of(argument.ty())?, |s, part, _| s.parameter(part));
            self.values.insert(argument.id, value);
        }
        Ok(())
    }

    fn parameter(&mut self, shape: Shape) -> Reg {
        let kind = self.machine.kind(shape);
        self.machine.builder().parameter(kind)
    }

    fn jump(&mut self, op: Br<'m>) {
        self.pass(op.destOperands());
    }

    fn pass(&mut self, values: ValueList<'m>) {
        for argument in values {
            let value = self.value(argument);
            let value = self.usual(value);
            let parts = self.registers(value);
            self.machine.builder().block().arguments.extend(parts);
        }
    }

    fn fork(&mut self, op: CondBr<'m>) {
        let flag = self.value(op.condition());
        self.branch(flag);
    }

    fn branch(&mut self, flag: Value) {
        let test = self.test(self.condition(flag));
        self.machine.builder().block().test = Some(test);
    }

    fn symbol(&mut self, name: &'m str) -> Symbol {
        *self.numbers.entry(name).or_insert_with(|| self.symbols.push(name))
    }
}
