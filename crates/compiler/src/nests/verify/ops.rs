//! The checks that must pass before a kernel can even be read as formulas.

use downhaul_dialects::kernel::{self, Kernel, MOST_INDEX};
use downhaul_ir::{Check, Extent, Op, Type, Value, ValueId, require};
use foldhash::{HashMap, HashSet};

use super::{Verdict, blame};
use crate::analysis::constants::splat_of;
use crate::analysis::pointwise::is_primitive;
use crate::cost::exact_bytes;
use crate::formula::{is_native, is_pointwise};

/// Formulas are walked recursively.
const MOST_DEPTH: u32 = 4096;

pub fn check(kernel: Kernel<'_>) -> Verdict {
    let mut tensors = kernel.arguments().iter().chain(kernel.tensors());
    blame(*kernel, "types", tensors.try_for_each(|tensor| check_type(tensor.ty())))?;
    let mut loaded = HashSet::default();
    for nest in kernel.nests() {
        let counters = nest.body().entry().arguments().ids.iter().copied();
        let mut magnitudes =
            HashMap::from_iter(counters.zip(nest.extents().into_iter().map(fixed_part)));
        // What a trip has stored, and whether it has loaded that since. No later nest finds it known.
        let mut own: HashMap<(ValueId, ValueId), bool> = HashMap::default();
        let mut depths: HashMap<ValueId, u32> = HashMap::default();
        for op in nest.body().entry().ops() {
            blame(op, "in_nest", check_kind(op).and_then(|()| check_operands(op)))?;
            let magnitude = magnitude(op, kernel, &magnitudes);
            blame(op, "range", require!(magnitude <= MOST_INDEX, "an index may exceed 2^56"))?;
            let depth =
                op.operands().ids.iter().filter_map(|id| depths.get(id)).max().unwrap_or(&0) + 1;
            blame(
                op,
                "depth",
                require!(depth <= MOST_DEPTH, "it ends a chain of over {MOST_DEPTH} ops"),
            )?;
            for &result in op.results().ids {
                magnitudes.insert(result, magnitude);
                depths.insert(result, depth);
            }
            if let Some(load) = op.get::<kernel::Load>() {
                match own
                    .get_mut(&(load.source().id, op.operand(1).id))
                    .filter(|_| !nest.extents().is_empty())
                {
                    Some(is_loaded) => *is_loaded = true,
                    None => drop(loaded.insert(load.source().id)),
                }
            }
            let (targets, mut is_late) = (written(op), false);
            for &target in targets {
                let earlier = own.insert((target, op.operand(targets.len()).id), false);
                is_late |= loaded.contains(&target) || earlier == Some(true);
            }
            blame(
                op,
                "order",
                require!(!is_late, "it writes a tensor that has already been loaded"),
            )?;
        }
    }
    Ok(())
}

fn check_type(ty: Type) -> Check {
    require!(is_native(ty.element()), "the native engine does not support {ty}")?;
    require!(exact_bytes(ty) != i64::MAX, "{ty} is too large")
}

fn check_kind(op: Op<'_>) -> Check {
    for result in op.results().iter().filter(|result| result.ty() != Type::INDEX) {
        require!(result.ty().is_tensor() && result.rank() == 0, "{} is no element", result.ty())?;
        check_type(result.ty())?;
    }
    let is_known = op.def().dialect() == "kernel"
        || op.results().first().is_some_and(|result| result.ty().is_tensor())
            && (splat_of(op.result(0)).is_some() || is_pointwise(op) && is_primitive(op));
    require!(
        is_known,
        "a nest holds only `kernel` ops, constants and elementwise ops that it supports"
    )
}

/// An argument of rank 0 has the type of an element, but must be loaded like any other tensor.
fn check_operands(op: Op<'_>) -> Check {
    let readers =
        [kernel::Load::DEF, kernel::Current::DEF, kernel::Accumulator::DEF, kernel::Prefetch::DEF];
    let tensors = if readers.contains(&op.def()) { 1 } else { written(op).len() };
    op.operands().iter().enumerate().try_for_each(|(position, operand)| {
        let (is_local, expected) = (operand.block() == op.block(), position >= tensors);
        let kind = if expected { "computed in the nest" } else { "a tensor of the kernel" };
        require!(is_local == expected, "operand {position} is not {kind}")
    })
}

pub fn written<'m>(op: Op<'m>) -> &'m [ValueId] {
    let targets = op.get().map(kernel::Store::targets).or(op.get().map(kernel::Fold::targets));
    targets.map_or(&[], |targets| targets.ids)
}

/// The distance from zero of a constant. What is open is as large as the memory that it needs.
fn fixed_part(size: Extent) -> i64 {
    size.known().map_or(1, i64::saturating_abs)
}

/// A bound on how far from zero the index arithmetic of an op goes.
fn magnitude(op: Op<'_>, kernel: Kernel<'_>, known: &HashMap<ValueId, i64>) -> i64 {
    let scaled =
        |index: Value<'_>, scale: Extent| known[&index.id].saturating_mul(fixed_part(scale));
    if let Some(op) = op.get::<kernel::Sum>() {
        let terms = op.terms().iter().zip(op.scales()).map(|(term, scale)| scaled(term, scale));
        terms.fold(fixed_part(op.constant()), i64::saturating_add).max(1)
    } else if let Some(op) = op.get::<kernel::Quotient>() {
        known[&op.dividend().id] / fixed_part(op.divisor()) + 1
    } else if let Some(op) = op.get::<kernel::Position>() {
        fixed_part(op.max()).max(fixed_part(op.min())).max(1)
    } else if let Some(op) = op.get::<kernel::Guard>() {
        scaled(op.coordinate(), op.stride())
    } else if op.is::<kernel::Row>() {
        fixed_part(kernel.range())
    } else {
        op.get().map(kernel::Remainder::divisor).map_or(1, fixed_part)
    }
}
