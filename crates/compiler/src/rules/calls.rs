//! Inlines calls and composites, and finds what a function needs of its module.

use downhaul_dialects::func::{Call, Func};
use downhaul_dialects::stablehlo::Composite;
use downhaul_ir::attr::{AttrKind, Str};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::text::MAX_NESTING;
use downhaul_ir::{Attr, Builder, Diagnostic, Mapping, Module, Op, OpId};
use foldhash::{HashMap, HashSet};

use crate::analysis::processes::shardings_on;

/// The most ops that a program may have once every call is inlined.
const MAX_INLINED_OPS: usize = 1 << 22;

pub fn inline(op: Op<'_>) -> Option<Rewrite> {
    let (body, arguments) = (callee(op)?.body().entry().id, op.operands().to_ids());
    Rewrite::with_all(move |b| b.inline(body, &arguments))
}

/// The functions that `entry` needs, itself included, provided that they can all be inlined.
pub fn reachable(entry: Func<'_>) -> Result<Vec<Func<'_>>, Box<Diagnostic>> {
    let mut graph = CallGraph { functions: Vec::new(), inlined: HashMap::default() };
    graph.function(entry, *entry, 0)?;
    Ok(graph.functions)
}

fn callee(op: Op<'_>) -> Option<Func<'_>> {
    match op.get::<Composite>() {
        Some(composite) => op.symbol(composite.decomposition())?.get(),
        None => op.get::<Call>()?.function(),
    }
}

/// What something amounts to after inlining. Calls and regions both count as nesting.
#[derive(Clone, Copy, Default)]
struct Inlined {
    ops: usize,
    nesting: usize,
}

struct CallGraph<'m> {
    functions: Vec<Func<'m>>,
    /// `None` while the function is being surveyed.
    inlined: HashMap<OpId, Option<Inlined>>,
}

impl<'m> CallGraph<'m> {
    fn function(
        &mut self,
        function: Func<'m>,
        caller: Op<'m>,
        depth: usize,
    ) -> Result<Inlined, Box<Diagnostic>> {
        let refuse = |problem| Box::new(caller.error("unsupported", problem));
        match self.inlined.get(&function.id) {
            Some(Some(known)) => return Ok(*known),
            Some(None) => {
                let name = function.sym_name();
                let problem =
                    format!("@{name} is recursive, which the native engine cannot compile");
                return Err(refuse(problem));
            }
            None => self.inlined.insert(function.id, None),
        };
        function.only_block().map_err(refuse)?;
        let size = self.op(*function, depth)?;
        self.inlined.insert(function.id, Some(size));
        self.functions.push(function);
        Ok(size)
    }

    fn op(&mut self, op: Op<'m>, depth: usize) -> Result<Inlined, Box<Diagnostic>> {
        let too_deep =
            || op.error("limit", format!("calls and regions nest more than {MAX_NESTING} deep"));
        if depth > MAX_NESTING {
            return Err(too_deep().into());
        }
        let mut inner = callee(op)
            .map(|called| self.function(called, op, depth + 1))
            .transpose()?
            .unwrap_or_default();
        for child in op.regions().flat_map(|region| region.blocks()).flat_map(|block| block.ops()) {
            let size = self.op(child, depth + 1)?;
            inner = Inlined { ops: inner.ops + size.ops, nesting: inner.nesting.max(size.nesting) };
            if inner.ops > MAX_INLINED_OPS {
                let message = format!(
                    "with its calls inlined, the program has more than {MAX_INLINED_OPS} ops"
                );
                return Err(child.error("limit", message).into());
            }
        }
        if depth + inner.nesting > MAX_NESTING {
            return Err(too_deep().into());
        }
        Ok(Inlined { ops: inner.ops + 1, nesting: inner.nesting + 1 })
    }
}

/// Copies from `source` every symbol that `user` refers to, directly or through others.
pub fn import_callees(builder: &mut Builder<'_>, user: OpId, source: &Module) {
    let original = |op: Op<'_>| Some(source.symbol(Str::read(op.attr("sym_name")?)?)?.id);
    let mut imported: HashSet<OpId> = builder.body().ops().filter_map(original).collect();
    let mut pending = vec![user];
    while let Some(user) = pending.pop() {
        let mut attrs: Vec<&Attr> = Vec::new();
        builder.op(user).walk(&mut |op| {
            attrs.extend(op.attrs().iter().map(|attr| &attr.value));
            attrs.extend(shardings_on(op).map(|sharding| &sharding.mesh));
        });
        let mut symbols = Vec::new();
        while let Some(attr) = attrs.pop() {
            match attr {
                Attr::Symbol(name) => symbols.extend(source.symbol(name)),
                Attr::Array(items) => attrs.extend(items.iter()),
                _ => {}
            }
        }
        for symbol in symbols.into_iter().filter(|symbol| imported.insert(symbol.id)) {
            pending.push(builder.import(symbol, &mut Mapping::default()));
        }
    }
}
