//! Decides how each nest runs on the target. What a kernel computes stays the same.
//!
//! `loops` chooses the order of the loops and the vectors, `prefetch` what to fetch ahead, and
//! `tasks` how threads divide a kernel. `heat` estimates how often each kernel runs, and `sharing`
//! decides which launches use the threads at all.

mod heat;
mod loops;
mod prefetch;
mod sharing;
mod tasks;

use downhaul_dialects::kernel::{Kernel, Role};
use downhaul_ir::{Attr, Builder, Mapping, Module, OpId};
use downhaul_runtime::Routine;
use foldhash::HashMap;

use self::heat::Heat;
use crate::analysis::entry_of;
use crate::cost::threads;
use crate::formula::Formulas;
use crate::nests::{self, Scheduled, Writer};
use crate::{Optimization, Options};

pub const OPTIMIZATIONS: &[Optimization] =
    &[VECTORIZE, INTERLEAVE, BLOCK_TRANSPOSES, PREFETCH, SHARE_KERNELS];

const VECTORIZE: Optimization = Optimization {
    name: "vectorize",
    summary: "Run a loop of each nest across the lanes of a vector",
};
const INTERLEAVE: Optimization = Optimization {
    name: "interleave",
    summary: "Work on several vectors at once, to hide latency",
};
const BLOCK_TRANSPOSES: Optimization = Optimization {
    name: "block-transposes",
    summary: "Transpose in blocks that stay in the cache",
};
const PREFETCH: Optimization =
    Optimization { name: "prefetch", summary: "Fetch rows that the processor cannot foresee" };
const SHARE_KERNELS: Optimization =
    Optimization { name: "share-kernels", summary: "Divide a kernel among the threads" };

/// A kernel that has been scheduled.
#[derive(Clone, Copy)]
struct Summary {
    op: OpId,
    /// Of one whole call.
    work: i64,
    /// The fewest items that a thread should take, if threads should share it.
    grain: Option<i64>,
}

pub fn schedule(module: &Module, options: &Options) -> Module {
    let (mut scheduled, heat) = (module.successor(), Heat::of(module));
    let mut b = Builder::at_top(&mut scheduled);
    let (mut summaries, mut works) = (HashMap::default(), Vec::new());
    for op in module.body().ops() {
        let Some(kernel) = op.get::<Kernel>() else {
            b.import(op, &mut Mapping::default());
            continue;
        };
        let name = kernel.sym_name();
        let summary = schedule_kernel(&mut b, kernel, heat.calls(name), options);
        summaries.insert(name, summary);
        works.push((name, summary.work));
    }
    for name in heat.cold(works) {
        b.set_attr(summaries[name].op, "cold", Some(Attr::Unit));
    }
    if options.allows(&SHARE_KERNELS) {
        let grains = sharing::grains(entry_of(&scheduled), &summaries, &options.target);
        sharing::set_grains(&mut scheduled, grains);
    }
    scheduled
}

/// `calls` estimates how often the kernel runs.
fn schedule_kernel(
    b: &mut Builder<'_>,
    kernel: Kernel<'_>,
    calls: f64,
    options: &Options,
) -> Summary {
    let (mut formulas, mut nests) = nests::read(kernel);
    if kernel.role() == Role::Comparator {
        // A comparator is as busy as the sort around it.
        let work = nests[0].nest.loops[0].extent.saturating_mul(Routine::WORK_PER_SORTED_KEY);
        return Summary { op: write(b, kernel, None, &nests, &formulas), work, grain: None };
    }
    let rows = kernel.rows().unwrap_or(1);
    let mut arranger =
        loops::Arranger { formulas: &mut formulas, runs: calls * rows as f64, options };
    nests = nests
        .into_iter()
        .flat_map(|unscheduled| arranger.arrange(unscheduled.nest, kernel.role()))
        .collect();
    let works = nests.iter().map(|scheduled| formulas.work(&scheduled.nest));
    let work = works.fold(0, i64::saturating_add).saturating_mul(rows);

    let is_divisible =
        kernel.role() == Role::Loops && kernel.rows().is_none() && threads::tasks(work) > 1;
    let owners = is_divisible.then(|| tasks::among_owners(&mut nests, work, &formulas)).flatten();
    if options.allows(&PREFETCH) {
        prefetch::plan(kernel, &mut nests, &mut formulas, &options.target);
    }
    let items = owners.or_else(|| is_divisible.then(|| tasks::by_loops(&mut nests)));
    let grain = match owners {
        Some(_) => Some(tasks::ONE_SHARE_EACH),
        None => threads::grain(items.unwrap_or(rows), work),
    };
    Summary { op: write(b, kernel, items, &nests, &formulas), work, grain }
}

/// A kernel with the signature of `old`.
fn write(
    b: &mut Builder<'_>,
    old: Kernel<'_>,
    items: Option<i64>,
    nests: &[Scheduled],
    formulas: &Formulas<'_>,
) -> OpId {
    b.location = old.location();
    let body = b.build_region(&[], |b, _| {
        let mut writer = Writer::new(formulas, b.block);
        old.arguments().iter().for_each(|argument| writer.argument(b, argument.id));
        old.tensors().for_each(|tensor| writer.tensor(b, tensor.id, tensor.ty()));
        nests.iter().for_each(|nest| writer.nest(b, nest));
        writer.finish(b, old.results().ids);
    });
    Kernel::build(b, old.sym_name(), old.role(), old.rows(), items, body)
}
