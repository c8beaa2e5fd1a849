//! Settles how many devices a program runs on. On one, sharding is the identity, and is removed.

use std::sync::Arc;

use downhaul_dialects::downhaul::Watch;
use downhaul_dialects::func::Func;
use downhaul_dialects::stablehlo::ReplicaGroups;
use downhaul_dialects::{sdy, stablehlo as hlo};
use downhaul_ir::attr::{self, Array, AttrKind, Dict};
use downhaul_ir::rewrite::{self, Rewrite};
use downhaul_ir::{Attr, Diagnostic, Diagnostics, Module, NamedAttr, Op, Verified, verify};
use downhaul_runtime::MAX_DEVICES;

use super::{Entry, Known};
use crate::analysis::has_open_sizes;
use crate::analysis::processes::{Grid, shardings_on};

pub fn settle(module: Arc<Verified>, known: Known<'_>) -> Result<Arc<Verified>, Diagnostics> {
    let (mut is_annotated, mut is_watched, mut largest) = (false, false, 1);
    module.root().walk(&mut |op| {
        is_watched |= op.is::<Watch>();
        is_annotated |= op.def().dialect() == "sdy" || op.attrs().iter().any(is_of_sdy);
        is_annotated |= shardings_on(op).next().is_some();
        let meshes = shardings_on(op).filter_map(|sharding| sharding.grid(op));
        largest = meshes.map(sdy::Grid::devices).fold(largest, i64::max);
    });
    let count = |name| module.root().attr(name).and_then(Attr::as_int).unwrap_or(1) as usize;
    let grid = match known.takes_parts {
        true => {
            Grid { replicas: count("mhlo.num_replicas"), partitions: count("mhlo.num_partitions") }
        }
        // A watch sees whole values.
        false if is_watched => Grid::ONE,
        false => Grid { replicas: 1, partitions: largest as usize },
    };
    if grid == Grid::ONE {
        return if is_annotated {
            unsharded(&module).and_then(verify).map(Arc::new)
        } else {
            Ok(module)
        };
    }
    check(&module, grid, known.takes_parts, largest > 1)?;
    let mut marked =
        if grid.partitions == 1 { unsharded(&module)? } else { Module::clone(&module) };
    grid.mark(&mut marked);
    list_groups(&module, &mut marked, grid)?;
    rewrite::apply(&mut marked, module.root().id, &mut plain_constant);
    verify(marked).map(Arc::new)
}

/// Spells out the groups that are axes of a mesh, since no later stage keeps the meshes.
fn list_groups(module: &Module, copy: &mut Module, grid: Grid) -> Result<(), Diagnostics> {
    let mut collectives = Vec::new();
    module.root().walk(&mut |op| {
        let groups = op.attr("replica_groups").and_then(ReplicaGroups::read);
        collectives.extend(matches!(groups, Some(ReplicaGroups::Mesh(_))).then_some(op));
    });
    collectives.into_iter().try_for_each(|op| {
        let rows = hlo::listed_groups(op, [grid.replicas, grid.partitions]);
        let rows = rows.map_err(|problem| op.error("unsupported", problem))?;
        copy.set_attr(
            op.id,
            "replica_groups",
            Some(ReplicaGroups::write(ReplicaGroups::Listed(rows))),
        );
        Ok(())
    })
}

/// Parts have fixed sizes, so a program with open ones runs on one device.
pub fn unless_open(entry: Entry) -> Result<Entry, Diagnostics> {
    let is_open = || {
        has_open_sizes(entry.module()) || entry.function().inputs().iter().any(|ty| ty.is_open())
    };
    if Grid::of(entry.module()) == Grid::ONE || !is_open() {
        return Ok(entry);
    }
    let mut module = unsharded(entry.module())?;
    Grid::ONE.mark(&mut module);
    entry.within(module)
}

fn check(
    module: &Module,
    grid: Grid,
    takes_parts: bool,
    has_mesh: bool,
) -> Result<(), Diagnostics> {
    let Grid { replicas, partitions } = grid;
    let mut is_gspmd = false;
    module.root().walk(&mut |op| {
        let signature =
            op.get::<Func>().into_iter().flat_map(|op| op.arg_attrs().iter().chain(op.res_attrs()));
        let mut lists = signature.filter_map(Dict::read).chain([op.attrs()]);
        is_gspmd |= lists.any(|attrs| attr::lookup(attrs, "mhlo.sharding").is_some());
    });
    let problem = if !grid.is_valid() {
        format!("it is for {replicas} by {partitions} devices, and the limit is {MAX_DEVICES}")
    } else if replicas > 1 && partitions > 1 {
        "it has both replicas and partitions".into()
    } else if takes_parts && partitions > 1 && is_gspmd && !has_mesh {
        "its shardings are GSPMD's, not Shardy's; leave `jax_use_shardy_partitioner` on".into()
    } else {
        return Ok(());
    };
    Err(Diagnostic::error("unsupported", format!("the program cannot be partitioned: {problem}"))
        .into())
}

/// The same program without `sdy`, unless it needs several devices.
fn unsharded(module: &Module) -> Result<Module, Diagnostics> {
    let (mut divided, mut has_ops, mut plain) = (None, false, module.clone());
    module.root().walk(&mut |op| {
        divided = divided.or(op.get().filter(|&manual| divides(manual)));
        has_ops |= op.def().dialect() == "sdy" && !op.is::<sdy::Mesh>();
        for attr in op.attrs() {
            if is_of_sdy(attr) {
                plain.set_attr(op.id, attr.name, None);
            } else if let ("arg_attrs" | "res_attrs", Some(all)) =
                (attr.name, Array::read(&attr.value))
            {
                let rest = |attrs: &[NamedAttr]| {
                    attrs.iter().filter(|attr| !is_of_sdy(attr)).cloned().collect()
                };
                let all = all.iter().filter_map(Dict::read).map(|attrs| Attr::dict(rest(attrs)));
                plain.set_attr(op.id, attr.name, Some(Attr::Array(all.collect())));
            }
        }
    });
    if let Some(op) = divided {
        return Err(needs_fixed_sizes(*op).into());
    }
    if has_ops {
        rewrite::apply(&mut plain, module.root().id, &mut |op| {
            plain_constant(op).or_else(|| identity(op))
        });
    }
    Ok(plain)
}

pub fn needs_fixed_sizes(computation: Op<'_>) -> Diagnostic {
    (computation.error("unsupported", "this computation needs several devices, but there is one"))
        .note("a program runs on several only if all its sizes are fixed, and it is not traced")
}

fn is_of_sdy(attr: &NamedAttr) -> bool {
    attr.name.starts_with("sdy.")
}

fn divides(op: sdy::ManualComputation<'_>) -> bool {
    let mesh = shardings_on(*op).find_map(|sharding| sharding.grid(*op));
    let size = |axis| mesh.and_then(|mesh| mesh.find(axis)).map_or(1, |(_, [_, size])| size);
    op.manual_axes().0.0.iter().any(|axis| size(axis) > 1)
}

fn plain_constant(op: Op<'_>) -> Option<Rewrite> {
    let value = op.get::<sdy::Constant>()?.value().clone();
    Rewrite::with(move |b| hlo::Constant::build(b, &value))
}

fn identity(op: Op<'_>) -> Option<Rewrite> {
    if op.def().dialect() != "sdy" || op.is::<sdy::Mesh>() || op.is::<sdy::Return>() {
        return None;
    }
    let operands = op.operands().to_ids();
    match op.regions().next().map(|body| body.entry().id) {
        Some(body) => Rewrite::with_all(move |b| b.inline(body, &operands)),
        None => Some(Rewrite::Existing(operands[..op.results().len()].into())),
    }
}
