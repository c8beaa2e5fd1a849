//! `Resize`, and `Upsample` before it.
//!
//! A scale is a fraction, and a position is one quotient of whole numbers in f64. So a position
//! that is exactly whole, or exactly halfway, is found to be so.

use downhaul_builder::distinct_axes;
use downhaul_dialects::downhaul::Relation;
use downhaul_ir::{Extent, Type};

use crate::emit::Array;
use crate::error::{Outcome, ensure, refuse};
use crate::nn::resize::{self, Filter, Kernel, Rounding, tabulated};
use crate::registry::Builtin::One;
use crate::registry::{Site, Table};

pub const OPS: Table = &[("Resize/Upsample", One(resize))];

const MAPPINGS: &[&str] = &[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "tf_half_pixel_for_nn",
    "align_corners",
    "asymmetric",
    "tf_crop_and_resize",
];

/// How one axis is resized. The arrays are scalars of f64.
#[derive(Clone, Copy)]
struct Stretch<'e> {
    axis: i64,
    from: Extent,
    to: Extent,
    /// The numerator and the denominator.
    scale: [Array<'e>; 2],
    /// The scale, if it is the same whole number in every run.
    factor: Option<i64>,
    /// The part of the axis that is cropped to, as fractions.
    region: Option<[Array<'e>; 2]>,
}

fn resize(c: Site<'_>) -> Outcome<Array<'_>> {
    let is_early = c.version() < 11;
    let mapping =
        if is_early { "asymmetric" } else { c.choice("coordinate_transformation_mode", MAPPINGS)? };
    let (kernel, outside) = (kernel(c, is_early)?, c.float_or("extrapolation_value", 0.0)?);
    let (excludes_outside, antialias) =
        (c.flag("exclude_outside", false)?, c.flag("antialias", false)?);
    let (x, is_exact) = (c.x()?, matches!(kernel, Kernel::Nearest(_)));
    let rounds = !is_exact && !x.element().is_float();
    ensure!(is_exact || x.element() != Type::I1, "cannot interpolate {}", x.ty);
    let mut y = match (is_exact, rounds) {
        (true, _) => x,
        (_, true) => x.cast(Type::F64)?,
        (_, false) => x.widened()?,
    };
    let mut insides = Vec::new();
    for stretch in stretches(c, is_early, mapping == "tf_crop_and_resize")? {
        let Stretch { axis, from, scale: [up, down], .. } = stretch;
        match stretch.factor {
            Some(1) => continue,
            Some(factor) if only_repeats(mapping, kernel, factor) => {
                y = y.stretch(y.axis(axis)?, factor)?;
                continue;
            }
            _ => {}
        }
        let mut positions = stretch.positions(mapping)?;
        if is_early && is_exact {
            // These opsets round up when they shrink.
            positions = positions.ceil()?.when(up.below(down)?, positions)?;
        }
        let widening = antialias.then(|| down.over(up)?.max(1.0)?.when(up.above(0.0)?, 1.0));
        let filter = Filter { kernel, stretch: widening.transpose()?, excludes_outside };
        y = resize::resample(y, axis, positions, filter)?;
        if stretch.region.is_some() {
            insides.push((axis, positions.at_least(0.0)?.and(positions.at_most(from - 1)?)?));
        }
    }
    for (axis, inside) in insides {
        y = y.when(tabulated(inside)?.lined_up(y, axis)?, outside)?;
    }
    if rounds { y.round()? } else { y }.cast(x.element())
}

fn kernel(c: Site<'_>, is_early: bool) -> Outcome<Kernel> {
    let modes = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"];
    let rounding = match if is_early { "floor" } else { c.choice("nearest_mode", &modes)? } {
        "round_prefer_floor" => Rounding::HalfDown,
        "round_prefer_ceil" => Rounding::HalfUp,
        "floor" => Rounding::Down,
        _ => Rounding::Up,
    };
    let coefficient = c.float_or("cubic_coeff_a", -0.75)?;
    Ok(match c.choice("mode", &["nearest", "linear", "bilinear", "cubic"])? {
        "nearest" => Kernel::Nearest(rounding),
        "cubic" => Kernel::Cubic(coefficient),
        _ => Kernel::Linear,
    })
}

/// Whether enlarging by a whole factor takes each element that many times.
fn only_repeats(mapping: &str, kernel: Kernel, factor: i64) -> bool {
    let Kernel::Nearest(rounding) = kernel else { return false };
    match (mapping, rounding) {
        ("asymmetric" | "tf_half_pixel_for_nn", Rounding::Down) => true,
        ("asymmetric", Rounding::HalfDown) => factor == 2,
        ("half_pixel" | "half_pixel_symmetric" | "pytorch_half_pixel", _) => {
            matches!(rounding, Rounding::HalfDown | Rounding::HalfUp)
        }
        _ => false,
    }
}

fn stretches<'a>(c: Site<'a>, is_early: bool, crops: bool) -> Outcome<Vec<Stretch<'a>>> {
    let (x, e) = (c.x()?, c.emitter());
    let axes = c.ints("axes")?.unwrap_or_else(|| x.axes_from(0));
    distinct_axes(&axes, x.rank())?;
    let listed = |port| c.optional(port).filter(|list| list.count() != 0);
    let scales = c.floats("scales")?.map(|scales| e.vector(&scales, Type::F32)).transpose()?;
    let (scales, count) = (scales.or(listed(if is_early { 1 } else { 2 })), axes.len() as i64);
    let numbers = |list: Array<'a>, count: i64| {
        let problem = || format!("expected {count} numbers for the axes {axes:?}, found {{0}}");
        e.expect(list.count(), Relation::Equal, count, problem)?;
        let list = list.reshape(&[count])?.cast(Type::F64)?;
        (0..count).map(|at| list.pick(0, at)).collect::<Outcome<Vec<_>>>()
    };
    // The region means nothing to the other mappings.
    c.optional(1);
    let ends = crops.then(|| numbers(c.operand(1)?, 2 * count)).transpose()?;
    let region = |at: usize| ends.as_ref().map(|ends| [ends[at], ends[axes.len() + at]]);
    let policy = c.choice("keep_aspect_ratio_policy", &["stretch", "not_larger", "not_smaller"])?;
    let mut all = Vec::new();
    match (scales, listed(3)) {
        (Some(scales), None) => {
            for (at, (&axis, scale)) in axes.iter().zip(numbers(scales, count)?).enumerate() {
                all.push(Stretch::by_scale(axis, x.extent(axis)?, scale, region(at))?);
            }
        }
        (None, Some(_)) => {
            let sizes = c.sizes(3)?.unwrap_or_default();
            ensure!(
                sizes.len() == axes.len(),
                "{sizes:?} is not a size for each of the axes {axes:?}"
            );
            for (at, (&axis, to)) in axes.iter().zip(sizes).enumerate() {
                let from = x.extent(axis)?;
                let scale = [e.size(to, Type::F64)?, e.size(from, Type::F64)?];
                let factor = if to == from { Some(1) } else { whole_ratio(to, from) };
                all.push(Stretch { axis, from, to, scale, factor, region: region(at) });
            }
            if policy != "stretch" {
                keep_aspect(&mut all, policy == "not_larger")?;
            }
        }
        _ => refuse!("expected either a scale or a size for each of the axes {axes:?}"),
    }
    for stretch in &mut all {
        if let Some([start, end]) = stretch.region {
            let is_whole = start.equals(0.0)?.and(end.equals(1.0)?)?.truth()? == Some(true);
            stretch.factor = stretch.factor.filter(|_| is_whole);
        }
    }
    Ok(all)
}

fn whole_ratio(to: Extent, from: Extent) -> Option<i64> {
    to.div_exact(from)?.known().filter(|&factor| factor > 0)
}

/// Gives every axis the least of their scales, or else the greatest.
fn keep_aspect(all: &mut [Stretch<'_>], takes_least: bool) -> Outcome<()> {
    let Some(&Stretch { scale: [mut up, mut down], .. }) = all.first() else { return Ok(()) };
    for Stretch { scale: [rival_up, rival_down], .. } in &*all {
        let (own, rival) = (up.times(*rival_down)?, rival_up.times(down)?);
        let stays = if takes_least { own.at_most(rival)? } else { own.at_least(rival)? };
        (up, down) = (up.when(stays, *rival_up)?, down.when(stays, *rival_down)?);
    }
    for stretch in all {
        let to = up.times(stretch.from)?.over(down)?.plus(0.5)?.cast(Type::I64)?;
        let factor = (up.equals(down)?.truth()? == Some(true)).then_some(1);
        *stretch = Stretch { to: to.measure("a new size")?, scale: [up, down], factor, ..*stretch };
    }
    Ok(())
}

/// The simple fraction that an f32 stands for, such as 1/3 or 7/10.
fn fraction(scale: f64) -> Option<[i64; 2]> {
    let (mut rest, mut before, mut last) = (scale, [0.0, 1.0], [1.0f64, 0.0]);
    // These are the convergents of its continued fraction.
    while (0.0..=f64::from(i32::MAX)).contains(&rest) && last[0].max(last[1]) < f64::from(1 << 24) {
        (before, last) = (last, [0, 1].map(|part| rest.floor() * last[part] + before[part]));
        if (last[0] / last[1]) as f32 == scale as f32 {
            return Some(last.map(|part| part as i64));
        }
        rest = 1.0 / rest.fract();
    }
    None
}

impl<'e> Stretch<'e> {
    fn by_scale(
        axis: i64,
        from: Extent,
        scale: Array<'e>,
        region: Option<[Array<'e>; 2]>,
    ) -> Outcome<Self> {
        let is_sound = scale.above(0.0)?.and(scale.below(f64::INFINITY)?)?;
        is_sound.require(&format!("the scale of axis {axis} is not a positive number"))?;
        let (e, known) = (scale.e, scale.known()?.map(|known| f64::from_bits(known.bits(0))));
        let simple = known.and_then(fraction);
        // In f32, as exporters computed it, so that a third of 9 is 3 and 0.7 of 10 is 7.
        let kept = region.map(|[start, end]| end.minus(start)).transpose()?;
        let size =
            scale.times(from)?.maybe(Array::times, kept)?.cast(Type::F32)?.cast(Type::F64)?;
        let to = match known.zip(simple) {
            // That rounding makes up for an f32 which is only just below its fraction.
            Some((scale, [up, down]))
                if from.is_open()
                    && region.is_none()
                    && scale * down as f64 >= up as f64 * (1.0 - 0.5f64.powi(25)) =>
            {
                (from * up).div_floor(down)
            }
            _ => size.cast(Type::I64)?.measure("a new size")?,
        };
        let scale = match simple {
            Some([up, down]) => [e.size(up, Type::F64)?, e.size(down, Type::F64)?],
            None if region.is_some() => [scale, scale.number(1.0)?],
            None => {
                let is_whole = size.equals(size.floor()?)?.and(size.above(0.0)?)?;
                [size.when(is_whole, scale)?, e.size(from, Type::F64)?.when(is_whole, 1.0)?]
            }
        };
        let factor = simple.filter(|&[up, down]| down == 1 && to == from * up).map(|[up, _]| up);
        Ok(Self { axis, from, to, scale, factor, region })
    }

    /// Where each result lies in the source.
    fn positions(&self, mapping: &str) -> Outcome<Array<'e>> {
        let Self { from, to, scale: [up, down], .. } = *self;
        let (at, gaps) = (up.e.iota(&[to], 0, Type::F64)?, (to - 1).max(1));
        let (centres, twice) = (at.times(2.0)?.plus(1.0)?.times(down)?, up.times(2.0)?);
        let is_many = up.e.size(to, Type::I64)?.above(1.0)?;
        if let Some([start, end]) = self.region {
            let spread = at.times(end.minus(start)?)?.plus(start.times(gaps)?)?;
            let middle = start.plus(end)?.times(0.5)?;
            return spread.when(is_many, middle)?.times(from - 1)?.over(gaps);
        }
        match mapping {
            "asymmetric" => at.times(down)?.over(up),
            "align_corners" => at.times(from - 1)?.over(gaps),
            "tf_half_pixel_for_nn" => centres.over(twice),
            "pytorch_half_pixel" => centres.minus(up)?.over(twice)?.when(is_many, 0.0),
            "half_pixel_symmetric" => {
                centres.plus(up.times(from - 1)?.minus(down.times(to)?)?)?.over(twice)
            }
            _ => centres.minus(up)?.over(twice),
        }
    }
}
