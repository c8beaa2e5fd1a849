//! How to look at a contraction as a matrix product: the order of its depth axes, which operand
//! supplies the rows, and the method. [`cost`](super::cost) has the estimates that choose.

use std::cmp::Reverse;

use super::blocking::Core;
use super::cost::MARGIN;
use super::walk::{RHS, Run};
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
}

impl Method {
    const ALL: [Method; 3] = [Method::Packed, Method::Direct, Method::Dots];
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
    pub core: Core,
    /// An estimate for all batches on that core.
    pub cycles: f64,
}

impl Shape {
    /// The cheaper of the two orientations. The given one suits the neighbouring kernels.
    pub fn best(contraction: &Contraction, core: Core) -> Shape {
        let given = Shape::new(contraction.clone(), core);
        if !contraction.allows_right(Operand::Lhs) {
            return given;
        }
        let other = Shape::oriented(contraction, Operand::Lhs, core);
        if other.delivered_cycles() < MARGIN * given.delivered_cycles() { other } else { given }
    }

    /// The orientation in which `right` supplies the columns.
    pub fn oriented(contraction: &Contraction, right: Operand, core: Core) -> Shape {
        let exchanged = right == Operand::Lhs;
        Shape { exchanged, ..Shape::new(contraction.with_right(right), core) }
    }

    /// The orientation as given.
    pub fn new(mut axes: Contraction, core: Core) -> Shape {
        order_depth(&mut axes.depth);
        let [batches, rows, columns, depth] =
            [&axes.batch, &axes.rows, &axes.columns, &axes.depth].map(|list| extent(list));
        let (method, exchanged, cycles) = (Method::Packed, false, 0.0);
        let shape = Shape { axes, exchanged, method, batches, rows, columns, depth, core, cycles };
        shape.by_fastest_of(&Method::ALL)
    }

    /// For computing it in [`Slab`](super::driver::Slab)s of up to so many batches and rows.
    pub fn slab(self, batches: usize, rows: usize) -> Shape {
        Shape { batches, rows, ..self }.by_fastest_of(&Method::ALL)
    }

    /// The first of `methods` must suit any operands.
    pub fn by_fastest_of(self, methods: &[Method]) -> Shape {
        let timed = methods.iter().filter_map(|&method| Some((method, self.cycles_by(method)?)));
        let fastest = timed.min_by(|one, other| one.1.total_cmp(&other.1));
        let (method, cycles) = fastest.expect("the first method suits any operands");
        Shape { method, cycles, ..self }
    }

    pub fn wants_whole_rows(&self) -> bool {
        self.axes.epilogue == Epilogue::Rows && !self.exchanged
    }

    pub fn wants_whole_columns(&self) -> bool {
        self.axes.epilogue != Epilogue::None && self.exchanged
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
