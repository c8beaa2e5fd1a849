//! Convolution and pooling.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Extent, Type};

use crate::Call;
use crate::emit::Array;
use crate::error::{Outcome, ensure};
use crate::nn::activation;
use crate::nn::window::{self, Slide, biased, each, kernel_sizes, spatial};
use crate::registry::Builtin::{Many, One};
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("Conv", One(|c| biased(convolve(c, c.x()?, c.operand(1)?)?, c.optional(2)))),
    ("ConvTranspose", One(transposed)),
    ("CausalConvWithState", Many(causal)),
    ("MaxPool", Many(max_pool)),
    ("AveragePool", One(|c| average_pool(c, c.x()?))),
    ("LpPool", One(|c| p_norm(c, |x| window::pool(x, hlo::Add::DEF, &pooling(c, x)?)))),
    ("GlobalMaxPool", One(|c| c.x()?.largest(&c.x()?.axes_from(2)))),
    ("GlobalAveragePool", One(|c| c.x()?.mean(&c.x()?.axes_from(2)))),
    ("GlobalLpPool", One(|c| p_norm(c, |x| x.sum(&x.axes_from(2))))),
];

pub fn convolve<'a>(c: Site<'a>, x: Array<'a>, kernel: Array<'a>) -> Outcome<Array<'a>> {
    let (kernel, slides) = kernel_slides(c, kernel)?;
    let slides = padded(c, x, slides)?;
    window::convolve(x, kernel, &slides, c.int_or("group", 1)?)
}

pub fn slides(c: Site<'_>, sizes: &[i64]) -> Outcome<Vec<Slide>> {
    Slide::all(sizes, [c.ints("strides")?, c.ints("dilations")?, c.ints("pads")?])
}

/// The kernel with the fixed sizes that `kernel_shape` gives it, and how it slides.
fn kernel_slides<'a>(c: Site<'a>, mut kernel: Array<'a>) -> Outcome<(Array<'a>, Vec<Slide>)> {
    if let Some(sizes) = c.ints("kernel_shape")? {
        let ty = kernel.ty;
        let problem = || format!("`kernel_shape` is not that of {ty}");
        ensure!(sizes.len() == spatial(kernel)?.len(), "{}", problem());
        for (size, axis) in sizes.into_iter().zip(2..) {
            kernel = kernel.of_size(axis, size.into(), problem)?;
        }
    }
    Ok((kernel, slides(c, &kernel_sizes(kernel)?)?))
}

fn auto_pad(c: Site<'_>) -> Outcome<&'static str> {
    c.choice("auto_pad", &["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", ""])
}

/// Shares padding between the two ends, and gives what is odd to the upper one or the lower.
fn halves(total: Extent, favours_upper: bool) -> [Extent; 2] {
    let half = total.div_floor(2);
    if favours_upper { [half, total - half] } else { [total - half, half] }
}

/// Applies `auto_pad`.
fn padded(c: Site<'_>, x: Array<'_>, mut slides: Vec<Slide>) -> Outcome<Vec<Slide>> {
    let mode = auto_pad(c)?;
    for (slide, &length) in slides.iter_mut().zip(spatial(x)?) {
        let total =
            ((length - 1).div_floor(slide.stride) * slide.stride + slide.span() - length).max(0);
        slide.padding = match mode {
            "SAME_UPPER" | "SAME_LOWER" => halves(total, mode == "SAME_UPPER"),
            "VALID" => [Extent::ZERO; 2],
            _ => slide.padding,
        };
    }
    Ok(slides)
}

pub fn pooling(c: Site<'_>, x: Array<'_>) -> Outcome<Vec<Slide>> {
    let mut slides = padded(c, x, slides(c, &c.required("kernel_shape", Call::ints)?)?)?;
    if c.flag("ceil_mode", false)? && matches!(auto_pad(c)?, "NOTSET" | "") {
        for (slide, &length) in slides.iter_mut().zip(spatial(x)?) {
            let [before, after] = slide.padding.map(Extent::estimate);
            // The last window must start before the padding at the end does.
            let most = (slide.span() - 1 - after).clamp(0, slide.stride - 1);
            slide.overhang = length.known().map_or(most, |length| {
                let needed = (slide.span() - length - before - after).rem_euclid(slide.stride);
                if needed <= most { needed } else { 0 }
            });
        }
    }
    Ok(slides)
}

fn max_pool(c: Site<'_>) -> Outcome<Vec<Array<'_>>> {
    let (x, slides, is_column_major) =
        (c.x()?, pooling(c, c.x()?)?, c.flag("storage_order", false)?);
    let mut results = vec![window::pool(x, hlo::Maximum::DEF, &slides)?];
    if c.wants(1) {
        let mut positions = window::positions_of_greatest(x, &slides)?;
        if is_column_major {
            let order = [vec![0, 1], x.axes_from(2).into_iter().rev().collect()].concat();
            let numbers =
                x.e.iota(&[x.count()], 0, Type::I64)?.reshape(x.transpose(&order)?.extents())?;
            positions =
                numbers.transpose(&order)?.reshape(&[x.count()])?.take_within(0, positions)?;
        }
        results.push(positions);
    }
    Ok(results)
}

/// What `ceil_mode` lets hang over is never counted, as in PyTorch and ONNX Runtime.
pub fn average_pool<'a>(c: Site<'a>, x: Array<'a>) -> Outcome<Array<'a>> {
    let (slides, counts_padding) = (pooling(c, x)?, c.flag("count_include_pad", false)?);
    // PyTorch has no dilation here. ONNX's tests then count the overhang, and ONNX Runtime does not.
    let is_disputed = |slide: &Slide| slide.dilation > 1 && slide.overhang > 0;
    ensure!(
        !(counts_padding && slides.iter().any(is_disputed)),
        "`count_include_pad` is ambiguous for a dilated window that `ceil_mode` adds"
    );
    window::average_pool(x, &slides, counts_padding)
}

fn p_norm<'a>(
    c: Site<'a>,
    sum: impl FnOnce(Array<'a>) -> Outcome<Array<'a>>,
) -> Outcome<Array<'a>> {
    let order = c.float_or("p", 2.0)?;
    c.x()?.precisely(|x| sum(x.abs()?.power(x.number(order)?)?)?.pow(1.0 / order))
}

fn transposed(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, mode) = (c.x()?, auto_pad(c)?);
    let ((kernel, mut slides), lengths) = (kernel_slides(c, c.operand(1)?)?, spatial(x)?);
    ensure!(lengths.len() == slides.len(), "the kernel {} does not fit {}", kernel.ty, x.ty);
    let extra = each(c.ints("output_padding")?, slides.len(), 0)?;
    let wanted =
        c.ints("output_shape")?.map(|shape| each(Some(shape), slides.len(), 0)).transpose()?;
    for (axis, slide) in slides.iter_mut().enumerate() {
        let same = lengths[axis] * slide.stride;
        ensure!(!same.is_at_least(1 << 40), "the result is too large");
        let full = same - slide.stride + slide.span() + extra[axis];
        slide.overhang = extra[axis];
        slide.padding = match (&wanted, mode) {
            (Some(wanted), _) => {
                let excess = full - wanted[axis];
                let [before, after] = halves(excess.max(0), mode == "SAME_UPPER");
                [before, after + excess.min(0)]
            }
            (None, "SAME_UPPER" | "SAME_LOWER") => {
                halves((full - same).max(0), mode == "SAME_UPPER")
            }
            (None, "VALID") => [Extent::ZERO; 2],
            (None, _) => slide.padding,
        };
    }
    biased(window::spread(x, kernel, &slides, c.int_or("group", 1)?)?, c.optional(2))
}

/// A depthwise convolution over the past, which also returns the past that the next call needs.
fn causal(c: Site<'_>) -> Outcome<Vec<Array<'_>>> {
    let (x, kernel, bias, [_, _, length]) = (c.x()?, c.operand(1)?, c.optional(2), c.x()?.sizes()?);
    let slides = Slide::all(&kernel_sizes(kernel)?, [None, c.ints("dilation")?, None])?;
    let (history, activation) =
        (slides[0].span() - 1, c.choice("activation", &["none", "silu", "swish"])?);
    let whole = match c.optional(3) {
        Some(past) => Array::concat(&[past, x], 2)?,
        None => x.pad(2, [history, 0], x.number(0.0)?)?,
    };
    let whole =
        whole.of_size(2, length + history, || format!("the past must hold {history} positions"))?;
    let y = if length == 0 {
        x
    } else {
        biased(window::convolve(whole, kernel, &slides, kernel.size(0)?)?, bias)?
    };
    Ok(vec![
        if activation == "none" { y } else { activation::silu(y)? },
        whole.narrow(2, length, history)?,
    ])
}
