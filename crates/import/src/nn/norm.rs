//! Normalisation layers. Statistics are taken in at least f32, around the mean.

use crate::emit::Array;
use crate::error::{Outcome, ensure};

/// The scale and offset that follow a normalisation.
#[derive(Clone, Copy)]
pub struct Affine<'e> {
    pub scale: Option<Array<'e>>,
    pub offset: Option<Array<'e>>,
}

impl<'e> Affine<'e> {
    /// Both broadcast from the right, and neither may enlarge `x`.
    pub fn apply(self, x: Array<'e>) -> Outcome<Array<'e>> {
        let fitted = |optional: Option<Array<'e>>| {
            optional.map(|array| array.cast(x.element())?.broadcast(x.extents())).transpose()
        };
        x.maybe(Array::times, fitted(self.scale)?)?.maybe(Array::plus, fitted(self.offset)?)
    }

    /// For vectors that run along `axis` of `x`.
    pub fn lined_up(self, x: Array<'e>, axis: i64) -> Outcome<Self> {
        let line_up =
            |optional: Option<Array<'e>>| optional.map(|array| array.lined_up(x, axis)).transpose();
        Ok(Self { scale: line_up(self.scale)?, offset: line_up(self.offset)? })
    }
}

/// The normalised value, the mean and the reciprocal of the standard deviation, all widened.
pub fn standardize<'e>(x: Array<'e>, axes: &[i64], epsilon: f64) -> Outcome<[Array<'e>; 3]> {
    let x = x.widened()?;
    let mean = x.mean(axes)?;
    let centred = x.minus(mean)?;
    let factor = inverse_rms(centred, axes, epsilon)?;
    Ok([centred.times(factor)?, mean, factor])
}

/// One over the root of the mean square.
pub fn inverse_rms<'e>(x: Array<'e>, axes: &[i64], epsilon: f64) -> Outcome<Array<'e>> {
    x.squared()?.mean(axes)?.plus(epsilon)?.rsqrt()
}

pub fn layer<'e>(
    x: Array<'e>,
    axes: &[i64],
    epsilon: f64,
    affine: Affine<'e>,
) -> Outcome<Array<'e>> {
    x.precisely(|x| affine.apply(standardize(x, axes, epsilon)?[0]))
}

pub fn rms<'e>(x: Array<'e>, axes: &[i64], epsilon: f64, affine: Affine<'e>) -> Outcome<Array<'e>> {
    x.precisely(|x| affine.apply(x.times(inverse_rms(x, axes, epsilon)?)?))
}

/// Normalises each of `groups` runs of channels, which are on axis 1.
pub fn group<'e>(
    x: Array<'e>,
    groups: i64,
    epsilon: f64,
    affine: Affine<'e>,
) -> Outcome<Array<'e>> {
    let (channels, problem) =
        (x.extent(1)?, || format!("the channels of {} do not make {groups} groups", x.ty));
    ensure!(groups > 0, "{}", problem());
    x.e.agree(channels.modulo(groups), 0.into(), problem)?;
    let affine = affine.lined_up(x, 1)?;
    x.precisely(|x| {
        let grouped = x.regroup(1..2, &[groups, -1])?;
        affine.apply(standardize(grouped, &grouped.axes_from(2), epsilon)?[0].reshape(x.extents())?)
    })
}

/// The mean and the variance of each feature along `axis`, as vectors.
pub fn batch_statistics(x: Array<'_>, axis: i64) -> Outcome<[Array<'_>; 2]> {
    let (x, mut others) = (x.widened()?, x.axes_from(0));
    others.remove(x.axis(axis)?);
    Ok([x.mean(&others)?.reshape(&[-1])?, x.variance(&others)?.reshape(&[-1])?])
}

pub fn batch<'e>(
    x: Array<'e>,
    axis: i64,
    [mean, variance]: [Array<'e>; 2],
    epsilon: f64,
    affine: Affine<'e>,
) -> Outcome<Array<'e>> {
    x.precisely(|x| {
        let factor = variance.cast(x.element())?.plus(epsilon)?.rsqrt()?.lined_up(x, axis)?;
        let affine = affine.lined_up(x, axis)?;
        let factor = Affine { offset: None, ..affine }.apply(factor)?.precomputed()?;
        let centred = x.minus(mean.cast(x.element())?.lined_up(x, axis)?)?;
        Affine { scale: Some(factor), ..affine }.apply(centred)
    })
}
