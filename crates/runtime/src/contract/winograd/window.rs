//! Recognises a 3 x 3 convolution of stride 1 among contractions.

use crate::routine::extent;
use crate::{Axis, Contraction};

/// The axes of such a convolution.
pub struct Window {
    /// The row axes outside the image.
    pub images: Vec<Axis>,
    /// The output's height and width; their `lhs` strides are also the window's.
    pub pixels: [Axis; 2],
    /// The `rhs` strides of the window's height and width.
    pub taps: [isize; 2],
    pub channels: Axis,
    pub features: usize,
}

impl Window {
    pub fn find(contraction: &Contraction) -> Option<Window> {
        /// With fewer, the transforms cost more than the products they save.
        const MIN_CHANNELS: usize = 16;
        let proper = |axes: &[Axis]| axes.iter().copied().filter(|axis| axis.size > 1).collect();
        let (mut images, mut depth): (Vec<_>, Vec<_>) =
            (proper(&contraction.rows), proper(&contraction.depth));
        let (width, height) = (images.pop()?, images.pop()?);
        let mut tap = |pixel: Axis| {
            let index = depth.iter().position(|axis| axis.size == 3 && axis.lhs == pixel.lhs)?;
            Some(depth.remove(index).rhs as isize)
        };
        let taps = [tap(height)?, tap(width)?];
        let (&[channels], features) = (&depth[..], extent(&contraction.columns)) else {
            return None;
        };
        (extent(&contraction.batch) == 1 && channels.size.min(features) >= MIN_CHANNELS)
            .then_some(Window { images, pixels: [height, width], taps, channels, features })
    }

    /// How many tiles of side `tile` there are down and across an image.
    pub fn tiles_in_image(&self, tile: usize) -> [usize; 2] {
        self.pixels.map(|axis| axis.size.div_ceil(tile))
    }

    pub fn tiles(&self, tile: usize) -> usize {
        extent(&self.images) * self.tiles_in_image(tile).iter().product::<usize>()
    }

    /// Whether transforms can load vectors of channels from the input as it is.
    pub fn has_vectors_of(&self, lanes: usize) -> bool {
        self.channels.lhs == 1 && self.channels.size.is_multiple_of(lanes)
    }
}
