//! Whether a convolution is quicker with an image's channels innermost in memory, or its pixels.
//!
//! The rates are for the matrix library, and fit layers of 3 to 256 channels on AVX2.

use downhaul_target::Target;

/// A vector of products, of which the library starts two in a cycle.
const PRODUCTS: f64 = 0.5;
/// The least that one step of a sum takes, however few features share it.
const STEP: f64 = 1.0;
/// Without sums across channels, both factors of each vector are loaded, and each pixel is a call.
const DEPTHWISE_PRODUCTS: f64 = 2.0;
const DEPTHWISE_PIXEL: f64 = 30.0;
/// What Winograd's method leaves of the time. It needs vectors of channels.
const WINOGRAD_SHARE: f64 = 0.5;
/// Copying a vector of neighbouring pixels into a panel.
const PACKING_VECTOR: f64 = 4.0;
/// Copying one element on its own.
const PACKING_ELEMENT: f64 = 1.25;
const TRANSPOSING_ELEMENT: f64 = 1.0;

#[derive(Clone, Copy)]
pub struct Convolution {
    /// Of all images of the result.
    pub pixels: i64,
    /// How many pixels of a row of the result read neighbours in memory.
    pub run: i64,
    pub groups: i64,
    /// The inputs and the outputs of each group.
    pub channels: i64,
    pub features: i64,
    /// The elements of a window.
    pub taps: i64,
    pub element_bytes: i64,
}

impl Convolution {
    /// The cycles that it saves with channels innermost, which may be fewer than none.
    pub fn gain_of_channels_last(&self, target: &Target) -> f64 {
        let lanes = (target.vector_bytes() / self.element_bytes.max(4)) as f64;
        self.along_pixels(lanes) - self.along_features(lanes)
    }

    /// Each lane is a pixel. Every window is copied into a panel first.
    fn along_pixels(&self, lanes: f64) -> f64 {
        let packing =
            if self.run as f64 >= lanes { PACKING_VECTOR / lanes } else { PACKING_ELEMENT };
        self.steps() * (packing + self.features as f64 / lanes * PRODUCTS)
    }

    /// Each lane is a feature. The windows are read where they lie.
    fn along_features(&self, lanes: f64) -> f64 {
        let vectors = |count: i64| (count as f64 / lanes).ceil();
        if self.channels == 1 && self.groups > 1 {
            let products = vectors(self.groups) * self.taps as f64 * DEPTHWISE_PRODUCTS;
            return self.pixels as f64 * self.features as f64 * (products + DEPTHWISE_PIXEL);
        }
        let suits_winograd = (self.taps, self.groups) == (9, 1)
            && self.run > 1
            && self.channels.min(self.features) as f64 >= 2.0 * lanes;
        let share = if suits_winograd { WINOGRAD_SHARE } else { 1.0 };
        self.steps() * (vectors(self.features) * PRODUCTS).max(STEP) * share
    }

    /// The elements of all windows.
    fn steps(&self) -> f64 {
        [self.pixels, self.groups, self.channels, self.taps]
            .map(|size| size as f64)
            .iter()
            .product()
    }
}

/// The cycles of copying an array into another order.
pub fn transposing(elements: i64) -> f64 {
    elements as f64 * TRANSPOSING_ELEMENT
}
