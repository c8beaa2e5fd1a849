//! Finds the convolutions again, which `legalize` has made into products of windows.

use downhaul_dialects::downhaul::Windows;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Op, OpId, Value};
use foldhash::HashSet;

use super::axes::Axes;
use crate::cost::{guess, layouts};
use crate::formula::is_view;
use crate::rules::Survey;
use crate::tune::products::Product;

#[derive(Default)]
pub struct Convolutions<'m> {
    /// Those that slide a kernel over images, in the order of the text.
    pub all: Vec<Convolution<'m>>,
    /// The product and the windows of every convolution, which read memory in any order.
    pub parts: HashSet<OpId>,
}

pub struct Convolution<'m> {
    pub id: OpId,
    /// The input, `[batch, pixel.., channel]`, and the sums, `[group, batch, pixel.., feature]`,
    /// each with its channels. The transposes from and to the program's order lie outside them.
    pub ends: [(Value<'m>, Axes); 2],
    pub kernel: Value<'m>,
    pub sizes: layouts::Convolution,
}

impl<'m> Convolutions<'m> {
    pub fn find(survey: &Survey<'m>) -> Self {
        let mut found = Self::default();
        if !survey.ops.iter().any(|op| op.is::<Windows>()) {
            return found;
        }
        for &op in &survey.ops {
            if let Some(product) = Product::of_floats(op).or_else(|| Product::of_integers(op))
                && let Some(windows) = beneath(product.operands[0], is_plain_view).producer()
            {
                found.all.extend(Convolution::new(&product, windows));
                found.parts.extend([op.id, windows.id]);
            }
        }
        found
    }
}

impl<'m> Convolution<'m> {
    fn new(product: &Product<'m>, windows: Windows<'m>) -> Option<Self> {
        let (input, sums, kernel) = (windows.operand(), product.op.result(0), product.operands[1]);
        let last =
            input.rank().checked_sub(1).filter(|&last| last > 0 && sums.rank() == last + 2)?;
        let (sizes, taps) = (product.sizes(), windows.sizes().iter().product::<i64>());

        // The gradient of a kernel slides one image over another. Its channels are not those of
        // either, and it takes the order that their other users choose.
        let weights = beneath(kernel, |op| is_view(op) || op.is::<hlo::Convert>());
        let is_computed = weights.op().is_some_and(|op| !op.is::<hlo::Constant>());
        let shape = Vec::from_iter(sums.extents().iter().map(|&size| guess(size)));
        if is_computed && taps > shape[2..=last].iter().product() {
            return None;
        }
        let groups = shape[0];
        let ends = [
            (input, Axes::among(input.extents(), [last])),
            (sums, Axes::among(sums.extents(), [0, last + 1])),
        ];
        let sizes = layouts::Convolution {
            pixels: shape[1..=last].iter().product(),
            run: match (windows.strides()[last - 1], taps) {
                (1, 1) => shape[2..=last].iter().product(),
                (1, _) => shape[last],
                _ => 1,
            },
            groups,
            channels: (sizes.depth / taps).max(1),
            features: shape[last + 1],
            taps,
            element_bytes: sizes.element_bytes,
        };
        Some(Self { id: product.op.id, ends, kernel, sizes })
    }
}

fn is_plain_view(op: Op<'_>) -> bool {
    is_view(op) && !op.is::<Windows>()
}

/// Follows first operands for as long as `passes` accepts their ops.
pub fn beneath<'m>(mut value: Value<'m>, passes: impl Fn(Op<'m>) -> bool) -> Value<'m> {
    while let Some(op) = value.op().filter(|&op| passes(op)) {
        value = op.operand(0);
    }
    value
}
