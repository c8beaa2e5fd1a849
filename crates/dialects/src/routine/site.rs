//! Custom calls, and what their handlers see.

use downhaul_ir::attr::SymbolName;
use downhaul_ir::{Attr, Check, OpView, Type, op, require};

use super::{IsRoutine, Operand, Signature};
use crate::stablehlo::attrs::record::{Bare, list_fields, records};

list_fields!(SiteTensor);

records! {
    /// A tensor as a handler sees it.
    pub struct SiteTensor("#routine.tensor", complete = true) {
        r#type: Type,
        /// The axes from minor to major, unless it is row-major.
        layout: Option<Vec<i64>>,
        /// Of a result, the operand that it starts out as.
        alias: Option<i64>,
    }

    /// All that a handler is told of a call, besides the elements.
    pub struct Site("#routine.site", complete = false) {
        operands: Vec<SiteTensor>,
        results: Vec<SiteTensor>,
        config: Option<Attr>,
    }
}

op! {
    /// Runs the handler of `target`. No other routine can fail a run.
    "routine.call" Call() { sym_name: SymbolName, target: SymbolName, site: Bare<Site> } -> ()
    traits(SYMBOL)
    implements(IsRoutine(|op| Call::wrap(op).site().signature()))
    syntax "$sym_name = $target $site $attrs"
    requires {
        tensors "The site has static tensors of numbers, and a layout names each axis once." => |op| op.site().check_tensors(),
        aliases "Only a result has an alias, which is an operand of its type." => |op| op.site().check_aliases(),
    }
}

impl Site {
    pub(crate) fn signature(&self) -> Signature {
        let [inputs, outputs] = [&self.operands, &self.results].map(|tensors| {
            tensors.iter().filter_map(|tensor| Operand::whole(tensor.r#type)).collect()
        });
        Signature { inputs, outputs, callback: None }
    }

    pub(crate) fn check_tensors(&self) -> Check {
        self.operands.iter().chain(&self.results).try_for_each(|tensor| {
            let ty = tensor.r#type;
            require!(Operand::whole(ty).is_some(), "it has a {ty}")?;
            let Some(layout) = &tensor.layout else { return Ok(()) };
            let mut axes = layout.clone();
            axes.sort_unstable();
            require!(axes.into_iter().eq(0..ty.rank() as i64), "{ty} has the layout {layout:?}")
        })
    }

    pub(crate) fn check_aliases(&self) -> Check {
        require!(self.operands.iter().all(|tensor| tensor.alias.is_none()), "an operand has one")?;
        self.results.iter().enumerate().try_for_each(|(number, result)| {
            let Some(alias) = result.alias else { return Ok(()) };
            let ty = self.operands.get(alias as usize).map(|operand| operand.r#type);
            require!(ty == Some(result.r#type), "result {number} cannot start as operand {alias}")
        })
    }
}
