//! The `dlti` dialect: the sizes and alignments that a module was written for. It has no ops.

use std::collections::HashSet;

use downhaul_ir::attr::{AnyAttr, Array, AttrKind, Bool, Node, Str, TypeAttr, U64};
use downhaul_ir::text::{Parsed, Parser, Printer};
use downhaul_ir::{Attr, Check, Dialect, nodes, require};

use crate::fields::{one_of, parse_node, spelled};

pub static DIALECT: Dialect = Dialect {
    parse_attr: Some(|p, mnemonic| parse_node(p, mnemonic, &[NODES])),
    ..Dialect::new("dlti", &[])
};

nodes! {
    NODES;
    /// One fact.
    "dlti.dl_entry" Entry { key: Key, value: AnyAttr } unnamed(", ");
    /// The layout of data.
    "dlti.dl_spec" Layout { entries?: Entries } unnamed("") checked(distinct_keys);
    /// Facts of any kind.
    "dlti.map" Map { entries?: Entries } unnamed("") checked(distinct_keys);
    /// The facts of one device.
    "dlti.target_device_spec" Device { entries?: Entries } unnamed("") checked(distinct_keys);
    /// The facts of each device.
    "dlti.target_system_spec" System { entries?: Entries } unnamed("") checked(distinct_keys);
    /// How the address of a function is aligned.
    "dlti.function_pointer_alignment" FunctionAlignment { alignment: U64, dependence: Dependence }
    unnamed(", ");
}

one_of! { Key "a type or a string" = TypeAttr | Str; }

spelled! {
    /// `key = value, ...`, held as keys and values in turn.
    Entries: Array, "entries such as `key = value`", parse_entries, print_entries;
    Dependence: Bool, Bool::DESCRIPTION,
        |p| p.expect("function_dependent").and_then(|()| p.expect("=")).and_then(|()| p.attribute()),
        |is_dependent, p| write!(p, "function_dependent = {is_dependent}");
}

fn parse_entries(p: &mut Parser<'_>) -> Parsed<Attr> {
    let mut all = Vec::new();
    while all.is_empty() || p.eat(",") {
        let first = p.attribute()?;
        match Entry::read(&first) {
            Some(entry) => {
                all.extend(["key", "value"].iter().flat_map(|it| entry.field(it)).cloned())
            }
            None => all.extend([first, p.expect("=").and_then(|()| p.attribute())?]),
        }
    }
    Ok(Array::write(&all))
}

fn print_entries(all: &[Attr], p: &mut Printer) {
    p.each(all.chunks(2), |p, pair| write!(p, "{} = {}", pair[0], pair[1]));
}

fn distinct_keys(node: Node) -> Check {
    let (entries, mut seen) = (node.field("entries").and_then(Array::read), HashSet::new());
    entries.unwrap_or_default().iter().step_by(2).try_for_each(|key| {
        require!(Key::read(key).is_some(), "the key {key} is not {}", Key::DESCRIPTION)?;
        require!(seen.insert(key), "the key {key} is given twice")
    })
}
