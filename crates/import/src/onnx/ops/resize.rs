//! `Resize`, and `Upsample` before it.

use downhaul_builder::distinct_axes;
use downhaul_ir::Type;

use crate::Call;
use crate::emit::Array;
use crate::error::{Outcome, ensure, refuse};
use crate::nn::resize::{self, Filter, Kernel};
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

/// How one axis is resized.
#[derive(Clone, Copy)]
struct Stretch {
    axis: i64,
    from: f64,
    scale: f64,
    to: i64,
    /// The part of the axis that is cropped to, as fractions.
    region: [f64; 2],
}

fn resize(c: Site<'_>) -> Outcome<Array<'_>> {
    let is_early = c.version() < 11;
    let mapping =
        if is_early { "asymmetric" } else { c.choice("coordinate_transformation_mode", MAPPINGS)? };
    let (kernel, outside) = (kernel(c, is_early)?, c.float_or("extrapolation_value", 0.0)?);
    let (excludes_outside, antialias) =
        (c.flag("exclude_outside", false)?, c.flag("antialias", false)?);
    let (x, crops) = (c.x()?, mapping == "tf_crop_and_resize");
    let is_exact = matches!(kernel, Kernel::Nearest(_));
    ensure!(is_exact || x.element().is_float(), "interpolating {} is not supported", x.ty);
    let mut y = if is_exact { x } else { x.widened()? };
    let mut insides = Vec::new();
    for stretch in stretches(c, is_early, crops)? {
        let Stretch { axis, from, scale, to, region } = stretch;
        if scale == 1.0 && to as f64 == from && region == [0.0, 1.0] {
            continue;
        }
        let positions = resize::positions(to, |at| stretch.source(mapping, at))?;
        let stretch = if antialias { (1.0 / scale).max(1.0) } else { 1.0 };
        y = resize::resample(y, axis, &positions, Filter { kernel, stretch, excludes_outside })?;
        let is_inside = |at: &f64| f64::from(u8::from((0.0..=from - 1.0).contains(at)));
        insides.extend(crops.then(|| (axis, Vec::from_iter(positions.iter().map(is_inside)))));
    }
    for (axis, inside) in insides {
        y = y.when(x.e.vector(&inside, Type::I1)?.lined_up(y, axis)?, outside)?;
    }
    y.cast(x.element())
}

fn kernel(c: Site<'_>, is_early: bool) -> Outcome<Kernel> {
    let modes = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"];
    let round: fn(f64) -> f64 =
        match if is_early { "floor" } else { c.choice("nearest_mode", &modes)? } {
            "round_prefer_floor" => |at| (at - 0.5).ceil(),
            "round_prefer_ceil" => |at| (at + 0.5).floor(),
            "floor" => f64::floor,
            _ => f64::ceil,
        };
    let coefficient = c.float_or("cubic_coeff_a", -0.75)?;
    Ok(match c.choice("mode", &["nearest", "linear", "cubic"])? {
        "nearest" => Kernel::Nearest(round),
        "linear" => Kernel::Linear,
        _ => Kernel::Cubic(coefficient),
    })
}

fn stretches(c: Site<'_>, is_early: bool, crops: bool) -> Outcome<Vec<Stretch>> {
    let x = c.x()?;
    let axes = c.ints("axes")?.unwrap_or_else(|| x.axes_from(0));
    distinct_axes(&axes, x.rank())?;
    let lengths =
        axes.iter().map(|&axis| Ok(x.size(axis)? as f64)).collect::<Outcome<Vec<f64>>>()?;
    // The region means nothing to the other mappings.
    c.optional(1);
    let whole = || [vec![0.0; axes.len()], vec![1.0; axes.len()]].concat();
    let regions = if crops { c.given(1, Call::known_floats)? } else { whole() };
    ensure!(regions.len() == 2 * axes.len(), "the region needs a start and an end for each axis");
    let scales =
        c.floats("scales")?.or(c.known_floats(if is_early { 1 } else { 2 })?).unwrap_or_default();
    let sizes = c.known_floats(3)?.unwrap_or_default();
    let policy = c.choice("keep_aspect_ratio_policy", &["stretch", "not_larger", "not_smaller"])?;
    if ![(axes.len(), 0), (0, axes.len())].contains(&(scales.len(), sizes.len())) {
        refuse!("expected either a scale or a size for each of the axes {axes:?}");
    }
    let ratios = || sizes.iter().zip(&lengths).map(|(to, from)| to / from);
    let stretch = |(at, &from): (usize, &f64)| {
        let region = [regions[at], regions[axes.len() + at]];
        let keeping_aspect = |scale: f64| (scale, (scale * from).round());
        let (scale, to) = match (scales.get(at), policy) {
            // In f32, as exporters computed it, so that a third of 9 is 3 and 0.7 of 10 is 7.
            (Some(&scale), _) => {
                (scale, f64::from((from * (region[1] - region[0]) * scale) as f32))
            }
            (None, "not_larger") => keeping_aspect(ratios().fold(f64::INFINITY, f64::min)),
            (None, "not_smaller") => keeping_aspect(ratios().fold(0.0, f64::max)),
            (None, _) => (if sizes[at] == from { 1.0 } else { sizes[at] / from }, sizes[at]),
        };
        ensure!(scale > 0.0, "the scale of axis {} is {scale}", axes[at]);
        Ok(Stretch { axis: axes[at], from, scale, to: to as i64, region })
    };
    lengths.iter().enumerate().map(stretch).collect()
}

impl Stretch {
    /// Where the result at position `at` lies in the source.
    fn source(&self, mapping: &str, at: f64) -> f64 {
        let (Self { from, scale, region: [start, end], .. }, to) = (*self, self.to as f64);
        let (centred, exact) = ((at + 0.5) / scale - 0.5, from * scale);
        match mapping {
            "half_pixel_symmetric" => from / 2.0 * (1.0 - to / exact) + centred,
            "pytorch_half_pixel" | "align_corners" if to == 1.0 => 0.0,
            "tf_half_pixel_for_nn" => centred + 0.5,
            "align_corners" => at * (from - 1.0) / (to - 1.0),
            "asymmetric" => at / scale,
            "tf_crop_and_resize" if to == 1.0 => (start + end) / 2.0 * (from - 1.0),
            "tf_crop_and_resize" => (start + at * (end - start) / (to - 1.0)) * (from - 1.0),
            _ => centred,
        }
    }
}
