//! Writes the program of one device.
//!
//! A value may be wanted in several spreads. Each is made once, in the block that defines the
//! value, so that no loop repeats a collective on what it does not change.

mod choice;
mod control;
mod indexing;
mod local;
mod moves;

use downhaul_builder::expr::{Expr, with_exprs};
use downhaul_dialects::func::{Func, Return};
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{
    Block, BlockId, Builder, Dense, Diagnostic, Module, Op, Type, Types, Uses, Value, ValueId,
    Values,
};
use foldhash::HashMap;

use super::devices::{Axes, Axis, Devices};
use super::factors::as_roll;
use super::propagate::Graph;
use super::spread::Spread;
use crate::build;
use crate::rules::calls;

type Outcome<T = ()> = Result<T, Box<Diagnostic>>;

struct Splitter<'a, 'm> {
    graph: &'a Graph,
    devices: &'a Devices,
    uses: Uses,
    b: Builder<'a>,
    /// The axes along which the values that are being computed differ by the program's own doing.
    manual: Axes,
    held: HashMap<ValueId, Held<'m>>,
    /// A loop's carried values that are always what they started as.
    aliases: HashMap<ValueId, Value<'m>>,
    /// The function's first block, which has all that depends only on the device.
    top: BlockId,
    number: Option<ValueId>,
    tables: HashMap<Vec<i64>, ValueId>,
}

/// What has become of a value.
struct Held<'m> {
    home: BlockId,
    /// The op that makes it, if it is made anew for each spread.
    recipe: Option<Op<'m>>,
    parts: Vec<(Spread, ValueId)>,
}

/// `function` calls no other. Its arguments and its results are to lie as `boundary` says.
pub fn split(
    function: Func<'_>,
    graph: &Graph,
    (inputs, outputs): (&[Spread], &[Spread]),
) -> Outcome<Module> {
    let (mut module, devices) = (function.module.successor(), &graph.devices);
    let parts = |spreads: &[Spread], types: &[Type]| {
        Types::from_iter(spreads.iter().zip(types).map(|(spread, &ty)| spread.part_of(ty, devices)))
    };
    let types = [parts(inputs, function.inputs()), parts(outputs, function.outputs())];
    let mut b = Builder::at_top(&mut module);
    let (outside, (region, top)) = (b.block, b.open_region(&types[0]));
    b.block = top;
    let (uses, (manual, held, aliases, number, tables)) = (Uses::of(*function), Default::default());
    let mut splitter =
        Splitter { graph, devices, uses, b, manual, held, aliases, top, number, tables };

    let body = function.body().entry();
    for ((argument, spread), part) in
        body.arguments().iter().zip(inputs).zip(splitter.b.arguments(top))
    {
        splitter.define(argument, spread.clone(), part);
    }
    splitter.block(body)?;
    let results = splitter.all(body.yielded().iter().zip(outputs));

    let mut b = splitter.b;
    Return::build(&mut b, &results);
    (b.block, b.location) = (outside, function.location());
    let entry = Func::build(
        &mut b,
        function.sym_name(),
        Type::function(&types[0], &types[1]),
        None,
        region,
    );
    calls::import_callees(&mut b, entry, function.module);
    Ok(module)
}

impl<'a, 'm> Splitter<'a, 'm> {
    fn block(&mut self, block: Block<'m>) -> Outcome {
        for op in block.body() {
            self.b.location = op.location();
            match op.results().first().filter(|&result| self.is_made_on_demand(result)) {
                Some(result) => {
                    let held = Held { home: self.b.block, recipe: Some(op), parts: Vec::new() };
                    self.held.insert(result.id, held);
                }
                None => self.op(op)?,
            }
        }
        block.terminator().inspect(|op| self.b.location = op.location());
        Ok(())
    }

    /// A roll reads its operands' operand, so its slices may never be needed.
    fn is_made_on_demand(&self, value: Value<'m>) -> bool {
        let is_slice = value.producer::<hlo::Slice>().is_some();
        self.graph.is_fresh(value)
            || is_slice && self.uses.users(value).all(|user| as_roll(user).is_some())
    }

    fn op(&mut self, op: Op<'m>) -> Outcome {
        if let Some(op) = op.get() {
            self.manual_computation(op)?;
        } else if let Some(op) = op.get() {
            self.repetition(op)?;
        } else if op.is::<hlo::If>() || op.is::<hlo::Case>() {
            self.branches(op)?;
        } else if op.is::<hlo::OptimizationBarrier>() {
            let parts = self.all_like(op.operands().iter(), op.results().iter());
            let barrier = hlo::OptimizationBarrier::build(&mut self.b, &parts);
            self.define_all(op.results().iter(), &self.b.results(barrier));
        } else if op.def().dialect() == "sdy" {
            let parts = self.all_like(op.operands().iter(), op.results().iter());
            self.define_all(op.results().iter(), &parts);
        } else if op.is::<hlo::PartitionId>() {
            let number = self.number();
            self.define_all(op.results().iter(), &[number]);
        } else if let Some(groups) = self.runs_once_in(op)? {
            self.once(op, groups)?;
        } else {
            let goals = Vec::from_iter(op.results().iter().map(|result| self.spread_of(result)));
            let parts = self.compute(op, &goals);
            self.define_all(op.results().iter(), &parts);
        }
        Ok(())
    }

    /// The one that propagation has chosen.
    fn spread_of(&self, value: Value<'_>) -> Spread {
        self.graph
            .wish(value)
            .map_or_else(|| Spread::whole(value.rank()), |wish| wish.spread.clone())
    }

    fn define(&mut self, value: Value<'_>, spread: Spread, part: ValueId) {
        let held = Held { home: self.b.block, recipe: None, parts: vec![(spread, part)] };
        self.held.insert(value.id, held);
    }

    fn define_all(&mut self, values: impl Iterator<Item = Value<'m>>, parts: &[ValueId]) {
        values
            .zip(parts)
            .for_each(|(value, &part)| self.define(value, self.spread_of(value), part));
    }

    fn resolve(&self, value: Value<'m>) -> Value<'m> {
        self.aliases.get(&value.id).copied().unwrap_or(value)
    }

    /// Of the spreads that a value already has, the one from which `goal` is cheapest to reach.
    /// Gives that toll too. `None` for a value that is made anew.
    fn nearest(&self, value: Value<'m>, goal: &Spread) -> Option<(i64, &(Spread, ValueId))> {
        let held =
            Some(&self.held[&self.resolve(value).id]).filter(|held| held.recipe.is_none())?;
        let toll = |spread: &Spread| match spread == goal {
            true => 0,
            false => spread.toll(goal, value.ty(), &self.manual, self.devices),
        };
        held.parts.iter().map(|part| (toll(&part.0), part)).min_by_key(|&(toll, _)| toll)
    }

    /// This device's part of a value that lies as `goal` says.
    fn part(&mut self, value: Value<'m>, goal: &Spread) -> ValueId {
        let value = self.resolve(value);
        let Held { home, recipe, ref parts } = self.held[&value.id];
        if let Some(&(_, part)) = parts.iter().find(|(spread, _)| spread == goal) {
            return part;
        }
        let here = (std::mem::replace(&mut self.b.block, home), self.b.location);
        let part = match (recipe, self.nearest(value, goal)) {
            (_, Some((_, (spread, part)))) => self.reshard(*part, &spread.clone(), goal),
            (op, None) => {
                let op = op.expect("a value has a part or a recipe");
                self.b.location = op.location();
                self.compute(op, std::slice::from_ref(goal))[0]
            }
        };
        (self.b.block, self.b.location) = here;
        self.held.entry(value.id).and_modify(|held| held.parts.push((goal.clone(), part)));
        part
    }

    fn all<'s>(&mut self, wanted: impl Iterator<Item = (Value<'m>, &'s Spread)>) -> Values {
        wanted.map(|(value, goal)| self.part(value, goal)).collect()
    }

    /// The parts of `values`, each spread like its partner among `others`.
    fn all_like(
        &mut self,
        values: impl Iterator<Item = Value<'m>>,
        others: impl Iterator<Item = Value<'m>>,
    ) -> Values {
        values.zip(others).map(|(value, other)| self.part(value, &self.spread_of(other))).collect()
    }

    fn at_top(&mut self, make: impl FnOnce(&mut Builder<'_>) -> ValueId) -> ValueId {
        let here = std::mem::replace(&mut self.b.block, self.top);
        let value = make(&mut self.b);
        self.b.block = here;
        value
    }

    /// This device's.
    fn number(&mut self) -> ValueId {
        let number = self.number.unwrap_or_else(|| self.at_top(hlo::PartitionId::build));
        *self.number.insert(number)
    }

    /// An `i64` that depends on the device.
    fn of_device(&mut self, entry: impl Fn(usize) -> i64) -> ValueId {
        let (table, number) = (Vec::from_iter((0..self.devices.count).map(entry)), self.number());
        if let Some(&known) = self.tables.get(&table) {
            return known;
        }
        let dense =
            Dense::from_ints(Type::tensor(&[table.len() as i64], Type::I64), table.iter().copied());
        let value = self.at_top(|b| {
            with_exprs(b, &[number], |x| vec![x[0].constant(dense).pick(0, x[0]).reshape(&[])])[0]
        });
        *self.tables.entry(table).or_insert(value)
    }

    /// Where this device's part starts, among those of `length` that `axes` deal out.
    fn offset(&mut self, axes: &[Axis], length: i64) -> ValueId {
        let devices = self.devices;
        match axes {
            [] => build::size(&mut self.b, 0.into()),
            _ => self.of_device(|device| devices.part(axes, device) * length),
        }
    }

    fn formula(
        &mut self,
        values: &[ValueId],
        compute: impl for<'t> FnOnce(&[Expr<'t>]) -> Expr<'t>,
    ) -> ValueId {
        with_exprs(&mut self.b, values, |x| vec![compute(x)])[0]
    }
}
