//! Orders the nodes of a graph so that each follows those it depends on.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::{Fault, Graph, Node, Problem};

/// How many nodes of a cycle a message names.
const SHOWN: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    New,
    Open,
    Done,
}

/// Every node's position, with `false` for a node that closes a cycle, and what is malformed.
/// A graph that is in order already keeps that order.
pub fn sort(graph: &Graph) -> (Vec<(usize, bool)>, Vec<Problem>) {
    let (mut problems, mut producers) = (Vec::new(), HashMap::default());
    for input in &graph.inputs {
        if producers.insert(&*input.port.name, None).is_some() {
            problems.push(Fault::DuplicateName(input.port.name.to_string()).into());
        }
    }
    for (position, node) in graph.nodes.iter().enumerate() {
        for name in names(node) {
            if producers.insert(name, Some(position)).is_some() {
                problems.push(node.problem(Fault::DuplicateName(name.to_string())));
            }
        }
    }
    let pending = |position: usize| {
        let needed = needs(&graph.nodes[position]).into_iter();
        let found: Vec<usize> = needed.filter_map(|name| *producers.get(name)?).collect();
        (position, found.into_iter(), true)
    };

    let (mut marks, mut order) = (vec![Mark::New; graph.nodes.len()], Vec::new());
    for root in 0..graph.nodes.len() {
        let mut path = Vec::from_iter((marks[root] == Mark::New).then(|| pending(root)));
        while let Some((position, producers, is_sound)) = path.last_mut() {
            let position = *position;
            marks[position] = Mark::Open;
            match producers.next() {
                None => {
                    marks[position] = Mark::Done;
                    order.push((position, *is_sound));
                    path.pop();
                }
                Some(next) if marks[next] == Mark::New => path.push(pending(next)),
                Some(next) if marks[next] == Mark::Open && *is_sound => {
                    *is_sound = false;
                    let back =
                        path.iter().rev().map(|step| step.0).take_while(|&node| node != next);
                    let mut cycle: Vec<usize> = back.take(SHOWN).chain([next]).collect();
                    cycle.reverse();
                    let ids = cycle.iter().map(|&node| graph.nodes[node].id.to_string()).collect();
                    problems.push(graph.nodes[position].problem(Fault::Cycle(ids)));
                }
                Some(_) => {}
            }
        }
    }
    (order, problems)
}

/// For each node id, which of its outputs are operands.
pub fn consumed(graph: &Graph) -> HashMap<&str, HashSet<usize>> {
    let mut consumed: HashMap<&str, HashSet<usize>> = HashMap::default();
    for port in graph.nodes.iter().flat_map(|node| &node.operands).flatten() {
        if let Some(output) = port.output {
            consumed.entry(&port.name).or_default().insert(output);
        }
    }
    consumed
}

/// The names by which operands refer to the results of `node`.
pub fn names(node: &Node) -> impl Iterator<Item = &Arc<str>> {
    let values = node.names.iter().flatten().flatten().map(|port| &port.name);
    values.chain(node.names.is_none().then_some(&node.id))
}

/// The names that `node` refers to, counting what its subgraphs take from outside.
fn needs(node: &Node) -> Vec<&str> {
    let mut needed: Vec<&str> = node.operands.iter().flatten().map(|port| &*port.name).collect();
    for graph in node.subgraphs() {
        let inputs = graph.inputs.iter().map(|input| &input.port.name);
        let own: HashSet<&str> =
            inputs.chain(graph.nodes.iter().flat_map(names)).map(|name| &**name).collect();
        let results = graph.results.iter().map(|(_, port)| &*port.name);
        let used = graph.nodes.iter().flat_map(needs).chain(results);
        needed.extend(used.filter(|name| !own.contains(name)));
    }
    needed
}
