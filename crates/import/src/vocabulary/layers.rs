//! Convolution, pooling, normalisation and attention.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::Type;

use crate::Call;
use crate::emit::Array;
use crate::error::{Outcome, ensure};
use crate::nn::norm::{self, Affine};
use crate::nn::resize::{self, Filter, Kernel};
use crate::nn::window::{self, Slide};
use crate::nn::{activation, attention};
use crate::registry::Builtin::One;
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("conv1d", One(|c| convolve(c, 1))),
    ("conv2d", One(|c| convolve(c, 2))),
    ("maxPool2d", One(|c| window::pool(c.x()?, hlo::Maximum::DEF, &pooling(c)?))),
    (
        "avgPool2d",
        One(|c| window::average_pool(c.x()?, &pooling(c)?, c.flag("countIncludePad", true)?)),
    ),
    ("upsample2d", One(upsample)),
    ("batchNorm", One(batch_norm)),
    ("layerNorm", One(|c| along_axis(c, norm::layer, 1e-5))),
    ("rmsNorm", One(|c| along_axis(c, norm::rms, 1e-6))),
    (
        "groupNorm",
        One(|c| norm::group(c.x()?, c.int_or("num_groups", 1)?, epsilon(c, 1e-5)?, affine(c))),
    ),
    ("scaledDotProductAttention/sdpa", One(attend)),
];

fn slides(c: Site<'_>, sizes: &[i64]) -> Outcome<Vec<Slide>> {
    Slide::all(
        sizes,
        [c.ints("stride/strides")?, c.ints("dilation/dilations")?, c.ints("padding/pads")?],
    )
}

fn pooling(c: Site<'_>) -> Outcome<Vec<Slide>> {
    slides(c, &window::each(c.ints("kernelSize/kernel_shape/kernel")?, 2, 2)?)
}

fn convolve(c: Site<'_>, rank: usize) -> Outcome<Array<'_>> {
    let (x, kernel) = (c.x()?, c.operand(1)?);
    ensure!(
        kernel.rank() == rank + 2,
        "expected a kernel of rank {}, found {}",
        rank + 2,
        kernel.ty
    );
    let (sizes, bias) = (window::kernel_sizes(kernel)?, c.optional(2));
    if let Some(noted) = c.ints("kernel_shape")? {
        ensure!(noted == sizes, "`kernel_shape` says {noted:?}, but the kernel is {}", kernel.ty);
    }
    let noted = c.flag("hasBias", bias.is_some())?;
    ensure!(noted == bias.is_some(), "`hasBias` says {noted}, but the operands do not");
    let (slides, groups) = (slides(c, &sizes)?, c.int_or("groups/group", 1)?);
    window::biased(window::convolve(x, kernel, &slides, groups)?, bias)
}

fn upsample(c: Site<'_>) -> Outcome<Array<'_>> {
    let (mut x, scales) = (c.x()?, window::each(Some(c.required("scale", Call::ints)?), 2, 1)?);
    let is_nearest = c.choice("mode", &["nearest", "bilinear"])? == "nearest";
    let aligns_corners = c.flag("alignCorners", false)?;
    let [_, _, height, width] = x.sizes()?;
    ensure!(is_nearest || x.element().is_float(), "cannot interpolate {}", x.ty);
    for ((size, scale), axis) in [height, width].into_iter().zip(scales).zip(2..) {
        ensure!(scale > 0, "the scale must be positive");
        if is_nearest {
            x = x.stretch(axis as usize, scale)?;
            continue;
        }
        let at = x.e.iota(&[size * scale], 0, Type::F64)?;
        let positions = match aligns_corners {
            true => at.times(size - 1)?.over((size * scale - 1).max(1))?,
            false => at.plus(0.5)?.over(scale as f64)?.minus(0.5)?,
        };
        let filter = Filter { kernel: Kernel::Linear, stretch: None, excludes_outside: false };
        x = x.precisely(|x| resize::resample(x, axis, positions, filter))?;
    }
    Ok(x)
}

fn epsilon(c: Site<'_>, default: f64) -> Outcome<f64> {
    c.float_or("eps/epsilon", default)
}

fn affine(c: Site<'_>) -> Affine<'_> {
    Affine { scale: c.optional(1), offset: c.optional(2) }
}

fn along_axis<'a>(
    c: Site<'a>,
    normalize: fn(Array<'a>, &[i64], f64, Affine<'a>) -> Outcome<Array<'a>>,
    default_epsilon: f64,
) -> Outcome<Array<'a>> {
    let (x, axis) = (c.x()?, c.int_or("axis", -1)?);
    normalize(x, &[axis], epsilon(c, default_epsilon)?, affine(c).lined_up(x, axis)?)
}

/// Without a mean and a variance, uses those of the batch.
fn batch_norm(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, axis) = (c.x()?, c.int_or("axis", 1)?);
    let statistics = match (c.optional(3), c.optional(4)) {
        (None, None) => norm::batch_statistics(x, axis)?,
        _ => [c.operand(3)?, c.operand(4)?],
    };
    norm::batch(x, axis, statistics, epsilon(c, 1e-5)?, affine(c))
}

/// The queries are the last positions of the sequence, as they are when decoding with a cache.
fn attend(c: Site<'_>) -> Outcome<Array<'_>> {
    let (q, k, v) = (c.x()?, c.operand(1)?, c.operand(2)?);
    let scores = attention::scores(q, k, c.float("scale")?.filter(|&scale| scale != 0.0))?;
    let mut scores = scores.maybe(attention::masked, c.optional(3))?;
    let distances = attention::distances(scores)?.plus(k.extent(-2)? - q.extent(-2)?)?;
    if c.flag("causal", false)? {
        scores = attention::masked(scores, distances.at_least(0.0)?)?;
    }
    let window = c.int_or("window", 0)?;
    ensure!(window >= 0, "`window` is negative");
    if window > 0 {
        scores = attention::masked(scores, distances.abs()?.below(window as f64)?)?;
    }
    attention::mix(activation::softmax(scores, &[-1])?, v)
}
