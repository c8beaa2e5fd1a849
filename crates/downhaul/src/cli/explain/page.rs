//! The explanation as one self-contained HTML page.
//!
//! Text from the program enters the page only as JSON, and the page's script puts it only into text
//! nodes, so none of it can become markup.

use serde_json::json;

use super::{Assembly, Bound, Figures, Report, devices};

pub fn render(report: &Report, assembly: &Assembly) -> String {
    let figures = report.program.rows.iter().map(|row| {
        let Figures { calls, bytes, measured, divided } = report.figures(row);
        json!({
            "calls": calls,
            "bytes": bytes,
            "measured": measured,
            "divided": divided,
            "code": assembly.function_of(row),
        })
    });
    let data = json!({
        "title": report.title,
        "totals": report.totals(),
        "headings": report.headings(),
        "caveat": report.bound.as_ref().map(Bound::caveat),
        "sharing": report.program.sharing.as_ref().map(devices::listings),
        "program": report.program,
        "assembly": assembly.functions,
        "figures": Vec::from_iter(figures),
        "nanoseconds": report.profile.as_ref().map(|profile| &profile.nanoseconds),
    });
    format!(
        include_str!("page.html"),
        style = include_str!("page.css"),
        script = include_str!("page.js"),
        // Only `<` can end a script element or open a comment in it.
        data = data.to_string().replace('<', "\\u003c"),
    )
}
