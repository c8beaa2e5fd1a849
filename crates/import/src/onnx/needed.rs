//! Finds the part of a graph that its outputs need. The rest is never read, so it cannot stop a model.

use foldhash::{HashMap, HashSet};

use super::proto;

/// The names of the values that `outputs` depend on, and their own.
pub struct Needed<'a>(HashSet<&'a str>);

impl<'a> Needed<'a> {
    pub fn by(outputs: impl IntoIterator<Item = &'a String>, nodes: &'a [proto::Node]) -> Self {
        let mut producers: HashMap<&str, Vec<usize>> = HashMap::default();
        for (position, node) in nodes.iter().enumerate() {
            node.output.iter().for_each(|name| producers.entry(name).or_default().push(position));
        }
        let mut pending = Vec::from_iter(outputs.into_iter().map(String::as_str));
        let (mut names, mut is_visited) = (HashSet::default(), vec![false; nodes.len()]);
        while let Some(name) = pending.pop() {
            if name.is_empty() || !names.insert(name) {
                continue;
            }
            for &position in producers.get(name).into_iter().flatten() {
                if !std::mem::replace(&mut is_visited[position], true) {
                    pending.extend(nodes[position].input.iter().map(String::as_str));
                    pending.extend(nodes[position].subgraphs().flat_map(captured));
                }
            }
        }
        Self(names)
    }

    pub fn in_graph(graph: &'a proto::Graph) -> Self {
        Self::by(graph.output.iter().map(|output| &output.name), &graph.node)
    }

    pub fn value(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    pub fn node(&self, node: &proto::Node) -> bool {
        node.output.iter().any(|name| self.value(name))
    }
}

/// The values that nothing needs but one branch of one `If`, with a number for that branch.
pub fn sole_branches(graph: &proto::Graph) -> HashMap<&str, usize> {
    let (needed, mut branches) = (Needed::in_graph(graph), 0..);
    let mut readers = HashMap::from_iter(graph.output.iter().map(|output| (&*output.name, None)));
    for node in graph.node.iter().filter(|node| needed.node(node)) {
        readers.extend(node.input.iter().map(|name| (&**name, None)));
        for inner in node.subgraphs() {
            let branch = branches.next().filter(|_| node.op_type == "If");
            for name in captured(inner) {
                readers.entry(name).and_modify(|reader| *reader = None).or_insert(branch);
            }
        }
    }
    readers.into_iter().filter_map(|(name, branch)| Some((name, branch?))).collect()
}

/// The values that a subgraph needs from the graphs around it.
fn captured(graph: &proto::Graph) -> HashSet<&str> {
    let Needed(mut names) = Needed::in_graph(graph);
    let inputs = graph.input.iter().map(|input| &input.name);
    let constants = graph.initializer.iter().map(|tensor| &tensor.name);
    for own in inputs.chain(constants).chain(graph.node.iter().flat_map(|node| &node.output)) {
        names.remove(&**own);
    }
    names
}

impl proto::Node {
    fn subgraphs(&self) -> impl Iterator<Item = &proto::Graph> {
        self.attribute.iter().filter_map(|attribute| attribute.g.as_ref())
    }
}
