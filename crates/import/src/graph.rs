//! The one model of a graph that every front end makes. It checks nothing: conversion does.

use std::fmt;
use std::sync::Arc;

use downhaul_ir::{Dense, Type};
use downhaul_tensor::{Tensor, TensorType};
use foldhash::HashMap;

use crate::{Fault, Problem};

/// A graph of high-level ops, such as `matmul`, `rmsNorm` or `onnx.Conv`.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub(crate) inputs: Vec<Input>,
    /// In any order.
    pub(crate) nodes: Vec<Node>,
    /// If there are none, every output of a computing node that nothing consumes is a result.
    pub(crate) results: Vec<(String, Port)>,
    /// Graphs that nodes call by their op.
    pub(crate) functions: HashMap<String, Function>,
    /// What the front end found wrong, to be reported along with everything else.
    pub(crate) problems: Vec<Problem>,
}

#[derive(Clone, Debug)]
pub(crate) struct Input {
    pub name: String,
    pub port: Port,
    /// The inputs of a subgraph take the types of what they are given.
    pub ty: Option<Type>,
}

#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub body: Graph,
    pub defaults: Vec<(String, Param)>,
}

/// One use of an op.
#[derive(Clone, Debug)]
#[must_use]
pub struct Node {
    pub(crate) id: Arc<str>,
    pub(crate) op: String,
    /// The version of the op's vocabulary.
    pub(crate) version: i64,
    /// An operand that is left out keeps its position.
    pub(crate) operands: Vec<Option<Port>>,
    pub(crate) params: Vec<(String, Param)>,
    /// The names of the results, where the front end names values instead of nodes.
    pub(crate) names: Option<Vec<Option<Port>>>,
    /// The types that the front end expects of the results.
    pub(crate) declared: Vec<Option<TensorType>>,
    /// The value of a constant, if it lies in a file, where it need not be aligned.
    pub(crate) constant: Option<Dense>,
    /// The file and the line of the code that it was exported from.
    pub(crate) source: Option<(Arc<str>, u32)>,
}

/// A value in a graph, which any number of nodes may take as an operand.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Port {
    /// The id of a node, or without `output` the name of a value.
    pub(crate) name: Arc<str>,
    pub(crate) output: Option<usize>,
}

/// The value of a node's parameter. Text is parsed if the op wants a number or a list.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Param {
    /// An integer, or 0 or 1 for a flag.
    Int(i64),
    /// A real number.
    Float(f64),
    /// A word, or anything else in writing.
    Text(String),
    /// A list of integers.
    Ints(Vec<i64>),
    /// A list of real numbers.
    Floats(Vec<f64>),
    /// A list of words.
    Texts(Vec<String>),
    /// A constant.
    Tensor(Tensor),
    /// A branch or the body of a loop.
    Graph(Arc<Graph>),
    /// The value of this parameter of the enclosing function.
    Reference(String),
}

impl Graph {
    /// A graph without nodes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an argument.
    pub fn input(&mut self, name: &str, ty: TensorType) -> Port {
        let port = Port::of(name, 0);
        self.inputs.push(Input { name: name.into(), port: port.clone(), ty: Some((&ty).into()) });
        port
    }

    /// Adds an input that takes whatever it is given, even with open sizes. It is for the graph of a
    /// converter, a branch or a loop.
    pub fn any_input(&mut self, name: &str) -> Port {
        let port = Port::of(name, 0);
        self.inputs.push(Input { name: name.into(), port: port.clone(), ty: None });
        port
    }

    /// Adds a weight, whose value is found under `name` when the graph is imported or compiled.
    pub fn weight(&mut self, name: &str, ty: TensorType) -> Port {
        self.add(Node { declared: vec![Some(ty)], ..Node::new("weight", []).id(name) })
    }

    /// Adds a constant. Its data is shared, not copied.
    pub fn constant(&mut self, value: Tensor) -> Port {
        self.add(Node::new("onnx.Constant", []).with("value", value))
    }

    /// Adds a node and returns its first result; [`Port::output`] gives the others.
    pub fn add(&mut self, mut node: Node) -> Port {
        if node.id.is_empty() {
            node.id = format!("#{}", self.nodes.len()).into();
        }
        let first = Port::of(&node.id, 0);
        self.nodes.push(node);
        first
    }

    /// Adds a result. A graph that names none returns every output that nothing consumes.
    pub fn result(&mut self, name: &str, value: &Port) {
        self.results.push((name.into(), value.clone()));
    }
}

impl Node {
    /// A use of `op`, whose name matches whatever its case and underscores.
    pub fn new<'a>(op: &str, operands: impl IntoIterator<Item = &'a Port>) -> Self {
        Self {
            id: "".into(),
            op: op.into(),
            version: crate::onnx::NEWEST_OPSET,
            operands: operands.into_iter().cloned().map(Some).collect(),
            params: Vec::new(),
            names: None,
            declared: Vec::new(),
            constant: None,
            source: None,
        }
    }

    /// Names the node, for messages and for the locations of its ops.
    pub fn id(self, id: &str) -> Self {
        Self { id: id.into(), ..self }
    }

    /// Sets a parameter.
    pub fn with(mut self, name: &str, value: impl Into<Param>) -> Self {
        self.params.push((name.into(), value.into()));
        self
    }

    pub(crate) fn problem(&self, fault: Fault) -> Problem {
        Problem { node: Some((self.id.to_string(), self.op.clone())), fault }
    }

    /// What operands call the result with this number, if anything.
    pub(crate) fn port(&self, output: usize) -> Option<Port> {
        match &self.names {
            Some(names) => names.get(output)?.clone(),
            None => Some(Port { name: self.id.clone(), output: Some(output) }),
        }
    }

    pub(crate) fn subgraphs(&self) -> impl Iterator<Item = &Graph> {
        self.params.iter().filter_map(|(_, value)| match value {
            Param::Graph(graph) => Some(&**graph),
            _ => None,
        })
    }
}

impl Port {
    /// Another result of the same node, counting from 0.
    #[must_use]
    pub fn output(&self, number: usize) -> Self {
        Self { name: self.name.clone(), output: Some(number) }
    }

    pub(crate) fn of(node: &str, output: usize) -> Self {
        Self { name: node.into(), output: Some(output) }
    }

    pub(crate) fn named(value: &str) -> Self {
        Self { name: value.into(), output: None }
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.output {
            Some(output) => write!(f, "output {output} of node `{}`", self.name),
            None => write!(f, "the value `{}`", self.name),
        }
    }
}

impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Text(text) | Self::Reference(text) => write!(f, "`{text:.80}`"),
            Self::Ints(values) => write!(f, "{values:?}"),
            Self::Floats(values) => write!(f, "{values:?}"),
            Self::Texts(texts) => write!(f, "{texts:?}"),
            Self::Tensor(tensor) => write!(f, "a {}", tensor.ty()),
            Self::Graph(_) => f.write_str("a graph"),
        }
    }
}

macro_rules! params {
    ($($rust:ty => $variant:ident,)*) => {$(
        impl From<$rust> for Param {
            fn from(value: $rust) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

params! {
    bool => Int, i32 => Int, i64 => Int, f32 => Float, f64 => Float, &str => Text, String => Text,
    Vec<i64> => Ints, &[i64] => Ints, Vec<f64> => Floats, Tensor => Tensor, Graph => Graph,
}

impl<const N: usize> From<[i64; N]> for Param {
    fn from(values: [i64; N]) -> Self {
        Self::Ints(values.into())
    }
}
