//! Which loop of a nest should run across the lanes of a vector, and on how many registers at once.

use downhaul_target::Target;

use super::caches::side_by_side;
use super::{CACHE_LINE, STRIP_LINES, element_bytes, guess, of_element};
use crate::formula::{Formula, Formulas, Index, Loop, LoopKind, Nest, Node, ON_TRIP};

/// What finishing a fold across lanes costs, in the time of one vector op.
const HORIZONTAL_COST: f64 = 8.0;

/// Up to this stride, moving everything in between and shuffling beats an access for each lane.
pub const MOST_SHUFFLED_STRIDE: i64 = 4;

/// How much of a vector an open loop is taken to use.
const OPEN_SHARE: f64 = 0.75;

/// The work from which twice the code, and four times, repays compiling it.
const HOT_WORK: f64 = 5e5;
const VERY_HOT_WORK: f64 = 1e8;

/// How much a nest matters to its program.
#[derive(Clone, Copy)]
pub struct Warmth {
    /// How often it is expected to run.
    pub runs: f64,
    pub program_work: f64,
    /// Whether its kernel is not worth optimising.
    pub is_cold: bool,
}

impl Warmth {
    /// A nest that is a large part of a small program is what its user waits for, however little
    /// that is, unless the call itself takes longer.
    fn repays(self, work: i64) -> bool {
        const WORK_OF_A_CALL: f64 = 1e4;
        work as f64 * self.runs >= (self.program_work / 4.0).clamp(WORK_OF_A_CALL, HOT_WORK)
    }
}

/// The loop whose vectorisation is estimated to be fastest, if any beats scalar code.
pub fn best_loop(nest: &Nest, lanes: i64, formulas: &Formulas<'_>) -> Option<usize> {
    let (nodes, innermost) = (formulas.nodes(nest), nest.loops.len().checked_sub(1)?);
    let all_commute = nest.folds().all(|fold| formulas.commutative(fold).is_some());
    let guarded = nest
        .guards
        .iter()
        .fold(0, |all, guard| all | formulas.index_dependencies(&guard.coordinate));
    let mut best = (trip_cost(nest, &nodes, innermost, 1, formulas), None);
    for (number, each) in nest.loops.iter().enumerate().rev() {
        let finish = match each.kind {
            LoopKind::Free if guarded >> number & 1 == 0 => 0.0,
            LoopKind::Folded if all_commute => {
                let trips = nest.trips_of(each.kind);
                HORIZONTAL_COST
                    / trips.known().unwrap_or_else(|| guess(trips).max(4 * lanes)) as f64
            }
            _ => continue,
        };
        // An open loop may be short, and does its last few trips one by one.
        let extent = each.extent.known().unwrap_or(lanes);
        let used = extent as f64 / (extent as u64).div_ceil(lanes as u64) as f64;
        let used = if each.extent.is_open() { used * OPEN_SHARE } else { used };
        let cost = trip_cost(nest, &nodes, number, lanes.min(extent), formulas) / used + finish;
        if cost < best.0 {
            best = (cost, Some(number));
        }
    }
    best.1
}

/// The cost of running the statements once, with `lanes` trips of loop `number` at a time.
fn trip_cost(
    nest: &Nest,
    nodes: &[Node],
    number: usize,
    lanes: i64,
    formulas: &Formulas<'_>,
) -> f64 {
    // A lane on its own is inserted from memory, but extracted and then stored.
    let access = |address: &Index, per_lane: f64| match formulas.stride(address, number) {
        Some(0 | 1) => 1.0,
        _ if lanes == 1 => 1.0,
        Some(-1..=MOST_SHUFFLED_STRIDE) => lanes as f64 / 2.0,
        _ => lanes as f64 * per_lane,
    };
    let varies = |node: &&Node| formulas.dependencies(**node) & (1 << number | ON_TRIP) != 0;
    let computed = nodes.iter().filter(varies).map(|&node| match formulas.formula(node) {
        Formula::Load(_, address) | Formula::Current(_, address) => access(address, 1.5),
        Formula::Apply(op, _) => of_element(formulas.module.op(*op)) as f64,
        Formula::Quotient(..) | Formula::Remainder(..) => 4.0,
        _ => 0.5,
    });
    let folded = guess(nest.trips_of(LoopKind::Folded)) as f64;
    let finished = nest
        .folds()
        .map(|fold| access(&fold.address, 2.5) / if fold.is_scan { 1.0 } else { folded });
    computed.chain(nest.stores().map(|store| access(&store.address, 2.5))).chain(finished).sum()
}

/// The lanes of one register, for the widest element that the nest moves.
pub fn lanes(nest: &Nest, formulas: &Formulas<'_>, target: &Target) -> i64 {
    let loads =
        formulas.loads(nest).into_iter().filter(|load| load.address.as_constant().is_none());
    let sizes = loads
        .chain(nest.writes())
        .map(|access| element_bytes(formulas.module.value(access.value).ty()));
    target.vector_bytes() / sizes.max().unwrap_or(4).max(4)
}

/// How many registers' worth to process at once. A sum of floats, or a long chain of dependent ops,
/// is bound by latency unless there are several side by side. Each costs compile time, though, and
/// accumulators that no longer fit the registers would go through memory on every trip.
pub fn interleaving(
    nest: &Nest,
    along: usize,
    warmth: Warmth,
    formulas: &Formulas<'_>,
    target: &Target,
) -> i64 {
    /// A processor overlaps shorter chains by itself, from one trip to the next.
    const LONG_CHAIN: i64 = 24;
    /// The runs that users wait for are so many times as long as a typical one.
    const LONG_RUN: i64 = 16;
    let (work, trips) = (formulas.work(nest), guess(nest.trips()));
    let accumulators = Vec::from_iter(nest.folds().flat_map(|fold| &fold.next));
    let folds_floats = accumulators.iter().any(|&&next| formulas.ty(next).is_float());
    // A short body that runs on data in L1 would spend half its time counting.
    let is_long_row = nest.loops.len() == 1 && (256..=target.caches.l1 / 4).contains(&trips);
    let Loop { extent, kind } = nest.loops[along];
    let columns = if kind == LoopKind::Free && !warmth.is_cold {
        guess(extent) / lanes(nest, formulas, target)
    } else {
        1
    };
    let strip = || {
        let wide = strip_lines(nest, formulas) * CACHE_LINE / target.vector_bytes();
        wide.min(1 << columns.max(1).ilog2())
    };
    let wanted = match work / trips {
        _ if !warmth.repays(if nest.trips().is_open() {
            work.saturating_mul(LONG_RUN)
        } else {
            work
        }) =>
        {
            1
        }
        0..=8 if folds_floats && trips >= 256 => strip().max(4),
        0..=32 if folds_floats => 2,
        0..=8 if is_long_row => 4,
        _ if formulas.longest_chain(nest) < LONG_CHAIN => 1,
        _ if (work as f64 * warmth.runs) < VERY_HOT_WORK => 2,
        _ => 4,
    };
    let room = (target.registers() * 3 / 4 / accumulators.len().max(1) as i64).max(1);
    wanted.min(1 << room.ilog2())
}

/// How many cache lines of each row a fold down the columns should take. Rows that crowd a few sets
/// of the cache must spread over more. A long fold reads a line too many unless it is aligned, but
/// a short one finds that line again, and memory serves it best if its rows advance together.
fn strip_lines(nest: &Nest, formulas: &Formulas<'_>) -> i64 {
    const ROWS_IN_FLIGHT: i64 = 16;
    const SHORT_FOLD: i64 = 64;
    if side_by_side(nest, nest.loops.len() - 1, ROWS_IN_FLIGHT, formulas) < ROWS_IN_FLIGHT {
        4 * STRIP_LINES
    } else if guess(nest.trips_of(LoopKind::Folded)) > SHORT_FOLD {
        STRIP_LINES
    } else {
        1
    }
}
