//! Products with a right operand in panels, which many calls share: a model's weights, packed
//! when it is compiled, or an operand that a loop does not change.
//!
//! [`layout`] knows the sizes of the parts of a panel, [`write`] and [`packer`] fill them, and
//! [`plan`] divides a product into the blocks that [`sweeps`] computes. [`signal`] takes over
//! convolutions along one axis.

mod layout;
mod packer;
mod plan;
mod signal;
mod sweeps;
#[cfg(test)]
mod tests;
mod write;

pub use self::layout::PanelLayout;
pub use self::packer::Packer;
pub use self::plan::PanelProduct;
pub use self::signal::{Signal, SignalProduct};
pub use self::write::{Entries, Matrix};
use super::blocking::Core;
use super::cost::Route;
use super::shape::Shape;
use super::walk::{LHS, Run};
use crate::routine::{Verdict, extent, require};
use crate::{Axis, Blocks, Contraction, Element, Operand, Prepacked, Storage, Target};

impl Prepacked {
    /// The same contraction with `operand` packed ahead, if that makes each call faster.
    pub fn if_faster(
        contraction: &Contraction,
        operand: Operand,
        target: Target,
    ) -> Option<Prepacked> {
        /// The most memory that a second copy of an operand may take.
        const MOST_BYTES: usize = 32 << 20;
        if contraction.element == Element::Bf16Pair || !contraction.allows_right(operand) {
            return None;
        }
        let core = Core::of(target, contraction.element);
        let panels = Shape::oriented(contraction, operand, core).in_panels();
        let prepacked =
            Prepacked { contraction: contraction.clone(), operand, storage: Storage::Plain };
        let bytes = prepacked.bytes();
        // The estimate holds for panels of whole vectors, and rows that are no windows.
        let is_plain = panels.columns >= core.lanes && Run::of(&panels.axes.depth, LHS).whole;
        let pays = || Route::fastest(contraction, core).loses_to(&panels, bytes);
        (is_plain && bytes <= MOST_BYTES && pays()).then_some(prepacked)
    }

    /// The size of the panels, in elements as large as the sums.
    pub fn elements(&self) -> usize {
        self.bytes() / self.contraction.element.bytes()
    }

    fn bytes(&self) -> usize {
        let axes = self.contraction.with_right(self.operand);
        extent(&distinct_batches(&axes)) * self.layout().bytes()
    }

    fn layout(&self) -> PanelLayout {
        let axes = self.contraction.with_right(self.operand);
        let [depth, columns] = [&axes.depth, &axes.columns].map(|axes| extent(axes));
        PanelLayout { element: axes.element, storage: self.storage, depth, columns }
    }

    pub(crate) fn validate(&self) -> Verdict {
        let Contraction { element, batch, depth, .. } = &self.contraction;
        let suits = match self.storage {
            Storage::Plain => *element != Element::ScaledI8,
            Storage::F16 | Storage::Bf16 => *element == Element::F32,
            Storage::Blocks(Blocks { bits, length, .. }) => {
                let unit = if *element == Element::F32 { 8 } else { Blocks::GROUP };
                let has_length =
                    length.is_power_of_two() && (unit..=Blocks::LONGEST).contains(&length);
                require(matches!(bits, 4 | 8) && has_length, "there are no such blocks")?;
                require(
                    extent(depth).is_multiple_of(unit),
                    "its depth ends within a word or a group",
                )?;
                matches!(element, Element::F32 | Element::ScaledI8)
            }
        };
        require(suits, "its panels do not suit its elements")?;
        let has_words = |axis: &Axis| axis.lhs == 1 && axis.size.is_multiple_of(4);
        let is_readable = match element {
            Element::U8 | Element::I8 => depth.last().is_some_and(has_words),
            Element::ScaledI8 => batch.is_empty() && Run::of(depth, LHS).is_contiguous(),
            _ => return Ok(()),
        };
        require(is_readable && self.operand == Operand::Rhs, "its rows are not contiguous bytes")
    }
}

/// The batch axes along which the right operand changes.
fn distinct_batches(axes: &Contraction) -> Vec<Axis> {
    axes.batch.iter().copied().filter(|axis| axis.rhs != 0).collect()
}
