//! One pass over a function: makes each check once and as early as it can stand, and spells the
//! sizes after it by what it has shown.

use downhaul_dialects::downhaul::{Expect, Measure, Pin, SizeValues, bound_by, with_sizes};
use downhaul_dialects::func::Func;
use downhaul_dialects::stablehlo::{Case, If, While};
use downhaul_dialects::tensor::Cast;
use downhaul_ir::{
    Attr, Block, Builder, Diagnostic, Extent, IdMap, Module, Op, Region, Traits, Type, Types,
    ValueId, Values,
};
use foldhash::{HashMap, HashSet};

use super::facts::Facts;
use super::needs::{self, Need};
use super::respell::{self, zeros};
use super::scopes::{each_extent, has_open_sizes};

/// Each op is compared with all the binders that wait.
const MOST_WAITING: usize = 64;

/// A contradiction with a check before this many is left for the verifier, or for the run.
const MOST_RECHECKED: usize = 512;

type Swept<T> = Result<T, Box<Diagnostic>>;

/// A copy of the module of `function`, which has one block and whose symbols are in scope.
pub fn sweep(function: Func<'_>, mut facts: Facts) -> Swept<Module> {
    let mut module = function.module.clone();
    for &symbol in function.inputs().iter().flat_map(|ty| ty.extents()) {
        facts.bind(symbol, true);
    }
    let scope = &mut Scope { facts, ..Scope::default() };
    let body = function.body().entry();
    let mut sweep = Sweep { b: Builder::new(&mut module, body.id), forwarded: IdMap::default() };
    let outputs = sweep.block(body, scope, None)?;
    let signature = Type::function(function.inputs(), &outputs);
    module.set_attr(function.id, "function_type", Some(Attr::Type(signature)));
    Ok(module)
}

/// What holds at one place. A region starts with a copy.
#[derive(Clone, Default)]
struct Scope<'m> {
    facts: Facts,
    /// The checks that stand before this place.
    made: Vec<Need<'m>>,
    /// Each value under another type.
    conformed: HashMap<(ValueId, Type), ValueId>,
    measured: HashMap<ValueId, Extent>,
}

impl Scope<'_> {
    fn spell(&mut self, ty: Type) -> Type {
        ty.map_extents(&mut |extent| self.facts.spell(extent))
    }
}

/// Ops are read from the original module, and edited in its copy.
struct Sweep<'b> {
    b: Builder<'b>,
    forwarded: IdMap<ValueId, Option<ValueId>>,
}

impl Sweep<'_> {
    /// A region's block yields the types `wanted`. Returns the types that it does yield.
    fn block<'m>(
        &mut self,
        block: Block<'m>,
        scope: &mut Scope<'m>,
        wanted: Option<&[Type]>,
    ) -> Swept<Types> {
        self.b.take_ops(block.id);
        let outer = std::mem::replace(&mut self.b.block, block.id);
        let failed = self.body(block, scope)?;
        let mut types = Types::new();
        if let Some(end) = block.terminator() {
            self.b.location = end.location();
            types = match (wanted, failed) {
                (Some(wanted), _) => wanted.into(),
                (None, None) => {
                    end.operands().iter().map(|value| scope.spell(value.ty())).collect()
                }
                (None, Some(need)) => {
                    let [left, right] = [need.left, need.right].map(|size| scope.facts.spell(size));
                    return Err(need
                        .op
                        .error("size", with_sizes(&need.message(), left, right))
                        .into());
                }
            };
            let mut yielded = |(&value, &ty): (&ValueId, &Type)| match failed {
                Some(_) => zeros(&mut self.b, ty),
                None => self.conformed(value, ty, scope),
            };
            let yielded: Values = end.operands().ids.iter().zip(&types).map(&mut yielded).collect();
            self.b.operands_mut(end.id).copy_from_slice(&yielded);
            self.b.append(block.id, end.id);
        }
        self.b.block = outer;
        Ok(types)
    }

    /// Stops at a check that no run passes, and returns that.
    fn body<'m>(&mut self, block: Block<'m>, scope: &mut Scope<'m>) -> Swept<Option<Need<'m>>> {
        let mut checks = checks_of(block)?;
        let mut failed = self.check(checks.remove(&None).unwrap_or_default(), scope);
        // An op that binds a symbol waits until that is needed, so that it may stand with later ones.
        let mut waiting: Vec<Op<'m>> = Vec::new();
        for op in block.ops().filter(|op| !op.is::<Expect>()) {
            if failed.is_none() && !waiting.is_empty() && must_follow(op, &waiting) {
                let mut due = Vec::new();
                for binder in waiting.drain(..) {
                    self.bind(binder, scope)?;
                    due.extend(checks.remove(&Some(binder)).unwrap_or_default());
                }
                failed = self.check(due, scope);
            }
            match () {
                () if failed.is_some() || op.has(Traits::TERMINATOR) => break,
                () if !bound_by(op).is_empty() => waiting.push(op),
                () => self.op(op, scope)?,
            }
        }
        Ok(failed)
    }

    /// Appends those of `needs` that are not known to hold.
    fn check<'m>(&mut self, needs: Vec<Need<'m>>, scope: &mut Scope<'m>) -> Option<Need<'m>> {
        let (facts, before) = (&mut scope.facts, scope.made.len());
        for need in needs {
            let [left, right] = [need.left, need.right].map(|size| facts.spell(size));
            let verdict = facts.decide(left, need.relation, right);
            if verdict == Some(true) {
                continue;
            }
            self.b.location = need.op.location();
            Expect::build(&mut self.b, left, need.relation, right, &need.message());
            if verdict == Some(false) {
                return Some(need);
            }
            facts.learn(left, need.relation, right);
            scope.made.push(need);
        }
        // A size that has become a constant may contradict an earlier check.
        scope
            .made
            .iter()
            .rev()
            .take(if scope.made.len() > before { MOST_RECHECKED } else { 0 })
            .copied()
            .find(|need| {
                let [left, right] = [need.left, need.right].map(|size| facts.spell(size));
                need.relation.decide(left, right) == Some(false)
            })
    }

    fn bind<'m>(&mut self, op: Op<'m>, scope: &mut Scope<'m>) -> Swept<()> {
        if let Some(measure) = op.get::<Measure>() {
            let first =
                *scope.measured.entry(self.current(measure.size().id)).or_insert(measure.extent());
            if let Some(symbol) = measure.extent().as_factor().filter(|_| first != measure.extent())
                && scope.facts.rename(symbol, first)
            {
                return Ok(());
            }
        }
        bound_by(op).into_iter().for_each(|symbol| scope.facts.bind(symbol, false));
        self.op(op, scope)
    }

    fn op<'m>(&mut self, op: Op<'m>, scope: &mut Scope<'m>) -> Swept<()> {
        self.b.location = op.location();
        let is_open = has_open_sizes(op);
        if op.is::<Cast>() || (is_open && respell::is_identity(op, &mut scope.facts)) {
            self.forwarded[op.result(0).id] = Some(self.current(op.operand(0).id));
            return Ok(());
        }
        for (position, operand) in op.operands().iter().enumerate() {
            let derived = respell::derived_type(self.b.op(op.id), position);
            let ty = derived.unwrap_or_else(|| scope.spell(operand.ty()));
            self.b.operands_mut(op.id)[position] = self.conformed(operand.id, ty, scope);
        }
        if is_open {
            respell::op(&mut self.b, op, &mut scope.facts);
        }
        for (number, block) in op.regions().flat_map(Region::blocks).enumerate() {
            if !(op.is::<While>() || op.is::<If>() || op.is::<Case>()) {
                self.on_elements(op, block, scope)?;
                continue;
            }
            let is_test = op.is::<While>() && number == 0;
            let wanted =
                if is_test { block.yielded().types() } else { self.b.op(op.id).results().types() };
            self.block(block, &mut scope.clone(), Some(&wanted))?;
        }
        self.b.location = op.location();
        match respell::plainer(self.b.op(op.id)) {
            Some(state) => self.forwarded[op.result(0).id] = Some(self.b.create_value(state)),
            None => {
                let block = self.b.block;
                self.b.append(block, op.id);
            }
        }
        Ok(())
    }

    /// The block of a region that runs for single elements, where there is no place for a check.
    fn on_elements<'m>(
        &mut self,
        owner: Op<'m>,
        block: Block<'m>,
        scope: &mut Scope<'m>,
    ) -> Swept<()> {
        let (mut ops, mut refused) = (Vec::new(), None);
        block.ops().for_each(|op| op.walk(&mut |op| ops.push(op)));
        for op in ops {
            for position in 0..op.operands().len() {
                // A value from outside may have been respelled, and the op stays as it is.
                let outer = std::mem::replace(&mut self.b.location, op.location());
                let operand = op.operand(position);
                self.b.operands_mut(op.id)[position] =
                    self.conformed(operand.id, operand.ty(), scope);
                self.b.location = outer;
            }
            if op.is::<SizeValues>() && !owner.has(Traits::ISOLATED) {
                respell::op(&mut self.b, op, &mut scope.facts);
            } else if op.is::<Expect>() || has_open_sizes(op) {
                refused = refused.or(Some(op));
            }
        }
        refused.map_or(Ok(()), |op| {
            let message =
                format!("{}: open sizes cannot be used inside {}", op.name(), owner.name());
            Err(op.error("unsupported", message).into())
        })
    }

    fn current(&self, value: ValueId) -> ValueId {
        self.forwarded[value].unwrap_or(value)
    }

    /// What stands for `value`, under a type that is known to describe it.
    fn conformed(&mut self, value: ValueId, ty: Type, scope: &mut Scope<'_>) -> ValueId {
        let value = self.current(value);
        // A value with a `?` goes only to a pin, which takes it as it is.
        if self.b.ty(value) == ty || !ty.is_tensor() || !self.b.ty(value).is_sized() {
            return value;
        }
        *scope
            .conformed
            .entry((value, ty))
            .or_insert_with(|| respell::value(&mut self.b, value, ty))
    }
}

/// Whether `op` cannot move ahead of the ops that bind some symbols.
fn must_follow(op: Op<'_>, binders: &[Op<'_>]) -> bool {
    let symbols = Vec::from_iter(binders.iter().flat_map(|&binder| bound_by(binder)));
    // A pin stays next to the value that it takes.
    let follows_pin = bound_by(op).is_empty() && binders.iter().any(|binder| binder.is::<Pin>());
    let mut found = follows_pin || op.has(Traits::TERMINATOR) || binders.len() >= MOST_WAITING;
    op.walk(&mut |op| {
        each_extent(op, &mut |extent| {
            let is_bound =
                |&name: &&str| symbols.iter().any(|symbol| symbol.as_symbol() == Some(name));
            found |= extent.symbols().iter().any(is_bound);
        });
    });
    found
}

/// The checks of a block, by the last of its ops that binds one of their symbols. Those that the
/// program states come first, since they have the better messages.
fn checks_of(block: Block<'_>) -> Swept<HashMap<Option<Op<'_>>, Vec<Need<'_>>>> {
    let (mut stated, mut derived, mut binders) = (Vec::new(), Vec::new(), HashMap::default());
    for (position, op) in block.ops().enumerate() {
        let symbols = bound_by(op).into_iter().filter_map(Extent::as_symbol);
        binders.extend(symbols.map(|symbol| (symbol, (position, op))));
        match op.get() {
            Some(expect) => stated.push(Need::stated(expect)),
            None => needs::derive(op, &mut derived)?,
        }
    }
    let (mut checks, mut seen): (HashMap<_, Vec<_>>, HashSet<_>) = Default::default();
    for need in stated.into_iter().chain(derived) {
        if seen.insert((need.left, need.relation, need.right)) {
            let symbols = need.left.symbols().iter().chain(need.right.symbols());
            let last =
                symbols.filter_map(|symbol| binders.get(symbol)).max_by_key(|binder| binder.0);
            checks.entry(last.map(|binder| binder.1)).or_default().push(need);
        }
    }
    Ok(checks)
}
