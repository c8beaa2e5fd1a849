//! Normalisation. Statistics are always taken in at least f32, whatever `stash_type` says.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::Type;

use super::element;
use crate::Call;
use crate::emit::Array;
use crate::error::{Outcome, ensure};
use crate::nn::norm::{self, Affine};
use crate::nn::window::{self, Slide};
use crate::registry::Builtin::{Many, One};
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("LayerNormalization", Many(layer)),
    ("RMSNormalization/SimplifiedLayerNormalization", One(rms)),
    ("BatchNormalization", Many(batch)),
    ("InstanceNormalization", One(instance)),
    ("GroupNormalization", One(group)),
    ("MeanVarianceNormalization", One(mean_variance)),
    ("LpNormalization", One(unit_length)),
    ("LRN", One(local_response)),
];

fn epsilon(c: Site<'_>) -> Outcome<f64> {
    c.allow("stash_type");
    c.float_or("epsilon", 1e-5)
}

fn affine(c: Site<'_>) -> Outcome<Affine<'_>> {
    Ok(Affine { scale: Some(c.operand(1)?), offset: c.optional(2) })
}

fn trailing_axes(c: Site<'_>) -> Outcome<Vec<i64>> {
    Ok(c.x()?.axes_from(c.x()?.axis(c.int_or("axis", -1)?)?))
}

fn layer(c: Site<'_>) -> Outcome<Vec<Array<'_>>> {
    let (x, stash) = (c.x()?, element(c, "stash_type")?.unwrap_or(Type::F32));
    let [standard, mean, factor] = norm::standardize(x, &trailing_axes(c)?, epsilon(c)?)?;
    Ok(vec![affine(c)?.apply(standard)?.cast(x.element())?, mean.cast(stash)?, factor.cast(stash)?])
}

fn rms(c: Site<'_>) -> Outcome<Array<'_>> {
    let (scale, axes) = (c.operand(1)?, trailing_axes(c)?);
    norm::rms(c.x()?.widened()?, &axes, epsilon(c)?, Affine { scale: Some(scale), offset: None })?
        .cast(scale.element())
}

fn batch(c: Site<'_>) -> Outcome<Vec<Array<'_>>> {
    let (x, running, momentum) =
        (c.x()?, [c.operand(3)?, c.operand(4)?], c.float_or("momentum", 0.9)?);
    if c.flag("spatial", true)? || x.rank() <= 2 {
        return batch_along(c, x, [c.operand(1)?, c.operand(2)?], running, momentum);
    }
    // Until opset 9, each position could be a feature of its own.
    let flat = |port| c.operand(port)?.reshape(&[-1]);
    let (rows, running) = (x.regroup(1..x.rank(), &[-1])?, [flat(3)?, flat(4)?]);
    let results = batch_along(c, rows, [flat(1)?, flat(2)?], running, momentum)?;
    let shapes = [x.extents(), c.operand(3)?.extents(), c.operand(4)?.extents()];
    results.into_iter().zip(shapes).map(|(result, shape)| result.reshape(shape)).collect()
}

fn batch_along<'a>(
    c: Site<'a>,
    x: Array<'a>,
    [scale, offset]: [Array<'a>; 2],
    running: [Array<'a>; 2],
    momentum: f64,
) -> Outcome<Vec<Array<'a>>> {
    let (axis, affine) =
        (i64::from(x.rank() > 1), Affine { scale: Some(scale), offset: Some(offset) });
    // Until opset 14, only the number of outputs told training from inference.
    if !c.flag("training_mode", c.version() < 14 && c.result_count() > 1)? {
        return Ok(vec![norm::batch(x, axis, running, epsilon(c)?, affine)?]);
    }
    let current = norm::batch_statistics(x, axis)?;
    let mut results = vec![norm::batch(x, axis, current, epsilon(c)?, affine)?];
    for (old, new) in running.into_iter().zip(current) {
        results.push(old.times(momentum)?.plus(new.times(1.0 - momentum)?.cast(old.element())?)?);
    }
    Ok(results)
}

fn instance(c: Site<'_>) -> Outcome<Array<'_>> {
    let x = c.x()?;
    norm::layer(x, &x.axes_from(2), epsilon(c)?, affine(c)?.lined_up(x, 1)?)
}

fn group(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, groups, mut affine) = (c.x()?, c.required("num_groups", Call::int)?, affine(c)?);
    if c.version() < 21 {
        // The scale and the offset were given for each group.
        for vector in [&mut affine.scale, &mut affine.offset].into_iter().flatten() {
            *vector = vector.reshape(&[-1])?.stretch(0, x.extent(1)?.div_floor(vector.count()))?;
        }
    }
    norm::group(x, groups, epsilon(c)?, affine)
}

fn mean_variance(c: Site<'_>) -> Outcome<Array<'_>> {
    let (axes, epsilon) = (c.ints("axes")?.unwrap_or(vec![0, 2, 3]), c.float_or("epsilon", 1e-9)?);
    c.x()?.precisely(|x| {
        let axes = if axes.is_empty() { x.axes_from(0) } else { axes };
        x.minus(x.mean(&axes)?)?.over(x.variance(&axes)?.sqrt()?.plus(epsilon)?)
    })
}

fn unit_length(c: Site<'_>) -> Outcome<Array<'_>> {
    let (axes, order) = ([c.int_or("axis", -1)?], c.int_or("p", 2)?);
    ensure!(order == 1 || order == 2, "`p` must be 1 or 2");
    c.x()?.precisely(|x| {
        let length =
            if order == 1 { x.abs()?.sum(&axes)? } else { x.squared()?.sum(&axes)?.sqrt()? };
        x.over(length)?.when(length.differs(0.0)?, 0.0)
    })
}

fn local_response(c: Site<'_>) -> Outcome<Array<'_>> {
    let (size, bias) = (c.required("size", Call::int)?, c.float_or("bias", 1.0)?);
    let (alpha, beta) = (c.float_or("alpha", 1e-4)?, c.float_or("beta", 0.75)?);
    let slides = Slide::all(&[size], [None, None, Some(vec![(size - 1) / 2, size / 2])])?;
    c.x()?.precisely(|x| {
        let sums = window::reduce(x.squared()?, hlo::Add::DEF, x.axis(1)?, &slides)?;
        x.over(sums.times(alpha / size as f64)?.plus(bias)?.pow(beta)?)
    })
}
