//! Convolution and pooling. Images are `[batch, channels, ...]`.

use downhaul_dialects::stablehlo::{self as hlo, ConvDimensionNumbers};
use downhaul_ir::OpDef;

use crate::emit::{Array, MAX_TABLE};
use crate::error::{Outcome, ensure, refuse};

/// How a window moves along one spatial axis.
#[derive(Clone, Copy)]
pub struct Slide {
    pub size: i64,
    pub stride: i64,
    pub dilation: i64,
    pub padding: [i64; 2],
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
            padding: [padding[axis], padding[rank + axis]],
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
pub fn spatial(x: Array<'_>) -> Outcome<&'static [i64]> {
    ensure!(x.rank() >= 3, "expected a batch, channels and spatial axes, found {}", x.ty);
    Ok(&x.shape()[2..])
}

/// The kernel is `[outputs, inputs / groups, ...]`.
pub fn convolve<'e>(
    x: Array<'e>,
    kernel: Array<'e>,
    slides: &[Slide],
    groups: i64,
) -> Outcome<Array<'e>> {
    check_fit(x, slides)?;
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
        padding: slide.padding.map(|cut| slide.span() - 1 - cut),
        ..*slide
    };
    let gaps = Vec::from_iter(slides.iter().map(|slide| slide.stride));
    convolution(x, kernel, &Vec::from_iter(slides.iter().map(backwards)), Some(&gaps), groups)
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
    let still = Slide { size: 1, stride: 1, dilation: 1, padding: [0; 2], overhang: 0 };
    let mut all = vec![still; x.rank()];
    all[first..first + slides.len()].copy_from_slice(slides);
    let each = |get: fn(&Slide) -> i64| Vec::from_iter(all.iter().map(get));
    let (sizes, strides) = (each(|slide| slide.size), each(|slide| slide.stride));
    let (dilations, padding) = (each(|slide| slide.dilation), Some(paddings(&all)));
    let (init, body) = ([x.neutral(def)?.id], x.combiner(def)?);
    let (strides, dilations) = (Some(&strides[..]), Some(&dilations[..]));
    x.e.one(hlo::ReduceWindow::state(
        &[x.id],
        &init,
        &sizes,
        strides,
        None,
        dilations,
        padding,
        body,
    ))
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
            let [before, after] = if counts_padding { slide.padding } else { [0, 0] };
            let count = |window: i64| {
                let start = window * slide.stride - slide.padding[0];
                let taps_before = |end: i64| {
                    ((end - start + slide.dilation - 1) / slide.dilation).clamp(0, slide.size)
                };
                (taps_before(length + after) - taps_before(-before)) as f64
            };
            ensure!(sums.size(axis)? <= MAX_TABLE, "axis {axis} of {} is too long", x.ty);
            let counts = Vec::from_iter((0..sums.size(axis)?).map(count));
            divisor = divisor.times(x.e.vector(&counts, x.element())?.lined_up(sums, axis)?)?;
        }
        sums.over(divisor.precomputed()?)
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
    let (kernel, padding) = (kernel.precomputed()?, Some(paddings(slides)));
    let (strides, dilations) = (Some(&strides[..]), Some(&dilations[..]));
    x.e.one(hlo::Convolution::state(
        x.id, kernel.id, strides, padding, gaps, dilations, None, &numbers, groups, 1,
    ))
}

fn paddings(slides: &[Slide]) -> Vec<[i64; 2]> {
    slides.iter().map(|slide| [slide.padding[0], slide.padding[1] + slide.overhang]).collect()
}

fn check_fit(x: Array<'_>, slides: &[Slide]) -> Outcome<()> {
    let (lengths, rank) = (spatial(x)?, slides.len());
    ensure!(lengths.len() == rank, "the window has {rank} axes, but the operand is {}", x.ty);
    for ((slide, length), [before, after]) in slides.iter().zip(lengths).zip(paddings(slides)) {
        ensure!(before >= 0 && after >= 0, "the padding is negative");
        let span = slide.span();
        ensure!(span <= length + before + after, "a window of {span} does not fit in {}", x.ty);
    }
    Ok(())
}
