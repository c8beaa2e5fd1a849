//! Inlines calls and composites.

use downhaul_dialects::func::{Call, Func};
use downhaul_dialects::stablehlo::Composite;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::text::MAX_NESTING;
use downhaul_ir::{Diagnostic, Op, OpId};
use foldhash::HashMap;

/// The most ops that a program may have once every call is inlined.
const MAX_INLINED_OPS: usize = 1 << 22;

pub fn inline(op: Op<'_>) -> Option<Rewrite> {
    let (body, arguments) = (callee(op)?.body().entry().id, op.operands().to_ids());
    Rewrite::with_all(move |b| b.inline(body, &arguments))
}

/// The functions that `entry` needs, itself included, provided that they can all be inlined.
pub fn reachable(entry: Func<'_>) -> Result<Vec<Func<'_>>, Box<Diagnostic>> {
    let mut survey = Survey { functions: Vec::new(), extents: HashMap::default() };
    survey.function(entry, *entry, 0)?;
    Ok(survey.functions)
}

fn callee(op: Op<'_>) -> Option<Func<'_>> {
    match op.get::<Composite>() {
        Some(composite) => op.symbol(composite.decomposition())?.get(),
        None => op.get::<Call>()?.function(),
    }
}

/// What something amounts to after inlining. Calls and regions both count as nesting.
#[derive(Clone, Copy, Default)]
struct Extent {
    ops: usize,
    nesting: usize,
}

struct Survey<'m> {
    functions: Vec<Func<'m>>,
    /// `None` while the function is being surveyed.
    extents: HashMap<OpId, Option<Extent>>,
}

impl<'m> Survey<'m> {
    fn function(
        &mut self,
        function: Func<'m>,
        caller: Op<'m>,
        depth: usize,
    ) -> Result<Extent, Box<Diagnostic>> {
        let refuse = |problem| Box::new(caller.error("unsupported", problem));
        match self.extents.get(&function.id) {
            Some(Some(known)) => return Ok(*known),
            Some(None) => {
                let name = function.sym_name();
                let problem =
                    format!("@{name} is recursive, which the native engine cannot compile");
                return Err(refuse(problem));
            }
            None => self.extents.insert(function.id, None),
        };
        function.only_block().map_err(refuse)?;
        let extent = self.op(*function, depth)?;
        self.extents.insert(function.id, Some(extent));
        self.functions.push(function);
        Ok(extent)
    }

    fn op(&mut self, op: Op<'m>, depth: usize) -> Result<Extent, Box<Diagnostic>> {
        let too_deep =
            || op.error("limit", format!("calls and regions nest more than {MAX_NESTING} deep"));
        if depth > MAX_NESTING {
            return Err(too_deep().into());
        }
        let mut inner =
            callee(op).map(|it| self.function(it, op, depth + 1)).transpose()?.unwrap_or_default();
        for child in op.regions().flat_map(|region| region.blocks()).flat_map(|block| block.ops()) {
            let extent = self.op(child, depth + 1)?;
            inner =
                Extent { ops: inner.ops + extent.ops, nesting: inner.nesting.max(extent.nesting) };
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
        Ok(Extent { ops: inner.ops + 1, nesting: inner.nesting + 1 })
    }
}
