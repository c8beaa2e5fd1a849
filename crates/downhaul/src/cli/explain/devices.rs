//! What a program's shardings come to, as tables.

use downhaul_compiler::explain::{Collective, Part, Sharing};
use downhaul_ir::text::separated;
use serde::Serialize;

use super::size;

/// Its first row holds the headings.
#[derive(Serialize)]
pub struct Listing {
    pub rows: Vec<Vec<String>>,
    pub summary: String,
}

pub fn listings(sharing: &Sharing) -> [Listing; 2] {
    [parts(sharing), collectives(&sharing.collectives)]
}

fn headings(names: &[&str]) -> Vec<Vec<String>> {
    vec![names.iter().copied().map(String::from).collect()]
}

fn parts(Sharing { devices, inputs, outputs, largest, .. }: &Sharing) -> Listing {
    let mut rows = headings(&["tensor", "whole", "on a device", "bytes"]);
    rows.extend(inputs.iter().chain(outputs).map(|Part { name, whole, own }| {
        vec![
            name.clone(),
            whole.to_string(),
            own.to_string(),
            size(own.byte_len().unwrap_or(0) as f64),
        ]
    }));
    let largest = largest.map(|ty| format!(", largest value on one: {ty}")).unwrap_or_default();
    Listing { rows, summary: format!("devices: {devices}{largest}") }
}

fn collectives(all: &[Collective]) -> Listing {
    let mut rows = headings(&["collective", "group", "each brings", "each sends", "source"]);
    rows.extend(all.iter().map(
        |Collective { name, group, operands, sent, is_in_loop, source }| {
            let line = source.line.map(|line| {
                format!("{} at line {line}", source.op.trim_start_matches("stablehlo."))
            });
            vec![
                format!("{}{name}", if *is_in_loop { "loop: " } else { "" }),
                group.to_string(),
                separated(operands).to_string(),
                size(*sent as f64),
                Vec::from_iter(line.into_iter().chain(source.origin.clone())).join(", "),
            ]
        },
    ));
    let sent = |in_loop| {
        size(all.iter().filter(|one| one.is_in_loop == in_loop).map(|one| one.sent).sum::<i64>()
            as f64)
    };
    let mut summary = format!("collectives: {}, a device sends: {}", all.len(), sent(false));
    if all.iter().any(|one| one.is_in_loop) {
        summary += &format!(", and {} on a trip of each loop", sent(true));
    }
    Listing { rows: if all.is_empty() { Vec::new() } else { rows }, summary }
}
