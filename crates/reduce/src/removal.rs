//! Removes ops, functions and attributes.
//!
//! Removing some ops keeps all the others alive: what they took becomes a result, and what they
//! gave comes from elsewhere. So halving the list of ops homes in on those that matter.

use downhaul_ir::attr::{AttrKind, Str};
use downhaul_ir::{Op, OpId, Traits, Value, rewrite};
use foldhash::HashSet;

use crate::Candidate;
use crate::draft::Draft;
use crate::signatures::named_symbols;

/// A constant of more elements would make every candidate slow to write and to read.
const LARGEST_KEPT: i64 = 1024;

/// What takes the place of a removed op's result.
#[derive(Clone, Copy, PartialEq)]
pub enum StandIn {
    Argument,
    /// One of its operands, if that has the same type.
    Operand,
    Constant,
}

pub fn ops(candidate: &Candidate) -> Vec<OpId> {
    candidate.ops().iter().map(|op| op.id).collect()
}

pub fn weights(candidate: &Candidate) -> Vec<OpId> {
    let is_large =
        |result: Value<'_>| result.ty().element_count().is_some_and(|it| it > LARGEST_KEPT);
    let is_weight = |op: &Op<'_>| op.has(Traits::CONSTANT) && op.results().iter().any(is_large);
    candidate.ops().into_iter().filter(is_weight).map(|op| op.id).collect()
}

pub fn remove(draft: &mut Draft<'_>, ops: &[OpId], how: StandIn) -> Option<()> {
    let module = &draft.original.module;
    let mut gone = HashSet::default();
    ops.iter().for_each(|&op| module.op(op).walk(&mut |inner| _ = gone.insert(inner.id)));
    let is_gone = |value: Value<'_>| value.op().is_some_and(|op| gone.contains(&op.id));
    let mut survivors = Vec::new();
    module.root().walk(&mut |op| match gone.contains(&op.id) {
        true => draft.orphans.extend(op.operands().ids),
        false => survivors.push(op),
    });
    let returns =
        |op: &Op<'_>| op.has(Traits::TERMINATOR) && op.parent().is_some_and(|it| draft.is_open(it));
    let (returns, users): (Vec<_>, Vec<_>) = survivors.into_iter().partition(returns);
    for op in returns {
        let function = op.parent()?.id;
        let lost = op.operands().iter().enumerate().filter(|&(_, value)| is_gone(value));
        draft.dropped_results.extend(lost.map(|(at, _)| (function, at)));
    }
    for used in users.into_iter().flat_map(Op::operands).filter(|&value| is_gone(value)) {
        let mut value = used;
        while let Some(maker) =
            value.op().filter(|_| is_gone(value) && !draft.forwarded.contains_key(&value.id))
        {
            let twin = maker.operands().iter().find(|operand| operand.ty() == value.ty());
            let twin = twin.filter(|_| how == StandIn::Operand);
            let other = match twin {
                Some(twin) => twin.id,
                None if how == StandIn::Constant => draft.constant(value, maker)?,
                None => draft.stand_in(value, maker)?,
            };
            draft.forwarded.insert(value.id, other);
            value = twin.unwrap_or(value);
        }
    }
    erase(draft, ops)
}

/// For ops whose results nothing uses any more.
pub fn erase(draft: &mut Draft<'_>, ops: &[OpId]) -> Option<()> {
    draft.replace(ops, |_| ());
    Some(())
}

/// Those that nothing names, apart from the entry.
pub fn unused_symbols(candidate: &Candidate) -> Vec<OpId> {
    let named = named_symbols(candidate.module.root());
    let is_unused = |op: &Op<'_>| {
        let name = op.attr("sym_name").and_then(Str::read);
        name.is_some_and(|name| !named.contains(name) && Some(name) != candidate.entry.as_deref())
    };
    candidate.module.body().ops().filter(is_unused).map(|op| op.id).collect()
}

pub fn drop_dead_ops(draft: &mut Draft<'_>) -> Option<()> {
    rewrite::remove_dead_ops(&mut draft.module, draft.original.module.root().id);
    Some(())
}

/// Each attribute that its op does not need.
pub fn annotations(candidate: &Candidate) -> Vec<(OpId, &'static str)> {
    let mut found = Vec::new();
    candidate.module.root().walk(&mut |op| {
        let is_optional =
            |name: &&str| op.def().attr(name).is_none_or(|declared| !declared.required);
        let is_visibility = |name: &&str| *name == "sym_visibility";
        let names = op
            .attrs()
            .iter()
            .map(|attr| attr.name)
            .filter(|it| is_optional(it) && !is_visibility(it));
        found.extend(names.map(|name| (op.id, name)));
    });
    found
}

pub fn strip(draft: &mut Draft<'_>, attrs: &[(OpId, &'static str)]) -> Option<()> {
    attrs.iter().for_each(|&(op, name)| draft.module.set_attr(op, name, None));
    Some(())
}
