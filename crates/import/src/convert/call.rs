//! What a converter sees of its node. It records what was asked for, so that an operand or a
//! parameter that the converter never looked at is an error instead of being dropped.

use std::cell::{Cell, RefCell};

use downhaul_builder::Emitter;
use downhaul_ir::{Type, ValueId};
use downhaul_tensor::{Tensor, TensorType};

use super::{Conversion, Scope};
use crate::emit::Array;
use crate::error::{Outcome, ensure, refuse};
use crate::graph::Function;
use crate::registry::{Builtin, Converter, same_name};
use crate::{Fault, Graph, Node, Param};

/// A node that is being converted: the types of its operands, and its parameters.
///
/// A parameter that the converter does not ask for is reported as unknown.
pub struct Call<'a> {
    conversion: &'a Conversion<'a>,
    node: &'a Node,
    scope: &'a Scope<'a>,
    operands: Vec<Option<ValueId>>,
    used: Vec<Cell<bool>>,
    pub(super) params: Vec<(&'a str, &'a Param)>,
    pub(super) asked: RefCell<Vec<&'static str>>,
}

impl<'a> Call<'a> {
    /// The type of each operand. Fails if one before the last is left out.
    pub fn operand_types(&self) -> Result<Vec<TensorType>, Fault> {
        Ok(self.operands_from(0)?.iter().filter_map(|operand| operand.ty.host_tensor()).collect())
    }

    pub(super) fn new(
        conversion: &'a Conversion<'a>,
        node: &'a Node,
        scope: &'a Scope<'a>,
        operands: Vec<Option<ValueId>>,
    ) -> Self {
        let resolve = |(name, value): &'a (String, Param)| match value {
            Param::Reference(outer) => {
                scope.params.iter().find(|param| param.0 == outer).map(|param| (&**name, param.1))
            }
            _ => Some((&**name, value)),
        };
        let params = node.params.iter().filter_map(resolve).collect();
        let used = operands.iter().map(|operand| Cell::new(operand.is_none())).collect();
        Self { conversion, node, scope, operands, used, params, asked: RefCell::default() }
    }

    pub(super) fn convert(&'a self) -> Outcome<Vec<ValueId>> {
        let Conversion { functions, settings, .. } = self.conversion;
        let results = match (functions.get(&self.node.op), settings.registry.get(&self.node.op)) {
            (Some(function), _) => self.inline(function)?,
            (None, Some(converter)) => {
                let results = self.run(converter)?;
                self.check_all_used()?;
                results
            }
            (None, None) => refuse!("this op is not supported"),
        };
        let expected =
            (0..self.result_count().max(self.node.declared.len())).rfind(|&port| self.wants(port));
        let count = results.len();
        ensure!(expected < Some(count), "output {} is not supported", expected.unwrap_or(0));
        // In ONNX, a declared type is only a hint, and exporters leave stale ones behind.
        for (number, result) in results.iter().enumerate().filter(|_| self.node.names.is_none()) {
            let (found, declared) = (result.ty, self.declared(number).unwrap_or(result.ty));
            ensure!(found == declared, "output {number} is declared {declared}, but is {found}");
        }
        Ok(results.iter().map(|result| result.id).collect())
    }

    fn run(&'a self, converter: &Converter) -> Outcome<Vec<Array<'a>>> {
        match converter {
            Converter::Builtin(Builtin::One(convert)) => Ok(vec![convert(self)?]),
            Converter::Builtin(Builtin::Many(convert)) => convert(self),
            Converter::Expansion(expand) => {
                let (graph, operands) = (expand(self)?, self.operands_from(0)?);
                for (input, given) in graph.inputs.iter().zip(&operands) {
                    let (ty, found) = (input.ty.as_ref().map_or(given.ty, Type::from), given.ty);
                    ensure!(ty == found, "`{}`: expected {ty}, found {found}", input.name);
                }
                self.enter(&graph, &operands, self.scope.called(&[], Default::default()))
            }
        }
    }

    fn inline(&self, function: &Function) -> Outcome<Vec<Array<'a>>> {
        let defaults = function.defaults.iter().map(|(name, value)| (&**name, value));
        let params: Vec<_> = self.params.iter().copied().chain(defaults).collect();
        let inputs = &function.body.inputs;
        if self.operands.len() > inputs.len() {
            return Err(Fault::ExtraOperand(inputs.len()));
        }
        let ports =
            || inputs.iter().zip(0..).map(|(input, at)| (input.port.clone(), self.optional(at)));
        let omitted = ports().filter(|(_, given)| given.is_none()).map(|(port, _)| port);
        let mut scope = self.scope.called(&params, omitted.collect());
        scope.values.extend(ports().filter_map(|(port, given)| Some((port, given?.id))));
        Ok(self.terms(self.conversion.graph(&function.body, &[], scope)?))
    }

    fn check_all_used(&self) -> Outcome<()> {
        if let Some(position) = self.used.iter().position(|used| !used.get()) {
            return Err(Fault::ExtraOperand(position));
        }
        let asked = self.asked.borrow();
        let known = || asked.iter().flat_map(|names| names.split('/'));
        match self.params.iter().find(|(name, _)| !known().any(|known| same_name(known, name))) {
            Some(&(name, _)) => {
                let suggestion = downhaul_ir::closest(name, known()).map(String::from);
                Err(Fault::UnknownParameter { name: name.into(), suggestion })
            }
            None => Ok(()),
        }
    }

    pub(crate) fn emitter(&self) -> Emitter<'a, Fault> {
        self.conversion.output.emitter()
    }

    pub(crate) fn version(&self) -> i64 {
        self.node.version
    }

    pub(crate) fn id(&self) -> &'a str {
        &self.node.id
    }

    /// The type that the front end gave a result.
    pub(crate) fn declared(&self, output: usize) -> Option<Type> {
        self.node.declared.get(output)?.as_ref().map(Type::from)
    }

    /// How many results the front end lists, if it names them.
    pub(crate) fn result_count(&self) -> usize {
        self.node.names.as_ref().map_or(0, Vec::len)
    }

    /// Whether the front end names or describes this result.
    pub(crate) fn wants(&self, output: usize) -> bool {
        match &self.node.names {
            Some(_) => self.node.port(output).is_some(),
            None => self.declared(output).is_some(),
        }
    }

    pub(crate) fn operand(&self, port: usize) -> Outcome<Array<'a>> {
        self.optional(port).ok_or(Fault::MissingOperand { port, producer: None })
    }

    pub(crate) fn optional(&self, port: usize) -> Option<Array<'a>> {
        self.used.get(port)?.set(true);
        Some(self.emitter().array(self.operands[port]?))
    }

    /// The first operand.
    pub(crate) fn x(&self) -> Outcome<Array<'a>> {
        self.operand(0)
    }

    pub(crate) fn operands_from(&self, first: usize) -> Outcome<Vec<Array<'a>>> {
        (first..self.operands.len()).map(|port| self.operand(port)).collect()
    }

    /// The value of an operand that decides a shape, if it is given.
    pub(crate) fn known(&self, port: usize) -> Outcome<Option<downhaul_ir::Dense>> {
        let value = |operand: Array<'_>| operand.known()?.ok_or(Fault::DataDependent(port));
        self.optional(port).map(value).transpose()
    }

    /// The value of a weight, or a reference to it.
    pub(crate) fn weight(&self, name: &str, ty: Type) -> Outcome<Array<'a>> {
        let settings = self.conversion.settings;
        let Some(weights) = settings.weights else {
            return self.conversion.output.external(name, ty);
        };
        let Some(given) = weights.get(name) else {
            let suggestion = downhaul_ir::closest(name, weights.keys().map(String::as_str));
            let suggestion = suggestion.map(String::from);
            return Err(Fault::MissingWeight { name: name.into(), suggestion });
        };
        let given = given.as_ref().map_err(|why| Fault::Unreadable(why.clone()))?;
        let fits = |ty: &TensorType| {
            ty.element == given.element_type() && !is_transposed(given.shape(), &ty.shape)
        };
        let host = ty.host_tensor().filter(fits);
        let Some(value) = host.and_then(|ty| Tensor::new(ty, given.data().clone()).ok()) else {
            refuse!("weight `{name}`: expected {ty}, found {}", given.ty())
        };
        match value.bytes().len() >= settings.external_from {
            true => self.conversion.output.external(name, ty),
            false => self.conversion.output.inline_weight(name, &value),
        }
    }

    /// Converts a branch or a loop body, which sees the values around the node.
    pub(crate) fn subgraph(&self, graph: &Graph, given: &[Array<'_>]) -> Outcome<Vec<Array<'a>>> {
        self.enter(graph, given, self.scope.nested())
    }

    fn enter(
        &self,
        graph: &Graph,
        given: &[Array<'_>],
        scope: Scope<'_>,
    ) -> Outcome<Vec<Array<'a>>> {
        let (wanted, found) = (graph.inputs.len(), given.len());
        ensure!(found == wanted, "its graph has {wanted} inputs, but is given {found}");
        let given: Vec<ValueId> = given.iter().map(|term| term.id).collect();
        Ok(self.terms(self.conversion.graph(graph, &given, scope)?))
    }

    fn terms(&self, values: Vec<ValueId>) -> Vec<Array<'a>> {
        values.into_iter().map(|value| self.emitter().array(value)).collect()
    }
}

/// Whether two shapes have the same axes in another order, so that a reshape would scramble them.
fn is_transposed(a: &[usize], b: &[usize]) -> bool {
    let [mut a, mut b] =
        [a, b].map(|shape| Vec::from_iter(shape.iter().filter(|&&size| size != 1)));
    let differ = a != b;
    a.sort();
    b.sort();
    differ && a == b
}
