//! A candidate while a pass edits it.
//!
//! The copy has the ids of the original, so a pass reads the one and changes the other. What it
//! does to the functions' arguments and results is gathered, and carried out at the end.

use std::sync::Arc;

use downhaul_dialects::func::Func;
use downhaul_dialects::{Flow, stablehlo};
use downhaul_ir::attr::{AttrKind, Str};
use downhaul_ir::{
    Attr, Block, BlockId, Builder, Dense, Module, Op, OpId, OpState, RegionId, Traits, Type,
    TypeKind, Uses, Value, ValueId, Values, rewrite,
};
use downhaul_reference::host_type;
use downhaul_tensor::Tensor;
use foldhash::{HashMap, HashSet};

use crate::Candidate;
use crate::signatures::{named_symbols, open_functions};

pub struct Draft<'a> {
    pub original: &'a Candidate,
    pub module: Module,
    /// The tensors in each argument of the entry, if inputs are known.
    pub inputs: HashMap<ValueId, Vec<Tensor>>,
    /// What takes the place of a value, or of the one that takes its place.
    pub forwarded: HashMap<ValueId, ValueId>,
    /// Values that no function takes or returns any more.
    pub dropped: HashSet<ValueId>,
    /// The same by the position of a function's result.
    pub dropped_results: HashSet<(OpId, usize)>,
    /// Values that become results unless something still uses them.
    pub orphans: Vec<ValueId>,
    open: Vec<OpId>,
    held: &'a dyn Fn(ValueId) -> Option<Vec<Tensor>>,
}

impl<'a> Draft<'a> {
    pub fn new(original: &'a Candidate, held: &'a dyn Fn(ValueId) -> Option<Vec<Tensor>>) -> Self {
        let arguments =
            entry_of(&original.module, original).into_iter().flat_map(|it| it.arguments().ids);
        let inputs = arguments.copied().zip(original.inputs.iter().flatten().cloned()).collect();
        let open = open_functions(&original.module).iter().map(|function| function.id).collect();
        let (module, (forwarded, dropped, dropped_results, orphans)) =
            (original.module.clone(), Default::default());
        Self { original, module, inputs, forwarded, dropped, dropped_results, orphans, open, held }
    }

    /// Whether `op` is a function whose signature may change, since nothing calls it.
    pub fn is_open(&self, op: Op<'_>) -> bool {
        self.open.contains(&op.id)
    }

    /// Something for `user` to take in place of `value`: a new argument, or else a constant.
    pub fn stand_in(&mut self, value: Value<'_>, user: Op<'_>) -> Option<ValueId> {
        let function = user.ancestors().find(|&op| Flow::of(op).is_none());
        let Some(function) = function.filter(|&op| self.is_open(op)) else {
            return self.constant(value, user);
        };
        let body = function.region(0).entry();
        let argument = self.module.add_argument(body.id, value.ty());
        if self.original.inputs.is_some() && entry_of(value.module, self.original) == Some(body) {
            let held = (self.held)(value.id).or_else(|| zeros(value.ty()))?;
            self.inputs.insert(argument, held);
        }
        Some(argument)
    }

    /// A constant at the start of the block of `user`. It holds what `value` did, or zeros if that
    /// is a constant already.
    pub fn constant(&mut self, value: Value<'_>, user: Op<'_>) -> Option<ValueId> {
        let (ty, block) = (host_type(value.ty())?, user.block()?.id);
        let is_computed = value.op().is_none_or(|op| !op.has(Traits::CONSTANT));
        let held = is_computed.then(|| (self.held)(value.id)?.pop()).flatten();
        let dense = match held.filter(|tensor| *tensor.ty() == ty) {
            Some(tensor) => Dense::from_tensor(&tensor),
            None => Dense::new((&ty).into(), vec![0; ty.element.size()].into())?,
        };
        let state = stablehlo::Constant::state(&dense.into()).with_results(&[value.ty()]);
        let (rest, mut b) = (self.module.take_ops(block), Builder::new(&mut self.module, block));
        let constant = b.create_value(state);
        rest.into_iter().for_each(|op| b.append(block, op));
        Some(constant)
    }

    /// Removes each of `ops`, and lets `fill` build what stands in its place.
    pub fn replace(&mut self, ops: &[OpId], mut fill: impl FnMut(&mut Builder<'_>)) {
        let ops = HashSet::from_iter(ops.iter().copied());
        rewrite::replace(&mut self.module, |b, op| {
            ops.contains(&op).then(|| {
                fill(b);
                b.results(op)
            })
        });
    }

    pub fn finish(mut self) -> Candidate {
        let mut ops = Vec::new();
        self.module.root().walk(&mut |op| ops.push(op.id));
        for op in ops {
            for operand in self.module.operands_mut(op) {
                // The bound is for a program whose values are made of each other.
                for _ in 0..self.forwarded.len() {
                    let Some(&next) = self.forwarded.get(operand) else { break };
                    *operand = next;
                }
            }
        }
        let Candidate { entry, inputs, .. } = self.original;
        let arguments =
            entry_of(&self.module, self.original).into_iter().flat_map(|it| it.arguments().ids);
        let kept =
            arguments.filter(|id| !self.dropped.contains(id)).filter_map(|id| self.inputs.get(id));
        let inputs = inputs.as_ref().map(|_| kept.cloned().collect());

        let uses = Uses::of(self.module.root());
        for function in self.open.clone() {
            if self.module.body().ops().any(|op| op.id == function) {
                self.settle_signature(function, &uses);
            }
        }
        let named = self.drop_abandoned_symbols();
        self.module.resources.retain(|name, _| named.contains(name));
        Candidate { module: self.module, entry: entry.clone(), inputs }
    }

    /// A function goes with its last call, so the fault stays within the entry's reach. Returns the
    /// names that are still in use.
    fn drop_abandoned_symbols(&mut self) -> HashSet<Arc<str>> {
        let before = named_symbols(self.original.module.root());
        loop {
            let named = named_symbols(self.module.root());
            let is_abandoned = |op: &Op<'_>| {
                let name = op.attr("sym_name").and_then(Str::read);
                let name = name.filter(|&name| Some(name) != self.original.entry.as_deref());
                name.is_some_and(|name| before.contains(name) && !named.contains(name))
            };
            let abandoned = self.module.body().ops().filter(is_abandoned).map(|op| op.id);
            match Vec::from_iter(abandoned)[..] {
                [] => return named,
                ref ops => self.replace(ops, |_| ()),
            }
        }
    }

    fn settle_signature(&mut self, id: OpId, uses: &Uses) -> Option<()> {
        let function: Func<'_> = self.module.op(id).get()?;
        let body = function.body().entry();
        let is_kept = |value: &ValueId| !self.dropped.contains(value);
        let arguments = Vec::from_iter(body.arguments().ids.iter().map(is_kept));
        let yielded = body.yielded().ids.iter().enumerate();
        let results = Vec::from_iter(
            yielded.map(|(at, it)| is_kept(it) && !self.dropped_results.contains(&(id, at))),
        );

        let is_unused = |value: &Value<'_>| uses.count(*value) == 0 && value.ty().is_tensor();
        let computed = || body.ops().filter(|op| !op.has(Traits::CONSTANT)).flat_map(Op::results);
        let orphans = HashSet::from_iter(self.orphans.iter().copied());
        let mut added = Values::from_iter(
            computed().filter(is_unused).map(|it| it.id).filter(|it| orphans.contains(it)),
        );
        if added.is_empty() && !results.is_empty() && !results.contains(&true) {
            added.extend(computed().next_back().map(|last| last.id));
        }

        // A declared type stays, since a mistake in it may be the fault.
        let new_types = body.arguments().types().into_iter().skip(function.inputs().len());
        let inputs = Vec::from_iter(function.inputs().iter().copied().chain(new_types));
        let mut outputs = kept(function.outputs(), &results);
        outputs.extend(added.iter().map(|&value| self.module.value(value).ty()));
        let signature = Type::function(&kept(&inputs, &arguments), &outputs);
        let mut state =
            OpState::like(*function, &[]).with_attr("function_type", Attr::Type(signature));
        let lists = [
            ("arg_attrs", function.arg_attrs(), &arguments, 0),
            ("res_attrs", function.res_attrs(), &results, added.len()),
        ];
        for (name, attrs, keeps, more) in lists.into_iter().filter(|list| !list.1.is_empty()) {
            let mut attrs = kept(attrs, keeps);
            attrs.resize(keeps.iter().filter(|&&it| it).count() + more, Attr::dict(Vec::new()));
            state = state.with_attr(name, Attr::Array(attrs.into()));
        }
        let body = body.id;
        self.replace(&[id], |b| {
            let mut state = state.clone();
            state.regions.push(moved(b, body, &arguments, &results, &added));
            b.create(state);
        });
        Some(())
    }
}

/// A new region with the ops of `block`, which keeps only some of its arguments and yielded values.
pub fn moved(
    b: &mut Builder<'_>,
    block: BlockId,
    arguments: &[bool],
    yields: &[bool],
    added: &[ValueId],
) -> RegionId {
    let old = kept(&b.arguments(block), arguments);
    let types = b.types(&old);
    b.build_region(&types, |b, new| {
        let (mut ops, target) = (b.take_ops(block), b.block);
        let end = ops.pop().map(|end| b.op(end));
        let end = end.map(|end| {
            (
                OpState::like(end, &[&kept(end.operands().ids, yields), added].concat()),
                end.location(),
            )
        });
        ops.into_iter().for_each(|op| b.append(target, op));
        if let Some((state, location)) = end {
            b.location = location;
            b.create(state);
        }
        let (renamed, mut users) =
            (HashMap::from_iter(old.iter().copied().zip(new.iter().copied())), Vec::new());
        b.block(target).ops().for_each(|op| op.walk(&mut |op| users.push(op.id)));
        for user in users {
            b.operands_mut(user).iter_mut().for_each(|it| *it = *renamed.get(it).unwrap_or(it));
        }
    })
}

/// Items beyond the end of `keeps` are kept.
pub fn kept<T: Clone>(items: &[T], keeps: &[bool]) -> Vec<T> {
    let is_kept = |at: usize| keeps.get(at).is_none_or(|&it| it);
    items.iter().enumerate().filter(|(at, _)| is_kept(*at)).map(|(_, item)| item.clone()).collect()
}

fn entry_of<'m>(module: &'m Module, candidate: &Candidate) -> Option<Block<'m>> {
    module.symbol(candidate.entry.as_deref()?)?.regions().next()?.blocks().next()
}

fn zeros(ty: Type) -> Option<Vec<Tensor>> {
    match ty.kind() {
        TypeKind::Tuple(members) => {
            Some(members.iter().map(|&it| zeros(it)).collect::<Option<Vec<_>>>()?.concat())
        }
        _ if ty.get::<stablehlo::Token>().is_some() => Some(Vec::new()),
        _ => Some(vec![Tensor::zeroed(host_type(ty)?).ok()?]),
    }
}
