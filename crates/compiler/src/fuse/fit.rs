//! Roots, and the three ways in which several of them fit into one kernel: all are a few scalars;
//! all step through the same elements together; or all can be cut into the same rows.

use downhaul_ir::{Extent, Extents, Op, Value, ValueId};

use super::product::Product;
use super::{Fusion, updated};
use crate::cost::{caches, exact_bytes, fusion, guess, least, vectors};
use crate::formula::{Access, Formulas, Index, LoopKind, Nest};
use crate::nests::MOST_STACK_BYTES;

/// LLVM's time grows faster than the size of a function.
const MOST_NODES: usize = 1500;

pub struct Root<'m> {
    pub op: Op<'m>,
    pub in_place: bool,
    /// Each nest, with what it loads.
    pub nests: Vec<(Nest, Vec<Access>)>,
    /// The stored values that it loads or updates, each once.
    pub inputs: Vec<ValueId>,
}

#[derive(Clone)]
pub struct Fit {
    pub is_scalar: bool,
    /// The loops that all roots share, if each reads the others only at the current element.
    pub pointwise: Option<Extents>,
    /// The possible numbers of rows, descending, each with the work that it leaves unvectorised.
    rows: Vec<(Extent, i64)>,
    work: i64,
    /// Whether that is only a guess.
    is_open: bool,
    bytes: Extent,
    /// What the roots may take together for one row, to stay on the stack and in the cache.
    room: i64,
    /// The rows of a product that it reads. They may be longer, so that a pipeline can form.
    product_rows: Option<Extent>,
    nodes: usize,
}

impl<'m> Fusion<'m> {
    pub(super) fn root(&mut self, op: Op<'m>, in_loop: bool) -> (Root<'m>, Fit) {
        let inputs = self.stored_inputs(op);
        let (formulas, in_place) = (&mut self.formulas, self.storage.is_in_place(op));
        let nests = formulas.nests(op, in_place);
        let steps = nests.iter().map(Nest::trips).sum::<Extent>().known().unwrap_or(i64::MAX);
        let written =
            nests.iter().map(|nest| guess(nest.trips().div_floor(nest.trips_of(LoopKind::Folded))));
        let written = written.fold(0, i64::saturating_add);
        let is_open = nests.iter().any(|nest| nest.trips().is_open());
        let is_scalar = !is_open && fusion::is_better_as_scalars(written, steps, in_loop);
        let is_plain = |nest: &Nest| {
            nest.statements.len() == 1 && nest.trips_of(LoopKind::Folded) == 1 && !in_place
        };
        let copies = |nest: &Nest| if is_scalar { guess(nest.trips()) as usize } else { 1 };
        let mut products =
            inputs.iter().filter_map(|&input| self.products.of(op.module.value(input).op()?));
        let fit = Fit {
            room: caches::most_row_bytes(&self.options.target).min(MOST_STACK_BYTES),
            product_rows: products.next().map(Product::rows),
            is_scalar,
            is_open,
            pointwise: match &nests[..] {
                [nest] if is_plain(nest) => Some(nest.extents()),
                _ => None,
            },
            rows: if in_place {
                Vec::new()
            } else {
                own_rows(formulas, &nests, self.options.target.lanes())
            },
            work: nests.iter().fold(0, |sum: i64, nest| sum.saturating_add(formulas.work(nest))),
            bytes: op.results().iter().map(|result| exact_bytes(result.ty())).sum(),
            nodes: nests.iter().map(|nest| copies(nest) * formulas.nodes(nest).len()).sum(),
        };
        let loads: Vec<Vec<Access>> = nests.iter().map(|nest| formulas.loads(nest)).collect();
        (Root { op, in_place, nests: nests.into_iter().zip(loads).collect(), inputs }, fit)
    }
}

impl Root<'_> {
    /// Whether it reads `value` only at the address that it is writing.
    pub fn reads_in_step(&self, value: Value<'_>) -> bool {
        self.nests.iter().all(|(nest, loads)| {
            let mut reads = loads.iter().filter(|load| load.value == value.id);
            reads.all(|load| nest.writes().all(|write| write.address == load.address))
        })
    }

    /// Whether this root updates in place what `other` reads or writes.
    pub fn clashes_with(&self, other: &Root<'_>) -> bool {
        self.in_place
            && updated(self.op)
                .any(|value| other.inputs.contains(&value.id) || value.op() == Some(other.op))
    }
}

impl Fit {
    /// How two sets of roots fit together, before looking at what one reads of the other.
    pub fn with(&self, other: &Self) -> Self {
        let shared = |&(count, narrow): &(Extent, i64)| {
            let theirs = other.rows.iter().find(|theirs| theirs.0 == count)?;
            Some((count, narrow.saturating_add(theirs.1)))
        };
        Self {
            is_scalar: self.is_scalar && other.is_scalar,
            pointwise: self.pointwise.clone().filter(|_| self.pointwise == other.pointwise),
            rows: self.rows.iter().filter_map(shared).collect(),
            work: self.work.saturating_add(other.work),
            is_open: self.is_open || other.is_open,
            bytes: self.bytes + other.bytes,
            room: self.room,
            product_rows: self.product_rows.or(other.product_rows),
            nodes: self.nodes + other.nodes,
        }
    }

    /// Keeps the ways that allow `root` to read values of its own kernel, those that are `local`.
    pub fn reading(
        mut self,
        root: &Root<'_>,
        local: impl Fn(ValueId) -> bool,
        formulas: &mut Formulas<'_>,
    ) -> Self {
        for (nest, loads) in &root.nests {
            for load in loads.iter().filter(|load| local(load.value)) {
                self.pointwise
                    .take_if(|_| nest.writes().any(|write| write.address != load.address));
                self.rows.retain(|&(rows, _)| stays_in_row(formulas, nest, load, rows));
            }
        }
        self
    }

    pub fn is_viable(&self) -> bool {
        self.nodes <= MOST_NODES
            && (self.is_scalar || self.pointwise.is_some() || self.best_rows().is_some())
    }

    /// The most rows that leave the kernel vectorised, parallel and within the cache.
    pub fn best_rows(&self) -> Option<Extent> {
        // Open rows may be a batch of one, and an open row may be all of a long signal.
        let is_parallel = |rows: Extent| match self.row_bytes(rows) {
            Extent::Open(_)
                if rows.is_open()
                    && guess(self.row_bytes(rows)) <= fusion::SHORT_OPEN_ROW_BYTES =>
            {
                true
            }
            Extent::Open(_) => fusion::has_rows_for_threads(least(rows), i64::MAX),
            Extent::Known(_) => {
                let work = if self.is_open && !rows.is_open() { i64::MAX } else { self.work };
                fusion::has_rows_for_threads(guess(rows), work)
            }
        };
        self.rows
            .iter()
            .map(|option| option.0)
            .find(|&rows| self.allows_rows(rows) && is_parallel(rows))
    }

    fn row_bytes(&self, rows: Extent) -> Extent {
        self.bytes.div_floor(rows)
    }

    /// Whether a row of each root surely fits on the stack.
    pub fn has_room(&self, rows: Extent) -> bool {
        self.row_bytes(rows).known().is_some_and(|bytes| bytes <= self.room)
    }

    pub fn allows_rows(&self, rows: Extent) -> bool {
        let is_vectorised = |narrow: i64| rows == 1 || fusion::stays_vectorised(narrow, self.work);
        (guess(self.row_bytes(rows)) <= self.room || self.product_rows == Some(rows))
            && self.rows.iter().any(|&(count, narrow)| count == rows && is_vectorised(narrow))
    }
}

/// The numbers of rows into which a root's own nests can be cut.
fn own_rows(formulas: &mut Formulas<'_>, nests: &[Nest], lanes: i64) -> Vec<(Extent, i64)> {
    let Some(first) = nests.first() else { return Vec::new() };
    let mut cuttable = first.free_prefix();
    // A fold down the columns needs those columns inside the row.
    if first.folds().next().is_some() {
        cuttable = cuttable.min(vectors::best_loop(first, lanes, formulas).unwrap_or(cuttable));
    }
    let works: Vec<i64> = nests.iter().map(|nest| formulas.work(nest)).collect();
    let counts =
        (0..=cuttable).rev().map(|outer| first.extents()[..outer].iter().product::<Extent>());
    let options = counts.filter_map(|rows| {
        let stays =
            |nest: &Nest| nest.writes().all(|write| stays_in_row(formulas, nest, &write, rows));
        let narrow = nests
            .iter()
            .zip(&works)
            .filter(|(nest, _)| guess(nest.trips().div_floor(rows)) < fusion::FEWEST_IN_A_VECTOR);
        nests.iter().all(stays).then(|| (rows, narrow.map(|(_, work)| work).sum()))
    });
    options.collect()
}

/// Whether row i of a nest touches only the i-th of `rows` equal parts of a value.
pub fn stays_in_row(
    formulas: &mut Formulas<'_>,
    nest: &Nest,
    access: &Access,
    rows: Extent,
) -> bool {
    let size = formulas.module.value(access.value).ty().count().div_exact(rows);
    let Some((outer, size)) = nest.row_loops(rows).zip(size) else { return false };
    let counters: Vec<Index> =
        (0..outer).map(|number| Index::atom(formulas.counter(nest, number))).collect();
    let row = formulas.linearize(&counters, &nest.extents()[..outer]);
    formulas.is_in_row(&access.address, row, size)
}
