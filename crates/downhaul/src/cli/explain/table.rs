//! The explanation as a table for a terminal.

use downhaul_compiler::explain::{Row, Source};

use super::Report;
use super::devices::{self, Listing};

const MOST_NAMED_OPS: usize = 5;

pub fn render(report: &Report) -> String {
    let [before, after] = [&["#", "core", "kernel"][..], &["symbol", "lines", "source ops"]]
        .map(|names| Vec::from_iter(names.iter().copied().map(String::from)));
    let mut lines = vec![[before, report.headings(), after].concat()];
    let rows = report.program.rows.iter().enumerate();
    lines.extend(rows.map(|(number, row)| cells(report, number, row)));

    let columns = lines[0].len();
    let mut text = aligned(&lines, |column| column == 0 || (3..columns - 3).contains(&column));
    text.push('\n');
    for repeat in &report.program.repeats {
        let rows = span(repeat.first, repeat.first + repeat.rows - 1);
        text += &format!("#{rows}: {} rounds; the lines are those of the first\n", repeat.rounds);
    }
    let totals = report.totals().into_iter().map(|(value, name)| format!("{name}: {value}"));
    text += &(Vec::from_iter(totals).join(", ") + "\n");
    text.extend(report.bound.as_ref().map(|bound| bound.caveat() + "\n"));
    for Listing { rows, summary } in report.program.sharing.iter().flat_map(devices::listings) {
        text += &format!("\n{}{summary}\n", aligned(&rows, |column| column == 3));
    }
    text
}

fn aligned(lines: &[Vec<String>], is_number: impl Fn(usize) -> bool) -> String {
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    let widths: Vec<usize> = (0..lines.first().map_or(0, Vec::len)).filter_map(width).collect();
    let mut text = String::new();
    for line in lines {
        let padded = line.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
            if is_number(column) { format!("{cell:>width$}") } else { format!("{cell:width$}") }
        });
        text += Vec::from_iter(padded).join("  ").trim_end();
        text.push('\n');
    }
    text
}

fn cells(report: &Report, number: usize, row: &Row) -> Vec<String> {
    let figures = report.figures(row);
    let name: String = row.within.iter().map(|place| format!("{place}: ")).collect();
    let lines = || row.sources.iter().filter_map(|source| source.line);
    let lines = lines().min().zip(lines().max()).map(|(first, last)| span(first, last));
    let mut cells = vec![number.to_string(), row.cores.join(">"), name + &row.name];
    cells.extend([figures.calls.to_string(), figures.bytes]);
    cells.extend(figures.measured.into_iter().flatten());
    cells.extend(figures.divided.into_iter().flatten());
    cells.extend([
        row.kernel.clone().unwrap_or_default(),
        lines.unwrap_or_default(),
        ops(&row.sources),
    ]);
    cells
}

fn span(first: usize, last: usize) -> String {
    if first == last { first.to_string() } else { format!("{first}-{last}") }
}

/// The distinct ops without their dialect, those that only arrange elements last.
fn ops(sources: &[Source]) -> String {
    let mut sources = Vec::from_iter(sources);
    sources.sort_by_key(|source| source.is_movement);
    let mut names = Vec::new();
    for name in sources.iter().filter_map(|source| source.op.rsplit('.').next()) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    let more = names.split_off(names.len().min(MOST_NAMED_OPS)).len();
    names.join(" ") + &if more > 0 { format!(" +{more}") } else { String::new() }
}
