//! The values that the nodes of one graph can see.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::compound::Value;
use crate::emit::Array;
use crate::{Node, Param, Port};

#[derive(Default)]
pub struct Scope<'a> {
    pub values: HashMap<Port, Value<'a>>,
    /// The nodes and named values that were not converted.
    failed: HashSet<Arc<str>>,
    /// The inputs of the enclosing function that its caller left out.
    omitted: HashSet<Port>,
    /// The graph around a branch or a loop body. A function sees nothing outside it.
    outer: Option<&'a Scope<'a>>,
    /// What the enclosing function was called with.
    pub params: &'a [(&'a str, &'a Param)],
    /// The number of the current trip of each loop around it.
    pub steps: Vec<Array<'a>>,
    pub depth: usize,
    /// What the names of its values begin with, if they are watched.
    pub watched_as: Option<String>,
}

impl<'a> Scope<'a> {
    /// The scope of a subgraph.
    pub fn nested(&'a self) -> Self {
        Self {
            outer: Some(self),
            watched_as: self.watched_as.clone(),
            ..self.called(self.params, HashSet::default())
        }
    }

    /// The scope of a function's body.
    pub fn called(&self, params: &'a [(&'a str, &'a Param)], omitted: HashSet<Port>) -> Self {
        Self {
            params,
            omitted,
            steps: self.steps.clone(),
            depth: self.depth + 1,
            ..Self::default()
        }
    }

    pub fn get(&self, port: &Port) -> Option<Value<'a>> {
        self.chain().find_map(|scope| scope.values.get(port).cloned())
    }

    pub fn has_failed(&self, port: &Port) -> bool {
        self.chain().any(|scope| scope.failed.contains(&port.name))
    }

    pub fn may_omit(&self, port: &Option<Port>) -> bool {
        port.as_ref().is_some_and(|port| self.chain().any(|scope| scope.omitted.contains(port)))
    }

    /// Records the results of a node, or that it has failed.
    pub fn define(&mut self, node: &Node, results: Option<Vec<Value<'a>>>) {
        match results {
            Some(results) => {
                let named = |(number, value)| Some((node.port(number)?, value));
                self.values.extend(results.into_iter().enumerate().filter_map(named));
            }
            None => self.failed.extend(super::order::names(node).cloned()),
        }
    }

    fn chain(&self) -> impl Iterator<Item = &Scope<'a>> {
        std::iter::successors(Some(self), |scope| scope.outer)
    }
}
