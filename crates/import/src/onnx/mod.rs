//! Reads an ONNX model into a [`Graph`], and converts its ops.
//!
//! An op of the default domain is named `onnx.Conv`, and any other `domain.Op`. Initializers become
//! constants whose data stays in the mapped file. Only what the outputs need is read.

mod location;
mod needed;
mod ops;
mod proto;
mod sizes;
mod stack_trace;
mod tensor;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use downhaul_ir::Type;
use downhaul_tensor::{Bytes, TensorType};
use foldhash::{HashMap, HashSet};
use prost::Message;

use self::needed::Needed;
pub(crate) use self::ops::TABLES;
pub(crate) use self::ops::microsoft::TABLES as MICROSOFT;
use self::sizes::Arguments;
pub use self::sizes::Sizes;
use self::tensor::Tensors;
use crate::error::{Outcome, ensure, refuse};
use crate::graph::{Function, Input};
use crate::{Fault, Graph, ImportError, Node, Param, Port};

/// The newest version of the default domain whose ops have been checked against their definitions.
pub(crate) const NEWEST_OPSET: i64 = 29;

/// Also lists the files of external data, which only a model with a `path` can have.
pub fn read(
    file: &Bytes,
    path: Option<&Path>,
    sizes: Sizes<'_>,
) -> Result<(Graph, Vec<PathBuf>), ImportError> {
    let unreadable =
        |cause: &dyn std::fmt::Display| Fault::Unreadable(format!("not an ONNX model: {cause}"));
    let shared = prost::bytes::Bytes::from_owner(file.clone());
    let model = proto::Model::decode(shared).map_err(|error| unreadable(&error))?;
    let main = model.graph.as_ref().ok_or_else(|| unreadable(&"it holds no graph"))?;
    let Arguments { inputs, nodes, symbols } = sizes.arguments(main)?;
    let mut reader = Reader { tensors: Tensors::new(file, path), symbols, version: None };

    let mut functions = HashMap::default();
    for function in &model.functions {
        reader.version = opset(&function.opset_import)?.or(opset(&model.opset_import)?);
        let name = op_name(&function.domain, &function.name, &function.overload);
        if functions.insert(name.clone(), reader.function(function)?).is_some() {
            return Err(Fault::DuplicateName(name).into());
        }
    }
    reader.version = opset(&model.opset_import)?;
    let mut graph = Graph { functions, ..reader.graph(main, inputs) };
    graph.nodes.extend(nodes);
    Ok((graph, reader.tensors.into_files()))
}

struct Reader<'a> {
    tensors: Tensors<'a>,
    symbols: HashMap<String, usize>,
    version: Option<i64>,
}

impl Reader<'_> {
    fn graph(&mut self, raw: &proto::Graph, inputs: Vec<Input>) -> Graph {
        let given: HashSet<String> = inputs.iter().map(|input| input.name.clone()).collect();
        let results = raw
            .output
            .iter()
            .map(|output| (output.name.clone(), Port::named(&output.name)))
            .collect();
        let mut graph = Graph { inputs, results, ..Graph::new() };
        let needed = Needed::in_graph(raw);
        let is_read = |name: &String| needed.value(name) && !given.contains(name);
        for initializer in raw.initializer.iter().filter(|tensor| is_read(&tensor.name)) {
            let mut node = Node::new("onnx.Constant", []).id(&initializer.name);
            node.names = Some(vec![Some(Port::named(&initializer.name))]);
            match self.tensors.read_in_place(initializer) {
                Ok(value) => node.constant = Some(value),
                Err(fault) => graph.problems.push(node.problem(fault)),
            }
            graph.nodes.push(node);
        }
        if !raw.sparse_initializer.is_empty() {
            graph.problems.push(Fault::invalid("sparse initializers are not supported").into());
        }
        let described = raw.value_info.iter().chain(&raw.output);
        let types = described
            .filter_map(|info| Some((&*info.name, sizes::static_type(info, &self.symbols)?)));
        self.add_nodes(&mut graph, &raw.node, &needed, &types.collect());
        graph
    }

    fn function(&mut self, raw: &proto::Function) -> Outcome<Function> {
        let mut body = Graph::new();
        body.inputs = raw.input.iter().map(|name| input(name, None)).collect();
        body.results = raw.output.iter().map(|name| (name.clone(), Port::named(name))).collect();
        let needed = Needed::by(&raw.output, &raw.node);
        self.add_nodes(&mut body, &raw.node, &needed, &HashMap::default());
        Ok(Function { body, defaults: self.params(&raw.attribute_proto)? })
    }

    fn add_nodes(
        &mut self,
        graph: &mut Graph,
        nodes: &[proto::Node],
        needed: &Needed<'_>,
        types: &HashMap<&str, TensorType>,
    ) {
        let port = |name: &String| (!name.is_empty()).then(|| Port::named(name));
        for raw in nodes.iter().filter(|node| needed.node(node)) {
            let id = std::iter::once(&raw.name).chain(&raw.output).find(|name| !name.is_empty());
            let mut node = Node::new(&op_name(&raw.domain, &raw.op_type, &raw.overload), []);
            node.id = id.map_or("", |id| id).into();
            node.source = stack_trace::source_of(raw);
            node.version = self.version.unwrap_or(0);
            node.operands = raw.input.iter().map(port).collect();
            let result = |name: &String| port(name).filter(|_| needed.value(name));
            node.names = Some(raw.output.iter().map(result).collect());
            node.declared = raw.output.iter().map(|name| types.get(&**name).cloned()).collect();
            match self.params(&raw.attribute) {
                Ok(_) if self.version.is_none() && is_default(&raw.domain) => {
                    graph
                        .problems
                        .push(node.problem(Fault::invalid("the model imports no opset for it")));
                }
                Ok(params) => node.params = params,
                Err(fault) => graph.problems.push(node.problem(fault)),
            }
            graph.nodes.push(node);
        }
    }

    fn params(&mut self, attributes: &[proto::Attribute]) -> Outcome<Vec<(String, Param)>> {
        attributes
            .iter()
            .map(|attribute| Ok((attribute.name.clone(), self.param(attribute)?)))
            .collect()
    }

    fn param(&mut self, raw: &proto::Attribute) -> Outcome<Param> {
        use proto::AttributeType as Kind;
        if !raw.ref_attr_name.is_empty() {
            return Ok(Param::Reference(raw.ref_attr_name.clone()));
        }
        let text = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).into_owned();
        Ok(match (Kind::try_from(raw.kind), &raw.t, &raw.g) {
            (Ok(Kind::Float), ..) => Param::Float(raw.f.into()),
            (Ok(Kind::Int), ..) => Param::Int(raw.i),
            (Ok(Kind::String), ..) => Param::Text(text(&raw.s)),
            (Ok(Kind::Floats), ..) => {
                Param::Floats(raw.floats.iter().map(|&number| number.into()).collect())
            }
            (Ok(Kind::Ints), ..) => Param::Ints(raw.ints.clone()),
            (Ok(Kind::Strings), ..) => Param::Texts(raw.strings.iter().map(text).collect()),
            (Ok(Kind::Tensor), Some(tensor), _) => Param::Tensor(self.tensors.read(tensor)?),
            (Ok(Kind::Graph), _, Some(graph)) => {
                let inputs = graph.input.iter().map(|info| input(&info.name, None)).collect();
                Param::Graph(Arc::new(self.graph(graph, inputs)))
            }
            (Ok(Kind::Type), ..) => Param::Text("a type".into()),
            _ => refuse!("attribute `{}` is of a kind that is not supported", raw.name),
        })
    }
}

fn input(name: &str, ty: Option<Type>) -> Input {
    Input { name: name.into(), port: Port::named(name), ty }
}

fn is_default(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

fn op_name(domain: &str, op: &str, overload: &str) -> String {
    let domain = if is_default(domain) { "onnx" } else { domain };
    let colon = if overload.is_empty() { "" } else { ":" };
    format!("{domain}.{op}{colon}{overload}")
}

/// The version of the default domain.
fn opset(imports: &[proto::Opset]) -> Outcome<Option<i64>> {
    let version =
        imports.iter().find(|import| is_default(&import.domain)).map(|import| import.version);
    let found = version.unwrap_or(0);
    ensure!(
        found <= NEWEST_OPSET,
        "opset {found} is newer than {NEWEST_OPSET}, the newest supported"
    );
    Ok(version)
}
