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
use downhaul_ir::attr::{AttrKind, Size};
use downhaul_ir::{Attr, Builder, Extent, Mapping, Module, Op, OpId};
use downhaul_runtime::Routine;
use foldhash::HashMap;

use self::heat::Heat;
use self::sharing::Summary;
use crate::analysis::entry_of;
use crate::cost::{guess, threads};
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

pub fn schedule(module: &Module, options: &Options) -> Module {
    let drafts = Vec::from_iter(module.body().ops().filter_map(Op::get).map(Draft::of));
    let heat = Heat::of(module, drafts.iter().map(|draft| (draft.kernel.sym_name(), draft.work)));
    let (mut scheduled, mut drafts) = (module.successor(), drafts.into_iter().peekable());
    let (mut b, mut summaries) = (Builder::at_top(&mut scheduled), HashMap::default());
    for op in module.body().ops() {
        let Some(mut draft) = drafts.next_if(|draft| *draft.kernel == op) else {
            b.import(op, &mut Mapping::default());
            continue;
        };
        let name = draft.kernel.sym_name();
        let (items, grain) = draft.schedule(&heat, options);
        let kernel = draft.write(&mut b, items);
        b.set_attr(kernel, "cold", heat.is_cold(name).then_some(Attr::Unit));
        summaries.insert(name, Summary { work: guess(draft.work), grain });
    }
    for (launch, grain) in sharing::grains(entry_of(&scheduled), &summaries, options) {
        scheduled.set_attr(launch, "grain", grain.map(Size::write));
    }
    scheduled
}

/// A kernel that is being scheduled.
struct Draft<'m> {
    kernel: Kernel<'m>,
    formulas: Formulas<'m>,
    nests: Vec<Scheduled>,
    /// Of one whole call.
    work: Extent,
}

impl<'m> Draft<'m> {
    fn of(kernel: Kernel<'m>) -> Self {
        let (formulas, nests) = nests::read(kernel);
        let works = nests.iter().map(|Scheduled { nest, .. }| match kernel.role() {
            // A comparator is as busy as the sort around it.
            Role::Comparator => nest.loops[0].extent * Routine::WORK_PER_SORTED_KEY,
            _ => {
                nest.trips() * formulas.time_of_a_trip(nest) * kernel.rows().unwrap_or(Extent::ONE)
            }
        });
        Self { kernel, work: works.sum(), formulas, nests }
    }

    /// Returns the kernel's items if it needs any, and its grain if threads should share it.
    fn schedule(&mut self, heat: &Heat<'_>, options: &Options) -> (Option<i64>, Option<Extent>) {
        let Self { kernel, ref mut formulas, ref mut nests, work } = *self;
        if kernel.role() == Role::Comparator {
            return (None, None);
        }
        let mut arranger = loops::Arranger { formulas, warmth: heat.warmth(kernel), options };
        *nests =
            nests.drain(..).flat_map(|old| arranger.arrange(old.nest, kernel.role())).collect();

        let is_divisible =
            kernel.role() == Role::Loops && kernel.rows().is_none() && threads::may_be_shared(work);
        let owners =
            is_divisible.then(|| tasks::among_owners(nests, guess(work), formulas)).flatten();
        if options.allows(&PREFETCH) {
            prefetch::plan(kernel, nests, formulas, &options.target);
        }
        nests.iter_mut().for_each(|nest| loops::unroll_block(nest, formulas));
        if owners.is_some() {
            return (owners, Some(tasks::ONE_SHARE_EACH.into()));
        }
        let items = is_divisible.then(|| tasks::by_loops(nests));
        (items, threads::grain(kernel.rows().unwrap_or(items.unwrap_or(1).into()), work))
    }

    fn write(&self, b: &mut Builder<'_>, items: Option<i64>) -> OpId {
        let old = self.kernel;
        b.location = old.location();
        let body = b.build_region(&[], |b, _| {
            let mut writer = Writer::new(&self.formulas, b.block);
            old.arguments().iter().for_each(|argument| writer.argument(b, argument.id));
            old.tensors().for_each(|tensor| writer.tensor(b, tensor.id, tensor.ty()));
            self.nests.iter().for_each(|nest| writer.nest(b, nest));
            writer.finish(b, old.results().ids);
        });
        Kernel::build(b, old.sym_name(), old.role(), old.rows(), items, body)
    }
}
