//! `downhaul spec`: the op declarations as a specification, for people and for programs.

use downhaul_dialects::registry;
use downhaul_ir::decl::{Arity, Constraint, Enforcement, Group};
use downhaul_ir::{Diagnostic, OpDef};
use serde_json::{Value, json};

use super::{Format, terminal};
use crate::Result;

/// Describe ops and the constraints that `check` holds them to
///
/// Without a name, lists every op; `--format json` then exports them in full.
#[derive(clap::Args)]
pub struct Spec {
    /// A dialect, an op such as `stablehlo.gather`, or a code such as `stablehlo.gather.C13`
    #[arg(value_name = "OP | CODE")]
    name: Option<String>,

    /// How to write the description
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// The labels of errors that follow from an op's signature rather than from a constraint.
const STRUCTURAL: [&str; 6] = ["attribute", "operand", "position", "region", "result", "successor"];

impl Spec {
    pub fn run(self) -> Result<()> {
        let (ops, label) = select(self.name.as_deref())?;
        let text = match (self.format, label) {
            (Format::Json, _) => {
                let ops: Vec<Value> = ops.iter().map(|def| to_json(def, label)).collect();
                format!("{:#}\n", json!({ "ops": ops }))
            }
            (Format::Text, Some(_)) => rules(ops[0], label)
                .iter()
                .map(|rule| format!("{}: {}\n", rule.code, rule.text()))
                .collect(),
            (Format::Text, None) if self.name.is_none() => {
                ops.iter().map(|def| format!("{:40} {}\n", def.name, def.doc)).collect()
            }
            (Format::Text, None) => ops.iter().map(|def| page(def)).collect::<Vec<_>>().join("\n"),
        };
        terminal::print(&text)
    }
}

/// The ops that `name` stands for, in alphabetical order, and the constraint if it is a code.
fn select(name: Option<&str>) -> Result<(Vec<&'static OpDef>, Option<&str>)> {
    let is_named = |def: &&OpDef| name.is_none_or(|name| name == def.name || name == def.dialect());
    let mut ops: Vec<_> = registry().ops().filter(is_named).collect();
    ops.sort_by_key(|def| def.name);
    let Some(name) = name.filter(|_| ops.is_empty()) else { return Ok((ops, None)) };
    let code = name.rsplit_once('.').and_then(|(op, label)| Some((registry().op(op)?, label)));
    let error = match code {
        Some((def, label)) if def.constraints().any(|constraint| constraint.label == label) => {
            return Ok((vec![def], Some(label)));
        }
        Some((def, label)) if STRUCTURAL.contains(&label) => return Ok((vec![def], None)),
        Some((def, label)) => {
            Diagnostic::error("unknown-code", format!("{} has no constraint `{label}`", def.name))
                .note(format!("`downhaul spec {}` lists its constraints", def.name))
        }
        None => {
            let unknown = Diagnostic::error("unknown-op", format!("unknown op `{name}`"));
            unknown.did_you_mean(registry().op_meant(name))
        }
    };
    Err(error.into())
}

/// Everything that is declared under one code.
struct Rule {
    code: String,
    parts: Vec<&'static Constraint>,
}

impl Rule {
    fn text(&self) -> String {
        let marked = self.parts.iter().map(|part| match part.enforcement {
            Enforcement::Error(_) => part.text.to_owned(),
            Enforcement::Warning(_) => format!("Only a warning: {}", part.text),
            Enforcement::AtRunTime => format!("Known only at run time: {}", part.text),
        });
        marked.collect::<Vec<_>>().join(" ")
    }
}

/// The op's rules, or only the one with this label: numbered ones first, in their order.
fn rules(def: &OpDef, only: Option<&str>) -> Vec<Rule> {
    let mut all: Vec<_> = def
        .constraints()
        .filter(|constraint| only.is_none_or(|label| label == constraint.label))
        .collect();
    let number = |label: &str| label.strip_prefix('C').and_then(|digits| digits.parse().ok());
    all.sort_by_key(|constraint| {
        (
            number(constraint.label).unwrap_or(u32::MAX),
            constraint.label,
            !matches!(constraint.enforcement, Enforcement::Error(_)),
        )
    });
    let rule = |parts: &[&'static Constraint]| Rule {
        code: format!("{}.{}", def.name, parts[0].label),
        parts: parts.to_vec(),
    };
    all.chunk_by(|a, b| a.label == b.label).map(rule).collect()
}

fn arity_name(arity: Arity) -> &'static str {
    match arity {
        Arity::One => "one",
        Arity::Optional => "optional",
        Arity::Many => "variadic",
    }
}

/// As Markdown.
pub fn page(def: &OpDef) -> String {
    let mut lines = vec![format!("## {}\n\n{}\n", def.name, def.doc)];
    let mut item = |role: &str, name: &str, arity: Arity, description: &str| {
        let count =
            if arity == Arity::One { String::new() } else { format!(" ({})", arity_name(arity)) };
        let colon = if description.is_empty() { "" } else { ": " };
        lines.push(format!("- {role} `{name}`{count}{colon}{description}"));
    };
    def.operands
        .iter()
        .for_each(|group| item("Operand", group.name, group.arity, group.rule.description));
    for attr in def.attrs {
        item(
            "Attribute",
            attr.name,
            if attr.required { Arity::One } else { Arity::Optional },
            &attr.description(),
        );
    }
    def.regions.iter().for_each(|&(name, arity)| item("Region", name, arity, ""));
    def.successors.iter().for_each(|&(name, arity)| item("Successor", name, arity, ""));
    def.results
        .iter()
        .for_each(|group| item("Result", group.name, group.arity, group.rule.description));
    lines.extend(
        rules(def, None)
            .iter()
            .map(|rule| format!("- **{}**: {}", rule.parts[0].label, rule.text())),
    );
    lines.join("\n") + "\n"
}

fn to_json(def: &OpDef, label: Option<&str>) -> Value {
    let groups = |groups: &[Group]| -> Value {
        let group = |group: &Group| json!({ "name": group.name, "arity": arity_name(group.arity), "type": group.rule.description });
        groups.iter().map(group).collect()
    };
    let nested = |all: &[(&str, Arity)]| -> Value {
        all.iter()
            .map(|&(name, arity)| json!({ "name": name, "arity": arity_name(arity) }))
            .collect()
    };
    let attributes = def.attrs.iter().map(
        |attr| json!({ "name": attr.name, "required": attr.required, "type": attr.description() }),
    );
    let constraints = rules(def, label).into_iter().map(|rule| {
        let enforcement = rule.parts.iter().map(|part| match part.enforcement {
            Enforcement::Error(_) => "error",
            Enforcement::Warning(_) => "warning",
            Enforcement::AtRunTime => "run-time",
        });
        json!({ "code": rule.code, "text": rule.text(), "enforcement": enforcement.collect::<Value>() })
    });
    json!({
        "name": def.name,
        "summary": def.doc,
        "operands": groups(def.operands),
        "attributes": attributes.collect::<Value>(),
        "regions": nested(def.regions),
        "successors": nested(def.successors),
        "results": groups(def.results),
        "traits": def.traits.names().map(str::to_lowercase).collect::<Value>(),
        "has_custom_syntax": def.syntax.is_some(),
        "infers_results": def.infer.is_some(),
        "constraints": constraints.collect::<Value>(),
    })
}
