//! Checks that a nest's statements fit its loops, its schedule and its kernel's role.

use downhaul_dialects::kernel::{Kernel, MOST_INDEX, Role};
use downhaul_ir::{Check, Extent, Type, require};

use crate::formula::{
    Dependencies, Formula, Formulas, Loop, LoopKind, Nest, Node, ON_NEST, ON_TRIP, Statement,
};
use crate::nests::{Scheduled, TILE_ALIGNMENT};

pub fn check_role(kernel: Kernel<'_>, nests: &[Scheduled], formulas: &Formulas<'_>) -> Check {
    let only = if let [only] = nests { Some(only) } else { None };
    if kernel.role() == Role::Comparator {
        let compares = only.is_some_and(|Scheduled { nest, .. }| {
            let ([first, second], [Statement::Store(store)]) =
                (&nest.loops[..], &nest.statements[..])
            else {
                return false;
            };
            let is_verdict = |node| {
                formulas.ty(node) == Type::I1
                    && formulas.dependencies(node) & (ON_NEST | ON_TRIP) == 0
            };
            first == second && matches!(store.writes[..], [(_, node)] if is_verdict(node))
        });
        return require!(compares, "a comparator is two equal loops around a store of one boolean");
    }
    let rows = kernel.rows().unwrap_or(Extent::ONE);
    if kernel.role() == Role::TileEpilogue {
        let extent = kernel.arguments().at(0).ty().count().div_floor(rows);
        let fits = only.is_some_and(|only| {
            only.nest.loops == [Loop { extent, kind: LoopKind::Free }]
                && only.step(0) <= TILE_ALIGNMENT
        });
        require!(
            fits,
            "on tiles, it is one free loop over the columns, of at most {TILE_ALIGNMENT} lanes"
        )?;
    }
    nests.iter().try_for_each(|Scheduled { nest, owner, .. }| {
        require!(nest.loops.iter().all(|each| each.extent != 1), "a loop makes only one trip")?;
        let free = nest.trips_of(LoopKind::Free) * Kernel::MOST_ITEMS;
        let fits = free != i64::MAX && (nest.trips() * rows).bounds()[0] <= MOST_INDEX;
        require!(fits, "a nest makes too many trips")?;
        require!(owner.is_none() || only.is_some(), "a nest with an owner is not alone")
    })
}

pub fn check(nest: &Nest, formulas: &Formulas<'_>) -> Check {
    let is_one_store = matches!(nest.statements[..], [Statement::Store(_)]);
    require!(nest.guards.is_empty() || is_one_store, "only a nest of one store may have guards")?;
    let folded = loops_of(nest, LoopKind::Folded);
    let agree = (folded != 0) == nest.folds().next().is_some();
    require!(agree, "it must have a folded loop exactly if it has a fold")?;
    let is_fixed = nest.indices().all(|index| formulas.index_dependencies(index) & ON_TRIP == 0);
    require!(is_fixed, "an address or a guard depends on an earlier trip")?;
    let sees_only = |roots: &[Node], targets: &[_]| {
        formulas.reachable(roots.iter().copied()).into_iter().all(|node| {
            !matches!(formulas.formula(node), Formula::Accumulator(of) if !targets.contains(of))
        })
    };
    let stored = nest.stores().flat_map(|store| store.writes.iter().map(|write| write.1));
    require!(sees_only(&Vec::from_iter(stored), &[]), "a store reads an accumulator")?;
    nest.folds().try_for_each(|fold| {
        require!(sees_only(&fold.next, &fold.targets), "a fold reads another's accumulator")?;
        let mut outside = if fold.is_scan { 0 } else { formulas.index_dependencies(&fold.address) };
        fold.inits.iter().for_each(|&init| outside |= formulas.dependencies(init));
        require!(
            outside & (folded | ON_TRIP) == 0,
            "a fold's start or address moves with its own loops"
        )
    })
}

pub fn check_schedule(scheduled: &Scheduled, formulas: &Formulas<'_>) -> Check {
    let nest = &scheduled.nest;
    let guarded = nest
        .guards
        .iter()
        .fold(0, |all, guard| all | formulas.index_dependencies(&guard.coordinate));
    if let Some((number, _)) = scheduled.vector {
        require!(guarded >> number & 1 == 0, "a guard differs from lane to lane")?;
        let commute = || nest.folds().all(|fold| formulas.commutative(fold).is_some());
        let is_free = nest.loops[number].kind == LoopKind::Free;
        require!(is_free || commute(), "a fold across lanes must apply one commutative op")?;
    }
    let ahead = scheduled.owner.iter().flat_map(|owner| &owner.ahead);
    let mut fetched =
        scheduled.prefetches.iter().map(|access| &access.address).chain(ahead.clone());
    let is_early =
        fetched.all(|index| formulas.index_dependencies(index) & (ON_NEST | ON_TRIP) == 0);
    require!(is_early, "a prefetch depends on what the kernel writes")?;
    if scheduled.owner.is_some() {
        require!(scheduled.owned_extent().is_some(), "the owned coordinate has no guard")?;
        let needed = ahead.fold(guarded, |all, index| all | formulas.index_dependencies(index));
        let last_two = |all: Dependencies| Some(all >> nest.loops.len().checked_sub(2)? & 0b11);
        let is_of_rows = [guarded, needed].map(last_two) == [Some(0b01); 2];
        require!(
            is_of_rows,
            "an owner needs guards that move with the last loop but one, and not the last"
        )?;
    }
    Ok(())
}

fn loops_of(nest: &Nest, kind: LoopKind) -> Dependencies {
    nest.loops.iter().enumerate().map(|(number, each)| u64::from(each.kind == kind) << number).sum()
}
