//! Loads neighbouring elements of each lane together, and transposes them in registers.
//!
//! Lanes that lie far apart take a load and an insertion each. But if a nest also loads the three
//! elements that follow, one load for each lane and eight shuffles serve all four.

use downhaul_dialects::vector;
use downhaul_ir::{Builder, Extent, ValueId};

use super::scalar::{self, storage_type, with_lanes};
use super::values::Emitter;
use crate::formula::{Access, Formula, Index};
use crate::nests::TRANSPOSED_TOGETHER as RUN;

impl Emitter<'_, '_, '_> {
    /// For lanes that are `stride` apart. Nothing is read that the nest would not read anyway.
    pub(super) fn load_with_neighbours(
        &mut self,
        source: ValueId,
        address: &Index,
        stride: Extent,
        lanes: i64,
    ) -> Option<ValueId> {
        let is_loaded = |offset: &i64| {
            self.argument_loads
                .contains(&Access { value: source, address: address.clone() + *offset })
        };
        let own = (1..).map(|back| -back).take_while(is_loaded).count() as i64 % RUN;
        if !(-own..RUN - own).all(|offset| is_loaded(&offset)) {
            return None;
        }
        let (first, memory) = (address.clone() - own, self.memory[&source]);
        let element = self.formulas.module.value(source).ty().element();
        let mut runs = Vec::from_iter((0..lanes).map(|lane| {
            let at = self.locate(memory, &(first.clone() + stride * lane));
            vector::Load::build(
                self.b,
                memory.memref,
                &[at],
                with_lanes(storage_type(element), RUN),
            )
        }));
        runs.resize(runs.len().next_power_of_two().max(RUN as usize), runs[0]);
        let columns = transpose(self.b, &runs).map(|mut column| {
            if runs.len() as i64 > lanes {
                column = vector::Shuffle::build(self.b, column, column, &Vec::from_iter(0..lanes));
            }
            scalar::from_storage(self.b, column, element)
        });
        for (&column, offset) in columns.iter().zip(0..) {
            let load = self.formulas.node(Formula::Load(source, first.clone() + offset));
            self.remember(load, lanes, column);
        }
        Some(columns[own as usize])
    }
}

/// Element `k` of every run, for each `k`. No shuffle crosses from one group of four lanes to
/// another, so each is a single cheap instruction.
fn transpose(b: &mut Builder<'_>, runs: &[ValueId]) -> [ValueId; 4] {
    let rows = [0, 1, 2, 3]
        .map(|row| concatenate(b, &Vec::from_iter(runs[row..].iter().copied().step_by(4))));
    let lanes = runs.len() as i64;
    let mut mix = |x, y, picks: [i64; 4]| {
        let sources = (0..lanes).step_by(4).flat_map(|group| picks.map(|pick| group + pick));
        vector::Shuffle::build(b, x, y, &Vec::from_iter(sources))
    };
    let [low, high] = [0, 2].map(|at| {
        [0, 2].map(|row| mix(rows[row], rows[row + 1], [at, lanes + at, at + 1, lanes + at + 1]))
    });
    [(low, 0), (low, 2), (high, 0), (high, 2)]
        .map(|([x, y], at)| mix(x, y, [at, at + 1, lanes + at, lanes + at + 1]))
}

/// Of a number of equal vectors that is a power of two.
fn concatenate(b: &mut Builder<'_>, parts: &[ValueId]) -> ValueId {
    let &[_, _, ..] = parts else { return parts[0] };
    let (front, back) = parts.split_at(parts.len() / 2);
    let (front, back) = (concatenate(b, front), concatenate(b, back));
    vector::Shuffle::build(b, front, back, &Vec::from_iter(0..RUN * parts.len() as i64))
}
