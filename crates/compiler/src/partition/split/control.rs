//! Writes loops, branches, manual computations, and the ops that only one device may run.
//!
//! Every device has the whole of a condition, so all take the same way.

use downhaul_dialects::sdy::{self, Spelled};
use downhaul_dialects::stablehlo::{self as hlo, ReplicaGroups, Token};
use downhaul_ir::{Block, Op, OpState, RegionId, Type, Types, Value, Values};

use super::{Outcome, Splitter};
use crate::build;
use crate::partition::CHANNEL;
use crate::partition::devices::{Axes, Axis};
use crate::partition::spread::Spread;

/// JAX calls it for a print that is to show each device's own part.
const ON_EACH_PART: &str = "xla_ffi_partitioned_python_cpu_callback";

impl<'m> Splitter<'_, 'm> {
    fn part_types(&self, values: &[Value<'m>]) -> Types {
        values
            .iter()
            .map(|&value| self.spread_of(value).part_of(value.ty(), self.devices))
            .collect()
    }

    /// A copy of `block` that takes `arguments`, and returns what `finish` gives.
    fn region(
        &mut self,
        block: Block<'m>,
        arguments: &[Value<'m>],
        finish: impl FnOnce(&mut Self) -> Values,
    ) -> Outcome<RegionId> {
        let (region, inside) = self.b.open_region(&self.part_types(arguments));
        let outside = (std::mem::replace(&mut self.b.block, inside), self.b.location);
        self.define_all(arguments.iter().copied(), &self.b.arguments(inside));
        self.block(block)?;
        let results = finish(self);
        hlo::Return::build(&mut self.b, &results);
        (self.b.block, self.b.location) = outside;
        Ok(region)
    }

    pub(super) fn repetition(&mut self, op: hlo::While<'m>) -> Outcome {
        let (cond, body) = (op.cond().entry(), op.body().entry());
        let changes = |&at: &usize| body.yielded().at(at) != body.arguments().at(at);
        let (changing, invariant): (Vec<_>, Vec<_>) = (0..op.operand().len()).partition(changes);
        for at in invariant {
            let start = self.resolve(op.operand().at(at));
            let same = [cond.arguments().at(at), body.arguments().at(at), op.result(at)];
            self.aliases.extend(same.map(|value| (value.id, start)));
        }
        let [starts, tested, taken, yielded, results] =
            [op.operand(), cond.arguments(), body.arguments(), body.yielded(), op.results()]
                .map(|all| Vec::from_iter(changing.iter().map(|&at| all.at(at))));
        let carried = |this: &mut Self, values: Vec<Value<'m>>| {
            this.all_like(values.into_iter(), results.iter().copied())
        };
        let starts = carried(self, starts);
        let test =
            |this: &mut Self| this.all([(cond.yielded().at(0), &Spread::whole(0))].into_iter());
        let cond = self.region(cond, &tested, test)?;
        let body = self.region(body, &taken, |this| carried(this, yielded))?;
        let made = self.b.create(hlo::While::state(&starts, cond, body));
        self.define_all(results.into_iter(), &self.b.results(made));
        Ok(())
    }

    pub(super) fn branches(&mut self, op: Op<'m>) -> Outcome {
        let selector = self.part(op.operand(0), &Spread::whole(0));
        let types = self.part_types(&Vec::from_iter(op.results()));
        let mut state = OpState { operands: [selector][..].into(), ..OpState::new(op.def()) };
        for branch in op.regions().map(|region| region.entry()) {
            let finish =
                |this: &mut Self| this.all_like(branch.yielded().iter(), op.results().iter());
            state.regions.push(self.region(branch, &[], finish)?);
        }
        let made = self.b.create(state.with_results(&types));
        self.define_all(op.results().iter(), &self.b.results(made));
        Ok(())
    }

    /// A part is the same on both sides of the border. Only what it is a part of changes.
    pub(super) fn manual_computation(&mut self, op: sdy::ManualComputation<'m>) -> Outcome {
        let (body, manual) = (op.body().entry(), &self.graph.manual[&op.id]);
        for (operand, argument) in op.tensors().iter().zip(body.arguments()) {
            let outside = self.graph.entrance(argument);
            let part = self.part(operand, outside);
            self.define(argument, seen_inside(outside, manual), part);
        }
        let outer = std::mem::replace(&mut self.manual, manual.clone());
        self.block(body)?;
        let goals = Vec::from_iter(
            op.outputs().iter().map(|result| seen_inside(&self.spread_of(result), manual)),
        );
        let parts = self.all(body.yielded().iter().zip(&goals));
        self.manual = outer;
        self.define_all(op.outputs().iter(), &parts);
        Ok(())
    }

    /// For an op with an effect, the groups of devices that would all repeat it. The first of each
    /// is the one to run it.
    pub(super) fn runs_once_in(&self, op: Op<'m>) -> Outcome<Option<Vec<Vec<i64>>>> {
        let stated =
            op.attr(sdy::SHARDING).and_then(sdy::Shardings::of).and_then(|all| all.0.first());
        let device = stated.and_then(|sharding| sharding.grid(op)?.lone_device());
        let call = op.get::<hlo::CustomCall>();
        let has_effect = call.is_some_and(|call| call.has_side_effect() || device.is_some())
            || op.is::<hlo::Rng>()
            || op.is::<hlo::Outfeed>();
        let is_shared = self.devices.parts(&self.manual) < self.devices.count as i64;
        let mut groups = match has_effect && is_shared {
            true => self.devices.classes(&self.manual),
            false => return Ok(None),
        };
        if call.is_some_and(|call| call.call_target_name() == ON_EACH_PART) {
            return Ok(Some(Vec::new()));
        }
        if let Some(device) = device.filter(|_| self.manual.is_empty()) {
            let absent = || op.error("sharding", format!("the program has no device {device}"));
            let position = groups[0].iter().position(|&id| id == device).ok_or_else(absent)?;
            groups[0].swap(0, position);
        }
        Ok(Some(groups))
    }

    /// Without groups, every device runs it on what it has.
    pub(super) fn once(&mut self, op: Op<'m>, groups: Vec<Vec<i64>>) -> Outcome {
        let is_token = |ty: Type| ty.get::<Token>().is_some();
        let is_passed_on = |ty: Type| ty.is_tensor() && !groups.is_empty();
        if let Some(ty) =
            op.results().types().into_iter().find(|&ty| !is_token(ty) && !is_passed_on(ty))
        {
            let message = format!("one device would have to pass a {ty} on to the others");
            return Err(op.error("unsupported", message).into());
        }
        let lying = |this: &Self, x: Value<'_>| match groups.is_empty() {
            true => Spread::of(this.spread_of(x).dimensions),
            false => Spread::whole(x.rank()),
        };
        let operands =
            Values::from_iter(op.operands().iter().map(|x| self.part(x, &lying(self, x))));
        let state = OpState::like(op, &operands);
        if groups.is_empty() {
            let tokens = self.copy(op, state);
            self.define_all(op.results().iter(), &tokens);
            return Ok(());
        }
        let is_first = self.of_device(|id| groups.iter().any(|group| group[0] == id as i64).into());
        let is_first = build::convert(&mut self.b, is_first, Type::I1);
        let (runs, inside) = self.b.open_region(&[]);
        let outside = std::mem::replace(&mut self.b.block, inside);
        let results = self.copy(op, state);
        hlo::Return::build(&mut self.b, &results);
        self.b.block = outside;
        let waits = self.b.build_region(&[], |b, _| {
            let blanks = Values::from_iter(op.results().iter().map(|x| build::zeros(b, x.ty())));
            hlo::Return::build(b, &blanks);
        });
        let branch = self.b.create(hlo::If::state(is_first, runs, waits));
        for (result, mut own) in op.results().iter().zip(self.b.results(branch)) {
            if !is_token(result.ty()) {
                let groups = ReplicaGroups::Listed(groups.clone());
                own = self.b.create_value(hlo::CollectiveBroadcast::state(
                    &[own],
                    groups,
                    CHANNEL,
                    None,
                ));
            }
            self.define(result, Spread::whole(result.rank()), own);
        }
        Ok(())
    }
}

fn seen_inside(spread: &Spread, manual: &[Axis]) -> Spread {
    let free =
        |axes: &Axes| Axes::from_iter(axes.iter().copied().filter(|axis| !manual.contains(axis)));
    let dimensions = spread.dimensions.iter().map(free).collect();
    Spread { dimensions, unreduced: free(&spread.unreduced), reduction: spread.reduction }
}
