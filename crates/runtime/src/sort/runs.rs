//! Shares a sort among threads: a round that sorts pieces of the rows into runs, and one for each
//! level of merging them in pairs. With enough rows a piece is a whole row, and nothing is merged.
//!
//! Pieces are halves of halves, as in the merge sort itself. So even a comparator that is no order
//! is asked the same questions on any number of threads.

use std::ops::Range;
use std::slice;

use super::Sorter;
use super::merge::merge;
use crate::Sharing;
use crate::library::{Job, RoutinePlan};
use crate::memory::{Needs, Region};
use crate::parts::{Parts, useful_threads};

/// An element of a run: its key, and its position in its row.
type Entry<S> = (<S as Sorter>::Key, i32);

pub(super) struct Runs<S: Sorter> {
    sorter: S,
    tree: Tree,
    /// A piece's positions on their way to a run.
    order: Region<i32>,
    /// The runs of the even and of the odd levels. Each starts where its piece does.
    runs: [Region<Entry<S>>; 2],
}

/// How the rows are cut. Level 0 is a whole row, and each further one has twice the pieces.
#[derive(Clone, Copy)]
struct Tree {
    rows: usize,
    length: usize,
    keep: usize,
    deepest: u32,
    threads: usize,
}

/// The work on one level. Each of its pieces is done in `slices`, and these are claimed in groups.
struct Round {
    slices: usize,
    groups: Parts,
    cycles: f64,
    threads: usize,
}

impl Tree {
    /// The tree that the threads finish first.
    fn fastest<S: Sorter>([rows, length, keep]: [usize; 3], threads: usize) -> Tree {
        const SHORTEST_PIECE: usize = 1024;
        /// To start and end a round, and to fetch runs from other cores.
        const ROUND_CYCLES: f64 = 10_000.0;
        let rows = if keep == 0 { 0 } else { rows };
        let levels = 0..=(length / SHORTEST_PIECE).max(1).ilog2();
        let useful =
            levels.take_while(|&level| level == 0 || (1..4 * threads).contains(&(rows << level)));
        let time =
            |tree: &Tree| tree.sharing::<S>().elapsed + f64::from(tree.deepest) * ROUND_CYCLES;
        let trees = useful.map(|deepest| Tree { rows, length, keep, deepest, threads });
        trees.min_by(|one, other| time(one).total_cmp(&time(other))).expect("level 0 is useful")
    }

    fn longest(&self, level: u32) -> usize {
        self.length.div_ceil(1 << level)
    }

    /// The row and the positions of a level's piece, counting through all rows.
    fn piece(&self, level: u32, number: usize) -> (usize, Range<usize>) {
        let halve = |piece: Range<usize>, bit| {
            let middle = piece.start + piece.len() / 2;
            if number >> bit & 1 == 0 { piece.start..middle } else { middle..piece.end }
        };
        (number >> level, (0..level).rev().fold(0..self.length, halve))
    }

    fn round<S: Sorter>(&self, level: u32) -> Round {
        const GROUPS_PER_THREAD: usize = 16;
        let (pieces, length) = (self.rows << level, self.longest(level));
        let (kept, merges) = (self.keep.min(length), level < self.deepest);
        let each = if merges { kept as f64 * S::MERGE_CYCLES } else { S::cycles(length, kept) };
        let cycles = pieces as f64 * each;
        let threads = useful_threads(cycles, self.threads);
        let slices = if merges && S::IS_CONSISTENT { threads.div_ceil(pieces) } else { 1 };
        let groups = Parts::new(pieces * slices, threads * GROUPS_PER_THREAD);
        Round { slices, groups, cycles, threads }
    }

    fn sharing<S: Sorter>(&self) -> Sharing {
        let rounds = (0..=self.deepest).map(|level| self.round::<S>(level));
        let sharings =
            rounds.map(|round| Sharing::of_parts(&[round.groups], round.cycles, round.threads));
        sharings.fold(Sharing::default(), Sharing::then)
    }
}

impl<S: Sorter> Runs<S> {
    /// `sizes` are the rows, their length, and how many positions of each are kept.
    pub fn new(sizes: [usize; 3], threads: usize, needs: &mut Needs) -> Self {
        let tree = Tree::fastest::<S>(sizes, threads);
        let longest = tree.longest(tree.deepest);
        let (kept, elements) = (tree.keep.min(longest), tree.rows.saturating_mul(tree.length));
        let from_level = |level, count| if tree.deepest >= level { count } else { 0 };
        Runs {
            sorter: S::new(longest, kept, &mut needs.private),
            tree,
            order: needs.private.reserve(from_level(1, kept)),
            runs: [2, 1].map(|level| needs.shared.reserve(from_level(level, elements))),
        }
    }

    /// The first of the entries of a level's piece, and their number.
    fn run_of(&self, job: &Job, level: u32, number: usize) -> (*mut Entry<S>, usize) {
        let (row, piece) = self.tree.piece(level, number);
        let runs = self.runs[level as usize % 2].at(job.scratch.shared);
        (runs.wrapping_add(row * self.tree.length + piece.start), piece.len().min(self.tree.keep))
    }

    /// Sorts a piece of the deepest level.
    unsafe fn sort(&self, job: &Job, number: usize, scratch: *mut u8) {
        let Tree { length, keep, deepest, .. } = self.tree;
        let (row, piece) = self.tree.piece(deepest, number);
        let (start, kept) = (row * length + piece.start, piece.len().min(keep));
        // SAFETY: guaranteed by the caller; no other task has this piece.
        unsafe {
            let out = job.call.operand::<i32>(S::OUT).add(row * keep);
            let order = if deepest == 0 { out } else { self.order.at(scratch) };
            let order = slice::from_raw_parts_mut(order, kept);
            self.sorter.sort(&job.call, start, piece.len(), order, scratch);
            if deepest > 0 {
                let (run, _) = self.run_of(job, deepest, number);
                for (index, &position) in order.iter().enumerate() {
                    let key = S::key(&job.call, start + position as usize);
                    run.add(index).write((key, piece.start as i32 + position));
                }
            }
        }
    }

    /// Merges one of the `slices` of a level's piece from the runs of its halves.
    unsafe fn merge(&self, job: &Job, level: u32, slices: usize, task: usize) {
        let (number, row) = (task / slices, (task / slices) >> level);
        let (run, kept) = self.run_of(job, level, number);
        let [start, end] = [0, 1].map(|end| (task % slices + end) * kept / slices);
        let flat = |(key, position): Entry<S>| (key, row * self.tree.length + position as usize);
        // SAFETY: the last round wrote the halves' runs, and no other task has this slice.
        unsafe {
            let is_before = |one, other| S::is_before(&job.call, flat(one), flat(other));
            let [left, right] = [0, 1].map(|half| {
                let (run, kept) = self.run_of(job, level + 1, 2 * number + half);
                slice::from_raw_parts(run, kept)
            });
            let from_left = taken_from_left(left, right, start, is_before);
            let halves = [&left[from_left..], &right[start - from_left..]];
            if level == 0 {
                let out = job.call.operand::<i32>(S::OUT).add(row * self.tree.keep + start);
                let out = slice::from_raw_parts_mut(out, end - start);
                merge(halves, out, is_before, |(_, position)| position);
            } else {
                let out = slice::from_raw_parts_mut(run.add(start), end - start);
                merge(halves, out, is_before, |entry| entry);
            }
        }
    }
}

/// How many of the first `count` entries of a merge come from its left run.
fn taken_from_left<T: Copy>(
    left: &[T],
    right: &[T],
    count: usize,
    is_before: impl Fn(T, T) -> bool,
) -> usize {
    let (mut least, mut most) = (count.saturating_sub(right.len()), count.min(left.len()));
    while least < most {
        let middle = least.midpoint(most);
        match is_before(right[count - middle - 1], left[middle]) {
            true => most = middle,
            false => least = middle + 1,
        }
    }
    least
}

impl<S: Sorter> RoutinePlan for Runs<S> {
    unsafe fn run(&self, job: &Job) {
        for level in (0..=self.tree.deepest).rev() {
            let Round { slices, groups, threads, .. } = self.tree.round::<S>(level);
            job.pool.run(groups.count, threads, |claims| {
                let scratch = job.scratch.private(claims.thread);
                for task in claims.flat_map(|group| groups.get(group)) {
                    // SAFETY: guaranteed by the caller; each task is claimed once.
                    unsafe {
                        match level == self.tree.deepest {
                            true => self.sort(job, task, scratch),
                            false => self.merge(job, level, slices, task),
                        }
                    }
                }
            });
        }
    }

    fn sharing(&self) -> Sharing {
        self.tree.sharing::<S>()
    }
}
