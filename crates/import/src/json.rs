//! Reads an operator graph in the JSON of Model Explorer, as SKaiNET exports it.
//!
//! Fields that only concern a viewer, such as `namespace` and `style`, are ignored.

use downhaul_tensor::{ElementType, FloatFormat, TensorType};
use serde::Deserialize;

use crate::error::{Outcome, ensure, refuse};
use crate::graph::Input;
use crate::registry::same_name;
use crate::{Fault, Graph, Node, Param, Port, bookkeeping};

/// The most operands or results of one node.
pub(crate) const MAX_PORTS: usize = 1 << 14;

#[derive(Deserialize)]
struct File {
    graphs: Vec<RawGraph>,
}

#[derive(Deserialize)]
struct RawGraph {
    nodes: Vec<RawNode>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawNode {
    id: String,
    label: String,
    #[serde(default)]
    attrs: Vec<KeyValue>,
    #[serde(default)]
    incoming_edges: Vec<Edge>,
    #[serde(default)]
    outputs_metadata: Vec<Metadata>,
}

#[derive(Deserialize)]
struct KeyValue {
    key: String,
    value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Edge {
    source_node_id: String,
    source_node_output_id: Option<String>,
    target_node_input_id: Option<String>,
}

#[derive(Deserialize)]
struct Metadata {
    id: String,
    #[serde(default)]
    attrs: Vec<KeyValue>,
}

pub fn read(bytes: &[u8]) -> Result<Graph, Fault> {
    if let Some(encoding) = crate::wide_encoding(bytes) {
        let cause = format!("the graph is encoded as {encoding}; save it as UTF-8");
        return Err(Fault::Unreadable(cause));
    }
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let file: File = serde_json::from_slice(text)
        .map_err(|error| Fault::Unreadable(format!("not an operator graph: {error}")))?;
    let [raw] = &file.graphs[..] else {
        refuse!("expected one entry in `graphs`, found {}", file.graphs.len())
    };
    let mut graph = Graph::new();
    for raw in &raw.nodes {
        let mut node = Node::new(&raw.label, []).id(&raw.id);
        if let Err(fault) = fill(&mut node, raw) {
            graph.problems.push(node.problem(fault));
        }
        let tag = raw.outputs_metadata.iter().find_map(|output| output.get("__tensor_tag"));
        if same_name(&node.op, "input") {
            if let Err(fault) = check_input(&node) {
                graph.problems.push(node.problem(fault));
            }
            let name = tag.map_or(format!("arg{}", graph.inputs.len()), String::from);
            let ty = node.declared.into_iter().next().flatten();
            graph.inputs.push(Input {
                name,
                port: Port::of(&raw.id, 0),
                ty: ty.as_ref().map(Into::into),
            });
        } else if let Some(tag) = tag.filter(|_| same_name(&node.op, "weight")) {
            graph.nodes.push(node.with("name", tag));
        } else {
            graph.nodes.push(node);
        }
    }
    Ok(graph)
}

fn fill(node: &mut Node, raw: &RawNode) -> Outcome<()> {
    for KeyValue { key, value } in &raw.attrs {
        let key = key.strip_prefix("__unmapped_").unwrap_or(key);
        node.params.push((key.into(), Param::Text(value.clone())));
    }
    for output in &raw.outputs_metadata {
        let (port, ty) = (port_number(Some(&output.id))?, output.get("tensor_shape"));
        let slot = slot(&mut node.declared, port);
        ensure!(slot.is_none(), "output {port} is described twice");
        *slot = ty.map(tensor_type).transpose()?;
    }
    for edge in &raw.incoming_edges {
        let source =
            Port::of(&edge.source_node_id, port_number(edge.source_node_output_id.as_ref())?);
        let port = port_number(edge.target_node_input_id.as_ref())?;
        if slot(&mut node.operands, port).replace(source).is_some() {
            return Err(Fault::DuplicateEdge(port));
        }
    }
    Ok(())
}

fn check_input(node: &Node) -> Outcome<()> {
    let results: Vec<_> = node.declared.iter().flatten().map(Into::into).collect();
    for (name, value) in &node.params {
        if !bookkeeping::check(name, value, &[], &results)? {
            return Err(Fault::UnknownParameter { name: name.clone(), suggestion: None });
        }
    }
    ensure!(node.operands.is_empty(), "an input takes no operands");
    ensure!(node.declared.len() <= 1, "an input has one output");
    Ok(())
}

fn slot<T>(slots: &mut Vec<Option<T>>, position: usize) -> &mut Option<T> {
    slots.resize_with(slots.len().max(position + 1), || None);
    &mut slots[position]
}

/// The format lets a port of 0 be left out.
fn port_number(text: Option<&String>) -> Outcome<usize> {
    let Some(text) = text else { return Ok(0) };
    match text.trim().parse() {
        Ok(port) if port < MAX_PORTS => Ok(port),
        _ => refuse!("expected a port number below {MAX_PORTS}, found `{text}`"),
    }
}

impl Metadata {
    fn get(&self, key: &str) -> Option<&str> {
        self.attrs.iter().find(|attr| attr.key == key).map(|attr| &*attr.value)
    }
}

/// Reads `FP32[2, 8]`.
fn tensor_type(text: &str) -> Outcome<TensorType> {
    let (element, shape) = text.split_at(text.find(['[', '(']).unwrap_or(text.len()));
    match (element_type(element), list(shape)) {
        (Some(element), Some(shape)) => Ok(TensorType::new(element, shape)),
        _ => refuse!("`tensor_shape`: expected a type such as `FP32[2, 8]`, found `{text}`"),
    }
}

pub(crate) fn element_type(name: &str) -> Option<ElementType> {
    let name = name.trim().to_ascii_uppercase();
    let (kind, bits) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len()));
    Some(match (kind, bits) {
        ("BOOL" | "BOOLEAN", "") => ElementType::Bool,
        ("BF" | "BFLOAT", "16") => ElementType::Float(FloatFormat::BF16),
        ("F" | "FP" | "FLOAT", "16") => ElementType::Float(FloatFormat::F16),
        ("F" | "FP" | "FLOAT", "32") => ElementType::F32,
        ("F" | "FP" | "FLOAT", "64") => ElementType::F64,
        ("I" | "INT", "8" | "16" | "32" | "64") => ElementType::Signed(bits.parse().ok()?),
        ("UI" | "UINT", "8" | "16" | "32" | "64") => ElementType::Unsigned(bits.parse().ok()?),
        _ => return None,
    })
}

/// Reads `[1, 2]`, `(1, 2)` or a lone `1`.
pub(crate) fn list<T: std::str::FromStr>(text: &str) -> Option<Vec<T>> {
    let text = text.trim();
    let within = |open, close| text.strip_prefix(open)?.strip_suffix(close);
    let items = within('[', ']').or(within('(', ')')).unwrap_or(text).trim();
    items.split_terminator(',').map(|item| item.trim().parse().ok()).collect()
}
