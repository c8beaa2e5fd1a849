//! Takes nests to and from the `kernel` dialect, in which they pass from stage to stage.

mod read;
mod temporaries;
mod verify;
mod write;

pub use self::read::read;
pub use self::temporaries::{MOST_STACK_BYTES, Registers, spare_bytes, spare_offsets};
pub use self::verify::verify;
pub use self::write::Writer;
use downhaul_ir::Extent;

use crate::formula::{Access, Index, Nest};

/// A nest, and how it runs. The default is scalar code on one thread.
#[derive(Default)]
pub struct Scheduled {
    pub nest: Nest,
    /// The loop that runs across lanes, with their number.
    pub vector: Option<(usize, i64)>,
    /// The loop that threads divide.
    pub shared: Option<usize>,
    /// How threads divide a nest whose updates must stay in order.
    pub owner: Option<Owner>,
    /// What to fetch into the cache on each trip.
    pub prefetches: Vec<Access>,
}

/// Each thread owns a range of a guarded coordinate, and applies the updates that land in it.
pub struct Owner {
    pub coordinate: Index,
    /// The same coordinate of the update that the nest's prefetches are for.
    pub ahead: Option<Index>,
}

/// The columns of a tile start at multiples of this.
pub const TILE_ALIGNMENT: i64 = 16;

/// So many neighbouring loads of lanes that lie far apart are transposed in registers.
pub const TRANSPOSED_TOGETHER: i64 = 4;

impl From<Nest> for Scheduled {
    fn from(nest: Nest) -> Self {
        Self { nest, ..Self::default() }
    }
}

impl Scheduled {
    /// How far a loop's counter advances on each trip.
    pub fn step(&self, number: usize) -> i64 {
        self.vector.filter(|vector| vector.0 == number).map_or(1, |vector| vector.1)
    }

    pub fn trips(&self, number: usize) -> Extent {
        self.nest.loops[number].extent.div_ceil(self.step(number))
    }

    /// The bound of the coordinate that threads own ranges of.
    pub fn owned_extent(&self) -> Option<Extent> {
        let owned = &self.owner.as_ref()?.coordinate;
        self.nest.guards.iter().find(|guard| guard.coordinate == *owned).map(|guard| guard.bound)
    }
}
