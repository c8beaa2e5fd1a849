//! The sizes of the parts of a matrix in panels, which [`Storage`] describes.

use crate::kernels::panels::{BlockLayout, MARKED_TOGETHER};
use crate::memory::CACHE_LINE;
use crate::{Blocks, Element, Storage};

/// One matrix in panels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PanelLayout {
    pub element: Element,
    pub storage: Storage,
    pub depth: usize,
    pub columns: usize,
}

impl Storage {
    pub(crate) fn is_plain(&self) -> bool {
        *self == Storage::Plain
    }
}

impl Blocks {
    /// The steps of a row of [`Element::ScaledI8`] that share a scale.
    pub const GROUP: usize = 32;
    pub const LONGEST: usize = 256;

    pub(super) fn layout(self) -> BlockLayout {
        BlockLayout {
            length: self.length,
            header_bytes: CACHE_LINE * if self.zero.is_some() { 1 } else { 2 },
            offset: self.zero.map(|zero| -f32::from(zero)),
        }
    }
}

impl PanelLayout {
    pub fn bytes(&self) -> usize {
        self.panels() * self.panel_bytes()
    }

    /// The columns of a panel.
    pub fn width(&self) -> usize {
        CACHE_LINE / self.element.bytes()
    }

    pub fn panels(&self) -> usize {
        self.columns.div_ceil(self.width())
    }

    pub fn panel_bytes(&self) -> usize {
        let marks = if self.has_marks() {
            (self.steps() / 2).div_ceil(MARKED_TOGETHER) * size_of::<[u64; 2]>()
        } else {
            0
        };
        (self.bytes_before(self.steps()) + marks).next_multiple_of(CACHE_LINE)
    }

    /// Whether it holds plain bytes.
    pub(super) fn has_marks(&self) -> bool {
        matches!(self.element, Element::U8 | Element::I8)
    }

    /// As a kernel counts them.
    pub(super) fn steps(&self) -> usize {
        if self.has_marks() { self.depth.div_ceil(8) * 2 } else { self.depth }
    }

    /// What a panel holds for so many of its first steps.
    pub(super) fn bytes_before(&self, steps: usize) -> usize {
        match self.storage {
            Storage::Plain => steps * CACHE_LINE,
            Storage::F16 | Storage::Bf16 => steps * CACHE_LINE / 2,
            Storage::Blocks(blocks) => {
                let integers = steps * self.width() * blocks.bits as usize / 8;
                steps.div_ceil(blocks.length) * blocks.layout().header_bytes + integers
            }
        }
    }
}
