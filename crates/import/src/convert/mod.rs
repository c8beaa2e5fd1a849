//! Turns a graph into a verified module, or into the list of everything that prevents it.
//!
//! A node that fails defines no value. A node that needs such a value is counted as blocked, and is
//! no cause of its own. So the problems are root causes, and without problems every node has been
//! converted.

mod call;
mod operands;
mod order;
mod params;
mod placeholder;
mod scope;
mod watch;

use std::cell::{Cell, RefCell};

use downhaul_ir::Verified;
use downhaul_tensor::Tensor;
use foldhash::{HashMap, HashSet};

pub use self::call::Call;
use self::scope::Scope;
use crate::compound::{self, Value};
use crate::emit::Output;
use crate::error::{Outcome, refuse};
use crate::graph::Function;
use crate::registry::same_name;
use crate::{Fault, Graph, ImportError, Node, Port, Problem, Registry};

/// How deep subgraphs and function calls may nest.
const MAX_DEPTH: usize = 32;
/// The most nodes, counting those of a function once for each call.
const MAX_NODES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub struct Settings<'a> {
    /// What diagnostics call the graph.
    pub name: &'a str,
    pub registry: &'a Registry,
    /// The values of `weight` nodes, or why they cannot be read. Without them, the module refers to
    /// each weight by name.
    pub weights: Option<&'a std::collections::HashMap<String, Result<Tensor, String>>>,
    /// The module also refers by name to weights of at least this many bytes.
    pub external_from: usize,
    /// Puts a placeholder where a node cannot be converted.
    pub lenient: bool,
    /// Puts a `downhaul.watch` on each value.
    pub watches: bool,
}

pub struct Converted {
    pub module: Verified,
    /// Why there are placeholders, if there are any.
    pub unconverted: ImportError,
}

pub fn convert(graph: &Graph, settings: Settings<'_>) -> Result<Converted, ImportError> {
    let conversion = Conversion {
        settings,
        functions: &graph.functions,
        output: Output::new(settings.name),
        findings: RefCell::default(),
        nodes_left: Cell::new(Some(MAX_NODES)),
    };
    let outcome = conversion.main(graph);
    let Findings { mut problems, blocked, .. } = conversion.findings.into_inner();
    let is_usable = outcome.is_ok() && (settings.lenient || problems.is_empty());
    problems.extend(outcome.err().filter(|fault| *fault != Fault::Inside).map(Problem::from));
    let unconverted = ImportError { problems, blocked };
    if !is_usable {
        return Err(unconverted);
    }
    Ok(Converted { module: conversion.output.finish()?, unconverted })
}

struct Conversion<'a> {
    settings: Settings<'a>,
    functions: &'a HashMap<String, Function>,
    output: Output,
    findings: RefCell<Findings>,
    nodes_left: Cell<Option<usize>>,
}

#[derive(Default)]
struct Findings {
    problems: Vec<Problem>,
    /// Where in `problems` each unsupported op is.
    unsupported: HashMap<String, usize>,
    blocked: usize,
}

impl Conversion<'_> {
    fn main(&self, graph: &Graph) -> Outcome<()> {
        let mut arguments = Vec::new();
        for input in &graph.inputs {
            let Some(ty) = input.ty else {
                graph.problems.iter().for_each(|problem| self.report(problem.clone()));
                refuse!("input `{}` needs a `tensor_shape`", input.name)
            };
            let named = |fault| Fault::Invalid(format!("input `{}`: {fault}", input.name));
            let argument = self.output.argument(ty).map_err(named)?;
            arguments.push(Value::Tensor(self.output.emitter().array(argument)));
        }
        let mut results = Vec::new();
        let mut scope = Scope::default();
        scope.watched_as = self.settings.watches.then(String::new);
        for (at, value) in self.graph(graph, &arguments, scope)?.iter().enumerate() {
            results.extend(value.results(graph.results.get(at).map_or("", |result| &result.0))?);
        }
        let (names, results): (Vec<String>, Vec<_>) = results.into_iter().unzip();
        let inputs: Vec<&str> = graph.inputs.iter().map(|input| &*input.name).collect();
        let outputs: Vec<&str> =
            names.iter().filter(|_| !graph.results.is_empty()).map(|name| &**name).collect();
        for names in [&inputs, &outputs] {
            let mut seen = HashSet::default();
            if let Some(&name) = names.iter().find(|&name| !seen.insert(name)) {
                return Err(Fault::DuplicateName(name.into()));
            }
        }
        self.output.define_main(&inputs, &outputs, &results);
        Ok(())
    }

    /// Converts the nodes of `graph` at the output's position, and returns its results.
    fn graph<'c: 's, 's>(
        &'c self,
        graph: &Graph,
        given: &[Value<'s>],
        mut scope: Scope<'s>,
    ) -> Outcome<Vec<Value<'c>>> {
        let ports = graph.inputs.iter().map(|input| input.port.clone());
        scope.values.extend(ports.zip(given.iter().cloned()));
        watch::inputs(&self.output, graph, &scope)?;

        let (order, malformed) = order::sort(graph);
        let is_malformed = !(malformed.is_empty() && graph.problems.is_empty());
        let faulty: HashSet<&str> =
            graph.problems.iter().filter_map(|problem| Some(&*problem.node.as_ref()?.0)).collect();
        graph.problems.iter().cloned().chain(malformed).for_each(|problem| self.report(problem));
        let consumed = order::consumed(graph);
        let (mut counts, mut all_converted) = (vec![0; graph.nodes.len()], true);
        for (position, is_reachable) in order {
            let node = &graph.nodes[position];
            self.check_limits(node, scope.depth)?;
            let outer = self.output.attribute_to(node);
            let mut results = match is_reachable && !faulty.contains(&*node.id) {
                true => self.node(node, &scope),
                false => {
                    self.is_supported(node);
                    None
                }
            };
            if results.is_none() && self.settings.lenient && scope.depth == 0 {
                let used = consumed.get(&*node.id).and_then(|ports| ports.iter().max().copied());
                let stand_ins = placeholder::stand_in(self.output.emitter(), node, used, &scope)?;
                results = Some(compound::values(&stand_ins));
            }
            all_converted &= results.is_some();
            counts[position] = results.as_ref().map_or(0, Vec::len);
            scope.define(node, results);
            watch::results(&self.output, graph, node, counts[position], &scope)?;
            self.output.restore(outer);
        }
        if is_malformed || !all_converted {
            return Err(Fault::Inside);
        }

        let mut ports: Vec<Port> = graph.results.iter().map(|(_, port)| port.clone()).collect();
        if ports.is_empty() {
            let computing = graph.nodes.iter().zip(counts);
            for (node, count) in
                computing.filter(|(node, _)| node.names.is_none() && !same_name(&node.op, "weight"))
            {
                let is_free = |port: &usize| {
                    consumed.get(&*node.id).is_none_or(|ports| !ports.contains(port))
                };
                ports.extend((0..count).filter(is_free).filter_map(|port| node.port(port)));
            }
        }
        if ports.is_empty() {
            return Err(Fault::NoResults);
        }
        let result = |port: &Port| match scope.get(port) {
            Some(value) => Ok(value.rebound(self.output.emitter())),
            None if scope.has_failed(port) => Err(Fault::Inside),
            None => refuse!("a result of the graph is {port}, which does not exist"),
        };
        ports.iter().map(result).collect()
    }

    /// The node's results, or nothing after recording why.
    fn node(&self, node: &Node, scope: &Scope<'_>) -> Option<Vec<Value<'_>>> {
        let mut can_convert = self.is_supported(node);
        let (mut operands, mut is_blocked) = (Vec::new(), false);
        for (position, port) in node.operands.iter().enumerate() {
            let value = port.as_ref().and_then(|port| scope.get(port));
            match (port, &value) {
                (_, Some(Value::Tensor(array))) => is_blocked |= !array.ty.is_tensor(),
                (_, Some(_)) => {}
                (Some(port), None) if scope.has_failed(port) => is_blocked = true,
                (Some(_), None) if scope.may_omit(port) => {}
                (Some(_), None) => {
                    let fault = Fault::MissingOperand { port: position, producer: port.clone() };
                    self.report(node.problem(fault));
                    can_convert = false;
                }
                (None, None) => {}
            }
            operands.push(value);
        }
        if can_convert && is_blocked {
            self.findings.borrow_mut().blocked += 1;
        }
        if !can_convert || is_blocked {
            self.survey(node);
            return None;
        }
        let call = Call::new(self, node, scope, operands);
        let kept = |value: &Value<'_>| match value.rebound(self.output.emitter()) {
            Value::Tensor(array) => self.output.settled(array).map(Value::Tensor),
            other => Ok(other),
        };
        let outcome = call.convert().and_then(|results| results.iter().map(kept).collect());
        outcome.map_err(|fault| self.report(node.problem(fault))).ok()
    }

    /// Whether the node's op has a converter. If not, that is recorded.
    fn is_supported(&self, node: &Node) -> bool {
        if self.functions.contains_key(&node.op) || self.settings.registry.get(&node.op).is_some() {
            return true;
        }
        let Findings { problems, unsupported, .. } = &mut *self.findings.borrow_mut();
        let position = *unsupported.entry(node.op.clone()).or_insert_with(|| {
            let suggestion = self.settings.registry.suggest(&node.op);
            problems.push(node.problem(Fault::UnsupportedOp { count: 0, suggestion }));
            problems.len() - 1
        });
        if let Fault::UnsupportedOp { count, .. } = &mut problems[position].fault {
            *count += 1;
        }
        false
    }

    /// Finds the unsupported ops inside a node that will not be converted.
    fn survey(&self, node: &Node) {
        for inner in node.subgraphs().flat_map(|graph| &graph.nodes) {
            self.is_supported(inner);
            self.survey(inner);
        }
    }

    /// Once a limit is passed, the whole conversion ends, with that one report.
    fn check_limits(&self, node: &Node, depth: usize) -> Outcome<()> {
        let Some(left) = self.nodes_left.get() else { return Err(Fault::Inside) };
        self.nodes_left.set(left.checked_sub(1).filter(|_| depth <= MAX_DEPTH));
        if self.nodes_left.get().is_some() {
            return Ok(());
        }
        self.report(node.problem(Fault::Invalid(match left {
            0 => format!("there are more than {MAX_NODES} nodes"),
            _ => format!("graphs nest more than {MAX_DEPTH} deep"),
        })));
        Err(Fault::Inside)
    }

    fn report(&self, problem: Problem) {
        if problem.fault != Fault::Inside {
            self.findings.borrow_mut().problems.push(problem);
        }
    }
}
