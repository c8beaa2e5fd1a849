//! Convolution and pooling.

use downhaul_dialects::stablehlo as hlo;

use crate::Call;
use crate::emit::Array;
use crate::error::{Outcome, ensure, refuse};
use crate::nn::activation;
use crate::nn::window::{self, Slide, biased, each, spatial};
use crate::registry::Builtin::{Many, One};
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("Conv", One(|c| biased(convolve(c, c.x()?, c.operand(1)?)?, c.optional(2)))),
    ("ConvTranspose", One(transposed)),
    ("CausalConvWithState", Many(causal)),
    ("MaxPool", One(max_pool)),
    (
        "AveragePool",
        One(|c| window::average_pool(c.x()?, &pooling(c)?, c.flag("count_include_pad", false)?)),
    ),
    ("LpPool", One(|c| p_norm(c, |x| window::pool(x, hlo::Add::DEF, &pooling(c)?)))),
    ("GlobalMaxPool", One(|c| c.x()?.largest(&c.x()?.axes_from(2)))),
    ("GlobalAveragePool", One(|c| c.x()?.mean(&c.x()?.axes_from(2)))),
    ("GlobalLpPool", One(|c| p_norm(c, |x| x.sum(&x.axes_from(2))))),
];

pub fn convolve<'a>(c: Site<'a>, x: Array<'a>, kernel: Array<'a>) -> Outcome<Array<'a>> {
    let slides = padded(c, x, kernel_slides(c, kernel)?)?;
    window::convolve(x, kernel, &slides, c.int_or("group", 1)?)
}

fn slides(c: Site<'_>, sizes: &[i64]) -> Outcome<Vec<Slide>> {
    Slide::all(sizes, [c.ints("strides")?, c.ints("dilations")?, c.ints("pads")?])
}

fn kernel_slides(c: Site<'_>, kernel: Array<'_>) -> Outcome<Vec<Slide>> {
    let sizes = spatial(kernel)?;
    let agrees = c.ints("kernel_shape")?.is_none_or(|given| given == sizes);
    ensure!(agrees, "`kernel_shape` is not that of {}", kernel.ty);
    slides(c, sizes)
}

fn auto_pad(c: Site<'_>) -> Outcome<&'static str> {
    c.choice("auto_pad", &["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", ""])
}

/// Shares padding between the two ends, and gives what is odd to the upper one or the lower.
fn halves(total: i64, favours_upper: bool) -> [i64; 2] {
    let half = total.div_euclid(2);
    if favours_upper { [half, total - half] } else { [total - half, half] }
}

/// Applies `auto_pad`.
fn padded(c: Site<'_>, x: Array<'_>, mut slides: Vec<Slide>) -> Outcome<Vec<Slide>> {
    let mode = auto_pad(c)?;
    for (slide, &length) in slides.iter_mut().zip(spatial(x)?) {
        let total =
            ((length - 1).div_euclid(slide.stride) * slide.stride + slide.span() - length).max(0);
        slide.padding = match mode {
            "SAME_UPPER" | "SAME_LOWER" => halves(total, mode == "SAME_UPPER"),
            "VALID" => [0, 0],
            _ => slide.padding,
        };
    }
    Ok(slides)
}

fn pooling(c: Site<'_>) -> Outcome<Vec<Slide>> {
    let mut slides = padded(c, c.x()?, slides(c, &c.required("kernel_shape", Call::ints)?)?)?;
    if c.flag("ceil_mode", false)? && matches!(auto_pad(c)?, "NOTSET" | "") {
        for (slide, &length) in slides.iter_mut().zip(spatial(c.x()?)?) {
            let room = length + slide.padding[0] + slide.padding[1] - slide.span();
            let overhang = (-room).rem_euclid(slide.stride);
            // The last window must start before the padding at the end does.
            if room + overhang < length + slide.padding[0] {
                slide.overhang = overhang;
            }
        }
    }
    Ok(slides)
}

fn max_pool(c: Site<'_>) -> Outcome<Array<'_>> {
    // This concerns only the indices, which are not supported.
    c.allow("storage_order");
    window::pool(c.x()?, hlo::Maximum::DEF, &pooling(c)?)
}

fn p_norm<'a>(
    c: Site<'a>,
    sum: impl FnOnce(Array<'a>) -> Outcome<Array<'a>>,
) -> Outcome<Array<'a>> {
    let order = c.float_or("p", 2.0)?;
    c.x()?.precisely(|x| sum(x.abs()?.power(x.number(order)?)?)?.pow(1.0 / order))
}

fn transposed(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, kernel, mode) = (c.x()?, c.operand(1)?, auto_pad(c)?);
    let (mut slides, lengths) = (kernel_slides(c, kernel)?, spatial(x)?);
    ensure!(lengths.len() == slides.len(), "the kernel {} does not fit {}", kernel.ty, x.ty);
    let extra = each(c.ints("output_padding")?, slides.len(), 0)?;
    let wanted =
        c.ints("output_shape")?.map(|shape| each(Some(shape), slides.len(), 0)).transpose()?;
    for (axis, slide) in slides.iter_mut().enumerate() {
        let Some(same) = lengths[axis].checked_mul(slide.stride).filter(|&length| length < 1 << 40)
        else {
            refuse!("the result is too large")
        };
        let full = same - slide.stride + slide.span() + extra[axis];
        slide.overhang = extra[axis];
        slide.padding = match (&wanted, mode) {
            (Some(wanted), _) if wanted[axis] > full => [0, full - wanted[axis]],
            (Some(wanted), _) => halves(full - wanted[axis], mode == "SAME_UPPER"),
            (None, "SAME_UPPER" | "SAME_LOWER") => {
                halves((full - same).max(0), mode == "SAME_UPPER")
            }
            (None, "VALID") => [0, 0],
            (None, _) => slide.padding,
        };
    }
    biased(window::spread(x, kernel, &slides, c.int_or("group", 1)?)?, c.optional(2))
}

/// A depthwise convolution over the past, which also returns the past that the next call needs.
fn causal(c: Site<'_>) -> Outcome<Vec<Array<'_>>> {
    let (x, kernel, bias, [_, channels, length]) =
        (c.x()?, c.operand(1)?, c.optional(2), c.x()?.sizes()?);
    let slides = Slide::all(spatial(kernel)?, [None, c.ints("dilation")?, None])?;
    let (history, activation) =
        (slides[0].span() - 1, c.choice("activation", &["none", "silu", "swish"])?);
    let whole = match c.optional(3) {
        Some(past) => Array::concat(&[past, x], 2)?,
        None => x.pad(2, [history, 0], x.number(0.0)?)?,
    };
    ensure!(whole.size(2)? == history + length, "the past must hold {history} positions");
    let y = if length == 0 {
        x
    } else {
        biased(window::convolve(whole, kernel, &slides, channels)?, bias)?
    };
    Ok(vec![
        if activation == "none" { y } else { activation::silu(y)? },
        whole.narrow(2, length, history)?,
    ])
}
