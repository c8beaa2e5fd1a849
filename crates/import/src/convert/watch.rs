//! Keeps the names of a graph's values, for a run that is traced.

use downhaul_dialects::downhaul::Watched;

use super::scope::Scope;
use crate::compound::Value;
use crate::emit::Output;
use crate::error::Outcome;
use crate::registry::same_name;
use crate::{Graph, Node, Port};

/// Watches the inputs of `graph`, if `scope` is watched.
pub fn inputs(output: &Output, graph: &Graph, scope: &Scope<'_>) -> Outcome<()> {
    let maker = if scope.depth == 0 { Watched::INPUT } else { "an input of a subgraph" };
    let described = Watched { maker: maker.into(), ..Watched::default() };
    graph.inputs.iter().try_for_each(|input| watch(output, graph, &input.port, &described, scope))
}

/// The same for the results of a node. Weights are left out, since no run computes them.
pub fn results(
    output: &Output,
    graph: &Graph,
    node: &Node,
    count: usize,
    scope: &Scope<'_>,
) -> Outcome<()> {
    let Some(prefix) = &scope.watched_as else { return Ok(()) };
    if node.constant.is_some() || same_name(&node.op, "weight") {
        return Ok(());
    }
    let inside = node.subgraphs().flat_map(|inner| &inner.results);
    let described = Watched {
        maker: format!("node `{}` ({})", node.id, node.op),
        made_of: node.operands.iter().flatten().map(|port| name(prefix, port)).collect(),
        made_inside: inside.map(|(_, port)| name(prefix, port)).collect(),
        ..Watched::default()
    };
    let mut ports = (0..count).filter_map(|number| node.port(number));
    ports.try_for_each(|port| watch(output, graph, &port, &described, scope))
}

fn watch(
    output: &Output,
    graph: &Graph,
    port: &Port,
    described: &Watched,
    scope: &Scope<'_>,
) -> Outcome<()> {
    let (Some(prefix), Some(value)) = (&scope.watched_as, scope.values.get(port)) else {
        return Ok(());
    };
    let mut names = vec![name(prefix, port)];
    let results = graph.results.iter().filter(|result| scope.depth == 0 && result.1 == *port);
    names.extend(Vec::from_iter(
        results.map(|result| result.0.clone()).filter(|it| *it != names[0]),
    ));
    let repeats = !(scope.steps.is_empty() && prefix.is_empty());
    let one = |id, suffix: &str| {
        let names = names.iter().map(|name| format!("{name}{suffix}")).collect();
        output.emitter().many(Watched { names, repeats, ..described.clone() }.state(id)).map(drop)
    };
    match value {
        Value::Tensor(array) => one(array.id, ""),
        Value::List(items) => {
            items.iter().zip(0..).try_for_each(|(item, at)| one(item.id, &format!(".{at}")))
        }
        Value::Stack(_) | Value::Absent | Value::Maybe(..) => Ok(()),
    }
}

fn name(prefix: &str, port: &Port) -> String {
    match port.output {
        None | Some(0) => format!("{prefix}{}", port.name),
        Some(output) => format!("{prefix}{}#{output}", port.name),
    }
}
