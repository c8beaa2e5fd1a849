//! Decodes the attributes of `sdy`.

use std::fmt::{self, Debug, Display};
use std::hash::Hash;
use std::sync::Arc;

use downhaul_ir::Attr;
use downhaul_ir::bytecode::{Decoded, Encoding, Reader, Stored};

use super::attrs::*;
use super::factors::{Mapping, Rule};

pub const ENCODING: Encoding = Encoding { attr, stored, ..Encoding::PLAIN };

/// Older releases could only add.
fn stored(name: &str) -> Option<Stored> {
    let layouts: &[&str] = match name {
        "all_reduce" => {
            &["out_sharding reduction_axes", "out_sharding reduction_axes reduction_op?"]
        }
        "reduce_scatter" => {
            &["out_sharding reduce_scatter_axes", "out_sharding reduce_scatter_axes reduction_op?"]
        }
        _ => return None,
    };
    Some(Stored { name: format!("sdy.{name}"), layouts })
}

/// An attribute that only occurs inside others.
#[derive(PartialEq, Eq, Hash)]
struct Part<T>(T);

impl<T: Debug> Display for Part<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#sdy.part<{:?}>", self.0)
    }
}

fn part<T: Debug + Eq + Hash + Send + Sync + 'static>(value: T) -> Attr {
    Attr::dialect(Part(value))
}

fn attr(r: &mut Reader<'_>, code: u64) -> Decoded<Option<Attr>> {
    let whole_axis = |r: &mut Reader<'_>| Ok(Axis { name: r.string_attr()?, part: None });
    Ok(Some(match code {
        0 => ManualAxes(Axes(r.list(whole_axis)?)).to_attr(),
        1 => part::<(Arc<str>, i64)>((r.shared_name()?, r.signed()?)),
        2 => Grid { axes: parts(r)?, device_ids: r.list(Reader::signed)? }.to_attr(),
        3 => part([r.signed()?, r.signed()?]),
        4 => {
            let (name, factor) = (r.shared_name()?, r.optional_attr()?);
            let factor = factor.map(|factor| expect(r, factor.get().map(|Part(part)| part)));
            part(Axis { name, part: factor.transpose()? })
        }
        5 => {
            let (axes, is_open, (priority, has_one)) = (parts(r)?, r.byte()? == 0, r.flagged()?);
            part(Dimension { axes, is_open, priority: has_one.then_some(priority) })
        }
        6 | 15 | 17 => sharding(r, code)?.to_attr(),
        7 | 16 => Shardings(spelled(r)?).to_attr(),
        8 => part::<Vec<i64>>(r.list(Reader::signed)?),
        9 => part::<Mapping>(parts(r)?),
        10 => rule(r)?.to_attr(),
        11 => Axes(parts(r)?).to_attr(),
        12 => AxesOfEach(spelled(r)?).to_attr(),
        13 => part((Axes(parts(r)?), [r.signed()?, r.signed()?])),
        14 => Moves(parts(r)?).to_attr(),
        _ => return Ok(None),
    }))
}

fn expect<T: Clone>(r: &Reader<'_>, found: Option<&T>) -> Decoded<T> {
    r.check_expansion()?;
    r.checked(found.cloned().ok_or("an attribute of `sdy` holds one of the wrong kind"))
}

fn parts<T: Clone + 'static>(r: &mut Reader<'_>) -> Decoded<Vec<T>> {
    r.list(|r| r.attr().and_then(|attr| expect(r, attr.get().map(|Part(part)| part))))
}

fn spelled<T: Spelled>(r: &mut Reader<'_>) -> Decoded<Vec<T>> {
    r.list(|r| r.attr().and_then(|attr| expect(r, T::of(&attr))))
}

/// Each later `code` has one more field.
fn sharding(r: &mut Reader<'_>, code: u64) -> Decoded<Sharding> {
    let (mesh, dimensions, replicated) = (r.attr()?, parts(r)?, Axes(parts(r)?));
    let is_mesh = matches!(mesh, Attr::Symbol(_)) || Grid::of(&mesh).is_some();
    let unreduced = Axes(if code >= 15 { parts(r)? } else { Vec::new() });
    let number = if code == 17 { r.signed()? } else { 0 };
    let (reduction, _) = expect(r, Reduction::ALL.get(number as usize).filter(|_| is_mesh))?;
    Ok(Sharding { mesh, dimensions, replicated, unreduced, reduction })
}

fn rule(r: &mut Reader<'_>) -> Decoded<Rule> {
    let numbers = |r: &mut Reader<'_>| r.list(Reader::signed);
    let (sizes, operands, results) = (numbers(r)?, parts(r)?, parts(r)?);
    let special = [numbers(r)?, numbers(r)?, numbers(r)?, numbers(r)?];
    Ok(Rule { sizes, operands, results, special, is_custom: r.byte()? != 0 })
}
