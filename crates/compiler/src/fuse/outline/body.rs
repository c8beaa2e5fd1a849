//! Makes the nests of a group of roots into those of one kernel.

use downhaul_dialects::downhaul::SortBy;
use downhaul_dialects::kernel::Role;
use downhaul_ir::{Extent, Type, Value, ValueId};
use foldhash::{HashMap, HashSet};

use super::merge::merge;
use crate::cost::{element_bytes, exact_bytes};
use crate::formula::{Formulas, Index, Nest, ROW, count_writes};
use crate::fuse::derive::Deriver;
use crate::fuse::fit::Root;
use crate::fuse::group::Group;
use crate::fuse::updated;

/// A root of more pieces, such as a long concatenation, is written by several kernels in turn:
/// LLVM's time grows faster than the size of a function.
const MOST_PIECES: usize = 64;

pub struct Body<'m> {
    pub role: Role,
    pub rows: Option<Extent>,
    /// The result of a product that the caller hands over.
    pub tile: Option<Value<'m>>,
    /// All that the nests write, and those of them that are needed outside.
    pub tensors: Vec<(ValueId, Type)>,
    pub outputs: Vec<Value<'m>>,
    /// Each output that is updated in place, with what it starts out as.
    pub updates: Vec<(Value<'m>, Value<'m>)>,
    pub nests: Vec<Nest>,
}

impl<'m> Body<'m> {
    /// The kernels that compute a group on its own: nearly always one.
    pub fn alone(
        group: &Group<'m>,
        outputs: Vec<Value<'m>>,
        formulas: &mut Formulas<'m>,
    ) -> Vec<Self> {
        // Rows order the nests of a kernel; independent nests are shared out as they are.
        let are_independent = match &group.roots[..] {
            [only] => !only.nests.iter().any(|(nest, _)| nest.overlays),
            _ => group.fit.pointwise.is_some(),
        };
        if group.fit.is_scalar {
            vec![Self::new(group, Role::Scalar, None, outputs, formulas)]
        } else if let [root] = &group.roots[..]
            && are_independent
            && root.nests.len() > MOST_PIECES
        {
            Self::in_parts(root, formulas)
        } else {
            let rows = (!are_independent).then(|| group.fit.best_rows().unwrap_or(Extent::ONE));
            vec![Self::new(group, Role::Loops, rows, outputs, formulas)]
        }
    }

    pub fn new(
        group: &Group<'m>,
        role: Role,
        rows: Option<Extent>,
        mut outputs: Vec<Value<'m>>,
        formulas: &mut Formulas<'m>,
    ) -> Self {
        let results = || group.roots.iter().flat_map(|root| root.op.results());
        // Rows that may be too long for the stack go to memory, unless a pipeline lends room for them.
        let needs_stack = role != Role::Transfer && group.fit.pointwise.is_none();
        if needs_stack && rows.is_some_and(|rows| !group.fit.has_room(rows)) {
            outputs = results().collect();
        }
        let nests = group.roots.iter().flat_map(|root| &root.nests).map(|(nest, _)| match rows {
            Some(rows) => formulas.within_row(nest, rows).expect("the rows fit every root"),
            None => nest.clone(),
        });
        let nests = Vec::from_iter(nests);
        let nests = match role {
            Role::Scalar => nests.iter().flat_map(|nest| formulas.unroll(nest)).collect(),
            _ => merge(nests, rows.is_some() && group.fit.pointwise.is_none(), formulas),
        };
        let in_place = group.roots.iter().filter(|root| root.in_place);
        let updates =
            in_place.flat_map(|root| root.op.results().iter().zip(updated(root.op))).collect();
        let tensors = results().map(|result| (result.id, result.ty())).collect();
        Self { role, rows, tile: None, tensors, outputs, updates, nests }
    }

    /// Each kernel but the first updates what the one before has left.
    fn in_parts(root: &Root<'m>, formulas: &Formulas<'m>) -> Vec<Self> {
        let result = root.op.result(0);
        let parts = root.nests.chunks(MOST_PIECES).enumerate().map(|(number, pieces)| Self {
            role: Role::Loops,
            rows: None,
            tile: None,
            tensors: vec![(result.id, result.ty())],
            outputs: vec![result],
            updates: Vec::from_iter((number > 0).then_some((result, result))),
            nests: merge(pieces.iter().map(|(nest, _)| nest.clone()).collect(), false, formulas),
        });
        parts.collect()
    }

    pub fn comparator(sort: SortBy<'m>, formulas: &mut Deriver<'m>) -> Self {
        let tensors = vec![(sort.positions().id, Type::tensor(&[], Type::I1))];
        let (nests, (outputs, updates)) = (vec![formulas.comparison(sort)], Default::default());
        Self { role: Role::Comparator, rows: None, tile: None, tensors, outputs, updates, nests }
    }
}

/// The pairs of a result and an argument whose memory it may take: the kernel has read each element
/// for the last time when it writes there.
pub fn reuses<'m>(
    group: &Group<'m>,
    body: &Body<'m>,
    formulas: &mut Formulas<'m>,
) -> HashSet<[ValueId; 2]> {
    let module = formulas.module;
    let size =
        |value| (exact_bytes(module.value(value).ty()), element_bytes(module.value(value).ty()));
    let is_plain_update = |root: &Root<'_>| {
        root.in_place && root.nests.iter().all(|(nest, _)| nest.free_prefix() == nest.loops.len())
    };
    let mut pairs = HashSet::default();
    if group.fit.pointwise.is_some() || group.roots.iter().all(is_plain_update) {
        let inputs = group.roots.iter().flat_map(|root| &root.inputs).copied();
        for input in inputs.filter(|&input| group.reads_in_step(module.value(input))) {
            pairs.extend(body.outputs.iter().map(|output| [output.id, input]));
        }
    } else if let Some(rows) = body.rows.filter(|_| body.updates.is_empty()) {
        pairs = last_reads_of_rows(&body.nests, rows, formulas);
    }
    pairs.retain(|&[result, argument]| size(result) == size(argument));
    pairs
}

/// In a kernel of rows, earlier nests may have read any of the row that is overwritten.
fn last_reads_of_rows(
    nests: &[Nest],
    rows: Extent,
    formulas: &mut Formulas<'_>,
) -> HashSet<[ValueId; 2]> {
    let row = formulas.variable(ROW, rows);
    let (writes, mut reads) = (count_writes(nests), HashMap::<_, Vec<_>>::default());
    for (number, nest) in nests.iter().enumerate() {
        for load in formulas.loads(nest) {
            reads.entry(load.value).or_default().push((number, load.address));
        }
    }
    let mut pairs = HashSet::default();
    for (argument, reads) in reads {
        let (last, address) = &reads[reads.len() - 1];
        let size = formulas.module.value(argument).ty().count().div_floor(rows);
        let is_harmless = |(number, other): &(usize, Index)| {
            (number < last || other == address) && formulas.is_in_row(other, row.clone(), size)
        };
        // The last vector of a loop around a fold may run over its elements twice.
        let nest = &nests[*last];
        if (nest.folds().next().is_none() || nest.free_prefix() == 0)
            && reads.iter().all(is_harmless)
        {
            let there = nest
                .stores()
                .filter(|store| store.address == *address)
                .flat_map(|store| &store.writes);
            pairs.extend(
                there.filter(|write| writes[&write.0] == 1).map(|write| [write.0, argument]),
            );
        }
    }
    pairs
}
