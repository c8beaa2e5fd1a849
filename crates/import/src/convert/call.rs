//! What a converter sees of its node. It records what was asked for, so that an operand or a
//! parameter that the converter never looked at is an error instead of being dropped.

use std::cell::{Cell, RefCell};

use downhaul_builder::Emitter;
use downhaul_ir::{Dense, Type};
use downhaul_tensor::{Tensor, TensorType};

use super::{Conversion, Scope};
use crate::compound::{self, Value};
use crate::emit::{Array, RESERVED};
use crate::error::{Outcome, ensure, refuse};
use crate::graph::Function;
use crate::registry::{Builtin, Converter, same_name};
use crate::{Fault, Graph, Node, Param, bookkeeping};

/// A node that is being converted: the types of its operands, and its parameters.
///
/// A parameter that the converter does not ask for is reported as unknown.
pub struct Call<'a> {
    pub(super) conversion: &'a Conversion<'a>,
    node: &'a Node,
    scope: &'a Scope<'a>,
    operands: Vec<Option<Value<'a>>>,
    used: Vec<Cell<bool>>,
    pub(super) params: Vec<(&'a str, &'a Param)>,
    pub(super) asked: RefCell<Vec<&'static str>>,
}

impl<'a> Call<'a> {
    /// The type of each operand. Fails if one before the last is left out, or if a size is open.
    pub fn operand_types(&self) -> Result<Vec<TensorType>, Fault> {
        let ty = |operand: Array<'_>| {
            let symbol = operand.extents().iter().find_map(|size| size.symbols().first());
            operand.ty.host_tensor().ok_or_else(|| match symbol {
                Some(&name) if !name.starts_with(RESERVED) => Fault::UnknownDimension(name.into()),
                _ => Fault::Invalid(format!("it needs fixed sizes, but takes {}", operand.ty)),
            })
        };
        self.operands_from(0)?.into_iter().map(ty).collect()
    }

    pub(super) fn new(
        conversion: &'a Conversion<'a>,
        node: &'a Node,
        scope: &'a Scope<'a>,
        operands: Vec<Option<Value<'a>>>,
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

    pub(super) fn convert(&'a self) -> Outcome<Vec<Value<'a>>> {
        let Conversion { functions, settings, .. } = self.conversion;
        let results = match (functions.get(&self.node.op), settings.registry.get(&self.node.op)) {
            (Some(function), _) => self.inline(function)?,
            (None, Some(converter)) => {
                let results = self.run(converter)?;
                self.check_all_used(&results)?;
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
            let Some(declared) = self.declared(number) else { continue };
            let found = result.tensor()?.ty;
            ensure!(found == declared, "output {number} is declared {declared}, but is {found}");
        }
        Ok(results)
    }

    fn run(&'a self, converter: &Converter) -> Outcome<Vec<Value<'a>>> {
        if matches!(converter, Converter::Builtin(Builtin::One(_) | Builtin::Many(_))) {
            for (port, operand) in self.operands.iter().enumerate() {
                if let Some(odd) = operand.as_ref().filter(|value| value.tensor().is_err()) {
                    refuse!("operand {port}: expected a tensor, found {}", odd.kind())
                }
            }
        }
        match converter {
            Converter::Builtin(Builtin::One(convert)) => Ok(vec![Value::Tensor(convert(self)?)]),
            Converter::Builtin(Builtin::Many(convert)) => Ok(compound::values(&convert(self)?)),
            Converter::Builtin(Builtin::Any(convert)) => convert(self),
            Converter::Expansion(expand) => {
                let (graph, operands) = (expand(self)?, self.values_from(0)?);
                for (input, given) in graph.inputs.iter().zip(&operands) {
                    let Some(ty) = input.ty else { continue };
                    let found = given.tensor()?.ty;
                    ensure!(ty == found, "`{}`: expected {ty}, found {found}", input.name);
                }
                self.enter(&graph, &operands, self.scope.called(&[], Default::default()))
            }
        }
    }

    fn inline(&self, function: &Function) -> Outcome<Vec<Value<'a>>> {
        let defaults = function.defaults.iter().map(|(name, value)| (&**name, value));
        let params: Vec<_> = self.params.iter().copied().chain(defaults).collect();
        let inputs = &function.body.inputs;
        if self.operands.len() > inputs.len() {
            return Err(Fault::ExtraOperand(inputs.len()));
        }
        let ports = || {
            inputs.iter().zip(0..).map(|(input, at)| (input.port.clone(), self.optional_value(at)))
        };
        let omitted = ports().filter(|(_, given)| given.is_none()).map(|(port, _)| port);
        let mut scope = self.scope.called(&params, omitted.collect());
        scope.watched_as = self.scope.watched_as.as_ref().map(|_| format!("{}/", self.node.op));
        scope.values.extend(ports().filter_map(|(port, given)| Some((port, given?))));
        self.conversion.graph(&function.body, &[], scope)
    }

    fn check_all_used(&self, results: &[Value<'a>]) -> Outcome<()> {
        if let Some(position) = self.used.iter().position(|used| !used.get()) {
            return Err(Fault::ExtraOperand(position));
        }
        let asked = self.asked.borrow();
        let known = || asked.iter().flat_map(|names| names.split('/'));
        let ty = |value: &Value<'_>| Some(value.tensor().ok()?.ty);
        let unasked = |param: &&(&str, _)| !known().any(|known| same_name(known, param.0));
        for &(name, value) in self.params.iter().filter(unasked) {
            let operands: Vec<_> = self.operands.iter().flatten().filter_map(ty).collect();
            let results: Vec<_> = results.iter().filter_map(ty).collect();
            let is_traced = self.node.names.is_none();
            if !(is_traced && bookkeeping::check(name, value, &operands, &results)?) {
                let suggestion = downhaul_ir::closest(name, known()).map(String::from);
                return Err(Fault::UnknownParameter { name: name.into(), suggestion });
            }
        }
        Ok(())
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

    pub(crate) fn constant(&self) -> Option<&'a Dense> {
        self.node.constant.as_ref()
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

    pub(crate) fn value(&self, port: usize) -> Outcome<Value<'a>> {
        self.optional_value(port).ok_or(Fault::MissingOperand { port, producer: None })
    }

    pub(crate) fn optional_value(&self, port: usize) -> Option<Value<'a>> {
        self.used.get(port)?.set(true);
        self.operands[port].clone()
    }

    pub(crate) fn values_from(&self, first: usize) -> Outcome<Vec<Value<'a>>> {
        (first..self.operands.len()).map(|port| self.value(port)).collect()
    }

    pub(crate) fn operand(&self, port: usize) -> Outcome<Array<'a>> {
        self.value(port)?.tensor()
    }

    /// What is no tensor stays unused, and so is an error.
    pub(crate) fn optional(&self, port: usize) -> Option<Array<'a>> {
        let Some(Value::Tensor(array)) = self.operands.get(port)? else { return None };
        self.used[port].set(true);
        Some(*array)
    }

    /// The first operand.
    pub(crate) fn x(&self) -> Outcome<Array<'a>> {
        self.operand(0)
    }

    pub(crate) fn operands_from(&self, first: usize) -> Outcome<Vec<Array<'a>>> {
        (first..self.operands.len()).map(|port| self.operand(port)).collect()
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

    /// Converts a branch or, for the trip `step`, a loop body. It sees the values around the node.
    pub(crate) fn subgraph(
        &self,
        graph: &Graph,
        step: Option<Array<'a>>,
        given: &[Value<'a>],
    ) -> Outcome<Vec<Value<'a>>> {
        let mut scope = self.scope.nested();
        scope.steps.extend(step);
        self.enter(graph, given, scope)
    }

    /// The number of the current trip of each loop around the node.
    pub(crate) fn steps(&self) -> &'a [Array<'a>] {
        &self.scope.steps
    }

    fn enter(
        &self,
        graph: &Graph,
        given: &[Value<'a>],
        scope: Scope<'a>,
    ) -> Outcome<Vec<Value<'a>>> {
        let (wanted, found) = (graph.inputs.len(), given.len());
        ensure!(found == wanted, "its graph has {wanted} inputs, but is given {found}");
        self.conversion.graph(graph, given, scope)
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
