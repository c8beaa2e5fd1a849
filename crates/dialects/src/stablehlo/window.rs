//! Windows that slide over a padded, dilated tensor: convolutions and pooling share them.

use downhaul_ir::attr::{AttrKind, Bools, I64s};
use downhaul_ir::{Check, DYNAMIC, Extent, Op};

use super::Padding;
use super::rules::{Dim, has_length};

/// A window along one axis, with the defaults of absent attributes filled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WindowAxis {
    /// Dynamic if a convolution's kernel is.
    pub size: i64,
    pub stride: i64,
    pub padding_low: i64,
    pub padding_high: i64,
    /// The distance between the input's elements.
    pub base_dilation: i64,
    /// The distance between the window's elements.
    pub window_dilation: i64,
    pub reversed: bool,
}

impl WindowAxis {
    /// How many positions the window has along an input axis.
    pub fn positions(self, input: Dim) -> Result<Dim, String> {
        if self.size == DYNAMIC {
            return Ok(Dim::Unknown);
        }
        let dilated = |size: i128, by: i64| if size == 0 { 0 } else { (size - 1) * by as i128 + 1 };
        let extent = dilated(self.size.into(), self.window_dilation);
        let padding = i128::from(self.padding_low) + i128::from(self.padding_high);
        let fixed = |size| match dilated(size, self.base_dilation) + padding {
            padded if padded <= 0 || extent > padded => 0,
            padded => (padded - extent) / i128::from(self.stride) + 1,
        };
        input.map(fixed, |size| {
            let padded =
                with_gaps(size, self.base_dilation - 1) + self.padding_low + self.padding_high;
            let span = with_gaps(self.size.into(), self.window_dilation - 1);
            let positions = window_positions(padded, span, self.stride);
            if padding < 0 { positions.max(0) } else { positions }
        })
    }
}

/// The length of `size` elements with `gap` more between each two.
pub fn with_gaps(size: Extent, gap: i64) -> Extent {
    if gap == 0 { size } else { size + (size - 1).max(0) * gap }
}

/// How many windows that reach over `span` elements fit in `length`.
pub fn window_positions(length: Extent, span: Extent, stride: i64) -> Extent {
    if span == 1 && stride == 1 { length } else { ((length - span).div_floor(stride) + 1).max(0) }
}

/// The window of `op`, which calls its base and window dilations by these names.
pub(super) fn resolve(op: Op<'_>, sizes: &[i64], [base, window]: [&str; 2]) -> Vec<WindowAxis> {
    let at = |name, axis: usize| list(op, name).get(axis).copied();
    let padding = op.attr("padding").and_then(Padding::read).unwrap_or_default();
    let resolve_axis = |(axis, &size): (usize, &i64)| {
        let [padding_low, padding_high] = padding.get(axis).copied().unwrap_or_default();
        WindowAxis {
            size,
            stride: at("window_strides", axis).unwrap_or(1),
            padding_low,
            padding_high,
            base_dilation: at(base, axis).unwrap_or(1),
            window_dilation: at(window, axis).unwrap_or(1),
            reversed: at("window_reversal", axis) == Some(1),
        }
    };
    sizes.iter().enumerate().map(resolve_axis).collect()
}

/// An optional list that the op declares. An empty one counts as absent.
fn list<'m>(op: Op<'m>, name: &str) -> &'m [i64] {
    let attr = op.attr(name).filter(|_| op.def().attr(name).is_some());
    attr.and_then(|attr| I64s::read(attr).or(Bools::read(attr))).unwrap_or_default()
}

/// An optional list has an entry for each of the window's axes.
pub(super) fn covers(op: Op<'_>, name: &str, axes: usize) -> Check {
    match list(op, name) {
        [] => Ok(()),
        given => has_length(name, given, axes),
    }
}

pub(super) fn steps_forward(op: Op<'_>, name: &str) -> Check {
    super::rules::positive(name, list(op, name))
}

pub(super) fn padding_covers(padding: Option<Vec<[i64; 2]>>, axes: usize) -> Check {
    padding
        .filter(|pairs| !pairs.is_empty())
        .map_or(Ok(()), |pairs| has_length("padding", &pairs, axes))
}
