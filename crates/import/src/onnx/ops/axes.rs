//! Axes that are data. Exporters make them constants, but ONNX does not ask for that.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::Type;

use crate::Call;
use crate::emit::Array;
use crate::error::{Outcome, ensure};
use crate::registry::Site;

/// There are at most 70 sets of one size among this many axes.
const MOST_CHOICES: usize = 8;

/// What `convert` makes of the axes in an operand, which are among the first `choices` of `rank`.
/// If they are data, there is a branch for each set that they could be.
pub fn with_axes<'a>(
    c: Site<'a>,
    port: usize,
    [choices, rank]: [usize; 2],
    convert: &dyn Fn(&[i64]) -> Outcome<Array<'a>>,
) -> Outcome<Array<'a>> {
    if c.optional(port).is_none_or(|axes| axes.count() == 0) {
        return convert(&[]);
    }
    if !c.is_variable(port)? {
        return convert(&c.given(port, Call::known_ints)?);
    }
    let axes = c.operand(port)?.with_rank(1)?;
    let (count, named) = (axes.size(0)?, named(axes, rank)?);
    ensure!(
        choices <= MOST_CHOICES,
        "its axes must be constants if there are more than {MOST_CHOICES}"
    );
    let bits = named
        .cast(Type::I64)?
        .binary(hlo::ShiftLeft::DEF, c.emitter().iota(&[rank as i64], 0, Type::I64)?)?;
    let set = bits.sum(&[0])?.only()?;
    set.below(f64::from(1 << choices))?.require("an axis is out of range")?;
    let sets =
        Vec::from_iter((0..1u32 << choices).filter(|set| i64::from(set.count_ones()) == count));
    ensure!(!sets.is_empty(), "there are no {count} axes to name");
    search(set, &sets, convert)
}

fn search<'a>(
    set: Array<'a>,
    sets: &[u32],
    convert: &dyn Fn(&[i64]) -> Outcome<Array<'a>>,
) -> Outcome<Array<'a>> {
    if let [only] = sets {
        return convert(&Vec::from_iter((0..32).filter(|axis| only >> axis & 1 == 1)));
    }
    let (low, high) = sets.split_at(sets.len() / 2);
    let side = |sets| Ok(vec![search(set, sets, convert)?]);
    Ok(set.e.branch(set.below(f64::from(high[0]))?, || side(low), || side(high))?[0])
}

/// For each of `rank` axes, whether the vector `axes` names it.
pub fn named(axes: Array<'_>, rank: usize) -> Outcome<Array<'_>> {
    let none = axes.e.full(&[rank as i64], 0.0, Type::I64)?;
    let ones = axes.e.full(axes.extents(), 1.0, Type::I64)?;
    let uses = none.scatter(points(axes, rank)?, ones, Some(hlo::Add::DEF))?;
    uses.at_most(1.0)?.require("an axis is named twice")?;
    uses.above(0.0)
}

/// `defaults`, which has an entry for each axis, with `values` for those that `axes` names.
pub fn spread<'a>(axes: Array<'a>, values: Array<'a>, defaults: Array<'a>) -> Outcome<Array<'a>> {
    let rank = defaults.size(0)? as usize;
    defaults.scatter(points(axes, rank)?, values.cast(defaults.element())?, None)
}

fn points(axes: Array<'_>, rank: usize) -> Outcome<Array<'_>> {
    ensure!(axes.rank() == 1, "expected a list of axes, found {}", axes.ty);
    let (rank, wide) = (rank as i64, axes.cast(Type::I64)?);
    axes.within(-rank..rank, &format!("axis {{0}} is out of range for rank {rank}"))?;
    wide.plus(rank as f64)?.when(wide.below(0.0)?, wide)?.unsqueeze(&[1])
}
