//! Convolution and pooling. Images are `[batch, channels, ...]`.

use downhaul_dialects::downhaul::Relation;
use downhaul_dialects::stablehlo::{self as hlo, ComparisonDirection, ConvDimensionNumbers};
use downhaul_ir::{Extent, OpDef, RegionId, Type};

use super::product::as_weights;
use super::resize::tabulated;
use crate::emit::Array;
use crate::error::{Outcome, ensure, refuse};

/// How a window moves along one spatial axis.
#[derive(Clone, Copy)]
pub struct Slide {
    pub size: i64,
    pub stride: i64,
    pub dilation: i64,
    pub padding: [Extent; 2],
    /// Further padding at the end, which lets a last window hang over and never counts in a mean.
    pub overhang: i64,
}

impl Slide {
    /// A slide for each of `sizes`. The other lists hold one value for all axes or one for each;
    /// `padding` may also hold all the starts and then all the ends.
    pub fn all(
        sizes: &[i64],
        [strides, dilations, padding]: [Option<Vec<i64>>; 3],
    ) -> Outcome<Vec<Self>> {
        let rank = sizes.len();
        let (strides, dilations) = (each(strides, rank, 1)?, each(dilations, rank, 1)?);
        let padding = match padding {
            Some(both) if both.len() == 2 * rank => both,
            same => each(same, rank, 0)?.repeat(2),
        };
        let is_sound =
            [sizes, &strides, &dilations].concat().iter().all(|size| (1..1 << 31).contains(size));
        ensure!(is_sound, "window sizes, strides and dilations must be positive");
        let slide = |axis: usize| Self {
            size: sizes[axis],
            stride: strides[axis],
            dilation: dilations[axis],
            padding: [padding[axis].into(), padding[rank + axis].into()],
            overhang: 0,
        };
        Ok((0..rank).map(slide).collect())
    }

    /// The distance that a window covers.
    pub fn span(&self) -> i64 {
        (self.size - 1) * self.dilation + 1
    }
}

/// A value for each of `rank` axes.
pub fn each(values: Option<Vec<i64>>, rank: usize, default: i64) -> Outcome<Vec<i64>> {
    match values.as_deref().unwrap_or(&[default]) {
        &[all] => Ok(vec![all; rank]),
        values if values.len() == rank => Ok(values.to_vec()),
        values => refuse!("expected a value for each of {rank} spatial axes, found {values:?}"),
    }
}

/// The sizes of the axes after the first two.
pub fn spatial(x: Array<'_>) -> Outcome<&'static [Extent]> {
    ensure!(x.rank() >= 3, "expected a batch, channels and spatial axes, found {}", x.ty);
    Ok(&x.extents()[2..])
}

/// The same of a kernel, where they must be fixed.
pub fn kernel_sizes(kernel: Array<'_>) -> Outcome<Vec<i64>> {
    (2..2 + spatial(kernel)?.len() as i64).map(|axis| kernel.size(axis)).collect()
}

/// The kernel is `[outputs, inputs / groups, ...]`.
pub fn convolve<'e>(
    x: Array<'e>,
    kernel: Array<'e>,
    slides: &[Slide],
    groups: i64,
) -> Outcome<Array<'e>> {
    check_fit(x, slides)?;
    let x = with_open_padding(x, 2, slides, x.number(0.0)?)?;
    convolution(x, kernel, slides, None, groups)
}

/// The transpose of [`convolve`]. The kernel is `[inputs, outputs / groups, ...]`, and a slide's
/// overhang lengthens the result.
pub fn spread<'e>(
    x: Array<'e>,
    kernel: Array<'e>,
    slides: &[Slide],
    groups: i64,
) -> Outcome<Array<'e>> {
    ensure!(groups > 0, "there must be at least one group");
    let grouped = kernel.reverse(&kernel.axes_from(2))?.regroup(0..1, &[groups, -1])?;
    let ordered = grouped.transpose(&[vec![0, 2, 1], grouped.axes_from(3)].concat())?;
    let kernel = ordered.regroup(0..2, &[-1])?;
    let backwards = |slide: &Slide| Slide {
        stride: 1,
        padding: fixed_padding(slide).map(|cut| (slide.span() - 1 - cut).into()),
        ..*slide
    };
    let gaps = Vec::from_iter(slides.iter().map(|slide| slide.stride));
    let backwards = Vec::from_iter(slides.iter().map(backwards));
    let mut y = convolution(x, kernel, &backwards, Some(&gaps), groups)?;
    for ((slide, &length), axis) in slides.iter().zip(spatial(x)?).zip(2..) {
        let [before, after] = slide.padding;
        let size = (length - 1) * slide.stride + slide.span() + slide.overhang - before - after;
        x.e.expect(0, Relation::AtMost, size, || format!("axis {axis} would have the size {{1}}"))?;
        // Open padding is cut only now. An empty axis has no gaps, and so has come out too long.
        let first = before - fixed_padding(slide)[0];
        y = match before.is_open() || after.is_open() {
            true => y.pad(axis, [-first, size + first - y.extent(axis)?], y.number(0.0)?)?,
            false => y.narrow(axis, 0, size)?,
        };
    }
    Ok(y)
}

/// Adds a value to each channel.
pub fn biased<'e>(x: Array<'e>, bias: Option<Array<'e>>) -> Outcome<Array<'e>> {
    x.maybe(|x, bias| x.plus(bias.lined_up(x, 1)?), bias)
}

/// Reduces each window with `def`. Padding never changes the outcome.
pub fn pool<'e>(x: Array<'e>, def: &'static OpDef, slides: &[Slide]) -> Outcome<Array<'e>> {
    check_fit(x, slides)?;
    reduce(x, def, 2, slides)
}

/// The same, with `slides` along the axes from `first` on.
pub fn reduce<'e>(
    x: Array<'e>,
    def: &'static OpDef,
    first: usize,
    slides: &[Slide],
) -> Outcome<Array<'e>> {
    let (neutral, body) = (x.neutral(def)?, x.combiner(def)?);
    Ok(reduce_together(&[[x, neutral]], body, first, slides)?[0])
}

/// The row-major position in `x` of the first greatest element of each window.
pub fn positions_of_greatest<'e>(x: Array<'e>, slides: &[Slide]) -> Outcome<Array<'e>> {
    let positions = x.e.iota(&[x.count()], 0, Type::I64)?.reshape(x.extents())?;
    let (worst, body) = x.contest(ComparisonDirection::Gt, Type::I64)?;
    let inputs = [[x, worst], [positions, positions.neutral(hlo::Minimum::DEF)?]];
    Ok(reduce_together(&inputs, body, 2, slides)?[1])
}

/// Each input comes with its neutral element.
fn reduce_together<'e>(
    inputs: &[[Array<'e>; 2]],
    body: RegionId,
    first: usize,
    slides: &[Slide],
) -> Outcome<Vec<Array<'e>>> {
    let still = Slide { size: 1, stride: 1, dilation: 1, padding: [Extent::ZERO; 2], overhang: 0 };
    let mut all = vec![still; inputs[0][0].rank()];
    all[first..first + slides.len()].copy_from_slice(slides);
    let each = |get: fn(&Slide) -> i64| Vec::from_iter(all.iter().map(get));
    let (sizes, strides) = (each(|slide| slide.size), each(|slide| slide.stride));
    let (dilations, padding) = (each(|slide| slide.dilation), Some(paddings(&all)));
    let padded =
        inputs.iter().map(|&[x, neutral]| Ok(with_open_padding(x, first, slides, neutral)?.id));
    let padded = padded.collect::<Outcome<Vec<_>>>()?;
    let inits = Vec::from_iter(inputs.iter().map(|[_, neutral]| neutral.id));
    let (strides, dilations) = (Some(&strides[..]), Some(&dilations[..]));
    let state =
        hlo::ReduceWindow::state(&padded, &inits, &sizes, strides, None, dilations, padding, body);
    inputs[0][0].e.many(state)
}

pub fn average_pool<'e>(
    x: Array<'e>,
    slides: &[Slide],
    counts_padding: bool,
) -> Outcome<Array<'e>> {
    x.precisely(|x| {
        let sums = pool(x, hlo::Add::DEF, slides)?;
        let mut divisor = x.number(1.0)?;
        for ((slide, &length), axis) in slides.iter().zip(spatial(x)?).zip(2..) {
            let [before, after] = if counts_padding { slide.padding } else { [Extent::ZERO; 2] };
            if [before, after] == slide.padding && slide.overhang == 0 {
                divisor = divisor.times(slide.size as f64)?;
                continue;
            }
            let starts =
                x.e.iota(&[sums.extent(axis)?], 0, Type::I64)?.times(slide.stride as f64)?;
            let taps_before = |end: Extent| {
                let room = starts.negated()?.plus(end + slide.padding[0] + (slide.dilation - 1))?;
                room.over(slide.dilation as f64)?.max(0.0)?.min(slide.size as f64)
            };
            let counts = taps_before(length + after)?.minus(taps_before(-before)?)?;
            divisor = divisor.times(counts.cast(x.element())?.lined_up(sums, axis)?)?;
        }
        sums.over(tabulated(divisor)?)
    })
}

/// `gaps` are the distances at which the input is spread out.
fn convolution<'e>(
    x: Array<'e>,
    kernel: Array<'e>,
    slides: &[Slide],
    gaps: Option<&[i64]>,
    groups: i64,
) -> Outcome<Array<'e>> {
    ensure!(groups > 0, "there must be at least one group");
    let problem = || format!("the kernel {} takes {{1}} channels, but there are {{0}}", kernel.ty);
    let x = x.of_size(1, kernel.extent(1)? * groups, problem)?;
    let spatial = Vec::from_iter(2..2 + slides.len() as i64);
    let numbers = ConvDimensionNumbers {
        input_batch_dimension: 0,
        input_feature_dimension: 1,
        input_spatial_dimensions: spatial.clone(),
        kernel_output_feature_dimension: 0,
        kernel_input_feature_dimension: 1,
        kernel_spatial_dimensions: spatial.clone(),
        output_batch_dimension: 0,
        output_feature_dimension: 1,
        output_spatial_dimensions: spatial,
    };
    let (strides, dilations): (Vec<i64>, Vec<i64>) =
        slides.iter().map(|slide| (slide.stride, slide.dilation)).unzip();
    let (kernel, padding) = (as_weights(kernel)?, Some(paddings(slides)));
    let (strides, dilations) = (Some(&strides[..]), Some(&dilations[..]));
    x.e.one(hlo::Convolution::state(
        x.id, kernel.id, strides, padding, gaps, dilations, None, &numbers, groups, 1,
    ))
}

/// What the op itself pads by. It cannot take open sizes.
fn fixed_padding(slide: &Slide) -> [i64; 2] {
    slide.padding[0].known().zip(slide.padding[1].known()).unwrap_or_default().into()
}

fn paddings(slides: &[Slide]) -> Vec<[i64; 2]> {
    let each = |slide: &Slide| [fixed_padding(slide)[0], fixed_padding(slide)[1] + slide.overhang];
    slides.iter().map(each).collect()
}

/// Adds the padding that the op will not, along the axes from `first` on.
fn with_open_padding<'e>(
    x: Array<'e>,
    first: usize,
    slides: &[Slide],
    fill: Array<'e>,
) -> Outcome<Array<'e>> {
    slides.iter().zip(first as i64..).try_fold(x, |x, (slide, axis)| {
        x.pad(axis, [0, 1].map(|end| slide.padding[end] - fixed_padding(slide)[end]), fill)
    })
}

/// A window must fit along each axis that is not empty.
fn check_fit(x: Array<'_>, slides: &[Slide]) -> Outcome<()> {
    let (lengths, rank) = (spatial(x)?, slides.len());
    ensure!(lengths.len() == rank, "the window has {rank} axes, but the operand is {}", x.ty);
    for (slide, &length) in slides.iter().zip(lengths) {
        ensure!(!slide.padding.iter().any(|amount| amount.is_below(0)), "the padding is negative");
        let (span, padding) = (slide.span(), slide.padding[0] + slide.padding[1] + slide.overhang);
        if !padding.is_at_least(span - 1) {
            let problem = || format!("a window of {span} does not fit in {}", x.ty);
            x.e.expect(length.min(1) * span, Relation::AtMost, length + padding, problem)?;
        }
    }
    Ok(())
}
