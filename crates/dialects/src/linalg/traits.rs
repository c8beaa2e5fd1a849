//! The dictionary that leads `linalg.generic` and `vector.contract`, in which the kinds of loop
//! are strings.

use downhaul_ir::attr::{Array, AttrKind, Dict, Str};
use downhaul_ir::text::{Draft, Parsed, Parser, Printer};
use downhaul_ir::{Attr, NamedAttr, Op};

const KINDS: &str = "iterator_types";

pub(crate) fn parse<'s>(
    p: &mut Parser<'s>,
    draft: &mut Draft<'s>,
    kind_named: impl Fn(&str) -> Option<Attr>,
) -> Parsed<()> {
    let (start, dict) = (p.offset(), p.attribute()?);
    let entries = Dict::read(&dict).ok_or_else(|| p.error_at(start, "expected a dictionary"))?;
    for NamedAttr { name, value } in entries {
        let named =
            |kind: &Attr| Str::read(kind).and_then(&kind_named).unwrap_or_else(|| kind.clone());
        let kinds = Array::read(value).filter(|_| *name == KINDS);
        draft.set_attr(
            name,
            kinds.map_or_else(|| value.clone(), |it| Attr::Array(it.iter().map(named).collect())),
        );
    }
    Ok(())
}

pub(crate) fn print(op: Op<'_>, names: &[&str], p: &mut Printer) {
    let spelled = |NamedAttr { name, value }: &NamedAttr| {
        let word = |kind: &Attr| {
            Attr::string(kind.to_string().trim_end_matches('>').rsplit('<').next().unwrap_or(""))
        };
        let kinds = Array::read(value).filter(|_| *name == KINDS);
        NamedAttr {
            name,
            value: kinds
                .map_or_else(|| value.clone(), |it| Attr::Array(it.iter().map(word).collect())),
        }
    };
    let entries = op.attrs().iter().filter(|attr| names.contains(&attr.name)).map(spelled);
    write!(p, "{}", Attr::dict(entries.collect()));
}
