//! Chooses how to look at a contraction: the order of its depth axes, which operand supplies the
//! rows, and the method. Choices rest on a rough count of cycles, and never on the thread count.

use std::cmp::Reverse;

use super::walk::{LHS, OUT, RHS, Run};
use crate::kernels::MAX_ROWS;
use crate::routine::extent;
use crate::{Axis, Contraction, Epilogue, Operand};

/// How a block is computed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// The right operand is copied into panels, which many rows then share.
    Packed,
    /// The right operand has contiguous columns and too few rows to repay a copy.
    Direct,
    /// Likewise, but it is contiguous in depth.
    Dots,
    /// The right operand arrives in panels.
    Prepacked,
}

/// A contraction as it will be computed.
pub struct Shape {
    pub axes: Contraction,
    /// Whether the operands have changed places, so that the result comes out transposed.
    pub exchanged: bool,
    pub method: Method,
    pub batches: usize,
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    /// An estimate for all batches on one core.
    pub cycles: f64,
}

/// Steps of depth this many elements apart crowd a few cache sets and outrun the prefetcher.
pub const FAR_STEP: usize = 128;

impl Shape {
    /// The cheaper of the two orientations.
    pub fn best(contraction: &Contraction, lanes: usize) -> Shape {
        /// The estimates are rough, and the given orientation suits the neighbouring kernels.
        const MARGIN: f64 = 0.85;
        let given = Shape::new(contraction.clone(), lanes);
        if !contraction.allows_right(Operand::Lhs) {
            return given;
        }
        let other = Shape::oriented(contraction, Operand::Lhs, lanes);
        if other.total_cycles() < MARGIN * given.total_cycles() { other } else { given }
    }

    /// The orientation in which `right` supplies the columns.
    pub fn oriented(contraction: &Contraction, right: Operand, lanes: usize) -> Shape {
        Shape {
            exchanged: right == Operand::Lhs,
            ..Shape::new(contraction.with_right(right), lanes)
        }
    }

    /// The orientation as given.
    pub fn new(mut axes: Contraction, lanes: usize) -> Shape {
        order_depth(&mut axes.depth);
        let [batches, rows, columns, depth] =
            [&axes.batch, &axes.rows, &axes.columns, &axes.depth].map(|list| extent(list));
        let (method, exchanged) = (Method::Packed, false);
        let mut shape =
            Shape { axes, exchanged, method, batches, rows, columns, depth, cycles: 0.0 };
        let mut least = shape.packed_cycles(lanes);
        let others = [
            (Method::Direct, shape.direct_cycles(lanes)),
            (Method::Dots, shape.dots_cycles(lanes)),
        ];
        for (method, cycles) in others {
            if let Some(cycles) = cycles.filter(|&cycles| cycles < least) {
                (shape.method, least) = (method, cycles);
            }
        }
        Shape { cycles: least * batches as f64, ..shape }
    }

    /// Two vector multiply-adds a cycle, if there are enough independent sums and the left operand
    /// is cheap to read.
    pub fn tile_cycles(&self, lanes: usize) -> f64 {
        let sums = self.rows.min(MAX_ROWS) * self.columns.div_ceil(lanes);
        let stalled = (8.0 / sums as f64).max(1.0);
        let products = (self.rows.max(2) * self.columns.div_ceil(lanes)) as f64 * 0.5 * stalled;
        let far_apart = Run::of(&self.axes.depth, LHS).stride.unsigned_abs() >= FAR_STEP;
        (products + if far_apart { self.rows as f64 * 0.5 } else { 0.0 }) * self.depth as f64
    }

    fn packed_cycles(&self, lanes: usize) -> f64 {
        let (columns, depth) = (Run::of(&self.axes.columns, RHS), Run::of(&self.axes.depth, RHS));
        let per_vector = if columns.is_contiguous() || columns.has_stretches_of(4 * lanes) {
            2.0
        } else if depth.has_stretches_of(4) {
            0.5 * lanes as f64
        } else {
            1.25 * lanes as f64
        };
        self.tile_cycles(lanes) + (self.columns.div_ceil(lanes) * self.depth) as f64 * per_vector
    }

    fn direct_cycles(&self, lanes: usize) -> Option<f64> {
        /// Beyond this many rows packing is faster (`skinny` benchmarks).
        const ROWS: usize = 2 * MAX_ROWS;
        /// If the operand is nearly a panel already, packing only aligns it (`gradient` ones).
        const ROWS_IF_NARROW: usize = 8 * MAX_ROWS;
        let depth = Run::of(&self.axes.depth, RHS);
        let rows = if depth.stride.unsigned_abs() <= 64 { ROWS_IF_NARROW } else { ROWS };
        let columns = Run::of(&self.axes.columns, RHS);
        ((columns.is_contiguous() || columns.has_stretches_of(2 * lanes))
            && depth.whole
            && self.rows <= rows)
            .then(|| self.tile_cycles(lanes))
    }

    fn dots_cycles(&self, lanes: usize) -> Option<f64> {
        const ROWS: usize = 16;
        const SUM_CYCLES: f64 = 4.0;
        if !Run::of(&self.axes.depth, RHS).is_contiguous() || self.rows > ROWS {
            return None;
        }
        let gathered = if Run::of(&self.axes.depth, LHS).is_contiguous() { 0 } else { self.depth };
        let per_dot = self.depth.div_ceil(lanes) as f64 * 0.6 + SUM_CYCLES;
        Some(
            self.rows as f64
                * (self.columns.next_multiple_of(4) as f64 * per_dot + gathered as f64),
        )
    }

    /// With the cost of moving results that the kernels cannot store in place.
    pub fn total_cycles(&self) -> f64 {
        let columns = Run::of(&self.axes.columns, OUT);
        let per_element = match self.axes.epilogue {
            Epilogue::None if columns.is_contiguous() => 0.0,
            Epilogue::None if columns.has_stretches_of(8) => 0.25,
            Epilogue::Tiles | Epilogue::Rows if !self.exchanged => 0.0,
            _ => 1.5,
        };
        self.cycles + (self.batches * self.rows * self.columns) as f64 * per_element
    }
}

/// Puts the axes that are densest in memory innermost. The left operand is read in place, so it
/// decides, unless that would spoil a right operand that is contiguous in depth.
fn order_depth(depth: &mut Vec<Axis>) {
    depth.retain(|axis| axis.size > 1);
    depth.sort_by_key(|axis| Reverse(axis.rhs.unsigned_abs()));
    if !Run::of(depth, RHS).has_stretches_of(8) {
        depth.sort_by_key(|axis| Reverse(axis.lhs.unsigned_abs()));
    }
}

impl Contraction {
    /// Whether `operand` may supply the columns.
    pub(crate) fn allows_right(&self, operand: Operand) -> bool {
        /// A callback gets all columns of an exchanged product at once, as one block of rows.
        const MAX_CALLBACK_COLUMNS: usize = 64;
        operand == Operand::Rhs
            || self.epilogue == Epilogue::None
            || extent(&self.columns) <= MAX_CALLBACK_COLUMNS
    }

    /// The same sums with `operand` on the right.
    pub(super) fn with_right(&self, operand: Operand) -> Contraction {
        let swap = |axes: &[Axis]| {
            axes.iter().map(|&axis| Axis { lhs: axis.rhs, rhs: axis.lhs, ..axis }).collect()
        };
        match operand {
            Operand::Rhs => self.clone(),
            Operand::Lhs => Contraction {
                batch: swap(&self.batch),
                rows: swap(&self.columns),
                columns: swap(&self.rows),
                depth: swap(&self.depth),
                lhs_offset: self.rhs_offset,
                rhs_offset: self.lhs_offset,
                ..*self
            },
        }
    }
}
