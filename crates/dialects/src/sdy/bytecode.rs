//! Decodes the attributes of `sdy` to the text that spells them.

use std::fmt::Write;

use downhaul_ir::Attr;
use downhaul_ir::attr::AttrKind;
use downhaul_ir::bytecode::{Decoded, Encoding, Reader};
use downhaul_ir::text::{Opaque, separated};

use super::{Axes, Grid, Sharding, Shardings};

pub const ENCODING: Encoding = Encoding { attr, ..Encoding::PLAIN };

/// How an attribute that only occurs inside others is spelled on its own.
const PART: (&str, &str) = ("#sdy.part<", ">");

fn attr(r: &mut Reader<'_>, code: u64) -> Decoded<Option<Attr>> {
    let part = |text: String| Attr::dialect(Opaque([PART.0, &text, PART.1].concat().into()));
    Ok(Some(match code {
        0 => Axes::write(&format!("{{{}}}", parts(r)?.join(", "))),
        1 => part(format!("{}={}", r.string()?, r.signed()?)),
        2 => Grid::write(&mesh(r)?),
        3 => part(format!("({}){}", r.signed()?, r.signed()?)),
        4 => part(match (r.string()?, r.optional_attr()?) {
            (name, Some(factor)) => format!("{name}:{}", inner_text(&factor)),
            (name, None) => name.to_string(),
        }),
        5 => part(dimension(r)?),
        6 => Sharding::write(&sharding(r, None)?),
        7 | 16 => Shardings::write(&format!("[{}]", parts(r)?.join(", "))),
        8 => part(r.list(factor)?),
        9 => part(format!("[{}]", parts(r)?.join(", "))),
        10 => Attr::dialect(Opaque(rule(r)?.into())),
        15 => Sharding::write(&sharding(r, Some(|_| Ok("")))?),
        17 => Sharding::write(&sharding(r, Some(reduction))?),
        _ => return Ok(None),
    }))
}

/// How an attribute is spelled inside another.
fn inner_text(attr: &Attr) -> String {
    let part = || attr.get::<Opaque>()?.0.strip_prefix(PART.0)?.strip_suffix(PART.1);
    part().or_else(|| Sharding::read(attr)).map_or_else(|| attr.to_string(), str::to_owned)
}

fn parts(r: &mut Reader<'_>) -> Decoded<Vec<String>> {
    r.list(|r| {
        let part = r.attr()?;
        r.check_expansion().map(|()| inner_text(&part))
    })
}

fn mesh(r: &mut Reader<'_>) -> Decoded<String> {
    let axes = parts(r)?.join(", ");
    let devices: Vec<i64> = r.list(Reader::signed)?;
    Ok(match devices.is_empty() {
        true => format!("<[{axes}]>"),
        false => format!("<[{axes}], device_ids={devices:?}>"),
    })
}

fn dimension(r: &mut Reader<'_>) -> Decoded<String> {
    let mut axes = parts(r)?;
    let is_open = r.byte()? == 0;
    axes.extend(is_open.then(|| "?".into()));
    let priority = match r.flagged()? {
        (priority, true) => format!("p{priority}"),
        (_, false) => String::new(),
    };
    Ok(format!("{{{}}}{priority}", axes.join(", ")))
}

/// Reads how the unreduced axes will be reduced. A sum is not spelled.
type Reduction = fn(&mut Reader<'_>) -> Decoded<&'static str>;

fn reduction(r: &mut Reader<'_>) -> Decoded<&'static str> {
    let number = r.signed()?;
    let name = usize::try_from(number).ok().and_then(|number| ["", "max", "min"].get(number));
    r.checked(name.copied().ok_or("there is no such reduction"))
}

fn sharding(r: &mut Reader<'_>, unreduced: Option<Reduction>) -> Decoded<String> {
    let mesh = r.attr()?;
    let mesh = Grid::read(&mesh).map_or_else(|| mesh.to_string(), |text| format!("mesh{text}"));
    let mut text = format!("<{mesh}, [{}]", parts(r)?.join(", "));
    text += &labelled(", replicated=", parts(r)?);
    if let Some(name) = unreduced {
        let axes = parts(r)?;
        text += &labelled(&format!(", unreduced={}", name(r)?), axes);
    }
    Ok(text + ">")
}

/// `([i, j])->([i]) {i=8, j=2} reduction={j}`
fn rule(r: &mut Reader<'_>) -> Decoded<String> {
    let sizes: Vec<i64> = r.list(Reader::signed)?;
    let (operands, results) = (parts(r)?.join(", "), parts(r)?.join(", "));
    let mut text = format!("#sdy.op_sharding_rule<({operands})->({results})");
    if !sizes.is_empty() {
        let sizes = (0..).zip(&sizes).map(|(index, size)| format!("{}={size}", factor_name(index)));
        write!(text, " {{{}}}", separated(sizes)).expect("a string takes any text");
    }
    for label in ["reduction", "need_replication", "permutation", "blocked_propagation"] {
        text += &labelled(&format!(" {label}="), r.list(factor)?);
    }
    Ok(text + if r.byte()? != 0 { ", custom>" } else { ">" })
}

fn labelled(label: &str, items: Vec<String>) -> String {
    if items.is_empty() { String::new() } else { format!("{label}{{{}}}", items.join(", ")) }
}

fn factor(r: &mut Reader<'_>) -> Decoded<String> {
    r.signed().map(factor_name)
}

/// `i` to `z`, and then `z_1` and so on.
fn factor_name(index: i64) -> String {
    match index {
        0..=17 => char::from(b'i' + index as u8).to_string(),
        _ => format!("z_{}", index.saturating_sub(17)),
    }
}
