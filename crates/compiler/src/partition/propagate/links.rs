//! Reads a function into a graph: a node for each value, with what the program states of its
//! spread, and a link for each op or edge along which spreads should agree.

use downhaul_dialects::func::Func;
use downhaul_dialects::sdy::{self, Direction, Sharding};
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Block, Diagnostic, Op, Traits, Type, Value};
use smallvec::smallvec;

use super::{Graph, Link, Node, Wish};
use crate::partition::devices::{Axes, Axis};
use crate::partition::factors::{Factor, Mapping, Role, Rule, is_divisible, is_pointwise};
use crate::partition::spread::Spread;

type Outcome<T = ()> = Result<T, Box<Diagnostic>>;

/// How long a chain of ops may be that each user computes for itself.
const MOST_FRESH_OPS: u8 = 6;

impl Graph {
    pub(super) fn read(&mut self, function: Func<'_>) -> Outcome {
        let body = function.body().entry();
        for argument in body.arguments() {
            self.define(argument, *function, &[])?;
        }
        self.block(body, &[])?;
        for (number, value) in body.yielded().iter().enumerate() {
            let stated = function.res_attrs().get(number).and_then(Sharding::among);
            let result = self.node(value.ty(), stated, *function, &[])?;
            self.results.push(result);
            self.edge(self.nodes[value.id], Some(result), false, Direction::Both);
        }
        Ok(())
    }

    fn block(&mut self, block: Block<'_>, manual: &[Axis]) -> Outcome {
        block.body().try_for_each(|op| self.op(op, manual))
    }

    fn op(&mut self, op: Op<'_>, manual: &[Axis]) -> Outcome {
        if let Some(depth) = self.freshness(op) {
            self.fresh[op.result(0).id] = depth;
            return Ok(());
        }
        if let Some(op) = op.get() {
            return self.manual_computation(op, manual);
        }
        op.results().iter().try_for_each(|result| self.define(result, op, manual))?;
        if let Some(op) = op.get() {
            self.repetition(op, manual)?;
        } else if op.is::<hlo::If>() || op.is::<hlo::Case>() {
            for branch in op.regions().map(|region| region.entry()) {
                self.block(branch, manual)?;
                branch
                    .yielded()
                    .iter()
                    .zip(op.results())
                    .for_each(|(from, to)| self.flow(from, to));
            }
        } else if op.is::<hlo::OptimizationBarrier>() {
            op.operands().iter().zip(op.results()).for_each(|(from, to)| self.flow(from, to));
        } else if op.def().dialect() == "sdy" {
            self.annotation(op);
        } else if self.devices.parts(manual) < self.devices.count as i64 {
            let Rule { factors, tensors, operands, .. } = Rule::of(op);
            let known = tensors.into_iter().enumerate().filter_map(|(position, tensor)| {
                Some((self.nodes[tensor.value.id]?, tensor.mapping, position < operands))
            });
            let is_plain = is_pointwise(op) || op.is::<hlo::Reshape>() || op.is::<hlo::Transpose>();
            self.links.push(Link::new(factors, known.collect(), is_plain));
        }
        Ok(())
    }

    /// For a value that costs next to nothing, the length of the chain that makes it. It takes no
    /// part in propagation, or it would tie all its users together.
    fn freshness(&self, op: Op<'_>) -> Option<u8> {
        let result = op.results().first().filter(|result| is_divisible(result.ty()))?;
        let is_broadcast = op.is::<hlo::BroadcastInDim>();
        let is_source = op.is::<hlo::Constant>() || op.is::<hlo::Iota>();
        let is_cheap = is_source || is_broadcast || op.has(Traits::ELEMENTWISE) && is_pointwise(op);
        let depth = |operand: Value<'_>| match self.fresh[operand.id] {
            0 => (is_broadcast && operand.rank() == 0).then_some(0),
            depth => Some(depth),
        };
        let deepest =
            op.operands().iter().try_fold(0, |most, operand| Some(depth(operand)?.max(most)))?;
        let is_fresh =
            is_cheap && op.results().len() == 1 && Sharding::stated_for(result).is_none();
        (is_fresh && deepest < MOST_FRESH_OPS).then_some(deepest + 1)
    }

    fn define(&mut self, value: Value<'_>, user: Op<'_>, manual: &[Axis]) -> Outcome {
        self.nodes[value.id] =
            Some(self.node(value.ty(), Sharding::stated_for(value), user, manual)?);
        Ok(())
    }

    /// Axes that do not divide a dimension evenly are left out, and so are the manual ones.
    fn node(
        &mut self,
        ty: Type,
        stated: Option<&Sharding>,
        user: Op<'_>,
        manual: &[Axis],
    ) -> Outcome<Node> {
        let mut wish = Wish {
            spread: Spread::whole(ty.rank()),
            shape: ty.shape(),
            stated: vec![0; ty.rank()],
            open: vec![is_divisible(ty); ty.rank()],
            barred: manual.into(),
            is_stated: stated.is_some(),
            is_uneven: false,
        };
        if let Some(sharding) = stated.filter(|_| is_divisible(ty)) {
            let mut axes_of = |names| self.axes_of(sharding, names, user, manual);
            wish.open.fill(false);
            for (at, dimension) in sharding.dimensions.iter().enumerate() {
                wish.spread.dimensions[at] = axes_of(&dimension.axes)?;
                wish.open[at] = dimension.is_open;
            }
            wish.spread.unreduced = axes_of(&sharding.unreduced.0)?;
            wish.spread.reduction =
                [hlo::Add::DEF, hlo::Maximum::DEF, hlo::Minimum::DEF][sharding.reduction as usize];
            wish.barred.extend(axes_of(&sharding.replicated.0)?);
            let used = Axes::from_iter(manual.iter().copied().chain(wish.spread.axes()));
            if !self.devices.are_independent(&used) {
                let message = format!("{sharding} crosses the manual axes of another mesh");
                return Err(user.error("sharding", message).into());
            }
            for (at, axes) in wish.spread.dimensions.iter_mut().enumerate() {
                wish.stated[at] = self.devices.dividing(axes, wish.shape[at]);
                wish.is_uneven |= wish.stated[at] < axes.len();
                axes.truncate(wish.stated[at]);
            }
        }
        self.wishes.push(wish);
        Ok(Node(self.wishes.len() - 1))
    }

    fn axes_of(
        &mut self,
        sharding: &Sharding,
        names: &[sdy::Axis],
        user: Op<'_>,
        but: &[Axis],
    ) -> Outcome<Axes> {
        let grid = sharding.grid(user).expect("the sharding is verified");
        let axes = self.devices.axes_of(grid, names).map_err(|problem| {
            user.error("sharding", format!("{sharding} cannot be honoured: {problem}"))
        })?;
        Ok(axes.into_iter().filter(|axis| !but.contains(axis)).collect())
    }

    /// The same value in two places.
    fn flow(&mut self, from: Value<'_>, to: Value<'_>) {
        self.edge(self.nodes[from.id], self.nodes[to.id], true, Direction::Both);
    }

    fn edge(
        &mut self,
        from: Option<Node>,
        to: Option<Node>,
        keeps_terms: bool,
        direction: Direction,
    ) {
        let Some((from, to)) = from.zip(to) else { return };
        let shape = self.wishes[to.0].shape;
        let factors = shape.iter().map(|&size| Factor { size, role: Role::Free, halo: None });
        let mapping = Mapping::from_iter((0..shape.len()).map(|factor| smallvec![factor]));
        let ends = vec![(from, mapping.clone(), true), (to, mapping, false)];
        self.links.push(Link {
            keeps_terms,
            direction,
            ..Link::new(factors.collect(), ends, true)
        });
    }

    fn annotation(&mut self, op: Op<'_>) {
        let input = op.operand(0);
        let from = self.nodes[input.id];
        if let Some(group) = op.get::<sdy::ShardingGroup>() {
            let Some(node) = from else { return };
            let key = (group.group_id(), input.shape(), self.wishes[node.0].barred.clone());
            let first = *self.groups.entry(key).or_insert(node);
            return self.edge(Some(first), from, false, Direction::Both);
        }
        let to = self.nodes[op.result(0).id];
        // A constraint that leaves nothing open also says how its input is to be computed.
        if let Some((from, to)) = from.zip(to).filter(|_| op.is::<sdy::ShardingConstraint>())
            && input.op().is_some()
            && !self.wishes[from.0].is_stated
        {
            let asked = self.wishes[to.0].clone();
            if !asked.open.contains(&true) {
                self.wishes[from.0] = asked;
            } else if !asked.spread.unreduced.is_empty() {
                self.wishes[from.0] = Wish { open: vec![true; asked.open.len()], ..asked };
            }
        }
        let direction = match op.get().map(sdy::PropagationBarrier::allowed_direction) {
            _ if op.is::<sdy::Reshard>() || op.attr("out_sharding").is_some() => Direction::None,
            direction => direction.unwrap_or(Direction::Both),
        };
        self.edge(from, to, true, direction);
    }

    fn repetition(&mut self, op: hlo::While<'_>, manual: &[Axis]) -> Outcome {
        let (cond, body) = (op.cond().entry(), op.body().entry());
        for (at, start) in op.operand().iter().enumerate() {
            let (result, inside) = (op.result(at), body.arguments().at(at));
            let is_invariant = body.yielded().at(at) == inside;
            for same in [cond.arguments().at(at), inside, result] {
                self.nodes[same.id] = self.nodes[if is_invariant { start.id } else { result.id }];
            }
            if !is_invariant {
                self.flow(start, result);
            }
        }
        self.block(cond, manual)?;
        self.block(body, manual)?;
        body.yielded().iter().zip(op.results()).for_each(|(from, to)| self.flow(from, to));
        Ok(())
    }

    fn manual_computation(&mut self, op: sdy::ManualComputation<'_>, outer: &[Axis]) -> Outcome {
        let (inputs, outputs, body) =
            (&op.in_shardings().0, &op.out_shardings().0, op.body().entry());
        let mut manual = Axes::from(outer);
        match inputs.iter().chain(outputs).next() {
            Some(any) => manual.extend(self.axes_of(any, &op.manual_axes().0.0, *op, outer)?),
            // With no sharding to name its mesh, it can only be there for its effects.
            None => manual = self.devices.all(outer),
        }
        for ((operand, argument), sharding) in op.tensors().iter().zip(body.arguments()).zip(inputs)
        {
            let whole = self.node(operand.ty(), Some(sharding), *op, outer)?;
            self.nodes[argument.id] =
                Some(self.node(argument.ty(), Some(sharding), *op, &manual)?);
            self.edge(self.nodes[operand.id], Some(whole), false, Direction::Both);
            self.cross(whole, argument, &manual, *op)?;
            self.entrances.insert(argument.id, whole);
        }
        self.block(body, &manual)?;
        for (result, part) in op.outputs().iter().zip(body.yielded()) {
            self.define(result, *op, outer)?;
            self.cross(self.nodes[result.id].expect("it was just defined"), part, &manual, *op)?;
        }
        self.manual.insert(op.id, manual);
        Ok(())
    }

    /// Links a value outside a manual computation with its `part` inside.
    fn cross(&mut self, whole: Node, part: Value<'_>, manual: &[Axis], op: Op<'_>) -> Outcome {
        let wish = &mut self.wishes[whole.0];
        wish.barred.extend_from_slice(manual);
        let (mut factors, mut outside, mut inside) = (Vec::new(), Vec::new(), Vec::new());
        for ((&size, &own), axes) in
            wish.shape.iter().zip(part.shape()).zip(&wish.spread.dimensions)
        {
            let leading = axes.iter().take_while(|axis| manual.contains(axis)).count();
            let parts = self.devices.parts(&axes[..leading]);
            if parts * own != size {
                let message = format!("a {} cannot be divided among devices", part.ty());
                return Err(op.error("unsupported", message).into());
            }
            outside.push(smallvec![factors.len(), factors.len() + 1]);
            inside.push(smallvec![factors.len() + 1]);
            factors.extend([parts, own].map(|size| Factor { size, role: Role::Free, halo: None }));
        }
        if let Some(part) = self.nodes[part.id] {
            self.links.push(Link::new(
                factors,
                vec![(whole, outside, true), (part, inside, false)],
                true,
            ));
        }
        Ok(())
    }
}
