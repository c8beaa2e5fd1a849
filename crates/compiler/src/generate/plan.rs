//! Decides the loops of a kernel: which nests merge, in what order their loops run, and which one
//! is vectorised how wide.

use downhaul_dialects::downhaul::{IN_PLACE, Kernel, Role, STAGE};
use downhaul_ir::ValueId;
use foldhash::{HashMap, HashSet};

use super::blocks::Blocks;
use super::owners::Owners;
use crate::Options;
use crate::cost::{CACHE_LINE, element_bytes};
use crate::formula::{Access, Formulas, Index, LoopKind, Nest, Statement, Term};

/// The columns of a tile start at multiples of this.
const TILE_ALIGNMENT: i64 = 16;

/// The lines of this many rows stay in L1, and their pages in the TLB.
const TRANSPOSE_BLOCK: i64 = 32;

/// A loop of this many trips shares out evenly among threads.
const ENOUGH_TRIPS: i64 = 32;
/// Beside this many elements, a division to find their place costs nothing.
const LONG_STRETCH: i64 = 512;

pub struct Scheduled {
    pub nest: Nest,
    /// The loop that runs across lanes, with their number.
    pub vector: Option<(usize, i64)>,
    /// What to fetch into the cache on each trip.
    pub prefetches: Vec<Access>,
    pub owners: Option<Owners>,
    pub blocks: Option<Blocks>,
}

pub struct Plan {
    pub nests: Vec<Scheduled>,
    /// The stages whose loads may take a stored value straight from its register.
    pub forwarded: HashSet<ValueId>,
    /// The stages that something has to load from memory.
    pub reloaded: HashSet<ValueId>,
}

impl Plan {
    pub fn new<'m>(
        kernel: Kernel<'m>,
        calls: f64,
        formulas: &mut Formulas<'m>,
        options: &Options,
    ) -> Self {
        let stages = kernel.body().entry().ops().filter(|op| op.attr(STAGE).is_some());
        let mut nests: Vec<Nest> =
            stages.flat_map(|op| formulas.nests(op, op.attr(IN_PLACE).is_some())).collect();
        if let Some(rows) = kernel.rows() {
            let cut = |nest| formulas.within_row(nest, rows).expect("fusion chose rows that fit");
            nests = nests.iter().map(cut).collect();
        }
        nests = match kernel.role() {
            Role::Scalar => nests.iter().flat_map(|nest| formulas.unroll(nest)).collect(),
            _ => merge(nests, formulas),
        };
        let (forwarded, reloaded) = forwarding(&nests, formulas);
        let runs = calls * kernel.rows().unwrap_or(1) as f64;
        let schedule = |nest| match kernel.role() {
            Role::TileEpilogue => {
                let lanes = lanes(&nest, formulas, options) * interleaving(&nest, runs, formulas);
                vec![Scheduled::new(nest, Some((0, lanes.min(TILE_ALIGNMENT))))]
            }
            _ => schedule(nest, runs, formulas, options),
        };
        let mut nests: Vec<Scheduled> = nests.into_iter().flat_map(schedule).collect();
        if let ([only], None) = (&mut nests[..], kernel.rows()) {
            only.owners = Owners::of(only, formulas);
        }
        nests.iter_mut().for_each(|nest| nest.blocks = Blocks::of(nest, formulas));
        super::prefetch::plan(kernel, &mut nests, formulas);
        Self { nests, forwarded, reloaded }
    }
}

impl Scheduled {
    fn new(nest: Nest, vector: Option<(usize, i64)>) -> Self {
        Self { nest, vector, prefetches: Vec::new(), owners: None, blocks: None }
    }

    /// How far a loop's counter advances on each trip.
    pub fn step(&self, number: usize) -> i64 {
        self.vector.filter(|vector| vector.0 == number).map_or(1, |vector| vector.1)
    }

    pub fn trips(&self, number: usize) -> i64 {
        (self.nest.loops[number].extent - 1) / self.step(number) + 1
    }

    /// The loop to share among threads, and into how many parts at most: the outermost loop that is
    /// long enough, or else the longest. The threads of a scatter may each take some of every
    /// row, if that is long enough to keep their prefetchers off each other's lines.
    pub fn shared_loop(&self) -> Option<(usize, i64)> {
        const SCATTERED_COLUMNS: i64 = 1024;
        let outer =
            (0..self.nest.free_prefix()).rev().max_by_key(|&it| self.trips(it).min(ENOUGH_TRIPS));
        let columns =
            self.vector.map(|it| it.0).filter(|&it| self.nest.loops[it].kind == LoopKind::Free);
        let columns = columns.map(|it| (it, self.nest.loops[it].extent / SCATTERED_COLUMNS));
        outer.map(|number| (number, self.trips(number))).or(columns.filter(|it| it.1 > 1))
    }

    /// The guards that a nest of one store is under.
    pub fn guards(&self) -> &[(Index, i64)] {
        match &self.nest.statements[..] {
            [Statement::Store(store)] => &store.guards,
            _ => &[],
        }
    }
}

/// Moves each nest up into an earlier one with the same loops, if it needs from that one only the
/// element just computed.
fn merge(nests: Vec<Nest>, formulas: &Formulas<'_>) -> Vec<Nest> {
    let writes = count_writes(&nests);
    let mut merged: Vec<Nest> = Vec::new();
    // The last nest that writes each value.
    let mut writers: HashMap<ValueId, usize> = HashMap::default();
    for nest in nests {
        let loads = formulas.loads(&nest);
        let earliest = loads.iter().filter_map(|load| writers.get(&load.value)).copied().max();
        let accepts = |&position: &usize| {
            let (host, folds) = (&merged[position], |it: &Nest| it.folds().next().is_some());
            let mut from_host =
                loads.iter().filter(|load| writers.get(&load.value) == Some(&position));
            host.extents() == nest.extents()
                && !(host.overlays || nest.overlays)
                && (host.loops == nest.loops || folds(host) != folds(&nest))
                && from_host.all(|load| writes[&load.value] == 1 && host.stores_at(load))
        };
        let position =
            (earliest.unwrap_or(0)..merged.len()).rev().find(accepts).unwrap_or(merged.len());
        for write in nest.writes() {
            writers
                .entry(write.value)
                .and_modify(|last| *last = position.max(*last))
                .or_insert(position);
        }
        match merged.get_mut(position) {
            Some(host) if host.folds().next().is_some() => host.statements.extend(nest.statements),
            Some(host) => {
                host.loops = nest.loops;
                host.statements.extend(nest.statements);
            }
            None => merged.push(nest),
        }
    }
    merged
}

fn count_writes(nests: &[Nest]) -> HashMap<ValueId, usize> {
    let mut counts = HashMap::default();
    nests
        .iter()
        .flat_map(Nest::writes)
        .for_each(|write| *counts.entry(write.value).or_default() += 1);
    counts
}

/// A register can stand for an element if nothing else may write that element: either one
/// statement writes the whole stage, or every statement that does writes one known element.
fn forwarding(nests: &[Nest], formulas: &Formulas<'_>) -> (HashSet<ValueId>, HashSet<ValueId>) {
    let counts = count_writes(nests);
    let mut forwarded: HashSet<ValueId> = counts.keys().copied().collect();
    let mut in_registers = HashSet::default();
    for nest in nests {
        let is_guarded = nest.stores().any(|store| !store.guards.is_empty());
        let is_single = nest.free_prefix() == 0 && nest.folds().all(|fold| !fold.is_scan);
        for write in nest.writes() {
            let is_known = write
                .address
                .terms()
                .all(|(atom, _)| matches!(formulas.term(atom), Term::Variable { .. }));
            let is_one_element = is_single
                && is_known
                && nest.trips_of(LoopKind::Ordered) == 1
                && (nest.loops.is_empty() || !nest.stores_at(&write));
            if is_guarded || !(is_one_element || (counts[&write.value] == 1 && is_known)) {
                forwarded.remove(&write.value);
            }
            in_registers.extend(is_one_element.then_some(write));
        }
    }
    let loads = nests
        .iter()
        .flat_map(|nest| formulas.loads(nest).into_iter().map(move |load| (nest, load)));
    let reloaded = loads.filter(|(nest, load)| {
        !(forwarded.contains(&load.value) && (nest.stores_at(load) || in_registers.contains(load)))
    });
    let reloaded = reloaded.map(|(_, load)| load.value).collect();
    (forwarded, reloaded)
}

/// For a nest that is expected to run `runs` times. A transpose may leave a second for its edge.
fn schedule(
    nest: Nest,
    runs: f64,
    formulas: &mut Formulas<'_>,
    options: &Options,
) -> Vec<Scheduled> {
    let mut nest = formulas.normalize(nest);
    let native = lanes(&nest, formulas, options);
    let Some(mut chosen) = formulas.vector_loop(&nest, native) else {
        return vec![Scheduled::new(nest, None)];
    };
    let (mut width, mut edge) = (native * interleaving(&nest, runs, formulas), Vec::new());
    let blocked = transposed_loop(&nest, chosen, formulas);
    if let Some(number) = blocked {
        let extent = nest.loops[number].extent;
        let whole = extent - extent % TRANSPOSE_BLOCK;
        if whole < extent {
            edge =
                schedule(formulas.restrict(&nest, number, whole..extent), runs, formulas, options);
        }
        nest = formulas.restrict(&nest, number, 0..whole);
        nest = formulas.split(&nest, number, TRANSPOSE_BLOCK);
        // Whole cache lines are written at once.
        (chosen, width) = (
            chosen + usize::from(chosen > number),
            native * CACHE_LINE / options.target.vector_bytes(),
        );
    }
    // The vector loop goes last among those of its kind, but for the block of a transpose.
    let mut order: Vec<usize> = (0..nest.loops.len()).collect();
    let is_folded = |number: usize| nest.loops[number].kind == LoopKind::Folded;
    order.sort_by_key(|&it| {
        (is_folded(it), Some(it) == blocked.map(|outer| outer + 1), it == chosen)
    });
    let mut position = order.iter().position(|&it| it == chosen).unwrap_or(chosen);
    let lanes = width.min((nest.loops[chosen].extent as u64).next_power_of_two() as i64);
    let mut nest = formulas.reorder(&nest, &order);
    // Threads share one loop. Short outer ones join, so that each thread gets long stretches.
    while position >= 2
        && nest.free_prefix() >= 2
        && nest.loops[0].extent < ENOUGH_TRIPS
        && nest.trips() / nest.loops[0].extent / nest.loops[1].extent >= LONG_STRETCH
    {
        (nest, position) = (formulas.join_outermost(&nest), position - 1);
    }
    edge.push(Scheduled::new(nest, Some((position, lanes))));
    edge
}

/// A loop along which some access is contiguous that jumps far along the vector loop. Running a
/// block of it innermost uses each cache line fully.
fn transposed_loop(nest: &Nest, vector: usize, formulas: &Formulas<'_>) -> Option<usize> {
    const FAR: i64 = 16;
    if nest.free_prefix() < nest.loops.len() {
        return None;
    }
    let mut accesses = formulas.loads(nest).into_iter().chain(nest.writes());
    accesses.find_map(|access| {
        formulas.stride(&access.address, vector).filter(|stride| stride.abs() >= FAR)?;
        let number =
            (0..nest.loops.len()).find(|&it| formulas.stride(&access.address, it) == Some(1))?;
        (nest.loops[number].extent >= 2 * TRANSPOSE_BLOCK).then_some(number)
    })
}

/// The lanes of one register, for the widest element that the nest moves.
fn lanes(nest: &Nest, formulas: &Formulas<'_>, options: &Options) -> i64 {
    let accesses =
        formulas.loads(nest).into_iter().filter(|load| load.address.as_constant().is_none());
    let sizes =
        accesses.chain(nest.writes()).map(|it| element_bytes(formulas.module.value(it.value).ty()));
    options.target.lanes() * 4 / sizes.max().unwrap_or(4).max(4)
}

/// How many registers' worth to process at once. A sum of floats, or a long chain of dependent ops,
/// is bound by latency unless there are several side by side. Each costs compile time, though.
fn interleaving(nest: &Nest, runs: f64, formulas: &Formulas<'_>) -> i64 {
    const HOT_WORK: f64 = 5e5;
    const VERY_HOT_WORK: f64 = 1e8;
    const LONG_CHAIN: i64 = 24;
    let work = formulas.work(nest);
    let folds_floats =
        nest.folds().flat_map(|fold| &fold.next).any(|&it| formulas.ty(it).is_float());
    // A short body that runs on data in cache would spend half its time counting.
    let is_long_row = nest.loops.len() == 1 && (256..=8192).contains(&nest.trips());
    match work / nest.trips() {
        _ if work as f64 * runs < HOT_WORK => 1,
        0..=8 if folds_floats && nest.trips() >= 256 => 4,
        0..=32 if folds_floats => 2,
        0..=8 if is_long_row => 4,
        _ if formulas.longest_chain(nest) < LONG_CHAIN => 1,
        _ if work as f64 * runs < VERY_HOT_WORK => 2,
        _ => 4,
    }
}
