//! Runs a test's `interpreter.run_parallel` natively: the whole program runs on each device of its
//! grid, and there each calls its own process.

use downhaul_builder::expr::with_exprs;
use downhaul_dialects::func::Func;
use downhaul_dialects::interpreter::RunParallel;
use downhaul_dialects::stablehlo::{self as hlo, ReplicaGroups};
use downhaul_ir::rewrite::{self, Rewrite};
use downhaul_ir::{Diagnostics, Module, Op, Type, Values};

use super::CHANNEL;
use crate::analysis::processes::Grid;
use crate::build;
use crate::rules::calls;

/// Gives the grid, if the entry starts any.
pub fn expand(module: &mut Module, entry: &str) -> Result<Grid, Diagnostics> {
    if starts_in(module.root()).is_empty() {
        return Ok(Grid::ONE);
    }
    let function: Func<'_> = module.symbol(entry).and_then(Op::get).expect("the entry was found");
    let starts = starts_from(function)?;
    let grid = starts.first().map_or(Grid::ONE, |&first| grid_of(first));
    starts.into_iter().try_for_each(|start| check(start, grid))?;
    let function = function.id;
    grid.mark(module);
    rewrite::apply(module, function, &mut |op| calls::inline(op).or_else(|| start(op.get()?)));
    Ok(grid)
}

fn starts_in(op: Op<'_>) -> Vec<RunParallel<'_>> {
    let mut starts = Vec::new();
    op.walk(&mut |op| starts.extend(op.get::<RunParallel>()));
    starts
}

fn starts_from(function: Func<'_>) -> Result<Vec<RunParallel<'_>>, Diagnostics> {
    Ok(calls::reachable(function)?.into_iter().flat_map(|reached| starts_in(*reached)).collect())
}

fn grid_of(op: RunParallel<'_>) -> Grid {
    Grid { replicas: op.programs().len(), partitions: op.programs()[0].len() }
}

fn programs(op: RunParallel<'_>) -> impl Iterator<Item = Func<'_>> {
    op.programs().concat().into_iter().filter_map(move |name| op.symbol(name)?.get())
}

fn check(op: RunParallel<'_>, grid: Grid) -> Result<(), Diagnostics> {
    let nested = programs(op).map(starts_from).collect::<Result<Vec<_>, _>>()?.concat();
    let is_tensor = |ty: Type| ty.is_tensor() && ty.is_static();
    let problem = if grid_of(op) != grid || !grid.is_valid() || !nested.is_empty() {
        "natively, a program has one grid of processes"
    } else if !op.infeed().is_empty() || !op.outputs().types().into_iter().all(is_tensor) {
        "natively, processes have no infeed, and give only tensors of fixed sizes"
    } else {
        return Ok(());
    };
    Err(op.error("unsupported", format!("{} cannot be compiled: {problem}", op.name())).into())
}

/// A device makes zeros for the results of the others, and then takes each from its owner.
fn start(op: RunParallel<'_>) -> Option<Rewrite> {
    let outline = |program: Func<'_>| {
        (program.body().entry().id, program.inputs().len(), program.outputs().len())
    };
    let (grid, programs) = (grid_of(op), Vec::from_iter(programs(op).map(outline)));
    let (operands, types) = (op.inputs().to_ids(), op.outputs().types());
    let stack = |count: usize, ty: Type| {
        Type::tensor(&[&[count as i64], ty.shape()].concat(), ty.element())
    };
    Rewrite::with_all(move |b| {
        let (mut arguments, mut owners) = (&operands[..], Vec::new());
        let branches = programs.iter().zip(0i64..).map(|(&(program, takes, gives), device)| {
            b.build_region(&[], |b, _| {
                let mut all = Values::from_iter(types.iter().map(|&ty| build::zeros(b, ty)));
                let own = b.inline(program, arguments.split_off(..takes).unwrap_or_default());
                all[owners.len()..][..gives].copy_from_slice(&own);
                owners.resize(owners.len() + gives, device);
                hlo::Return::build(b, &all);
            })
        });
        let (branches, device) = (Vec::from_iter(branches), build::device_number(b, grid));
        let case = b.create(hlo::Case::state(device, &branches).with_results(&types));
        let results = b.results(case);
        let from_owner = |((own, &ty), owner): ((_, _), i64)| {
            let own = hlo::Reshape::build(b, own, stack(1, ty));
            let everyone = ReplicaGroups::Listed(vec![(0..grid.devices() as i64).collect()]);
            let whole = [stack(grid.devices(), ty)];
            let all = b.create_value(hlo::AllGather::state(
                &[own],
                0,
                everyone,
                CHANNEL,
                Some(()),
                &whole,
            ));
            with_exprs(b, &[all], |x| vec![x[0].slice(0, owner..owner + 1).reshape(ty.extents())])
                [0]
        };
        results.into_iter().zip(&types).zip(owners).map(from_owner).collect()
    })
}
